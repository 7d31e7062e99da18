"""A wrapped call waits for the stream that an array names, and for no other."""

from ctypes import POINTER, c_float, c_int, c_size_t, c_void_p
from types import SimpleNamespace

import natives
import numpy as np
import pytest
from support import View, refused, trace

import cublas_safe as cs
from cublas_safe._arrays import libraries

pytestmark = pytest.mark.filterwarnings("error")


def array(stream, size=4):
    return View(cs.empty(4, "f4"), (size,), stream=stream)


def echo(*argtypes, **settings):
    function = cs.wrap(natives.build("binding"), **settings).echo
    function.argtypes, function.restype = argtypes or None, c_size_t
    return function


def waits(function, *arguments):
    with trace() as operations:
        function(*arguments)
    return [stream for name, stream in operations if name == "sync"]


def test_a_copy_sees_what_the_arrays_stream_wrote(cuda):
    stream, host = cuda.stream(), np.zeros(4, "u4")
    x = View(cs.to_device(host), (4,), "u4", stream=stream)
    cuda.cuMemsetD32Async(c_size_t(x.address), 7, c_size_t(4), c_void_p(stream))
    assert cs.wrap(natives.cudart()).cudaMemcpy(host, x, 16, 2) == 0
    assert host.tolist() == [7] * 4


@pytest.mark.simulator
def test_the_wait_comes_before_the_call(cuda):
    stream = cuda.stream()
    x, runtime = array(stream), cs.wrap(natives.cudart())
    with trace() as operations:
        runtime.cudaMemcpy(np.zeros(4, "f4"), x, 16, 2)
    assert operations.index(("sync", stream)) < operations.index(("copy", 1))


@pytest.mark.simulator
@pytest.mark.parametrize("first", [None, c_void_p, POINTER(c_float), c_size_t, cs.DevicePtr()])
def test_the_host_waits_however_the_pointer_is_declared(cuda, first):
    function = echo(first, c_int, c_int) if first else echo()
    for stream in (cuda.stream(), 1):
        assert waits(function, array(stream), 0, 0) == [stream]


@pytest.mark.simulator
def test_nothing_waits_unless_an_array_asks_for_it(cuda):
    stream = cuda.stream()
    host = View(np.zeros(4, "f4"), (4,), stream=stream)
    named = array(stream)
    for x in (array(None), array(stream, 0), cs.empty(4, "f4"), host, c_void_p(named.address)):
        assert waits(echo(), x, 0, 0) == []


@pytest.mark.simulator
@pytest.mark.parametrize("spell", [int, c_void_p])
def test_a_function_that_is_given_the_stream_is_trusted_with_it(cuda, spell):
    stream, other, function = cuda.stream(), cuda.stream(), echo(c_void_p, c_void_p, c_int)
    assert waits(function, array(stream), spell(stream), 0) == []
    assert waits(function, array(stream), spell(other), 0) == [stream]


@pytest.mark.simulator
def test_a_dlpack_producer_is_asked_to_order_its_work_before_the_wait(cuda):
    theirs, data = cuda.stream(), cs.empty(4, "f4")

    class Producer:
        __dlpack_device__ = staticmethod(data.__dlpack_device__)

        def __dlpack__(self, stream=None):
            if stream != -1:
                event = c_void_p(cuda.made("cuEventCreate", 0))
                cuda.cuEventRecord(event, c_void_p(theirs))
                cuda.cuStreamWaitEvent(c_void_p(stream), event, 0)
            return data.__dlpack__()

    function = echo()
    with trace() as operations:
        function(Producer(), 0, 0)
    order = [operation for operation in operations if operation[0] != "copy"]
    assert order[-3:] == [("record", theirs), ("wait", 1), ("sync", 1)]


@pytest.mark.simulator
def test_cupys_current_stream_is_waited_for_unless_it_is_the_default_one(cuda, monkeypatch):
    memory, current = cs.empty(4, "f4"), SimpleNamespace(ptr=0)

    class Array:
        data = SimpleNamespace(ptr=memory.ptr, device_id=0)
        dtype, shape, strides = memory.dtype, memory.shape, memory.strides

    runtime = SimpleNamespace(getDevice=int)
    streams = SimpleNamespace(Device=None, get_current_stream=lambda _: current, runtime=runtime)
    reader = libraries._CuPy(SimpleNamespace(ndarray=Array, cuda=streams))
    monkeypatch.setitem(libraries.LIBRARIES, Array, reader)
    assert waits(echo(), Array(), 0, 0) == []
    current.ptr = cuda.stream()
    assert waits(echo(), Array(), 0, 0) == [current.ptr]


@pytest.mark.parametrize("blocking", [False, True])
def test_the_wait_breaks_no_capture(cuda, blocking):
    captured, function = cuda.made("cuStreamCreate", int(not blocking)), echo()
    arrays = [array(stream) for stream in (captured, cuda.stream(), 1)]
    with cuda.capture(captured) as replay:
        for x in arrays:
            assert function(x, 0, 0) == x.address
    replay()


def test_a_number_that_is_no_stream_is_refused_unless_the_rule_is_ignored():
    x = array(35)
    with refused("invalid-handle", "stream", "0x23"):
        echo()(x, 0, 0)
    assert echo(ignore=["invalid-handle"])(x, 0, 0) == x.address
