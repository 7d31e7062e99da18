"""Copies, memsets and cuBLAS calls on two streams, with each way of ordering them and with none."""

import ctypes
import threading
from ctypes import byref, c_float, c_void_p

import natives
import numpy as np
import pytest
from launch_support import kernel, launch
from stream_support import (
    BYTES,
    DEFAULT,
    PER_THREAD,
    array,
    call,
    event,
    findings,
    follow,
    must,
    only,
    race_if,
    read,
    silence,
    stream,
    write,
)
from support import View, driver

import cublas_safe as cs


def test_the_message_shows_both_streams_their_lines_and_the_repair():
    x, left = array(), stream()
    with only("stream-race", "cudaStreamWaitEvent(right, event, 0)") as found:
        must("cuMemsetD8Async", x, 0, BYTES, left)
        must("cuMemcpyDtoDAsync_v2", array(), x, BYTES, DEFAULT)
    assert found[0].message == "src is read while another stream may be writing it"
    lanes = [[side.strip() for side in line.split("|")] for line in found[0].details[1:]]
    place = f"at {found[0].location}"
    assert lanes == [
        [f"non-blocking stream {left:#x}", "the default stream"],
        ["cuMemsetD8Async writes dstDevice", ""],
        [place, ""],
        ["", "cuMemcpyDtoDAsync_v2 reads src"],
        ["", place],
    ]


def test_each_use_has_its_own_line():
    x, left, cuda = c_void_p(array()), c_void_p(stream()), driver().lib
    with only("stream-race") as found:
        cuda.cuMemsetD8Async(x, 0, ctypes.c_size_t(8), left)
        cuda.cuMemsetD8Async(x, 0, ctypes.c_size_t(8), None)
    file, _, line = found[0].location.rpartition(":")
    assert f"  at {file}:{int(line) - 1}" in found[0].details[3]


@pytest.mark.parametrize("first", [read, write])
@pytest.mark.parametrize("second", [read, write])
def test_a_race_needs_a_write(first, second):
    x = array()
    with race_if(write in (first, second)):
        first(x, stream())
        second(x, stream())


@pytest.mark.parametrize("shared", [0, 1])
def test_a_race_needs_a_shared_byte(shared):
    x = array()
    with race_if(shared):
        write(x, stream(), 100 + shared)
        write(x + 100, stream(), 100)


@pytest.mark.parametrize("shared", [0, 1])
def test_interleaved_rows_share_no_byte(shared):
    x = array()
    with race_if(shared):
        must("cuMemsetD2D8Async", x, 64, 0, 32 + shared, 64, stream())
        must("cuMemsetD2D8Async", x + 32, 64, 0, 32, 64, stream())


@pytest.mark.parametrize(
    ("first", "second", "races"),
    [
        ("default", "blocking", False),
        ("blocking", "default", False),
        ("default", "per thread", False),
        ("default", "legacy", False),
        ("per thread", "per thread", False),
        ("blocking", "blocking", True),
        ("blocking", "per thread", True),
        ("default", "non-blocking", True),
        ("non-blocking", "default", True),
    ],
)
def test_the_default_stream_takes_turns_with_blocking_ones_only(first, second, races):
    named = {"default": DEFAULT, "legacy": 1, "per thread": PER_THREAD}
    x = array()
    with race_if(races):
        for kind in (first, second):
            write(x, named[kind] if kind in named else stream(blocking=kind == "blocking"))


def finish_event(verb):
    def finish(left, right):
        must("cuEventRecord", mark := event(), left)
        while call(verb, mark):
            pass

    return finish


def elapsed(left, right):
    start, end = event(), event()
    must("cuEventRecord", start, left)
    must("cuEventRecord", end, left)
    while call("cuEventElapsedTime", byref(c_float()), start, end):
        pass


def poll(left, right):
    while call("cuStreamQuery", left):
        pass


def download(left, right):
    host = np.empty(8, "u1")
    must("cuMemcpyDtoHAsync_v2", host.ctypes.data, array(), 8, left)


def through_the_default_stream(copy):
    def order(left, right):
        follow(DEFAULT, left)
        host = np.zeros(8, "u1")
        must(copy, array(), array() if "DtoD" in copy else host.ctypes.data, 8)

    return order


