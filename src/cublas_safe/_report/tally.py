"""Turns the shim's counts into a report's counts and gaps."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from .._native import ffi, lib, text_of
from .evidence import Evidence
from .failed_calls import FailedCall
from .finding import Finding
from .messages import gaps
from .names import short_name
from .sites import is_ignored_by_comment, read_site, routine_name

_LAUNCHES = {"total": "launches", "foreign": "foreign_launches", "typed": "typed_launches"}
_READINGS = {"CS_READ_WHOLLY": "whole", "CS_READ_IN_PART": "part"}
_ONLY_COUNTED = ("cusparse", "cudnn")
"""They are not meant to have contracts, so their calls show no hole in the table."""
_BLOCK = 256
"""Bytes compared at a time; nearly all counts stand still, and pytest reads them for each test."""


def snapshot(tally: Any = ffi.NULL) -> Any:
    """A copy of the given counts; by default, of the whole process's."""
    copy = ffi.new("cs_tally *")
    lib.cs_read_tally(tally, copy)
    return copy


def _increases(before: Any, after: Any) -> Iterator[tuple[int, int]]:
    old, new = ffi.buffer(before)[:], ffi.buffer(after)[:]
    for at in range(0, len(new) if old != new else 0, _BLOCK):
        if old[at : at + _BLOCK] != new[at : at + _BLOCK]:
            for index in range(at // 8, min(at + _BLOCK, len(new)) // 8):
                if after[index] > before[index]:
                    yield index, after[index] - before[index]


def failed_call(raw: Any) -> FailedCall:
    from .messages.failures import of_failed_call  # this brings in the contract table

    call, site = raw.call, read_site(raw.site, raw.trace, text_of(raw.call.launch.name))
    finding = site.mark(of_failed_call(call))
    unreported = bool(raw.unreported) and not is_ignored_by_comment(finding)
    facts = text_of(call.routine), call.status, site.caller, site.location, unreported
    return FailedCall(*facts, text_of(call.reason) or None, finding)


def unhandled_failures(ledger: Any) -> list[Finding]:
    """For a process that was ended before it could judge them."""
    return [
        replace(finding, severity="error" if raw.would_be_error else "warning")
        for raw in ledger.failures[0 : ledger.failure_count]
        if raw.seems_unhandled and (finding := failed_call(raw).finding)
        if not is_ignored_by_comment(finding)
    ]


def _add_readings(evidence: Evidence, before: Any, after: Any, ledger: Any) -> None:
    old, new = (ffi.from_buffer("uint64_t[]", ffi.buffer(x.readings)) for x in (before, after))
    for index, launches in _increases(old, new):
        caller, reading = divmod(index, lib.CS_READING_COUNT)
        library, name = (
            text_of(ledger.callers[caller]),
            ffi.string(ffi.cast("enum cs_reading", reading)),
        )
        evidence.count_kernels(library, {_READINGS.get(name, "unread"): launches})
        if name not in _READINGS:
            evidence.note(gaps.UNREAD_KERNELS.format(library, gaps.REASONS_FOR_NOT_READING[name]))


def add_counts(evidence: Evidence, before: Any, after: Any, ledger: Any) -> None:
    for field in ("checked", "unchecked", "foreign_unchecked"):
        counter = getattr(evidence, field)
        for routine, calls in _increases(getattr(before, field), getattr(after, field)):
            if routine < lib.CS_ROUTINE_COUNT:
                counter[routine_name(routine)] += calls
                continue
            name = text_of(ledger.unknown_routines[routine - lib.CS_ROUTINE_COUNT])
            counter[name] += calls
            if not name.startswith(_ONLY_COUNTED):
                evidence.no_contract.add(name)
            if lib.cs_may_order_anything(name.encode()):
                evidence.note(gaps.UNKNOWN_ORDER.format(name))
    for caller, calls in _increases(before.by_caller, after.by_caller):
        evidence.checked_by_library[text_of(ledger.callers[caller])] += calls
    for number, calls in _increases(before.failed, after.failed):
        if number < lib.CS_MAX_FAILURES:
            evidence.failed_calls[failed_call(ledger.failures[number])] += calls
        else:
            evidence.note(gaps.TOO_MANY_FAILURES)
    for number, _ in _increases(before.unsimulated, after.unsimulated):
        what = re.sub(r"\b_Z\w+", lambda x: short_name(x[0]), text_of(ledger.unsimulated[number]))
        evidence.note(gaps.NOT_SIMULATED.format(what))
    evidence.operands.update(
        exact=after.exact - before.exact, inexact=after.inexact - before.inexact
    )
    launches = {name: getattr(after, x) - getattr(before, x) for name, x in _LAUNCHES.items()}
    evidence.launches.update(launches)
    if launches["foreign"]:
        _add_readings(evidence, before, after, ledger)
    for count, gap in gaps.OF_COUNTS.items():
        if getattr(after, count) > getattr(before, count):
            evidence.note(gap)
    if after.unowned > before.unowned:
        evidence.note(*gaps.of_pools())
    if after.dropped > before.dropped:
        evidence.note(gaps.dropped(after.dropped - before.dropped))
