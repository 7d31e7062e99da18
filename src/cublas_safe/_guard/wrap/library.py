"""The public wrap: a stand-in for a ctypes or cffi library."""

import ctypes
import functools
import os
import types
from collections.abc import Mapping
from typing import Any, Unpack, cast

from ..._contracts.abi import CTYPES_FUNCTION, is_cffi_library
from ..._native import ffi, lib
from ..._report.errors import UsageError
from ..._report.report import Report
from ..._report.text import a_type
from ..._signatures.argtypes import complete_from_table, from_signature, impose_signature
from ..scope import warn_of_misspellings
from ..settings import Settings, validate
from .function import FunctionWithRequirements, WrappedFunction
from .library_state import LibraryState


class WrappedLibrary:
    """Its own state has long names, so that it hides none of the library's."""

    _cublas_safe_library: Any
    _cublas_safe_state: LibraryState

    def __init__(self, library: Any, state: LibraryState) -> None:
        object.__setattr__(self, "_cublas_safe_library", library)
        object.__setattr__(self, "_cublas_safe_state", state)

    def __getattr__(self, name: str) -> Any:
        library = object.__getattribute__(self, "_cublas_safe_library")
        try:
            value = getattr(library, name)
        except AttributeError as error:
            if name.startswith("cu") and hasattr(library, f"{name}_v2"):
                error.add_note(f"NVIDIA's header renames it: the exported name is {name}_v2")
            raise
        wrapped = _wrap_function(value, name, self._cublas_safe_state)
        if wrapped is not value:  # a cffi variable must be read afresh each time
            object.__setattr__(self, name, wrapped)
        return wrapped

    def __getitem__(self, name: str) -> Any:
        return _wrap_function(self._cublas_safe_library[name], name, self._cublas_safe_state)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._cublas_safe_library, name, _unwrapped(value))
        self.__dict__.pop(name, None)

    def __delattr__(self, name: str) -> None:
        delattr(self._cublas_safe_library, name)
        self.__dict__.pop(name, None)

    def __dir__(self) -> list[str]:
        return dir(self._cublas_safe_library)

    # ffi.addressof and ffi.dlclose look for these two on the type.
    def __addressof__(self, name: str) -> Any:
        return self._cublas_safe_library.__addressof__(name)

    def __cffi_close__(self) -> None:
        self._cublas_safe_library.__cffi_close__()
        for name in [name for name, x in vars(self).items() if _unwrapped(x) is not x]:
            del vars(self)[name]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._cublas_safe_library)

    def __repr__(self) -> str:
        return f"<checked {self._cublas_safe_library!r}>"


def _unwrapped(value: Any) -> Any:
    return value._function if issubclass(type(value), WrappedFunction) else value


# The result is no cdata, so ffi.typeof must be asked of the original library's function.
def _wrap_function(value: Any, name: str, state: LibraryState) -> Any:
    prototype, address = state.signatures.get(name), 0
    if isinstance(value, CTYPES_FUNCTION):
        state.locate(address := ctypes.c_void_p.from_buffer(value).value or 0)
        if prototype:
            impose_signature(value, prototype)
        prototype = prototype or complete_from_table(value, name)
    elif isinstance(value, ffi.CData) and ffi.typeof(value).kind == "function":
        address = int(ffi.cast("uintptr_t", value))
        state.locate(address)
        if (thunk := lib.cs_hooked(address)) != address:  # cffi looked it up before the hooks
            value = ffi.cast(ffi.typeof(value), thunk)
    elif not isinstance(value, types.BuiltinFunctionType):  # a function of a compiled cffi module
        return value
    kind = FunctionWithRequirements if state.requirements else WrappedFunction
    return kind(value, address, name, state, prototype)


def wrap(
    library: Any,
    *,
    signatures: Mapping[str, Mapping[str, Any]] | None = None,
    **settings: Unpack[Settings],
) -> Any:
    """Check the CUDA calls that a library makes, with no rebuild.

    `library` is a path, a ctypes.CDLL or a cffi library, and the result stands in for it. If
    a call inside a function has an error, the function raises CheckError when it returns.
    `signatures` gives, for a function's name, its arguments' names and types in order, and its
    "return" type.
    """
    chosen = validate(settings)
    if not isinstance(signatures, Mapping | None):
        raise UsageError("signatures must be a dict from function names to signatures")
    declared = {name: from_signature(name, given) for name, given in (signatures or {}).items()}
    state = LibraryState(chosen, declared)
    if type(library) is WrappedLibrary:
        library = library._cublas_safe_library
    if isinstance(library, str | bytes | os.PathLike):
        path = os.fsdecode(library)
        # Path("./lib.so") loses its slash, without which dlopen would search the system instead.
        local = isinstance(library, os.PathLike) and os.path.exists(path)
        library = _load(os.path.abspath(path) if local else path, state)
    elif not isinstance(library, ctypes.CDLL) and not is_cffi_library(library):
        raise TypeError(
            f"wrap takes a path, a ctypes.CDLL or a cffi library, not {a_type(library)}"
        )
    state.library = str(library._name) if isinstance(library, ctypes.CDLL) else ""
    if missing := [name for name in declared if not hasattr(library, name)]:
        raise UsageError(f"signatures names {missing[0]}, which the library does not export")
    warn_of_misspellings(state.policy.ignore_matches())
    wrapped = WrappedLibrary(library, state)
    for name in declared:
        getattr(wrapped, name)  # sets its argtypes now, before the caller can set others
    if "json" in chosen:
        state.write_json_at_end(chosen["json"])
    return wrapped


def _load(path: str, state: LibraryState) -> ctypes.CDLL:
    """Its constructors are checked too."""
    try:
        # It is called as a wrapped function is, and has no arguments to check.
        load = WrappedFunction(functools.partial(ctypes.CDLL, path), 0, path, state, None)
        return cast(ctypes.CDLL, load())
    except OSError as error:
        if os.sep not in path and os.path.isfile(path):
            error.add_note(f"a bare name is searched for; for the file here, write ./{path}")
        raise


def report_of(library: Any) -> Report:
    """All that was checked and found so far in the calls to a wrapped library."""
    if type(library) is not WrappedLibrary:
        raise TypeError(f"report_of takes the result of wrap, not {a_type(library)}")
    return library._cublas_safe_state.report
