"""Finds a binding's function objects, without touching any."""

import _ctypes
import contextlib
import ctypes
import functools
import gc
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..._contracts.abi import CTYPES_FUNCTION
from ..._native import SHIM_PATH, ffi, simulator
from ..._native import lib as shim
from ..._signatures.debug_info import names_at
from .cffi_types import declaration_of
from .exports import Exports
from .holdings import Holdings
from .lookups import Lookup, Lookups
from .objects import attribute, attributes, is_function, is_library, is_of_type, is_open, unwrapped
from .packages import Namespace, is_users, package_of


@dataclass
class Bound:
    """One function object of the binding."""

    function: Any
    namespace: Namespace
    """That of the module in whose names the expressions are written."""
    home: Any = None
    """Its library."""
    symbol: str | None = None
    library: str | None = None
    """An expression for its library."""
    paths: list[str] = field(default_factory=list)
    """Expressions for the object itself."""
    members: list[tuple[Any, str]] = field(default_factory=list)
    """Each library of which it is an attribute, with the attribute's name."""
    lookup: Lookup | None = None

    def move_to(self, module: Namespace, holdings: Holdings) -> None:
        """Writes the expressions in that module's names, if it has any for the function."""
        owners = ((holdings.path(library, module), name) for library, name in self.members)
        paths = [attribute(path, name) for path, name in owners if path]
        paths += holdings.paths(self.function, module)
        if paths or not self.paths:
            self.namespace, self.paths = module, paths
            self.library = None if self.home is None else holdings.path(self.home, module)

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
        given = self.lookup.library if self.lookup else attributes(self.home).get("_name")
        return str(given), loaded

    def may_use_cuda(self) -> bool:
        """Nothing is known of a library that was unloaded. Another may have taken its place."""
        file = names_at(self.address)[0]
        try:
            handle = _ctypes.dlopen(file, os.RTLD_NOLOAD)
            if self.symbol and _ctypes.dlsym(handle, self.symbol) != self.address:
                return True
        except OSError:
            return True
        return file in (SHIM_PATH, str(simulator.LIBRARY)) or bool(shim.cs_uses_cuda(handle))

    def is_named(self) -> bool:
        return self.is_cffi or "__name__" in attributes(self.function)

    def is_bare(self) -> bool:
        return self.declared.argtypes is None and self.declared.restype is ctypes.c_int

    def is_only_an_address(self) -> bool:
        """ctypes.cast leaves its source among the objects that the source keeps alive."""
        function = self.function
        return self.is_bare() and any(x is function for x in (function._objects or {}).values())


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


def functions_of(holdings: Holdings, exports: Exports, names: Iterable[str]) -> list[Bound]:
    """Those that are held, and every living one of a held library. `names` are symbols to try."""
    libraries: dict[int, Namespace] = {}
    bound: dict[int, Bound] = {}
    for value, module in holdings.found:
        if is_library(value):
            libraries[id(value)] = module
            for name, member in exports.members(value).items():
                if is_function(member := unwrapped(member)):
                    found = bound.setdefault(id(member), Bound(member, module, value, name))
                    found.members.append((value, name))
        else:
            bound.setdefault(id(value), Bound(value, module))
    for value in living_functions():
        if id(_library_of(value)) in libraries:
            bound.setdefault(id(value), Bound(value, libraries[id(_library_of(value))]))

    functions = [x for x in bound.values() if x.is_cffi or not _is_callback(x.function)]
    nameless = [x for x in functions if not x.is_named()]
    homes = [*(x for x, _ in holdings.found), *(_library_of(x.function) for x in nameless)]
    opened = filter(is_open, {id(x): x for x in homes if is_of_type(x, ctypes.CDLL)}.values())
    symbols = _symbols(list(opened), names) if nameless else {}
    for x in functions:
        if not x.is_cffi:
            x.home, x.symbol = _library_of(x.function), attributes(x.function).get("__name__")
        if not x.is_named():
            candidates = {*symbols.get(x.address, ())} or {*filter(None, names_at(x.address)[1:])}
            x.symbol = candidates.pop() if len(candidates) == 1 else None
        x.move_to(x.namespace, holdings)
    return functions


def with_lookups(held: list[Bound], lookups: Lookups, modules: Sequence[Namespace]) -> list[Bound]:
    """Without what a framework has bound, and with what the modules have bound but do not hold."""
    by_name, packages = {x.get("__name__"): x for x in modules}, set(map(package_of, modules))
    functions: dict[object, Bound] = {}
    for bound in sorted(held, key=lambda x: not x.paths):
        bound.lookup = lookup = lookups.of(bound.function)
        if lookup and not is_users(lookup.module) and lookup.module.split(".")[0] not in packages:
            continue
        is_repeat = lookup and functions.setdefault(lookup.key, bound) is not bound
        # Each function that has an expression needs its own line of the correction.
        if not lookup or (is_repeat and bound.paths):
            functions[id(bound)] = bound
    for lookup in lookups.all():
        if lookup.module in by_name:
            copy = Bound(lookup.copy, by_name[lookup.module], symbol=lookup.symbol, lookup=lookup)
            functions.setdefault(lookup.key, copy)
    return list(functions.values())
