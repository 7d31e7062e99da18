"""What a guard, a run or an audit found, and what escaped it."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .._native import simulator
from .causes import causes_of
from .errors import unknown
from .evidence import Evidence, finding_to_json
from .failed_calls import FailedCall
from .finding import Finding
from .rules import RULES
from .statuses import status_words
from .summary import Summary
from .text import printable

JSON_VERSION = 1


class Report:
    """Findings and counts. While its guard is open, each attribute is up to date when read."""

    __module__ = "cublas_safe"

    def __init__(self, evidence: Evidence | None = None) -> None:
        self._evidence = evidence or Evidence()

    @property
    def findings(self) -> list[Finding]:
        """The errors and the warnings. Iterating over the report gives them too."""
        return list(self._evidence.current())

    @property
    def errors(self) -> list[Finding]:
        """The findings that are errors."""
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def warnings(self) -> list[Finding]:
        """The findings that are warnings."""
        return [finding for finding in self.findings if finding.severity == "warning"]

    @property
    def checked(self) -> Counter[str]:
        """Calls with data pointers that were checked, by exported routine name."""
        return self._evidence.current().checked.copy()

    @property
    def unchecked(self) -> Counter[str]:
        """Calls that could not be checked in full. One checked in part is in both counts."""
        return self._evidence.current().unchecked.copy()

    @property
    def checked_by_library(self) -> Counter[str]:
        """The checked calls, by the library that made them."""
        return self._evidence.current().checked_by_library.copy()

    @property
    def operands(self) -> dict[str, int]:
        """Operands checked against their own array's bounds ("exact"), and others ("inexact")."""
        return dict(self._evidence.current().operands)

    @property
    def launches(self) -> dict[str, int]:
        """All launches, those of the user's own kernels, and those of them that have C types."""
        return dict(self._evidence.current().launches)

    @property
    def kernels(self) -> dict[str, dict[str, int]]:
        """For each library, the launches whose PTX was read wholly, in part, or not at all."""
        return {name: dict(x) for name, x in sorted(self._evidence.current().kernels.items())}

    @property
    def failed_calls(self) -> list[dict[str, Any]]:
        """The foreign calls that returned an error, counted by routine, status and place."""
        return _failed_calls(self._evidence.current())

    @property
    def no_contract(self) -> list[str]:
        """Routines that were called, but that the contract table does not know."""
        return sorted(self._evidence.current().no_contract)

    @property
    def gaps(self) -> list[str]:
        """The coverage gaps: sentences that say what may have escaped the checks."""
        return self._gaps(self._evidence.current())

    def _gaps(self, evidence: Evidence) -> list[str]:
        return evidence.all_gaps()

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def expect(
        self, rule: str, *, routine: str | None = None, argument: str | None = None
    ) -> Finding:
        """Remove and return a finding that was meant to happen, or raise AssertionError."""
        __tracebackhide__ = True
        if rule not in RULES:
            raise unknown("rule", rule, RULES)
        findings = self._evidence.current().findings
        for key, finding in list(findings.items()):
            named = (None, finding.argument, *finding.also)
            if finding.rule == rule and routine in (None, finding.routine) and argument in named:
                del findings[key]
                if after_expect := self._evidence.after_expect:
                    after_expect()
                return finding
        raise AssertionError(f"expected a {rule} finding, but there is none\n{self}")

    def to_json(self) -> dict[str, Any]:
        """The report as a dict, in the format of the JSON file."""
        evidence = self._evidence.current()
        findings = list(evidence)
        errors = sum(finding.severity == "error" for finding in findings)
        return {
            "version": JSON_VERSION,
            "errors": errors,
            "warnings": len(findings) - errors,
            "findings": list(map(finding_to_json, findings)),
            "checked": dict(sorted(evidence.checked.items())),
            "unchecked": dict(sorted(evidence.unchecked.items())),
            "foreign_unchecked": dict(sorted(evidence.foreign_unchecked.items())),
            "audited": dict(sorted(evidence.audited.items())),
            "no_contract": sorted(evidence.no_contract),
            "gaps": self._gaps(evidence),
            "checked_by_library": dict(sorted(evidence.checked_by_library.items())),
            "operands": dict(evidence.operands),
            "launches": dict(evidence.launches),
            "kernels": self.kernels,
            "failed_calls": _failed_calls(evidence),
            "ignores": dict(evidence.ignores),
        }

    def summary(self, noun: str = "call", *, by_library: bool = True) -> str:
        """A few lines: each cause, what was not checked, and the verdict."""
        summary = summary_of(self, noun=noun, by_library=by_library, simulated=simulator.active())
        return "\n".join(summary)

    def __str__(self) -> str:
        return "\n".join([*map(str, causes_of(self.findings)), self.summary()])

    def __repr__(self) -> str:
        return f"<Report: {self.summary().splitlines()[-1]}>"


def summary_of(report: Report, **facts: Any) -> list[str]:
    """The paragraphs of its Summary."""
    return Summary(report._evidence.current(), report.gaps, **facts).paragraphs()


def _failed_calls(evidence: Evidence) -> list[dict[str, Any]]:
    counts: Counter[FailedCall] = Counter()
    for call, count in list(evidence.failed_calls.items()):
        counts[call._replace(finding=None)] += count
    return [
        dict(zip(call._fields[:-1], call, strict=False))
        | {"name": status_words(call.routine, call.status)[0], "count": count}
        for call, count in counts.items()
    ]


def merged(reports: Iterable[Mapping[str, Any]], gaps: Iterable[str] = ()) -> Report:
    """One report from the JSON of several, and further gaps."""
    total = Evidence()
    total.note(*gaps)
    for fields in reports:
        total.absorb(fields)
    return Report(total)


def evidence_of(report: Report) -> Evidence:
    """For a front end that removes or adds findings before it shows the report."""
    return report._evidence


def write_json(path: str | os.PathLike[str], fields: Mapping[str, Any]) -> None:
    with open(path, "w", encoding="ascii") as file:
        # The file may be /dev/stdout, where GitHub Actions would take "##[" for a command.
        file.write(json.dumps(fields, indent=2).replace("##[", r"##\u005b") + "\n")


def not_written(path: str | os.PathLike[str], error: OSError) -> str:
    return printable(f"the report could not be written to {path}: {error.strerror}")


def try_write_json(path: str | os.PathLike[str], fields: Mapping[str, Any]) -> list[str]:
    """Returns the failure, if there is one: raising it would hide the findings."""
    try:
        write_json(path, fields)
    except OSError as error:
        return [not_written(path, error)]
    return []
