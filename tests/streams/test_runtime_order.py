"""The checks see the runtime's calls that order work, though only the driver's have rows."""

import ctypes
from ctypes import byref, c_size_t, c_uint64, c_void_p

import natives
import pytest
from memory_support import fetch
from stream_support import BYTES, DEFAULT, array, must, only, race_if, read, silence, stream, write
from support import driver, run_code

import cublas_safe as cs

UNSEEN = "races were not looked for across a host function"


def runtime(name, *arguments):
    driver()
    values = (c_uint64(x) if isinstance(x, int) else x for x in arguments)
    assert getattr(natives.cudart(), name)(*values) == 0, name


def filling_graph(address, on):
    graph, executable = c_void_p(), c_void_p()
    runtime("cudaStreamBeginCapture", on, 0)
    runtime("cudaMemsetAsync", address, 7, BYTES, on)
    runtime("cudaStreamEndCapture", on, byref(graph))
    runtime("cudaGraphInstantiate", byref(executable), graph, c_size_t())
    runtime("cudaGraphDestroy", graph)
    return executable


@pytest.mark.parametrize("waits", [False, True])
def test_a_graphs_launch_races_with_another_stream_unless_it_is_waited_for(waits):
    x, first, second = array(), stream(), stream()
    with race_if(not waits):
        runtime("cudaGraphLaunch", graph := filling_graph(x, first), first)
        if waits:
            runtime("cudaStreamSynchronize", first)
        read(x, second)
    assert set(fetch(x, BYTES)) == {7}
    runtime("cudaGraphExecDestroy", graph)


def test_captured_work_races_with_nothing_until_it_is_launched():
    x, first, second = array(), stream(), stream()
    with silence():
        filling_graph(x, first)
        read(x, second)


def test_work_that_escapes_the_runtimes_capture_is_found():
    x, side = array(), stream()
    with only("capture-escape"):
        runtime("cudaStreamBeginCapture", side, 0)
        write(x, DEFAULT)
        runtime("cudaStreamEndCapture", side, byref(c_void_p()))


@pytest.mark.parametrize("begin", ["cuStreamBeginCapture", "cuStreamBeginCapture_v2"])
def test_so_it_is_under_either_of_the_drivers_names(begin):
    x, side = array(), stream()
    with only("capture-escape"):
        must(begin, side, 0)
        write(x, DEFAULT)
        must("cuStreamEndCapture", side, byref(c_void_p()))


@pytest.mark.parametrize(
    "reset",
    [
        "natives.cudart().cudaDeviceReset()",
        "call('cuDevicePrimaryCtxReset', 0)",
        "call('cuDevicePrimaryCtxReset_v2', 0)",
        "call('cuCtxDestroy', context)",
    ],
)
def test_a_reset_ends_the_life_of_every_allocation(reset):
    run_code(f"""
        import cublas_safe as cs, natives
        from array_support import find
        from stream_support import *
        with cs.guard():
            assert natives.cudart().cudaFree(None) == 0
            cuda = driver()
            context = "context" in {reset!r} and cuda.made("cuCtxCreate_v2", 0, 0)
            x = cuda.alloc(64)
            assert find(x).alive and {reset} == 0
            assert find(x) is None
    """)


@pytest.mark.parametrize(
    ("name", "parameters", "flags"),
    [("cudaLaunchHostFunc", [], []), ("cudaStreamAddCallback", [c_void_p, ctypes.c_int], [0])],
)
def test_a_host_function_runs_and_may_order_anything(name, parameters, flags):
    x, first, second, calls = array(), stream(), stream(), []
    function = ctypes.CFUNCTYPE(None, *parameters, c_void_p)(lambda *given: calls.append(given[-1]))
    with cs.guard() as report:
        write(x, first)
        runtime(name, first, function, 42, *flags)
        runtime(name, second, function, 43, *flags)
        read(x, second)
        runtime("cudaDeviceSynchronize")
    assert (sorted(calls), list(report)) == ([42, 43], [])
    assert any(UNSEEN in gap for gap in report.gaps)


@pytest.mark.parametrize("waits", [False, True])
def test_the_per_thread_forms_work_in_the_threads_own_stream(waits):
    x, other = array(), stream()
    with race_if(not waits):
        runtime("cudaMemsetAsync_ptsz", x, 9, BYTES, None)
        if waits:
            runtime("cudaStreamSynchronize_ptsz", None)
        read(x, other)
    assert set(fetch(x, BYTES)) == {9}


@pytest.mark.simulator
def test_cuda_12s_older_name_waits_for_the_device_too():
    x, first, second = array(), stream(), stream()
    with silence():
        write(x, first)
        runtime("cudaThreadSynchronize")
        read(x, second)


@pytest.mark.no_sanitizer
@pytest.mark.parametrize("resets", [False, True])
def test_memory_that_a_reset_takes_back_is_no_leak(suite, resets):
    source = f"""
        from ctypes import *
        runtime = CDLL("libcudart.so.13")
        def test_it():
            assert runtime.cudaMalloc(byref(c_void_p()), c_size_t(1 << 20)) == 0
            assert not {resets} or runtime.cudaDeviceReset() == 0
        @pytest.mark.parametrize("turn", range(2))
        def test_again(turn):
            test_it()
    """
    leaks = "[leak] cudaMalloc" in str(suite(source, "--cublas-safe").stdout)
    assert leaks == (not resets)
