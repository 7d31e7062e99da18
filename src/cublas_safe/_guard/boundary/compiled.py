"""Holds a call to the prototype in its library's debug information.

As for any binding that declares nothing to us, only a value that would reach C changed is an error.
"""

import ctypes
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..._contracts.abi import BYREF, LARGEST_IN_REGISTERS, POINTER, Slot, slot_of
from ..._contracts.elements import ELEMENT_OF_DTYPE
from ..._native import notes
from ..._report.array_notes import read_note
from ..._report.finding import Finding
from ..._signatures.signature import Signature
from .unwrapped import UnwrappedChecks
from .variables import namer

if TYPE_CHECKING:
    from ..._signatures.description import Prototype

_ADDRESSES = (BYREF, str, bytes, ctypes.Array, ctypes._Pointer)


def _warning(finding: Finding) -> Finding:
    return replace(finding, severity="warning")


def _by_register(slots: Iterable[Slot]) -> list[int]:
    """Floats travel in registers of their own. This gives their sizes, and 0 for each word."""
    return sorted((x.size * (x.kind == "float") for x in slots), key=bool)


class CompiledChecks(UnwrappedChecks):
    def __init__(self, function: Any, kinds: Sequence[type], prototype: "Prototype") -> None:
        self._prototype = prototype
        types = {x.name: x.type for x in prototype.parameters}
        self._signature = Signature(
            {name: object if slot_of(x).kind == "struct" else x for name, x in types.items()}
        )
        # A binding may pass the hidden pointer to the result itself.
        may_return_structure = slot_of(prototype.result.type).kind in ("struct", "unknown")
        self._is_shifted = may_return_structure and len(kinds) > len(types)
        super().__init__(function, kinds)

    def _type_faults(self, kinds: Sequence[type]) -> Iterator[Finding]:
        if self._is_shifted:
            return
        prototype, count = self._signature, len(kinds)
        slots = [slot_of(x) for x in prototype.types.values()][:count]
        # A structure may be passed as its members, or they as one. What follows cannot be matched.
        pairs = ((self._sent(at).kind, x.kind) for at, x in enumerate(slots))
        differ = [(sent == "struct") != (due == "unknown") for sent, due in pairs]
        matched = differ.index(True) if any(differ) else len(slots)
        self.names[:matched] = list(prototype.types)[:matched]
        self.real[:matched] = slots[:matched]
        if matched < len(slots):
            yield from self._structure_for_pointer(matched, slots[matched])
        elif count < len(prototype.types):
            self.left_alone = set(range(count))  # any of them may be out of place
            yield from prototype.count_faults(self.name, count)
            return
        elif not self._prototype.variadic:  # C never looks at the extra ones
            yield from map(_warning, prototype.count_faults(self.name, count))
        types = list(prototype.types.values())[:matched]
        if faults := [x for at, real in enumerate(types) for x in self._misplaced(at, real)]:
            sent = [self._sent(at) for at in range(matched)]
            is_reordered = [x.kind == "float" for x in sent] != [x.kind == "float" for x in slots]
            arrives = is_reordered and _by_register(sent) == _by_register(slots)
            self.left_alone = set(range(count))
            yield from map(_warning, faults) if arrives else faults
            return
        compared = enumerate(self._prototype.parameters[:matched])
        self.elements = {at: x.elements for at, x in compared if x.elements}
        yield from self._half_set_on_stack()

    def _misplaced(self, index: int, real: Any) -> Iterator[Finding]:
        kind, due = self._kinds[index], self.real[index]
        if due.kind == "unknown":
            return
        if due.kind == "integer" and self._sent(index) == POINTER and issubclass(kind, _ADDRESSES):
            if due.size < POINTER.size:  # a uintptr_t holds any address
                predicate = f"is an address, but C takes {due}"
                hint = "pass the value itself, or compare the arguments with that order"
                yield self.finding("wrong-prototype", index, predicate, hint)
        else:
            yield from super()._misplaced(index, real)

    def _structure_for_pointer(self, index: int, due: Slot) -> Iterator[Finding]:
        if due == POINTER and self._sent(index).size > LARGEST_IN_REGISTERS:
            self.names[index] = self._prototype.names[index]
            predicate = "is a structure by value, but C takes a pointer"
            yield _warning(self.finding("wrong-prototype", index, predicate, "use ctypes.byref()"))

    def _half_set_on_stack(self) -> Iterator[Finding]:
        narrow, _ = super().narrow_on_stack()
        for index in (at for at in range(narrow.bit_length()) if narrow >> at & 1):
            predicate = f"is passed as a 32-bit integer, but C takes {self.real[index]}"
            hint = "declare it c_void_p, c_size_t or c_int64 in argtypes"
            detail = "it travels on the stack, where its upper half is whatever lay there"
            yield _warning(self.finding("wrong-prototype", index, predicate, hint, detail))

    def narrow_on_stack(self) -> tuple[int, int]:
        """The function has no thunk that could mend them."""
        return 0, 0

    def finding(self, rule: str, index: int, predicate: str, hint: str, *details: str) -> Finding:
        details += (self._signature.order(self.name),)
        return super().finding(rule, index, predicate, hint, *details)

    def truncation(self, index: int, value: int) -> Iterator[Finding]:
        due = self.real[index]
        for fault in super().truncation(index, value):
            if due.kind == "integer" and due.size < self._sent(index).size:
                hint = "widen the parameter in C, or compare the arguments with that order"
                fault = replace(fault, hint=hint, details=(f"C takes {due}", *fault.details[1:]))
            yield fault

    def all_faults(self, arguments: Sequence[Any]) -> list[Finding]:
        return [*self.binding_faults(arguments), *self.pointee_faults(arguments)]

    def binding_faults(self, arguments: Sequence[Any]) -> list[Finding]:
        return super().all_faults(arguments)

    def pointee_faults(self, passed: Sequence[Any], given: bytes | None = None) -> list[Finding]:
        """Under wrap, `given` holds the notes of the arrays that were turned into addresses."""
        faults = []
        for index, elements in self.elements.items():
            code = ELEMENT_OF_DTYPE[elements].code
            if note := read_note(notes.misread(tuple(passed), given, index, code)):
                words = namer()(note.address, note) or note
                predicate = f"points at {words}, but C takes a pointer to {elements}"
                hint = "convert it, or call the function that is meant for its type"
                faults.append(_warning(self.finding("wrong-dtype", index, predicate, hint)))
        return faults if faults and self._reaches_c(passed) else []
