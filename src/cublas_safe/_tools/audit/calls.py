"""Judges the calls that a binding's source makes."""

import ctypes
from collections.abc import Iterator, Sequence
from typing import Any

from ..._contracts.abi import interchangeable, narrow_target, slot_of
from ..._report.text import counted, listing
from ..._signatures.description import UNKNOWN, Parameter, Prototype
from .compare import Mismatch, contrast, is_wide
from .expressions import SmallInteger
from .sources import Call


def count_fault(call: Call, others: Sequence[Call], prototype: Prototype) -> Mismatch | None:
    if call.arguments is None or prototype.unspecified:
        return None
    given, due = len(call.arguments), len(prototype.parameters)
    if given == due or (given > due and prototype.variadic):
        return None
    # Beside a right call, one under an `if` may be meant for another version of the library.
    versioned = call.is_conditional and any(
        x.arguments is not None and len(x.arguments) == due for x in others
    )
    takes = "at least " * prototype.variadic + counted(due, "argument")
    message = f"it takes {takes}, but the call has {given}"
    return Mismatch(None, message, "error" if given < due and not versioned else "warning")


def is_as_declared(call: Call, argtypes: Any) -> bool:
    """Then a wrong count is reported once, for the argtypes."""
    return argtypes is not None and len(call.arguments or ()) == len(argtypes)


def given(call: Call, prototype: Prototype) -> list[tuple[Any, Parameter]]:
    """Each parameter with the type that it gets, which is unknown if the count is wrong."""
    kinds, due = call.arguments or (), len(prototype.parameters)
    if len(kinds) < due or (len(kinds) > due and not prototype.variadic):
        kinds = (UNKNOWN,) * due
    return list(zip(kinds, prototype.parameters, strict=False))


def is_wrapped(kind: Any) -> bool:
    return slot_of(kind).kind != "unknown"


def undeclared_faults(call: Call, prototype: Prototype) -> Iterator[Mismatch]:
    """With no argtypes, ctypes passes a Python integer as a C int, and refuses a float."""
    cut, shortened = [], []
    for kind, real in given(call, prototype):
        due = slot_of(real.type)
        if kind is int and due.kind == "pointer":
            cut.append(real.name)
        elif kind is int and due == ("integer", 8):
            shortened.append(real.name)
        elif kind is float or (kind in (int, SmallInteger) and due.kind == "float"):
            wrong = "refuses a Python float" if kind is float else "passes an int for a float"
            yield Mismatch(real.name, f"it has no argtypes, so ctypes {wrong} as {real.name}")
        elif is_wrapped(kind) and not _arrives(kind, real.type):
            yield Mismatch(real.name, f"{real.name} is given {contrast(kind, real.type, 'takes')}")
    if cut:
        message = f"it has no argtypes, so the address given as {listing(cut)} is cut to 32 bits"
        yield Mismatch(cut[0], message)
    elif shortened:
        message = (
            f"it has no argtypes, so the number given as {listing(shortened)} is cut to 32 bits"
        )
        yield Mismatch(shortened[0], message, "warning")


def _arrives(kind: Any, real: Any) -> bool:
    """An integer of another width is widened or cut in its register, and small values survive."""
    return interchangeable(kind, real) or slot_of(kind).kind == slot_of(real).kind == "integer"


def narrow_faults(call: Call, argtypes: Any, prototype: Prototype) -> Iterator[Mismatch]:
    """byref(c_int()) where C uses 8 bytes, unless the argtypes are reported for the same."""
    for index, (kind, real) in enumerate(given(call, prototype)):
        declared = argtypes[index] if index < len(argtypes or ()) else ctypes.c_void_p
        if narrow_target(kind, real.type) and not narrow_target(declared, real.type):
            yield Mismatch(real.name, f"{real.name} is given {contrast(kind, real.type, 'takes')}")


def wide_arguments(calls: Sequence[Call], prototype: Prototype) -> list[Any]:
    """The types that are given where a C int will not do."""
    return [kind for x in calls for kind, real in given(x, prototype) if is_wide(real.type)]
