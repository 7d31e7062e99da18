"""Sums up a run that has ended, on the terminal and in its JSON files."""

import os
import re
import signal
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..._guard.baseline import Baseline
from ..._native import simulator
from ..._native.loader import advice_for_no_gpu
from ..._report.annotations import annotation_lines
from ..._report.causes import causes_of
from ..._report.colour import paint_for
from ..._report.evidence import identity
from ..._report.finding import Finding
from ..._report.messages.gaps import NOT_AUDITED, NOTHING_AUDITED
from ..._report.report import Report, evidence_of, merged, summary_of, try_write_json
from ..._report.requirements import unmet
from ..._report.text import counted
from .collector import Collector, Process
from .process import say
from .programs import other_environment
from .sanitizer_log import Verdict

_DESCRIPTOR = re.compile(r"/dev/\w+|/(dev|proc/\w+)/fd/\d+")
_CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT)


def sum_up(
    collector: Collector,
    main: int,
    status: int,
    gaps: Sequence[str],
    settings: Mapping[str, Any],
    sanitizer: Verdict | None,
    baseline: Baseline,
) -> bool:
    """Returns whether the run has failed. `main` is 0 if the program was never started."""
    processes = collector.finished
    # Both depend on a process's findings, so they come before any are taken out.
    children = [process for process in processes if process.pid != main and process.used_cuda]
    incomplete = [process.incomplete for process in processes]
    reports = [process.report for process in processes]
    if sanitizer:
        for process in processes:
            process.evidence.take(sanitizer.accounts_for)
        reports.append(Report(sanitizer.evidence))
    total = merged(map(Report.to_json, reports), [*gaps, *collector.gaps])
    if settings.get("audit") and not evidence_of(total).audited:
        evidence_of(total).note(NOTHING_AUDITED)
    if settings.get("audit") and any("ended" not in x.logged for x in processes if x.used_cuda):
        evidence_of(total).note(NOT_AUDITED)
    failures = list(sanitizer.failures) if sanitizer else []
    simulated = settings.get("simulate", simulator.active())
    simulated |= any(process.logged.get("simulated") for process in processes)
    if main and all(process.pid != main for process in processes):
        failures.append("the guard did not start in the program")
    if status < 0:
        failures.append(_ending(-status))
    if collector.lost_errors:
        failures.append("a process had errors that it could only print; they are not counted")
    missing = unmet(settings, total, front_end="run")
    if sanitizer and sanitizer.saw_a_fault:
        incomplete.insert(0, "a kernel faulted")
    reasons = filter(None, [*incomplete, *failures, *missing, *collector.gaps])
    outcome = baseline.settle(total, "the program failed" if status else next(reasons, None))
    whole = {**total.to_json(), "gaps": [*total.gaps, *failures], "simulated": simulated}
    whole["sanitized"] = sanitized = bool(sanitizer and not sanitizer.failures)
    whole |= outcome.fields
    failures += [*missing, *outcome.failures]
    paint, notes = paint_for(sys.stderr), list(outcome.notes)
    for cause in causes_of(outcome.surplus):
        say(cause.in_full(paint))
    if skipped := sum(process.skipped_calls for process in processes):
        notes.append(f"refused {counted(skipped, 'call')}; --warn-only lets such calls through")
    has_started = any(process.logged.get("has_started") for process in processes)
    has_failed_early = (status or missing) and not (has_started or total.launches["total"])
    if has_failed_early or os.environ.get("VIRTUAL_ENV"):
        notes += other_environment()
    if has_failed_early and not simulated:
        notes += advice_for_no_gpu()
    facts = {"simulated": simulated, "sanitized": sanitized, "notes": notes, "failures": failures}
    *before, _ = summary_of(total, **facts, status=status, paint=paint)
    for paragraph in before:
        say(paragraph)
    if "json" in settings:  # a pipe may keep us waiting, and a failure changes the verdict
        failures += _write_reports(Path(settings["json"]), whole, children, outcome.accepted)
    for paragraph in summary_of(total, **facts, status=status, paint=paint)[len(before) :]:
        say(paragraph)
    for line in annotation_lines(settings, total, failures):
        say(line, prefix="")
    return bool(total.errors or failures)


def _ending(number: int) -> str:
    name = {x.value: x.name for x in signal.Signals}.get(number, f"signal {number}")
    verb = "crashed with" if number in _CRASHES else "was ended by"
    return f"the program {verb} {name}, so the rest of it was not checked"


def _write_reports(
    path: Path, whole: Mapping[str, Any], children: Sequence[Process], accepted: Iterable[Finding]
) -> list[str]:
    """Each child gets a file of its own beside that of the whole run. Returns the failures."""
    known = set(map(identity, accepted))
    by_pid: dict[int, list[Process]] = {}  # a process that calls exec joins the run again
    if not _DESCRIPTOR.fullmatch(str(path)):  # no file can be put beside /dev/stdout
        for child in children:
            child.evidence.take(lambda finding: identity(finding) in known)
            by_pid.setdefault(child.pid, []).append(child)
    names, failures = [], []
    for pid, parts in by_pid.items():
        names.append(f"{path.stem}.{pid}{path.suffix}")
        fields = merged(part.report.to_json() for part in parts).to_json()
        failures += try_write_json(path.with_name(names[-1]), fields | parts[-1].logged["who"])
    return failures + try_write_json(path, {**whole, "children": names})
