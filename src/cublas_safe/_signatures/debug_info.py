"""What a library's debug information says: a function's prototype, and a call's line."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
import traceback
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .._cache import remember
from .._report.messages.gaps import UNREAD_DEBUG_INFO
from .debug_sections import Unreadable, read_sections

if TYPE_CHECKING:
    from .debug_entries import Entries
    from .debug_lines import Lines, Located
    from .description import Prototype

_HEADER_BYTES = 1024
"""The start of a loaded library, which holds its layout and its build id."""


class _Place(ctypes.Structure):
    """dladdr's Dl_info."""

    _fields_ = (
        ("file", ctypes.c_char_p),
        ("base", ctypes.c_size_t),
        ("symbol", ctypes.c_char_p),
        ("start", ctypes.c_size_t),
    )


@dataclass
class _Library:
    name: str
    base: int
    sections: dict[str, bytes] | None = None
    """None until they are read, and empty if there is nothing more to be learnt."""
    idle: list[Entries] = field(default_factory=list)
    """A search takes one out. So threads, forks and finalizers need no lock."""
    prototypes: dict[tuple[str, int], Prototype | None] = field(default_factory=dict)


_libraries: dict[tuple[bytes, int, bytes], _Library] = {}
_idle_lines: dict[tuple[str, int], Lines] = {}
_gaps: dict[str, None] = {}
_dladdr = ctypes.pythonapi["dladdr"]


def debug_info_gaps() -> list[str]:
    return list(_gaps)


def compiled_prototype(function: Any) -> Prototype | None:
    """For a ctypes function that was fetched by its name."""
    name, address = vars(function).get("__name__"), ctypes.c_void_p.from_buffer(function).value
    return prototype_at(name, address) if isinstance(name, str) and address else None


def prototype_at(name: str, address: int) -> Prototype | None:
    """For the function with this symbol and address."""
    if not (library := _library_at(address)):
        return None
    wanted = name, address - library.base
    if wanted not in library.prototypes:
        library.prototypes[wanted] = _search(library, *wanted)
    return library.prototypes[wanted]


def names_at(address: int) -> tuple[str, str | None]:
    """The loader's names for the library, and for the exported function that starts there."""
    place = _Place()
    _dladdr(ctypes.c_void_p(address), ctypes.byref(place))
    is_named = place.symbol and place.start == address
    return os.fsdecode(place.file or b""), os.fsdecode(place.symbol) if is_named else None


def locate(file: str, returns: tuple[int, ...], kernel: str) -> Located:
    """For return addresses in a library's file. With no line tables, nothing is known."""
    try:
        return _locate(file, os.stat(file).st_mtime_ns, returns, kernel)
    except OSError:
        return None, ()


@functools.lru_cache(1024)
def _locate(file: str, changed: int, returns: tuple[int, ...], kernel: str) -> Located:
    try:
        if not (lines := _idle_lines.pop((file, changed), None)):
            with open(file, "rb") as opened:
                if not (sections := read_sections(opened, with_lines=True)):
                    return None, ()
            from .debug_lines import Lines

            lines = Lines(sections)
        located = lines.locate(returns, kernel)
        remember(_idle_lines, (file, changed), lines, most=4)
        return located
    except Exception as error:
        if _came_from_the_program(error):
            raise
        return None, ()


def _library_at(address: int) -> _Library | None:
    place = _Place()
    if not _dladdr(ctypes.c_void_p(address), ctypes.byref(place)):
        return None
    # Another build may be loaded later, with the same name and at the same address.
    key = place.file, place.base, ctypes.string_at(place.base, _HEADER_BYTES)
    return _libraries.setdefault(key, _Library(os.fsdecode(place.file), place.base))


def _sections_at(base: int) -> dict[str, bytes]:
    """The loader's name for a file may be relative, or may by now belong to a newer build."""
    try:
        with open("/proc/self/maps", "rb") as maps:
            line = next(x for x in maps if int(x.partition(b"-")[0], 16) == base)
        with open(line.rstrip(b"\n").split(maxsplit=5)[-1], "rb") as file:
            return read_sections(file)
    except (FileNotFoundError, PermissionError):  # the path of a removed file ends in "(deleted)"
        return {}


def _came_from_the_program(error: Exception) -> bool:
    """Only a signal's handler, such as one that ends a timeout, brings its code here."""
    readers = {"cublas_safe", "elftools", *sys.stdlib_module_names}
    modules = (x.f_globals.get("__name__") for x, _ in traceback.walk_tb(error.__traceback__))
    return any(str(name).partition(".")[0] not in readers for name in modules)


def _search(library: _Library, name: str, address: int) -> Prototype | None:
    try:
        if library.sections is None:
            library.sections = _sections_at(library.base)
        if not (sections := library.sections):
            return None
        from .debug_entries import Entries
        from .debug_types import prototype_of

        entries = library.idle.pop() if library.idle else Entries(sections)
        entry = entries.find(os.fsencode(name), address)
        prototype = prototype_of(entry) if entry else None
        library.idle.append(entries)
        return prototype
    except Exception as error:  # pyelftools meets damage with whatever exception it leads to
        if _came_from_the_program(error):
            raise
        library.sections, library.idle = {}, []
        state = error if isinstance(error, Unreadable) else f"is damaged ({type(error).__name__})"
        _gaps[UNREAD_DEBUG_INFO.format(library.name, state)] = None
        return None
