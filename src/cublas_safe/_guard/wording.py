"""Words each fault of a foreign call, with the likely cause where the numbers show one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from .._contracts.lt import DESCRIPTOR_POINTERS
from .._contracts.model import OPERATION, Value
from .._contracts.routine import Routine
from .._contracts.table import ROUTINES
from .._contracts.vocabulary import COPY_KINDS, ELEMENT_OF_CODE
from .._findings import context, spans
from .._findings.finding import Finding
from .._findings.rules import RULES
from .._findings.spans import Span
from .._findings.text import listing
from .._native import ffi, lib
from .._native.pointers import pointer_info
from . import causes, launches
from .records import Owners
from .sites import describe_site, routine_name

_RULE_IDS = {
    number: name.removeprefix("CS_").lower().replace("_", "-")
    for number, name in ffi.typeof("enum cs_verdict").elements.items()
}
_INTEGERS = ("int", "long long", "size_t")
_SWAPPED = "source and destination seem to be swapped: this routine takes the source first"
_KIND_WORDS = ("host-to-host", "host-to-device", "device-to-host", "device-to-device")


@dataclass(frozen=True)
class Fault:
    routine: Routine
    values: dict[str, int]
    raw: Any
    record: Any
    owners: Owners | None

    def argument(self, index: int) -> str:
        return list(self.values)[index]

    @property
    def name(self) -> str:
        return self.argument(self.raw.argument)

    @property
    def in_table(self) -> bool:
        return self.raw.entry >= 0 and self.name in self.routine.family.data

    @property
    def label(self) -> str:
        """The argument, or the part of it that is at fault."""
        if self.raw.entry < 0:
            return self.name
        if self.in_table:
            return f"{self.name}[{self.raw.entry}]"
        return f"{self.name}.{DESCRIPTOR_POINTERS[self.raw.entry]}"

    @property
    def ends_are_swapped(self) -> bool:
        rules = {other.rule for other in self.record.faults[0 : self.record.fault_count]}
        return {lib.CS_HOST_POINTER, lib.CS_DEVICE_POINTER} <= rules

    def owner(self, address: int, position: int = -1) -> str | None:
        return self.owners(position, address) if self.owners else None

    @property
    def span(self) -> Span:
        raw, region = self.raw, self.raw.region
        reaches = [
            (count - 1) * step for count, step in zip(region.count, region.step, strict=True)
        ]
        return Span(
            self.label,
            pointer_info(raw.pointer),
            sum(reach for reach in reaches if reach < 0),
            sum(reach for reach in reaches if reach > 0) + region.run,
            raw.itemsize,
            bool(raw.writes),
            self.owner(raw.pointer.address, raw.owner),
        )

    @property
    def numbers(self) -> str:
        """The call's sizes and options, so that the reader can redo the arithmetic."""
        data = self.routine.family.data.get(self.name)
        if data and data.by_check and self.raw.type != causes.POINTER_TABLE:
            return _shape(self.raw.region, self.raw.itemsize)
        shown = []
        for name, x in self.routine.family.arguments.items():
            if isinstance(x, Value) and (x.choices or x.ctype in _INTEGERS):
                shown.append(f"{name}={_spelt(x, self.values[name])}")
        return f"with {', '.join(shown)}" if shown else ""


def _spelt(described: Value, value: int) -> str:
    if described.letters:
        return repr(chr(value)) if 32 <= value < 127 else str(value)
    return next((word for word, n in (described.choices or {}).items() if n == value), str(value))