def by_a_third(left, right):
    follow(third := stream(), left)
    follow(right, third)


def in_a_thread(left, right):
    thread = threading.Thread(target=must, args=("cuStreamSynchronize", left))
    thread.start()
    thread.join()


def wait_before_record(left, right):
    must("cuStreamWaitEvent", right, mark := event(), 0)
    must("cuEventRecord", mark, left)


def recorded_again(left, right):
    must("cuEventRecord", mark := event(), left)
    must("cuEventRecord", mark, stream())
    must("cuStreamWaitEvent", right, mark, 0)


def upload(left, right):
    host = np.zeros(8, "u1")
    must("cuMemcpyHtoDAsync_v2", array(), host.ctypes.data, 8, left)


def ordered(on):
    """Stream-ordered memory that is ready for use."""
    address = driver().made("cuMemAllocAsync", ctypes.c_size_t(BYTES), c_void_p(on))
    must("cuStreamSynchronize", on)
    return address


ORDERS = {
    "event": lambda left, right: follow(right, left),
    "third stream": by_a_third,
    "stream": lambda left, right: must("cuStreamSynchronize", left),
    "another thread": in_a_thread,
    "context": lambda left, right: must("cuCtxSynchronize"),
    "runtime": lambda left, right: natives.cudart().cudaStreamSynchronize(c_void_p(left)),
    "device": lambda left, right: natives.cudart().cudaDeviceSynchronize(),
    "stream query": poll,
    "event query": finish_event("cuEventQuery"),
    "event wait": finish_event("cuEventSynchronize"),
    "elapsed time": elapsed,
    "pageable download": download,
    "plain upload": through_the_default_stream("cuMemcpyHtoD_v2"),
    "free": lambda left, right: must("cuMemFree_v2", array()),
    "our download": lambda left, right: cs.to_host(View(array(), (4,), stream=left)),
}
NO_ORDERS = {
    "wrong way": lambda left, right: follow(left, right),
    "wrong stream": lambda left, right: must("cuStreamSynchronize", right),
    "default stream": lambda left, right: must("cuStreamSynchronize", DEFAULT),
    "wait before record": wait_before_record,
    "recorded again": recorded_again,
    "copy within the GPU": through_the_default_stream("cuMemcpyDtoD_v2"),
    "asynchronous upload": upload,
    "allocation": lambda left, right: array(),
    "free of stream-ordered memory": lambda left, right: must("cuMemFree_v2", ordered(right)),
    "destroyed": lambda left, right: must("cuStreamDestroy_v2", left),
}


@pytest.mark.parametrize("name", [*ORDERS, *NO_ORDERS])
def test_what_orders_two_streams(name):
    x, left, right = array(), stream(), stream()
    with race_if(name in NO_ORDERS):
        write(x, left)
        (ORDERS | NO_ORDERS)[name](left, right)
        read(x, right)


@pytest.mark.parametrize("reader", ["non-blocking", "blocking", "default", "waited for"])
@pytest.mark.parametrize("pinned", [False, True])
def test_a_plain_upload_from_pageable_memory_is_still_on_its_way(cuda, pinned, reader):
    x, pageable = array(), np.zeros(BYTES, "u1")
    source = cuda.pinned(BYTES) if pinned else pageable.ctypes.data
    on = DEFAULT if reader == "default" else stream(blocking=reader == "blocking")
    with race_if(reader == "non-blocking" and not pinned, "cuMemcpyHtoD_v2"):
        must("cuMemcpyHtoD_v2", x, source, BYTES)
        if reader == "waited for":
            must("cuStreamSynchronize", DEFAULT)
        read(x, on)


@pytest.mark.parametrize("waits", [pytest.param(False, marks=pytest.mark.simulator), True])
def test_a_plain_free_does_not_wait_for_the_users_of_stream_ordered_memory(waits):
    """A free is never refused, and on a busy GPU the write then faults and ends the context."""
    x = ordered(on := stream())
    with only(None) if waits else only("use-after-free", "use cudaFreeAsync"):
        write(x, on)
        if waits:
            must("cuStreamSynchronize", on)
        must("cuMemFree_v2", x)


