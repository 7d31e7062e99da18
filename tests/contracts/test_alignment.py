"""Alignment that the types do not show: of a host cuDoubleComplex, and of a batch's entries."""

from ctypes import byref, c_float, c_uint16

import natives
import numpy as np
import pytest
from support import assert_close, refused

import cublas_safe as cs

pytestmark = pytest.mark.filterwarnings("error::cublas_safe.CheckWarning")
DEFAULT, PEDANTIC, TF32 = 0, 2, 3


def scalar(value, dtype, offset):
    """In host memory, at that offset from a multiple of 16."""
    store = np.zeros(48, "u1")
    start = -store.ctypes.data % 16 + offset
    content = np.array([value], dtype).view("u1")
    store[start : start + len(content)] = content
    return natives.pointer(store, start)


def test_a_misaligned_double_complex_is_refused_where_cublas_would_crash(cuda):
    blas, x = cs.wrap(natives.cublas()), cs.to_device(np.ones(4, "c16"))
    with refused("misaligned", "alpha", "16"):
        blas.cublasZscal_v2(natives.handle(), 4, scalar(2, "c16", 8), x, 1)
    assert_close(x, np.ones(4))
    assert blas.cublasZscal_v2(natives.handle(), 4, scalar(2, "c16", 0), x, 1) == 0
    cuda.cuCtxSynchronize()


def test_a_smaller_scalar_may_be_misaligned(cuda):
    blas, x = cs.wrap(natives.cublas()), cs.to_device(np.ones(4, "c8"))
    assert blas.cublasCscal_v2(natives.handle(), 4, scalar(2, "c8", 4), x, 1) == 0
    cuda.cuCtxSynchronize()


@pytest.mark.parametrize("strict", [False, True])
def test_zgemm_survives_one_so_it_gets_a_warning_and_runs(strict):
    a, c = cs.to_device(np.eye(4, dtype="c16")), cs.to_device(np.zeros((4, 4), "c16"))
    alpha, beta = scalar(2j, "c16", 8), scalar(0, "c16", 0)
    arguments = (natives.handle(), 0, 0, 4, 4, 4, alpha, a, 4, a, 4, beta, c, 4)
    with pytest.warns(cs.CheckWarning, match=r"\[misaligned\] cublasZgemm_v2: alpha"):
        assert cs.wrap(natives.cublas(), strict=strict).cublasZgemm_v2(*arguments) == 0
    assert_close(c, 2j * np.eye(4))


@pytest.fixture
def batch(cuda):
    """Multiplies two pairs of matrices, of which the second A lies `offset` bytes off.

    Under strict a doubtful call is refused, so that none of them can fault.
    """
    handle = natives.new_handle()

    def multiply(dtype, mode, offset, n=64, deep=True):
        blas = cs.wrap(natives.cublas(), deep=deep, strict=True)
        a, c = (cs.to_device(np.zeros(4 * 64 * 64, dtype)) for _ in "ac")
        second = 2 * 64 * 64 * np.dtype(dtype).itemsize
        tables = [(a.ptr, a.ptr + second + offset), (a.ptr, a.ptr), (c.ptr, c.ptr + second)]
        ta, tb, tc = (cs.to_device(np.array(entries, "u8")) for entries in tables)
        one = byref(c_float(1) if dtype == "f4" else c_uint16(0x3C00))
        function = blas.cublasSgemmBatched if dtype == "f4" else blas.cublasHgemmBatched
        assert blas.cublasSetMathMode(handle, mode) == 0
        assert function(handle, 0, 0, n, n, n, one, ta, n, tb, n, one, tc, n, 2) == 0
        cuda.cuCtxSynchronize()

    yield multiply
    natives.cublas().cublasDestroy_v2(handle)


@pytest.mark.parametrize(
    "case", [("f4", TF32, 8), ("f4", TF32, 4), ("f2", DEFAULT, 8), ("f2", DEFAULT, 2, 62)], ids=str
)
def test_deep_doubts_an_entry_that_is_misaligned_for_the_tensor_cores(batch, case):
    with refused("misaligned", "Aarray[1]"):
        batch(*case)


@pytest.mark.parametrize(
    "case",
    [
        *[("f4", TF32, 16), ("f4", DEFAULT, 4), ("f4", PEDANTIC, 4), ("f4", TF32, 4, 63)],
        *[("f2", DEFAULT, 16), ("f2", PEDANTIC, 2), ("f2", DEFAULT, 4, 62), ("f2", DEFAULT, 2, 63)],
    ],
    ids=str,
)
def test_other_entries_need_only_their_elements_alignment(batch, case):
    batch(*case)


@pytest.mark.simulator
def test_without_deep_the_entries_are_not_read(batch):
    batch("f4", TF32, 8, deep=False)
