"""The order of operations, read from the simulator's trace."""

import weakref

import numpy as np
import pytest
from support import View, refused, simulator, trace

import cublas_safe as cs

pytestmark = pytest.mark.simulator


def matrix(stream):
    return View(cs.empty((4, 4), "f4"), (4, 4), stream=stream)


def work(*operands, **options):
    with trace() as operations:
        cs.sgemm(*operands, **options)
    return [operation for operation in operations if operation[0] != "heuristic"]


def test_work_goes_on_the_operands_stream_and_nothing_waits(cuda):
    stream = cuda.stream()
    assert work(matrix(stream), matrix(None), matrix(stream)) == [("lt_matmul", stream)]


def test_another_stream_is_ordered_before_and_after(cuda):
    theirs, ours = cuda.stream(), cuda.stream()
    assert work(matrix(theirs), matrix(None), matrix(None), stream=ours) == [
        ("record", theirs),
        ("wait", ours),
        ("lt_matmul", ours),
        ("record", ours),
        ("wait", theirs),
    ]


def test_a_repeated_call_follows_the_stream_that_is_given(cuda):
    a, out, other = cs.empty((4, 4), "f4"), cs.empty((4, 4), "f4"), cuda.stream()
    for default in (None, 0, 1):
        assert work(a, a, out, stream=default) == [("lt_matmul", 1)]
    for spelling in (other, np.uint64(other)):
        assert work(a, a, out, stream=spelling)[1:3] == [("wait", other), ("lt_matmul", other)]


def test_a_refused_repeat_queues_nothing_not_even_a_wait(cuda):
    theirs, ours = cuda.stream(), cuda.stream()
    a, out, host = matrix(theirs), matrix(theirs), View(np.zeros(16, "f4"), (4, 4))
    cs.sgemm(a, a, out, stream=ours)
    for rule, operands in (("host-pointer", (a, host, out)), ("overlap", (a, out, out))):
        with trace() as operations, refused(rule):
            cs.sgemm(*operands, stream=ours)
        assert operations == []


def test_a_dlpack_producer_is_told_the_stream(cuda):
    class Producer:
        def __init__(self):
            self.array, self.streams = cs.empty((4, 4), "f4"), []
            self.__dlpack_device__ = self.array.__dlpack_device__

        def __dlpack__(self, stream=None):
            self.streams.append(stream)
            return self.array.__dlpack__(stream=stream)

    a, stream = Producer(), cuda.stream()
    operations = work(a, matrix(None), matrix(None), stream=stream)
    assert a.streams[-1] == stream
    assert operations[:3] == [("record", 1), ("wait", stream), ("lt_matmul", stream)]


def test_a_call_with_a_dlpack_producer_keeps_no_array_whose_work_has_ended():
    class Producer:
        def __init__(self):
            array = cs.empty((4, 4), "f4")
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    for _ in range(2):
        operands = Producer(), cs.empty((4, 4), "f4"), cs.empty((4, 4), "f4")
        cs.sgemm(*operands)
        watched = list(map(weakref.ref, operands))
        del operands
        assert [x() for x in watched] == [None] * 3


def test_a_copy_waits_only_when_the_host_needs_it(cuda):
    stream, pinned = cuda.stream(), cuda.pinned(64)
    a, b = matrix(stream), matrix(stream)
    with trace() as operations:
        cs.memcpy(a, b)
        cs.memcpy(pinned, a, stream=stream)
        cs.memcpy(pinned, a)
    assert [name for name, on in operations if on == stream] == ["copy", "copy", "copy", "sync"]


def test_a_plan_is_made_once():
    a, out = cs.empty((9, 9), "f4"), cs.empty((9, 9), "f4")
    cs.sgemm(a, a, out)
    with trace() as operations:
        cs.sgemm(a, a, out)
    assert operations == [("lt_matmul", 1)]


def test_many_shapes_leave_a_bounded_number_of_plans():
    buffer, out = cs.empty(8000, "f4"), cs.empty((2, 1), "f4")
    live = []
    for start in (1, 3001):
        for ld in range(start, start + 3000):
            cs.sgemm(View(buffer, (2, 1), strides=(4 * ld, 4)), View(buffer, (1, 1)), out)
        live.append(simulator().cublas_safe_sim_live_objects())
    assert live[1] <= live[0]
