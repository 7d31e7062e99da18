"""What to check at each call of one function, with one set of argtypes and of argument types.

csrc/python/plans.c keeps the plans and compares the values. A plan holds none of the program's
classes, so that it keeps nothing alive.
"""

import ctypes
import gc
import inspect
import numbers
import struct
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..._contracts.abi import (
    BYREF,
    CTYPES_DATA,
    CTYPES_FUNCTION,
    WORDS,
    Slot,
    converts_itself,
    slot_of,
    target_of,
)
from ..._contracts.elements import ELEMENT_OF_DTYPE
from ..._native import ffi, lib
from ..._report.array_notes import read_note
from ..._report.finding import Finding
from ..._report.messages import prototypes as words
from ..._report.messages.prototypes import Fault
from ..._report.messages.spans import SMALLEST_ADDRESS
from ..._report.sites import routine_name
from ..._signatures.compare import (
    Argument,
    Mismatch,
    View,
    compare,
    compare_count,
    compare_result,
    count_matched,
    half_set_on_stack,
)
from ..._signatures.debug_info import compiled_prototype
from ..._signatures.description import UNKNOWN, Prototype, from_table
from .variables import namer

_SUPPLIED_BY_CTYPES = (2, 5)
"""The paramflags of an output, and of an input that always has its default."""
_PASSED_UNDECLARED = (CTYPES_DATA, BYREF, bytes, str, type(None))
_OUT_OF_PLACE = (
    *(Fault.LEGACY_SYMBOL, Fault.TOO_FEW, Fault.OTHER_KIND, Fault.REORDERED),
    Fault.ADDRESS_FOR_INTEGER,
)
"""After one of these, it is not known which value is meant for which parameter."""
Unfit = Mapping[int, int | bytes] | None
"""By position: an integer that breaks its limit, or the note of an array that C would misread."""
_IN_VALUE, _IN_BUFFER, _IN_ATTRIBUTE = range(3)


class _Limit(NamedTuple):
    """The `limit` of plans.c."""

    position: int
    source: int
    least: int
    greatest: int
    may_be_masked: bool
    smallest_address: int


