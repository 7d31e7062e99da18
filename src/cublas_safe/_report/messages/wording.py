"""Writes the message for each fault of a foreign call, with the likely cause where there is one."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from ..._contracts.elements import ELEMENT_OF_CODE
from ..._contracts.model import OPERATION, Value
from ..._contracts.parameters import KINDS
from ..._contracts.vocabulary import COPY_KINDS
from ..._native import lib, text_of
from ..array_notes import Namer
from ..finding import Finding
from ..front_end import setting
from ..pointer import Kind
from ..rules import RULES, VERDICTS
from ..sites import routine_name
from ..text import listing
from . import (
    context,
    failures,
    hints,
    launches,
    libraries,
    memory_calls,
    mishaps,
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
    return x.data is not None and x.data.side == "AS_CREATED"


def _ends_are_swapped(x: CallFault) -> bool:
    return all(map(x.accesses_that_break, ("host-pointer", "device-pointer")))


def _host_pointer(x: CallFault) -> Finding:
    span, copy, data = x.span, x.fault.copied_to, x.data
    hint = spans.COPY_TO_GPU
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
        hint = _SWAPPED if _ends_are_swapped(x) else f"pass device memory as {span.name}"
    finding = spans.on_host(x.routine.name, span, x.record.reaches_pageable, hint)
    if not x.is_table:
        return finding
    return replace(finding, message=finding.message.replace(" is ", ", the pointer table, is ", 1))


def _device_pointer(x: CallFault) -> Finding:
    finding = spans.on_device(x.routine.name, x.span)
    if x.routine.family.copy:
        return replace(finding, hint=_SWAPPED) if _ends_are_swapped(x) else finding
    if _as_created(x):
        hint = "pass host memory, or create the generator with curandCreateGenerator"
        return replace(finding, hint=hint)
    return replace(finding, hint=f"pass host memory: this routine takes {x.name} on the host")


def _pointer_mode(x: CallFault) -> Finding:
    on_device = x.span.pointer.kind is Kind.DEVICE
    side, mode = ("device", "host") if on_device else ("host", "device")
    where = str(x.earlier)
    holder, setter = "handle", "call cublasSetPointerMode with CUBLAS"
    if "computeDesc" in x.values:
        holder, setter = "descriptor", "set CUBLASLT_MATMUL_DESC_POINTER_MODE to CUBLASLT"
    return x.of_pointer(
        f"is {side} memory, but the {holder} is in {mode} pointer mode",
        f"pass {mode} memory, or first {setter}_POINTER_MODE_{side.upper()}",
        f"the mode was set from {where}" if where else "host mode is the default" * on_device,
    )


def _invalid_pointer(x: CallFault) -> Finding:
    span, hint = x.span, None
    entry = -1 if x.routine.family.copy else x.access.entry  # a batch of copies has no matrices
    if x.fault.untruncated:
        hint = spans.truncated_from(x.fault.untruncated)
    elif entry >= 0:
        hint = f"{x.name} must be a table of device pointers, one per matrix, not a matrix"
    elif span.pointer.address in hints.FLOAT_ONES:
        hint = "it holds the bits of the value 1.0; pass the value's address"
    in_table = "" if entry < 0 else f"it is entry {entry} of the table"
    return _with_details(spans.invalid(x.routine.name, span, hint), in_table, *x.history)


def _out_of_bounds(x: CallFault) -> Finding:
    finding = spans.out_of_bounds(x.routine.name, x.span, x.limits, hints.of_overrun(x))
    return _with_details(finding, x.numbers, *x.history)


def _use_after_free(x: CallFault) -> Finding:
    predicate = spans.IN_FREED_ARRAY
    predicate += "" if x.fault.reused else ", so the next array may take its memory"
    history = x.history or [f"{setting('deep')} shows where it was allocated and freed"]
    hint = f"{RULES['use-after-free'].repair}; a temporary is freed once its address is taken"
    return x.of_pointer(predicate, hint, *history)


def _misaligned(x: CallFault) -> Finding:
    alignment, itemsize = x.access.alignment, x.access.itemsize
    finding = spans.misaligned(x.routine.name, x.span, alignment)
    if x.access.entry >= 0 and alignment > itemsize:
        hint = f"the tensor cores need that: pad each matrix to a multiple of {alignment} bytes"
    elif alignment == 2 * itemsize:
        hint = "this routine moves two numbers at a time; start at an even element, or use a copy"
    elif x.span.pointer.kind is not Kind.DEVICE and itemsize == 16:
        hint = "hold the number in a cuDoubleComplex, since std::complex<double> has less alignment"
    else:
        return finding
    return replace(finding, hint=hint)


def _bad_dimension(x: CallFault) -> Finding:
    fault, name, value = x.fault, x.label, x.fault.value
    described = x.routine.family.arguments[x.name]
    if x.access.entry >= 0 and name.startswith("trans"):  # in a grouped product's array
        described = OPERATION
    if fault.other_argument >= 0 and not x.routine.library.column_major:
        message = f"{name} is {value:,}, but a row has {fault.least:,} bytes"
        hint = "the pitch is the distance between rows in bytes; for packed rows it is their width"
    elif matrix := x.argument(fault.other_argument):
        message = f"{name} is {value}, but {matrix} has {fault.least} rows in memory"
        hint = hints.of_short_ld(x.routine, name, value, fault.least, fault.columns)
    elif isinstance(described, Value) and described.letters:
        options = listing([repr(letter) for letter in described.letters], "or")
        message = f"{name} is {spelt(described, value)}, but must be {options}"
        hint = hints.of_bad_letter(x.routine.name)
    elif isinstance(described, Value) and described.choices:
        options = listing([f"{word} ({n})" for word, n in described.choices.items()], "or")
        message, hint = f"{name} is {value}, but must be {options}", hints.of_bad_choice(value)
    elif isinstance(described, Value) and described.nonzero:
        message = f"{name} is 0, which this routine does not accept"
        hint = "a broadcast vector has a stride of zero; pass a contiguous copy of it"
    else:
        message = f"{name} is {value}, but must be at least {fault.least}"
        hint = hints.of_small_number(x.routine, value)
    return x.finding(name, message, hint, x.numbers)


def _overlap(x: CallFault) -> Finding:
    span, other = x.span, None
    if x.fault.other_argument == x.fault.argument:  # both ends of a copy are in one structure
        return x.of_pointer(f"is written, but shares memory with {x.name}.src")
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
    for end in x.accesses_that_break("copy-direction"):
        actual ^= 1 if end.writes else 2
    return spans.wrong_direction(name, x.span, _KIND_WORDS[kind], _KIND_WORDS[actual])


def _other_kind(routine: str, name: str, fault: Any) -> Finding:
    wanted, details = KINDS[fault.wanted_kind], (f"{name} = {fault.value % (1 << 64):#x}",)
    message, hint = f"{name} is {KINDS[fault.kind]}, where {wanted} is due", f"pass {wanted}"
    if not fault.kind:
        message = f"{name} is no kernel that is loaded"
        hint = "keep its module loaded, or get the kernel again after an unload or a reset"
    return Finding("invalid-handle", routine, name, message, hint, details=details)


def _invalid_handle(x: CallFault) -> Finding:
    if x.fault.wanted_kind:
        return _other_kind(x.routine.name, x.name, x.fault)
    address, kind = x.fault.value % (1 << 64), x.routine.library.handle
    shown = x.fault.value if kind and kind.numbered else hex(address)
    details, where = [f"{x.name} = {shown}"], str(x.earlier)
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
    return x.finding(x.name, f"{x.name} {message}", hint, *details)


def _legacy_symbol(x: CallFault) -> Finding:
    message = f"{x.name} is not a letter: it looks like a handle, or an enumeration"
    return x.finding(x.name, message, hints.of_bad_letter(x.routine.name))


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
    return x.finding(x.name, message, hint, detail)


def _wrong_dtype(x: CallFault) -> Finding:
    held = x.note.dtype if x.note else "another type"
    predicate = f"is taken as {ELEMENT_OF_CODE[x.access.type].dtype}, but its array holds {held}"
    for_table = "pass a table: a device array of uint64 that holds the address of each matrix"
    return x.of_pointer(predicate, for_table if x.is_table else None)


def _wrong_layout(x: CallFault) -> Finding:
    return x.of_pointer(*hints.of_wrong_layout(x), x.numbers)


def _pinned_pointer(x: CallFault) -> Finding:
    return x.of_pointer(f"is pinned host memory, which the GPU {x.span.verb} slowly, over the bus")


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
    "kernel-fault": launches.faulted,
    "kernel-timeout": launches.timed_out,
    "pinned-pointer": _pinned_pointer,
    "native-crash": failures.of_crash,
}


def _word(x: CallFault) -> Finding:
    if x.record.mishap.first.bytes:
        return mishaps.of_mishap(x)
    if x.record.conflict.kind:
        return timelines.of_conflict(x)
    if parameters.is_about_kernel(x):
        return parameters.with_lines(parameters.of_kernel(x), x.fault.file, x.fault.witness)
    if x.fault.shape.address:
        return memory_calls.of_flat_copy(x)
    if memory_calls.is_about_free(x) and x.rule != "truncated-argument":
        return memory_calls.of_free(x)
    if memory_calls.is_about_output(x):
        return memory_calls.of_output(x)
    finding = libraries.explained(x, libraries.of_plan(x) or _WORDS[x.rule](x))
    if x.fault.suspected:
        cause = f"likely cause: the [{VERDICTS[x.fault.suspected]}] finding"
        return _with_details(finding, cause + f", from {x.earlier}" * bool(str(x.earlier)))
    return finding


def word_faults(record: Any, namer: Namer | None) -> Iterator[Finding]:
    for index in range(record.fault_count):
        fault = record.faults[index]
        if record.failed.status:
            finding = failures.of_failed_call(record.failed)
        elif record.routine < 0:
            finding = _other_kind(text_of(record.failed.routine), "handle", fault)
        else:
            finding = _word(x := CallFault(record, index, namer))
            if record.written_as:
                finding = replace(finding, routine=routine_name(record.written_as - 1))
                finding = _with_details(finding, failures.passed_on(x.routine.name))
        yield replace(
            finding,
            severity="error" if fault.severity >= lib.CS_ERROR else "warning",
            refused=bool(record.refused) and fault.severity == lib.CS_REFUSAL,
        )
        if finding.rule == "wrong-prototype":
            return  # every later argument is out of place
