"""Finds failures that a program may have passed over: CUDA's start, and a rejected launch."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace

from .._native import ffi, lib, simulator
from .._report.failed_calls import FailedCall, not_started
from .._report.finding import Finding

_CUDA_REJECTION = re.compile(
    r"(?is)cuda.{0,200}(invalid.?(value|argument|configuration)|resources|cluster|too.?(large|many))"
)


def forget_failed_start() -> None:
    lib.cs_take_need(ffi.NULL)


def failed_start() -> tuple[list[Finding], str]:
    """The error and its library, if CUDA was needed since the last call and could not start."""
    if not lib.cs_take_need(need := ffi.new("cs_need *")):
        return [], ""
    cannot_simulate = need.is_static and simulator.active()
    if not cannot_simulate and (lib.cs_started() or lib.cs_forked()):
        return [], ""
    library = os.fsdecode(ffi.string(need.library))
    return [not_started(os.path.basename(library) or None, cannot_simulate)], library


def escaped_rejection(calls: Iterable[FailedCall], error: BaseException | None) -> Finding | None:
    """The rejected launch that `error` most likely stands for, as an error.

    That is so if the exception speaks of one, or if it reads like a failed status check and no
    launch has succeeded since.
    """
    found = (x.finding for x in list(calls) if x.unreported and x.finding)
    rejections = [finding for finding in found if finding.rule == "launch-config"]
    if not rejections or not isinstance(error, Exception):
        return None
    text = f"{type(error).__module__} {type(error).__name__} {error}"[:2000]
    status_check = isinstance(error, AssertionError | RuntimeError | OSError) or re.search(
        "(?i)cuda|launch|kernel|status", text
    )
    if _CUDA_REJECTION.search(text) or (status_check and lib.cs_last_launch_was_rejected()):
        return replace(rejections[-1], severity="error")
    return None
