"""What other kinds of operands, another stream and the small calls cost. Run by checked_calls."""

import ctypes
import os
import tempfile
from collections.abc import Callable
from functools import partial
from operator import sub, truediv
from pathlib import Path
from statistics import median
from types import SimpleNamespace
from typing import Any

import machine
import numpy as np
from harness import Batch, Contender, Report, Timings, compiled, paired, race, repeated

import cublas_safe as cs
from cublas_safe._arrays.quick_read import quick_read
from cublas_safe._arrays.read import read
from cublas_safe._calls.plan import plan_into, product_of
from cublas_safe._native import lib

SIDE = 16
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
VALUES = np.random.default_rng(0).standard_normal((3, SIDE, SIDE), np.float32)


def synchronize() -> None:
    machine.require_cupy().cuda.runtime.deviceSynchronize()


def arrays() -> list[Any]:
    return list(map(machine.require_cupy().asarray, VALUES))


def tensors() -> list[Any]:
    import torch

    return [torch.from_dlpack(x) for x in arrays()]


def interfaces() -> list[Any]:
    """Objects of no known library, whose export costs nothing."""
    return [
        SimpleNamespace(keep=x, __cuda_array_interface__=x.__cuda_array_interface__)
        for x in arrays()
    ]


def numba_arrays() -> list[Any]:
    from numba import cuda

    return [cuda.to_device(matrix) for matrix in VALUES]


def jax_arrays() -> list[Any]:
    """A JAX array cannot be written, so out is CuPy's."""
    import jax

    return [*(jax.device_put(matrix).block_until_ready() for matrix in VALUES[:2]), arrays()[2]]


def product(make: Callable[[], list[Any]], stream: object = None) -> Batch:
    a, b, out = make()
    batch = repeated(lambda: cs.sgemm(a, b, out=out, stream=stream))
    batch(3)
    if not np.allclose(cs.to_host(out), VALUES[0] @ VALUES[1], atol=1e-4):
        raise ArithmeticError("the product is wrong")
    return batch


def numba_export() -> Batch:
    given = numba_arrays()
    return repeated(lambda: [x.__cuda_array_interface__ for x in given])


def jax_export() -> Batch:
    """Its interface names no stream, so DLPack has to order the work."""
    given = jax_arrays()[:2]
    return repeated(
        lambda: [
            (x.__cuda_array_interface__, x.__dlpack_device__(), x.__dlpack__(stream=1))
            for x in given
        ]
    )


def kinds(report: Report) -> None:
    stream = machine.require_cupy().cuda.Stream(non_blocking=True)
    exports = {"Numba": numba_export, "JAX, with CuPy's out": jax_export}
    products: dict[str, Contender] = {
        "CuPy": partial(product, arrays),
        "CuPy and torch": partial(product, lambda: [*tensors()[:2], arrays()[2]]),
        "DeviceArray": partial(product, lambda: list(map(cs.to_device, VALUES))),
        "CUDA Array Interface": partial(product, interfaces),
        "Numba": partial(product, numba_arrays),
        "JAX, with CuPy's out": partial(product, jax_arrays),
        "CuPy, on another stream": partial(product, arrays, stream),
    }
    timings = race(products | {f"{x}: export": make for x, make in exports.items()}, synchronize)
    rows, rounds = [], timings.rounds
    for name in products:
        export = rounds.get(f"{name}: export", [0.0] * len(rounds["CuPy"]))
        if name in rounds and (name not in exports or any(export)):
            ratio = median(map(truediv, map(sub, rounds[name], export), rounds["CuPy"]))
            rows.append([name, timings.microseconds[name], median(export) or "", ratio])
    headings = ["operands", "µs", "of which the library's export", "the rest ÷ CuPy's"]
    report.table("Kinds of operands", headings, rows, timings.failures)


def small_calls(report: Report) -> None:
    x, host = arrays()[0], np.empty_like(VALUES[0])
    address, query = x.data.ptr, machine.require_cupy().cuda.runtime.pointerGetAttributes
    calls = {
        "cs.memcpy, 1 KiB to the host": lambda: cs.memcpy(host, x),
        "CuPy's get": lambda: x.get(out=host),
        "cs.classify": lambda: cs.classify(x),
        "cs.require_device": lambda: cs.require_device(x),
        "CuPy's pointerGetAttributes": lambda: query(address),
    }
    copy, get, classify, require, pointer = calls
    timings = race_calls(calls)
    rows = [
        [ours, timings.microseconds[ours], peer, paired(truediv, timings.rounds, ours, peer)]
        for ours, peer in ((copy, get), (classify, pointer), (require, pointer))
        if ours in timings.rounds and peer in timings.rounds
    ]
    report.table("Small calls", ["call", "µs", "peer", "÷ peer"], rows, timings.failures)


def parts(report: Report) -> None:
    """The reading of a repeated product's operands, and its call through cffi."""
    given = arrays()
    cs.sgemm(*given)  # loads cuBLAS, which the shim's entry takes for granted
    a, b, out = (read(x, "x") for x in given)
    plan, places = plan_into(product_of("sgemm", a, b, False, False), out), quick_read(*given)[1]
    if status := lib.cs_gemm(plan, places, 1, 0, 0):
        raise RuntimeError(f"the product ended with status {status}")
    contenders: dict[str, Contender] = {
        "reading three CuPy arrays": lambda: repeated(partial(quick_read, *given)),
        "reading three tensors": lambda: repeated(partial(quick_read, *tensors())),
        "checking their memory": lambda: repeated(partial(lib.cs_gemm_device, plan, places, 3, 0)),
        "checking, and launching": lambda: repeated(partial(lib.cs_gemm, plan, places, 1, 0, 0)),
    }
    timings = race(contenders, synchronize)
    rows = [list(pair) for pair in timings.microseconds.items()]
    report.table("Parts of a product", ["part", "µs"], rows, timings.failures)


def wrapped_arrays(report: Report) -> None:
    given = arrays()
    pointers = {
        "c_void_p": ctypes.c_void_p,
        "POINTER(c_float)": ctypes.POINTER(ctypes.c_float),
        "DevicePtr": cs.DevicePtr("float32", count=SIDE * SIDE),
    }
    with tempfile.TemporaryDirectory() as folder:
        library = ctypes.CDLL(compiled(Path(__file__).with_name("guard_loops.c"), folder))
        wrapped = cs.wrap(library)
    plain = library["take_3"]
    plain.argtypes = [ctypes.c_void_p] * 3
    calls = {"ctypes": partial(plain, *(x.data.ptr for x in given))}
    for name, pointer in pointers.items():
        function = wrapped["take_3"]
        function.argtypes = [pointer] * 3
        calls[name] = partial(function, *given)
    timings = race_calls(calls)
    rounds = timings.rounds
    rows = [[name, paired(sub, rounds, name, "ctypes")] for name in pointers if name in rounds]
    report.table("Three arrays", ["declared as", "wrap adds, µs"], rows, timings.failures)


def race_calls(calls: dict[str, Any]) -> Timings:
    return race({name: partial(repeated, call) for name, call in calls.items()}, synchronize)
