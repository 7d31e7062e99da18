"""Words for a launch's parameters, and for the pointers among them."""

from dataclasses import replace

from ..._native import text_of
from ..finding import Finding
from ..text import counted
from . import spans
from .call_faults import CallFault
from .launches import kernel_name

_PREDICATES = {
    "use-after-free": spans.IN_FREED_ARRAY,
    "wrong-dtype": "is given an array of another type",
    "wrong-layout": "is given an array with gaps, and none of its strides is among the arguments",
}
_HINTS = {
    "wrong-dtype": "convert the array, or launch the kernel for its type",
    "wrong-layout": "pass a contiguous copy, and keep it alive; or pass the strides too",
}


def of_pointer(x: CallFault) -> Finding:
    routine, kernel = x.routine.name, kernel_name(x.record.launches.each[0])
    name = f"parameter {max(x.access.entry, 0) + 1} of {kernel}"
    span = replace(x.span, name=name)
    if x.rule == "host-pointer":
        finding = spans.on_host(routine, span, x.record.reaches_pageable, spans.COPY_TO_GPU)
        finding = replace(finding, message=f"{name} is a host array, which the GPU cannot use")
    elif x.rule == "misaligned":
        finding = spans.misaligned(routine, span, x.access.alignment)
    elif x.rule == "invalid-pointer":
        finding = spans.invalid(routine, span, spans.truncated_from(x.fault.untruncated))
    else:
        finding = span.finding(x.rule, routine, _PREDICATES[x.rule], _HINTS.get(x.rule))
    details = (f"it is declared {text_of(x.fault.declared)}", *finding.details, *x.history)
    return replace(finding, details=details)


def of_arguments(x: CallFault) -> Finding:
    fault, entry, kernel = x.fault, x.access.entry, kernel_name(x.record.launches.each[0])
    hint = "give the address of one value for each parameter, and keep those values alive"
    if x.name == "extra":
        message = f"the packed buffer has {counted(fault.value, 'byte')}, but {kernel} takes"
        message += f" {fault.least:,}"
        hint = "pack every parameter at its own alignment, and state the whole size"
    elif entry < 0:
        message = f"{kernel} takes {counted(fault.least, 'parameter')}, but the table has"
        message += f" {fault.value}"
    else:
        message = f"entry {entry} of the table for {kernel} is {fault.value % (1 << 64):#x},"
        message += " which the CPU cannot read"
        hint = f"{hint}; {kernel} takes {fault.least}, and even a pointer is passed by its address"
    return x.finding(x.name, message, hint)
