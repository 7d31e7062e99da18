"""Finds the variable that holds an array, to name it in a finding that has already been made.

No verdict depends on this, and it runs none of the program's code.
"""

import contextlib
import ctypes
import dis
import functools
import inspect
import itertools
import sys
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any

from ..._arrays.notes import note_of
from ..._native import boundary, notes
from ..._report.array_notes import ArrayNote, Namer, read_note
from ..._report.text import user_frame

_FRAMES = 6
_LONGEST_CONTAINER = 64
_HOLD_NO_ARRAYS = (int, float, str, type(None), type, ModuleType, FunctionType, ctypes.CDLL)
_LOCALS_ARE_COPIED = sys.version_info < (3, 13)
"""Asking a function's frame for its variables fills the dictionary that its locals() gives."""
_USES_LOCALS = {"locals", "vars", "exec", "eval"}
_WRITE_BACK = ctypes.PYFUNCTYPE(None, ctypes.py_object, ctypes.c_int)


@functools.lru_cache(maxsize=256)
def _uses_locals(code: CodeType) -> bool:
    """As opposed to calling `model.eval()` or `vars(options)`."""
    return any(
        step.opname == "LOAD_GLOBAL"
        and step.argval in _USES_LOCALS
        and (step.argval != "vars" or following.opname.endswith("CALL"))
        for step, following in itertools.pairwise(dis.get_instructions(code))
    )


def variables_of(frame: FrameType) -> dict[str, Any]:
    """Those of a function. The namespace of any other code may be a mapping of the program's."""
    code = frame.f_code
    if not code.co_flags & inspect.CO_OPTIMIZED:
        return {}
    if not _LOCALS_ARE_COPIED:
        return dict(frame.f_locals)
    if not _USES_LOCALS.isdisjoint(code.co_names) and _uses_locals(code):
        return {}
    snapshot = frame.f_locals
    variables = dict(snapshot)
    # The frame keeps this copy, which would keep its arrays alive after a `del`. The three
    # references are the frame's, ours and that of the call below.
    if sys.getrefcount(snapshot) == 3:
        for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            snapshot.pop(name, None)
        # Otherwise a trace function that is running would unbind them all when it returns.
        if sys.gettrace() or sys.getprofile():
            _WRITE_BACK(("PyFrame_LocalsToFast", ctypes.pythonapi))(frame, 0)
    return variables


def _calling_frames() -> Iterator[FrameType]:
    frame = user_frame()
    for _ in range(_FRAMES):
        if not frame or str(dict.get(frame.f_globals, "__name__")).startswith(
            ("_pytest.", "runpy", "IPython.core.")
        ):
            return
        yield frame
        frame = frame.f_back


def _attributes(value: Any) -> dict[Any, Any]:
    """Those in its slots and its dictionary. No __getattr__ is asked, nor any property."""
    found = {}
    for base in type.__dict__["__mro__"].__get__(type(value)):
        members = type.__dict__["__dict__"].__get__(base)
        for name, member in members.items() if "__slots__" in members else ():
            if type(member) is MemberDescriptorType:
                with contextlib.suppress(AttributeError):  # it is unset
                    found[name] = member.__get__(value)
    return found | dict(dict.items(boundary.attributes_of(value) or {}))


def _described(value: Any, attributes: dict[Any, Any]) -> ArrayNote | None:
    """Our own arrays keep their note, and many bindings' arrays keep their interface."""
    kind = type(value)
    if kind is getattr(sys.modules.get("cublas_safe._calls.array"), "DeviceArray", None):
        return read_note(value._as_note())
    interface = attributes.get("__cuda_array_interface__")
    if type(interface) is not dict or "numpy" not in sys.modules:
        return read_note(notes.describe(value))
    from ..._arrays.interface import read_interface

    try:
        return read_note(note_of(read_interface(value, interface)))
    except TypeError:
        return None


def _arrays_in(name: str, value: Any, depth: int) -> Iterator[tuple[str, ArrayNote]]:
    kind = type(value)
    if issubclass(kind, _HOLD_NO_ARRAYS):
        return
    base: Any = next((x for x in (list, tuple, dict) if issubclass(kind, x)), None)
    parts = {} if base else _attributes(value)
    if note := _described(value, parts):
        yield name, note
    elif depth and (base.__len__(value) if base else len(parts)) <= _LONGEST_CONTAINER:
        if base:  # a subclass's own methods are not called
            parts = dict(dict.items(value) if base is dict else enumerate(base.__iter__(value)))
        for key, part in parts.items():
            if type(key) is str or type(key) is int:
                yield from _arrays_in(
                    f"{name}[{key!r}]" if base else f"{name}.{key}", part, depth - 1
                )


def _named_arrays() -> Iterator[tuple[str, ArrayNote]]:
    """The innermost first: variables, and their items and attributes."""
    frames = list(_calling_frames())
    modules = {id(frame.f_globals): frame.f_globals for frame in frames}
    for variables in (*map(variables_of, frames), *modules.values()):
        for name, value in list(dict.items(variables)):
            # pytest's `assert` keeps its parts in variables that nobody has written.
            if type(name) is str and name.isidentifier() and name[:2] != "__":
                # A method's arrays often lie in a list or an object that `self` holds.
                yield from _arrays_in(name, value, 2 if name == "self" else 1)


def namer() -> Namer:
    """It looks at the callers' variables once, when it is first asked."""
    arrays = functools.cache(lambda: list(_named_arrays()))

    def name(address: int, note: ArrayNote | None) -> str | None:
        holders = [
            x for x in arrays() if address in x[1].bounds and (not note or note.is_same_view(x[1]))
        ]
        # IPython keeps each cell's result under names such as _ and Out[3].
        best = min(
            holders,
            key=lambda x: (x[1].address != address, x[0].startswith(("_", "Out["))),
            default=None,
        )
        return best and f"{best[0]}, {best[1]}"

    return name
