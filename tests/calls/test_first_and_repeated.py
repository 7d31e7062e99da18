"""Random calls fare alike with and without what the earlier ones have left in the caches."""

import contextlib
import ctypes
import inspect
import random

import natives
import numpy as np
import pytest
from support import View, trace

import cublas_safe as cs
from cublas_safe._calls import copy, gemm

pytestmark = pytest.mark.simulator
ROOM = 256
CACHES = gemm._decided, inspect.getclosurevars(cs.gemm).nonlocals["accepted"], copy._plans
SETTINGS = [{}, {"strict": True}, {"ignore": ["overlap", "misaligned"]}]
PRODUCTS = [
    ((2, 2), (2, 2), (2, 2)),
    ((2,), (2, 3), (3,)),
    ((2, 2), (3, 2, 2), (3, 2, 2)),
    ((2, 2), (0, 2, 2), (0, 2, 2)),
    ((2, 0), (0, 2), (2, 2)),
    ((0, 2), (2, 2), (0, 2)),
]


@contextlib.contextmanager
def forgotten():
    held = [cache.copy() for cache in CACHES]
    for cache in CACHES:
        cache.clear()
    yield
    for cache, entries in zip(CACHES, held, strict=True):
        cache.clear()
        cache.update(entries)


class World:
    """Memory of every kind, and streams, on two GPUs."""

    def __init__(self, cuda, seed):
        self.random, self.host = random.Random(seed), np.zeros(ROOM // 4, "f4")
        self.cuda = cuda
        self.usual = [cuda.alloc(ROOM) for _ in range(3)]
        self.memory = [*self.usual, cuda.managed(ROOM), cuda.pinned(ROOM), self.host.ctypes.data]
        self.streams = [0, 1, 2, cuda.stream(), cuda.stream(), 35]
        cuda.use(1)
        self.memory += [cuda.alloc(ROOM), cuda.managed(ROOM)]
        self.streams.append(cuda.stream())
        cuda.use(0)
        self.unusual = [*self.memory, 0, 64, self.usual[0] + 2, self.usual[1] + ROOM - 4]

    def either(self, usual, *others):
        return usual if self.random.random() < 0.7 else self.random.choice(others)

    def layout(self, shape):
        strides = np.empty(shape, "f4", order="F").strides
        reversed_ = tuple(-step for step in strides)
        changes = [{"strides": strides}, {"strides": reversed_}, {"readonly": True}]
        changes += [{"dtype": "i4"}, {"dtype": ">f4"}, *({"stream": x} for x in self.streams)]
        return {"shape": shape, **self.either({}, *changes)}

    def arrays(self, layouts):
        return [View(self.either(at, *self.unusual), **x) for at, x in zip(self.usual, layouts)]  # noqa: B905

    def outcome(self, call, settings):
        for number, address in enumerate(self.memory):
            values = np.arange(ROOM // 4, dtype="f4") + number
            self.cuda.cuMemcpy(*map(ctypes.c_uint64, (address, values.ctypes.data, ROOM)))
        self.settle()
        report, guard = None, contextlib.nullcontext() if settings is None else cs.guard(**settings)
        with trace() as operations:
            try:
                with guard as report:
                    result = call()
            except (cs.CheckError, cs.CudaError) as error:
                result = repr(error)
        self.settle()
        if isinstance(result, cs.DeviceArray):
            result = result.device, result.strides, cs.to_host(result).tolist()
        return {
            "result": result,
            "operations": [x for x in operations if x[0] != "heuristic"],
            "findings": [x.rule for x in report or ()],
            "checked": None if report is None else dict(report.checked_by_library),
            "memory": [cs.to_host(View(x, (ROOM // 4,))).tobytes() for x in self.memory],
        }

    def settle(self):
        for device in (1, 0):
            self.cuda.use(device)
            self.cuda.cuCtxSynchronize()

    def compare(self, first, repeated, *more_settings):
        settings = self.either(None, *SETTINGS, *more_settings)
        outcomes = []
        for call, caches in ((first, forgotten()), (repeated, contextlib.nullcontext())):
            with caches:
                outcomes.append(self.outcome(call, settings))
        assert outcomes[0] == outcomes[1]


@pytest.fixture(params=range(2))
def world(cuda, request):
    return World(cuda, request.param)


@pytest.mark.parametrize("shapes", PRODUCTS, ids=str)
def test_products(world, shapes):
    for _ in range(4):
        layouts = [*map(world.layout, world.either(shapes, shapes[:2]))]
        for _ in range(12):
            options = {
                "stream": world.either(None, *world.streams),
                "trans_a": world.either(False, "N", True),
                "beta": world.either(0, 2.0) if layouts[2:] else 0,
            }
            arrays = world.arrays(layouts)
            world.compare(*[lambda: cs.gemm(*arrays, **options)] * 2)  # noqa: B023


@pytest.mark.parametrize("bare", [(), (0,), (1,), (0, 1)], ids=str)
def test_copies(world, bare):
    for _ in range(4):
        layouts = [world.layout(world.either((2, 2), (4,), (3, 2), (0,))) for _ in range(2)]
        nbytes = world.either(16 if bare[1:] else None, 0, 8, 32)
        for _ in range(20):
            ends = [x.address if at in bare else x for at, x in enumerate(world.arrays(layouts))]
            stream = world.either(None, *world.streams)
            world.compare(*[lambda: cs.memcpy(*ends, nbytes, stream=stream)] * 2)  # noqa: B023


@pytest.mark.parametrize(
    "pointer",
    [
        ctypes.c_void_p,
        ctypes.POINTER(ctypes.c_float),
        cs.DevicePtr("f4", count="n", writable=True),
        cs.DevicePtr(order="A", optional=True),
        cs.HostPtr("f4", count="lda*n"),
    ],
    ids=repr,
)
def test_wrapped_calls(world, pointer):
    signature = {"x": pointer, "lda": ctypes.c_int, "n": ctypes.c_int, "return": ctypes.c_size_t}

    def echo():
        return cs.wrap(natives.build("binding"), signatures={"echo": signature}).echo

    used = echo()
    for _ in range(4):
        layouts = [world.layout(world.either((2, 2), (0,), ()))]
        for _ in range(12):
            count = world.either(4, 0, 5, -1, 1 << 40, np.int32(4), ctypes.c_int(4))
            given = (*world.arrays(layouts), 1, count)
            world.compare(lambda: echo()(*given), lambda: used(*given), {"allow_pageable": True})  # noqa: B023
