"""Reads and writes DLPack capsules."""

import ctypes
from typing import Any

import numpy as np

from .dtypes import from_name
from .interface import view_at
from .operand import Operand, c_strides, label_of

CUDA, CUDA_MANAGED = 2, 13
_FAMILIES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
"""The type codes whose names end in their width."""
_NAMED_TYPES = {
    (6, 8): "bool",
    (7, 8): "float8_e3m4",
    (8, 8): "float8_e4m3",
    (9, 8): "float8_e4m3b11fnuz",
    (10, 8): "float8_e4m3fn",
    (11, 8): "float8_e4m3fnuz",
    (12, 8): "float8_e5m2",
    (13, 8): "float8_e5m2fnuz",
    (14, 8): "float8_e8m0fnu",
    (15, 6): "float6_e2m3fn",
    (16, 6): "float6_e3m2fn",
    (17, 4): "float4_e2m1fn",
}
"""By type code and width in bits."""
_CODES = (*_FAMILIES, *(code for code, _ in _NAMED_TYPES))
_VERSION = (1, 1)
"""The first with the 8-bit floats."""
_NO_ORDERING = -1
_READ_ONLY, _IS_COPIED = 1, 2


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


# Prototypes of our own: setting argtypes on ctypes.pythonapi would change it for everyone.
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _open(capsule: object) -> tuple[_Tensor, _Versioned | None]:
    name = _capsule_name(capsule)
    if name == b"dltensor":
        return _Tensor.from_address(_capsule_pointer(capsule, name)), None
    if name == b"dltensor_versioned":
        managed = _Versioned.from_address(_capsule_pointer(capsule, name))
        return managed.tensor, managed
    raise TypeError(f"the capsule {name!r} is not an unused DLPack tensor")


def _type_name(code: int, bits: int) -> str:
    family = _FAMILIES.get(code, f"dlpack{code}_")
    return _NAMED_TYPES.get((code, bits), f"{family}{bits}")


def export_to(x: Any, stream: int | None) -> object:
    """Exporting to a stream is how DLPack makes that stream wait for the data."""
    try:
        return x.__dlpack__(stream=stream, max_version=_VERSION)
    except TypeError:  # a producer from before DLPack 1.0
        return x.__dlpack__(stream=stream)


def lender_of(x: Any) -> object:
    on_gpu = hasattr(x, "__dlpack_device__") and x.__dlpack_device__()[0] in (CUDA, CUDA_MANAGED)
    return x if on_gpu else None


def read_dlpack(x: Any) -> Operand:
    label, lender = label_of(x), lender_of(x)
    # JAX 0.11 takes -1 for a stream's address, and its old-style capsule cannot say "immutable".
    jax = label == "jax"
    capsule = export_to(x, None if lender is None or jax else _NO_ORDERING)
    tensor, managed = _open(capsule)
    flags, name = managed.flags if managed else 0, _type_name(tensor.code, tensor.bits)
    if tensor.lanes != 1 or tensor.bits % 8:
        raise TypeError(f"DLPack elements of {tensor.lanes} x {name} are not supported")
    size, axes = tensor.bits // 8, range(tensor.ndim)
    shape = tuple(tensor.shape[axis] for axis in axes)
    strides = tuple(tensor.strides[axis] * size for axis in axes) if tensor.strides else None
    return Operand(
        (tensor.data or 0) + tensor.byte_offset,
        f"a temporary DLPack copy of {label}" if flags & _IS_COPIED else label,
        from_name(name, size),
        shape,
        c_strides(shape, size) if strides is None else strides,
        # What is written into a copy never reaches the array.
        readonly=bool(flags & (_READ_ONLY | _IS_COPIED)) or jax,
        lender=lender,
        keep=(x, capsule),  # never marked as used, so it frees the tensor when it goes
    )


def export(array: Operand, device: int, max_version: tuple[int, int] | None) -> object:
    """NumPy builds the capsule and owns its lifetime; we then correct device and type."""
    name, bits = str(array.dtype), 8 * array.itemsize
    codes = [code for code in _CODES if _type_name(code, bits) == name]
    if not codes:
        raise BufferError(f"DLPack has no type for {name}")
    # NumPy refuses a null address, which is what an empty array has.
    view: Any = view_at(array.address or 256, array, array.keep)
    if array.itemsize == 16:
        view = view.view(np.complex128)
    versioned = (
        max_version and max_version[0] >= 1 and np.lib.NumpyVersion(np.__version__) >= "2.1.0"
    )
    capsule = view.__dlpack__(max_version=max_version) if versioned else view.__dlpack__()
    tensor, managed = _open(capsule)
    if managed and name.startswith("float8"):
        managed.version[:] = max(tuple(managed.version), _VERSION)
    tensor.data, tensor.code = array.address, codes[0]
    tensor.device_type, tensor.device_id = CUDA, device
    return capsule
