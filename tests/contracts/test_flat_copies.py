"""Peer, symbol and batch copies, and flat copies of memory that is not flat."""

from ctypes import byref, c_int, c_size_t

import natives
import numpy as np
import pytest
from memory_support import (
    D2D,
    D2H,
    FLOAT_CHANNEL,
    H2D,
    INFERRED,
    both_forms,
    device,
    fetch,
    form,
    made,
    passes,
    pattern,
    refuses,
    unguarded,
    words,
)
from support import went_on

import cublas_safe as cs

BYTES = 64


@both_forms
@pytest.mark.parametrize("template", ["cudaMemcpyPeer{}", "cuMemcpyPeer{}"])
def test_a_peer_copy_stays_within_two_device_allocations(template, asynchronous, cuda):
    name, stream = form(template, asynchronous)
    place = 0 if name.startswith("cuda") else cuda.contexts[0]

    def copy(dst, src, nbytes=BYTES):
        return name, dst, place, src, place, nbytes, *stream

    data, dst = pattern(BYTES), device(BYTES)
    refuses("out-of-bounds", "dst", *copy(device(BYTES - 1), device(data)))
    refuses("out-of-bounds", "src", *copy(dst, device(BYTES - 1)))
    refuses("host-pointer", "src", *copy(dst, data.ctypes.data))
    passes(*copy(dst, dst, 0))
    passes(*copy(dst, device(data)))
    assert (fetch(dst, BYTES) == data).all()


@pytest.mark.simulator
def test_a_peer_copy_needs_no_peer_access(cuda):
    cuda.use(1)
    far = cuda.alloc(BYTES)
    passes("cudaMemcpyPeer", far, 1, device(pattern(BYTES)), 0, BYTES)
    assert (fetch(far, BYTES) == pattern(BYTES)).all()


def symbol_copies(symbol, asynchronous):
    def put(src, kind=H2D, nbytes=BYTES):
        name, stream = form("cudaMemcpyToSymbol{}", asynchronous)
        return name, symbol, src, nbytes, 8, kind, *stream

    def get(dst, kind=D2H, nbytes=BYTES):
        name, stream = form("cudaMemcpyFromSymbol{}", asynchronous)
        return name, dst, symbol, nbytes, 8, kind, *stream

    return put, get


@both_forms
def test_a_symbol_copy_is_held_to_its_other_end(asynchronous):
    put, get = symbol_copies(byref(c_int()), asynchronous)
    host = pattern(BYTES)
    for call, end, backwards in ((put, "src", D2H), (get, "dst", H2D)):
        refuses("copy-direction", end, *call(device(BYTES)))
        refuses("copy-direction", end, *call(host.ctypes.data, D2D))
        refuses("out-of-bounds", end, *call(device(BYTES - 1), INFERRED))
        refuses("bad-dimension", "kind", *call(host.ctypes.data, backwards))


@pytest.mark.simulator
@both_forms
def test_right_symbol_copies_pass(asynchronous):
    symbol = byref(c_int())
    natives.cudart().__cudaRegisterVar(None, symbol, None, None, 0, c_size_t(8 + BYTES), 0, 0)
    put, get = symbol_copies(symbol, asynchronous)
    data, back, on_device = pattern(BYTES), np.zeros(BYTES, "u1"), device(BYTES)
    passes(*put(data.ctypes.data))
    passes(*get(on_device, D2D))
    passes(*put(on_device, INFERRED))
    passes(*put(0, nbytes=0))
    passes(*get(back.ctypes.data))
    assert (back == data).all()


@pytest.fixture(params=["cuMemcpyBatchAsync", "cuMemcpyBatchAsync_v2"])
def batch(request, cuda):
    in_stream_order, failed = (c_int * 6)(1), [] if request.param.endswith("_v2") else [words(0)]
    tail = (in_stream_order, words(0), 1, *failed, cuda.stream())
    return lambda dsts, srcs, sizes, count=2: (request.param, dsts, srcs, sizes, count, *tail)


