"""A pointer that a kernel is shown to use must lead to live memory that the GPU can reach."""

import ctypes
from ctypes import c_int, c_void_p

import numpy as np
import pytest
from kernel_support import Kernels, device
from stream_support import Pool
from wrong_addresses import freed, host, truncated

kernels = Kernels("bounds")


class Pair(ctypes.Structure):
    _fields_ = (("n", c_int), ("x", c_void_p), ("y", c_void_p))


def null():
    return None, 0


def misaligned():
    x = device(101)
    return x, x.address + 2


MISTAKES = {
    host: ("host-pointer", "host memory"),
    freed: ("use-after-free", "has been freed"),
    null: ("invalid-pointer", "null"),
    truncated: ("invalid-pointer", "probably truncated"),
    misaligned: ("misaligned", "not aligned to 4 bytes"),
}
each_mistake = pytest.mark.parametrize("mistake", MISTAKES)


@pytest.fixture
def good():
    assert kernels.module, "loading it may allocate, and so must come before a free"
    return device(100)


@each_mistake
@pytest.mark.parametrize("name", ["twice", "typed_twice"])
def test_a_bad_pointer_is_refused_with_or_without_c_types(name, mistake, good):
    _owner, address = mistake()
    bad, kernel = c_void_p(address), getattr(kernels, name)
    read = kernel(bad, good, 100, block=128).assert_refused(*MISTAKES[mistake], f"{name} reads")
    written = kernel(good, bad, 100, block=128).assert_refused(*MISTAKES[mistake], f"{name} writes")
    assert (read.argument, written.argument) == (f"parameter 1 of {name}", f"parameter 2 of {name}")
    assert ("it is declared float const*" in str(read)) == (name == "typed_twice")
    kernel(good, good, 100, block=128).assert_silent()


@each_mistake
def test_also_inside_a_structure(mistake, good):
    _owner, address = mistake()
    launch = kernels.twice_pair(Pair(100, good.address, address), block=128)
    launch.assert_refused(*MISTAKES[mistake], "the pointer at byte 16 of parameter 1")
    kernels.twice_pair(Pair(100, good.address, good.address), block=128).assert_silent()


def test_an_array_inside_a_structure_has_its_bounds(good):
    short = device(99)
    launch = kernels.twice_pair(Pair(100, good.address, short.address), block=128)
    launch.assert_refused("out-of-bounds", "writes 4 bytes past the end")


@each_mistake
def test_a_pointer_that_this_launch_does_not_use_may_be_anything(mistake, good):
    _owner, address = mistake()
    bad = c_void_p(address)
    kernels.add_if(good, bad, 0, block=100).assert_silent()
    kernels.typed_twice(bad, bad, 0, block=100).assert_silent()
    kernels.add_if(good, bad, 1, block=100).assert_refused(*MISTAKES[mistake])


def test_a_kernel_may_test_a_pointer_for_null(good):
    kernels.add_bias(good, None, block=100).assert_silent()
    kernels.add_bias(good, device(100), block=100).assert_silent()


def test_each_wrong_parameter_has_its_finding():
    status, found, _ = kernels.twice(np.ones(8, "f4"), None, 8, block=8).outcome()
    assert status
    assert sorted(finding.rule for finding in found) == ["host-pointer", "invalid-pointer"]


def test_a_block_that_its_pool_has_taken_back_is_probable(good):
    pool = Pool()
    pool.give_back(x := pool.take())
    kernels.twice(x, good, 100, block=100).assert_probable("use-after-free", "has been freed")


def test_a_vector_needs_its_own_alignment(good):
    y = device(32)
    kernels.copy_wide(good.address + 16, y, block=8).assert_silent()
    launch = kernels.copy_wide(good.address + 8, y, block=8)
    launch.assert_refused("misaligned", "reads 16 bytes that are not aligned to 16 bytes")


def test_host_memory_that_the_gpu_can_reach_is_silent(cuda):
    kernels.twice(cuda.pinned(400), cuda.managed(400), 100, block=100).assert_silent()


@pytest.mark.simulator
def test_so_is_pageable_memory_where_it_is_allowed(good):
    kernels.twice(np.ones(100, "f4"), good, 100, block=100).assert_silent(allow_pageable=True)
