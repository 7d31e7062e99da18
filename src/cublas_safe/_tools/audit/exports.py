"""Looks up a library's functions, and leaves the library as it was."""

import ctypes
from typing import Any

from ..._contracts.abi import is_cffi_library
from ..._signatures.argtypes import complete_from_table
from ..._signatures.description import UNKNOWN
from .objects import is_open, unwrapped


class Exports:
    """The functions that the source names. One that the binding has not yet touched is looked up
    in a way that its library does not remember."""

    def __init__(self) -> None:
        self._by_library: dict[int, dict[str, Any]] = {}
        self._untouched: set[int] = set()
        self._missing: dict[str, None] = {}

    def find(self, owner: Any, name: str) -> Any:
        library = unwrapped(owner)
        if is_cffi_library(library):
            return _cffi_member(library, name)
        if name in vars(library):
            return unwrapped(vars(library)[name])
        if hasattr(type(library), name) or type(library).__getattr__ is not ctypes.CDLL.__getattr__:
            return UNKNOWN
        if name not in (found := self._by_library.setdefault(id(library), {})):
            if not is_open(library):
                return UNKNOWN
            try:
                found[name] = library[name]
            except AttributeError:
                self._missing[name] = None
                return UNKNOWN
            self._untouched.add(id(found[name]))
            if owner is not library:
                complete_from_table(found[name], name)  # as wrap will
        return found[name]

    def is_untouched(self, function: Any) -> bool:
        return id(function) in self._untouched

    def members(self, library: Any) -> dict[str, Any]:
        if not is_cffi_library(library):
            return {**self._by_library.get(id(library), {}), **vars(library)}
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
