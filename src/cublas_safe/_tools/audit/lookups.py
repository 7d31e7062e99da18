"""Notes each foreign function that is looked up and declared from now on, and by which line.

It keeps a copy of each, which holds neither the library nor an object of the program.
"""

import contextlib
import ctypes
import functools
import sys
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..._contracts.abi import CTYPES_FUNCTION, slot_of
from ..._guard.after_import import AfterImport
from ..._native import ffi
from ..run.observe import hide_this_frame

_GO_BETWEENS = (
    "ctypes.",
    "cffi.",
    f"{__name__}.",
    "cublas_safe._guard.wrap.",
    "cublas_safe._signatures.argtypes.",
)
"""These modules look up and declare functions for their callers."""


class _Copy(CTYPES_FUNCTION):  # type: ignore[misc]
    _flags_, _restype_ = 0, ctypes.c_int


class _Converter:
    """Stands for an object of the program in argtypes, restype or errcheck."""

    __call__ = from_param = id


@dataclass
class Lookup:
    symbol: str
    library: str
    copy: Any
    module: str = ""
    """The last one to declare it, or else the one that looked it up."""
    lines: dict[str, tuple[str, int]] = field(default_factory=dict)
    """The file and line of its "lookup", and of the setting of its "argtypes" and "restype"."""

    @property
    def key(self) -> tuple[object, ...]:
        """The same for all that one piece of code binds in the same way, however often it runs."""
        kinds = (self.copy.argtypes or ()) if type(self.copy) is _Copy else ()
        return (self.symbol, self.library, *self.lines.values(), *map(slot_of, kinds))


class Lookups:
    def __init__(self) -> None:
        self.files: dict[str, str] = {}
        """For each module that has bound something."""
        self._living: dict[int, tuple[object, Lookup]] = {}
        self._dropped: dict[tuple[object, ...], Lookup] = {}
        # Each library has a class for its functions, and each prototype is one.
        self._classes = weakref.WeakSet([_Copy, ctypes.pythonapi._FuncPtr])
        for kind in CTYPES_FUNCTION.__subclasses__():
            self._watch_class(kind)
        _after(ctypes.CDLL, "__init__", lambda _, library, *__: self._watch_class(library._FuncPtr))
        _after(ctypes, "CFUNCTYPE", lambda kind, *_: self._watch_class(kind))
        if "cffi.api" in sys.modules:
            self._watch_cffi("", sys.modules["cffi.api"])
        else:
            sys.meta_path.insert(0, AfterImport({"cffi.api"}, self._watch_cffi))

    def of(self, function: Any) -> Lookup | None:
        return self._living.get(id(function), (None, None))[1]

    def all(self) -> list[Lookup]:
        return [*(x for _, x in self._living.copy().values()), *self._dropped.copy().values()]

    def _watch_class(self, kind: Any) -> None:
        if kind not in self._classes:
            self._classes.add(kind)
            if kind.__init__ is CTYPES_FUNCTION.__init__:  # it would now refuse its arguments
                kind.__init__ = lambda *_, **__: None
            _after(kind, "__init__", self._made)
            _after(kind, "__setattr__", self._declared)

    def _made(self, _: None, function: Any, source: Any = None, *flags: Any) -> None:
        if type(source) is tuple:  # a name and a library
            copy = _Copy(ctypes.c_void_p.from_buffer(function).value)
            copy.restype = _detached(function.restype)
            self._add(function, Lookup(source[0], str(source[1]._name), copy))
            if function.argtypes is not None:
                self._declared(None, function, "argtypes", function.argtypes)

    def _declared(self, _: None, function: Any, name: str, value: Any) -> None:
        if name in ("argtypes", "restype", "errcheck") and (lookup := self.of(function)):
            is_list = name == "argtypes" and value is not None
            setattr(lookup.copy, name, [*map(_detached, value)] if is_list else _detached(value))
            if name != "errcheck":
                self._note(lookup, name)

    def _watch_cffi(self, _: str, api: Any) -> None:
        def opened(library: Any, *_: Any) -> None:
            self._note(Lookup("", "", None), "lookup")  # its module counts from now on
            _after(type(library), "__getattr__", found)

        def found(value: Any, library: Any, name: str) -> None:
            if vars(library).get(name) is value and ffi.typeof(value).kind == "function":
                file = type(library).__name__.removeprefix("FFILibrary_")
                self._add(value, Lookup(name, file, ffi.cast(ffi.typeof(value), value)))

        _after(api.FFI, "dlopen", opened)

    def _add(self, function: Any, lookup: Lookup) -> None:
        def drop(_: object, key: int = id(function)) -> None:
            del self._living[key]
            with contextlib.suppress(Exception):  # Python may be shutting down
                self._dropped[lookup.key] = lookup

        self._note(lookup, "lookup")
        if not lookup.module.startswith(f"{__package__}."):  # an audit makes look-ups of its own
            self._living[id(function)] = weakref.ref(function, drop), lookup

    def _note(self, lookup: Lookup, step: str) -> None:
        frame = sys._getframe()
        while f"{frame.f_globals.get('__name__')}.".startswith(_GO_BETWEENS) and frame.f_back:
            frame = frame.f_back
        lookup.module = str(frame.f_globals.get("__name__"))
        lookup.lines[step] = frame.f_code.co_filename, frame.f_lineno
        self.files.setdefault(lookup.module, frame.f_code.co_filename)


def _detached(kind: Any) -> Any:
    is_plain = isinstance(kind, type) or slot_of(kind).kind != "unknown"
    return kind if is_plain else _Converter()


def _after(owner: Any, name: str, observer: Callable[..., None]) -> None:
    """From now on the observer gets the result of each call, and its positional arguments."""
    function = getattr(owner, name)

    @functools.wraps(function)
    def observed(*arguments: Any, **keywords: Any) -> Any:
        try:
            result = function(*arguments, **keywords)
        except BaseException as error:
            hide_this_frame(error)
            raise
        with contextlib.suppress(Exception):  # the program goes on as it would have
            observer(result, *arguments)
        return result

    setattr(owner, name, observed)
