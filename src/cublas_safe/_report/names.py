"""Makes C++ and Numba symbol names readable."""

import re

_LONGEST_NAME = 100
_PART = re.compile(r"\d+")


def _demangle(symbol: str) -> str | None:
    from .._native import ffi, lib  # explain uses this module without the shim

    text = ffi.gc(lib.cs_demangle(symbol.encode(errors="replace")), lib.free)
    return ffi.string(text).decode(errors="replace") if text else None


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


def short_name(symbol: str, *, demangle: bool = True) -> str:
    """A function's qualified name, without its return type, template arguments or parameters."""
    name = symbol
    if symbol.startswith("_Z"):
        name = (demangle and _demangle(symbol)) or _leading_names(symbol)
    name = _without_brackets(name).removesuffix(" const").rpartition(" ")[2] or name
    # Numba spells Python's <locals> in escapes, and once put every kernel below cudapy.
    name = name.removeprefix("cudapy::").replace("_3clocals_3e::", "").removeprefix("__main__::")
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 3] + "..."