class Plan:
    def __init__(
        self,
        function: Any,
        values: Sequence[Any],
        name: str,
        prototype: Prototype | None,
        view: View,
    ) -> None:
        is_ctypes = issubclass(type(function), CTYPES_FUNCTION)
        inputs = _inputs(function) if is_ctypes else None
        prototype = None if inputs is not None else prototype
        arguments = list(map(_argument, declared_types(function, len(values)), values))
        mismatches = _compare(function, prototype, arguments, view) if prototype else []
        matched = len(values)
        if prototype and view is not View.WRAP:
            matched = count_matched(prototype, arguments)
        parameters = prototype.parameters[:matched] if prototype else ()

        self.name, self._view = name, view
        self.library: str = getattr(function, "_cublas_safe_library", "") if is_ctypes else ""
        self.names = [x.name for x in parameters]
        self.names += [f"argument {n + 1}" for n in range(len(parameters), len(values))]
        self.routine = prototype.routine if prototype else None
        is_from_c = self.routine or view is View.DEBUG_INFO  # and not a written signature
        self.real = [slot_of(x.type) for x in parameters if is_from_c]
        self.real += [Slot("unknown")] * (len(values) - len(self.real))
        self._order = (words.order(name, prototype.names),) if prototype else ()

        self.faults: list[Finding] = []
        self._unless_zero: dict[int, Finding] = {}
        for mismatch in mismatches:
            assert prototype
            self._add(mismatch, prototype, arguments)
        self._lost_result = None
        if prototype and is_from_c and function.restype is None:
            self._lost_result = self._result_fault(prototype)

        is_in_place = is_ctypes and not any(x.fault in _OUT_OF_PLACE for x in mismatches)
        self._limits: dict[int, _Limit] = {}
        self._senders: dict[int, tuple[str | None, Slot]] = {}
        for position, argument in enumerate(arguments if is_in_place else ()):
            self._limit(function, position, argument)
        self._elements = {
            position: x.elements
            for position, x in enumerate(parameters)
            if x.elements and is_in_place and not self.routine
        }
        """What the pointers at these positions point at. A thunk knows that of its own routine."""
        self._written = {at for at in self._elements if parameters[at].may_write}
        # The shim's cs_foreign_call.narrow and declared_narrow. Only a thunk can mend these.
        narrow = []
        if prototype and self.routine and is_in_place:
            narrow = half_set_on_stack(prototype, arguments[:matched])
        self.narrow = sum(1 << x for x in narrow)
        self.declared_narrow = sum(1 << x for x in narrow if arguments[x].declared is not None)

        self.to_convert: tuple[int, ...] = ()
        """The positions at which wrap must change the value, as from an array to its address."""
        self.counts: tuple[int, ...] = ()
        """The positions of the integers on which the size of a declared pointer depends."""
        self.accepted: dict[object, object] = {}
        """How to convert arrays that are just like those of an earlier call."""

    def fields(self) -> tuple[object, ...]:
        """Those of cs_call_plan."""
        limits = b"".join(struct.pack("3qQ2q", *x) for x in self._limits.values())
        asks_always = bool(self.faults or self._unless_zero or self._lost_result)
        codes = [(at, ELEMENT_OF_DTYPE[x].code) for at, x in self._elements.items()]
        pointers = b"".join(struct.pack("2q", *x) for x in codes)
        conversions = self.to_convert, self.counts, self.accepted
        return self, limits, pointers, *conversions, asks_always, self.narrow, self.declared_narrow

    def finding(self, rule: str, position: int, message: str, hint: str, *details: str) -> Finding:
        details += self._order
        return Finding(rule, self.name, self.names[position], message, hint, details=details)

    def inspect(self, function: Any, values: Sequence[Any], unfit: Unfit) -> list[Finding]:
        """The faults of one call."""
        faults = self.faults + [x for at, x in self._unless_zero.items() if _is_set(values[at])]
        is_refused = self._view is View.WRAP and any(x.severity == "error" for x in self.faults)
        if unfit and not is_refused:
            for at, value in unfit.items():
                if not (at in self._written and _may_be_workspace(value, values)):
                    faults.append(self._value_fault(at, value))
        if self._lost_result:
            from ..._signatures.results import is_result_examined  # it parses the source

            faults += [self._lost_result] * is_result_examined(function.errcheck)
        if not faults or (self._view is not View.WRAP and not _reaches_c(function, values)):
            return []
        return sorted(faults, key=lambda finding: finding.severity != "error")

    def _add(self, mismatch: Mismatch, prototype: Prototype, arguments: list[Argument]) -> None:
        argument, message, severity, _, fault, position = mismatch
        if fault is Fault.LEGACY_SYMBOL and self._view is View.TABLE and self.real[0].size == 1:
            return  # the thunk finds the handle in place of a letter, and says the same
        is_debug_precision = fault is Fault.OTHER_PRECISION and self._view is View.DEBUG_INFO
        if is_debug_precision and arguments[position].given is BYREF:
            return  # plans.c compares its target, which may stand for an array
        real = prototype.parameters[position] if position >= 0 else None
        hint = words.hint(fault, self.name, real, arguments[position].given if real else None)
        rule = words.rule_of(fault)
        finding = Finding(rule, self.name, argument, message, hint, severity, self._order)
        data = self.routine.family.data.get(argument or "") if self.routine else None
        is_input = data and data.access == "reads" and self._view is View.TABLE
        if fault is Fault.OTHER_PRECISION and is_input:  # zero is zero in either precision
            self._unless_zero[position] = finding
        else:
            self.faults.append(finding)

    def _result_fault(self, prototype: Prototype) -> Finding | None:
        if not (mismatch := compare_result(prototype, None, is_examined=True)):
            return None
        message, hint = mismatch.message, words.declare_result(prototype.result)
        # The call itself is right, so it goes ahead.
        return Finding("wrong-prototype", self.name, "return", message, hint, "warning")

    def _limit(self, function: Any, position: int, argument: Argument) -> None:
        """An integer fits if either the signed or the unsigned type of its width holds it."""
        declared, kind, due = argument.declared, argument.given, self.real[position]
        sent = slot_of(argument.sent)
        if declared is UNKNOWN or declared is ctypes.c_bool:
            return
        if is_integer(kind):
            source = _IN_VALUE
        elif issubclass(kind, ctypes._SimpleCData):
            if not (due.kind == "integer" and 1 < due.size < sent.size):
                return
            source = _IN_BUFFER
        elif kind.__dictoffset__ and not issubclass(kind, (*_PASSED_UNDECLARED, numbers.Number)):
            source, sent = _IN_ATTRIBUTE, slot_of(declared or ctypes.c_int)
        else:
            return
        if sent.kind not in WORDS:
            return
        wanted = due.size if due.kind in WORDS else sent.size
        is_unsigned = sent.kind == "integer" and getattr(declared, "_type_", "i").isupper()
        bits = 8 * min(sent.size, wanted)
        least, greatest = -(1 << bits - 1), (1 << bits) - 1
        if sent.size < wanted:  # C reads more bits than were sent: copies of the sign, or zeros
            least, greatest = (0, greatest) if is_unsigned else (least, greatest >> 1)
        is_data = self.routine and self.names[position] in self.routine.family.data
        smallest = SMALLEST_ADDRESS if is_data and self._view is View.WRAP else 0
        # ctypes documents that it masks a value to an unsigned type, and seeds rely on that.
        may_be_masked = is_unsigned and sent.size == wanted
        if may_be_masked and self._view is View.WRAP and not self.routine and sent.size < 8:
            actual = from_table(self.name) or compiled_prototype(function)  # C's may be wider
            widths = [slot_of(x.type).size for x in actual.parameters] if actual else []
            may_be_masked = sum(widths[position : position + 1]) <= sent.size
        self._limits[position] = _Limit(position, source, least, greatest, may_be_masked, smallest)
        self._senders[position] = declared and declared.__name__, sent

    def _value_fault(self, position: int, value: int | bytes) -> Finding:
        name = self.names[position]
        if isinstance(value, bytes):
            note = read_note(value)
            array = note and (namer()(note.address, note) or note)
            misread = words.other_elements(name, array, self._elements[position])
            return replace(self.finding("wrong-dtype", position, *misread), severity="warning")
        limit = self._limits[position]
        if 0 < value < limit.smallest_address:
            return self.finding("invalid-pointer", position, *words.value_for_address(name, value))
        declared, sent = self._senders[position]
        wide = self.routine and self.routine.family.wide and not self.routine.wide
        said = words.truncation(
            name, value, limit.greatest, declared, sent, self.real[position], self.name * bool(wide)
        )
        return self.finding("truncated-argument", position, *said)


