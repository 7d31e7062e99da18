"""Turns the arrays among a call's arguments into pointers, and checks the declared ones."""

import ctypes
import functools
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..._arrays.arguments import operand_behind
from ..._arrays.libraries import library_of
from ..._arrays.notes import is_misread, note_of
from ..._arrays.operand import Operand
from ..._arrays.pointers import read_pointer
from ..._arrays.read import read, try_read
from ..._calls.streams import asks_for_order, wait_for_owner
from ..._contracts.abi import innermost, slot_of
from ..._native import ffi
from ..._report.errors import CheckError
from ..._report.finding import Finding
from ..._report.messages import elements
from ..._signatures.argument_checks import ArgumentChecks
from ..._signatures.declared import DeclaredPointer, Vetted

Conversion = tuple[tuple[Any, ...], bytes | None, "Converted | None"]
"""The arguments to pass, the notes of their arrays, and what must live during the call."""
_cffi_pointer = functools.partial(ffi.cast, ffi.typeof("void *"))


class Converted:
    """It keeps the arrays, and any DLPack exports of them, alive until the call has returned."""

    def __init__(self, checks: ArgumentChecks, arguments: Sequence[Any]) -> None:
        self._checks, self._given = checks, arguments
        self.arguments = list(arguments)
        self.arrays: dict[int, Operand] = {}
        self.pointers: dict[int, Callable[[int], object]] = {}
        """For each argument that is passed by its address, what turns that into a pointer."""
        self._to_wait_for: list[Operand] = []
        self.faults = [fault for index in checks.special for fault in self._convert(index)]
        if self._to_wait_for:
            self.faults += self._wait_for_streams()
        self.notes = b"".join(note_of(x) for x in self.arrays.values() if x.nbytes) or None

    @property
    def is_repeatable(self) -> bool:
        """Whether arrays that differ from these only in their addresses need nothing more."""
        special = self._checks.special
        if self.faults or self._to_wait_for or not [*self.pointers] == [*self.arrays] == special:
            return False
        return all(
            _is_plain(self._given[index], x) and self._checks.slots[index].kind != "integer"
            for index, x in self.arrays.items()
        )

    def demand(self, index: int) -> tuple[object, ...] | None:
        """What a declared pointer asks of its array's memory."""
        declared = self._checks.declared[index]
        if not isinstance(declared, DeclaredPointer):
            return None
        return declared.demand(self.arrays[index], self._numbers(declared))

    def _convert(self, index: int) -> Iterator[Finding]:
        checks, value = self._checks, self._given[index]
        declared, name = checks.declared[index], checks.names[index]
        if isinstance(declared, DeclaredPointer):
            operand = read(value, f"{name} of {checks.name}()")
            yield from declared.faults(checks.name, name, operand, self._numbers(declared))
            self._own(index, operand)
            self._pass_address(index, operand, Vetted)
            return
        if index in checks.left_alone or declared is ctypes.c_bool:  # ndpointer and its like
            self._own(index, operand_behind(value) if _is_array(value) else None)
            return
        passed = innermost(value) if checks.is_ctypes else value
        slot = checks.slots[index].kind
        number = _number(passed, slot == "integer") if checks.is_ctypes else None
        # A 0-d array that travels as a number need not have an address.
        reader = operand_behind if number is not None or slot == "float" else try_read
        array = reader(value) if _is_array(value) else None
        self._own(index, array)
        if array and (_points_at(passed, array) if passed is not value else number is None):
            yield from self._array(index, array)
        elif checks.real[index].kind in ("integer", "pointer") and declared:
            yield from self._respell(index, passed, number)
        elif number is not None:
            yield from self._integer(index, number)

    def _integer(self, index: int, number: int) -> Iterator[Finding]:
        if all(index != checked for checked, _, _ in self._checks.limits):
            yield from self._checks.truncation(index, number)
        if self._checks.slots[index].kind != "float":
            self.arguments[index] = number

    def _respell(self, index: int, passed: Any, number: int | None) -> Iterator[Finding]:
        """For NVIDIA's functions any spelling of the right bits will do, as without argtypes."""
        checks = self._checks
        declared, given = checks.declared[index], slot_of(type(passed))
        if declared is ctypes.c_char and isinstance(passed, str):
            self.arguments[index] = passed.encode()
        elif declared is not ctypes.c_void_p and checks.slots[index].kind != "integer":
            return
        elif given.kind == "integer" or given == ("struct", 8):  # a structure around a handle
            signed = getattr(passed, "_type_", "B") in "bhilq"
            yield from self._integer(index, int.from_bytes(bytes(passed), "little", signed=signed))
        elif number is not None or passed is None:
            yield from self._integer(index, number or 0)

    def _array(self, index: int, operand: Operand) -> Iterator[Finding]:
        checks, declared = self._checks, self._checks.declared[index]
        code = getattr(declared, "_type_", None)
        if checks.real[index].kind == "integer":
            predicate = f"is {operand}, but C takes {checks.real[index]}"
            hint = "compare the arguments with that order"
            yield checks.finding("wrong-prototype", index, predicate, hint)
            return
        if declared is None or not checks.is_ctypes:
            self._pass_address(index, operand, ctypes.c_void_p)
        elif code == "P":
            self._pass_address(index, operand, int)
        elif checks.slots[index].kind == "integer":  # a CUdeviceptr, or a slip
            yield from checks.truncation(index, operand.address)
            self._pass_address(index, operand, int)
        elif code == "z" or issubclass(declared, ctypes._Pointer):
            if not _elements_fit(operand, code):
                predicate = f"is {operand}, but is declared POINTER({declared._type_.__name__})"
                hint = "convert the array, or fix argtypes"
                yield checks.finding("wrong-dtype", index, predicate, hint)
            self._pass_address(index, operand, _maker_of(declared))
        else:  # ctypes converts it by value, or refuses it
            return
        if (operand.conjugated or operand.negated) and operand.nbytes:
            name = checks.names[index]
            yield elements.lazy_view(checks.name, name, f"{name} is {operand}")

    def _pass_address(self, index: int, operand: Operand, pointer: Any) -> None:
        self.pointers[index] = pointer = pointer if self._checks.is_ctypes else _cffi_pointer
        self.arguments[index] = pointer(operand.address)
        if operand.nbytes and asks_for_order(operand):
            self._to_wait_for.append(operand)

    def _wait_for_streams(self) -> Iterator[Finding]:
        others = (operand_behind(x) for x in self._given if not _is_array(x))
        handed_over = {x.address for x in others if x}
        for array in self._to_wait_for:
            try:
                wait_for_owner(self._checks.name, array, handed_over)
            except CheckError as error:  # so that ignore and warn_only apply
                yield from error.findings

    def _own(self, index: int, operand: Operand | None) -> None:
        """The calls inside are held to this array's bounds, type and layout."""
        if operand and operand.dtype:
            self.arrays[index] = operand

    def _numbers(self, declared: DeclaredPointer) -> dict[str, int]:
        numbers = {}
        for name, argtype, value in zip(
            self._checks.names, self._checks.declared, self._given, strict=False
        ):
            if name in declared.needs:
                value = innermost(value)
                number = value.value if isinstance(value, ctypes._SimpleCData) else value
                try:  # as C will see it: 0xFFFFFFFF in a c_int is -1
                    seen = argtype(
                        ord(number) if isinstance(number, bytes) else operator.index(number)
                    )
                except TypeError:
                    raise TypeError(f"{name} must be an integer, not {value!r}") from None
                numbers[name] = int.from_bytes(
                    bytes(seen), "little", signed=argtype._type_.islower()
                )
        return numbers


