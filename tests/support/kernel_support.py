"""Launches the kernels of a file in native/, and asserts what the checks make of each launch."""

import collections
import functools
import math
import re
from ctypes import c_float, c_int, c_size_t, c_uint64

import natives
import numpy as np
import nvcc_support
import support
from launch_support import launch
from support import View

import cublas_safe as cs


def device(shape, dtype="f4", strides=None, room=0):
    """An array of zeros in an allocation of its own, for which no other array stands."""
    shape = (shape,) if isinstance(shape, int) else shape
    memory = cs.empty(room or math.prod(shape) * np.dtype(dtype).itemsize, "u1")
    start = c_uint64(cs.classify(memory).address)
    support.driver().cuMemsetD8_v2(start, 0, c_size_t(memory.nbytes))
    return View(memory, shape, dtype, strides)


def as_parameter(value):
    """An array gives its address. A number is a float or an int, unless it is too large for one."""
    if isinstance(value, View):
        return value.address
    if isinstance(value, np.ndarray):
        return value.ctypes.data
    if isinstance(value, float):
        return c_float(value)
    return c_int(value) if isinstance(value, int) and value < 1 << 31 else value


def readings(report):
    """How many launches were read in each way, over all libraries."""
    return dict(sum(map(collections.Counter, report.kernels.values()), collections.Counter()))


class Launch:
    """A launch that has yet to be made. A wrong one never reaches a real GPU."""

    def __init__(self, function, *arguments, grid=1, block=1, **options):
        self.function, self.arguments, self.options = function, arguments, options
        self.sizes = grid, block

    def go(self):
        arguments = map(as_parameter, self.arguments)
        return launch(self.function, *self.sizes, *arguments, **self.options)

    def outcome(self, **settings):
        """The status, the findings, and how the launch was read."""
        with nvcc_support.launches_succeed(), cs.guard(**settings) as report:
            status, found = self.go(), list(report)
            for rule in {finding.rule for finding in found}:
                report.expect(rule)
        support.driver().cuCtxSynchronize()
        return status, found, readings(report)

    def assert_silent(self, read="whole", **settings):
        status, found, how = self.outcome(strict=True, **settings)
        assert (status, list(map(str, found)), how) == (0, [], {read: 1})

    def _assert_one(self, refused, rule, words, **settings):
        status, found, _ = self.outcome(**settings)
        text = "\n".join(map(str, found))
        assert list(map(support.verdict, found)) == [(rule, "error", refused)], text
        assert [word for word in words if word not in text] == [], text
        assert bool(status) == refused
        return found[0]

    def assert_refused(self, rule, *words):
        return self._assert_one(True, rule, words)

    def assert_probable(self, rule, *words):
        """It is an error and goes on, and under strict it is refused."""
        if support.SIMULATED:
            self._assert_one(False, rule, words)
        return self._assert_one(True, rule, words, strict=True)


class Kernels:
    """The PTX of native/NAME.cu. `kernels.twice(x, y, 8, block=8)` gives a Launch."""

    def __init__(self, name):
        self.source = natives.SOURCES / f"{name}.cu"

    @functools.cached_property
    def ptx(self):
        flags = ("-ptx", "-arch=compute_75", "-lineinfo")
        return nvcc_support.compiled(self.source, *flags, name="kernels.ptx").read_bytes()

    @functools.cached_property
    def module(self):
        return nvcc_support.Module(self.ptx)

    @property
    def names(self):
        """Those of the kernels with C linkage."""
        return re.findall(r"\.entry ([a-z]\w*)", self.ptx.decode())

    def function(self, name):
        """By its name in the source, whether or not that is mangled."""
        (entry,) = re.findall(rf"\.entry ({name}|_Z{len(name)}{name}\w+)\(", self.ptx.decode())
        return self.module[entry]

    def line_of(self, text):
        lines = self.source.read_text().splitlines()
        (number,) = (number for number, line in enumerate(lines, 1) if text in line)
        return f"{self.source.name}:{number}"

    def __getattr__(self, name):
        if name.startswith(("_", "pytest")):
            raise AttributeError(name)
        return lambda *arguments, **options: Launch(self.function(name), *arguments, **options)
