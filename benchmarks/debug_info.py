"""The time that reading prototypes from debug information takes, in a new process."""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import Report, argument_parser, positive, scaled

FUNCTIONS = 50
FUNCTION = "int run{0}(const float *a, double *b, long n) {{ {1} return a[n] + b[{0}]; }}\n"
CPP = "#include <iostream>\n#include <map>\n#include <string>\n#include <vector>\n"
KERNEL = "#include <cuda_fp16.h>\n__global__ void kernel(const float *a, __half *h) { *h = *a; }\n"
USES_CPP = 'std::map<std::string, std::vector<float>> m; std::cout << m["a"].size();'
LIBRARIES = {
    "C, without -g": (["cc", "-x", "c"], "", ""),
    "C": (["cc", "-g", "-x", "c"], "", ""),
    "CUDA": (["nvcc", "-g", "-x", "cu"], KERNEL, "kernel<<<1, 1>>>(a, 0);"),
    "C++ with containers": (["c++", "-g", "-O2", "-x", "c++"], CPP, USES_CPP),
}
READ = f"""
import ctypes, json, sys, time
from cublas_safe._signatures.debug_info import compiled_prototype
library, times = ctypes.CDLL(sys.argv[1]), []
for number in range({FUNCTIONS}):
    function, start = library[f"run{{number}}"], time.thread_time()
    prototype = compiled_prototype(function)
    times.append(1000 * (time.thread_time() - start))
    assert bool(prototype) == (sys.argv[2] == "True")
print(json.dumps(times))
"""
IMPORTED = "import cublas_safe._signatures.debug_types, elftools.elf.elffile\n"


def build(path: Path, command: list[str], head: str, body: str) -> None:
    linkage = "" if command[-1] == "c" else 'extern "C" '
    source = path.with_suffix(".txt")
    source.write_text(head + "".join(linkage + FUNCTION.format(n, body) for n in range(FUNCTIONS)))
    pic = ["-Xcompiler", "-fPIC"] if command[0] == "nvcc" else ["-fPIC"]
    subprocess.run([*command, source, "-shared", *pic, "-o", path], check=True)


def measure(code: str, path: Path, has_info: bool, runs: int) -> tuple[float, float]:
    """The median milliseconds for the first function, and for a later one."""
    command = [sys.executable, "-c", code, str(path), str(has_info)]
    times = [json.loads(subprocess.check_output(command)) for _ in range(runs)]
    return statistics.median(x[0] for x in times), statistics.median(x[-1] for x in times)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--runs", type=positive, default=scaled(9, 1), help="processes for each figure"
    )
    arguments = parser.parse_args()
    headings = ["library", "first function", "the same, pyelftools imported", "each later one"]
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, (command, head, body) in LIBRARIES.items():
            if not shutil.which(command[0]):
                rows.append([name, *[f"needs {command[0]}"] * 3])
                continue
            build(path := Path(folder, "library.so"), command, head, body)
            first, later = measure(READ, path, "-g" in command, arguments.runs)
            warm, _ = measure(IMPORTED + READ, path, "-g" in command, arguments.runs)
            rows.append([name, first, warm, later])
    Report(arguments.json).table("Reading prototypes, ms of CPU time", headings, rows)


if __name__ == "__main__":
    main()
