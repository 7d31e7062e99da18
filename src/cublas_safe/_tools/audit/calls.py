"""Hands a binding's argtypes, and the calls in its source, to the comparer."""

from collections.abc import Sequence
from typing import Any

from ..._contracts.abi import slot_of, target_of
from ..._report.messages import prototypes as words
from ..._report.messages.prototypes import Fault
from ..._signatures.compare import Argument, Mismatch, View, compare, compare_count
from ..._signatures.description import UNKNOWN, Parameter, Prototype
from .expressions import SmallInteger
from .sources import Call

NARROW = (Fault.NARROW_FOR_HANDLE, Fault.NARROW_TARGET)
_CUT = {Fault.PLAIN_INT_FOR_POINTER: "address", Fault.PLAIN_INT_FOR_INT64: "number"}


def argtypes_faults(argtypes: Any, prototype: Prototype) -> list[Mismatch]:
    """Those that differ only in the parameter's name are made one."""
    arguments = [Argument(x, target=target_of(x)) for x in argtypes]
    alike: dict[str, list[Mismatch]] = {}
    for fault in compare(prototype, arguments, View.ARGTYPES):
        alike.setdefault(fault.message.removeprefix(fault.argument or ""), []).append(fault)
    return [
        first._replace(also=tuple(x.argument or "" for x in others))
        for first, *others in alike.values()
    ]


def call_faults(call: Call, argtypes: Any, prototype: Prototype) -> list[Mismatch]:
    """The faults of its arguments. With argtypes, all that is left is what they point at."""
    arguments = []
    for kind, real in given(call, prototype):
        if kind is SmallInteger:
            kind = int if slot_of(real.type).kind == "float" else UNKNOWN
        arguments.append(Argument(None if argtypes is None else UNKNOWN, kind, target_of(kind)))
    faults = compare(prototype, arguments, View.SOURCE)
    whole = [x for x in faults if x.fault not in _CUT]
    for fault, what in _CUT.items():
        if cut := [x for x in faults if x.fault is fault]:
            message = words.cut_to_int(what, [x.argument or "" for x in cut])
            return [*whole, cut[0]._replace(message=message)]
    return whole


def count_fault(call: Call, others: Sequence[Call], prototype: Prototype) -> Mismatch | None:
    if call.arguments is None:
        return None
    fault = compare_count(prototype, len(call.arguments), View.SOURCE)
    # Beside a right call, one under an `if` may be meant for another version of the library.
    is_versioned = call.is_conditional and any(
        x.arguments is not None and len(x.arguments) == len(prototype.parameters) for x in others
    )
    return fault._replace(severity="warning") if fault and is_versioned else fault


def is_as_declared(call: Call, argtypes: Any) -> bool:
    """Then a wrong count is reported once, for the argtypes."""
    return argtypes is not None and len(call.arguments or ()) == len(argtypes)


def given(call: Call, prototype: Prototype) -> list[tuple[Any, Parameter]]:
    """Each parameter with the type that it gets, which is unknown if the count is wrong."""
    kinds = call.arguments or ()
    if compare_count(prototype, len(kinds), View.SOURCE):
        kinds = (UNKNOWN,) * len(prototype.parameters)
    return list(zip(kinds, prototype.parameters, strict=False))


def is_wrapped(kind: Any) -> bool:
    return slot_of(kind).kind != "unknown"


def is_wide(real: Parameter) -> bool:
    """Whether the C int that ctypes makes of a Python number will not do."""
    return slot_of(real.type).kind == "float" or slot_of(real.type).size > 4


def wide_arguments(calls: Sequence[Call], prototype: Prototype) -> list[Any]:
    """The types that are given where a C int will not do."""
    return [kind for x in calls for kind, real in given(x, prototype) if is_wide(real)]
