"""Holds the types of a call's arguments to NVIDIA's declaration of the function."""

import ctypes
import numbers
from collections.abc import Iterator, Sequence
from typing import Any

from .._contracts.abi import BYREF, converts_itself, interchangeable, slot_of, target_type
from .._contracts.table import PROTOTYPES
from .._report.finding import Finding
from .signature import Signature

_DROP_ARGTYPES = "remove the line that sets argtypes, and wrap will set the right ones"


def legacy_faults(name: str, signature: Signature, kinds: Sequence[type]) -> Iterator[Finding]:
    if _meant_for_v2(name, signature, kinds):
        message = f"this is the legacy {name}, which takes no handle"
        hint = f"call {name}_v2: cublas_v2.h renames it for C, but ctypes sees the exported name"
        details = (signature.order(name),)
        yield Finding("wrong-prototype", name, "handle", message, hint, details=details)


def prototype_faults(
    name: str, signature: Signature, argtypes: Sequence[Any] | None, kinds: Sequence[type]
) -> Iterator[Finding]:
    real = signature.types

    def fault(argument: str | None, message: str, hint: str) -> Finding:
        details = (signature.order(name),)
        return Finding("wrong-prototype", name, argument, message, hint, details=details)

    if legacy := list(legacy_faults(name, signature, kinds)):
        yield from legacy
    elif len(kinds) != len(real):
        yield from signature.count_faults(name, len(kinds))
    elif argtypes and len(argtypes) != len(real):
        message = f"it takes {len(real)} arguments, but argtypes lists {len(argtypes)}"
        yield fault(None, message, _DROP_ARGTYPES)
    else:
        for index, (argument, ctype) in enumerate(real.items()):
            declared = argtypes[index] if argtypes else None
            if wrong := _misdeclared(declared, ctype) or _misgiven(kinds[index], declared, ctype):
                predicate, hint = wrong
                yield fault(argument, f"{argument} {predicate}, but C takes {slot_of(ctype)}", hint)


def _misdeclared(declared: Any, real: Any) -> tuple[str, str] | None:
    if declared is None or converts_itself(declared) or interchangeable(declared, real):
        return None
    mine, theirs = slot_of(declared), slot_of(real)
    if mine.kind == theirs.kind == "integer" and mine.size > theirs.size:
        return None  # C reads the low bits, and each value is held to them
    return f"is declared {declared.__name__}, {mine}", _DROP_ARGTYPES


def _misgiven(kind: type, declared: Any, real: Any) -> tuple[str, str] | None:
    given, due = _given(kind), slot_of(real)
    # ctypes itself takes the address of a c_float where POINTER(c_float) is declared.
    if converts_itself(declared) or getattr(declared, "_type_", None) is kind:
        return None
    if due.kind == "pointer" and given == "float":
        return "is a number", "pass its address: ctypes.byref(ctypes.c_float(x)) for a float"
    if due.kind == "integer" and given in ("pointer", "float"):
        return f"is a {given}", "compare the arguments with that order"
    if due.kind == "integer" and due.size > 1 and issubclass(kind, str | bytes):
        return "is text", "only the legacy API takes letters; pass CUBLAS_OP_T as 1, for example"
    return None


def unfit_targets(spelling: str) -> dict[type, tuple[str, str]]:
    """What byref() must not be given for a parameter of this C type, with a rule and a hint."""
    indirect = ("wrong-prototype", "pass the c_void_p itself, without byref()")
    if spelling.endswith(("Handle_t", "Generator_t")):
        return {ctypes.c_void_p: indirect}
    if not spelling.endswith("*"):
        return {}
    target = target_type(spelling)
    slot = slot_of(target)
    if slot.kind == "float":
        other = ctypes.c_double if slot.size == 4 else ctypes.c_float
        return {other: ("wrong-dtype", f"make it a {target.__name__}"), ctypes.c_void_p: indirect}
    if slot.kind in ("integer", "pointer") and slot.size == 8:
        wider = "c_void_p" if slot.kind == "pointer" else "c_int64"
        narrow = ("wrong-prototype", f"make it a {wider}: C takes 8 bytes there")
        return {ctypes.c_int: narrow, ctypes.c_uint: narrow}
    return {}


def _given(kind: type) -> str:
    if issubclass(kind, numbers.Number) and not issubclass(kind, numbers.Integral):
        return "float"
    return "pointer" if kind is BYREF else slot_of(kind).kind


def _meant_for_v2(name: str, legacy: Signature, kinds: Sequence[type]) -> bool:
    modern = PROTOTYPES.get(f"{name}_v2")
    if not (modern and kinds and "handle" in modern.parameters):
        return False
    first = slot_of(next(iter(legacy.types.values())))
    starts_with_handle = _given(kinds[0]) == "pointer" and first.kind != "pointer"
    return starts_with_handle or len(kinds) == len(modern.parameters) != len(legacy.types)
