"""A launch that repeats a clean one skips the passes, but only while nothing has changed."""

from ctypes import CFUNCTYPE, byref, c_void_p

import natives
import nvcc_support
import pytest
from kernel_support import Kernels
from stream_support import Pool, findings, stream
from support import View

from cublas_safe._native import simulator

kernels = Kernels("bounds")
N = 64


class Loop:
    """Seven clean launches, a change, and one more."""

    def __init__(self):
        self.function, self.pool = kernels.function("twice"), Pool()
        self.x, self.y = (c_void_p(self.pool.take(place, 4 * N)) for place in range(2))
        self.stream = c_void_p(stream())

    def run(self, change):
        library = natives.load("repeater", "-Wl,--no-as-needed", simulator.FOLDER / "libcuda.so.1")
        callback = CFUNCTYPE(None)(lambda: change(self))
        with nvcc_support.launches_succeed(), findings(strict=True) as found:
            places = byref(self.x), byref(self.y), N, byref(self.stream)
            steps = library.repeat(self.function, *places, callback)
        return steps, [finding.rule for finding in found]


def free_the_input(loop):
    loop.pool.give_back(loop.x.value)


def move_the_output(loop):
    loop.y.value += 4


def describe_the_input_as_doubles(loop):
    return View(loop.x.value, (N // 2,), "f8").address


def take_another_stream(loop):
    loop.stream.value = stream()


def test_with_no_change_every_launch_goes_on():
    assert Loop().run(lambda _: None) == (8, [])


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        (free_the_input, "use-after-free"),
        (move_the_output, "out-of-bounds"),
        (describe_the_input_as_doubles, "wrong-dtype"),
        (take_another_stream, "stream-race"),
    ],
)
def test_the_launch_after_a_change_is_judged_afresh(change, rule):
    assert Loop().run(change) == (7, [rule])
