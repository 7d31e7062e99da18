"""Tells what a binding's objects are, without running any of their code."""

import ctypes
import keyword
from collections.abc import Mapping
from typing import Any

from ..._contracts.abi import CTYPES_FUNCTION, is_cffi_library
from ..._guard.wrap.function import WrappedFunction
from ..._guard.wrap.library import WrappedLibrary
from ..._native import boundary, ffi


def is_library(value: Any) -> bool:
    return is_of_type(value, ctypes.CDLL) or is_cffi_library(value)


def is_open(library: ctypes.CDLL) -> bool:
    """A look-up in a library that the program has closed would crash."""
    return bool(boundary.is_open_handle(library._handle))


def is_function(value: Any) -> bool:
    """Not one of a compiled cffi module, whose declaration a C compiler has checked."""
    is_cffi = is_of_type(value, ffi.CData) and ffi.typeof(value).kind == "function"
    return is_cffi or is_of_type(value, CTYPES_FUNCTION)


def unwrapped(value: Any) -> Any:
    if type(value) is WrappedLibrary:
        return value._cublas_safe_library
    return value._function if is_of_type(value, WrappedFunction) else value


def attribute(path: str, name: str) -> str:
    if name.isidentifier() and not keyword.iskeyword(name):
        return f"{path}.{name}"
    return f"getattr({path}, {name!r})"


def is_of_type(value: object, kind: Any) -> bool:
    """Unlike isinstance, this runs no code of a lazy proxy."""
    return issubclass(type(value), kind)


def attributes(value: object) -> Mapping[str, Any]:
    try:
        return dict(
            vars(value) if is_of_type(value, type) else object.__getattribute__(value, "__dict__")
        )
    except (AttributeError, TypeError):
        return {}
