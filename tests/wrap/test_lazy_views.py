"""A tensor whose memory holds other values than it shows is not passed as that memory."""

import ctypes
from ctypes import POINTER, c_double, c_float, c_int, c_size_t, c_void_p

import cffi
import natives
import numpy as np
import pytest
from support import refused

import cublas_safe as cs

pytestmark = pytest.mark.filterwarnings("error")
VALUES = np.array([1 + 2j], "c8")


@pytest.fixture
def tensor(torch):
    def make(values, conjugated=False, negated=False):
        x = torch.from_numpy(values)
        return x.conj() if conjugated else torch._neg_view(x) if negated else x

    return make


def library(first=None, **settings):
    wrapped = cs.wrap(natives.build("binding"), **settings)
    wrapped.echo.argtypes, wrapped.echo.restype = first and [first, c_int, c_int], c_size_t
    return wrapped


@pytest.mark.parametrize("lazy", ["conjugated", "negated"])
@pytest.mark.parametrize(
    "first", [None, c_void_p, POINTER(c_float), c_size_t, ctypes.c_char_p, cs.HostPtr()]
)
def test_it_is_refused_however_the_pointer_is_declared(first, lazy, tensor):
    wrapped = library(first)
    assert wrapped.echo(tensor(VALUES), 0, 0) == VALUES.ctypes.data
    before = c_int.in_dll(wrapped, "calls").value
    with refused("wrong-layout", "argument 1", "lazily", "resolve_conj()") as caught:
        wrapped.echo(tensor(VALUES, **{lazy: True}), 0, 0)
    assert len(caught.value.findings) == 1
    assert c_int.in_dll(wrapped, "calls").value == before


def test_it_is_refused_through_cffi(tensor):
    ffi = cffi.FFI()
    ffi.cdef("size_t echo(void *, int, int);")
    with refused("wrong-layout", "argument 1", "lazily"):
        cs.wrap(ffi.dlopen(natives.build("binding"))).echo(tensor(VALUES, conjugated=True), 0, 0)


def test_it_passes_if_it_is_empty_or_the_rule_is_ignored(tensor):
    empty = VALUES[:0]
    assert library().echo(tensor(empty, conjugated=True), 0, 0) == tensor(empty).data_ptr()
    lenient = library(ignore=["wrong-layout"])
    assert lenient.echo(tensor(VALUES, conjugated=True), 0, 0) == VALUES.ctypes.data


def test_torchs_own_views_are_refused_until_they_are_resolved(torch):
    runtime, x = cs.wrap(natives.cudart()), torch.tensor([1 + 2j]).conj()
    for view, dtype, value in ((x, "c8", 1 - 2j), (x.imag, "f4", -2)):
        device = cs.empty(1, dtype)
        with refused("wrong-layout", None, "lazily"):
            runtime.cudaMemcpy(device, view, device.nbytes, 1)
        runtime.cudaMemcpy(device, view.resolve_neg().resolve_conj(), device.nbytes, 1)
        assert cs.to_host(device).tolist() == [value]


def test_a_view_that_is_passed_by_value_gives_the_value_that_it_shows(torch):
    libm = cs.wrap("libm.so.6")
    libm.floor.argtypes, libm.floor.restype = [c_double], c_double
    assert libm.floor(torch.tensor(1 + 2j).conj().imag) == -2
