"""Show four mistakes being found: in an unedited program, a checked call and a library."""

import argparse
import ctypes
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from ..._native import SHIM_PATH, simulator
from ..._native.devices import describe_device
from ..._native.loader import load_cublas, start_driver
from ..._report.errors import CheckError, NoDeviceError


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
    print(f"Running on {where}.")
    return 0 if _unedited_program() and _checked_calls() and _wrapped_library() else 1


def _unedited_program() -> bool:
    source = Path(__file__).with_name("demo_program.py").read_text()
    print("\nprogram.py uses ctypes and NumPy, and does not import cublas_safe:")
    for number, line in enumerate(source.splitlines(), 1):
        if "  # " in line:
            print(f"{number:4}{line}")
    print("\n$ cublas-safe run program.py", flush=True)
    with tempfile.TemporaryDirectory() as folder:  # away from the user's pyproject.toml
        Path(folder, "program.py").write_text(source)
        report = Path(folder, "report.json")
        options = ["--simulate" if simulator.active() else "--no-simulate", "--json", str(report)]
        command = [sys.executable, "-m", "cublas_safe", "run", *options, "program.py"]
        status = subprocess.call(command, cwd=folder, stderr=subprocess.STDOUT)
        if status != 1 or not report.exists():
            return False
        findings = json.loads(report.read_text())["findings"]
    return {finding["rule"] for finding in findings} == {"use-after-free", "stream-race"}


def _checked_calls() -> bool:
    import numpy as np

    import cublas_safe as cs

    host = np.arange(16, dtype=np.float32).reshape(4, 4)
    a = cs.to_device(host)
    print(f"\n>>> cs.sgemm(a, a)\n{cs.to_host(cs.sgemm(a, a))}")
    print("\n>>> cs.sgemm(host, a)   # a NumPy array by mistake")
    try:
        cs.sgemm(host, a)
    except CheckError as error:
        print(f"CheckError: {error}")
    else:
        return False
    again = cs.to_host(cs.sgemm(a, a))
    print(f"\n>>> cs.sgemm(a, a)      # the CUDA context is unharmed\n{again}")
    return bool(np.array_equal(again, host @ host))


def _wrapped_library() -> bool:
    import numpy as np

    import cublas_safe as cs

    # The demo library names no CUDA version, so it finds these among the global symbols.
    for name in ("libcuda.so.1", load_cublas()):
        ctypes.CDLL(name, mode=os.RTLD_GLOBAL)
    library = cs.wrap(Path(SHIM_PATH).with_name("libdemo.so"))
    a, product = np.arange(16, dtype=np.float32), np.zeros(16, np.float32)
    pointers = [x.ctypes.data_as(ctypes.c_void_p) for x in (a, a, product)]
    print('\n>>> lib = cs.wrap("libdemo.so")')
    print(">>> lib.run(a, a, c, 4)           # inside, it hands cuBLAS the host originals")
    try:
        library.run(*pointers, 4)
    except CheckError as error:
        print(f"CheckError: {error}")
    else:
        return False
    library.run_repaired(*pointers, 4)
    print(f"\n>>> lib.run_repaired(a, a, c, 4)  # in the same process\n{product.reshape(4, 4)}")
    return bool(np.array_equal(product.reshape(4, 4), a.reshape(4, 4) @ a.reshape(4, 4)))
