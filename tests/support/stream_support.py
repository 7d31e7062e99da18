"""Queues work through the driver, and says what the guard makes of its order."""

import contextlib
import ctypes
from ctypes import byref, c_size_t, c_uint64, c_void_p

import natives
from array_support import TORCH
from launch_support import kernel, launch
from support import driver, verdict

import cublas_safe as cs
from cublas_safe._native import lib

DEFAULT, PER_THREAD, BYTES = 0, 2, 4096
FLOATS = BYTES // 4


def call(name, *arguments):
    """The driver's status. A plain integer is a handle or an address."""
    values = [c_uint64(x) if isinstance(x, int) else x for x in arguments]
    return getattr(driver().lib, name)(*values)


def must(name, *arguments):
    assert call(name, *arguments) == 0, name


def stream(blocking=False):
    return driver().made("cuStreamCreate", int(not blocking))


def event(flags=0):
    return driver().made("cuEventCreate", flags)


def array(nbytes=BYTES):
    return driver().alloc(nbytes)


def write(address, on, nbytes=BYTES):
    return call("cuMemsetD8Async", address, 1, nbytes, on)


def read(address, on, nbytes=BYTES):
    return call("cuMemcpyDtoDAsync_v2", array(nbytes), address, nbytes, on)


def follow(follower, leader):
    must("cuEventRecord", mark := event(), leader)
    must("cuStreamWaitEvent", follower, mark, 0)


@contextlib.contextmanager
def findings(**settings):
    """Yields a list that receives the findings of the block, which then raise nothing."""
    found = []
    must("cuCtxSynchronize")
    with cs.guard(**settings) as report:
        yield found
        for rule in {finding.rule for finding in report}:
            found += [finding for finding in report if finding.rule == rule]
            report.expect(rule)
    must("cuCtxSynchronize")


@contextlib.contextmanager
def only(rule, *words, refused=False, **settings):
    """The block has this one error, or with no rule, none."""
    with findings(**settings) as found:
        yield found
    text = "\n".join(map(str, found))
    assert list(map(verdict, found)) == [(rule, "error", refused)] * bool(rule), text
    assert [word for word in words if word not in text] == [], text


def silence(**settings):
    return only(None, **settings)


def race_if(races, *words):
    return only("stream-race", *words) if races else silence()


class Kernel:
    """A kernel of the user's, by its mangled name. It takes addresses, and then ctypes values."""

    def __init__(self, name):
        self.name, self.function = name, None

    def __call__(self, *arguments, on, grid=1, block=32):
        sizes = [8 if isinstance(x, int) else ctypes.sizeof(x) for x in arguments]
        self.function = self.function or kernel(self.name, sizes=sizes)
        return launch(self.function, grid, block, *arguments, stream=on)


def by_framework(name, *arguments, on):
    """Launches a kernel from a library that has one of torch's names."""
    values = [c_void_p(x) if isinstance(x, int) else x for x in arguments]
    table = (c_void_p * len(values))(*map(ctypes.addressof, values))
    function = kernel(name, sizes=list(map(ctypes.sizeof, values)))
    return natives.load("launcher", name="libtorch_cuda.so").launch_on(
        function, c_void_p(on), table
    )


class Pool:
    """Tells the map of its blocks, as a framework's allocator does."""

    def __init__(self, allocator=TORCH, slab=None):
        self.allocator, self.slab = allocator, slab or array(16 * BYTES)

    def take(self, place=0, size=BYTES):
        lib.cs_array_born(self.allocator, self.slab + place * BYTES, size, 0)
        return self.slab + place * BYTES

    def give_back(self, address):
        lib.cs_array_died(self.allocator, address, 0)


@contextlib.contextmanager
def capture(on, mode=0):
    """Yields a handle, which is the executable graph once the block has ended."""
    graph, executable = c_void_p(), c_void_p()
    must("cuStreamBeginCapture_v2", on, mode)
    try:
        yield executable
    finally:
        if not call("cuStreamEndCapture", on, byref(graph)):
            must("cuGraphInstantiateWithFlags", byref(executable), graph, c_size_t())
            must("cuGraphDestroy", graph)
