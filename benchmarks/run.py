"""Run the benchmarks, each in a process of its own, and gather their figures in one JSON file."""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

HERE = Path(__file__).parent
RESULTS = HERE / "results.json"
KEEP_THE_GPU_BUSY = ("checked_calls", "guard", "threads", "launches", "streams", "training")
NEED_THE_GPU_ALONE = ("footprint",)
"""It reads the whole GPU's free memory."""
LEAVE_THE_GPU_IDLE = (
    "allocators",
    "plugin",
    "growth",
    "boundary",
    "debug_info",
    "explain",
    "simulated_kernels",
)
NAMES = (*KEEP_THE_GPU_BUSY, *LEAVE_THE_GPU_IDLE, *NEED_THE_GPU_ALONE)
SECONDS, QUICK_SECONDS = 1800, 75
"""After this long a benchmark is ended. The tables that it has finished are kept."""


class Run:
    def __init__(self, path: Path, quick: bool) -> None:
        self._path, self._quick, self._writing = path, quick, threading.Lock()
        self._results = json.loads(path.read_text()) if path.exists() else {}
        self.failed: list[str] = []

    def each(self, names: list[str]) -> None:
        for name in names:
            start = time.perf_counter()
            with tempfile.TemporaryDirectory() as folder:
                path, log = Path(folder, "figures.json"), Path(folder, "log")
                status = self._run(name, path, log)
                figures = json.loads(path.read_text()) if path.exists() else {}
                output = log.read_text(errors="replace")
            with self._writing:
                seconds = time.perf_counter() - start
                print(f"\n## {name}: status {status}, {seconds:.1f} s\n\n{output}", flush=True)
                self.failed += [name] * bool(status)
                if figures.get("tables"):
                    self._results[name] = figures
                    text = json.dumps(self._results, indent=1, ensure_ascii=False)
                    self._path.write_text(text + "\n", encoding="utf-8")

    def _run(self, name: str, figures: Path, log: Path) -> int:
        command = [sys.executable, HERE / f"{name}.py", "--json", figures]
        command += ["--quick"] * self._quick
        with log.open("w") as output:
            child = subprocess.Popen(command, stdout=output, stderr=output, process_group=0)
        try:
            return child.wait(QUICK_SECONDS if self._quick else SECONDS)
        except subprocess.TimeoutExpired:
            return -signal.SIGKILL
        finally:
            with suppress(ProcessLookupError):  # a peer that is left would keep the GPU busy
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}")
    parser.add_argument("--quick", action="store_true", help="about a minute for all of them")
    parser.add_argument(
        "--json", type=Path, default=RESULTS, metavar="FILE", help="its other figures are kept"
    )
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"there is no benchmark {min(unknown)}; choose from {', '.join(NAMES)}")
    run = Run(options.json, options.quick)
    busy, idle, alone = (
        [name for name in group if name in (options.names or NAMES)]
        for group in (KEEP_THE_GPU_BUSY, LEAVE_THE_GPU_IDLE, NEED_THE_GPU_ALONE)
    )
    with ThreadPoolExecutor(1) as beside:
        others = beside.submit(run.each, idle if options.quick else [])
        run.each(busy if options.quick else busy + idle)
        others.result()
    run.each(alone)
    if run.failed:
        print(f"These failed: {', '.join(run.failed)}", file=sys.stderr)
    return int(bool(run.failed))


if __name__ == "__main__":
    sys.exit(main())
