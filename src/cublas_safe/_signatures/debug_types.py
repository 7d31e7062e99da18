"""Turns a function's DWARF entry into its prototype."""

import ctypes
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .debug_entries import chain, value_of
from .signature import Signature

_ALIASES = {f"DW_TAG_{x}_type" for x in ("const", "volatile", "restrict", "atomic")}
_ALIASES |= {"DW_TAG_typedef"}
POINTERS = {f"DW_TAG_{x}_type" for x in ("pointer", "reference", "rvalue_reference")}
STRUCTURES = {f"DW_TAG_{x}_type" for x in ("structure", "class", "union")}
_C_LANGUAGES = (0x01, 0x02, 0x0C, 0x1D, 0x2C)
_COMPLEX, _FLOAT, _INTEGERS = 3, 4, (2, 5, 6, 7, 8, 16)
_BY_VALUE = {
    "int8": ctypes.c_int8,
    "int16": ctypes.c_int16,
    "int32": ctypes.c_int32,
    "int64": ctypes.c_int64,
    "float32": ctypes.c_float,
    "float64": ctypes.c_double,
}
_VECTOR = re.compile(r"(?:__(?:nv_)?)?u?([a-z]+(?:16)?)(?:[1-4](?:_16a|_32a)?)?(?:_raw)?")
_LANES = {
    "short": "int16",
    "int": "int32",
    "long": "int64",
    "longlong": "int64",
    "half": "float16",
    "bfloat16": "bfloat16",
    "float": "float32",
    "double": "float64",
}


@dataclass(frozen=True, kw_only=True)
class Prototype(Signature):
    elements: Mapping[int, str]
    """What the pointers at these positions point at, in the words of `fit`."""
    is_variadic: bool
    returns_structure: bool


def name_of(entry: Any) -> str:
    return str((value_of(entry, "name") or b"").decode(errors="backslashreplace"))


def type_of(entry: Any, *passed: str) -> Any:
    """Without typedefs and qualifiers. None for void, and for a type that is kept elsewhere."""
    types = chain(entry, "type")
    next(types)
    return next((x for x in types if x.tag not in _ALIASES and x.tag not in passed), None)


def _number(kind: Any) -> str | None:
    """The name of its dtype."""
    encoding, bits = value_of(kind, "encoding"), 8 * (value_of(kind, "byte_size") or 0)
    is_base = kind.tag == "DW_TAG_base_type"
    if kind.tag == "DW_TAG_enumeration_type" or (is_base and encoding in _INTEGERS):
        return f"int{bits}"
    if is_base and encoding == _FLOAT:
        return "bfloat16" if name_of(kind) == "__bf16" else f"float{bits}"
    return None


def by_value(kind: Any) -> Any:
    """Its ctypes type. `object` stands for a structure, and for all else that is no plain word."""
    if kind and kind.tag in POINTERS:
        return ctypes.c_void_p
    return _BY_VALUE.get(_number(kind) or "", object) if kind else object


def _elements(pointer: Any) -> str | None:
    """What it points at, in the words of `fit`. None if any array will do."""
    if not (kind := type_of(pointer, "DW_TAG_array_type")):
        return None
    if kind.tag in POINTERS:
        return "pointers"
    if kind.tag in STRUCTURES:
        vector = _VECTOR.fullmatch(name_of(kind))
        return _LANES.get(vector[1]) if vector else None
    if value_of(kind, "encoding") == _COMPLEX:
        name: str | None = f"float{4 * value_of(kind, 'byte_size')}"
    else:
        name = _number(kind)
    return name if name in _LANES.values() else None


def is_c(entry: Any) -> bool:
    return value_of(entry.cu.get_top_DIE(), "language") in _C_LANGUAGES


def prototype_of(function: Any) -> Prototype | None:
    """None where the entry does not say how the function is called."""
    *_, origin = chain(function, "abstract_origin")  # an optimised copy may have lost parameters
    children = list(origin.iter_children())
    parameters = [x for x in children if x.tag == "DW_TAG_formal_parameter"]
    # -g1 lists no parameters, and a definition in the old style takes its floats as doubles.
    if not parameters or (is_c(origin) and not value_of(origin, "prototyped")):
        return None
    types: dict[str, Any] = {}
    elements: dict[int, str] = {}
    for index, parameter in enumerate(parameters):
        name, kind = name_of(parameter), type_of(parameter)
        name = name if name and name not in types else f"argument {index + 1}"
        types[name] = by_value(kind)
        if types[name] is ctypes.c_void_p and (held := _elements(kind)):
            elements[index] = held
    results = (type_of(x) for x in chain(origin, "specification"))
    returns_structure = any(x and x.tag in STRUCTURES for x in results)
    is_variadic = any(x.tag == "DW_TAG_unspecified_parameters" for x in children)
    return Prototype(
        types, elements=elements, is_variadic=is_variadic, returns_structure=returns_structure
    )
