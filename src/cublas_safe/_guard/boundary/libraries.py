"""Finds the ctypes libraries that use CUDA, and the functions that were fetched before the hooks.

Each CDLL has a function class of its own. Its __call__ is set, so the library, its functions and
their types stay the same objects, and no other library is touched.
"""

import ctypes
import functools
import gc
import sys
from collections.abc import Iterable
from typing import Any

from ..._contracts.abi import CTYPES_FUNCTION, is_cffi_library
from ..._native import boundary, ffi, lib
from .variables import variables_of

_CFFI_ADDRESS = 3 * ctypes.sizeof(ctypes.c_void_p)
"""Where a cffi function keeps its address: after the object's header and its type."""


def watch_libraries(call: object) -> None:
    """Give `call` to each library that uses CUDA, now and as more are loaded."""
    load = ctypes.CDLL.__init__

    def watch(library: Any) -> None:
        state = vars(library)
        # The program's own handle, CDLL(None), finds the functions of many libraries.
        is_open = state.get("_name") and boundary.is_open_handle(state.get("_handle"))
        if is_open and lib.cs_uses_cuda(state["_handle"]):
            boundary.note_new_library()
            # A subclass may have put a class with a __call__ of its own on top of the library's.
            for kind in state.get("_FuncPtr", object).__mro__:
                if kind.__base__ is CTYPES_FUNCTION and "__call__" not in vars(kind):
                    kind.__call__, kind._cublas_safe_library = call, str(state["_name"])

    @functools.wraps(load)
    def load_and_watch(library: Any, /, *arguments: Any, **named: Any) -> None:
        load(library, *arguments, **named)
        watch(library)

    ctypes.CDLL.__init__ = load_and_watch  # type: ignore[method-assign, assignment]
    classes = [x for x in CTYPES_FUNCTION.__subclasses__() if x.__name__ == "_FuncPtr"]
    if classes != [ctypes.pythonapi._FuncPtr]:
        for thing in _all_objects():
            # type(), since isinstance() would wake lazy proxies.
            if issubclass(type(thing), ctypes.CDLL):
                watch(thing)


def repair_functions() -> None:
    """ctypes and cffi keep the addresses that they looked up on the heap, where the shim cannot."""
    for thing in _all_objects():
        # A function that lies in other memory (in_dll, a structure's field) is not ours to write.
        if issubclass(type(thing), CTYPES_FUNCTION) and thing._b_needsfree_:
            _repair(ctypes.addressof(thing))
        elif is_cffi_library(thing):
            for function in _cffi_functions(thing):
                stored = ctypes.c_void_p.from_address(id(function) + _CFFI_ADDRESS)
                if stored.value == int(ffi.cast("uintptr_t", function)):
                    _repair(ctypes.addressof(stored))


def _repair(place: int) -> None:
    slot = ctypes.c_void_p.from_address(place)
    slot.value = lib.cs_hooked(slot.value or 0)


def _cffi_functions(library: object) -> list[Any]:
    """Those that were fetched already. Asking the library for its attributes would fetch all."""
    held = gc.get_referents(library)
    held += [x for cache in held if type(cache) is dict for x in cache.values()]
    return [x for x in held if type(x) is ffi.CData and ffi.typeof(x).kind == "function"]


def _all_objects() -> Iterable[Any]:
    """The collector does not list what gc.freeze() has frozen; that is reached from the roots."""
    listed = gc.get_objects()
    if not gc.get_freeze_count() or any(thing is sys.modules for thing in listed):
        return listed
    waiting = [*listed, sys.modules]
    for frame in sys._current_frames().values():
        while frame:
            waiting += variables_of(frame).values()
            frame = frame.f_back  # type: ignore[assignment]
    found: dict[int, Any] = {}
    while waiting:
        if gc.is_tracked(thing := waiting.pop()) and id(thing) not in found:
            found[id(thing)] = thing
            waiting += gc.get_referents(thing)
    return found.values()
