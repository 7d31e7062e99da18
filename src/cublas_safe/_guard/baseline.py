"""Decides which findings a baseline accepts. Their calls go ahead, as with no checker."""

import functools
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._report import baseline_file
from .._report.baseline_entries import ANYWHERE, Entry, entries_of, portable, project_of
from .._report.errors import UsageError
from .._report.evidence import finding_to_json
from .._report.failed_calls import START_ROUTINE
from .._report.finding import Finding
from .._report.messages import baselines, gaps
from .._report.report import Report, evidence_of
from .._report.rules import DEAD_CONTEXT_RULES
from .._report.text import file_and_line, printable
from .known_faults import ShimTable

_FATAL_RULES = (*DEAD_CONTEXT_RULES, "kernel-timeout", "native-crash")
"""Nothing is checked after such an error, so accepting it would hide all the others."""


@dataclass
class Outcome:
    accepted: set[Finding] = field(default_factory=set)
    surplus: list[Finding] = field(default_factory=list)
    """Findings that were held back as known, but that the baseline does not accept after all."""
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)
    """For the JSON report."""


def chosen(settings: Mapping[str, Any]) -> tuple[str, bool]:
    """The baseline's path, which is empty if there is none, and whether it is to be written."""
    path = settings.get("write_baseline", settings.get("baseline", ""))
    return path, "write_baseline" in settings


class Baseline:
    """It reads its file at once, so that a bad one stops the command before anything has run."""

    def __init__(self, settings: Mapping[str, Any], section: baseline_file.Section) -> None:
        self._path, self.is_written = chosen(settings)
        self._section = section
        self._known: Counter[Entry] = Counter()
        if self._path:
            self._project = project_of(self._path)
            report = settings.get("json")
            if report and os.path.realpath(report) == os.path.realpath(self._path):
                raise UsageError(f"json would overwrite the baseline {self._path}")
            self._known = baseline_file.read(self._path, may_be_new=self.is_written)[section]

    def __bool__(self) -> bool:
        return bool(self._path)

    @functools.cached_property
    def _for_shim(self) -> ShimTable:
        return ShimTable(self._known)

    def describe_in(self, policy: Any) -> None:
        """The policy then points into this object, which must therefore outlive the scope."""
        policy.has_baseline, policy.accepts_all = True, self.is_written
        policy.known, policy.known_count = self._for_shim.table, len(self._for_shim.table)

    def routines(self, outside: Iterable[str] = ()) -> set[str]:
        """The routines that it lists, leaving out the entries of the files `outside`."""
        if not self._known:
            return set()
        files = {portable(os.path.abspath(file), self._project) for file in outside}
        return {entry.routine for entry in self._known if entry.file not in files}

    def covers(self, finding: Finding) -> bool:
        """Whether to hold it back for now. `conclude` may still find it at too many places."""
        if not self._path or _is_fatal(finding):
            return False
        # A refused call has changed the program's results, so it cannot be passed over in silence.
        is_known = not finding.refused and all(x in self._known for x in self._entries(finding))
        return self.is_written or is_known

    def _entries(self, finding: Finding) -> list[Entry]:
        """The entries under which the file lists this finding, or would list it."""
        entries = entries_of(finding, self._project)
        if self.is_written:
            return entries
        return [next(filter(self._known.__contains__, self._forms(x)), x) for x in entries]

    def _forms(self, entry: Entry) -> list[Entry]:
        """A file may list a probable mistake as a warning, and may leave out its callers."""
        severities = (
            (entry.severity, "warning") if self._section == "runtime" else (entry.severity,)
        )
        return [
            entry._replace(via=x, severity=y) for y in severities for x in (entry.via, ANYWHERE)
        ]

    def settle(self, report: Report, incomplete: str | None) -> Outcome:
        """Conclude for a report that holds all the findings, and remove those that are accepted."""
        outcome = self.conclude(list(filter(self.covers, report)), report, incomplete)
        evidence_of(report).take(outcome.accepted.__contains__)
        return outcome

    def conclude(
        self, covered: Sequence[Finding], report: Report, incomplete: str | None
    ) -> Outcome:
        """`incomplete` says why the run may have missed findings. `report` holds the others."""
        if not self._path:
            return Outcome()
        outcome, found = Outcome(), self._places(covered)
        if not (incomplete or covered or report.checked or report.unchecked):
            incomplete = "no call was checked"
        if any(map(gaps.is_about_lost_findings, report.gaps)):
            incomplete = "some findings were lost"
            if covered:
                outcome.failures.append(baselines.MAY_HIDE_NEW)
        if any(map(_is_fatal, report)):
            incomplete = "a kernel or a process died"
        stale = self._known - self._places([*covered, *report])
        if self.is_written:
            self._write(outcome, covered, found, incomplete)
        else:
            self._compare(outcome, covered, found)
            outcome.notes += baselines.of_stale(stale, incomplete)
        outcome.fields["baseline"] = {
            "accepted": [finding_to_json(f) for f in covered if f in outcome.accepted],
            "stale": baseline_file.rows_of(stale),
            "complete": not incomplete,
        }
        outcome.notes = list(map(printable, outcome.notes))
        return outcome

    def _places(self, findings: Iterable[Finding]) -> Counter[Entry]:
        """Findings with the same lines count as one place, in however many calls or processes."""
        places = {
            (entry, _lines(finding, entry))
            for finding in findings
            for entry in self._entries(finding)
        }
        return Counter(entry for entry, _ in places)

    def _compare(self, outcome: Outcome, covered: Sequence[Finding], found: Counter[Entry]) -> None:
        excess = found - self._known
        for finding in covered:
            if excess.keys() & self._entries(finding):
                outcome.surplus.append(finding)
            else:
                outcome.accepted.add(finding)
        accepted = self._places(outcome.accepted).total()
        outcome.notes += baselines.compared(self._path, accepted, self._known, found)
        if self._section == "runtime" and any(x.via == ANYWHERE and x.file for x in found):
            outcome.notes.append(baselines.LACKS_VIA)

    def _write(
        self,
        outcome: Outcome,
        covered: Sequence[Finding],
        found: Counter[Entry],
        incomplete: str | None,
    ) -> None:
        try:
            # Another command may have written its own section since this one began.
            sections = baseline_file.read(self._path, may_be_new=True)
            before = sections[self._section]
            sections[self._section] = after = found | before if incomplete else found
            baseline_file.write(self._path, sections)
        except (OSError, UsageError) as error:
            cause = getattr(error, "strerror", error)
            outcome.failures.append(f"the baseline {self._path} could not be written: {cause}")
            outcome.surplus += covered
            return
        outcome.accepted.update(covered)
        outcome.notes += baselines.written(self._path, before, after, incomplete)


def _lines(finding: Finding, entry: Entry) -> tuple[str, ...]:
    outer = () if entry.via == ANYWHERE else finding.stack[1:]
    return tuple(file_and_line(place)[1] for place in (finding.location, *outer))


def _is_fatal(finding: Finding) -> bool:
    never_started = (finding.rule, finding.routine) == ("call-failed", START_ROUTINE)
    return (finding.rule in _FATAL_RULES or never_started) and finding.severity == "error"
