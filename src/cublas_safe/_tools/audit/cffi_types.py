"""Turns a cffi function's declaration into ctypes types, so that it is judged as any other."""

import ctypes
from typing import Any, NamedTuple

from ..._contracts import abi
from ..._native import ffi
from ..._signatures.description import INTEGERS, UNKNOWN, structure

_FLOATS = {"float": ctypes.c_float, "double": ctypes.c_double, "long double": ctypes.c_longdouble}


class CffiDeclaration(NamedTuple):
    """With the attributes of a ctypes function."""

    argtypes: list[Any]
    restype: Any
    is_variadic: bool


def declaration_of(function: Any) -> CffiDeclaration:
    kind = ffi.typeof(function)
    return CffiDeclaration(
        [_converted(x) for x in kind.args], _converted(kind.result), kind.ellipsis
    )


def _converted(kind: Any, pointers: int = 2) -> Any:
    """`pointers` is how many of them are still followed."""
    match kind.kind:
        case "void":
            return None
        case "pointer" if pointers:
            target = _converted(kind.item, pointers - 1)
            return ctypes.c_void_p if target in (None, UNKNOWN) else ctypes.POINTER(target)
        case "pointer" | "function":
            return ctypes.c_void_p
        case "array":
            element = _converted(kind.item, 0)
            return element * kind.length if kind.length and element is not UNKNOWN else UNKNOWN
        case "struct" | "union":
            members = kind.fields or ()
            if any(x.bitsize >= 0 for _, x in members):
                return UNKNOWN
            fields = [(name, _converted(x.type, 0)) for name, x in members]
            layout = ([x.offset for _, x in members], ffi.sizeof(kind) if members else 0)
            return structure(kind.cname.split()[-1], fields, kind.kind == "union", layout)
    if "complex" in kind.cname.lower():
        return abi.cuComplex if ffi.sizeof(kind) == 8 else abi.cuDoubleComplex
    return _FLOATS.get(kind.cname) or INTEGERS.get(ffi.sizeof(kind), UNKNOWN)
