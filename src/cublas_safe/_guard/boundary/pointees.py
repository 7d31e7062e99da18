"""Compares the array behind a pointer with the elements that C takes it to hold."""

import ctypes
import re
from collections.abc import Iterable
from typing import Any

from ..._arrays.fit import Fit, fit
from ..._arrays.operand import Operand
from ..._contracts.abi import BYREF, slot_of
from ..._native import boundary
from .arrays import read_all
from .frames import is_array

_NAMES_AN_END = re.compile(r"(?i:(?<![a-z])(end|last|stop|limit))|End|Last")


def address_in(value: Any) -> int | None:
    """It runs none of the program's code."""
    kind = type(value)
    if issubclass(kind, int):
        return int.__index__(value)
    if kind is BYREF or issubclass(kind, ctypes.Array):
        return ctypes.cast(value, ctypes.c_void_p).value
    if slot_of(kind) in (("pointer", 8), ("integer", 8)):
        return ctypes.c_void_p.from_buffer(value).value
    attributes = boundary.attributes_of(value) or {}
    if is_array(array := dict.get(attributes, "_arr", value)):  # NumPy's `.ctypes`
        return next((found.operand.address for _, found in read_all([("", array)])), None)
    stand_in = dict.get(attributes, "_as_parameter_")
    return address_in(stand_in) if issubclass(type(stand_in), int | ctypes.c_void_p) else None


def holds(array: Operand, elements: str) -> bool:
    return not array.dtype or fit(array.dtype, elements) is not Fit.NO


def unfit_array(
    views: Iterable[tuple[str, Operand]], address: int, elements: str, parameter: str
) -> str | None:
    """Describes the array at the address, unless some view of that address holds such elements."""
    unfit, is_end = [], False
    for name, view in views:
        low, high = view.bounds or (0, 0)
        offset = address - view.address
        if holds(view, elements):
            if low <= offset < high:
                return None
            is_end |= offset == high
        elif low <= offset < high:
            unfit.append((offset != 0, not name, f"{name}, {view}" if name else str(view)))
    if not unfit:
        return None
    is_inside, _, words = min(unfit)
    # In a pool one array's end is the next one's start, and only the name tells which is meant.
    return None if is_end and (is_inside or _NAMES_AN_END.search(parameter)) else words


def unfit_scalar(value: Any, declared: Any, elements: str) -> str | None:
    """Describes a ctypes number that is passed by its address, and that C would misread."""
    if type(value) is BYREF:
        value = value._obj  # type: ignore[attr-defined]
    elif getattr(declared, "_type_", None) is not type(value):  # else ctypes takes its address
        return None
    kind, size = slot_of(type(value))
    # One that lies in other memory stands for that memory.
    if kind not in ("integer", "float") or size == 1 or not value._b_needsfree_:
        return None
    if elements == "pointers":
        fits = size == 8
    elif elements in ("float32", "float64"):
        fits = kind == "float" and elements == f"float{8 * size}"
    else:  # ctypes pads a small integer with zeros, so it can be read in either width
        fits = kind == "integer"
    return None if fits else f"a {type(value).__name__}"
