"""Finds a binding's function objects, and Python expressions for them, without touching any."""

import _ctypes
import contextlib
import ctypes
import functools
import gc
import os
import types
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..._contracts.abi import CTYPES_FUNCTION
from ..._native import ffi
from ..._native import lib as shim
from ..._signatures.debug_info import names_at
from .cffi_types import declaration_of
from .exports import Exports
from .objects import attribute, attributes, is_function, is_library, is_of_type, unwrapped

_DEEPEST = 5


@dataclass
class Bound:
    """One function object of the binding."""

    function: Any
    namespace: Mapping[str, Any]
    """That of the module in whose names the expressions are written."""
    home: Any = None
    """Its library."""
    symbol: str | None = None
    library: str | None = None
    """An expression for its library."""
    paths: list[str] = field(default_factory=list)
    """Expressions for the object itself."""

    @property
    def name(self) -> str:
        return self.symbol or next(iter(self.paths), "a function pointer")

    @property
    def path(self) -> str:
        return next(iter(self.paths), self.name)

    @property
    def is_cffi(self) -> bool:
        return not is_of_type(self.function, CTYPES_FUNCTION)

    @functools.cached_property
    def declared(self) -> Any:
        """What has its argtypes and restype."""
        return declaration_of(self.function) if self.is_cffi else self.function

    @property
    def address(self) -> int:
        """The same whether it was looked up before the hooks went in or after."""
        if self.is_cffi:
            return int(shim.cs_hooked(int(ffi.cast("uintptr_t", self.function))))
        return int(shim.cs_hooked(ctypes.c_void_p.from_buffer(self.function).value or 0))

    @property
    def files(self) -> tuple[str, str]:
        """The name that the binding gave its library, and that of the file which was loaded."""
        loaded = os.path.realpath(names_at(self.address)[0])
        return str(attributes(self.home).get("_name")), loaded

    def is_named(self) -> bool:
        return self.is_cffi or "__name__" in attributes(self.function)

    def is_only_an_address(self) -> bool:
        """ctypes.cast leaves its source among the objects that the source keeps alive."""
        function = self.declared
        undeclared = function.argtypes is None and function.restype is ctypes.c_int
        return undeclared and any(x is function for x in (function._objects or {}).values())


def _children(path: str, value: Any, package: str) -> Iterator[tuple[str, Any]]:
    if type(value) is list:
        yield from ((f"{path}[{index}]", item) for index, item in enumerate(value))
    elif type(value) is dict:
        yield from ((f"{path}[{k!r}]", v) for k, v in list(value.items()) if type(k) in (str, int))
    else:
        held = attributes(value)
        if is_of_type(value, types.ModuleType):
            home = held.get("__name__")
        else:
            home = (held if is_of_type(value, type) else vars(type(value))).get("__module__")
        if type(value) is types.SimpleNamespace or str(home).partition(".")[0] == package:
            for name, item in held.items():
                if type(name) is str and not name.startswith("__"):
                    member = item.__func__ if is_of_type(item, staticmethod) else item
                    yield attribute(path, name), member


def held_in(namespace: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """The libraries and functions in a module's globals, and in its own classes and objects."""
    package = str(namespace.get("__name__")).partition(".")[0]
    seen = set(map(id, vars(ctypes).values()))  # `from ctypes import *` brings some along
    queue = deque((name, x, 0) for name, x in namespace.items() if not name.startswith("__"))
    found = []
    while queue:
        path, value, depth = queue.popleft()
        value = unwrapped(value)
        if id(value) in seen:
            continue
        if is_library(value) or is_of_type(value, CTYPES_FUNCTION):
            found.append((path, value))
        elif depth < _DEEPEST:
            seen.add(id(value))
            queue += ((*child, depth + 1) for child in _children(path, value, package))
    return found


def _library_of(function: Any) -> Any:
    """ctypes keeps a function's library alive through _objects, even across a cast."""
    kept = function._objects
    return next((x for x in kept.values() if is_of_type(x, ctypes.CDLL)), None) if kept else None


def _symbols(libraries: Iterable[Any], names: Iterable[str]) -> dict[int, list[str]]:
    found: dict[int, list[str]] = {}
    for name in names:
        for library in libraries:
            with contextlib.suppress(OSError):
                address = _ctypes.dlsym(library._handle, name)
                found.setdefault(shim.cs_hooked(address), []).append(name)
    return found


def _is_callback(function: Any) -> bool:
    return any(type(x).__name__ == "CThunkObject" for x in (function._objects or {}).values())


def living_functions() -> list[Any]:
    """lib["name"] is cached nowhere. It refers to itself, so a dropped one lingers a while."""
    gc.collect()
    return [x for x in gc.get_objects() if is_of_type(x, CTYPES_FUNCTION)]


def functions_of(
    held: Iterable[tuple[str, Any]],
    namespace: Mapping[str, Any],
    living: Iterable[Any],
    exports: Exports,
    names: Iterable[str],
) -> list[Bound]:
    """Those among `held`, and every living one of its libraries. `names` are symbols to try."""
    libraries: dict[Any, str] = {}
    bound: dict[int, Bound] = {}
    for path, value in held:
        if is_library(value) and libraries.setdefault(value, path) == path:
            for name, member in exports.members(value).items():
                if is_function(member := unwrapped(member)):
                    found = bound.setdefault(id(member), Bound(member, namespace, value, name))
                    found.paths.append(attribute(path, name))
        elif is_function(value):
            bound.setdefault(id(value), Bound(value, namespace)).paths.append(path)
    for value in living:
        if _library_of(value) in libraries:
            bound.setdefault(id(value), Bound(value, namespace))

    functions = [x for x in bound.values() if x.is_cffi or not _is_callback(x.function)]
    nameless = [x for x in functions if not x.is_named()]
    homes = {*libraries, *(_library_of(x.function) for x in nameless)}
    symbols = _symbols([x for x in homes if is_of_type(x, ctypes.CDLL)], names) if nameless else {}
    for x in functions:
        if not x.is_cffi:
            candidates = {*symbols.get(x.address, ())} or {*filter(None, names_at(x.address)[1:])}
            only = candidates.pop() if len(candidates) == 1 else None
            x.home, x.symbol = _library_of(x.function), attributes(x.function).get("__name__", only)
        x.library = libraries.get(x.home)
    return functions