def plan_of(function: Any, values: Sequence[Any]) -> Plan:
    """For a ctypes function that nobody has wrapped."""
    number = lib.cs_routine_at(ctypes.c_void_p.from_buffer(function).value or 0)
    name = (
        routine_name(number) if number >= 0 else str(vars(function).get("__name__", "a function"))
    )
    if prototype := from_table(name):
        return Plan(function, values, name, prototype, View.TABLE)
    return Plan(function, values, name, compiled_prototype(function), View.DEBUG_INFO)


def is_integer(kind: type) -> bool:
    """Python's and NumPy's. Another's value could be had only by running its code."""
    return issubclass(kind, int) or (
        _module_of(kind) == "numpy" and issubclass(kind, numbers.Integral)
    )


def declared_types(function: Any, count: int) -> list[Any]:
    """The entry of argtypes for each of so many arguments, or None."""
    if not issubclass(type(function), CTYPES_FUNCTION):
        return [None] * count
    inputs = _inputs(function)
    return [*((function.argtypes or ()) if inputs is None else inputs), *[None] * count][:count]


def _inputs(function: Any) -> list[Any] | None:
    """The argtypes that the caller fills, if the function was made with paramflags."""
    # ctypes has no attribute for them, but shows them to the garbage collector.
    for held in gc.get_referents(function):
        if type(held) is tuple and held and type(held[0]) is tuple:
            pairs = zip(function.argtypes or (), held, strict=False)
            return [x for x, (flag, *_) in pairs if flag & 7 not in _SUPPLIED_BY_CTYPES]
    return None


def _argument(declared: Any, value: Any) -> Argument:
    kind = type(value)
    if converts_itself(declared) or (kind is BYREF and value._obj is None):  # from_param made it
        return Argument(UNKNOWN)
    if kind is BYREF:
        return Argument(declared, kind, type(value._obj))
    # ctypes itself takes the address of a c_float where POINTER(c_float) is declared.
    return Argument(declared, kind, kind if target_of(declared) is kind else None)


def _compare(
    function: Any, prototype: Prototype, arguments: Sequence[Argument], view: View
) -> list[Mismatch]:
    if view is View.WRAP and not prototype.routine:  # a written signature is its own argtypes
        count = compare_count(prototype, len(arguments), view)
        return [count] if count else []
    mismatches = compare(prototype, arguments, view)
    if view is View.WRAP and function.argtypes and not mismatches:
        count = compare_count(prototype, len(function.argtypes), View.ARGTYPES)
        return [count] if count else []
    return mismatches


def _may_be_workspace(note: int | bytes, values: Sequence[Any]) -> bool:
    sizes = [int.__index__(x) for x in values if issubclass(type(x), int)]
    for x in values:
        if issubclass(type(x), CTYPES_DATA) and slot_of(type(x)).kind == "integer":
            sizes.append(int.from_bytes(memoryview(x), sys.byteorder))
    sizes = [x for x in sizes if 0 < x < 1 << 62]
    raw = ffi.from_buffer("cs_note *", note) if isinstance(note, bytes) else None
    return bool(raw and lib.cs_may_be_workspace(raw, sizes, len(sizes)))


def _is_set(value: Any) -> bool:
    """Whether the number is other than zero. Its `value` may be the program's property."""
    number: Any = value
    return any(bytes(memoryview(number._obj if type(value) is BYREF else number)))


def _reaches_c(function: Any, values: Sequence[Any]) -> bool:
    """Otherwise ctypes raises an error of its own, which the program may be expecting."""
    if len(values) < len(function.argtypes or ()) and _inputs(function) is None:
        return False
    for declared, value in zip(declared_types(function, len(values)), values, strict=True):
        kind = type(value)
        if converts_itself(declared) or _stands_in(value):
            continue
        if declared is None:
            is_long = issubclass(kind, int) and -1 << 63 <= value < 1 << 64
            if not (is_long or issubclass(kind, _PASSED_UNDECLARED)):
                return False
        # ctypes would call the methods of any other class, and they are the program's code.
        elif issubclass(kind, CTYPES_DATA) or _module_of(kind) in ("builtins", "_ctypes", "numpy"):
            try:
                declared.from_param(value)
            except (TypeError, ValueError, OverflowError):
                return False
    return True


def _module_of(kind: type) -> object:
    """A class that was made by code with no `__name__` has none."""
    return getattr(kind, "__module__", None)


def _stands_in(value: object) -> bool:
    return inspect.getattr_static(value, "_as_parameter_", UNKNOWN) is not UNKNOWN
