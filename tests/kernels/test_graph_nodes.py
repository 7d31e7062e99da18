"""A kernel node that is added to a graph by hand is checked, when the graph is launched."""

import ctypes
from ctypes import byref, c_uint, c_void_p

import pytest
from kernel_support import Kernels, device
from nvcc_support import launches_succeed
from stream_support import call, must, only, silence
from support import driver

kernels = Kernels("bounds")


class Parameters(ctypes.Structure):
    _fields_ = (("function", c_void_p), ("sizes", c_uint * 7), ("tables", c_void_p * 4))


def fill(address, threads, blocks=1):
    table = (c_void_p * 1)(ctypes.addressof(value := c_void_p(address)))
    sizes = (blocks, 1, 1, threads, 1, 1, 0)
    made = Parameters(kernels.function("fill_unchecked"), sizes, (ctypes.addressof(table),))
    made.kept = table, value
    return byref(made)


class Graph:
    def __init__(self, parameters):
        self.handle, self.node = driver().made("cuGraphCreate", 0), c_void_p()
        call("cuGraphAddKernelNode_v2", byref(self.node), self.handle, None, 0, parameters)

    def instantiate(self):
        must("cuGraphInstantiateWithFlags", byref(made := c_void_p()), self.handle, 0)
        return made


@pytest.fixture(autouse=True)
def loaded():
    kernels.function("fill_unchecked")
    with launches_succeed():
        yield


def test_a_node_that_overruns_refuses_the_launch():
    y = device(32)
    with silence():
        must("cuGraphLaunch", Graph(fill(y.address, 32)).instantiate(), 0)
    with only("out-of-bounds", "parameter 1 of fill_unchecked", "cuGraphLaunch", refused=True):
        assert call("cuGraphLaunch", Graph(fill(y.address, 33)).instantiate(), 0)


def test_a_node_that_the_driver_rejects_is_explained():
    y = device(32)
    with only("launch-config", "cuGraphAddKernelNode_v2", "grid.x is 0"):
        Graph(fill(y.address, 32, blocks=0))


def test_a_placeholder_may_be_filled_in_before_the_launch():
    y = device(32)
    with silence():
        graph = Graph(fill(0, 32))
        early = graph.instantiate()
        must("cuGraphExecKernelNodeSetParams_v2", early, graph.node, fill(y.address, 32))
        must("cuGraphLaunch", early, 0)
        must("cuGraphKernelNodeSetParams_v2", graph.node, fill(y.address, 32))
        must("cuGraphLaunch", graph.instantiate(), 0)


def test_an_executable_keeps_the_parameters_that_it_was_made_with():
    y = device(32)
    with only("out-of-bounds", refused=True):
        graph = Graph(fill(y.address, 33))
        early = graph.instantiate()
        must("cuGraphKernelNodeSetParams_v2", graph.node, fill(y.address, 32))
        must("cuGraphLaunch", graph.instantiate(), 0)
        assert call("cuGraphLaunch", early, 0)


def test_a_later_launch_is_refused_once_the_memory_has_gone(cuda):
    with only("use-after-free", refused=True):
        executable = Graph(fill(y := cuda.alloc(1 << 24), 32)).instantiate()
        must("cuGraphLaunch", executable, 0)
        cuda.free(y)
        assert call("cuGraphLaunch", executable, 0)
