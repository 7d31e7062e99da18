"""Turns the arrays among a call's arguments into pointers, and checks the declared ones."""

import ctypes
import functools
import operator
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..._arrays.arguments import operand_behind
from ..._arrays.libraries import library_of
from ..._arrays.notes import is_misread, note_of
from ..._arrays.operand import Operand
from ..._arrays.pointers import read_pointer
from ..._arrays.quick_read import quick_read
from ..._arrays.read import read, try_read
from ..._cache import remember
from ..._calls.streams import asks_for_order, wait_for_owner
from ..._contracts.abi import CTYPES_FUNCTION, WORDS, converts_itself, innermost, slot_of
from ..._native import ffi
from ..._report.errors import CheckError
from ..._report.finding import Finding
from ..._report.messages import elements
from ..._report.messages import prototypes as words
from ..._signatures.declared import DeclaredPointer, Vetted
from ..boundary.plan import Plan

_MOST_LAYOUTS = 256
_cffi_pointer = functools.partial(ffi.cast, ffi.typeof("void *"))


class Converted:
    """It keeps the arrays, and any DLPack exports of them, alive until the call has returned."""

    def __init__(
        self, plan: Plan, function: Any, declared: Sequence[Any], arguments: Sequence[Any]
    ) -> None:
        self._plan, self._declared, self._given = plan, declared, arguments
        self._is_ctypes = isinstance(function, CTYPES_FUNCTION)
        self.arguments = list(arguments)
        self._arrays: dict[int, Operand] = {}
        """The calls inside are held to these arrays' bounds, types and layouts."""
        self._makers: dict[int, object] = {}
        """What plans.c turns the address at each position into. None passes the array itself."""
        self._to_wait_for: list[Operand] = []
        self._by_value = () if self._is_ctypes else _by_value_in_cffi(function)
        self.faults = [fault for index in plan.to_convert for fault in self._convert(index)]
        self.notes = b"".join(note_of(x) for x in self._arrays.values() if x.nbytes) or None
        if self._to_wait_for:
            self.faults += self._wait_for_streams()
        elif (
            not (self.faults or plan.faults)
            and (*self._arrays,) == (*self._makers,) == plan.to_convert
        ):
            self._accept()

    def _accept(self) -> None:
        """Lets plans.c convert later arrays that differ from these only in their addresses."""
        plan, arrays = self._plan, [self._given[index] for index in self._arrays]
        counts = [self._given[index] for index in plan.counts]
        operands, makers = self._arrays.values(), tuple(self._makers.values())
        if not all(map(_is_plain, arrays, operands)) or any(type(x) is not int for x in counts):
            return
        key, _, kept = quick_read(*arrays)
        demands = [
            (*declared.demand(self._arrays[index], self._numbers(declared)), number)
            for number, index in enumerate(self._arrays)
            if isinstance(declared := self._declared[index], DeclaredPointer)
        ]
        if key is not None and not kept:
            packed = bytes(ffi.buffer(ffi.new("cs_demand[]", demands)))
            remember(plan.accepted, (key, *counts), (makers, packed, self.notes), _MOST_LAYOUTS)

    def _convert(self, index: int) -> Iterator[Finding]:
        plan, value, declared = self._plan, self._given[index], self._declared[index]
        if isinstance(declared, DeclaredPointer):
            name = plan.names[index]
            operand = read(value, f"{name} of {plan.name}()")
            yield from declared.faults(plan.name, name, operand, self._numbers(declared))
            self._note(index, operand)
            self._pass_address(index, operand, Vetted)
            return
        # A converter such as ndpointer must get the value as it was given.
        if converts_itself(declared) or declared is ctypes.c_bool or index in self._by_value:
            self._note(index, operand_behind(value) if _is_array(value) else None)
            self._makers[index] = None
            return
        passed = innermost(value) if self._is_ctypes else value
        slot = slot_of(declared).kind
        number = _number(passed, slot == "integer") if self._is_ctypes else None
        # A 0-d array that travels as a number need not have an address.
        reader = operand_behind if number is not None or slot == "float" else try_read
        array = reader(value) if _is_array(value) else None
        self._note(index, array)
        if array and (_points_at(passed, array) if passed is not value else number is None):
            yield from self._array(index, array)
        elif plan.routine and plan.real[index].kind in WORDS and declared:
            self._respell(index, passed, number)
        elif number is not None and slot != "float":
            self.arguments[index] = number

    def _respell(self, index: int, passed: Any, number: int | None) -> None:
        """For NVIDIA's functions any spelling of the right bits will do, as without argtypes."""
        declared, given = self._declared[index], slot_of(type(passed))
        if declared is ctypes.c_char and isinstance(passed, str):
            self.arguments[index] = passed.encode()
        elif declared is not ctypes.c_void_p and slot_of(declared).kind != "integer":
            return
        elif given.kind == "integer" or given == ("struct", 8):  # a structure around a handle
            signed = getattr(passed, "_type_", "B") in "bhilq"
            self.arguments[index] = int.from_bytes(bytes(passed), "little", signed=signed)
        elif number is not None or passed is None:
            self.arguments[index] = number or 0

    def _array(self, index: int, operand: Operand) -> Iterator[Finding]:
        plan, declared, name = self._plan, self._declared[index], self._plan.names[index]
        code = getattr(declared, "_type_", None)
        if plan.routine and plan.real[index].kind == "integer":
            said = words.array_for_integer(name, operand, plan.real[index])
            yield plan.finding("wrong-prototype", index, *said)
            return
        if declared is None or not self._is_ctypes:
            self._pass_address(index, operand, ctypes.c_void_p)
        elif code == "P" or slot_of(declared).kind == "integer":  # such as a CUdeviceptr
            self._pass_address(index, operand, int)
        elif code == "z" or issubclass(declared, ctypes._Pointer):
            if not _elements_fit(operand, code):
                said = words.array_for_other_pointer(name, operand, declared)
                yield plan.finding("wrong-dtype", index, *said)
            self._pass_address(index, operand, declared)
        else:  # ctypes converts it by value, or refuses it
            return
        if (operand.conjugated or operand.negated) and operand.nbytes:
            yield elements.lazy_view(plan.name, name, f"{name} is {operand}")

    def _pass_address(self, index: int, operand: Operand, maker: Any) -> None:
        maker = maker if self._is_ctypes else _cffi_pointer
        if isinstance(maker, type) and maker is not int:  # a plan must not keep a class alive
            pointer: Any = maker
            self._makers[index] = weakref.ref(maker)
            self.arguments[index] = pointer.from_buffer_copy(ctypes.c_void_p(operand.address))
        else:
            self._makers[index], self.arguments[index] = maker, maker(operand.address)
        if operand.nbytes and asks_for_order(operand):
            self._to_wait_for.append(operand)

    def _wait_for_streams(self) -> Iterator[Finding]:
        others = (operand_behind(x) for x in self._given if not _is_array(x))
        handed_over = {x.address for x in others if x}
        for array in self._to_wait_for:
            try:
                wait_for_owner(self._plan.name, array, handed_over)
            except CheckError as error:  # so that ignore and warn_only apply
                yield from error.findings

    def _note(self, index: int, operand: Operand | None) -> None:
        if operand and operand.dtype:
            self._arrays[index] = operand

    def _numbers(self, declared: DeclaredPointer) -> dict[str, int]:
        numbers = {}
        for name, argtype, value in zip(
            self._plan.names, self._declared, self._given, strict=False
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


def _by_value_in_cffi(function: Any) -> set[int]:
    """The positions where an array is no pointer, but a number such as a 0-d array holds."""
    try:
        parameters = ffi.typeof(function).args
    except TypeError:  # a Python function that the library's object happens to have
        return set()
    return {index for index, ctype in enumerate(parameters) if ctype.kind != "pointer"}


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
