"""Judges one function object against its prototype."""

import ctypes
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..._contracts.abi import (
    CTYPES_DATA,
    LARGEST_IN_REGISTERS,
    interchangeable,
    narrow_target,
    slot_of,
)
from ..._report.finding import Severity
from ..._report.text import counted, listing
from ..._signatures.description import Prototype


class Mismatch(NamedTuple):
    argument: str | None
    message: str
    severity: Severity = "error"
    also: tuple[str, ...] = ()


def fits(declared: Any, real: Any) -> bool:
    return interchangeable(declared, real) and not narrow_target(declared, real)


def _spelt(declared: Any) -> str:
    if isinstance(declared, type) and issubclass(declared, ctypes._Pointer):
        return f"POINTER({declared._type_.__name__})"
    return str(getattr(declared, "__name__", declared))


def _described(kind: Any) -> str:
    slot = slot_of(kind)
    return f"a {slot.size}-byte structure by value" if slot.kind == "struct" else str(slot)


def contrast(declared: Any, real: Any, verb: str) -> str:
    if narrow_target(declared, real):
        return f"{_spelt(declared)}, but C {verb} the address of {slot_of(real._type_)}"
    mine, theirs = _described(declared), _described(real)
    theirs = "one with other member types" if mine == theirs else theirs
    return f"{_spelt(declared)}, {mine}, but C {verb} {theirs}"


def count_fits(argtypes: Any, prototype: Prototype) -> bool:
    extra = len(argtypes) - len(prototype.parameters)
    return extra == 0 or (extra > 0 and (prototype.variadic or prototype.unspecified))


def is_wide(real: Any) -> bool:
    """Whether the C int that ctypes makes of a Python number will not do."""
    return slot_of(real).kind == "float" or slot_of(real).size > 4


def missing_argtypes(prototype: Prototype) -> Mismatch:
    wide = [x.name for x in prototype.parameters if is_wide(x.type)]
    message = (
        f"it has no argtypes, so a plain Python number given for {listing(wide, 'or')} "
        "would be cut to a 32-bit int or refused"
    )
    return Mismatch(None, message, "warning")


def argument_faults(argtypes: Any, prototype: Prototype) -> Iterator[Mismatch]:
    parameters = prototype.parameters
    if not count_fits(argtypes, prototype):
        takes = "at least " * prototype.variadic + counted(len(parameters), "argument")
        yield Mismatch(None, f"it takes {takes}, but argtypes lists {len(argtypes)}")
    else:
        wrong: dict[str, list[str]] = {}
        for declared, real in zip(argtypes, parameters, strict=False):
            if not fits(declared, real.type):
                wrong.setdefault(contrast(declared, real.type, "takes"), []).append(real.name)
        for words, (name, *others) in wrong.items():
            yield Mismatch(name, f"{name} is declared {words}", also=tuple(others))


def is_converter(restype: Any) -> bool:
    """Whether it is a callable of the binding's, and no ctypes type. ctypes hands it a C int."""
    is_ctype = isinstance(restype, type) and CTYPES_DATA in restype.__mro__
    return restype is not None and not is_ctype


def result_faults(restype: Any, prototype: Prototype) -> Iterator[Mismatch]:
    real = prototype.result.type
    if is_converter(restype):
        restype = ctypes.c_int
    # A result may be ignored, unless it comes back through a hidden pointer argument.
    hidden = any(slot_of(x).size > LARGEST_IN_REGISTERS for x in (restype, real))
    if restype is None and hidden:
        yield Mismatch("return", f"restype is None, but C returns {_described(real)}")
    elif restype is None or (real is None and restype is ctypes.c_int):
        return
    elif real is None:
        message = f"restype is {_spelt(restype)}, but C returns nothing"
        yield Mismatch("return", message, "error" if hidden else "warning")
    elif not interchangeable(restype, real):
        default = "the default " * (restype is ctypes.c_int)
        yield Mismatch("return", f"restype is {default}{contrast(restype, real, 'returns')}")


def meant_for(argtypes: Any, modern: Prototype, legacy: Prototype) -> bool:
    """Whether the argtypes of a legacy symbol are those of its _v2 form, right or wrong."""
    if not argtypes or len(argtypes) != len(modern.parameters):
        return False
    if len(argtypes) != len(legacy.parameters):
        return True

    def misfits(prototype: Prototype) -> int:
        pairs = zip(argtypes, prototype.parameters, strict=True)
        return sum(not fits(declared, real.type) for declared, real in pairs)

    return misfits(modern) < misfits(legacy)
