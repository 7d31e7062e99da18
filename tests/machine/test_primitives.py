"""CUB's and Thrust's algorithms give NumPy's results and no finding, here and on a GPU."""

import ctypes
import functools

import natives
import numpy as np
import nvcc_support
import pytest
import support

import cublas_safe as cs

EXPECTED = {
    "total": lambda x: [x.sum()],
    "scan": np.cumsum,
    "radix_sort": np.sort,
    "histogram": lambda x: np.bincount(x // 10, minlength=100),
    "keep_odd": lambda x: x[x % 2 == 1],
    "drop_odd_in_place": lambda x: x[x % 2 == 0],
    "distinct": lambda x: x[np.diff(x, prepend=-1) != 0],
    "doubled": lambda x: 2 * x,
    "merge_sort": lambda x: x[np.argsort(x % 10, kind="stable")],
}


@functools.cache
def library():
    return nvcc_support.library(natives.SOURCES / "primitives.cu")


@pytest.mark.parametrize("count", [333, 30_001])
@pytest.mark.parametrize("name", EXPECTED)
def test_an_algorithm_is_right_and_silent(name, count):
    x = np.random.default_rng(count).integers(0, 1000, count, "i4")
    if support.SIMULATED:  # CUB would take an error that another test has left for its own
        natives.cudart().cudaGetLastError()
    with cs.guard(strict=True) as report:
        given, result = cs.to_device(x), cs.empty(count, "i4")
        function = getattr(ctypes.CDLL(library()), name)
        assert function(ctypes.c_void_p(given.ptr), ctypes.c_void_p(result.ptr), count) == 0
    expected = EXPECTED[name](x)
    assert list(report) == []
    assert cs.to_host(result)[: len(expected)].tolist() == list(expected)
