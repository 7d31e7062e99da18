"""Reads a whole log, and gives the result as JSON fields or as text."""

from collections.abc import Iterable
from typing import Any, BinaryIO

from ..._report.errors import UsageError
from ..._report.text import counted, listing, printable
from .containers import UNESCAPE, is_json
from .decoding import batches
from .diagnosis import diagnose
from .events import Event
from .grouping import MOST_CAUSES, MOST_NAMES, Cause, Grouping
from .prefixes import sanitizer_text
from .program import ProgramReader
from .sanitizer import RETIRED_TOOL, SanitizerReader
from .unwrapping import unwrapped

JSON_VERSION = 1
_MOST_SHOWN, _MOST_HARMLESS_SHOWN = 10, 3


def _read(log: Iterable[list[str]]) -> tuple[SanitizerReader, Grouping, int]:
    """The number counts the lines that hold a report inside JSON, which were left unread."""
    grouping, in_json = Grouping(), 0
    sanitizer, program = SanitizerReader(grouping), ProgramReader()
    for lines in unwrapped(log):
        for line in lines:
            marked = sanitizer_text(line)
            if ("\\" in line or (marked and '"' in line)) and is_json(line):
                in_json += bool(marked or ProgramReader().read(line, old_numbers=False))
            elif marked:
                sanitizer.read(*marked)
            elif event := program.read(line, old_numbers=sanitizer.tool == RETIRED_TOOL):
                grouping.add(event)
    sanitizer.flush()
    return sanitizer, grouping, in_json


def _fields(cause: Cause) -> dict[str, Any]:
    event, diagnosis = cause.example, diagnose(cause)
    code = event.code
    return {
        "kind": diagnosis.kind,
        "severity": "harmless" if cause.harmless else "warning" if event.warning else "error",
        "likely": diagnosis.likely,
        "message": diagnosis.message,
        "details": list(diagnosis.details),
        "next": list(diagnosis.next_steps),
        "count": cause.count,
        "consequences": cause.consequences,
        "consequences_in": cause.consequence_names,
        "noticed_at": cause.noticed_at,
        "kernel": event.kernel,
        "routine": event.routine or event.cublas or None,
        "address": None if event.address is None else hex(event.address),
        "code": code and {"name": code.name, "number": code.number, "sticky": code.sticky},
        "sources": cause.sources,
        "callers": cause.callers,
        "python": cause.python,
        "processes": cause.processes,
    }


def _is_unrecognised(cause: Cause) -> bool:
    return cause.example.kind == "unrecognised"


def _notes(sanitizer: SanitizerReader, grouping: Grouping, causes: list[Cause]) -> list[str]:
    notes, reported = [], sanitizer.reported or 0
    failure = next((cause for cause in causes if cause.example.kind == "unsupported-pools"), None)
    if failure and (errors := sanitizer.unreliable or failure.consequences):
        whose = "its" if sanitizer.tool in (RETIRED_TOOL, None) else f"{RETIRED_TOOL}'s"
        verb = "is" if errors == 1 else "are"
        notes.append(f"{whose} {counted(errors, 'error')} {verb} no evidence against the program")
    if reported > grouping.printed + sum(x.count for x in causes if _is_unrecognised(x)):
        notes.append(
            f"the summary counts {counted(reported, 'error')}, but the log shows "
            f"{grouping.printed:,}: it was cut, or reached the print limit"
        )
    if sanitizer.reported_warnings > grouping.printed_warnings:
        notes.append(
            f"the summary counts {counted(sanitizer.reported_warnings, 'warning')}, but the log "
            f"shows {grouping.printed_warnings:,}: it was cut, or reached the print limit"
        )
    if sanitizer.unfinished_runs or (grouping.printed and sanitizer.reported is None):
        notes.append("the log ends before the sanitizer's summary, so errors may be missing")
    if ungrouped := grouping.ungrouped.total():
        notes.append(f"{counted(ungrouped, 'report')} beyond {MOST_CAUSES} causes went ungrouped")
    if sanitizer.tool == RETIRED_TOOL and not failure:
        notes.append("cuda-memcheck is retired; compute-sanitizer replaces it")
    return notes


