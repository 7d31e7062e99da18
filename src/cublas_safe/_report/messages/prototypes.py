"""Words for a call or a declaration that does not fit the prototype of its C function."""

import ctypes
import enum
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..._contracts.abi import BYREF, Slot, slot_of, target_of
from ..text import counted, listing

if TYPE_CHECKING:
    from ..._signatures.description import Parameter, Prototype


class Fault(enum.Enum):
    LEGACY_SYMBOL = "a legacy cuBLAS function that is used like its _v2 form"
    TOO_FEW = "too few arguments"
    TOO_MANY = "too many arguments"
    OTHER_KIND = "a float for an integer, a pointer or another size of float, or the reverse"
    REORDERED = "floats and integers in another order, which all reach the right registers"
    ADDRESS_FOR_INTEGER = "byref(), text or a ctypes array for an integer"
    POINTER_AND_INTEGER = "a pointer for an integer of under 64 bits, or the reverse"
    WIDER_INTEGER = "an integer type that is wider than C's"
    NARROWER_INTEGER = "an integer type that is narrower than C's"
    HALF_SET_ON_STACK = "32 bits for a 64-bit parameter that is passed on the stack"
    PLAIN_INT_FOR_POINTER = "a Python integer for a pointer, with no argtypes"
    PLAIN_INT_FOR_INT64 = "a Python integer for a 64-bit one, with no argtypes"
    PLAIN_FLOAT = "a Python float, with no argtypes"
    UNCONVERTIBLE = "a value of a kind that no right declaration takes"
    OTHER_STRUCTURE = "a structure that travels in other registers or bytes than C's"
    STRUCTURE_FOR_POINTER = "a large structure, by value, for a pointer"
    STRUCTURE_AND_SCALAR = "a structure for a scalar, or the reverse"
    NEEDLESS_BYREF = "the address of a pointer, where C takes the pointer"
    OTHER_PRECISION = "the address of a float for that of a double, or the reverse"
    NARROW_FOR_HANDLE = "the address of a short integer, where C writes a pointer"
    NARROW_TARGET = "the address of a shorter integer than C uses"


COMPARE_ORDER = "compare the arguments with that order"
DECLARE_WIDE = "declare it c_void_p if it is an address, and c_size_t or c_int64 if it is a size"
WIDEN_VARIABLE = "make that variable 8 bytes wide"
_OF_NARROW_TARGET = (Fault.NARROW_FOR_HANDLE, Fault.NARROW_TARGET)


def rule_of(fault: Fault | None) -> str:
    return "wrong-dtype" if fault is Fault.OTHER_PRECISION else "wrong-prototype"


def order(function: str, names: Sequence[str]) -> str:
    return f"the order is {function}({', '.join(names)})"


def renamed(successor: str, header: str) -> str:
    return f"use {successor}: {header} renames it for C, but a binding sees the exported name"


def legacy_symbol(name: str, is_declaration: bool) -> str:
    declared = f", declared as {name}_v2" * is_declaration
    return f"this is the legacy {name}, which takes no handle{declared}"


def wrong_count(due: int, is_variadic: bool, count: int, is_declaration: bool) -> str:
    takes = "at least " * is_variadic + counted(due, "argument")
    return f"it takes {takes}, but {'argtypes lists' if is_declaration else 'the call has'} {count}"


def mismatch(fault: Fault, real: "Parameter", declared: Any, given: Any, target: Any) -> str:
    name, due = real.name, _described(real.type)
    if fault is Fault.PLAIN_FLOAT:
        return f"it has no argtypes, so ctypes refuses a Python float as {name}"
    if fault is Fault.HALF_SET_ON_STACK:
        return (
            f"{name} is passed as a 32-bit integer, but C takes {due}; it travels on the stack, "
            "where its upper half is whatever lay there"
        )
    if fault in (Fault.ADDRESS_FOR_INTEGER, Fault.UNCONVERTIBLE):
        return f"{name} is {_a_value(given)}, but C takes {due}"
    if fault in (Fault.OTHER_PRECISION, *_OF_NARROW_TARGET, Fault.NEEDLESS_BYREF):
        if given is BYREF or given is target:
            due = real.spelling if "*" in real.spelling or not real.elements else ""
            due = due or f"a pointer to {real.elements}"
            return f"{name} is byref({target.__name__}), but C takes {due}"
        how = f"declared {_spelt(declared)}" if target_of(declared) else f"given {_spelt(given)}"
        return f"{name} is {how}, but C takes the address of {slot_of(target_of(real.type))}"
    if declared is not None:
        return f"{name} is declared {_contrast(declared, real.type, 'takes')}"
    if slot_of(given).kind != "unknown":
        return f"{name} is given {_contrast(given, real.type, 'takes')}"
    if given is int and slot_of(real.type).kind == "float":
        return f"it has no argtypes, so ctypes passes an int for a float as {name}"
    return f"{name} is {_a_value(given)}, but C takes {due}"


