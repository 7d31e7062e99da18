"""Each function fills an array rightly and then overruns it. Run as `compiled_programs.py NAME`."""

import contextlib
import sys

import numpy as np
from kernel_support import device, readings
from launch_support import launch
from nvcc_support import Module, native_arch
from support import refused, went_on

import cublas_safe as cs

SOURCE = (
    'extern "C" __global__ void fill(float *y, float value) { y[threadIdx.x] = value * value; }'
)


def check(fill, y):
    """`fill` launches so many threads on an array of 32 floats."""
    with cs.guard(strict=True) as report:
        fill(y, 32)
    assert readings(report) == {"whole": 1}, report
    assert cs.to_host(y).tolist() == [4] * 32
    with refused("out-of-bounds", None, "fill"), cs.guard(), contextlib.suppress(Exception):
        fill(y, 64)


def raw_kernel():
    import cupy

    fill = cupy.RawKernel(SOURCE, "fill")
    with cs.guard():
        y = cupy.zeros(32, "f")
    check(lambda y, n: fill((1,), (n,), (y, np.float32(2))), y)


def raw_arguments():
    import cupy

    fill, y = cupy.RawKernel(SOURCE, "fill"), cupy.zeros(32, "f")
    with went_on("wrong-dtype", "parameter 2 as float32"), cs.guard():
        fill((1,), (32,), (y, 2.0))
    with went_on("wrong-dtype", "parameter 1", "float64"), cs.guard():
        fill((1,), (32,), (y.astype("d"), np.float32(2)))
    with cs.guard() as report:
        with contextlib.suppress(Exception):
            fill((1,), (32,), (y,))
        (finding,) = report.findings
        assert report.expect(finding.rule).refused
    with cs.guard() as report:
        cupy.ElementwiseKernel("T x", "T y", "y = x", "copy")(y + 1)
    assert not readings(report)


def nvrtc_cubin():
    from cuda.bindings import nvrtc

    with cs.guard():
        _, program = nvrtc.nvrtcCreateProgram(SOURCE.encode(), b"fill.cu", 0, [], [])
        assert nvrtc.nvrtcCompileProgram(program, 1, [f"-arch={native_arch()}".encode()]) == (0,)
        cubin = bytes(nvrtc.nvrtcGetCUBINSize(program)[1])
        assert nvrtc.nvrtcGetCUBIN(program, cubin) == (0,)
    function, two = Module(cubin)["fill"], np.ctypeslib.as_ctypes(np.array(2, "f"))
    check(lambda y, n: launch(function, 1, n, y.address, two), device(32))


def triton_kernel():
    global tl
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def fill(y, size: tl.constexpr):
        tl.store(y + tl.arange(0, size), 4.0)

    with cs.guard():
        y = torch.zeros(32, device="cuda")
    check(lambda y, n: fill[(1,)](y, n), y)


def numba_kernel():
    global cuda
    from numba import cuda

    @cuda.jit(cache=True)
    def fill(y):
        y[cuda.threadIdx.x] = 4

    check(lambda y, n: fill[1, n](y), cuda.to_device(np.zeros(32, "f")))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
