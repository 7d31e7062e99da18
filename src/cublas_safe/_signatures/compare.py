"""Compares a call, or a binding's declarations, with the prototype of the C function.

The boundary, wrap and audit all ask here. What differs between them is one table of verdicts.
"""

import ctypes
import enum
import numbers
import platform
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .._contracts.abi import (
    BYREF,
    CTYPES_DATA,
    LARGEST_IN_REGISTERS,
    POINTER,
    WORDS,
    interchangeable,
    is_too_narrow,
    slot_of,
    target_of,
)
from .._report.finding import Severity
from .._report.messages import prototypes as words
from .._report.messages.prototypes import Fault
from .description import UNKNOWN, Parameter, Prototype, from_table


class View(enum.IntEnum):
    """What is compared with what. Each is a column of the table below."""

    TABLE = 0
    """A call of one of NVIDIA's functions. Only a value that would arrive changed is an error."""
    DEBUG_INFO = 1
    """A call of a function that was compiled with -g, by the same standard."""
    WRAP = 2
    """A wrapped call of one of NVIDIA's functions, or of one with a written signature."""
    ARGTYPES = 3
    """A declaration, which must be right for every value."""
    SOURCE = 4
    """A call that audit has read in the binding's source."""


_E: Severity = "error"
_W: Severity = "warning"
# fmt: off
_VERDICTS: dict[Fault, tuple[Severity | None, ...]] = {
    #                             TABLE  DEBUG  WRAP   ARGTYPES SOURCE
    Fault.LEGACY_SYMBOL:         (_E,    None,  _E,    _E,      None),
    Fault.TOO_FEW:               (_E,    _E,    _E,    _E,      _E),
    Fault.TOO_MANY:              (_W,    _W,    _E,    _E,      _W),
    Fault.OTHER_KIND:            (_E,    _E,    _E,    _E,      _E),
    Fault.REORDERED:             (_E,    _W,    _E,    _E,      _E),
    Fault.ADDRESS_FOR_INTEGER:   (_E,    _E,    _E,    None,    None),
    Fault.POINTER_AND_INTEGER:   (None,  None,  _E,    _E,      _E),
    Fault.WIDER_INTEGER:         (None,  None,  None,  _E,      None),
    Fault.NARROWER_INTEGER:      (None,  None,  _E,    _E,      None),
    Fault.HALF_SET_ON_STACK:     (None,  _W,    None,  None,    None),
    Fault.PLAIN_INT_FOR_POINTER: (None,  None,  None,  None,    _E),
    Fault.PLAIN_INT_FOR_INT64:   (None,  None,  None,  None,    _W),
    Fault.PLAIN_FLOAT:           (None,  None,  None,  None,    _E),
    Fault.UNCONVERTIBLE:         (None,  None,  _E,    None,    None),
    Fault.OTHER_STRUCTURE:       (_E,    None,  _E,    _E,      _E),
    Fault.STRUCTURE_FOR_POINTER: (None,  _W,    _E,    _E,      _E),
    Fault.STRUCTURE_AND_SCALAR:  (None,  None,  _E,    _E,      _E),
    Fault.NEEDLESS_BYREF:        (_E,    None,  _E,    None,    None),
    Fault.OTHER_PRECISION:       (_E,    _W,    _E,    None,    None),
    Fault.NARROW_FOR_HANDLE:     (_E,    None,  _E,    _E,      _E),
    Fault.NARROW_TARGET:         (None,  None,  _E,    _E,      _E),
}
# fmt: on

_INTEGER_REGISTERS = 8 if platform.machine() == "aarch64" else 6
_ADDRESSES = (BYREF, str, bytes, ctypes.Array, ctypes._Pointer)
_FLOATS = ("float32", "float64")


class Argument(NamedTuple):
    declared: Any = None
    """Its entry of argtypes: None if there is none, UNKNOWN if that converts in its own way."""
    given: Any = UNKNOWN
    """The type of the value."""
    target: Any = None
    """The ctypes type of the variable whose address is passed."""

    def is_given(self, kinds: Any) -> bool:
        return isinstance(self.given, type) and issubclass(self.given, kinds)

    @property
    def sent(self) -> Any:
        """The type in which ctypes passes it."""
        if self.declared is not None:
            return self.declared
        if self.is_given(int):
            return ctypes.c_int
        return ctypes.c_void_p if self.is_given((BYREF, bytes, str, type(None))) else self.given


class Mismatch(NamedTuple):
    argument: str | None
    message: str
    severity: Severity = "error"
    also: tuple[str, ...] = ()
    fault: Fault | None = None
    position: int = -1


