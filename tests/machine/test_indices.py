"""On the simulator every access is held to its own array, wherever its index comes from."""

import numpy as np
import pytest
from launch_support import launch
from machine_support import BUILDS, Running
from support import verdict

import cublas_safe as cs

pytestmark = pytest.mark.simulator
kernels = Running("threads")


def ints(*values, dtype="i4"):
    return np.array(values, dtype)


def zeros(count=8):
    return np.zeros(count, "i4")


def assert_one(found, rule, refused, *words):
    assert list(map(verdict, found)) == [(rule, "error", refused)], list(map(str, found))
    assert [word for word in words if word not in str(found[0])] == [], str(found[0])


@pytest.mark.parametrize(("index", "words"), [(8, "4 bytes past the end"), (-2, "8 bytes before")])
def test_a_read_outside_names_the_array_the_thread_and_the_line(index, words):
    x, y = np.arange(8, dtype="i4"), zeros(3)
    assert kernels.gather(x, ints(0, 7, 3), y, block=3) == []
    assert y.tolist() == [0, 7, 3]
    found = kernels.gather(x, ints(0, index, 3), y, block=3)
    place = f"thread (1,0,0) of block (0,0,0), at {kernels.line_of('the gather')}"
    assert_one(found, "out-of-bounds", False, words, "the 32 bytes at parameter 1", place)


@pytest.mark.parametrize("index", [8, 1000, 2**31 - 1, -(2**31)])
def test_a_write_outside_fails_the_launch_and_leaves_the_context_alive(index):
    assert_one(kernels.scatter(zeros(), ints(index)), "out-of-bounds", True, "scatter writes")


def test_an_index_that_lands_in_another_array_changes_nothing_there():
    x, other = cs.to_device(zeros()), cs.to_device(zeros())
    found = kernels.scatter(x.ptr, ints((other.ptr - x.ptr) // 4))
    assert_one(found, "out-of-bounds", True, "the 32 bytes at parameter 1")
    assert not cs.to_host(other).any()


def test_but_a_64_bit_one_may_be_the_distance_to_it():
    x, other, y = cs.to_device(zeros()), cs.to_device(ints(5)), zeros(1)
    assert kernels.gather_wide(x.ptr, ints((other.ptr - x.ptr) // 4, dtype="i8"), y) == []
    assert y[0] == 5
    found = kernels.gather_wide(x.ptr, ints(5000, dtype="i8"), y)
    assert_one(found, "out-of-bounds", False, "19,972 bytes past the end")


def test_a_pointer_may_be_one_based():
    x, y = cs.to_device(ints(5, 6)), zeros(2)
    assert kernels.gather(x.ptr - 4, ints(2, 1), y, block=2) == []
    assert y.tolist() == [6, 5]


def test_a_host_array_that_was_suspected_before_the_launch_leaves_the_context_alive():
    host, y, at, out = zeros(), zeros(1), cs.to_device(ints(2)), cs.to_device(zeros(1))
    gather = kernels.function("gather")
    with cs.guard() as report:
        assert launch(gather, 1, 1, host.ctypes.data, at.ptr, out.ptr)
        found = [report.expect("host-pointer"), report.expect("host-pointer")]
    assert list(map(verdict, found)) == [("host-pointer", "error", x) for x in (False, True)]
    assert kernels.line_of("the gather") in str(found[1])
    assert kernels.gather(ints(4, 5, 6), ints(2), y) == [] and y[0] == 6


def test_a_pointer_from_a_table_is_checked_too():
    row, host = cs.to_device(zeros()), zeros()

    def through(address, index=0):
        return kernels.through_table(ints(address, dtype="u8"), ints(index))

    assert through(row.ptr, 7) == []
    assert_one(through(row.ptr, 8), "out-of-bounds", True, f"the 32 bytes at {row.ptr:#x}")
    assert_one(through(0), "invalid-pointer", True, "writes at 0x0")
    assert_one(through(host.ctypes.data), "host-pointer", True, "writes host memory")


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize(
    ("name", "block", "size", "words"),
    [
        ("in_shared", 8, 8, "first, a shared array of 32 bytes"),
        ("in_local", 1, 8, "a local array of 32 bytes"),
        ("in_constant", 8, 4, "primes, a __constant__ array of 16 bytes"),
    ],
)
def test_a_variable_ends_where_its_neighbour_begins(build, name, block, size, words):
    run = getattr(Running("threads", build), name)
    assert run(zeros(), ints(size - 1, *[0] * 7), block=block) == []
    found = run(zeros(), ints(size, *[0] * 7), block=block)
    assert_one(found, "out-of-bounds", False, f"4 bytes past the end of {words}")


def test_dynamic_shared_memory_has_the_launchs_size():
    assert kernels.in_dynamic(zeros(), ints(1), shared=8) == []
    found = kernels.in_dynamic(zeros(), ints(2), shared=8)
    assert_one(found, "out-of-bounds", True, "the launch's 8 bytes of dynamic shared memory")


def test_memory_from_a_kernels_own_heap():
    assert kernels.on_heap(y := ints(3, 1), 4, block=2) == []
    assert y.tolist() == [3, 1]
    assert_one(kernels.on_heap(ints(0), 5), "out-of-bounds", True, "the end of the 16 bytes")


def test_a_vector_must_be_aligned():
    assert kernels.as_vector(zeros(), ints(4)) == []
    assert_one(kernels.as_vector(zeros(), ints(1)), "misaligned", True, "aligned to 16 bytes")


def test_an_overrun_that_is_ignored_goes_on():
    y, settings = zeros(2), {"ignore": ["out-of-bounds"]}
    assert kernels.gather(ints(5), ints(1, 0), y, block=2, settings=settings) == []
    assert y[1] == 5
