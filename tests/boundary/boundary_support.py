"""What a user's program has in hand: ctypes libraries and bare addresses."""

import contextlib
import ctypes
from ctypes import byref, c_float, c_size_t, c_void_p
from pathlib import Path

import natives
import numpy as np
import pytest
import support

import cublas_safe as cs

SOURCE = Path(__file__).with_name("user.c")
TO_DEVICE, TO_HOST = 1, 2
RAN = 0
"""The status of a call that was let through."""
BIG = (1 << 32) + 64


def user_path(*flags, **options):
    return natives.build(SOURCE, *flags, **options)


def user_library():
    return ctypes.CDLL(user_path())


def address(x):
    if hasattr(x, "data_ptr"):
        return x.data_ptr()
    if isinstance(x, support.View):
        return x.address
    return x.ctypes.data if isinstance(x, np.ndarray) else x.__cuda_array_interface__["data"][0]


def ptr(x):
    return c_void_p(address(x))


def f32(value):
    return byref(c_float(value))


class Array(support.View):
    """A device array of the user's own making, with a NumPy array's type and layout."""

    def __init__(self, host):
        self.host = host = np.asarray(host)
        support.driver()
        super().__init__(cs.to_device(host.ravel("K")), host.shape, host.dtype, host.strides)

    def get(self):
        out = np.empty_like(self.host)
        support.driver().cuMemcpyDtoH_v2(ptr(out), ptr(self), c_size_t(out.nbytes))
        return out


def sevens(nbytes=4096):
    """The bare address of device memory whose bytes are all 7."""
    block, driver = c_void_p(support.driver().alloc(nbytes)), support.driver()
    driver.cuMemsetD8_v2(block, 7, c_size_t(nbytes))
    return block


def download(destination, nbytes):
    return natives.cudart().cudaMemcpy(destination, sevens(), c_size_t(nbytes), TO_HOST)


def scale(x, n, step=1):
    return natives.cublas().cublasSscal_v2(natives.handle(), n, f32(2), x, step)


@contextlib.contextmanager
def silent(**settings):
    """Under strict, which would refuse a probable mistake too."""
    with cs.guard(strict=True, **settings) as report:
        yield report
    assert report.findings == []


@contextlib.contextmanager
def probable(rule, *words, **settings):
    """The block's one finding is an error whose call goes on."""
    with support.went_on(rule, *words), cs.guard(**settings) as report:
        yield report
    assert len(report.findings) == 1, str(report)


@contextlib.contextmanager
def warned(rule, *words, **settings):
    with pytest.warns(cs.CheckWarning) as heard, cs.guard(**settings) as report:
        yield report
    assert [(x.rule, x.severity) for x in report.findings] == [(rule, "warning")], str(report)
    assert [x.category for x in heard].count(cs.CheckWarning) == 1
    for word in words:
        assert word in str(report.findings[0])
