"""Words for a launch's parameters, and for what the kernel does with them."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..._contracts.elements import ELEMENT_OF_CODE
from ..._native import ffi, lib, text_of
from ..finding import Finding
from ..names import short_name
from ..pointer import Kind
from ..rules import RULES
from ..sites import native_place
from ..text import counted
from . import spans
from .call_faults import CallFault
from .launches import kernel_name

Words = tuple[str, str | None]
"""What the kernel does, and the hint if it is not the rule's usual repair."""

_WIDEN = "a 32-bit index has wrapped on the way; if that is not meant, compute it in 64 bits"
DYNAMIC_SIZE = "give its size in bytes as the launch's third argument: <<<grid, block, bytes>>>"
_CONVERT = "convert the array, or launch the kernel for its type"


class _Parameter:
    """A fault in one parameter, with the names that its message needs."""

    def __init__(self, x: CallFault) -> None:
        self.x, self.witness = x, x.fault.witness
        self.kernel = kernel_name(x.record.launches.each[0])
        self.verb = "writes" if self.witness.writes else "reads"
        self.label = parameter_label(x, x.access.entry)
        self.argument = f"parameter {x.access.entry + 1} of {self.kernel}"
        if x.access.attribute >= 0:
            self.label = f"the pointer at byte {x.access.attribute} of {self.label}"
        span = x.span
        self.array = span.array or f"the array at {self.label}"
        self.offset = x.access.parameter - span.pointer.address + self.witness.offset
        """The witness's, from the access's address."""
        pointer = replace(span.pointer, address=x.access.parameter or span.pointer.address)
        if x.access.reach and not x.access.parameter:
            pointer = replace(pointer, address=0, kind=Kind.NULL)
        self.span = replace(span, name=f"{self.label} of {self.kernel}", pointer=pointer)

    def finding(self, message: str, hint: str | None) -> Finding:
        x, declared = self.x, text_of(self.x.fault.declared)
        lines = [str(self.span), *[f"it is declared {declared}"] * bool(declared), *x.history]
        return x.finding(self.argument, message, hint or RULES[x.rule].repair, *lines)


def place(witness: Any, file: Any) -> str:
    thread, block = (",".join(map(str, x)) for x in (witness.thread, witness.block))
    line = f", at {os.path.basename(text_of(file))}:{witness.line}" if witness.line else ""
    return f"thread ({thread}) of block ({block}){line}"


def with_lines(finding: Finding, file: Any, *witnesses: Any) -> Finding:
    path, lines = os.fsdecode(ffi.string(file)), {witness.line for witness in witnesses} - {0}
    return replace(finding, lines=tuple(native_place(path, line) for line in sorted(lines)))


def parameter_label(x: CallFault, index: int) -> str:
    name = "".join(x.site.parameters[index : index + 1])
    return f"parameter {index + 1}{f' ({name})' if name else ''}"


def variable_name(mangled: str) -> str:
    return short_name(mangled).rpartition("::")[2]


def beyond(offset: int, size: int, low: int, high: int) -> str:
    if offset < low:
        return f"{counted(low - offset, 'byte')} before the start of"
    return f"{counted(offset + size - high, 'byte')} past the end of"


def _out_of_bounds(p: _Parameter) -> Words:
    limits = p.x.limits or p.x.span.allocation
    hint = (
        "make the array as large as the kernel takes it to be, or check the index against its size"
    )
    if not limits:
        return f"{p.verb} unmapped memory through {p.label}", hint
    where = beyond(p.offset, p.witness.bytes, *limits)
    array = p.span.array or f"the {limits[1] - limits[0]:,} bytes at {p.label}"
    return f"{p.verb} {where} {array}", _WIDEN if p.witness.lost else hint


def _index_overflow(p: _Parameter) -> Words:
    offset, meant = p.witness.offset, p.witness.offset + p.witness.lost
    wraps = f"has a 32-bit index that wraps, and {p.verb} byte {offset:,} for byte {meant:,}"
    return f"{wraps} of {p.array}", None


def _invalid(p: _Parameter) -> Words:
    found = spans.invalid("", replace(p.span, name=""), spans.truncated_from(p.x.fault.untruncated))
    return f"{p.verb} through {p.label}, which{found.message}", found.hint


def _misaligned(p: _Parameter) -> Words:
    size = p.witness.bytes
    hint = "a view may start at any element; pass a fresh copy, or take fewer bytes at a time"
    return f"{p.verb} {size} bytes that are not aligned to {size} bytes, in {p.array}", hint


def _wrong_dtype(p: _Parameter) -> Words:
    dtype = ELEMENT_OF_CODE[p.x.access.type].dtype
    return f"{p.verb} {dtype} {'to' if p.witness.writes else 'from'} {p.array}", _CONVERT


