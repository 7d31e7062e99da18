"""Reads bare pointers: integers, and those of ctypes, cffi and CuPy."""

import ctypes
from typing import Any

import numpy as np

from .._contracts.abi import BYREF
from .._native import ffi
from .operand import Operand

_POINTERS = (ctypes.c_void_p, ctypes.c_char_p, ctypes.c_wchar_p, ctypes._Pointer)
_WIDE_INTEGERS = (ctypes.c_uint64, ctypes.c_int64)


def _from_integer(value: int, label: str) -> Operand:
    if not -(1 << 63) <= value < 1 << 64:
        raise ValueError(f"{value:#x} does not fit in a 64-bit address")
    return Operand(value % (1 << 64), label)


def read_pointer(x: Any) -> Operand | None:
    if x is None:
        return Operand(0, "None")
    if isinstance(x, int | np.integer) and not isinstance(x, bool):
        return _from_integer(int(x), "an integer")
    if isinstance(x, _WIDE_INTEGERS):
        return _from_integer(x.value, type(x).__name__)
    if isinstance(x, _POINTERS):
        address, owner = ctypes.c_void_p.from_buffer(x).value or 0, x._objects
        # c_char_p(b"...") points into the immutable bytes themselves, unless C has moved it since.
        if isinstance(owner, bytes) and address == np.frombuffer(owner, np.uint8).ctypes.data:
            return Operand(address, type(x).__name__, room=len(owner) + 1, readonly=True, keep=x)
        return Operand(address, type(x).__name__, keep=x)
    if isinstance(x, BYREF):
        address, target = ctypes.cast(x, ctypes.c_void_p).value or 0, x._obj  # type: ignore[attr-defined]
        room = None  # byref(p.contents) starts an array of unknown length
        if getattr(target, "_b_needsfree_", False):
            room = max(ctypes.addressof(target) + ctypes.sizeof(target) - address, 0)
        return Operand(address, f"byref({type(target).__name__})", room=room, keep=x)
    if isinstance(x, ffi.CData):
        ctype = ffi.typeof(x)
        if ctype.kind not in ("pointer", "array"):
            raise TypeError(f"a cffi {ctype.cname} is not a pointer; use ffi.addressof or ffi.cast")
        room = ffi.sizeof(x) if ctype.kind == "array" else None
        return Operand(int(ffi.cast("uintptr_t", x)), f"cffi {ctype.cname}", room=room, keep=x)
    if type(x).__name__ in ("MemoryPointer", "PinnedMemoryPointer", "CUdeviceptr"):
        return Operand(int(getattr(x, "ptr", x)), type(x).__name__, keep=x)
    return None
