"""Writes the messages for a call that failed, and for one that crashed."""

import os
import signal

from ..._contracts.abi import ctypes_type, slot_of
from ..._native import ffi, text_of
from ..failed_calls import call_failed
from ..finding import Finding
from ..names import short_name
from ..rules import RULES
from ..sites import routine_name
from .call_faults import CallFault

_LARGEST_NULL_OFFSET = 4096


def of_misuse(x: CallFault) -> Finding:
    shown = []
    for name, ctype in x.routine.parameters.items():
        kind, value = slot_of(ctypes_type(ctype)).kind, x.values[name]
        if kind in ("pointer", "integer"):  # of other values, the shim keeps too little
            shown.append(f"{name}={hex(value % (1 << 64)) if kind == 'pointer' else value}")
    details = [f"with {', '.join(shown)}"] if shown else []
    return call_failed(x.routine.name, x.fault.error, *details)


def of_crash(x: CallFault) -> Finding:
    crash = x.record.crash
    name = short_name(text_of(crash.function)) or "a function with no name"
    path = os.fsdecode(ffi.string(crash.library))
    library = f" of {os.path.basename(path)}" if path else ""
    message = f"the process crashed with {signal.Signals(crash.signal).name} inside this call"
    details = [f"the call was {name}({text_of(crash.arguments)}){library}"]
    if crash.inside >= 0:
        details.append(f"it had called {routine_name(crash.inside)}, which did not return")
    if crash.has_address:
        null = ", so a pointer was probably null" * (crash.address < _LARGEST_NULL_OFFSET)
        details.append(f"the address that could not be used is {crash.address:#x}{null}")
    hint = RULES["native-crash"].repair
    if crash.signal == signal.SIGABRT:
        hint = "look above for the message of a failed assertion, or of an uncaught C++ exception"
    return Finding("native-crash", name, None, message, hint, details=tuple(details))
