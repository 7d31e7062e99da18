"""Correct programs of the big libraries give no finding, and the same results, under a guard."""

import importlib.util
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import ROOT, run, totals

pytestmark = pytest.mark.gpu
EXPANDABLE = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
DEEP, EXACT = ["--deep"], ["--deep", "--exact"]
WORKLOADS = {
    "torch": ("torch_training", DEEP, {}),
    "torch, expandable segments": ("torch_training", DEEP, EXPANDABLE),
    "torch, exact": ("torch_training", EXACT, {}),
    "torch's features": ("torch_features", [], {}),
    "torch's features, expandable segments": ("torch_features", DEEP, EXPANDABLE),
    "torch.linalg": ("torch_algebra", DEEP, {}),
    "torch.fft and one rank": ("torch_transforms", [], {}),
    "torch.compile": ("torch_compiled", [], {}),
    "cupy": ("cupy_algebra", DEEP, {}),
    "cupy, exact": ("cupy_algebra", EXACT, {}),
    "jax": ("jax_algebra", DEEP, {}),
    "nvmath": ("nvmath_matmul", DEEP, {}),
}


def need(module):
    if not importlib.util.find_spec(module):
        pytest.skip(f"needs {module}")


@pytest.mark.parametrize("name", WORKLOADS)
def test_no_false_alarm_and_no_changed_result(name, tmp_path):
    script, options, variables = WORKLOADS[name]
    need(script.partition("_")[0])
    path, file = ROOT / f"examples/workloads/{script}.py", tmp_path / "report.json"
    guard = ("-m", "cublas_safe", "run", "--strict", "--require-calls", "--json", file, *options)
    with ThreadPoolExecutor() as pool:
        plain, guarded = pool.map(lambda start: run(*start, path, **variables), [(), guard])
    report = json.loads(file.read_text())
    counts = [
        sum(calls for routine, calls in report[kind].items() if routine.startswith("cublas"))
        for kind in ("checked", "unchecked")
    ]
    print(f"{name}: {counts[0]} cuBLAS calls checked, {counts[1]} unchecked\n{guarded.stderr}")
    assert (report["findings"], report["no_contract"]) == ([], [])
    assert counts[0]
    assert guarded.stdout == plain.stdout != ""


STALE = """
import contextlib, ctypes, cublas_safe, {library}, natives
make = lambda n: {make}
def address(x): return ctypes.c_void_p({address})
blas, two = natives.cublas(), ctypes.byref(ctypes.c_float(2))
kept, gone = make(100), address(make(100))  # the temporary dies here, and the pool takes it back
for n, x in ((100, address(kept)), (101, address(kept)), (100, gone)):
    with contextlib.suppress(cublas_safe.CheckError):
        blas.cublasSscal_v2(natives.handle(), n, two, x, 1)
"""


@pytest.mark.parametrize(
    ("library", "make", "address"),
    [
        ("cupy", "cupy.zeros(n, 'f4')", "x.data.ptr"),
        ("torch", "torch.zeros(n, device='cuda')", "x.data_ptr()"),
    ],
)
def test_a_pool_hides_nothing_with_or_without_exact(library, make, address):
    need(library)
    code = STALE.format(library=library, make=make, address=address)
    with ThreadPoolExecutor() as pool:
        pooled, exact = pool.map(
            lambda options: (
                run("-m", "cublas_safe", "run", *options, "-c", code, status=None).stderr
            ),
            [(), ("--exact",)],
        )
    assert totals(pooled)[:2] == (2, 0)
    assert "refused 1 call;" in pooled
    assert "[use-after-free] cublasSscal_v2: x points into an array that has been freed" in pooled
    assert "[invalid-pointer] cublasSscal_v2: x points at freed" in exact
    for output in (pooled, exact):
        assert "[out-of-bounds] cublasSscal_v2: x needs 404 bytes" in output
        assert "many arrays in one allocation" not in output
