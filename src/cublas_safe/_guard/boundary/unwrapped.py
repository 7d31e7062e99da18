"""The checks of a binding that nobody has wrapped. Its argtypes stay as they are, and only a value
that would reach C changed is an error: a loose declaration that works is audit's business."""

import ctypes
import inspect
import numbers
import platform
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ..._contracts.abi import (
    BYREF,
    CTYPES_DATA,
    POINTER,
    Slot,
    converts_itself,
    interchangeable,
    slot_of,
)
from ..._native import boundary, ffi, lib
from ..._report.finding import Finding
from ..._signatures.argument_checks import ArgumentChecks
from ..._signatures.signature import table_signature

_INTEGER_REGISTERS = 8 if platform.machine() == "aarch64" else 6
_WORDS = ("integer", "pointer")
_UNKNOWN = Slot("unknown")
_PASSED_UNDECLARED = (CTYPES_DATA, BYREF, bytes, str, type(None))


def _stands_in(value: object) -> bool:
    return inspect.getattr_static(value, "_as_parameter_", _UNKNOWN) is not _UNKNOWN


class UnwrappedChecks(ArgumentChecks):
    def __init__(self, function: Any, kinds: Sequence[type]) -> None:
        number = lib.cs_routine_at(ctypes.c_void_p.from_buffer(function).value or 0)
        name = ffi.string(lib.cs_routine_name(number)).decode() if number >= 0 else None
        name = name or str(getattr(function, "__name__", "a function"))
        self.library: str = getattr(function, "_cublas_safe_library", "")
        self._kinds = kinds
        self.instances: list[int] = []
        """Positions of ctypes values that are wider than C's parameter."""
        self.elements: dict[int, str] = {}
        """What the pointers at these positions point at."""
        self._stand_ins: list[int] = []
        """Positions of objects that may have an `_as_parameter_`."""
        super().__init__(name, function, table_signature(name), kinds)

    def _sent(self, index: int) -> Slot:
        """What ctypes makes of the argument."""
        kind = self._kinds[index]
        if index in self.left_alone:
            return _UNKNOWN
        if self.declared[index] is not None:
            return self.slots[index]
        if issubclass(kind, int):
            return Slot("integer", 4)
        return POINTER if kind in (BYREF, bytes, str, type(None)) else slot_of(kind)

    def _type_faults(self, kinds: Sequence[type]) -> Iterator[Finding]:
        if not (self.signature and self.routine):
            return
        from ..._signatures.prototype import legacy_faults

        if faults := list(legacy_faults(self.name, self.signature, kinds)):
            self.left_alone = set(range(len(kinds)))  # every argument is out of place
            if self.real[0].size > 1:  # otherwise the thunk finds a handle in place of a letter
                yield from faults
        elif len(kinds) < len(self.signature.types):
            yield from self.signature.count_faults(self.name, len(kinds))
        else:
            for index, real in enumerate(self.signature.types.values()):
                yield from self._misplaced(index, real)
            for fault in self.signature.count_faults(self.name, len(kinds)):
                yield replace(fault, severity="warning")  # C never looks at the extra ones

    def _misplaced(self, index: int, real: Any) -> Iterator[Finding]:
        """A value that travels where C does not look for it, or an address in place of a number."""
        kind, sent, due = self._kinds[index], self._sent(index), self.real[index]
        if sent.kind in _WORDS and due.kind in _WORDS:
            is_address = kind is BYREF or (issubclass(kind, str | bytes) and sent == POINTER)
            fits = not (is_address and due.kind == "integer" and due.size > 1)
        elif sent.kind == "struct":
            fits = interchangeable(self.declared[index] or kind, real) or due.kind in _WORDS
        else:
            fits = sent in (due, _UNKNOWN) or due.kind == "struct"
        if not fits:
            how = "is declared" if self.declared[index] else "is passed"
            predicate = f"{how} as {sent}, but C takes {due}"
            hint = "compare the arguments with that order; `cublas-safe audit` prints the argtypes"
            yield self.finding("wrong-prototype", index, predicate, hint)

    def _sort(self, index: int, kind: type) -> None:
        sent, due = self._sent(index), self.real[index]
        if index in self.left_alone or (self.faults and self.faults[0].severity == "error"):
            return
        if issubclass(kind, numbers.Integral) and (limits := self.limits_at(index)):
            self.limits.append((index, *limits))
        elif kind is BYREF and due == POINTER:
            self._note_reference(index)
        elif issubclass(kind, CTYPES_DATA) and due.kind == "integer" and 1 < due.size < sent.size:
            self.instances.append(index)
        elif not issubclass(kind, (*_PASSED_UNDECLARED, numbers.Number)):
            self._stand_ins.append(index)

    def limits_at(self, index: int) -> tuple[int, int] | None:
        sent, due = self._sent(index), self.real[index]
        if index in self.instances:
            return -(1 << 8 * due.size - 1), (1 << 8 * due.size) - 1
        limits = super().limits_at(index)
        if index in self._stand_ins and not self.declared[index]:
            sent = Slot("integer", 4)
        if not limits or due.kind not in _WORDS or sent.size >= due.size:
            return limits
        # C reads more bits than were sent, and gets the sign's or zeros for the rest.
        signed = getattr(self.declared[index], "_type_", "i").islower()
        return (limits[0], limits[1] >> 1) if signed else (0, limits[1])

    def narrow_on_stack(self) -> tuple[int, int]:
        """The shim's cs_foreign_call.narrow and declared_narrow."""
        narrow = declared = words = 0
        for index, due in enumerate(self.real[: len(self._kinds)]):
            words += due.kind in _WORDS
            is_short = self._sent(index) == ("integer", 4) and due.kind in _WORDS and due.size == 8
            if is_short and words > _INTEGER_REGISTERS:
                narrow |= 1 << index
                declared |= (self.declared[index] is not None) << index
        return narrow, declared

    def all_faults(self, arguments: Sequence[Any]) -> list[Finding]:
        faults = [*self.faults, *self.value_faults(arguments)]
        for index in self.instances:
            if slot_of(type(value := arguments[index])).kind in _WORDS:
                held = bytes(value) if isinstance(value, ctypes._SimpleCData) else b""
                faults += self.truncation(index, int.from_bytes(held, "little", signed=True))
        for index in self._stand_ins:  # a property is the program's code, and is not asked
            attributes = boundary.attributes_of(arguments[index]) or {}
            if type(number := dict.get(attributes, "_as_parameter_")) is int:
                faults += self.truncation(index, number)
        return faults if faults and self._reaches_c(arguments) else []

    def is_harmless(self, index: int, target: Any) -> bool:
        """Zero is zero in either precision, and a small integer in either width."""
        assert self.routine
        data = self.routine.family.data.get(self.names[index])
        if slot_of(type(target)).kind == "float":
            return bool(data and data.access == "reads" and not target.value)
        spelling = self.routine.parameters[self.names[index]]
        return type(target) is not ctypes.c_void_p and spelling.endswith(("int64_t *", "size_t *"))

    def _reaches_c(self, arguments: Sequence[Any]) -> bool:
        """Otherwise ctypes raises an error of its own, which the program may be expecting."""
        if len(arguments) < len(self.argtypes or ()):
            return False
        for index, value in enumerate(arguments):
            declared, kind = self.declared[index], type(value)
            if converts_itself(declared) or _stands_in(value):
                continue
            if declared is None:
                is_long = issubclass(kind, int) and -1 << 63 <= value < 1 << 64
                if not (is_long or issubclass(kind, _PASSED_UNDECLARED)):
                    return False
                continue
            try:
                declared.from_param(value)
            except Exception:
                return False
        return True