@pytest.mark.parametrize("destroy", ["cuStreamDestroy", "cuStreamDestroy_v2"])
def test_a_stream_at_an_old_ones_address_is_not_taken_for_it(destroy):
    x = array()
    with silence():
        old = [stream() for _ in range(8)]
        for each in old:
            must("cuStreamSynchronize", each)
            must(destroy, each)
        for blocking in [stream(blocking=True) for _ in old]:
            write(x, blocking)
            read(x, DEFAULT)


def test_an_event_covers_only_the_work_before_it():
    x, left, right, mark = array(), stream(), stream(), event()
    with only("stream-race"):
        must("cuEventRecord", mark, left)
        write(x, left)
        must("cuStreamWaitEvent", right, mark, 0)
        read(x, right)


@pytest.mark.simulator
def test_a_query_that_says_not_ready_orders_nothing():
    x, left = array(), stream()
    with only("stream-race"):
        write(x, left)
        launch(kernel(milliseconds=1000), stream=left)
        assert call("cuStreamQuery", left) == 600
        read(x, DEFAULT)


def test_each_thread_has_a_stream_of_its_own():
    x = array()
    with only("stream-race", "a thread's own stream"):
        write(x, PER_THREAD)
        thread = threading.Thread(target=write, args=(x, PER_THREAD))
        thread.start()
        thread.join()


def test_threads_that_start_together_always_see_each_other():
    def work(x, on):
        together.wait()
        write(x, on)

    together, streams = threading.Barrier(2), (stream(), stream())
    for _ in range(50):
        with only("stream-race"):
            x = array()
            threads = [threading.Thread(target=work, args=(x, on)) for on in streams]
            [thread.start() for thread in threads]
            [thread.join() for thread in threads]


@pytest.mark.parametrize("waits", [False, True])
def test_a_product_on_its_handles_stream_and_a_plain_copy_back(waits):
    blas, handle, side, host = natives.cublas(), natives.new_handle(), stream(), np.empty(16, "f4")
    a, c = c_void_p(array()), c_void_p(array())
    with race_if(not waits, "cublasSgemm_v2 writes C"):
        blas.cublasSetStream_v2(handle, c_void_p(side))
        assert blas.cublasSgemm_v2(*natives.sgemm_arguments(handle, a, c)) == 0
        if waits:
            must("cuStreamSynchronize", side)
        must("cuMemcpyDtoH_v2", host.ctypes.data, c, 64)
    blas.cublasDestroy_v2(handle)


@pytest.mark.gpu
@pytest.mark.parametrize("pinned", [False, True])
def test_a_routine_that_gives_its_result_to_the_host_has_finished(cuda, pinned):
    blas, handle, x = natives.cublas(), natives.new_handle(), array()
    result = c_void_p(cuda.pinned(8)) if pinned else byref(c_float())
    blas.cublasSetStream_v2(handle, c_void_p(stream()))
    with silence():
        assert blas.cublasSnrm2_v2(handle, 16, c_void_p(x), 1, result) == 0
        write(x, stream())
    blas.cublasDestroy_v2(handle)


@pytest.mark.parametrize("told", [False, True])
def test_our_own_calls_are_seen_with_the_order_that_they_add(told):
    x, side = array(), stream()
    a = View(x, (4, 4), stream=side if told else None)
    out = cs.empty((4, 4), "f4")
    with race_if(not told, "cublas_safe's"):
        write(x, side)
        cs.sgemm(a, a, out, stream=stream())


def test_two_calls_of_ours_are_not_judged():
    a, out = View(array(), (4, 4)), View(array(), (4, 4))
    with silence():
        cs.sgemm(a, a, out, stream=stream())
        cs.sgemm(a, a, out, stream=stream())


def test_strict_refuses_the_second_use_and_forgets_it():
    x, left, right = array(), stream(), stream()
    with only("stream-race", refused=True, strict=True):
        assert write(x, left) == 0
        assert call("cuMemsetD8Async", x, 7, BYTES, right) == 1
        assert read(x, left) == 0
    assert (cs.to_host(View(x, (BYTES,), "u1")) == 1).all()


def test_strict_refuses_a_call_of_ours():
    x, out = array(), cs.to_device(np.zeros((4, 4), "f4"))
    with only("stream-race", refused=True, strict=True):
        write(x, stream())
        with pytest.raises(cs.CudaError, match="races with another stream"):
            cs.sgemm(View(x, (4, 4)), View(x, (4, 4)), out)
    assert not cs.to_host(out).any()


