"""A 32-bit index that wraps, beside the kernels whose arithmetic is meant to."""

from ctypes import c_longlong, c_uint

import pytest
from kernel_support import Kernels, device

import cublas_safe as cs

kernels = Kernels("bounds")
GIB = 1 << 30


@pytest.fixture
def huge():
    """The address of 5 GiB, which the simulator never touches."""
    assert kernels.module
    array = cs.empty(5 * GIB, "u1")
    yield cs.classify(array).address


def test_a_signed_index_wraps_to_before_the_array(huge):
    kernels.rows_signed(huge, GIB, grid=2, block=32).assert_silent()
    launch = kernels.rows_signed(huge, GIB, grid=3, block=32)
    launch.assert_refused("index-overflow", "block (2,0,0)", "for byte 2,147,483,648")


def test_an_unsigned_index_wraps_to_inside_the_array(huge):
    kernels.rows_unsigned(huge, GIB, grid=4, block=32).assert_silent()
    kernels.rows_wide(huge, GIB, grid=5, block=32).assert_silent()
    words = ("writes byte 0 for byte 4,294,967,296", "thread (0,0,0) of block (4,0,0)")
    launch = kernels.rows_unsigned(huge, GIB, grid=5, block=32)
    launch.assert_refused("index-overflow", *words, kernels.line_of("rows_unsigned"))


def test_a_loops_counter_wraps(huge):
    sizes = {"grid": 1024, "block": 256}
    kernels.count_narrow(huge, c_longlong(GIB), **sizes).assert_silent()
    kernels.count_wide(huge, c_longlong(5 * GIB), **sizes).assert_silent()
    kernels.count_narrow(huge, c_longlong(3 * GIB), **sizes).assert_refused("index-overflow")


def test_a_counter_that_wraps_only_after_its_last_element_leaves_the_array():
    n = 2 * GIB - 100
    array = cs.empty(n, "u1")
    launch = kernels.count_narrow(cs.classify(array).address, c_longlong(n), grid=1024, block=256)
    launch.assert_refused("out-of-bounds", "before the start", "a 32-bit index has wrapped")


@pytest.mark.parametrize("size", [1000, 1024])
def test_a_hash_is_meant_to_wrap(size, huge):
    for y in (device(1024, "u1"), huge):
        kernels.hash_by_remainder(y, size, block=64).assert_silent()
        kernels.hash_by_shift(y, block=64).assert_silent()


def test_so_is_the_head_of_a_ring(huge):
    for y in (device(1024, "u1"), huge):
        kernels.ring(y, c_uint(2**32 - 10), 1023, block=64).assert_silent()


def test_and_an_unsigned_step_of_minus_one():
    kernels.step_back(device(64, "u1"), c_uint(-1), block=64).assert_silent()
