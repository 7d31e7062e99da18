"""What a C function takes and returns, whichever source says so."""

import ctypes
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from .._contracts.abi import ctypes_type, element_of, slot_of, target_type
from .._report.errors import UsageError

if TYPE_CHECKING:
    from .._contracts.routine import Routine

UNKNOWN = object()
"""In place of a type that could not be worked out. It agrees with every other."""

INTEGERS = {1: ctypes.c_int8, 2: ctypes.c_int16, 4: ctypes.c_int32, 8: ctypes.c_int64}
MOST_MEMBERS = 20_000
_member_counts: weakref.WeakKeyDictionary[type, int] = weakref.WeakKeyDictionary()


class UnknownStructure(ctypes.Structure):
    """Behind a pointer, in place of a type whose layout is not known."""


class Parameter(NamedTuple):
    name: str
    type: Any
    """A ctypes type, UNKNOWN, None for a void result, or an entry of wrap's `signatures`."""
    spelling: str = ""
    """The type as its source writes it."""
    elements: str | None = None
    """What it points at: a dtype's name such as "float32", or "pointers". None if any will do."""
    may_write: bool = False
    """It is a pointer to something that is not const."""

    @property
    def has_unknown_structure(self) -> bool:
        return self.type is ctypes.POINTER(UnknownStructure)


class Prototype(NamedTuple):
    parameters: tuple[Parameter, ...]
    result: Parameter
    source: str
    """Where this comes from, as a finding names it: "the debug information", a header's name."""
    variadic: bool = False
    unspecified: bool = False
    """Declared with `()`, which in C says nothing of the parameters."""
    doubts: tuple[str, ...] = ()
    routine: "Routine | None" = None
    """The row of the contract table, for one of NVIDIA's functions."""

    @property
    def names(self) -> list[str]:
        return [x.name for x in self.parameters]

    @property
    def unknown(self) -> list[Parameter]:
        return [x for x in (*self.parameters, self.result) if x.type is UNKNOWN]


def pointer_to(target: Any) -> Any:
    """Its target is kept only where a binding may give C too small a place to write."""
    if target is UNKNOWN or slot_of(target).kind == "struct":
        return ctypes.POINTER(UnknownStructure if target is UNKNOWN else target)
    if slot_of(target).kind == "pointer" and not issubclass(target, ctypes.Array):
        return ctypes.POINTER(ctypes.c_void_p)
    return ctypes.POINTER(target) if slot_of(target) == ("integer", 8) else ctypes.c_void_p


def structure(
    name: str,
    fields: Sequence[tuple[str, Any]],
    is_union: bool,
    layout: tuple[list[int], int] | None = None,
) -> Any:
    """UNKNOWN unless ctypes can lay it out. `layout` has the real offsets and size, if known."""
    if not fields or any(x in (UNKNOWN, None) or not ctypes.sizeof(x) for _, x in fields):
        return UNKNOWN
    # ctypes writes out a description of every member of every member, which can double each level.
    count = sum(_member_counts.get(element_of(x), 1) for _, x in fields)
    if count > MOST_MEMBERS:
        raise UsageError(
            f"{name} has more than {MOST_MEMBERS:,} members, with those of its members"
        )
    named = [(member or f"_{index}", x) for index, (member, x) in enumerate(fields)]
    kind = type(name, (ctypes.Union if is_union else ctypes.Structure,), {"_fields_": named})
    _member_counts[kind] = count
    found = ([getattr(kind, member).offset for member, _ in named], ctypes.sizeof(kind))
    return kind if layout in (None, found) else UNKNOWN


def _from_spelling(name: str, spelling: str) -> Parameter:
    if spelling.endswith("*") and ctypes_type(spelling) is ctypes.c_void_p:
        target = target_type(spelling)
        is_structure = target is None and "void" not in spelling
        elements = {ctypes.c_float: "float32", ctypes.c_double: "float64"}.get(target)
        return Parameter(name, pointer_to(UNKNOWN if is_structure else target), spelling, elements)
    return Parameter(name, ctypes_type(spelling), spelling)


def from_table(name: str) -> Prototype | None:
    """For one of NVIDIA's functions."""
    if not name.startswith(("cu", "__cu", "nccl")):
        return None
    from .._contracts.table import PROTOTYPES  # large, and of no use for any other library

    if (routine := PROTOTYPES.get(name)) is None:
        return None
    parameters = tuple(_from_spelling(*item) for item in routine.parameters.items())
    result = _from_spelling("return", routine.returns)
    return Prototype(parameters, result, "NVIDIA's header", routine=routine)
