"""Compiles c_loops.c and binds it to the CUDA libraries that the process already uses."""

import tempfile
from ctypes import CDLL, byref, c_int, c_size_t, c_void_p
from functools import cache
from pathlib import Path

from cuda.pathfinder import load_nvidia_dynamic_lib
from harness import Batch, compiled

HOST_TO_DEVICE = 1
DEVICE_TO_DEVICE = 3


def sgemm(a: int, b: int, out: int, m: int, n: int, k: int) -> Batch:
    """Loop `cublasSgemm` on the addresses of C-ordered matrices, on the default stream."""
    loop = _loops().loop_sgemm
    arguments = (_nvidia("cublas").cublasSgemm_v2, _handle(), a, b, out, m, n, k)
    return lambda calls: _check("cublasSgemm", loop(*arguments, calls))


def memcpy(dst: int, src: int, nbytes: int, kind: int) -> Batch:
    loop = _loops().loop_memcpy
    arguments = (_nvidia("cudart").cudaMemcpy, dst, src, nbytes, kind)
    return lambda calls: _check("cudaMemcpy", loop(*arguments, calls))


@cache
def _loops() -> CDLL:
    with tempfile.TemporaryDirectory() as folder:
        loops = CDLL(compiled(Path(__file__).with_suffix(".c"), folder))
    loops.loop_sgemm.argtypes = [c_void_p] * 5 + [c_int] * 4
    loops.loop_memcpy.argtypes = [c_void_p] * 3 + [c_size_t, c_int, c_int]
    return loops


@cache
def _nvidia(name: str) -> CDLL:
    # The pathfinder answers with the loaded copy if there is one.
    return CDLL(load_nvidia_dynamic_lib(name).abs_path)


@cache
def _handle() -> c_void_p:
    handle = c_void_p()
    _check("cublasCreate", _nvidia("cublas").cublasCreate_v2(byref(handle)))
    return handle


def _check(routine: str, status: int) -> None:
    if status:
        raise RuntimeError(f"{routine} returned status {status}")