def hint(fault: Fault | None, function: str, real: "Parameter | None", given: Any) -> str:
    """For a call that is under way. audit writes out the declaration instead."""
    if fault is Fault.LEGACY_SYMBOL:
        return renamed(f"{function}_v2", "cublas_v2.h")
    if fault is Fault.NEEDLESS_BYREF:
        return "pass the c_void_p itself, without byref()"
    if real and fault is Fault.OTHER_PRECISION:
        return f"make it a {'c_float' if real.elements == 'float32' else 'c_double'}"
    if fault in _OF_NARROW_TARGET:
        wider = "c_void_p" if fault is Fault.NARROW_FOR_HANDLE else "c_int64"
        return f"make it a {wider}: C takes 8 bytes there"
    if fault is Fault.HALF_SET_ON_STACK:
        return DECLARE_WIDE
    if fault is Fault.STRUCTURE_FOR_POINTER:
        return "use ctypes.byref()"
    if real and fault in (Fault.ADDRESS_FOR_INTEGER, Fault.UNCONVERTIBLE):
        if slot_of(real.type).kind == "pointer":
            return "pass its address: ctypes.byref(ctypes.c_float(x)) for a float"
        if real.spelling.startswith("cublas") and issubclass(given, str | bytes):
            return "only the legacy API takes letters; pass CUBLAS_OP_T as 1, for example"
        return f"pass the value itself, or {COMPARE_ORDER}"
    return f"{COMPARE_ORDER}; `cublas-safe audit` prints the argtypes" if real else COMPARE_ORDER


def wrong_result(restype: Any, prototype: "Prototype") -> str:
    real, routine = prototype.result, prototype.routine
    if restype is None:
        is_status = routine and routine.returns == routine.library.status
        what = f"a status, {real.spelling}" if is_status else _described(real.type)
        return f"restype is None, so Python gets None where C returns {what}"
    if real.type is None:
        return f"restype is {_spelt(restype)}, but C returns nothing"
    default = "the default " * (restype is ctypes.c_int)
    return f"restype is {default}{_contrast(restype, real.type, 'returns')}"


def declare_result(real: "Parameter") -> str:
    kind = "c_void_p" if slot_of(real.type).kind == "pointer" else real.type.__name__
    return f"set its restype to {kind}"


def truncation(
    name: str, value: int, greatest: int, declared: str | None, sent: Slot, due: Slot, narrow: str
) -> tuple[str, str, str]:
    """The message, the hint and a detail. `narrow` names a routine that has a _64 form."""
    cause = f"is declared {declared}" if declared else "has no argtypes, so it is a C int"
    hint = DECLARE_WIDE
    if due.kind == "integer" and due.size <= sent.size and due.size < 8:
        cause = f"is {due} in C"
        hint = COMPARE_ORDER + f"; for sizes from 2^31 up, call {narrow}_64" * bool(narrow)
    bits = (greatest.bit_length() + 1) // 8 * 8
    arrives = value % (1 << bits)
    if arrives > greatest:  # the top bit is taken for a sign
        arrives += (1 << 64) - (1 << bits)
    shown = f"{value:#x}" if value.bit_length() <= 256 else "a huge number"
    message = f"{name} is {shown}, of which only the low {bits} bits would arrive"
    return message, hint, f"it {cause}; the function would get {arrives:#x}"


def value_for_address(name: str, value: int) -> tuple[str, str]:
    message = f"{name} is {value}, which looks like a value, not an address"
    return message, "pass an array, or ctypes.byref(x) for a scalar"


def other_elements(name: str, array: object, elements: str) -> tuple[str, str]:
    message = f"{name} points at {array}, but C takes a pointer to {elements}"
    return message, "convert it, or call the function that is meant for its type"


def array_for_integer(name: str, array: object, due: Slot) -> tuple[str, str]:
    return f"{name} is {array}, but C takes {due}", COMPARE_ORDER


def array_for_other_pointer(name: str, array: object, declared: Any) -> tuple[str, str]:
    message = f"{name} is {array}, but is declared {_spelt(declared)}"
    return message, "convert the array, or fix argtypes"


def missing_argtypes(names: Sequence[str]) -> str:
    return (
        f"it has no argtypes, so a plain Python number given for {listing(names, 'or')} "
        "would be cut to a 32-bit int or refused"
    )


def cut_to_int(what: str, names: Sequence[str]) -> str:
    return f"it has no argtypes, so the {what} given as {listing(names)} is cut to 32 bits"


def old_symbol(name: str) -> str:
    return f"this is the driver's old {name}, whose addresses and sizes have 32 bits"


def other_layout(name: str, structure: type, difference: str, source: str) -> tuple[str, str]:
    message = f"{name} points at {structure.__name__}, {difference}"
    return message, f"declare the members of {structure.__name__} as {source} has them"


def for_cffi(message: str) -> str:
    """A message about argtypes or restype, in the terms of a cdef."""
    message = message.replace("argtypes lists", "the cdef lists").replace("the default ", "")
    message = message.replace("restype is None", "its result is declared void")
    message = message.replace("restype is", "its result is declared")
    return re.sub(r"declared c_\w+, a", "declared a", message)


def _a_value(given: type) -> str:
    if issubclass(given, str | bytes):
        return "text"
    return "an address" if given is BYREF or slot_of(given).kind == "pointer" else "a number"


def _spelt(declared: Any) -> str:
    if target := target_of(declared):
        return f"POINTER({target.__name__})"
    return str(getattr(declared, "__name__", declared))


def _described(kind: Any) -> str:
    slot = slot_of(kind)
    return f"a {slot.size}-byte structure by value" if slot.kind == "struct" else str(slot)


def _contrast(declared: Any, real: Any, verb: str) -> str:
    mine, theirs = _described(declared), _described(real)
    theirs = "one with other member types" if mine == theirs else theirs
    return f"{_spelt(declared)}, {mine}, but C {verb} {theirs}"
