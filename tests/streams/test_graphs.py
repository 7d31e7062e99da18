"""Work that escapes a capture, and graphs that outlive their memory."""

import threading

import pytest
from stream_support import (
    DEFAULT,
    Pool,
    array,
    call,
    capture,
    event,
    follow,
    must,
    only,
    race_if,
    read,
    silence,
    stream,
    write,
)
from support import View

import cublas_safe as cs

RELAXED = 2
"""The mode of capture that allows allocations."""


def test_work_on_another_stream_is_an_error_and_runs():
    x, side = array(), stream()
    words = ("cuMemsetD8Async goes to a stream that is not being captured", "the capture begins")
    with only("capture-escape", *words, f"stream {side:#x}"), capture(side):
        assert write(x, DEFAULT) == 0


def test_it_is_refused_if_the_graph_writes_an_operand():
    x, side = array(), stream()
    with only("capture-escape", "written by the graph", refused=True), capture(side, RELAXED):
        write(x, side)
        assert read(x, DEFAULT) == 1


def test_it_is_refused_if_a_pool_gave_an_operand_to_the_graph():
    pool, side = Pool(), stream()
    words = ("allocated for the graph", "torch.cuda.current_stream()")
    with only("capture-escape", *words, refused=True), capture(side):
        assert write(pool.take(), DEFAULT) == 1


@pytest.mark.parametrize("waits", [False, True])
def test_a_buffer_that_a_library_sets_up_meanwhile_is_no_escape_if_it_waits(waits):
    table, side, own = array(), stream(), stream()
    with only(None if waits else "capture-escape"), capture(side, RELAXED):
        assert write(table, own) == 0
        if waits:
            must("cuStreamSynchronize", own)
        read(table, side)


def test_the_default_stream_beside_a_blocking_capture_is_named_too():
    x = array()
    with only("capture-escape", refused=True, strict=True), capture(stream(True)) as graph:
        write(x, DEFAULT)
    assert graph, "the refused call has not broken the capture"


def test_a_stream_that_has_joined_the_capture_is_silent():
    x, y, side, fork = array(), array(), stream(), stream()
    with silence():
        with capture(side) as graph:
            write(x, side)
            follow(fork, side)
            write(y, fork)
            follow(side, fork)
        must("cuGraphLaunch", graph, side)


def test_another_thread_may_work_meanwhile():
    thread = threading.Thread(target=write, args=(array(), stream()))
    with silence(), capture(stream(), RELAXED):
        thread.start()
        thread.join()


def test_captured_work_races_with_nothing_until_it_is_launched():
    x, side = array(), stream()
    with silence():
        with capture(side):
            write(x, side)
        write(x, DEFAULT)


@pytest.mark.parametrize("waits", [False, True])
def test_a_graphs_work_is_in_the_stream_that_it_is_launched_in(waits):
    x, side, other = array(), stream(), stream()
    with race_if(not waits, f"{other:#x}"):
        with capture(side) as graph:
            write(x, side)
        must("cuGraphLaunch", graph, other)
        must("cuStreamSynchronize", other if waits else side)
        read(x, DEFAULT)


def test_a_replay_is_refused_once_the_memory_has_gone(cuda):
    x, side = array(1 << 24), stream()
    words = ("dstDevice of a graph's cuMemsetD8Async has been freed", "it was captured from")
    with only("use-after-free", *words, refused=True):
        with capture(side) as graph:
            write(x, side)
        must("cuGraphLaunch", graph, side)
        cuda.free(x)
        assert call("cuGraphLaunch", graph, side) == 1
    assert cs.to_host(View(array(), (1,))).size, "the context lives"


@pytest.mark.parametrize("reused", [False, True])
def test_a_replay_goes_on_while_a_pool_holds_the_memory(reused):
    pool, side = Pool(), stream()
    x = pool.take()
    with only("use-after-free", "since the graph was captured"):
        with capture(side) as graph:
            write(x, side)
        pool.give_back(x)
        reused and pool.take()
        must("cuGraphLaunch", graph, side)


def test_the_temporaries_of_graphs_that_share_a_pool_are_silent():
    pool, side = Pool(), stream()
    with silence():
        with capture(side) as first:
            write(x := pool.take(), side)
        with capture(side) as second:
            write(x, side)
        pool.give_back(x)
        must("cuGraphLaunch", first, side)
        must("cuGraphLaunch", second, side)


def test_a_new_graph_does_not_inherit_a_destroyed_ones_memory(cuda):
    side = stream()
    with silence():
        for _ in range(3):
            x = array()
            with capture(side) as graph:
                write(x, side)
            must("cuGraphLaunch", graph, side)
            must("cuGraphExecDestroy", graph)
            cuda.free(x)


def test_an_input_that_is_let_go_during_the_capture_is_the_graphs_own():
    pool, side = Pool(), stream()
    x, y = pool.take(), array()
    with silence():
        with capture(side) as graph:
            must("cuMemcpyDtoDAsync_v2", y, x, 64, side)
            pool.give_back(x)
        must("cuGraphLaunch", graph, side)
        pool.take()
        must("cuGraphLaunch", graph, side)


def test_launches_of_one_graph_follow_each_other():
    x, side = array(), stream()
    with silence():
        with capture(side) as graph:
            write(x, side)
        must("cuGraphLaunch", graph, stream())
        must("cuGraphLaunch", graph, stream())


def test_a_graph_that_waits_for_an_outside_event_is_not_judged():
    x, y, side, other, mark = array(), array(), stream(), stream(), event()
    with silence():
        with capture(side) as graph:
            must("cuStreamWaitEvent", side, mark, 1)
            must("cuMemcpyDtoDAsync_v2", y, x, 64, side)
        write(x, other)
        must("cuEventRecord", mark, other)
        must("cuGraphLaunch", graph, side)


def test_a_result_that_was_allocated_in_the_capture_can_race():
    pool, side = Pool(), stream()
    with only("stream-race", "a graph's cuMemsetD8Async writes"):
        with capture(side) as graph:
            write(x := pool.take(), side)
        must("cuGraphLaunch", graph, side)
        read(x, DEFAULT)


@pytest.mark.parametrize("written", [False, True])
def test_another_thread_escapes_only_with_the_graphs_own_results(written):
    pool, side, out = Pool(), stream(), array()
    with only("capture-escape") if written else silence(), capture(side, RELAXED):
        x = pool.take()
        written and write(x, side)
        thread = threading.Thread(target=must, args=("cuMemcpyDtoDAsync_v2", out, x, 64, DEFAULT))
        thread.start()
        thread.join()
