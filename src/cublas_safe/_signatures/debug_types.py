"""Turns a function's DWARF entry into its prototype."""

import ctypes
import math
from itertools import islice, takewhile
from typing import Any

from .._contracts.elements import ELEMENT_OF_DTYPE, element_named
from .._report.errors import UsageError
from .debug_entries import chain, children, value_of
from .description import UNKNOWN, Parameter, Prototype, pointer_to, structure

_ALIASES = {f"DW_TAG_{x}_type" for x in ("const", "volatile", "restrict", "atomic")}
_ALIASES |= {"DW_TAG_typedef"}
_POINTERS = {f"DW_TAG_{x}_type" for x in ("pointer", "reference", "rvalue_reference")}
_STRUCTURES = {f"DW_TAG_{x}_type" for x in ("structure", "class", "union")}
_INNER_TYPES = {*_STRUCTURES, "DW_TAG_typedef", "DW_TAG_enumeration_type"}
_C_LANGUAGES = (0x01, 0x02, 0x0C, 0x1D, 0x2C)
_COMPLEX, _FLOAT, _INTEGERS, _UNSIGNED = 3, 4, (2, 5, 6, 7, 8, 16), (7, 8)
_NUMBERS = {
    **{f"{u}int{n}": getattr(ctypes, f"c_{u}int{n}") for u in ("", "u") for n in (8, 16, 32, 64)},
    "float32": ctypes.c_float,
    "float64": ctypes.c_double,
}


def prototype_of(function: Any) -> Prototype | None:
    """None where the entry does not say how the function is called."""
    *_, origin = chain(function, "abstract_origin")  # an optimised copy may have lost parameters
    listed = [x for x in children(origin) if x.tag == "DW_TAG_formal_parameter"]
    typed = next((x for x in chain(origin, "specification") if "DW_AT_type" in x.attributes), None)
    is_c = value_of(origin.cu.get_top_DIE(), "language") in _C_LANGUAGES
    # -g1 lists no types, and a definition in the old style takes its floats as doubles.
    if not (value_of(origin, "prototyped") if is_c else listed or typed):
        return None
    types, parameters = _Types(), {}
    for number, entry in enumerate(listed, 1):
        name = _name(entry)  # the members of a C++ parameter pack share one
        name = name if name and name not in parameters else f"argument {number}"
        parameters[name] = types.parameter(name, entry)
    return Prototype(
        tuple(parameters.values()),
        types.parameter("return", typed) if typed else Parameter("return", None, "void"),
        "the debug information",
        variadic=any(x.tag == "DW_TAG_unspecified_parameters" for x in children(origin)),
    )


class _Types:
    """Makes ctypes types, and each structure only once."""

    def __init__(self) -> None:
        self._structures: dict[int, Any] = {}

    def parameter(self, name: str, entry: Any) -> Parameter:
        if (kind := _type_of(entry)) and kind.tag in _POINTERS:
            pointer, spelling = pointer_to(self._of(kind)), _spelling(entry)
            return Parameter(name, pointer, spelling, _elements(kind), not _is_const(kind))
        return Parameter(name, self._of(entry), _spelling(entry))

    def _of(self, entry: Any) -> Any:
        """The type of a parameter or a member, or that at which a pointer points."""
        if not (kind := _type_of(entry)):
            return UNKNOWN
        if kind.tag in _POINTERS:
            return ctypes.c_void_p
        if kind.tag in _STRUCTURES:
            if kind.offset not in self._structures:
                self._structures[kind.offset] = UNKNOWN  # damaged entries may hold themselves
                self._structures[kind.offset] = self._structure(kind, _spelling(entry))
            return self._structures[kind.offset]
        if kind.tag == "DW_TAG_array_type":
            element, count = self._of(kind), math.prod(map(_length, children(kind)))
            return element * count if count and element is not UNKNOWN else UNKNOWN
        sign = "u" if value_of(kind, "encoding") in _UNSIGNED else ""
        return _NUMBERS.get(f"{sign}{_dtype(kind)}", UNKNOWN)

    def _structure(self, kind: Any, name: str) -> Any:
        members = [x for x in children(kind) if x.tag not in _INNER_TYPES]
        # A class with a base or with functions may travel by a hidden pointer.
        if any(x.tag != "DW_TAG_member" or value_of(x, "bit_size") for x in members):
            return UNKNOWN
        fields = [(_name(x), self._of(x)) for x in members]
        offsets = [value_of(x, "data_member_location") or 0 for x in members]
        is_union = kind.tag == "DW_TAG_union_type"
        try:
            return structure(name, fields, is_union, (offsets, value_of(kind, "byte_size")))
        except UsageError:  # it has too many members, which is no reason to give up the library
            return UNKNOWN


def _name(entry: Any) -> str:
    return str((value_of(entry, "name") or b"").decode(errors="backslashreplace"))


def _spelling(entry: Any) -> str:
    types = islice(chain(entry, "type"), 1, None)
    return next(filter(None, map(_name, types)), "Anonymous")


def _type_of(entry: Any, *skipped: str) -> Any:
    """Without typedefs and qualifiers. None for void, and for a type that is kept elsewhere."""
    types = islice(chain(entry, "type"), 1, None)
    return next((x for x in types if x.tag not in _ALIASES and x.tag not in skipped), None)


def _is_const(pointer: Any) -> bool:
    aliases = takewhile(lambda x: x.tag in _ALIASES, islice(chain(pointer, "type"), 1, None))
    return any(x.tag == "DW_TAG_const_type" for x in aliases)


def _length(subrange: Any) -> int:
    last = value_of(subrange, "upper_bound")
    count = last + 1 if isinstance(last, int) else value_of(subrange, "count")
    return count if isinstance(count, int) else 0


def _dtype(kind: Any) -> str | None:
    """For a real number. An integer of either sign is called signed."""
    encoding, bits = value_of(kind, "encoding"), 8 * (value_of(kind, "byte_size") or 0)
    is_base = kind.tag == "DW_TAG_base_type"
    if kind.tag == "DW_TAG_enumeration_type" or (is_base and encoding in _INTEGERS):
        return f"int{bits}"
    if is_base and encoding == _FLOAT:
        return "bfloat16" if _name(kind) == "__bf16" else f"float{bits}"
    return None


def _elements(pointer: Any) -> str | None:
    """What it points at, as Parameter.elements has it."""
    if not (kind := _type_of(pointer, "DW_TAG_array_type")):
        return None
    if kind.tag in _POINTERS:
        return "pointers"
    if kind.tag in _STRUCTURES:
        dtype = element_named(_name(kind)).dtype
        return None if dtype == "bytes" else dtype
    is_complex = value_of(kind, "encoding") == _COMPLEX
    name = f"float{4 * value_of(kind, 'byte_size')}" if is_complex else _dtype(kind)
    return name if name in ELEMENT_OF_DTYPE and value_of(kind, "byte_size") > 1 else None