def compare(prototype: Prototype, arguments: Sequence[Argument], view: View) -> list[Mismatch]:
    """At most one for each argument, and then one for their number."""
    if _VERDICTS[Fault.LEGACY_SYMBOL][view] and _is_meant_for_v2(prototype, arguments):
        assert prototype.routine
        message = words.legacy_symbol(prototype.routine.name, view is View.ARGTYPES)
        return [Mismatch("handle", message, fault=Fault.LEGACY_SYMBOL)]
    is_lenient = view in (View.TABLE, View.DEBUG_INFO)
    matched = count_matched(prototype, arguments) if is_lenient else len(arguments)
    pairs = list(zip(arguments, prototype.parameters, strict=False))
    count = compare_count(prototype, len(arguments), view)
    if is_lenient and (matched < len(pairs) or _passes_result(prototype, arguments)):
        count = None
    if count and count.severity == "error":
        return [count]
    on_stack = half_set_on_stack(prototype, arguments[:matched])
    is_reordered = _is_only_reordered(pairs[:matched])
    found = []
    for position, (argument, real) in enumerate(pairs):
        if position < matched:
            faults = [*_faults(argument, real, is_nvidias=bool(prototype.routine))]
        elif position == matched and not _passes_result(prototype, arguments):
            faults = [*_structure_faults(argument.sent, real.type)]
        else:
            break
        faults += [Fault.HALF_SET_ON_STACK] * (position in on_stack)
        for fault in faults:
            fault = Fault.REORDERED if fault is Fault.OTHER_KIND and is_reordered else fault
            if severity := _VERDICTS[fault][view]:
                message = words.mismatch(fault, real, *argument)
                found.append(Mismatch(real.name, message, severity, (), fault, position))
                break
    return found + ([count] if count else [])


def compare_count(prototype: Prototype, count: int, view: View) -> Mismatch | None:
    due = len(prototype.parameters)
    if count == due or (count > due and (prototype.variadic or prototype.unspecified)):
        return None
    fault = Fault.TOO_FEW if count < due else Fault.TOO_MANY
    message = words.wrong_count(due, prototype.variadic, count, view is View.ARGTYPES)
    return Mismatch(None, message, _VERDICTS[fault][view] or "error", fault=fault)


def compare_result(prototype: Prototype, restype: Any, is_examined: bool) -> Mismatch | None:
    """`is_examined` says whether the binding looks at what a call returns."""
    real = prototype.result.type
    if is_converter(restype):
        restype = ctypes.c_int
    # A large structure comes back through a hidden argument, which moves all the others.
    is_hidden = any(slot_of(x).size > LARGEST_IN_REGISTERS for x in (restype, real))
    severity: Severity = "error"
    if restype is None:
        # A binding may well hide a release's status from a helper that checks every other.
        effect = prototype.routine.family.effect if prototype.routine else None
        is_release = effect and effect.kind.startswith(("destroys", "frees", "unloads", "releases"))
        is_wrong = is_hidden or (is_examined and not is_release and real not in (None, UNKNOWN))
    elif real is None:
        is_wrong, severity = restype is not ctypes.c_int, "error" if is_hidden else "warning"
    else:
        is_wrong = not interchangeable(restype, real)
    if not is_wrong:
        return None
    return Mismatch("return", words.wrong_result(restype, prototype), severity)


def is_converter(restype: Any) -> bool:
    """Whether it is a callable of the binding's, and no ctypes type. ctypes hands it a C int."""
    is_ctype = isinstance(restype, type) and CTYPES_DATA in restype.__mro__
    return restype is not None and not is_ctype


def fits(declared: Any, real: Parameter) -> bool:
    """Whether an entry of argtypes is right for every value."""
    faults = _faults(Argument(declared, target=target_of(declared)), real, is_nvidias=False)
    return not any(_VERDICTS[fault][View.ARGTYPES] for fault in faults)


def count_matched(prototype: Prototype, arguments: Sequence[Argument]) -> int:
    """How many arguments, from the first, stand for one parameter each.

    A binding may pass a structure as its members, or several parameters as one structure.
    """
    if _passes_result(prototype, arguments):
        return 0
    is_complete = len(arguments) == len(prototype.parameters)
    for position, (argument, real) in enumerate(zip(arguments, prototype.parameters, strict=False)):
        mine, theirs = slot_of(argument.sent).kind, slot_of(real.type).kind
        if (mine == "struct") != (theirs in ("struct", "unknown")):
            is_known = is_complete or "unknown" not in (mine, theirs)
            if not (is_known and interchangeable(argument.sent, real.type)):
                return position
    return min(len(arguments), len(prototype.parameters))


def half_set_on_stack(prototype: Prototype, arguments: Sequence[Argument]) -> list[int]:
    """The positions at which 32 bits go into a 64-bit word of the stack, beside what lay there."""
    slots = (slot_of(x.type) for x in prototype.parameters[: len(arguments)])
    in_words = [(position, due) for position, due in enumerate(slots) if due.kind in WORDS]
    return [
        position
        for position, due in in_words[_INTEGER_REGISTERS:]
        if due.size == 8 and slot_of(arguments[position].sent) == ("integer", 4)
    ]