def _maker_of(pointer: Any) -> Callable[[int], object]:
    """It does what ctypes.cast does, in a third of the time."""
    from_bytes = pointer.from_buffer_copy
    return lambda address: from_bytes(address.to_bytes(8, sys.byteorder))


def _is_plain(given: object, array: Operand) -> bool:
    """It has elements, all within the address space, and nothing stands in for it."""
    low, high = array.bounds or (0, 0)
    is_inside = 0 < array.address + low < array.address + high < 1 << 64
    return is_inside and array.itemsize > 0 and not hasattr(given, "_as_parameter_")


def _number(x: Any, integer_is_due: bool) -> int | None:
    """Only where an integer is declared does ctypes ask for __index__, as of a 0-d array."""
    if not (integer_is_due or isinstance(x, int | np.integer)):
        return None
    try:
        return operator.index(x)
    except TypeError:
        return None


def _points_at(stand_in: Any, array: Operand) -> bool:
    """An array's `_as_parameter_` may be something else, such as a descriptor of it."""
    pointer = read_pointer(stand_in)
    return pointer is not None and pointer.address == array.address


def _is_array(x: object) -> bool:
    protocols = ("__cuda_array_interface__", "__dlpack__")
    known = isinstance(x, np.ndarray) or library_of(x) is not None
    return known or (not isinstance(x, type) and any(hasattr(x, name) for name in protocols))


def _elements_fit(x: Operand, element: Any) -> bool:
    """A pointer to bytes, or to anything but numbers, says nothing of the elements."""
    slot = slot_of(element)
    dtype = f"{'int' if slot.kind == 'integer' else slot.kind}{8 * slot.size}"
    return not is_misread(x, dtype)
