"""Writes the message for each fault of a foreign call, with the likely cause where there is one."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from ..._contracts.elements import ELEMENT_OF_CODE
from ..._contracts.model import OPERATION, Value
from ..._contracts.vocabulary import COPY_KINDS
from ..array_notes import Namer
from ..faults import Record
from ..finding import Finding
from ..pointer import Kind
from ..rules import RULES
from ..text import listing
from . import (
    causes,
    context,
    failures,
    launches,
    libraries,
    memory_calls,
    parameters,
    spans,
    timelines,
)
from .call_faults import CallFault, spelt
from .spans import Span

_SWAPPED = "source and destination seem to be swapped: this routine takes the source first"
_KIND_WORDS = ("host-to-host", "host-to-device", "device-to-host", "device-to-device")


def _with_details(finding: Finding, *details: str) -> Finding:
    return replace(finding, details=(*finding.details, *filter(None, details)))


def _as_created(x: CallFault) -> bool:
    data = x.routine.family.data.get(x.name)
    return data is not None and data.side == "AS_CREATED"


def _host_pointer(x: CallFault) -> Finding:
    span, copy, data = x.span, x.fault.copied_to, x.routine.family.data.get(x.name)
    hint = "copy it to the GPU, and pass the device copy"
    if _as_created(x):
        hint = "pass device memory, or create the generator with curandCreateGeneratorHost"
    elif copy and not x.routine.family.copy:
        hint = f"{span.name} was copied to {copy:#x} just before this call; pass that device copy"
    elif data and data.workspace:
        hint = "allocate this workspace in device memory"
    elif data and data.access == "writes" and data.type in ("R_32I", "R_64I"):
        hint = f"pass device memory, and copy {span.name} to the host after the call to read it"
    elif x.is_table:
        hint = "the table of pointers itself must be in device memory, like the matrices"
    elif x.routine.family.copy:
        hint = _SWAPPED if x.ends_are_swapped else f"pass device memory as {span.name}"
    finding = spans.on_host(x.routine.name, span, x.record.reaches_pageable, hint)
    if not x.is_table:
        return finding
    return replace(finding, message=finding.message.replace(" is ", ", the pointer table, is ", 1))


def _device_pointer(x: CallFault) -> Finding:
    finding = spans.on_device(x.routine.name, x.span)
    if x.routine.family.copy:
        return replace(finding, hint=_SWAPPED) if x.ends_are_swapped else finding
    if _as_created(x):
        hint = "pass host memory, or create the generator with curandCreateGenerator"
        return replace(finding, hint=hint)
    return replace(finding, hint=f"pass host memory: this routine takes {x.name} on the host")


def _pointer_mode(x: CallFault) -> Finding:
    on_device = x.fault.pointer.kind is Kind.DEVICE
    side, mode = ("device", "host") if on_device else ("host", "device")
    where = str(x.fault.earlier or "")
    holder, setter = "handle", "call cublasSetPointerMode with CUBLAS"
    if "computeDesc" in x.values:
        holder, setter = "descriptor", "set CUBLASLT_MATMUL_DESC_POINTER_MODE to CUBLASLT"
    return x.span.finding(
        "pointer-mode",
        x.routine.name,
        f"is {side} memory, but the {holder} is in {mode} pointer mode",
        f"pass {mode} memory, or first {setter}_POINTER_MODE_{side.upper()}",
        f"the mode was set from {where}" if where else "host mode is the default" * on_device,
    )


def _invalid_pointer(x: CallFault) -> Finding:
    span, hint = x.span, None
    entry = None if x.routine.family.copy else x.fault.entry  # a batch of copies has no matrices
    if x.fault.untruncated:
        hint = spans.truncated_from(x.fault.untruncated)
    elif entry is not None:
        hint = f"{x.name} must be a table of device pointers, one per matrix, not a matrix"
    elif span.pointer.address in causes.FLOAT_ONES:
        hint = "it holds the bits of the value 1.0; pass the value's address"
    in_table = "" if entry is None else f"it is entry {entry} of the table"
    return _with_details(spans.invalid(x.routine.name, span, hint), in_table, *x.history)


def _out_of_bounds(x: CallFault) -> Finding:
    span, array = x.span, x.fault.array
    limits = (array.low, array.high) if array else None
    ld = x.argument(x.fault.ld_argument) if x.routine.library.column_major else ""
    hint = causes.of_overrun(x.routine, span, x.fault.region, limits, ld)
    finding = spans.out_of_bounds(x.routine.name, span, limits, hint)
    return _with_details(finding, x.numbers, *x.history)


def _use_after_free(x: CallFault) -> Finding:
    predicate = "points into an array that has been freed"
    predicate += "" if x.fault.reused else ", so the next array may take its memory"
    history = x.history or ["the setting deep shows where it was allocated and freed"]
    hint = f"{RULES['use-after-free'].repair}; a temporary is freed once its address is taken"
    return x.span.finding("use-after-free", x.routine.name, predicate, hint, *history)


def _misaligned(x: CallFault) -> Finding:
    alignment, itemsize = x.fault.alignment, x.fault.itemsize
    finding = spans.misaligned(x.routine.name, x.span, alignment)
    if x.fault.entry is not None and alignment > itemsize:
        hint = f"the tensor cores need that: pad each matrix to a multiple of {alignment} bytes"
    elif alignment > itemsize:
        hint = "this generator writes two numbers at a time; start at an even element"
    elif x.fault.pointer.kind is not Kind.DEVICE and itemsize == 16:
        hint = "hold the number in a cuDoubleComplex, since std::complex<double> has less alignment"
    else:
        return finding
    return replace(finding, hint=hint)


def _bad_dimension(x: CallFault) -> Finding:
    fault, name, value = x.fault, x.label, x.fault.value
    described = x.routine.family.arguments[x.name]
    if fault.entry is not None and name.startswith("trans"):  # in a grouped product's array
        described = OPERATION
    if fault.other_argument is not None and not x.routine.library.column_major:
        message = f"{name} is {value:,}, but a row has {fault.least:,} bytes"
        hint = "the pitch is the distance between rows in bytes; for packed rows it is their width"
    elif matrix := x.argument(fault.other_argument):
        message = f"{name} is {value}, but {matrix} has {fault.least} rows in memory"
        hint = causes.of_short_ld(x.routine, name, value, fault.least, fault.columns)
    elif isinstance(described, Value) and described.letters:
        options = listing([repr(letter) for letter in described.letters], "or")
        message = f"{name} is {spelt(described, value)}, but must be {options}"
        hint = causes.of_bad_letter(x.routine.name)
    elif isinstance(described, Value) and described.choices:
        options = listing([f"{word} ({n})" for word, n in described.choices.items()], "or")
        message, hint = f"{name} is {value}, but must be {options}", causes.of_bad_choice(value)
    else:
        message = f"{name} is {value}, but must be at least {fault.least}"
        hint = causes.of_small_number(x.routine, value)
    return _with_details(Finding("bad-dimension", x.routine.name, name, message, hint), x.numbers)


def _overlap(x: CallFault) -> Finding:
    span, other = x.span, None
    if x.fault.other_argument == x.fault.argument:  # both ends of a copy are in one structure
        predicate = f"is written, but shares memory with {x.name}.src"
        return span.finding("overlap", x.routine.name, predicate, RULES["overlap"].repair)
    if name := x.argument(x.fault.other_argument):
        address = x.values[name] % (1 << 64)
        other = Span(name, replace(span.pointer, address=address), array=x.array_at(address))
    return spans.overlapping(x.routine.name, span, other)


def _copy_direction(x: CallFault) -> Finding:
    name = x.routine.name
    stated = next((n for word, n in COPY_KINDS.items() if word.replace("2", "to") in name), None)
    kind = x.values["kind"] if stated is None else stated
    # Bit 0 of a kind says that the destination is on the device, and bit 1 that the source is.
    actual = kind
    for other in x.record.faults:
        if other.rule == "copy-direction":
            actual ^= 1 if other.writes else 2
    return spans.wrong_direction(name, x.span, _KIND_WORDS[kind], _KIND_WORDS[actual])


def _invalid_handle(x: CallFault) -> Finding:
    address, kind = x.fault.value % (1 << 64), x.routine.library.handle
    shown = x.fault.value if kind and kind.numbered else hex(address)
    details, where = [f"{x.name} = {shown}"], str(x.fault.earlier or "")
    described = x.routine.family.arguments[x.name]
    role = "stream" if x.name == "config" else getattr(described, "role", None)
    if role in ("stream", "event"):
        message = (
            f"holds {address if address < 1 << 16 else hex(address)}, which is not a valid {role}"
        )
        hint = f"pass its handle, as a c_void_p: torch's {role}.cuda_{role}, or CuPy's {role}.ptr"
    elif kind and x.fault.destroyed:
        message, hint = "was already destroyed", f"call {kind.destroy} once, after its last use"
        details += [f"it was destroyed from {where}"] if where else []
    elif kind and not address:
        message, hint = "is null", f"call {kind.create} first, and check its status"
    else:
        message = "points at no memory"
        hint = "it may have been truncated: hold it in a c_void_p, and declare it so in argtypes"
    finding = Finding("invalid-handle", x.routine.name, x.name, f"{x.name} {message}", hint)
    return _with_details(finding, *details)


def _legacy_symbol(x: CallFault) -> Finding:
    name = x.routine.name
    message = f"{x.name} is not a letter: it looks like a handle, or an enumeration"
    return Finding("wrong-prototype", name, x.name, message, causes.of_bad_letter(name))


def _half_an_argument(x: CallFault) -> Finding:
    value, ctype = x.fault.value, x.routine.parameters[x.name]
    message = f"{x.name} is passed as 32 bits, but C reads 64 ({ctype})"
    arrived = (
        "this time the upper 32 bits happened to be right"
        if -1 << 31 <= value < 1 << 32
        else f"C got {value:#x}"
    )
    detail = f"on the stack, the other 32 keep whatever they held; {arrived}"
    hint = "declare it c_int64, c_size_t or c_void_p; `cublas-safe audit` prints the argtypes"
    return Finding("truncated-argument", x.routine.name, x.name, message, hint, details=(detail,))


def _wrong_dtype(x: CallFault) -> Finding:
    held = x.fault.note.dtype if x.fault.note else "another type"
    predicate = f"is taken as {ELEMENT_OF_CODE[x.fault.type].dtype}, but its array holds {held}"
    hint = RULES["wrong-dtype"].repair
    if x.is_table:
        hint = "pass a table: a device array of uint64 that holds the address of each matrix"
    return x.span.finding("wrong-dtype", x.routine.name, predicate, hint)


def _wrong_layout(x: CallFault) -> Finding:
    predicate, hint = causes.of_wrong_layout(x.routine, x.values, x.name, x.fault)
    return x.span.finding("wrong-layout", x.routine.name, predicate, hint, x.numbers)


def _pinned_pointer(x: CallFault) -> Finding:
    predicate = f"is pinned host memory, which the GPU {x.span.verb} slowly, over the bus"
    hint = RULES["pinned-pointer"].repair
    return x.span.finding("pinned-pointer", x.routine.name, predicate, hint)


def _wrong_device(x: CallFault) -> Finding:
    kind = x.routine.library.handle
    holder = f"the {kind.noun if kind else 'handle'}"
    return spans.wrong_device(x.routine.name, x.span, holder, x.fault.device)


_WORDS: dict[str, Callable[[CallFault], Finding]] = {
    "host-pointer": _host_pointer,
    "device-pointer": _device_pointer,
    "pointer-mode": _pointer_mode,
    "invalid-pointer": _invalid_pointer,
    "out-of-bounds": _out_of_bounds,
    "short-workspace": libraries.of_short_workspace,
    "use-after-free": _use_after_free,
    "misaligned": _misaligned,
    "overlap": _overlap,
    "read-only": lambda x: spans.read_only(x.routine.name, x.span),
    "wrong-device": _wrong_device,
    "bad-dimension": _bad_dimension,
    "wrong-prototype": _legacy_symbol,
    "truncated-argument": _half_an_argument,
    "wrong-dtype": _wrong_dtype,
    "wrong-layout": _wrong_layout,
    "copy-direction": _copy_direction,
    "invalid-handle": _invalid_handle,
    "context-poisoned": lambda x: context.poisoned(x.routine.name, x.fault.error),
    "forked-context": lambda x: context.forked(x.routine.name),
    "launch-arguments": parameters.of_arguments,
    "launch-config": lambda x: launches.rejected(x.record, x.fault.error),
    "kernel-fault": lambda x: launches.faulted(x.record, x.fault.error),
    "kernel-timeout": lambda x: launches.timed_out(x.record, x.fault.timeout),
    "pinned-pointer": _pinned_pointer,
    "call-failed": failures.of_misuse,
    "native-crash": failures.of_crash,
}


def _word(x: CallFault) -> Finding:
    if x.record.conflict.kind:
        return timelines.of_conflict(x)
    if parameters.is_about_parameter(x):
        return parameters.of_pointer(x)
    if x.fault.shape:
        return memory_calls.of_flat_copy(x)
    if memory_calls.is_about_free(x) and x.fault.rule != "truncated-argument":
        return memory_calls.of_free(x)
    finding = libraries.explained(x, libraries.of_plan(x) or _WORDS[x.fault.rule](x))
    if x.fault.suspected:
        where = f", from {x.fault.earlier}" if str(x.fault.earlier or "") else ""
        return _with_details(finding, f"likely cause: the [{x.fault.suspected}] warning{where}")
    return finding


def word_faults(record: Record, namer: Namer | None) -> Iterator[Finding]:
    for fault in record.faults:
        finding = _word(CallFault(fault, record, namer))
        if record.written_as:
            seen = f"the static runtime passed it on as {record.routine}, hence the argument names"
            finding = _with_details(replace(finding, routine=record.written_as), seen)
        yield replace(finding, severity=fault.severity)
        if fault.rule == "wrong-prototype":
            return  # every later argument is out of place
