"""Every export resolves, and what is not simulated says so: once aloud, and as a coverage gap."""

import ctypes
import json
import re
import subprocess
import sys
from ctypes import byref, c_void_p

import natives
import pytest
from export_support import every_export
from fft_support import cufft
from support import run, run_code

import cublas_safe as cs

SAYS = "the simulator does not support"


@pytest.mark.simulator
def test_every_export_resolves_with_and_without_the_checks():
    with cs.guard() as report:
        library = ctypes.CDLL("libcudart.so")
        assert [name for name in every_export() if not hasattr(library, name)] == []
    assert not any("could not be hooked" in gap for gap in report.gaps)


def test_a_binding_may_ask_for_a_library_by_its_short_name():
    code = """
        import cublas_safe, cffi
        from ctypes.util import find_library
        ffi = cffi.FFI()
        ffi.cdef("size_t cublasGetCudartVersion(void);")
        print(ffi.dlopen("cublas").cublasGetCudartVersion())
        print(*map(find_library, ["cublas", "cuda", "cudart", "m", "cublas_safe_simulator"]))
    """
    found = run_code(code, CUBLAS_SAFE_SIMULATE="1").stdout
    assert found == "13000\nlibcublas.so.13 libcuda.so.1 libcudart.so.13 libm.so.6 None\n"


@pytest.mark.gpu
def test_the_list_has_every_export_of_this_machines_driver(cuda):
    if cuda.made("cuDriverGetVersion") > 13000:
        pytest.skip("the driver is newer than the one that is simulated")
    with open("/proc/self/maps") as maps:
        path = re.search(r"/\S*/libcuda\.so\S*", maps.read())[0]
    listing = subprocess.check_output(["nm", "-D", "--defined-only", path], text=True)
    exported = set(re.findall(r" T (cu\w+)", listing))
    assert "cuInit" in exported
    assert sorted(exported - set(every_export())) == []


@pytest.mark.simulator
@pytest.mark.parametrize(
    ("name", "status"),
    [
        ("cudaIpcGetMemHandle", 801),
        ("cuTexObjectCreate", 801),
        ("cublasLtMatmulAlgoInit", 15),
        ("curandGetDirectionVectors32", 204),
        ("cusolverSpCreate", 9),
        ("cufftXtMakePlanGuru64", 16),
        ("ncclDevCommCreate", 5),
    ],
)
def test_each_library_answers_in_its_own_words_and_each_guard_has_the_gap(name, status):
    for _ in range(2):
        with cs.guard() as report:
            assert getattr(ctypes.CDLL("libcudart.so"), name)() == status
        assert f"{SAYS} {name}" in report.gaps
    assert natives.cudart().cudaGetLastError() == (801 if name.startswith("cuda") else 0)
    with cs.guard() as later:
        pass
    assert not any(SAYS in gap for gap in later.gaps)


CALLS = "import ctypes; f = ctypes.CDLL('libcudart.so').cudaGraphicsMapResources; f(); f()"


def test_it_is_said_once_with_no_guard():
    text = run("-c", f"import cublas_safe; {CALLS}", CUBLAS_SAFE_SIMULATE="1").stderr
    assert text == f"cublas-safe: {SAYS} cudaGraphicsMapResources\n"


def test_the_gap_reaches_the_report_of_run(tmp_path):
    (tmp_path / "calls.py").write_text(CALLS)
    run("-m", "cublas_safe", "run", "--simulate", "--json", "out.json", "calls.py", cwd=tmp_path)
    gaps = json.loads((tmp_path / "out.json").read_text())["gaps"]
    assert f"{SAYS} cudaGraphicsMapResources" in gaps


@pytest.mark.simulator
def test_the_gap_reaches_the_report_of_a_wrapped_library():
    runtime = cs.wrap(natives.cudart())
    assert runtime.cudaProfilerStart() == runtime.cudaGetLastError() == 801
    assert f"{SAYS} cudaProfilerStart" in cs.report_of(runtime).gaps


