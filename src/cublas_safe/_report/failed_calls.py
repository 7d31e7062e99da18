"""Calls that CUDA or a library answered with an error."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from .finding import Finding
from .front_end import setting
from .rules import DEAD_CONTEXT_RULES
from .statuses import status_words

START_ROUTINE = "cuInit"
_NO_FAILURES = ("StopIteration", "StopAsyncIteration", "SkipTest")


class FailedCall(NamedTuple):
    routine: str
    status: int
    caller: str | None
    location: str | None
    unreported: bool
    """It has no finding and is not ignored. The program may have handled it."""
    reason: str | None = None
    """What CUDA logged."""
    finding: Finding | None = None
    """What to say if it proves to matter. Only the process that saw the call has this."""


def call_failed(routine: str, status: int, *details: str) -> Finding:
    name, meaning, advice = status_words(routine, status)
    message = f"failed with {name} ({status}){f': {meaning}' if meaning else ''}"
    hint = advice or "check the call's arguments, and the status that it returns"
    return Finding("call-failed", routine, None, message, hint, "warning", details=details)


def not_started(caller: str | None, cannot_simulate: bool) -> Finding:
    message = f"{caller or 'the program'} could not start CUDA, so its work was not checked"
    hint = f"`cublas-safe doctor` says what is missing; with no GPU, use {setting('simulate')}"
    if cannot_simulate:
        hint = "the simulator cannot serve a static cudart; build with `nvcc -cudart shared`"
    return Finding("call-failed", START_ROUTINE, None, message, hint, caller=caller)


def is_failure(error: BaseException | None) -> bool:
    """Whether an exception says that something went wrong, unlike a skip or an interrupt."""
    if isinstance(error, SystemExit):
        return error.code not in (None, 0)
    names = {kind.__name__ for kind in type(error).__mro__}
    # pytest.fail raises Failed, which is no Exception.
    return bool(names & {"Exception", "Failed"}) and not names & {*_NO_FAILURES, "XFailed", "Exit"}


def possible_causes(calls: Mapping[FailedCall, int], known: Iterable[Finding]) -> Iterator[Finding]:
    """For a scope that has failed: a warning for each failed call that has no finding yet."""
    reported = {(f.rule, f.routine, f.message, f.caller, f.location) for f in known}
    if any(rule in DEAD_CONTEXT_RULES for rule, *_ in reported):  # which fails every call
        return
    detail = "a failure followed, so this status may have gone unhandled"
    for call, count in list(calls.items()):
        found = call.finding or call_failed(call.routine, call.status)
        found = replace(found, caller=call.caller, location=call.location)
        key = (found.rule, found.routine, found.message, call.caller, call.location)
        if call.unreported and key not in reported:
            yield replace(found, severity="warning", details=(*found.details, detail), count=count)
