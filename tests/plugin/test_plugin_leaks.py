"""A binding may keep the handle that it made on first use."""

import json

import natives
import pytest

pytestmark = pytest.mark.simulator

MAKERS = """
import cffi, functools
blas = ctypes.CDLL("libcublas.so.13")
ffi = cffi.FFI()
ffi.cdef("int cublasCreate_v2(void **);")
def with_ctypes():
    blas.cublasCreate_v2(byref(handle := c_void_p()))
    return handle
def as_an_int():
    blas.cublasCreate_v2(byref(handle := c_void_p()))
    return {0: (handle.value,)}
def in_an_array():
    blas.cublasCreate_v2(byref(handles := (c_void_p * 4)(), 16))
    return handles
def with_cffi():
    ffi.dlopen("libcublas.so.13").cublasCreate_v2(place := ffi.new("void **"))
    return place
def as_a_cffi_pointer():
    ffi.dlopen("libcublas.so.13").cublasCreate_v2(place := ffi.new("void **"))
    return place[0]
MAKERS = [with_ctypes, as_an_int, in_an_array, with_cffi, as_a_cffi_pointer]
"""


@pytest.fixture
def leaks(suite, pytester):
    def run(source):
        result = suite(source, "--cublas-safe-json=r.json")
        findings = json.loads((pytester.path / "r.json").read_text())["findings"]
        assert result.ret == 0
        assert result.parseoutcomes().get("warnings", 0) == len(findings)
        return [finding["test"].partition("::")[2] for finding in findings]

    return run


def test_a_handle_that_python_keeps_is_no_leak(leaks):
    test = "@pytest.mark.parametrize('make', [*map(functools.cache, MAKERS)] * 3)"
    assert leaks(f"{MAKERS}{test}\ndef test_it(make): make()") == []


def test_a_handle_that_is_kept_in_a_buffer_is_no_leak(leaks):
    test = "import numpy\ndef test_it(kept=[]): kept.append(numpy.array([with_ctypes().value]))"
    assert leaks(MAKERS + test) == []


def test_three_that_one_line_loses_are(leaks):
    test = "@pytest.mark.parametrize('n', range(5))\ndef test_it(n): [MAKERS[n]() for _ in 'abc']"
    assert leaks(MAKERS + test) == [f"test_it[{n}]" for n in range(5)]


@pytest.mark.parametrize("keeper", ["python", "native"])
@pytest.mark.parametrize(("tests", "leaking"), [(2, 0), (3, 3)])
def test_handles_that_pile_up_from_test_to_test_are_leaks(leaks, keeper, tests, leaking):
    library = f"ctypes.CDLL({str(natives.build('square'))!r})"
    body = {"python": "kept.append(Binding())", "native": f"{library}.leak_handles(HOST, 1)"}
    test = f"@pytest.mark.parametrize('n', range({tests}))\ndef test_it(n): {body[keeper]}"
    assert leaks(f"kept = []\n{test}") == [f"test_it[{n}]" for n in range(leaking)]


def test_a_native_cache_whose_function_leaves_no_frame_is_no_leak(leaks):
    """Python then seems to be the caller, as it is here, and holds nothing."""
    source = """
        libc, initialise = ctypes.CDLL(None), ctypes.CDLL("libcublas.so.13").cublasCreate_v2
        libc.malloc.restype = c_void_p
        def test_it(): assert initialise(c_void_p(libc.malloc(8))) == 0
    """
    assert leaks(source) == []
