"""The simulator's speed on kernels, with every check on, beside Numba's CUDA simulator."""

import ctypes
import importlib.util
import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from ctypes import byref, c_int, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from harness import Report, argument_parser, scaled

import cublas_safe as cs
from cublas_safe._native import simulator

SIZES = {"vector_sum": (1 << 13, 1 << 20, 1 << 23), "tiled_product": (32, 128, 256)}
"""Numba runs only the first of each."""
Sizes = tuple[int, int]


def shape_of(name: str, n: int) -> tuple[Sizes, Sizes]:
    return ((n // 256, 1), (256, 1)) if name == "vector_sum" else ((n // 16, n // 16), (16, 16))


def numbas(name: str) -> Any:
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
    global cuda  # its simulator replaces this name in the kernel's module
    from numba import cuda, float32

    def vector_sum(a: Any, b: Any, c: Any, n: int) -> None:
        if (i := cuda.grid(1)) < n:
            c[i] = a[i] + b[i]

    def tiled_product(a: Any, b: Any, c: Any, n: int) -> None:
        left = cuda.shared.array((16, 16), float32)
        right = cuda.shared.array((16, 16), float32)
        x, y, total = cuda.threadIdx.x, cuda.threadIdx.y, 0
        column, row = cuda.grid(2)
        for k in range(0, n, 16):
            left[y, x], right[y, x] = a[row, k + x], b[k + y, column]
            cuda.syncthreads()
            for j in range(16):
                total += left[y, j] * right[j, x]
            cuda.syncthreads()
        c[row, column] = total

    return cuda.jit(vector_sum if name == "vector_sum" else tiled_product)


def seconds_of(call: Callable[[], object], rounds: int) -> float:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure(driver: ctypes.CDLL, module: c_void_p, name: str, n: int) -> list[Any]:
    count = ctypes.CDLL(str(simulator.LIBRARY)).cublas_safe_sim_instructions
    count.restype = c_uint64
    a, b = np.random.default_rng(0).random((2, n) if name == "vector_sum" else (2, n, n), "f4")
    expected, (grid, block) = a + b if name == "vector_sum" else a @ b, shape_of(name, n)
    arrays = [cs.to_device(x) for x in (a, b, np.zeros_like(a))]
    values = [*(c_void_p(x.ptr) for x in arrays), c_int(n)]
    table = (c_void_p * 4)(*map(ctypes.addressof, values))
    driver.cuModuleGetFunction(byref(function := c_void_p()), module, name.encode())
    rounds, before = scaled(7, 3), count()

    def launch() -> None:
        driver.cuMemsetD8_v2(values[2], 0, ctypes.c_size_t(a.nbytes))
        driver.cuLaunchKernel(function, *grid, 1, *block, 1, 0, None, table, None)

    seconds, ratio = seconds_of(launch, rounds), None
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    np.testing.assert_allclose(cs.to_host(arrays[2]), expected, 1e-5)
    if n == SIZES[name][0] and importlib.util.find_spec("numba"):
        kernel, result = numbas(name)[grid, block], np.zeros_like(a)
        ratio = seconds_of(lambda: kernel(a, b, result, n), scaled(3, 1)) / seconds
        np.testing.assert_allclose(result, expected, 1e-5)
    speed = (count() - before) / rounds / seconds / 1e6
    return [name.replace("_", " "), f"{n:,}", seconds * 1e3, speed, ratio, peak]


def main() -> None:
    arguments = argument_parser(__doc__).parse_args()
    simulator.load()
    with tempfile.TemporaryDirectory() as folder, cs.guard():
        ptx, source = Path(folder, "kernels.ptx"), Path(__file__).with_suffix(".cu")
        subprocess.run(["nvcc", "-ptx", "-arch=sm_90", source, "-o", ptx], check=True)
        driver, context, module = ctypes.CDLL("libcuda.so.1"), c_void_p(), c_void_p()
        driver.cuInit(0)
        driver.cuDevicePrimaryCtxRetain(byref(context), 0)
        driver.cuCtxSetCurrent(context)
        driver.cuModuleLoad(byref(module), os.fsencode(ptx))
        rows = [
            measure(driver, module, name, n)
            for name in reversed(SIZES)
            for n in SIZES[name][: scaled(3, 2)]
        ]
    speed, peer = "million thread-instructions a second", "Numba's time ÷ ours"
    headings = ["kernel", "n", "ms", speed, peer, "peak memory so far, MB"]
    Report(arguments.json).table("Kernels on the simulator", headings, rows)


if __name__ == "__main__":
    main()
