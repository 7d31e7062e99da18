"""Writes the messages for a call that failed, and for one that crashed."""

import os
import signal
from dataclasses import replace
from typing import Any

from ..._contracts.abi import ctypes_type, slot_of
from ..._contracts.table import ROUTINES
from ..._native import ffi, text_of
from ..failed_calls import call_failed
from ..finding import Finding
from ..names import short_name
from ..rules import RULES
from ..sites import routine_name
from . import launches
from .call_faults import CallFault

_LARGEST_NULL_OFFSET = 4096


def of_failed_call(call: Any) -> Finding:
    """From a cs_failed_call."""
    name, details = text_of(call.routine), []
    if call.is_rejection:
        finding = launches.rejected(name, call.launch, call.limits, call.status)
    else:
        finding = call_failed(name, call.status, *_arguments(call))
    if reason := text_of(call.reason):
        details.append(f"CUDA says: {reason}")
    if reason.startswith("The simulator does not support"):
        finding = replace(finding, hint="run this kernel on a GPU; in pytest, use requires_gpu")
    if tripped := text_of(call.tripped):
        details.append(f"it stayed the runtime's last error, and {tripped} took it for its own")
        finding = replace(
            finding, hint="after handling a failure, call cudaGetLastError() to clear it"
        )
    return replace(finding, details=(*finding.details, *details))


def _arguments(call: Any) -> list[str]:
    if call.row < 0:
        return []
    routine, shown = ROUTINES[routine_name(call.row)], []
    for (name, ctype), value in zip(routine.parameters.items(), call.values, strict=False):
        kind = slot_of(ctypes_type(ctype)).kind
        if kind in ("pointer", "integer"):  # of other values, the shim keeps too little
            shown.append(f"{name}={hex(value % (1 << 64)) if kind == 'pointer' else value}")
    lines = [f"with {', '.join(shown)}"] if shown else []
    return lines + [passed_on(routine.name)] * (routine.name != text_of(call.routine))


def passed_on(routine: str) -> str:
    return f"the static runtime passed it on as {routine}, hence the argument names"


def of_crash(x: CallFault) -> Finding:
    crash = x.record.crash
    name = short_name(text_of(crash.function)) or "a function with no name"
    path = os.fsdecode(ffi.string(crash.library))
    library, crashed = os.path.basename(path), f"crashed with {signal.Signals(crash.signal).name}"
    if crash.has_arguments:
        message = f"the process {crashed} inside this call"
        details = [
            f"the call was {name}({text_of(crash.arguments)}){f' of {library}' * bool(path)}"
        ]
    else:
        message, details = f"the process {crashed} inside {library}", []
        name = name if text_of(crash.function) else library
    if crash.inside >= 0:
        details.append(f"it had called {routine_name(crash.inside)}, which did not return")
    if crash.has_address:
        null = ", so a pointer was probably null" * (crash.address < _LARGEST_NULL_OFFSET)
        details.append(f"the address that could not be used is {crash.address:#x}{null}")
    hint = RULES["native-crash"].repair
    if crash.signal == signal.SIGABRT:
        hint = "look above for the message of a failed assertion, or of an uncaught C++ exception"
    return Finding("native-crash", name, None, message, hint, details=tuple(details))
