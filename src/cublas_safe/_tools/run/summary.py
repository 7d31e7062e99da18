"""Sums up a run that has ended, on the terminal and in its JSON files."""

import re
import signal
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..._guard.baseline import Baseline
from ..._native import simulator
from ..._report.annotations import annotation_lines
from ..._report.evidence import finding_to_json, identity
from ..._report.finding import Finding
from ..._report.report import Report, coverage_lines, merged, try_write_json
from ..._report.requirements import unmet
from ..._report.text import counted, printable
from .collector import Collector, Process
from .process import say
from .sanitizer_log import TOOL, Verdict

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
    kept = {
        process: [f for f in process.report if not (sanitizer and sanitizer.accounts_for(f))]
        for process in processes
    }
    more = [Report(sanitizer.evidence).to_json()] if sanitizer else []
    parts = [_report_of(process, findings) for process, findings in kept.items()]
    total = merged([*parts, *more], [*gaps, *collector.gaps])
    failures = list(sanitizer.failures) if sanitizer else []
    simulated = settings.get("simulate", simulator.active())
    simulated |= any(process.simulated for process in processes)
    if main and all(process.pid != main for process in processes):
        failures.append("the guard did not start in the program")
    if status < 0:
        failures.append(_ending(-status))
    if collector.lost_errors:
        failures.append("a process had errors that it could only print; they are not counted")
    missing = unmet(settings, total)
    reasons = [
        *["the program failed"] * bool(status),
        *["a kernel faulted"] * bool(sanitizer and sanitizer.saw_a_fault),
        *(process.incomplete for process in processes),
        *failures,
        *missing,
        *collector.gaps,
    ]
    outcome = baseline.settle(total, next(filter(None, reasons), None))
    whole = {**total.to_json(), "gaps": [*total.gaps, *failures], "simulated": simulated}
    whole["sanitized"] = sanitized = bool(sanitizer and not sanitizer.failures)
    whole |= outcome.fields
    failures += [*missing, *outcome.failures]
    for finding in outcome.surplus:
        say(f"{finding.severity}: {finding}")
    if simulated:
        say(simulator.NOTICE)
    if sanitized:
        say(f"{TOOL} checked the memory accesses of the kernels")
    for line in coverage_lines(total):
        say(line)
    if skipped := sum(process.skipped_calls for process in processes):
        say(f"refused {counted(skipped, 'call')}; --warn-only lets such calls through")
    for note in outcome.notes:
        say(note)
    say(total.summary(by_library=False))
    if "json" in settings:
        accepted = set(map(identity, outcome.accepted))
        reports = {
            process: _report_of(process, (f for f in findings if identity(f) not in accepted))
            for process, findings in kept.items()
        }
        for path, fields in _reports(Path(settings["json"]), whole, reports, main):
            failures += try_write_json(path, fields)
    for failure in failures:
        say(f"error: {printable(failure)}")
    for line in annotation_lines(settings, total, failures):
        say(line, prefix="")
    return bool(total.errors or failures)


def _ending(number: int) -> str:
    name = {x.value: x.name for x in signal.Signals}.get(number, f"signal {number}")
    verb = "crashed with" if number in _CRASHES else "was ended by"
    return f"the program {verb} {name}, so the rest of it was not checked"


def _report_of(process: Process, findings: Iterable[Finding]) -> dict[str, Any]:
    """For `merged`, which counts the findings anew."""
    return {**process.report.to_json(), "findings": list(map(finding_to_json, findings))}


def _reports(
    path: Path, whole: Mapping[str, Any], processes: Mapping[Process, dict[str, Any]], main: int
) -> Iterator[tuple[Path, dict[str, Any]]]:
    """FILE holds the whole run, and each child that used CUDA gets a file of its own beside it."""
    children: dict[int, list[dict[str, Any]]] = {}
    for process, report in processes.items():
        if process.pid != main and process.used_cuda:
            children.setdefault(process.pid, []).append(report)
    files = {pid: path.with_name(f"{path.stem}.{pid}{path.suffix}") for pid in children}
    if _DESCRIPTOR.fullmatch(str(path)):  # such as /dev/stdout, which has no "beside"
        files = {}
    who = {process.pid: process.who for process in processes}
    for pid, file in files.items():
        yield file, {**merged(children[pid]).to_json(), "pid": pid, **who[pid]}
    yield path, {**whole, "children": [file.name for file in files.values()]}
