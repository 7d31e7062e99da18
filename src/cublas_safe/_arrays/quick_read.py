"""The quick reading of a call's operands, which csrc/python/reader.c does.

`quick_read(*operands)` gives a key, the places and what was kept, or three times None if it cannot
read them. Two calls share a key only if their operands agree in all but their addresses. The places
are the shim's cs_place for each operand. What was kept is None, or a list of what must live while
the memory is used: the Operands that Python has read, and any other array that is a lender.

csrc/python/repeated.c describes the functions that read their operands and then repeat a call.
"""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .._cache import remember
from .._native import ffi, reader, repeated
from .dlpack import lender_of
from .libraries import Reading, Way, library_of
from .operand import Operand, layout_of
from .pointers import read_pointer
from .read import read_exported, try_read

PLACE_SIZE = ffi.sizeof("cs_place")
_MOST_TYPES = 256
_serials = itertools.count(1)
_readers: dict[type, tuple[object, ...]] = {}


def _way_to_read(x: object) -> tuple[object, ...]:
    kind = type(x)
    if x.__class__ is not kind:  # a proxy, whose next instance may stand for something else
        return (Way.BY_PYTHON, None)
    if library := library_of(x):
        return library.way_to_read(x)
    if kind is np.ndarray or kind is int:
        return (Way.AS_ADDRESS if kind is int else Way.AS_NUMPY, None)
    never_exports = isinstance(x, np.ndarray | np.generic | type) or read_pointer(x)
    return (Way.BY_PYTHON if never_exports else Way.AS_INTERFACE, None)


def _choose_reader(x: object) -> tuple[object, ...]:
    chosen = (next(_serials), *_way_to_read(x))
    remember(_readers, type(x), chosen, _MOST_TYPES)
    return chosen


def _read_in_python(x: object, interface: Any = None) -> Reading | None:
    found = try_read(x) if interface is None else read_exported(x, interface)
    return (found.address, found.stream or 0, layout_of(found), found) if found else None


quick_read: Callable[..., tuple[bytes | None, bytes, list[object] | None]]
quick_read = reader.connect(_readers, _choose_reader, _read_in_python, lender_of)
multiply_again = repeated.multiply_again
locate_again, require_again = repeated.locate_again, repeated.require_again


def places_of(operands: Iterable[Operand]) -> Any:
    """The same for operands that Python has read."""
    return ffi.new("cs_place[]", [(x.address, x.stream or 0, -1) for x in operands])
