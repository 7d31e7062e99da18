"""What must be done to the arguments of a call, worked out once for each combination of types."""

import ctypes
import gc
import numbers
from collections.abc import Iterator, Sequence
from typing import Any

from .._contracts.abi import BYREF, CTYPES_DATA, CTYPES_FUNCTION, Slot, converts_itself, slot_of
from .._native import ffi
from .._report.finding import Finding
from .._report.messages.spans import SMALLEST_ADDRESS
from .signature import Signature

_PLAIN = (CTYPES_DATA, BYREF, ffi.CData, numbers.Number, bytes, str, type(None))
_SUPPLIED_BY_CTYPES = (2, 5)
"""The paramflags of an output, and of an input that always has its default."""


def _inputs(function: Any) -> list[Any] | None:
    """The argtypes that the caller fills, if the function was made with paramflags."""
    # ctypes has no attribute for them, but shows them to the garbage collector.
    for held in gc.get_referents(function):
        if type(held) is tuple and held and type(held[0]) is tuple:
            pairs = zip(function.argtypes or (), held, strict=False)
            return [x for x, (flag, *_) in pairs if flag & 7 not in _SUPPLIED_BY_CTYPES]
    return None


def _by_value_in_cffi(function: Any) -> set[int]:
    """The positions where an array is no pointer, but a number such as a 0-d array holds."""
    try:
        parameters = ffi.typeof(function).args
    except TypeError:  # a Python function that the library's object happens to have
        return set()
    return {index for index, ctype in enumerate(parameters) if ctype.kind != "pointer"}


