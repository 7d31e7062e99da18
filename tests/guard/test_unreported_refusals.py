"""A refusal that nobody has expected makes the next wait or download fail, as the fault would."""

import ctypes
import threading
from ctypes import byref, c_size_t, c_void_p

import natives
import numpy as np
import pytest
from stream_support import array, call, event, must, stream, write

import cublas_safe as cs

HOST = np.zeros(16, "f4")


def at_event(verb):
    must("cuEventRecord", mark := event(), 0)
    return call(verb, mark)


def runtime_download(source):
    return natives.cudart().cudaMemcpy(natives.pointer(HOST), c_void_p(source), c_size_t(64), 2)


def norm(source):
    result = byref(ctypes.c_float())
    return natives.cublas().cublasSnrm2_v2(natives.handle(), 16, c_void_p(source), 1, result)


FAIL = {
    "context": lambda x: call("cuCtxSynchronize"),
    "device": lambda x: natives.cudart().cudaDeviceSynchronize(),
    "stream": lambda x: call("cuStreamSynchronize", stream()),
    "event": lambda x: at_event("cuEventSynchronize"),
    "download": lambda x: call("cuMemcpyDtoH_v2", HOST.ctypes.data, x, 64),
    "runtime's download": runtime_download,
    "result on the host": norm,
}
GO_ON = {
    "allocation": lambda x: not array(),
    "fill": lambda x: write(x, 0),
    "upload": lambda x: call("cuMemcpyHtoD_v2", x, HOST.ctypes.data, 64),
    "copy within the GPU": lambda x: call("cuMemcpyDtoD_v2", x + 64, x, 64),
    "free": lambda x: call("cuMemFree_v2", x),
}


@pytest.fixture
def square(cuda):
    return natives.Square()


def make_mistake(square):
    assert natives.load("square").square(*square.bad) == 7


@pytest.mark.parametrize("name", FAIL)
def test_it_fails_once_and_cuda_then_works(square, name):
    x = array()
    with pytest.raises(cs.CheckError) as caught, cs.guard():
        make_mistake(square)
        statuses = [FAIL[name](x) for _ in range(2)]
        assert natives.load("square").square(*square.good) == 0
    assert statuses[0] != 0 and statuses[1] == 0
    assert [(x.rule, x.refused) for x in caught.value.findings] == [("host-pointer", True)]
    assert natives.cudart().cudaGetLastError() == 0
    square.assert_squared()


@pytest.mark.parametrize("name", GO_ON)
def test_a_call_that_gives_the_host_no_result_goes_on(square, name):
    x = array()
    with cs.guard() as report:
        make_mistake(square)
        assert GO_ON[name](x) == 0
        assert call("cuCtxSynchronize") != 0
        report.expect("host-pointer")


@pytest.mark.parametrize("name", FAIL)
def test_a_refusal_that_was_expected_fails_nothing(square, name):
    with cs.guard() as report:
        make_mistake(square)
        report.expect("host-pointer")
        assert FAIL[name](array()) == 0


def test_expecting_one_of_two_is_not_enough(square):
    with cs.guard() as report:
        make_mistake(square)
        natives.load("square").square(None, *square.good[1:])
        report.expect("invalid-handle")
        assert call("cuCtxSynchronize") != 0
        report.expect("host-pointer")


def test_a_refusal_that_was_raised_fails_nothing(square):
    with pytest.raises(cs.CheckError), cs.guard():
        make_mistake(square)
    with cs.guard():
        must("cuCtxSynchronize")


def test_a_call_that_was_let_through_fails_nothing(square):
    x = array()
    with cs.guard(warn_only=True) as report:
        must("cuMemcpyDtoD_v2", x, x + 8, 64)
        must("cuCtxSynchronize")
        assert not report.expect("overlap").refused


def test_our_own_download_fails_too(square):
    with cs.guard() as report:
        make_mistake(square)
        with pytest.raises(cs.CudaError, match="an earlier call was refused"):
            cs.to_host(square.c)
        report.expect("host-pointer")


def test_a_failed_download_leaves_its_destination_alone(cuda):
    a, c = np.ones((2, 2), "f4"), np.full((2, 2), 5, "f4")
    with cs.guard() as report:
        natives.load("host_pointer").run(*map(natives.pointer, (a, a, c)), 2)
        report.expect("host-pointer")
    assert (c == 5).all()


def test_a_library_that_asks_only_for_the_last_error_hears_of_it(square):
    with cs.guard() as report:
        make_mistake(square)
        natives.cudart().cudaDeviceSynchronize()
        assert natives.cudart().cudaGetLastError() != 0
        report.expect("host-pointer")


def test_it_fails_inside_a_further_guard(square):
    with cs.guard() as report:
        make_mistake(square)
        with cs.guard():
            assert call("cuCtxSynchronize") != 0
        report.expect("host-pointer")


def test_another_threads_wait_does_not_use_the_failure_up(square):
    statuses = []
    with cs.guard() as report:
        make_mistake(square)
        thread = threading.Thread(target=lambda: statuses.append(call("cuCtxSynchronize")))
        thread.start(), thread.join()
        statuses.append(call("cuCtxSynchronize"))
        report.expect("host-pointer")
    assert all(statuses) and len(statuses) == 2


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_a_frameworks_download_raises_and_its_next_kernel_works(square, name):
    xp = pytest.importorskip(name)
    with cs.guard() as report:
        x = xp.ones(4, device="cuda") if name == "torch" else xp.ones(4)
        make_mistake(square)
        with pytest.raises(RuntimeError):
            x.tolist()
        report.expect("host-pointer")
        assert (x + x).tolist() == [2] * 4