@pytest.mark.simulator
def test_the_driver_hands_out_what_it_does_not_simulate_too(cuda):
    function = c_void_p()
    cuda.cuGetProcAddress(b"cuTexObjectCreate", byref(function), 13000, ctypes.c_uint64())
    assert ctypes.CFUNCTYPE(ctypes.c_int)(function.value)() == 801


SCALES = """
    import ctypes, natives, numpy as np, cublas_safe as cs
    x = cs.to_device(np.ones((2, 2), "f4"))
    with cs.guard() as report:
        arguments = (4, ctypes.byref(ctypes.c_float(3)), natives.pointer(x), 1)
        status = natives.cublas().cublasSscal_v2(natives.handle(), *arguments)
    print(status, cs.to_host(cs.sgemm(x, x)).max(), [gap for gap in report.gaps if "simul" in gap])
"""


def test_without_the_extra_gemm_still_works_and_the_rest_names_the_extra():
    hidden = "\n    import sys; sys.modules['scipy_openblas32'] = None"
    done = run_code(hidden + SCALES, CUBLAS_SAFE_SIMULATE="1")
    gap = f"{SAYS} cublasSscal_v2: it needs the extra cublas-safe[simulator]"
    assert (done.stdout, done.stderr) == (f"15 2.0 {[gap]}\n", f"cublas-safe: {gap}\n")


@pytest.mark.simulator
def test_openblas_is_loaded_on_first_use_and_stays_out_of_the_global_scope():
    code = f"""
    import cublas_safe
    loaded = lambda: "scipy_openblas32" in open("/proc/self/maps").read()
    assert not loaded()
    {SCALES}
    assert loaded() and not hasattr(ctypes.CDLL(None), "scipy_sscal_")
    """
    assert run_code(code).stdout == "0 18.0 []\n"


@pytest.mark.simulator
def test_openblas_starts_no_workers_and_leaves_the_program_its_processors():
    code = f"""
    import os, numpy
    state = lambda: (os.listdir("/proc/self/task"), os.sched_getaffinity(0))
    before = state()
    {SCALES}
    assert state() == before
    """
    assert run_code(code, OPENBLAS_NUM_THREADS="4").stdout == "0 18.0 []\n"


def under_limit(gibibytes, code):
    command = f'ulimit -v {gibibytes << 20}; exec "$@"'
    spawn = f"import os, sys; os.execlp('sh', 'sh', '-c', {command!r}, 'sh', *sys.argv[1:])"
    return run("-c", spawn, sys.executable, "-c", f"if True:{code}", OPENBLAS_NUM_THREADS="1")


@pytest.mark.no_sanitizer
@pytest.mark.simulator
def test_every_kind_of_memory_works_under_a_limit_on_address_space():
    more = """
    import support, virtual_memory
    assert support.driver().pinned(1 << 20) and support.driver().managed(1 << 20)
    assert virtual_memory.reserve(1) and cs.empty(100 << 20, "u1")
    """
    done = under_limit(2, SCALES + more)
    assert (done.stdout, done.stderr) == ("0 18.0 []\n", "")


@pytest.mark.no_sanitizer
@pytest.mark.simulator
def test_an_allocation_that_the_limit_prevents_names_the_limit():
    code = """
    import ctypes, natives
    allocate, place = natives.cudart().cudaMalloc, ctypes.byref(ctypes.c_void_p())
    print(*(allocate(place, ctypes.c_size_t(size)) for size in (4 << 30, 5 << 30, 64)))
    """
    done = under_limit(2, code)
    assert done.stdout == "2 2 0\n"
    assert done.stderr.count(f"the address space is limited to {2 << 20} KiB (ulimit -v)") == 1


@pytest.mark.simulator
def test_a_transform_in_half_precision_is_a_gap():
    library, plan, wide, halves = cufft(), ctypes.c_int(), ctypes.c_longlong, 6
    end = (None, wide(1), wide(8), halves)
    with cs.guard() as report:
        assert library.cufftCreate(byref(plan)) == 0
        arguments = (plan, 1, byref(wide(8)), *end, *end, wide(1), byref(wide()), halves)
        assert library.cufftXtMakePlanMany(*arguments) == 16
        assert library.cufftDestroy(plan) == 0
    assert f"{SAYS} cufftXtMakePlanMany: half precision" in report.gaps
