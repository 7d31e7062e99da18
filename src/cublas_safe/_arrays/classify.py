"""Asks the driver where memory lies."""

from .._cache import remember
from .._native import ffi, lib, notes
from .._native.pointers import pointer_info
from .._report.pointer import Kind, PointerInfo
from .libraries import current_streams
from .operand import DEFAULT_STREAM, Operand
from .quick_read import quick_read
from .read import read

_INVALID, _locate, _give_out = Kind.INVALID, lib.cs_locate, notes.give_out
_readable: dict[bytes | None, bool] = {}
"""The layouts that are known to describe an array or a pointer."""


def locate(operand: Operand) -> PointerInfo:
    found = ffi.new("cs_pointer *")
    lib.cs_query(operand.address, operand.stream or DEFAULT_STREAM, found)
    if found.kind == lib.CS_INVALID:
        for stream in current_streams():  # one of them may be capturing a graph
            lib.cs_query(operand.address, stream, found)
            if found.kind != lib.CS_INVALID:
                break
    return pointer_info(found)


def classify(x: object) -> PointerInfo:
    """Say where the memory of an array or pointer lies. The driver decides, not the object."""
    layout, place, _kept = quick_read(x)
    if layout in _readable and (found := pointer_info(_locate(place))).kind is not _INVALID:
        _give_out(found.address)
        return found
    operand = read(x, "x")
    if layout:
        remember(_readable, layout, True)
    _give_out(operand.address)
    return locate(operand)
