"""`run --sanitize` with the real compute-sanitizer. The runs are slow to start, so they overlap."""

import importlib.util
import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from run_support import RUN
from support import run

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(
        not (shutil.which("nvcc") and shutil.which("compute-sanitizer")),
        reason="needs nvcc and compute-sanitizer",
    ),
]

KERNEL = """\
__global__ void fill(float *x) {
    x[threadIdx.x] = 1;
}
extern "C" int launch(float *x, int n) {
    fill<<<1, n>>>(x);
    return cudaDeviceSynchronize();
}
"""
# An array of 512 bytes fills its block of the pool, so the next element is its neighbour's.
PROGRAM = """
import ctypes, sys
library, n = sys.argv[1], int(sys.argv[2])
if library == "torch":
    import torch
    x, neighbour = torch.zeros(128).cuda(), torch.zeros(128).cuda()
    address = x.data_ptr()
else:
    import cupy
    x, neighbour = cupy.zeros(128, "f4"), cupy.zeros(128, "f4")
    address = x.data.ptr
ctypes.CDLL("./libfill.so").launch(ctypes.c_void_p(address), n)
if n == 128:
    print(input(), sum(x.tolist()), sum(neighbour.tolist()))
"""
GRAPHS = {
    "torch graph": """
import torch
x, graph = torch.ones(8, device="cuda"), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = (x + 1) * 2
other = torch.zeros(8, device="cuda")
graph.replay()
print(y.sum().item(), other.sum().item())
""",
    "cupy graph": """
import cupy
x, stream = cupy.ones(8), cupy.cuda.Stream(non_blocking=True)
y = (x + 1) * 2
cupy.cuda.Device().synchronize()
with stream:
    stream.begin_capture()
    y = (x + 1) * 2
    graph = stream.end_capture()
    other = cupy.zeros(8)
    graph.launch()
    print(y.sum(), other.sum())
""",
}
IN_A_CHILD = "import subprocess, sys; subprocess.run([sys.executable, *sys.argv[1:]])"
CASES = {
    "torch overrun": ("program.py", "torch", 130),
    "torch right": ("program.py", "torch", 128),
    "cupy overrun": ("-c", IN_A_CHILD, "program.py", "cupy", 130),
    "cupy right": ("program.py", "cupy", 128),
    **{name: ("-c", code) for name, code in GRAPHS.items()},
}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sanitize")
    (folder / "fill.cu").write_text(KERNEL)
    (folder / "program.py").write_text(PROGRAM)
    build = ["nvcc", "-arch=native", "-lineinfo", "-shared", "-Xcompiler", "-fPIC"]
    subprocess.run([*build, "fill.cu", "-o", "libfill.so"], cwd=folder, check=True)

    def one(case):
        options = ("--sanitize", "--no-simulate", "--json", f"{case}.json")
        done = run(*RUN, *options, *CASES[case], cwd=folder, status=None, input="sums\n")
        return done, json.loads((folder / f"{case}.json").read_text())

    cases = [case for case in CASES if importlib.util.find_spec(case.split()[0])]
    with ThreadPoolExecutor(len(CASES)) as pool:
        outcomes = dict(zip(cases, pool.map(one, cases), strict=True))
    return lambda case: outcomes.get(case) or pytest.skip(f"needs {case.split()[0]}")


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_an_overrun_into_the_next_array_is_one_finding_with_its_line(outcome, library):
    done, report = outcome(f"{library} overrun")
    found = [(f["rule"], f["routine"], *f["lines"]) for f in report["findings"]]
    assert found == [("out-of-bounds", "fill", "fill.cu:2")], done.stderr
    assert (done.returncode, report["sanitized"]) == (1, True), done.stderr


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_its_right_twin_is_silent(outcome, library):
    done, report = outcome(f"{library} right")
    assert (done.returncode, report["findings"], report["sanitized"]) == (0, [], True), done.stderr
    assert done.stdout == "sums 128.0 0.0\n"


@pytest.mark.parametrize("case", GRAPHS)
def test_a_right_program_may_allocate_inside_a_capture(outcome, case):
    done, report = outcome(case)
    assert (done.returncode, report["findings"], done.stdout) == (0, [], "32.0 0.0\n"), done.stderr
