"""Races and barriers inside one launch. The right forms also run on a GPU."""

import itertools

import numpy as np
import pytest
import support
from machine_support import Running

kernels = Running("threads")
NONE, WARP, BLOCK, HALF_WARP = range(4)


def ints(*values):
    return np.array(values, "i4")


def zeros(count=1):
    return np.zeros(count, "i4")


def judge(is_right, run, rule="kernel-race"):
    """Gives the finding's text."""
    if not is_right and not support.SIMULATED:
        pytest.skip("only the simulator can run this")
    found = run()
    assert [x.rule for x in found] == [rule] * (not is_right), list(map(str, found))
    return "".join(map(str, found))


@pytest.mark.parametrize("sync", [NONE, WARP, BLOCK, HALF_WARP])
@pytest.mark.parametrize(
    ("writer", "reader"), [(2, 2), *itertools.permutations([2, 9, 20, 40, 70], 2)]
)
def test_a_pair_races_in_either_order_unless_its_barrier_has_both(writer, reader, sync):
    width = {NONE: 1, WARP: 32, BLOCK: 64, HALF_WARP: 16}[sync]
    is_right, y = writer // width == reader // width, zeros()
    judge(
        is_right,
        lambda: kernels.hand_over(zeros(), y, ints(writer, reader), sync, grid=2, block=64),
    )
    assert y[0] == 7 or not is_right


def test_a_finding_has_both_places_and_fails_the_launch_only_under_strict():
    def run(**settings):
        return kernels.hand_over(zeros(), zeros(), ints(1, 40), NONE, block=64, settings=settings)

    text = judge(False, run)
    assert "hand_over has a race for byte 0 of the 4 bytes at parameter 1" in text
    assert f"(1,0,0) of block (0,0,0), at {kernels.line_of('the write')}, writes it" in text
    assert f"(40,0,0) of block (0,0,0), at {kernels.line_of('the read')}, reads it" in text
    assert [run(strict=strict)[0].refused for strict in (False, True)] == [False, True]


@pytest.mark.parametrize("writer", [0, 31, 33, 63])
@pytest.mark.parametrize(("grid", "sync"), [(1, 0), (1, 1), (2, 1)])
def test_a_write_races_with_any_of_many_readers(writer, grid, sync):
    arguments = zeros(), zeros(128), ints(writer), sync
    judge(grid == sync, lambda: kernels.overwrite(*arguments, grid=grid, block=64))


@pytest.mark.parametrize("odd_one", [None, 0, 17, 127])
@pytest.mark.parametrize("before", [0, 5, 6])
def test_writers_race_only_if_their_values_differ(before, odd_one):
    values = 5 + (np.arange(128) == odd_one).astype("i4")
    judge(odd_one is None, lambda: kernels.store(ints(before), values, grid=2, block=64))


@pytest.mark.parametrize("first", [0, 1])
def test_a_value_that_was_overwritten_still_counts(first):
    judge(False, lambda: kernels.store_twice(zeros(), ints(first), zeros(2), grid=2))


def test_threads_that_all_store_one_value_may_read_it():
    judge(True, lambda: kernels.agree(zeros(96), ints(4), ints(0), block=96))


@pytest.mark.parametrize("right", [0, 1])
def test_neighbouring_bytes_race_only_with_the_whole_word(right):
    judge(right, lambda: kernels.bytes(zeros(16), zeros(), right, block=64))


@pytest.mark.parametrize("start", [0, 9])
@pytest.mark.parametrize(("before", "after"), [(0, 1), (1, 0), (1, 1)])
def test_an_atomic_sum_needs_barriers_around_it(start, before, after):
    judge(before and after, lambda: kernels.count(ints(start), zeros(), before, after, block=64))


@pytest.mark.parametrize("fence", [0, 1, 2])
def test_the_last_block_may_read_what_the_others_have_fenced(fence):
    y = zeros(64)
    judge(fence == 2, lambda: kernels.last_block(zeros(256), zeros(), y, fence, grid=4, block=64))
    assert y.tolist() == [4] * 64


def test_the_last_to_count_itself_in_may_read_the_count():
    y = zeros()
    judge(True, lambda: kernels.last_to_count(zeros(), y, grid=5))
    assert y[0] == 5


@pytest.mark.parametrize("right", [0, 1])
def test_an_atomic_maximum_in_shared_memory_needs_a_barrier(right):
    judge(right, lambda: kernels.largest(zeros(64), right, block=64))


@pytest.mark.parametrize("reads", [2, 3])
def test_stores_to_a_shared_slot_race_only_if_it_is_read(reads):
    text = judge(reads == 2, lambda: kernels.discard(zeros(3), ints(2, 0, 2, 1), reads, block=4))
    assert text.count("writes it") == 2 * (reads == 3)


@pytest.mark.parametrize("right", [0, 1])
def test_a_race_inside_a_header_is_placed_at_a_call_and_not_in_its_functor(right):
    text = judge(right, lambda: kernels.reduce_twice(zeros(65), right, block=64))
    calls = (kernels.line_of(f"the {x} reduction") for x in ("first", "second"))
    assert right or sum(text.count(f"at {x},") for x in calls) == 2, text


def test_a_lock_orders_threads_of_one_warp_too():
    total = zeros()
    judge(True, lambda: kernels.locked(zeros(), total, grid=2, block=40))
    assert total[0] == 80


def test_a_block_may_wait_for_a_later_one():
    y = zeros(5)
    judge(True, lambda: kernels.from_later_block(zeros(), zeros(), y, grid=5))
    assert y.tolist() == [7] * 5


@pytest.mark.parametrize("right", [0, 1])
def test_a_named_barrier_orders_only_its_own_warps(right):
    judge(right, lambda: kernels.producer(zeros(32), right, block=96))


@pytest.mark.parametrize("count", [0, 16, 32, 64])
def test_a_barrier_in_a_branch_must_be_for_all_or_for_none(count):
    right = count in (0, 64)
    text = judge(right, lambda: kernels.in_branch(zeros(128), count, block=64), "divergent-barrier")
    assert right or all(kernels.line_of(f"the {x} barrier") in text for x in ("inner", "outer"))


@pytest.mark.parametrize("count", [10, 40])
def test_threads_that_have_ended_hold_up_no_barrier(count):
    judge(True, lambda: kernels.leave_early(zeros(128), count, block=64))


@pytest.mark.parametrize("mask", [0xFFFF, -1])
def test_a_shuffles_mask_names_only_threads_that_come_to_it(mask):
    right = mask == 0xFFFF
    text = judge(
        right, lambda: kernels.half_shuffle(zeros(16), mask, block=32), "divergent-barrier"
    )
    assert right or ("waits for its warp" in text and "waits for its block" in text)
