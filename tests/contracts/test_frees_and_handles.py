"""Frees of what cannot be freed, and streams and events that are no handles."""

from ctypes import byref, c_float, c_int, c_size_t, c_void_p

import numpy as np
import pytest
from memory_support import made, passes, refuses

DEVICE_FREES = {"cudaFree": "devPtr", "cuMemFree_v2": "dptr"}
HOST_FREES = {"cudaFreeHost": "ptr", "cuMemFreeHost": "p"}
FREES = DEVICE_FREES | HOST_FREES


def allocation_for(free):
    return made("cudaMalloc" if free in DEVICE_FREES else "cudaMallocHost", 4096)


@pytest.mark.parametrize("free", FREES)
def test_an_allocation_is_freed_once_and_by_its_start(free):
    address = allocation_for(free)
    refuses("invalid-pointer", FREES[free], free, address + 256)
    passes(free, address)
    refuses("use-after-free", FREES[free], free, address)


@pytest.mark.parametrize("free", FREES)
def test_an_address_that_is_allocated_again_may_be_freed_again(free):
    for _ in range(3):
        passes(free, allocation_for(free))


@pytest.mark.parametrize("free", DEVICE_FREES)
def test_host_memory_is_not_freed_as_device_memory(free):
    pinned, pageable = made("cudaMallocHost", 64), np.zeros(64, "u1")
    refuses("host-pointer", FREES[free], free, pinned)
    refuses("host-pointer", FREES[free], free, pageable.ctypes.data)
    passes("cudaFreeHost", pinned)
    passes(free, made("cudaMallocManaged", 64, 1))


@pytest.mark.parametrize("free", HOST_FREES)
def test_device_memory_is_not_freed_as_host_memory(free):
    address = made("cudaMalloc", 64)
    refuses("device-pointer", FREES[free], free, address)
    passes("cudaFree", address)


@pytest.mark.parametrize("free", ["cuMemFreeAsync", "cuMemFree_v2"])
@pytest.mark.parametrize("location", [2, 3], ids=["host", "NUMA node"])
def test_memory_from_a_pool_on_the_host_is_copied_to_and_freed_as_the_pools(cuda, location, free):
    pool, size = c_void_p(), 4096
    if cuda.lib.cuMemPoolCreate(byref(pool), (c_int * 22)(1, 0, location, 0)):
        pytest.skip("this driver has no such pool")
    cuda.cuMemPoolSetAccess(pool, (c_int * 3)(1, 0, 3), c_size_t(1))
    block, source = made("cuMemAllocFromPoolAsync", size, pool.value, 0), cuda.alloc(2 * size)
    passes("cuMemcpyDtoHAsync_v2", block, source, size, 0)
    refuses("out-of-bounds", "dst", "cuMemcpyDtoHAsync_v2", block, source, size + 1, 0)
    passes("cuStreamSynchronize", 0)
    passes(free, block, *[0] * (free == "cuMemFreeAsync"))


@pytest.mark.parametrize("free", ["cudaFree", "cudaFreeHost", "cudaFreeArray"])
def test_null_may_be_freed(free):
    passes(free, 0)


CALLS = {
    "cudaStreamSynchronize": {"stream": "stream"},
    "cudaStreamQuery": {"stream": "stream"},
    "cudaStreamWaitEvent": {"stream": "stream", "event": "event", "flags": "zero"},
    "cudaEventRecord": {"event": "event", "stream": "stream"},
    "cudaEventRecordWithFlags": {"event": "event", "stream": "stream", "flags": "zero"},
    "cudaEventSynchronize": {"event": "event"},
    "cudaEventQuery": {"event": "event"},
    "cudaEventElapsedTime": {"ms": "result", "start": "event", "end": "event"},
    "cudaEventDestroy": {"event": "event"},
    "cudaMemsetAsync": {"devPtr": "memory", "value": "zero", "count": "zero", "stream": "stream"},
    "cuStreamSynchronize": {"hStream": "stream"},
    "cuStreamQuery": {"hStream": "stream"},
    "cuStreamWaitEvent": {"hStream": "stream", "hEvent": "event", "Flags": "zero"},
    "cuEventRecord": {"hEvent": "event", "hStream": "stream"},
    "cuEventRecordWithFlags": {"hEvent": "event", "hStream": "stream", "flags": "zero"},
    "cuEventSynchronize": {"hEvent": "event"},
    "cuEventQuery": {"hEvent": "event"},
    "cuEventElapsedTime": {"pMilliseconds": "result", "hStart": "event", "hEnd": "event"},
    "cuEventElapsedTime_v2": {"pMilliseconds": "result", "hStart": "event", "hEnd": "event"},
    "cuEventDestroy": {"hEvent": "event"},
    "cuEventDestroy_v2": {"hEvent": "event"},
}


@pytest.fixture
def right(cuda):
    """A right value for each role."""
    stream, event = cuda.stream(), made("cudaEventCreate")
    passes("cudaEventRecord", event, stream)
    values = {"stream": stream, "event": event, "zero": 0, "result": byref(c_float())}
    return values | {"memory": cuda.alloc(8)}


@pytest.mark.parametrize("name", CALLS)
def test_a_small_number_is_no_stream_and_no_event(name, right):
    arguments = {key: right[role] for key, role in CALLS[name].items()}
    for key, role in CALLS[name].items():
        if role in ("stream", "event"):
            finding = refuses("invalid-handle", key, name, *(arguments | {key: 3}).values())
            assert f"not a valid {role}" in finding.message
    passes(name, *arguments.values())


@pytest.mark.parametrize("name", [name for name in CALLS if "stream" in CALLS[name].values()])
def test_the_numbers_of_the_default_streams_are_handles(name, right):
    for stream in range(3):
        passes(name, *((right | {"stream": stream})[role] for role in CALLS[name].values()))