def _wrong_layout(p: _Parameter) -> Words:
    hint = "pass a contiguous copy, and keep it alive; or pass the strides too"
    if (other := p.x.fault.other_argument) >= 0:
        orders = f"whose axes lie in another order than those of {p.array}"
        return f"walks {p.label} in step with parameter {other + 1}, {orders}", hint
    end = p.witness.offset + p.witness.bytes
    return f"{p.verb} up to byte {end:,} with no regard to the strides of {p.array}", hint


_SHOWN: dict[str, Callable[[_Parameter], Words]] = {
    "out-of-bounds": _out_of_bounds,
    "index-overflow": _index_overflow,
    "invalid-pointer": _invalid,
    "misaligned": _misaligned,
    "wrong-dtype": _wrong_dtype,
    "wrong-layout": _wrong_layout,
    "host-pointer": lambda p: (f"{p.verb} host memory through {p.label}", spans.COPY_TO_GPU),
    "use-after-free": lambda p: (f"{p.verb} an array that has been freed, through {p.label}", None),
    "read-only": lambda p: (f"writes to read-only memory, in {p.array}", None),
    "wrong-device": lambda p: (
        f"runs on GPU {p.x.fault.device}, but {p.verb} GPU {p.span.pointer.device}'s memory",
        None,
    ),
}


def _of_unread(p: _Parameter) -> Words:
    """No PTX shows what the kernel does with it."""
    if p.x.rule == "invalid-pointer":
        found = spans.invalid("", p.span, spans.truncated_from(p.x.fault.untruncated))
        return found.message, found.hint
    predicate, hint = {
        "host-pointer": ("is a host array, which the GPU cannot use", spans.COPY_TO_GPU),
        "use-after-free": (spans.IN_FREED_ARRAY, None),
        "wrong-dtype": ("is given an array of another type", _CONVERT),
    }[p.x.rule]
    return f"{p.span.name} {predicate}", hint


def _of_scalar(p: _Parameter) -> Finding:
    given, access = p.x.note and p.x.note.dtype, p.x.access
    is_known = access.type != lib.CS_TYPE_BYTES
    taken = ELEMENT_OF_CODE[access.type].dtype if is_known else counted(access.itemsize, "byte")
    message = f"{p.kernel} takes {p.label} as {taken}, but is given {given}"
    return p.x.finding(
        p.argument, message, "make the value with the type of the kernel's parameter"
    )


def _of_variable(x: CallFault) -> Finding:
    fault, witness, kernel = x.fault, x.fault.witness, kernel_name(x.record.launches.each[0])
    verb, name = "writes" if witness.writes else "reads", variable_name(text_of(fault.variable))
    space = "__device__" if x.access.side == lib.CS_ON_DEVICE else "shared"
    array = f"{name}, a {space} array of {counted(fault.value, 'byte')}"
    hint = "make the array large enough for this launch"
    if fault.least < 0:
        array = f"the launch's {counted(fault.value, 'byte')} of dynamic shared memory"
        hint = DYNAMIC_SIZE
    what = f"{beyond(witness.offset, witness.bytes, 0, fault.value)} {array}"
    if x.rule == "misaligned":
        what = f"{witness.bytes} bytes at byte {witness.offset:,} of {array}, which is not aligned"
        hint = "start each part of the array at a multiple of its elements' size"
    return x.finding(kernel, f"{kernel} {verb} {what}: {place(witness, fault.file)}", hint)


def is_about_kernel(x: CallFault) -> bool:
    return bool(x.fault.witness.bytes or x.access.parameter)


def of_kernel(x: CallFault) -> Finding:
    if x.access.entry < 0:
        return _of_variable(x)
    p = _Parameter(x)
    if x.access.side == lib.CS_ON_HOST:
        return _of_scalar(p)
    if not p.witness.bytes:
        finding = p.finding(*_of_unread(p))
    else:
        what, hint = _SHOWN[x.rule](p)
        finding = p.finding(f"{p.kernel} {what}: {place(p.witness, x.fault.file)}", hint)
    if x.rule == "host-pointer" and x.record.reaches_pageable:
        return replace(finding, details=(*finding.details, spans.note_on_pageable()))
    return finding


def of_arguments(x: CallFault) -> Finding:
    fault, entry, kernel = x.fault, x.access.entry, kernel_name(x.record.launches.each[0])
    hint = "give the address of one value for each parameter, and keep those values alive"
    if x.name == "extra":
        message = f"the packed buffer has {counted(fault.value, 'byte')}, but {kernel} takes"
        message += f" {fault.least:,}"
        hint = "pack each parameter at its own size and alignment, with no padding after the last"
    elif entry < 0:
        message = f"{kernel} takes {counted(fault.least, 'parameter')}, but the table has"
        message += f" {fault.value}"
    else:
        message = f"entry {entry} of the table for {kernel} is {fault.value % (1 << 64):#x},"
        message += " which the CPU cannot read"
        hint = f"{hint}; {kernel} takes {fault.least}, and even a pointer is passed by its address"
    return x.finding(x.name, message, hint)
