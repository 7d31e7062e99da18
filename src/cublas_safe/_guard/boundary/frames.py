"""The variables of the calling frames. Looking at them runs none of the program's code."""

import array
import contextlib
import ctypes
import dis
import functools
import inspect
import itertools
import re
import sys
import weakref
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any

from ..._native import boundary
from ..._report.text import user_frame

_FRAMES = 6
_LONGEST_CONTAINER = 64
_PROTOCOLS = ("__cuda_array_interface__", "__array_interface__", "data_ptr")
BUFFERS = (ctypes.Array, bytearray, array.array)
_CONTAINERS = {"list": list, "tuple": tuple, "dict": dict}
_HOLD_NO_ARRAYS = {
    id(kind) for kind in (int, float, str, bool, type(None), type, ModuleType, FunctionType)
}
"""Most variables are of these types, and are passed over at once."""
_natures: dict[int, tuple[str, tuple[str, ...], object]] = {}
_REINTERPRETS = {"view", "view_as_real", "view_as_complex", "frombuffer", "as_strided"}
_TAKES_ADDRESS = re.compile("ptr|pointer|addr|^ctypes$|^data$")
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
            ("_pytest.", "runpy")
        ):
            return
        yield frame
        frame = frame.f_back


def makes_passing_view() -> bool:
    """Whether a caller reinterprets an array to pass it. No variable then holds what it passes."""
    frames = (x for x in _calling_frames() if not _REINTERPRETS.isdisjoint(x.f_code.co_names))
    return any(_reinterprets(frame.f_code, frame.f_lasti) for frame in frames)


@functools.lru_cache(maxsize=256)
def _reinterprets(code: CodeType, offset: int) -> bool:
    """Within the call at that offset, or on a line that takes an address."""
    views, addresses, call = set(), set(), range(0)
    for step in dis.get_instructions(code):
        first, last, *_ = step.positions or (None, None)
        if step.offset <= offset and first and last:
            call = range(first, last + 1)
        if step.opcode in dis.hasname or step.opcode in (*dis.haslocal, *dis.hasfree):
            if step.argval in _REINTERPRETS and step.opname.startswith("LOAD"):
                views.add(last)
            elif _TAKES_ADDRESS.search(str(step.argval)):
                addresses.add(last)
    return not views.isdisjoint({*call, *addresses})


def _nature(kind: type) -> tuple[str, tuple[str, ...], object]:
    """The cache must not keep a class alive: its methods hold their module's variables."""
    if (known := _natures.get(key := id(kind))) is None:
        forget = functools.partial(_natures.pop, key)
        known = _natures[key] = *_judge(kind), weakref.ref(kind, forget)
    return known


def _members(kind: type) -> dict[str, Any]:
    """Read without the class's __getattr__, or its metaclass's."""
    bases = reversed(type.__dict__["__mro__"].__get__(kind))
    tables = (type.__dict__["__dict__"].__get__(base) for base in bases)
    return {name: member for table in tables for name, member in table.items()}


def _judge(kind: type) -> tuple[str, tuple[str, ...]]:
    """What its objects are, and the names of their slots."""
    members = _members(kind)
    if issubclass(kind, type | ModuleType | FunctionType):
        return "other", ()
    if issubclass(kind, BUFFERS) or any(name in members for name in _PROTOCOLS):
        return "array", ()
    for nature, container in _CONTAINERS.items():
        if issubclass(kind, container):
            return nature, ()
    described = members.items() if "__slots__" in members else ()
    slots = tuple(name for name, member in described if type(member) is MemberDescriptorType)
    return "instance" if slots or "__dict__" in members else "other", slots


def _parts(value: Any) -> tuple[str, list[tuple[Any, Any]]]:
    """The format of a part's name, and the parts. A subclass's own methods are not called."""
    nature, slots, _ = _nature(type(value))
    if nature == "instance":
        attributes = boundary.attributes_of(value)
        few = attributes is not None and dict.__len__(attributes) <= _LONGEST_CONTAINER
        parts = list(dict.items(attributes)) if few else []
        for name in slots:
            with contextlib.suppress(AttributeError):  # it is unset
                parts.append((name, object.__getattribute__(value, name)))
        return "{}.{}", parts
    base: Any = _CONTAINERS.get(nature)
    if not base or base.__len__(value) > _LONGEST_CONTAINER:
        return "", []
    return "{}[{!r}]", list(dict.items(value) if base is dict else enumerate(base.__iter__(value)))


def is_array(value: object) -> bool:
    nature = _nature(type(value))[0]
    if nature != "instance":
        return nature == "array"
    attributes = boundary.attributes_of(value)
    return attributes is not None and dict.__contains__(attributes, "__cuda_array_interface__")


def holds_only_host_values(value: object) -> bool:
    """Whether nothing among its attributes could be device memory, or the address of any."""
    attributes = boundary.attributes_of(value)
    return bool(attributes) and all(map(_is_host_value, dict.values(attributes)))


def _is_host_value(value: Any) -> bool:
    kind, np = type(value), sys.modules["numpy"]
    if kind is tuple:
        return all(map(_is_host_value, value))
    if kind is int or kind is ctypes.c_void_p:
        return (value if kind is int else value.value or 0) < 1 << 32
    return id(kind) in _HOLD_NO_ARRAYS or issubclass(kind, np.ndarray | np.dtype | ctypes.CDLL)


def _arrays_in(name: str, value: Any, depth: int) -> Iterator[tuple[str, Any]]:
    if is_array(value):
        yield name, value
    elif depth:
        spelling, parts = _parts(value)
        for key, part in parts:
            if id(type(part)) in _HOLD_NO_ARRAYS or not (type(key) is str or type(key) is int):
                continue
            if depth > 1 or is_array(part):
                yield from _arrays_in(spelling.format(name, key), part, depth - 1)


def nearby_arrays() -> list[tuple[str, Any]]:
    """With their names, innermost first: variables, and their items and attributes."""
    frames = list(_calling_frames())
    scopes = [variables_of(frame) for frame in frames]
    modules = {id(frame.f_globals): frame.f_globals for frame in frames}
    found: dict[int, tuple[str, Any]] = {}
    for variables in (*scopes, *modules.values()):
        for name, value in list(dict.items(variables)):
            if id(type(value)) in _HOLD_NO_ARRAYS or type(name) is not str or name[:2] == "__":
                continue
            # A method's arrays often lie in a list or an object that `self` holds.
            for path, x in _arrays_in(name, value, 2 if name == "self" else 1):
                # pytest's `assert` keeps its parts in variables that nobody has written.
                if not found.get(id(x), ("",))[0]:
                    found[id(x)] = path if name.isidentifier() else "", x
    return list(found.values())