def _shape(region: Any, itemsize: int) -> str:
    """For a matrix whose sizes are in a descriptor or an array, and so not among the arguments."""
    (lines, batch), (ld, stride) = region.count, (step // itemsize for step in region.step)
    text = f"described as {lines} lines of {region.run // itemsize} elements, {ld} apart"
    return f"{text}, in {batch} batches {stride} apart" if batch > 1 else text


def _host_pointer(fault: Fault) -> Finding:
    span, copy = fault.span, fault.raw.related
    hint = "copy it to the GPU, and pass the device copy"
    if copy and not fault.routine.family.copy:
        hint = f"{span.name} was copied to {copy:#x} just before this call; pass that device copy"
    elif fault.raw.type == causes.POINTER_TABLE:
        hint = "the table of pointers itself must be in device memory, like the matrices"
    elif fault.routine.family.copy:
        hint = _SWAPPED if fault.ends_are_swapped else f"pass device memory as {span.name}"
    finding = spans.on_host(fault.routine.name, span, bool(fault.record.reaches_pageable), hint)
    if fault.raw.type != causes.POINTER_TABLE:
        return finding
    return replace(finding, message=finding.message.replace(" is ", ", the pointer table, is ", 1))


def _device_pointer(fault: Fault) -> Finding:
    finding = spans.on_device(fault.routine.name, fault.span)
    if fault.routine.family.copy:
        return replace(finding, hint=_SWAPPED) if fault.ends_are_swapped else finding
    return replace(finding, hint=f"pass host memory: this routine takes {fault.name} on the host")


def _pointer_mode(fault: Fault) -> Finding:
    on_device = fault.raw.pointer.kind == lib.CS_DEVICE
    side, mode = ("device", "host") if on_device else ("host", "device")
    where = describe_site(fault.record.earlier)
    holder, setter = "handle", "call cublasSetPointerMode with CUBLAS"
    if "computeDesc" in fault.values:
        holder, setter = "descriptor", "set CUBLASLT_MATMUL_DESC_POINTER_MODE to CUBLASLT"
    return fault.span.finding(
        "pointer-mode",
        fault.routine.name,
        f"is {side} memory, but the {holder} is in {mode} pointer mode",
        f"pass {mode} memory, or first {setter}_POINTER_MODE_{side.upper()}",
        f"the mode was set from {where}" if where else "host mode is the default" * on_device,
    )


def _invalid_pointer(fault: Fault) -> Finding:
    span, hint = fault.span, None
    if fault.raw.related:
        hint = (
            f"its low 32 bits match the allocation at {fault.raw.related:#x}, so it was probably "
            "truncated: declare pointers as c_void_p in argtypes and restype"
        )
    elif fault.in_table:
        hint = f"{fault.name} must be a table of device pointers, one a matrix, and not a matrix"
    elif span.pointer.address in causes.FLOAT_ONES:
        hint = "it holds the bits of the value 1.0; pass the value's address"
    finding = spans.invalid(fault.routine.name, span, hint)
    if not fault.in_table:
        return finding
    return replace(
        finding, details=(*finding.details, f"it is entry {fault.raw.entry} of the table")
    )


def _out_of_bounds(fault: Fault) -> Finding:
    raw, span = fault.raw, fault.span
    limits = (raw.low, raw.high) if raw.owner >= 0 else None
    ld = fault.argument(raw.other) if raw.other >= 0 else None
    hint = causes.of_overrun(span, raw.region, limits, ld)
    finding = spans.out_of_bounds(fault.routine.name, span, limits, hint)
    return replace(finding, details=(*finding.details, *filter(None, [fault.numbers])))


def _bad_dimension(fault: Fault) -> Finding:
    raw, name = fault.raw, fault.label
    value, described = fault.values[fault.name], fault.routine.family.arguments[fault.name]
    if fault.in_table:  # one of a grouped product's arrays of sizes and options
        value = int(ffi.cast("int64_t", raw.related))
        described = OPERATION if name.startswith("trans") else described
    if raw.other >= 0:
        matrix = fault.argument(raw.other)
        message = f"{name} is {value}, but {matrix} has {raw.limit} rows in memory"
        hint = causes.of_short_ld(name, value, raw.limit, raw.region.count[0])
    elif isinstance(described, Value) and described.letters:
        options = listing([repr(letter) for letter in described.letters], "or")
        message = f"{name} is {_spelt(described, value)}, but must be {options}"
        hint = causes.of_bad_letter(fault.routine.name)
    elif isinstance(described, Value) and described.choices:
        options = listing([f"{word} ({n})" for word, n in described.choices.items()], "or")
        message, hint = f"{name} is {value}, but must be {options}", causes.of_bad_choice(value)
    else:
        message = f"{name} is {value}, but must be at least {raw.limit}"
        hint = causes.of_small_number(value)
    details = tuple(filter(None, [fault.numbers]))
    return Finding("bad-dimension", fault.routine.name, name, message, hint, details=details)


def _overlap(fault: Fault) -> Finding:
    span, other = fault.span, None
    if fault.raw.other >= 0:
        name = fault.argument(fault.raw.other)
        address = fault.values[name] % (1 << 64)
        other = Span(name, replace(span.pointer, address=address), owner=fault.owner(address))
    return spans.overlapping(fault.routine.name, span, other)


def _copy_direction(fault: Fault) -> Finding:
    name = fault.routine.name
    stated = next((n for word, n in COPY_KINDS.items() if word.replace("2", "to") in name), None)
    kind = fault.values["kind"] if stated is None else stated
    # Bit 0 of a kind says that the destination is on the device, and bit 1 that the source is.
    actual = kind
    for other in fault.record.faults[0 : fault.record.fault_count]:
        if other.rule == lib.CS_COPY_DIRECTION:
            actual ^= 1 if other.writes else 2
    return spans.wrong_direction(name, fault.span, _KIND_WORDS[kind], _KIND_WORDS[actual])


def _invalid_handle(fault: Fault) -> Finding:
    address, where = fault.values[fault.name] % (1 << 64), describe_site(fault.record.earlier)
    details = [f"{fault.name} = {address:#x}"]
    if fault.raw.limit:
        message, hint = "was already destroyed", "call cublasDestroy once, after its last use"
        details += [f"it was destroyed from {where}"] if where else []
    elif not address:
        message, hint = "is null", "call cublasCreate first, and check its status"
    else:
        message = "points at no memory"
        hint = "it may have been truncated: hold it in a c_void_p, and declare it so in argtypes"
    message = f"{fault.name} {message}"
    return Finding(
        "invalid-handle", fault.routine.name, fault.name, message, hint, details=(*details,)
    )


def _legacy_symbol(fault: Fault) -> Finding:
    name = fault.routine.name
    message = f"{fault.name} is no letter: it looks like a handle, or an enumeration"
    return Finding("wrong-prototype", name, fault.name, message, causes.of_bad_letter(name))


def _wrong_dtype(fault: Fault) -> Finding:
    predicate = f"is taken as {ELEMENT_OF_CODE[fault.raw.type].dtype}, which its array is not"
    return fault.span.finding(
        "wrong-dtype", fault.routine.name, predicate, RULES["wrong-dtype"].repair
    )


def _wrong_layout(fault: Fault) -> Finding:
    predicate, hint = causes.of_wrong_layout(fault.routine, fault.values, fault.name, fault.raw)
    return fault.span.finding("wrong-layout", fault.routine.name, predicate, hint, fault.numbers)


def _pinned_pointer(fault: Fault) -> Finding:
    predicate = f"is pinned host memory, which the GPU {fault.span.verb} slowly, over the bus"
    hint = RULES["pinned-pointer"].repair
    return fault.span.finding("pinned-pointer", fault.routine.name, predicate, hint)


_WORDS: dict[str, Callable[[Fault], Finding]] = {
    "host-pointer": _host_pointer,
    "device-pointer": _device_pointer,
    "pointer-mode": _pointer_mode,
    "invalid-pointer": _invalid_pointer,
    "out-of-bounds": _out_of_bounds,
    "misaligned": lambda f: spans.misaligned(f.routine.name, f.span, f.raw.itemsize),
    "overlap": _overlap,
    "read-only": lambda f: spans.read_only(f.routine.name, f.span),
    "wrong-device": lambda f: spans.wrong_device(f.routine.name, f.span, "the handle", f.raw.limit),
    "bad-dimension": _bad_dimension,
    "wrong-prototype": _legacy_symbol,
    "wrong-dtype": _wrong_dtype,
    "wrong-layout": _wrong_layout,
    "copy-direction": _copy_direction,
    "invalid-handle": _invalid_handle,
    "context-poisoned": lambda f: context.poisoned(f.routine.name, f.raw.limit),
    "forked-context": lambda f: context.forked(f.routine.name),
    "launch-config": lambda f: launches.rejected(f.routine.name, f.record.launches, f.raw.limit),
    "kernel-fault": lambda f: launches.faulted(f.routine.name, f.record.launches, f.raw.limit),
    "kernel-timeout": lambda f: launches.timed_out(f.routine.name, f.record.launches, f.raw.limit),
    "pinned-pointer": _pinned_pointer,
}


def word_faults(record: Any, owners: Owners | None) -> Iterator[Finding]:
    routine = ROUTINES[routine_name(record.routine)]
    values = dict(zip(routine.family.arguments, record.values, strict=False))
    for raw in record.faults[0 : record.fault_count]:
        finding = _WORDS[_RULE_IDS[raw.rule]](Fault(routine, values, raw, record, owners))
        yield replace(finding, severity="warning" if raw.warning else "error")
        if raw.rule == lib.CS_WRONG_PROTOTYPE:
            return  # every later argument is out of place
