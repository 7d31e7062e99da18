"""Looks up a library's functions, and leaves the library as it was."""

import ctypes
from typing import Any

from ..._contracts.abi import is_cffi_library
from ..._signatures.argtypes import complete_from_table
from ..._signatures.description import UNKNOWN
from .objects import unwrapped


class Exports:
    """The functions that the source names. One that the binding has not yet touched is looked up
    in a way that its library does not remember."""

    def __init__(self) -> None:
        self._untouched: dict[tuple[int, str], Any] = {}
        self._missing: dict[str, None] = {}

    def find(self, owner: Any, name: str) -> Any:
        library = unwrapped(owner)
        if is_cffi_library(library):
            return _cffi_member(library, name)
        if name in vars(library):
            return unwrapped(vars(library)[name])
        if hasattr(type(library), name) or type(library).__getattr__ is not ctypes.CDLL.__getattr__:
            return UNKNOWN
        if (key := (id(library), name)) not in self._untouched:
            try:
                self._untouched[key] = library[name]
            except AttributeError:
                self._missing[name] = None
                return UNKNOWN
            if owner is not library:
                complete_from_table(self._untouched[key], name)  # as wrap will
        return self._untouched[key]

    def is_untouched(self, function: Any) -> bool:
        return any(x is function for x in self._untouched.values())

    def members(self, library: Any) -> dict[str, Any]:
        if not is_cffi_library(library):
            found = {name: x for (key, name), x in self._untouched.items() if key == id(library)}
            return {**found, **vars(library)}
        members = {name: _cffi_member(library, name) for name in dir(library)}
        self._missing |= {name: None for name, x in members.items() if x is UNKNOWN}
        return members

    def gaps(self) -> list[str]:
        names = ", ".join(self._missing)
        return [f"{names}: the library that was loaded does not export it"] if names else []


def _cffi_member(library: Any, name: str) -> Any:
    try:
        return getattr(library, name)
    except Exception:  # cffi has several for what only a compiler can complete
        return UNKNOWN
