"""Asks the driver where memory lies."""

from .._cache import remember
from .._native import ffi, lib, notes
from .._native.pointers import KINDS, pointer_info
from .._report.pointer import PointerInfo
from .libraries import current_streams
from .operand import DEFAULT_STREAM, Operand
from .quick_read import locate_again
from .read import read

_MAKER = PointerInfo, KINDS, PointerInfo.__match_args__
_readable: dict[bytes, bool] = {}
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
    found = locate_again(_MAKER, _readable, x)
    if type(found) is PointerInfo:
        return found
    operand = read(x, "x")
    if found:
        remember(_readable, found, True)
    notes.give_out(operand.address)
    return locate(operand)
