"""Makes C++ and Numba symbol names readable."""

import ctypes
import functools
import re
from collections.abc import Callable

_LONGEST_SYMBOL, _LONGEST_NAME = 4096, 100
_PART = re.compile(r"\d+")


@functools.cache
def _demangler() -> Callable[..., int | None] | None:
    try:
        function = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    except (OSError, AttributeError):
        return None
    function.restype = ctypes.c_void_p
    return function


def _demangle(symbol: str) -> str | None:
    demangler = _demangler() if len(symbol) <= _LONGEST_SYMBOL else None
    text = demangler and demangler(symbol.encode(errors="replace"), None, None, None)
    if not text:
        return None
    try:
        return ctypes.string_at(text).decode(errors="replace")
    finally:
        ctypes.CDLL(None).free(ctypes.c_void_p(text))


def _leading_names(symbol: str) -> str:
    """The qualified name alone, which can be read even from a symbol that was cut short."""
    names: list[str] = []
    nested = symbol.startswith("_ZN")
    at = 3 if nested else 2
    while (length := _PART.match(symbol, at, at + 4)) and (nested or not names):
        at = length.end() + int(length[0])
        names.append(symbol[length.end() : at])
    return "::".join(names) or symbol


def _without_brackets(name: str) -> str:
    kept, depth = [], 0
    for character in name.replace("(anonymous namespace)::", ""):
        depth += character in "<(["
        if not depth:
            kept.append(character)
        depth -= depth > 0 and character in ">)]"
    return "".join(kept).strip()


def short_name(symbol: str, *, trusted: bool = True) -> str:
    """A function's qualified name, without its return type, template arguments or parameters.

    Only a trusted symbol goes to the C++ demangler, whose output can grow exponentially.
    """
    name = symbol
    if symbol.startswith("_Z"):
        name = (trusted and _demangle(symbol)) or _leading_names(symbol)
    name = _without_brackets(name).removesuffix(" const").rpartition(" ")[2] or name
    # Numba spells Python's <locals> in escapes, and once put every kernel below cudapy.
    name = name.removeprefix("cudapy::").replace("_3clocals_3e::", "").removeprefix("__main__::")
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 3] + "..."
