"""Tells whether the user's code needed CUDA and could not start it, so that nothing was checked."""

import os

from .._native import ffi, lib, simulator
from .._report.finding import Finding

ROUTINE = "cuInit"


def dismiss() -> None:
    lib.cs_take_need(ffi.NULL)


def failed_start() -> tuple[list[Finding], str]:
    """The error, if CUDA was needed since the last question, and the library to blame."""
    if not lib.cs_take_need(need := ffi.new("cs_need *")):
        return [], ""
    if need.is_static and simulator.active():
        hint = "the simulator cannot serve a static cudart; build with `nvcc -cudart shared`"
    elif lib.cs_started() or lib.cs_forked():
        return [], ""
    else:
        hint = "`cublas-safe doctor` says what is missing; with no GPU, use the simulator"
    library = os.fsdecode(ffi.string(need.library))
    caller = os.path.basename(library) or None
    message = f"{caller or 'the program'} could not start CUDA, so its work was not checked"
    return [Finding("call-failed", ROUTINE, None, message, hint, caller=caller)], library
