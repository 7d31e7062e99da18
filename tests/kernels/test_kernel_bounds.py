"""A kernel's accesses are held to the bounds of its arrays and of its shared memory."""

from ctypes import c_int, c_longlong

import pytest
from kernel_support import Kernels, device
from launch_support import FORMS, launch
from nvcc_support import launches_succeed
from stream_support import BYTES, FLOATS, Pool
from support import View, went_on

import cublas_safe as cs

kernels = Kernels("bounds")


@pytest.fixture
def pool(cuda):
    assert kernels.module, "its guard starts the map of arrays"
    return Pool()


def test_a_write_past_the_end_is_refused_with_its_witness():
    x, y, twice = device(2048), device(1024), kernels.function("twice")
    with launches_succeed(), cs.guard() as report:
        assert launch(twice, 5, 256, x.address, y.address, c_int(1024)) == 0
        assert launch(twice, 5, 256, x.address, y.address, c_int(1025)) != 0
        finding = report.expect("out-of-bounds")
    assert (finding.argument, finding.severity) == ("parameter 2 of twice", "error")
    assert finding.message == (
        "twice writes 4 bytes past the end of y, View float32 (1024,): "
        f"thread (0,0,0) of block (4,0,0), at {kernels.line_of('y[i] = 2 * x[i]')}"
    )


@pytest.mark.parametrize("form", FORMS)
def test_every_launch_function_is_checked(form):
    y = device(100)
    kernels.fill_unchecked(y, block=100, form=form).assert_silent()
    kernels.fill_unchecked(y, block=128, form=form).assert_refused("out-of-bounds", "112 bytes")


@pytest.mark.parametrize("sizes", [{"block": 1025}, {"block": (64, 32)}, {"grid": (99, 1 << 16)}])
def test_sizes_that_no_gpu_takes_are_named_in_place_of_the_overrun(sizes):
    attempt = kernels.fill_unchecked(device(32), **sizes)
    with went_on("launch-config"), cs.guard():
        attempt.go()


def test_a_write_before_the_start_is_refused():
    y = device(100)
    kernels.fill_from(y, 0, block=100).assert_silent()
    words = ("writes 4 bytes before the start", "thread (0,0,0) of block (0,0,0)")
    kernels.fill_from(y, -1, block=100).assert_refused("out-of-bounds", *words)


def test_a_read_past_its_allocation_is_refused():
    wrong = kernels.twice(device(99), device(100), 100, block=128)
    wrong.assert_refused("out-of-bounds", "reads 4 bytes past the end", "thread (99,0,0)")


def test_inside_a_pool_a_write_is_certain_and_a_read_is_probable(pool):
    x, y, large = pool.take(0), pool.take(1), device(2 * FLOATS)
    sizes = {"grid": 5, "block": 256}
    kernels.twice(x, y, FLOATS, **sizes).assert_silent()
    kernels.twice(large, x, FLOATS + 1, **sizes).assert_refused("out-of-bounds", "writes 4 bytes")
    kernels.twice(x, large, FLOATS + 1, **sizes).assert_probable("out-of-bounds", "reads 4 bytes")


def test_a_probable_read_does_not_hide_a_certain_write(pool):
    wrong = kernels.twice(pool.take(0), pool.take(2), FLOATS + 1, grid=5, block=256)
    with pytest.raises(cs.CheckError, match="writes 4 bytes past"), launches_succeed(), cs.guard():
        assert wrong.go() != 0


def test_inside_a_pool_a_write_before_the_start_is_refused(pool):
    pool.take(0)
    wrong = kernels.fill_from(pool.take(1), -1, block=32)
    wrong.assert_refused("out-of-bounds", "4 bytes before the start")


def test_the_last_turn_of_a_long_loop_counts():
    y = device(1_000_003)
    kernels.fill_by_grid(y, 1_000_003, grid=3, block=64).assert_silent()
    wrong = kernels.fill_by_grid(y, 1_000_004, grid=3, block=64)
    wrong.assert_refused("out-of-bounds", "4 bytes past", "thread (3,0,0) of block (1,0,0)")


def test_so_does_the_last_thread_inside_a_matrix():
    y, sizes = device((100, 70)), {"grid": (5, 7), "block": (16, 16)}
    kernels.fill_matrix(y, 100, 70, **sizes).assert_silent()
    words = ("280 bytes past", "thread (5,4,0) of block (4,6,0)")
    kernels.fill_matrix(y, 101, 70, **sizes).assert_refused("out-of-bounds", *words)