def explain(stream: BinaryIO) -> dict[str, Any]:
    sanitizer, grouping, in_json = _read(batches(stream))
    causes = grouping.finish()
    is_sanitizers = sanitizer.tool or sanitizer.has_cut_error or sanitizer.reported is not None
    if not is_sanitizers and not grouping.printed:  # programs print rows of "=" too
        causes = [cause for cause in causes if not _is_unrecognised(cause)]
    shows_errors = any(cause.is_error for cause in causes)
    if in_json and not shows_errors:
        raise UsageError(f"the log is JSON, or a string with escapes; {UNESCAPE}")
    if not (causes or is_sanitizers):
        raise UsageError(
            "nothing recognisable: no output of compute-sanitizer or cuda-memcheck, "
            "and no error of CUDA or its libraries"
        )
    if not shows_errors:
        missing = max((sanitizer.reported or 0) - grouping.printed, 0) + grouping.ungrouped[True]
        if missing or (sanitizer.has_cut_error and not causes):
            causes.append(Cause(Event("unprinted"), count=missing or 1))
    if sanitizer.reported_warnings and not grouping.printed_warnings:
        causes.append(Cause(Event("unprinted", warning=True), count=sanitizer.reported_warnings))
    causes.sort(key=lambda cause: (cause.example.warning, _is_unrecognised(cause)))
    notes = _notes(sanitizer, grouping, causes)
    if in_json:
        notes.append(f"{counted(in_json, 'line')} of JSON went unread; {UNESCAPE}")
    return {
        "version": JSON_VERSION,
        "tool": sanitizer.tool,
        "errors_reported": sanitizer.reported,
        "errors_printed": grouping.printed,
        "causes": [_fields(cause) for cause in causes if not cause.harmless],
        "harmless": [_fields(cause) for cause in causes if cause.harmless],
        "notes": notes,
    }


def has_errors(explanation: dict[str, Any]) -> bool:
    return any(cause["severity"] == "error" for cause in explanation["causes"])


def _some(names: list[str]) -> str:
    return listing([*names[:-1], "others"] if len(names) == MOST_NAMES else names)


def _cause_lines(cause: dict[str, Any]) -> list[str]:
    lines = list(cause["details"])
    if cause["kernel"] and f"kernel {cause['kernel']}" not in cause["message"]:
        lines.append(f"in kernel {cause['kernel']}")
    if cause["sources"]:
        lines.append(f"at {_some(cause['sources'])}")
    verb = "allocated" if cause["kind"] == "leak" else "called"
    if places := [_some(cause[name]) for name in ("callers", "python") if cause[name]]:
        lines.append(f"{verb} from {', from '.join(places)}")
    if cause["noticed_at"] and not cause["python"]:
        lines.append(f"noticed at {cause['noticed_at']}")
    if cause["processes"]:
        lines.append(f"in process {_some(cause['processes'])}")
    if cause["count"] > 1:
        lines.append(f"reported {cause['count']:,} times")
    if later := cause["consequences"]:
        where = f", in {_some(cause['consequences_in'])}" if cause["consequences_in"] else ""
        lines.append(f"{counted(later, 'later error')} follow{'s' * (later == 1)} from it{where}")
    lines += [f"next: {step}" for step in cause["next"]]
    heading = f"{cause['severity']}: [{cause['kind']}] {cause['message']}"
    return [heading, *(f"  {line}" for line in lines), ""]


def as_text(explanation: dict[str, Any]) -> str:
    causes, harmless = explanation["causes"], explanation["harmless"]
    lines = [line for cause in causes[:_MOST_SHOWN] for line in _cause_lines(cause)]
    for probe in harmless[:_MOST_HARMLESS_SHOWN]:
        times = f", {probe['count']:,} times" if probe["count"] > 1 else ""
        lines.append(f"harmless probe: {probe['message']}{times}, as libraries expect it to")
    hidden = len(causes[_MOST_SHOWN:] + harmless[_MOST_HARMLESS_SHOWN:])
    total = counted(len(causes), "cause") if causes else "no errors"
    if harmless and not causes:
        total += " but harmless ones"
    total += f" in this {explanation['tool']} log" if explanation["tool"] else " in this log"
    lines.append(total + (f"; --json has the {hidden:,} not shown" if hidden else ""))
    lines += [f"  {note}" for note in explanation["notes"]]
    return "\n".join(map(printable, lines))