class ArgumentChecks:
    def __init__(
        self, name: str, function: Any, signature: Signature | None, kinds: Sequence[type]
    ) -> None:
        self.is_ctypes = isinstance(function, CTYPES_FUNCTION)
        """cffi refuses an integer that does not fit by itself."""
        self.argtypes = declared = function.argtypes if self.is_ctypes else None
        if declared and (inputs := _inputs(function)) is not None:
            declared, signature = inputs, None
        elif signature and not signature.routine:
            declared = signature.types.values()
        self.name, self.signature = name, signature
        self.routine = signature.routine if signature else None
        self.declared: list[Any] = [*(declared or ()), *[None] * len(kinds)][: len(kinds)]
        names = list(signature.types) if signature else []
        self.names = names + [f"argument {n + 1}" for n in range(len(names), len(kinds))]
        self.slots = [slot_of(x) for x in self.declared]
        types = signature.types.values() if signature and self.routine else ()
        self.real = [*map(slot_of, types), *[Slot("unknown")] * len(kinds)]
        """What NVIDIA's function takes, if it is one of theirs."""
        self.left_alone = {n for n, x in enumerate(self.declared) if converts_itself(x)}
        """Positions whose values ctypes or cffi must get as they were given."""
        if not self.is_ctypes:
            self.left_alone |= _by_value_in_cffi(function)

        self.faults = list(self._type_faults(kinds))
        self.limits: list[tuple[int, int, int]] = []
        """For each plain integer: its position, and the least and greatest value that fit."""
        self.addresses: list[int] = []
        """Integers that stand for NVIDIA's data pointers, and so cannot be small."""
        self.references: list[tuple[int, dict[type, tuple[str, str]]]] = []
        """For each byref() given to NVIDIA: its position, and the targets that are wrong."""
        self.special: list[int] = []
        """Positions that need more than a comparison: arrays, declared pointers, stand-ins."""
        for index, kind in enumerate(kinds):
            self._sort(index, kind)
        self.simple = not (self.faults or self.special)
        self.repeats: Any = None
        """What a wrapped function remembers of the arrays that it has accepted."""

    def _type_faults(self, kinds: Sequence[type]) -> Iterator[Finding]:
        if self.signature and self.routine:
            from .prototype import prototype_faults

            yield from prototype_faults(self.name, self.signature, self.argtypes, kinds)
        elif self.signature:
            yield from self.signature.count_faults(self.name, len(kinds))

    def _sort(self, index: int, kind: type) -> None:
        declared = self.declared[index]
        if hasattr(declared, "faults") or not issubclass(kind, _PLAIN):
            self.special.append(index)
        elif not self.is_ctypes or index in self.left_alone:
            return
        elif issubclass(kind, numbers.Integral):
            if limits := self.limits_at(index):
                self.limits.append((index, *limits))
            if self.routine and self.names[index] in self.routine.family.data:
                self.addresses.append(index)
            if not issubclass(kind, int) and self.slots[index].kind in ("void", "pointer"):
                self.special.append(index)  # ctypes takes NumPy's integers only for a number
        elif kind is BYREF and self.routine and not self.faults:
            self._note_reference(index)
        elif self._needs_respelling(kind, declared, self.real[index]):
            self.special.append(index)

    def _note_reference(self, index: int) -> None:
        from .prototype import unfit_targets

        if self.routine and (unfit := unfit_targets(self.routine.parameters[self.names[index]])):
            self.references.append((index, unfit))

    def is_harmless(self, index: int, target: Any) -> bool:
        """Whether to let a byref() of the wrong type pass, for the sake of its value."""
        return False

    @staticmethod
    def _needs_respelling(kind: type, declared: Any, real: Slot) -> bool:
        """The argtypes may be ours, and must not refuse what ctypes passed well without them."""
        given = slot_of(kind)
        if real.kind == "pointer":
            return declared is ctypes.c_void_p and given.kind in ("integer", "struct")
        if real.kind == "integer":
            return given.size > real.size if kind is declared else kind is not bytes
        return False

    def limits_at(self, index: int) -> tuple[int, int] | None:
        """An integer fits if either the signed or the unsigned type of its width holds it."""
        declared = self.declared[index]
        slot = slot_of(ctypes.c_int if declared is None else declared)
        if not self.is_ctypes or slot.kind not in ("integer", "pointer"):
            return None
        if declared is ctypes.c_bool or index in self.left_alone:
            return None
        bits = 8 * min(slot.size, self.real[index].size or slot.size)
        return -(1 << bits - 1), (1 << bits) - 1

    def value_faults(self, arguments: Sequence[Any]) -> Iterator[Finding]:
        for index, _, _ in self.limits:
            yield from self.truncation(index, int(arguments[index]))
        for index in self.addresses:
            if 0 < arguments[index] < SMALLEST_ADDRESS:
                predicate = f"is {arguments[index]}, which looks like a value, not an address"
                hint = "pass an array, or ctypes.byref(x) for a scalar"
                yield self.finding("invalid-pointer", index, predicate, hint)
        for index, unfit in self.references:
            target = type(arguments[index]._obj)
            if (
                self.routine
                and target in unfit
                and not self.is_harmless(index, arguments[index]._obj)
            ):
                spelling = self.routine.parameters[self.names[index]]
                rule, hint = unfit[target]
                predicate = f"is byref({target.__name__}), but C takes {spelling}"
                yield self.finding(rule, index, predicate, hint)

    def truncation(self, index: int, value: int) -> Iterator[Finding]:
        limits = self.limits_at(index)
        if not limits or limits[0] <= value <= limits[1]:
            return
        declared, routine = self.declared[index], self.routine
        cause = (
            f"is declared {declared.__name__}" if declared else "has no argtypes, so it is a C int"
        )
        hint = "declare it c_void_p if it is an address, and c_size_t or c_int64 if it is a size"
        if routine and self.real[index].size < 8:
            cause, hint = f"is {self.real[index]} in C", "compare the arguments with that order"
            if routine.family.wide and not routine.wide:
                hint += f"; for sizes from 2^31 up, call {self.name}_64"
        shown = f"{value:#x}" if value.bit_length() <= 256 else "a huge number"
        bits = (limits[1] - limits[0]).bit_length() // 8 * 8
        predicate = f"is {shown}, of which only the low {bits} bits would arrive"
        arrives = value % (1 << bits)
        if arrives > limits[1]:  # the top bit is taken for a sign
            arrives += (1 << 64) - (1 << bits)
        detail = f"it {cause}; the function would get {arrives:#x}"
        yield self.finding("truncated-argument", index, predicate, hint, detail)

    def finding(self, rule: str, index: int, predicate: str, hint: str, *details: str) -> Finding:
        name = self.names[index]
        if self.signature and self.routine:
            details += (self.signature.order(self.name),)
        return Finding(rule, self.name, name, f"{name} {predicate}", hint, details=details)
