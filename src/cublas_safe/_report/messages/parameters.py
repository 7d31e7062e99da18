"""Words for a launch's parameters, and for the pointers among them."""

from dataclasses import replace

from ..finding import Finding
from ..names import short_name
from ..rules import RULES
from ..text import counted
from . import spans
from .call_faults import CallFault

_PREDICATES = {
    "use-after-free": "points into an array that has been freed",
    "wrong-dtype": "is given an array of another type",
    "wrong-layout": "is given an array with gaps, and none of its strides is among the arguments",
}
_HINTS = {
    "wrong-dtype": "convert the array, or launch the kernel for its type",
    "wrong-layout": "pass a contiguous copy, and keep it in a variable; or pass the strides too",
}


def _kernel(x: CallFault) -> str:
    return short_name(x.record.launches[0].symbol) or "an unnamed kernel"


def is_about_parameter(x: CallFault) -> bool:
    return bool(x.fault.declared)


def of_pointer(x: CallFault) -> Finding:
    fault, routine = x.fault, x.routine.name
    name = f"parameter {(fault.entry or 0) + 1} of {_kernel(x)}"
    span = replace(x.span, name=name)
    if fault.rule == "host-pointer":
        hint = "copy it to the GPU, and pass the device copy"
        finding = spans.on_host(routine, span, x.record.reaches_pageable, hint)
        finding = replace(finding, message=f"{name} is a host array, which the GPU cannot use")
    elif fault.rule == "misaligned":
        finding = spans.misaligned(routine, span, fault.alignment)
    elif fault.rule == "invalid-pointer":
        finding = spans.invalid(routine, span, spans.truncated_from(fault.untruncated))
    else:
        hint = _HINTS.get(fault.rule, RULES[fault.rule].repair)
        finding = span.finding(fault.rule, routine, _PREDICATES[fault.rule], hint)
    details = (f"it is declared {fault.declared}", *finding.details, *x.history)
    return replace(finding, details=details)


def of_arguments(x: CallFault) -> Finding:
    fault, kernel = x.fault, _kernel(x)
    hint = "give the address of one value for each parameter, and keep those values alive"
    if x.name == "extra":
        message = f"the packed buffer has {counted(fault.value, 'byte')}, but {kernel} takes"
        message += f" {fault.least:,}"
        hint = "pack every parameter at its own alignment, and state the whole size"
    elif fault.entry is None:
        message = f"{kernel} takes {counted(fault.least, 'parameter')}, but the table has"
        message += f" {fault.value}"
    else:
        message = f"entry {fault.entry} of the table for {kernel} is {fault.value % (1 << 64):#x},"
        message += " which the CPU cannot read"
        hint = f"{hint}; {kernel} takes {fault.least}, and even a pointer is passed by its address"
    return Finding("launch-arguments", x.routine.name, x.name, message, hint)
