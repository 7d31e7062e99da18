"""Reads the CUDA Array Interface, and NumPy's interface that it is modelled on."""

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from .dtypes import from_numpy
from .operand import DEFAULT_STREAM, Operand, c_strides, label_of


def read_interface(x: object, interface: Mapping[str, Any]) -> Operand:
    try:
        return _read(x, interface)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise TypeError(f"the array interface of {type(x).__name__} is unusable: {cause}") from None


def _read(x: object, interface: Mapping[str, Any]) -> Operand:
    if interface.get("mask") is not None:
        raise ValueError("masked arrays are not supported")
    fields = interface.get("descr")
    if fields and any(field[0] for field in fields):
        # Unlike np.dtype, this takes the nameless entries for the padding that they are.
        dtype = from_numpy(np.lib.format.descr_to_dtype(list(fields)))
    else:
        dtype = from_numpy(np.dtype(interface["typestr"]))
    shape = tuple(map(operator.index, interface["shape"]))
    given = interface.get("strides")
    strides = c_strides(shape, dtype.itemsize) if given is None else tuple(map(int, given))
    if len(strides) != len(shape) or min(shape, default=0) < 0:
        raise ValueError(f"shape {shape} and strides {strides} describe no array")
    address, readonly = interface["data"]
    if not 0 <= int(address or 0) < 1 << 64:
        raise ValueError(f"{address} is not an address")
    stream = interface.get("stream")
    return Operand(
        int(address or 0),
        label_of(x),
        dtype,
        shape,
        strides,
        readonly=bool(readonly),
        stream=None if stream is None else operator.index(stream) or DEFAULT_STREAM,
        keep=x,
    )


def read_numpy(array: "np.ndarray[Any, Any]", label: str = "numpy") -> Operand:
    return Operand(
        array.ctypes.data,
        label,
        from_numpy(array.dtype),
        array.shape,
        array.strides,
        readonly=not array.flags.writeable,
        keep=array,
    )


def view_at(address: int, like: Operand, owner: object = None) -> "np.ndarray[Any, Any]":
    """A NumPy view of any address, for its bookkeeping. Elements are unsigned integers or void."""
    kind = "u" if like.itemsize in (1, 2, 4, 8) else "V"
    return np.asarray(_Described(address, like, f"<{kind}{like.itemsize}", owner))


class _Described:
    def __init__(self, address: int, like: Operand, typestr: str, owner: object) -> None:
        self.owner = owner
        self.__array_interface__ = {
            "version": 3,
            "data": (address, False),
            "shape": like.shape,
            "strides": like.strides,
            "typestr": typestr,
        }