def test_a_one_based_pointer_may_lie_in_the_array_before_or_in_none(pool):
    pool.take(0)
    y = device(32)
    for moved in (pool.take(1) - 4, y.address - 4):
        kernels.fill_from(moved, 1, block=32).assert_silent()


def test_or_in_one_that_was_freed(pool):
    before, y = pool.take(0), pool.take(1)
    pool.give_back(before)
    kernels.fill_from(y - 4, 1, block=32).assert_silent()


def test_an_end_pointer_may_lie_in_the_next_array_or_in_none(pool):
    y, _next, alone = pool.take(0), pool.take(1), device(FLOATS)
    for begin in (y, alone.address):
        kernels.fill_range(begin, begin + BYTES, block=32).assert_silent()
        kernels.fill_range(begin, begin + BYTES + 4, block=32).assert_refused("out-of-bounds")


@pytest.mark.parametrize("batch", [kernels.fill_batch, kernels.bump_batch], ids=["fill", "bump"])
def test_a_batchs_stride_may_lead_to_another_array(pool, batch):
    first, second = View(pool.take(0), (FLOATS,)), View(pool.take(4), (FLOATS,))
    stride = (second.address - first.address) // 4
    batch(first, c_longlong(stride), grid=2, block=32).assert_silent()
    batch(second, c_longlong(-stride), grid=2, block=32).assert_silent()
    batch(first, c_longlong(stride // 2), grid=2, block=32).assert_refused("out-of-bounds")


@pytest.mark.simulator
def test_or_to_another_allocation():
    first, _, second = (device(FLOATS) for _ in range(3))
    stride = (second.address - first.address) // 4
    kernels.fill_batch(first, c_longlong(stride), grid=2, block=32).assert_silent()
    wrong = kernels.fill_batch(first, c_longlong(stride + FLOATS - 8), grid=2, block=32)
    wrong.assert_refused("out-of-bounds")


def test_an_address_that_depends_on_data_is_not_judged_but_the_others_are():
    x, indices = device(1), device(32, "i4")
    kernels.gather(x, indices, device(32), block=32).assert_silent(read="part")
    kernels.gather(x, indices, device(31), block=32).assert_refused("out-of-bounds", "writes")


def test_nor_is_an_access_behind_a_branch_on_data():
    wanted, y = device(32, "i4"), device(1)
    kernels.fill_where(wanted, y, block=32).assert_silent(read="part")
    kernels.fill_counted(wanted, None).assert_silent(read="part")
    kernels.fill_where(wanted, y, block=33).assert_refused("out-of-bounds", "reads")


def test_a_modules_array_must_hold_the_block():
    kernels.fill_table(block=64).assert_silent()
    words = "writes 4 bytes past the end of table, a __device__ array of 256 bytes"
    kernels.fill_table(block=65).assert_refused("out-of-bounds", words)


def test_a_static_shared_array_must_hold_the_block():
    y = device(128)
    kernels.reverse_static(y, block=64).assert_silent()
    words = ("writes 4 bytes past the end of tile, a shared array of 256 bytes", "thread (64,0,0)")
    kernels.reverse_static(y, block=65).assert_refused("out-of-bounds", *words)


@pytest.mark.parametrize("shared", [0, 64, 255])
def test_so_must_the_launchs_dynamic_shared_memory(shared):
    y = device(64)
    kernels.reverse_dynamic(y, block=64, shared=256).assert_silent()
    words = (f"{shared} bytes of dynamic shared memory", "<<<grid, block, bytes>>>")
    kernels.reverse_dynamic(y, block=64, shared=shared).assert_refused("out-of-bounds", *words)


def test_a_read_just_past_shared_memory_is_probable():
    y = device(64)
    kernels.shift_dynamic(y, block=64, shared=260).assert_silent()
    kernels.shift_dynamic(y, block=64, shared=256).assert_probable("out-of-bounds", "reads 4 bytes")


def test_a_part_of_shared_memory_must_be_aligned():
    y = device(8, "f8")
    kernels.doubles_after_floats(y, 4, block=8, shared=256).assert_silent()
    wrong = kernels.doubles_after_floats(y, 3, block=8, shared=256)
    wrong.assert_refused("misaligned", "8 bytes at byte")


def test_a_load_that_the_compiler_has_widened_is_held_to_the_elements_that_are_used():
    kernels.sum_three(device(3), device(1)).assert_silent()
    kernels.sum_three(device(2), device(1)).assert_refused("out-of-bounds")
