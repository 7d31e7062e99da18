"""Turns a function's DWARF entry into ctypes types, with its result and its structures."""

import ctypes
import math
from typing import Any

from .debug_entries import chain, value_of
from .debug_types import POINTERS, STRUCTURES, by_value, is_c, name_of, type_of
from .description import UNKNOWN, Parameter, Prototype, pointer_to, structure

_INNER_TYPES = {*STRUCTURES, "DW_TAG_typedef", "DW_TAG_enumeration_type"}
_UNSIGNED_ENCODINGS = (7, 8)
_UNSIGNED = {getattr(ctypes, f"c_int{n}"): getattr(ctypes, f"c_uint{n}") for n in (8, 16, 32, 64)}


def prototype_of(function: Any) -> Prototype | None:
    """None where the entry does not say how the function is called."""
    *_, origin = chain(function, "abstract_origin")
    children = list(origin.iter_children())
    listed = [x for x in children if x.tag == "DW_TAG_formal_parameter"]
    typed = next((x for x in chain(origin, "specification") if "DW_AT_type" in x.attributes), None)
    # -g1 lists no types, and a definition in the old style takes its floats as doubles.
    if not (value_of(origin, "prototyped") if is_c(origin) else listed or typed):
        return None
    types = _Types()
    parameters = [
        types.parameter(name_of(x) or f"argument {n}", x) for n, x in enumerate(listed, 1)
    ]
    return Prototype(
        tuple(parameters),
        types.parameter("return", typed) if typed else Parameter("return", None, "void"),
        "the debug information",
        variadic=any(x.tag == "DW_TAG_unspecified_parameters" for x in children),
    )


class _Types:
    def __init__(self) -> None:
        self._structures: dict[int, Any] = {}

    def parameter(self, name: str, entry: Any) -> Parameter:
        return Parameter(name, self._of(entry, follow=True), _spelling(entry))

    def _of(self, entry: Any, follow: bool = False) -> Any:
        """The type of a parameter or a member, or that at which a pointer points."""
        if not (kind := type_of(entry)):
            return UNKNOWN
        if kind.tag in POINTERS and follow:
            return pointer_to(self._of(kind))
        if kind.tag in STRUCTURES:
            if kind.offset not in self._structures:
                self._structures[kind.offset] = UNKNOWN  # damaged entries may hold themselves
                self._structures[kind.offset] = self._structure(kind, _spelling(entry))
            return self._structures[kind.offset]
        if kind.tag == "DW_TAG_array_type":
            element, count = self._of(kind), math.prod(map(_length, kind.iter_children()))
            return element * count if count and element is not UNKNOWN else UNKNOWN
        if (word := by_value(kind)) is object:
            return UNKNOWN
        is_unsigned = value_of(kind, "encoding") in _UNSIGNED_ENCODINGS
        return _UNSIGNED.get(word, word) if is_unsigned else word

    def _structure(self, kind: Any, name: str) -> Any:
        members = [x for x in kind.iter_children() if x.tag not in _INNER_TYPES]
        # A class with a base or with functions may travel by a hidden pointer.
        if any(x.tag != "DW_TAG_member" or value_of(x, "bit_size") for x in members):
            return UNKNOWN
        fields = [(name_of(x), self._of(x)) for x in members]
        offsets = [value_of(x, "data_member_location") or 0 for x in members]
        is_union = kind.tag == "DW_TAG_union_type"
        return structure(name, fields, is_union, (offsets, value_of(kind, "byte_size")))


def _spelling(entry: Any) -> str:
    _, *types = chain(entry, "type")
    return next(filter(None, map(name_of, types)), "Anonymous")


def _length(subrange: Any) -> int:
    last = value_of(subrange, "upper_bound")
    count = last + 1 if isinstance(last, int) else value_of(subrange, "count")
    return count if isinstance(count, int) else 0