def _passes_result(prototype: Prototype, arguments: Sequence[Argument]) -> bool:
    """Whether the binding may be passing the hidden pointer to the result itself."""
    result = slot_of(prototype.result.type)
    is_hidden = result.kind == "unknown" or result.size > LARGEST_IN_REGISTERS
    return is_hidden and len(arguments) > len(prototype.parameters)


def _is_meant_for_v2(legacy: Prototype, arguments: Sequence[Argument]) -> bool:
    modern = from_table(f"{legacy.routine.name}_v2") if legacy.routine and arguments else None
    if not (modern and "handle" in modern.names):
        return False
    first = arguments[0]
    is_handle = first.is_given(BYREF) or slot_of(first.given) == POINTER
    if is_handle and slot_of(legacy.parameters[0].type) != POINTER:
        return True
    return len(arguments) == len(modern.parameters) != len(legacy.parameters)


def _is_only_reordered(pairs: Sequence[tuple[Argument, Parameter]]) -> bool:
    """Floats travel in registers of their own, so their places among the others do not matter."""
    orders = [[slot_of(x.sent) for x, _ in pairs], [slot_of(x.type) for _, x in pairs]]
    mine, theirs = ([x.size * (x.kind == "float") for x in order] for order in orders)
    return sorted(mine, key=bool) == sorted(theirs, key=bool)


def _faults(argument: Argument, real: Parameter, is_nvidias: bool) -> Iterator[Fault]:
    """All that apply, the most telling first. A view reports the first that it has a verdict on."""
    mine, due = slot_of(argument.sent), slot_of(real.type)
    is_plain = argument.declared is None and argument.is_given(int)
    if argument.declared is None and argument.given is float:
        yield Fault.PLAIN_FLOAT
    if "struct" in (mine.kind, due.kind):
        yield from _structure_faults(argument.sent, real.type)
    elif mine.kind in WORDS and due.kind in WORDS:
        # Other libraries take addresses as uintptr_t.
        takes_number = due.kind == "integer" and (due.size < POINTER.size or is_nvidias)
        if takes_number and mine == POINTER and argument.is_given(_ADDRESSES):
            yield Fault.ADDRESS_FOR_INTEGER
        if is_plain and due.size > mine.size:
            yield Fault.PLAIN_INT_FOR_POINTER if due == POINTER else Fault.PLAIN_INT_FOR_INT64
        elif not is_plain and mine.size != due.size:
            width = Fault.WIDER_INTEGER if mine.size > due.size else Fault.NARROWER_INTEGER
            yield width if mine.kind == due.kind else Fault.POINTER_AND_INTEGER
    elif not interchangeable(argument.sent, real.type):
        yield Fault.OTHER_KIND
    if argument.declared is not UNKNOWN and _is_unconvertible(argument, due.kind):
        yield Fault.UNCONVERTIBLE
    if argument.target is not None and due == POINTER:
        yield from _target_faults(argument.target, real)


def _structure_faults(sent: Any, real: Any) -> Iterator[Fault]:
    mine, due = slot_of(sent), slot_of(real)
    if interchangeable(sent, real):
        return
    if due == POINTER and mine.size > LARGEST_IN_REGISTERS:
        yield Fault.STRUCTURE_FOR_POINTER
    yield Fault.OTHER_STRUCTURE if mine.kind == due.kind else Fault.STRUCTURE_AND_SCALAR


def _is_unconvertible(argument: Argument, due: str) -> bool:
    """Whether the value is of a kind that no right declaration takes."""
    given = slot_of(argument.given).kind
    if argument.is_given(numbers.Number) and not argument.is_given(numbers.Integral):
        given = "float"
    if due == "integer":
        is_letter = getattr(argument.declared, "_type_", None) in ("c", "u")
        is_text = argument.is_given(str | bytes) and not is_letter
        return is_text or given in ("pointer", "float") or argument.is_given(BYREF)
    return due == "pointer" and given == "float" and argument.target is None


def _target_faults(target: Any, real: Parameter) -> Iterator[Fault]:
    held = slot_of(target)
    is_handle = real.spelling.endswith(("Handle_t", "Generator_t"))
    if target is ctypes.c_void_p and (is_handle or real.elements in _FLOATS):
        yield Fault.NEEDLESS_BYREF
    if (
        held.kind == "float"
        and real.elements in _FLOATS
        and real.elements != f"float{8 * held.size}"
    ):
        yield Fault.OTHER_PRECISION
    if is_too_narrow(target, real.type):
        is_for_handle = slot_of(target_of(real.type)) == POINTER
        yield Fault.NARROW_FOR_HANDLE if is_for_handle else Fault.NARROW_TARGET
