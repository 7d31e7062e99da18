"""Runs the kernels of a file in native/ for their results, on the simulator or on a GPU."""

import functools

import natives
import numpy as np
import nvcc_support
from kernel_support import Kernels, as_parameter
from launch_support import launch, synchronize

import cublas_safe as cs

BUILDS = {"optimised": ("-arch=sm_90", "-lineinfo"), "debug": ("-arch=sm_75", "-G")}


@functools.cache
def _module(source, build):
    ptx = nvcc_support.compiled(source, "-ptx", *BUILDS[build], name="kernels.ptx")
    return nvcc_support.Module(ptx.read_bytes())


class Running:
    """`kernels.name(x, y, 8, block=8)` gives the findings. NumPy arrays go up, and come back."""

    def __init__(self, name, build="optimised"):
        self._source, self._build = natives.SOURCES / f"{name}.cu", build
        self.line_of = Kernels(name).line_of

    def function(self, name):
        return _module(self._source, self._build)[name]

    def __getattr__(self, name):
        if name.startswith(("_", "pytest")):
            raise AttributeError(name)
        return functools.partial(self._run, name)

    def _run(self, name, *arguments, grid=1, block=1, settings=None, **options):
        function = self.function(name)
        arrays = {
            i: (x.reshape(-1).view("u1"), cs.to_device(x.reshape(-1).view("u1")))
            for i, x in enumerate(arguments)
            if isinstance(x, np.ndarray)
        }
        given = [
            arrays[i][1].ptr if i in arrays else as_parameter(x) for i, x in enumerate(arguments)
        ]
        with cs.guard(**settings or {}) as report:
            status, found = launch(function, grid, block, *given, **options), list(report)
            for rule in {finding.rule for finding in found}:
                report.expect(rule)
        assert (bool(status), synchronize()) == (any(x.refused for x in found), 0)
        for host, device in arrays.values():
            host[:] = cs.to_host(device)
        return found
