"""A probable mistake is an error whose call goes on, under guard and wrap."""

import ctypes
from ctypes import c_size_t, c_void_p

import natives
import numpy as np
import pytest
from boundary_support import RAN, Array, ptr, scale, silent, user_library, user_path, warned
from support import refused, went_on

import cublas_safe as cs

pytestmark = [
    pytest.mark.usefixtures("cuda"),
    pytest.mark.filterwarnings("error::cublas_safe.CheckWarning"),
]


@pytest.fixture
def doubles(cuda):
    """Eight ones, which change if they are scaled as floats."""
    with cs.guard():  # so that the address is noted
        return Array(np.ones(8))


def was_scaled(doubles):
    return (doubles.get() != 1).any()


def twice(library, doubles):
    return library.twice(natives.handle(), ptr(doubles), 8)


def test_a_guard_raises_it_when_the_block_ends(doubles):
    with went_on("wrong-dtype"), cs.guard():
        status = scale(ptr(doubles), 8)
    assert status == RAN and was_scaled(doubles)


def test_a_guard_that_expects_it_ends_quietly(doubles):
    with cs.guard() as report:
        scale(ptr(doubles), 8)
        assert not report.expect("wrong-dtype").refused


def test_a_wrapped_call_raises_it_on_return(doubles):
    with went_on("wrong-dtype"):
        twice(cs.wrap(user_library()), doubles)
    assert was_scaled(doubles)


def test_one_in_a_wrapped_calls_own_arguments_is_raised_on_return_too(doubles):
    library = cs.wrap(user_path("-g"), ignore="wrong-dtype:cublasSscal")
    with went_on("wrong-dtype", "twice: x points at"):
        twice(library, doubles)
    assert was_scaled(doubles)
    assert twice(library, Array(np.ones(8, "f4"))) == RAN
    assert [x.routine for x in cs.report_of(library)] == ["twice"]


def test_it_is_raised_together_with_one_inside_the_call(doubles):
    with pytest.raises(cs.CheckError) as caught:
        twice(cs.wrap(user_path("-g")), doubles)
    found = [(x.routine, x.refused) for x in caught.value.findings]
    assert found == [("twice", False), ("cublasSscal_v2", False)]


def test_it_is_raised_at_each_repeat(doubles):
    library = cs.wrap(user_path("-g"), ignore="wrong-dtype:cublasSscal")
    for _ in range(20):
        with went_on("wrong-dtype"):
            twice(library, doubles)


@pytest.mark.parametrize("flags", [(), ("-g",)], ids=["inside the call", "in its arguments"])
class TestSettings:
    def test_strict_refuses_the_call(self, doubles, flags):
        with refused("wrong-dtype", "x"):
            twice(cs.wrap(user_path(*flags), strict=True), doubles)
        assert not was_scaled(doubles)

    def test_warn_only_makes_it_a_warning(self, doubles, flags):
        library = cs.wrap(user_path(*flags), warn_only=True, strict=True)
        with pytest.warns(cs.CheckWarning, match="wrong-dtype"):
            assert twice(library, doubles) == RAN
        assert was_scaled(doubles)

    def test_ignore_drops_it(self, doubles, flags):
        with silent(ignore="wrong-dtype"):
            assert twice(ctypes.CDLL(user_path(*flags)), doubles) == RAN


def test_warn_only_lets_a_guard_end_with_a_warning(doubles):
    with warned("wrong-dtype", warn_only=True):
        assert scale(ptr(doubles), 8) == RAN


@pytest.mark.parametrize("flags", [(), ("-g",)], ids=["inside the call", "in its arguments"])
def test_no_later_wait_or_download_fails(cuda, doubles, flags):
    library, out = ctypes.CDLL(user_path(*flags)), np.ones(8)
    ignored = ["wrong-dtype:cublasSscal"] if flags else []
    with went_on("wrong-dtype"), cs.guard(ignore=ignored):
        assert twice(library, doubles) == RAN
        assert cuda.lib.cuCtxSynchronize() == 0
        assert cuda.lib.cuMemcpyDtoH_v2(ptr(out), c_void_p(doubles.place), c_size_t(64)) == 0
        assert (cs.to_host(doubles) == out).all()
        assert natives.cudart().cudaGetLastError() == 0
    assert (out != 1).any()
