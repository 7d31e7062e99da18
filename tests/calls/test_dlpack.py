"""Arrays that come, or go, by DLPack alone."""

import ctypes

import ml_dtypes
import natives
import numpy as np
import pytest
from support import refused

import cublas_safe as cs
from cublas_safe._arrays import dlpack

FLOAT8_CODES = {
    "float8_e3m4": 7,
    "float8_e4m3": 8,
    "float8_e4m3b11fnuz": 9,
    "float8_e4m3fn": 10,
    "float8_e4m3fnuz": 11,
    "float8_e5m2": 12,
    "float8_e5m2fnuz": 13,
    "float8_e8m0fnu": 14,
}
needs_flags = pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="needs a NumPy that has DLPack 1.0"
)


class Retyped:
    """Exports bytes under another type code."""

    def __init__(self, values, code, bits=8):
        self.bytes, self.code, self.bits = values.view("u1"), code, bits

    def __dlpack__(self, stream=None):
        capsule = self.bytes.__dlpack__()
        tensor, _ = dlpack._open(capsule)
        tensor.code, tensor.bits = self.code, self.bits
        return capsule


class Producer:
    def __init__(self, array, *, copied):
        self.array, self.copied = array, copied

    def __dlpack__(self, stream=None, max_version=None):
        capsule = self.array.__dlpack__(max_version=max_version)
        dlpack._open(capsule)[1].flags |= 2 * self.copied
        return capsule


@pytest.mark.parametrize(("name", "code"), FLOAT8_CODES.items())
def test_an_8_bit_float_is_read_and_exported_as_itself(name, code):
    values = np.array([0.5, 1, 2, 4], getattr(ml_dtypes, name))
    device = cs.empty(4, values.dtype)
    cs.memcpy(device, Retyped(values, code))
    assert cs.to_host(device).astype("f4").tolist() == [0.5, 1, 2, 4]
    capsule = device.__dlpack__()
    tensor, _ = dlpack._open(capsule)
    assert (tensor.code, tensor.bits, tensor.data) == (code, 8, device.ptr)


def test_two_8_bit_floats_are_told_apart():
    with refused("wrong-dtype", "dst", "dst is float8_e5m2, but src is float8_e4m3fn"):
        cs.memcpy(cs.empty(4, ml_dtypes.float8_e5m2), Retyped(np.zeros(4, "u1"), 10))


@needs_flags
def test_an_exported_8_bit_float_states_a_version_that_has_it():
    capsule = cs.empty(4, ml_dtypes.float8_e5m2).__dlpack__(max_version=(1, 1))
    assert tuple(dlpack._open(capsule)[1].version) >= (1, 1)


def test_a_type_narrower_than_a_byte_is_declined_by_name():
    with pytest.raises(TypeError, match="float4_e2m1fn are not supported"):
        cs.to_device(Retyped(np.zeros(4, "u1"), 17, bits=4))
    with pytest.raises(BufferError, match="no type for float4_e2m1fn"):
        cs.empty(4, ml_dtypes.float4_e2m1fn).__dlpack__()


@needs_flags
def test_a_copy_that_numpy_made_is_a_source_but_no_destination():
    class Copying:
        def __dlpack__(self, stream=None, max_version=None):
            return np.arange(4.0).__dlpack__(max_version=max_version, copy=True)

    device = cs.empty(4, "f8")
    cs.memcpy(device, Copying())
    assert cs.to_host(device).tolist() == [0, 1, 2, 3]
    with refused("read-only", "dst", "a temporary DLPack copy of Copying"):
        cs.memcpy(Copying(), device)


def through_a_declared_pointer(out, a):
    signature = {"dst": cs.DevicePtr(writable=True), "src": cs.DevicePtr()}
    signature |= {"count": ctypes.c_size_t, "kind": ctypes.c_int}
    cs.wrap(natives.cudart()._name, signatures={"cudaMemcpy": signature}).cudaMemcpy(out, a, 16, 3)


WRITERS = {
    "memcpy": cs.memcpy,
    "gemm": lambda out, a: cs.sgemm(a, a, out),
    "wrapped copy": lambda out, a: cs.wrap(natives.cudart()).cudaMemcpy(out, a, 16, 3),
    "wrapped gemm": lambda out, a: cs.wrap(natives.build("binding")).product(
        natives.handle(), a, out, 2, 2, 2, 2, 0
    ),
    "declared pointer": through_a_declared_pointer,
}


@needs_flags
@pytest.mark.parametrize("writer", WRITERS)
def test_no_call_writes_into_a_copy_even_after_it_wrote_into_the_like(writer):
    identity = np.eye(2, dtype="f4")
    source = Producer(cs.to_device(identity), copied=True)
    shared, copy = cs.to_device(0 * identity), cs.to_device(0 * identity)
    WRITERS[writer](Producer(shared, copied=False), source)
    assert (cs.to_host(shared) == identity).all()
    with refused("read-only", None, "a temporary DLPack copy of Producer"):
        WRITERS[writer](Producer(copy, copied=True), source)
    assert not cs.to_host(copy).any()
