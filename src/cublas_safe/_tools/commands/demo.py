"""Show five mistakes being found: in a checked call, a library, two copies and a kernel."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from ..._native import SHIM_PATH, simulator
from ..._native.devices import describe_device
from ..._native.loader import load_cublas, start_driver
from ..._report.colour import paint_for
from ..._report.errors import CheckError, NoDeviceError

SOURCES = Path(__file__).parents[1] / "demo"
PROGRAMS = {
    "binding.py": ("A C library uploads its matrix, but hands cuBLAS the original", "host-pointer"),
    "copies.py": ("A temporary is uploaded, and two streams race", "use-after-free", "stream-race"),
    "launch.py": ("A kernel tests i <= n, and writes past the end of its array", "out-of-bounds"),
}
"""What each does wrong, and the rules that it breaks."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--simulate", action="store_true", help="use the simulator, GPU or not")


def execute(arguments: argparse.Namespace) -> int:
    if arguments.simulate:
        simulator.load()
    try:
        start_driver("demo")
    except NoDeviceError:
        # In a new process, since a driver without a GPU may now be loaded in this one.
        print("No GPU was found.", flush=True)
        environment = {**os.environ, simulator.VARIABLE: "1"}
        return subprocess.call([sys.executable, "-m", "cublas_safe", "demo"], env=environment)
    device = describe_device(0)
    where = "the simulator" if simulator.active() else f"a GPU: {device and device.name}"
    print(f"Running on {where}. Five deliberate mistakes follow.")
    with tempfile.TemporaryDirectory() as folder:  # away from the user's pyproject.toml
        for source in SOURCES.glob("*.*"):  # copytree would copy a read-only folder's mode too
            shutil.copyfile(source, Path(folder, source.name))
        if not (_checked_call() and all(_run(name, folder) for name in PROGRAMS)):
            print("\nThe demo did not go as it should. `cublas-safe doctor` checks the set-up.")
            return 1
    _heading("All five mistakes were found. Now try: cublas-safe run your_program.py")
    return 0


def _heading(text: str) -> None:
    print("\n" + paint_for(sys.stdout)("strong", f"# {text}"))


def _checked_call() -> bool:
    import numpy as np

    import cublas_safe as cs

    host = np.array([[1, 2], [3, 4]], np.float32)
    a = cs.to_device(host)
    _heading("cuBLAS is given a NumPy array")
    print(">>> cs.sgemm(host, a)")
    try:
        cs.sgemm(host, a)
    except CheckError as error:
        print(f"CheckError: {error}")
    else:
        return False
    product = cs.to_host(cs.sgemm(a, a))
    print(f">>> cs.to_host(cs.sgemm(a, a))  # CUDA still works\n{product}")
    return bool(np.array_equal(product, host @ host))


def _run(name: str, folder: str) -> bool:
    mistake, *rules = PROGRAMS[name]
    _heading(mistake)
    print(f"$ cublas-safe run {name}", flush=True)
    report = Path(folder, name).with_suffix(".json")
    options = ["--simulate" if simulator.active() else "--no-simulate", "--json", str(report)]
    library = str(Path(SHIM_PATH).with_name("libsquare.so"))
    status = subprocess.call(
        [sys.executable, "-m", "cublas_safe", "run", *options, name],
        cwd=folder,
        env={**os.environ, "DEMO_CUBLAS": load_cublas(), "DEMO_LIBRARY": library},
        stderr=subprocess.STDOUT,
    )
    if status != 1 or not report.exists():
        return False
    return [finding["rule"] for finding in json.loads(report.read_bytes())["findings"]] == rules