def test_deep_does_not_hide_a_race():
    x = array()
    with only("stream-race", deep=True):
        write(x, stream())
        read(x, stream())


@pytest.mark.simulator
def test_a_launch_that_was_rejected_used_nothing():
    x = array()
    with findings() as found:
        launch(kernel(pointers=1), 0, 1, x, stream=stream())
        write(x, stream())
    assert [finding.rule for finding in found] == ["launch-config"]


def test_a_wait_between_two_guards_counts():
    x, left = array(), stream()
    with cs.guard():
        write(x, left)
    must("cuStreamSynchronize", left)
    with cs.guard() as report:
        read(x, stream())
    assert list(report) == []


def test_a_wrapped_library_is_held_to_its_own_earlier_calls():
    cuda, x = cs.wrap(ctypes.CDLL("libcuda.so.1"), strict=True), c_void_p(array())
    left, right = c_void_p(stream()), c_void_p(stream())
    cuda.cuMemsetD8Async(x, 0, 8, left)
    with pytest.raises(cs.CheckError, match="stream-race") as caught:
        cuda.cuMemsetD8Async(x, 0, 8, right)
    assert caught.value.finding.refused
    cuda.cuStreamSynchronize(left)
    assert cuda.cuMemsetD8Async(x, 0, 8, right) == 0


def host_function(left, right):
    nothing = ctypes.cast(ctypes.CDLL(None).getpid, c_void_p)
    must("cuLaunchHostFunc", left, nothing, 0)


def event_of_another_process(left, right):
    must("cuStreamWaitEvent", right, event(flags=2 | 4), 0)


@pytest.mark.parametrize("unknown", [host_function, event_of_another_process])
def test_an_unknown_means_of_order_is_a_gap_until_its_stream_has_ended(unknown):
    x, left, right = array(), stream(), stream()
    with cs.guard() as report:
        write(x, left)
        unknown(left, right)
        read(x, right)
    assert list(report) == []
    assert any("races were not looked for" in gap for gap in report.gaps)
    with cs.guard() as report:
        must("cuStreamSynchronize", left)
        must("cuStreamSynchronize", right)
        write(x, left)
        read(x, right)
        report.expect("stream-race")
    assert not any("races" in gap for gap in report.gaps)


def test_doubt_passes_from_a_blocking_stream_to_the_default_one():
    x, blocking = array(), stream(blocking=True)
    with silence():
        event_of_another_process(None, blocking)
        write(x, stream())
        read(x, DEFAULT)


def test_a_wait_for_the_device_ends_doubt_though_no_guard_is_open():
    x, blocking = array(), stream(blocking=True)
    with silence():
        event_of_another_process(None, blocking)
    with only("stream-race"):
        write(x, stream())
        read(x, DEFAULT)


def test_a_race_is_found_after_many_streams_have_come_and_gone():
    x = array()
    with cs.guard() as report:
        for _ in range(200):
            write(x, passing := stream())
            must("cuStreamSynchronize", passing)
            must("cuStreamDestroy_v2", passing)
        assert list(report) == []
        write(x, stream())
        write(x, stream())
        report.expect("stream-race")
    assert not any("too many streams" in gap for gap in report.gaps)


def test_more_busy_streams_than_lanes_is_a_gap_and_no_false_alarm():
    streams, arrays = [stream() for _ in range(100)], [array() for _ in range(100)]
    with cs.guard() as report:
        for _ in range(3):
            for x, on in zip(arrays, streams, strict=True):
                write(x, on)
    assert list(report) == []
    assert any("too many streams" in gap for gap in report.gaps)


@pytest.mark.parametrize("busy", [60, 61, 62, 63, 64])
def test_a_race_is_never_dropped_without_a_gap(busy):
    streams, arrays = [stream() for _ in range(busy)], [array() for _ in range(busy)]
    must("cuCtxSynchronize")
    with cs.guard() as report:
        for x, on in zip(arrays, streams, strict=True):
            write(x, on)
        must("cuStreamSynchronize", stream())
        write(arrays[0], streams[5])
        races = [report.expect("stream-race") for _ in report.findings]
    assert races or any("too many streams" in gap for gap in report.gaps)
