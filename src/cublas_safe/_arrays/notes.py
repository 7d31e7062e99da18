"""Turns what Python has read of an array into the shim's note of it."""

import functools
import re
from typing import Any

from .._contracts.elements import ELEMENT_OF_DTYPE
from .._native import ffi, lib
from .._report.array_notes import NUMBER_KINDS
from .dtypes import DType
from .operand import Operand

_KINDS = {"bool": lib.CS_BOOL} | {name: kind for kind, name in NUMBER_KINDS.items()}
_HUGE = 1 << 62


@functools.lru_cache(maxsize=64)
def _kind_of(dtype: DType) -> int:
    return int(_KINDS.get(re.split("[0-9]", dtype.name)[0], lib.CS_RECORDS))


def _note(x: Operand) -> Any:
    assert x.dtype
    low, high = x.bounds or (0, 0)
    note = ffi.new("cs_note *", {"address": x.address, "readonly": x.readonly, "axes": -1})
    note.low, note.high = max(x.address + low, 0), min(x.address + high, (1 << 64) - 1)
    note.kind, note.itemsize = _kind_of(x.dtype), x.itemsize
    note.library = x.label.encode("ascii", "replace")[: len(note.library) - 1]
    if len(x.shape) <= lib.CS_MOST_AXES and all(abs(n) < _HUGE for n in (*x.shape, *x.strides)):
        note.axes, note.shape, note.strides = len(x.shape), x.shape, x.strides
    return note


def note_of(x: Operand, is_all_its_memory: bool = False) -> bytes:
    """The bytes of a cs_note. An array that is all its memory may be in any order of its axes."""
    note = _note(x)
    if is_all_its_memory:
        note.memory_low, note.memory_high, note.any_order = note.low, note.high, True
    return bytes(ffi.buffer(note))


def is_misread(x: Operand, dtype: str) -> bool:
    """Whether code that computes with this dtype would misread the array."""
    element = ELEMENT_OF_DTYPE.get(dtype)
    return bool(x.dtype and element and lib.cs_misreads(_note(x), element.code))