def test_each_copy_of_a_batch_is_checked(batch, cuda):
    data, pinned = pattern(BYTES), cuda.pinned(BYTES)
    dst, src = device(8), device(data)
    dsts, srcs = words(dst, pinned), words(device(data), src)
    finding = refuses("out-of-bounds", "dsts", *batch(dsts, srcs, words(9, BYTES)))
    assert "dsts[0]" in finding.message
    finding = refuses("invalid-pointer", "srcs", *batch(dsts, words(src, 0), words(8, BYTES)))
    assert "srcs[1]" in finding.message
    assert passes(*batch(dsts, srcs, words(8, BYTES))).checked.total() == 1
    assert (fetch(dst, 8) == data[:8]).all()
    assert (fetch(pinned, BYTES) == data).all()


def test_the_lists_of_a_batch_are_in_host_memory(batch):
    dsts, srcs = words(device(8), device(8)), words(device(8), device(8))
    refuses("device-pointer", "dsts", *batch(device(16), srcs, words(8, 8)))
    refuses("invalid-pointer", "sizes", *batch(dsts, srcs, 0))
    refuses("out-of-bounds", "dsts", *batch(dsts, srcs, words(8, 8), 2**64 - 1))


def test_a_long_batch_is_checked_to_its_end(batch):
    count, dst, src = 100, device(100), device(pattern(100))
    lists = [words(*range(start, start + count)) for start in (dst, src)]
    finding = refuses("out-of-bounds", "dsts", *batch(*lists, words(*[1] * 99, 2), count))
    assert "dsts[99]" in finding.message
    passes(*batch(*lists, words(*[1] * count), count))
    assert (fetch(dst, count) == pattern(count)).all()


@pytest.mark.parametrize("allocate", [("cudaMallocPitch",), ("cuMemAllocPitch_v2", 4)], ids=str)
def test_a_flat_copy_of_a_padded_image_is_doubted(allocate):
    width, height, pitch = 400, 6, c_size_t()
    image = made(allocate[0], byref(pitch), width, height, *allocate[1:])
    host = np.zeros(pitch.value * height, "u1")
    with went_on("wrong-layout") as caught, cs.guard():
        assert unguarded("cudaMemcpy", host.ctypes.data, image, width * height, D2H) == 0
    assert caught.value.finding.argument == "src"
    passes("cudaMemcpy2D", host.ctypes.data, width, image, pitch, width, height, D2H)
    passes("cudaMemcpy", host.ctypes.data, image, host.nbytes, D2H)
    passes("cudaMemcpy", host.ctypes.data, image, width, D2H)
    refuses("out-of-bounds", "devPtr", "cudaMemset", image, 0, host.nbytes + 1)
    passes("cudaFree", image)


def test_a_flat_copy_of_an_image_without_padding_passes():
    width, height, pitch = 1024, 6, c_size_t()
    image = made("cudaMallocPitch", byref(pitch), width, height)
    assert pitch.value == width
    passes("cudaMemcpy", image, device(width * height), width * height, D2D)
    passes("cudaFree", image)


ONE_FLOAT = 0x20 | 1 << 32  # a descriptor's format and its number of channels


@pytest.mark.parametrize(
    ("create", "destroy"),
    [
        (("cudaMallocArray", FLOAT_CHANNEL, 4, 4, 0), "cudaFreeArray"),
        (("cuArrayCreate_v2", words(4, 4, ONE_FLOAT)), "cuArrayDestroy"),
        (("cuArray3DCreate_v2", words(4, 4, 4, ONE_FLOAT, 0)), "cuArrayDestroy"),
    ],
    ids=["runtime", "driver", "driver-3d"],
)
def test_the_handle_of_a_cuda_array_is_no_address(create, destroy):
    array, host = made(*create), np.zeros(8, "u1")
    finding = refuses("invalid-pointer", "dst", "cudaMemcpy", array, host.ctypes.data, 8, H2D)
    assert "CUDA array" in finding.message
    refuses("invalid-pointer", "src", "cuMemcpy", device(8), array, 8)
    passes(destroy, array)
