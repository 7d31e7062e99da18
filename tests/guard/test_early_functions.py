"""A function that Python fetched before the first guard is checked like any other."""

import pytest
from support import run_code

DECLARATION = "int cublasSgemm_v2(P, int, int, int, int, int, P, P, int, P, int, P, P, int);"
CTYPES = """
sgemm = natives.cublas().cublasSgemm_v2
sgemm.argtypes = [ctypes.c_size_t if x == "P" else ctypes.c_int for x in "PiiiiiPPiPiPPi"]
"""
CFFI = f"""
import cffi
ffi = cffi.FFI()
ffi.cdef("typedef size_t P; {DECLARATION}")
"""
IN_LINE = f"""{CFFI}
library = ffi.dlopen("libcublas.so.13")
sgemm = library.cublasSgemm_v2
"""
OUT_OF_LINE = f"""{CFFI}
ffi.set_source("binding", None)
ffi.emit_python_code("binding.py")
from binding import ffi
library = ffi.dlopen("libcublas.so.13")
sgemm = library.cublasSgemm_v2
"""
FETCHES = {
    "ctypes": CTYPES,
    "cffi in line": IN_LINE,
    "cffi out of line": OUT_OF_LINE,
    "cffi without its library": f"{OUT_OF_LINE}\nsgemm = ffi.addressof(library, 'cublasSgemm_v2')",
}


@pytest.mark.parametrize("frozen", [False, True], ids=["collected", "frozen"])
@pytest.mark.parametrize("binding", FETCHES)
def test_it_is_refused_when_bad_and_runs_when_good(tmp_path, binding, frozen):
    code = f"""
import ctypes, gc, natives, numpy as np, support, cublas_safe as cs
natives.cublas()
{FETCHES[binding]}
if {frozen}:
    gc.freeze()
scalars = np.array([1, 0], "f4")
def multiply(handle, a, c):
    one = scalars.ctypes.data
    return sgemm(handle.value, 0, 0, 4, 4, 4, one, a.value, 4, a.value, 4, one + 4, c.value, 4)
with support.refused("host-pointer", "A"), cs.guard() as report:
    square = natives.Square()
    assert multiply(*square.bad) == 7
    assert support.driver().lib.cuCtxSynchronize() == 1  # for the refusal
    square.assert_untouched()
    assert multiply(*square.good) == 0
assert report.checked["cublasSgemm_v2"] == 2
square.assert_squared()
"""
    run_code(code, cwd=tmp_path)
