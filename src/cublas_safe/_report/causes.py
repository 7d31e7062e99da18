"""Gathers the findings that have one cause, so that it is shown once."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from .._contracts.callers import is_users_source
from .colour import Paint, plain
from .finding import Finding, with_severity, worded
from .rules import RULES_WITH_REASONS
from .text import counted, file_and_line, printable, some_of

_NAMED_AT_MOST = 3


def _own_lines(finding: Finding) -> tuple[str, ...]:
    """A kernel of Thrust's serves many calls, each of which has a fault of its own."""
    return tuple(x for x in finding.lines if is_users_source(file_and_line(x)[0]))


def place_of(finding: Finding) -> str | None:
    """The innermost that is known, since all the callers further out share its fault."""
    return (
        next(iter(_own_lines(finding)), None)
        or finding.source
        or finding.caller
        or finding.location
    )


def cause_of(finding: Finding) -> tuple[object, ...]:
    fault = (finding.rule, finding.severity, finding.routine, finding.argument, finding.also)
    if finding.rule == "wrong-prototype":  # one declaration serves every call
        return (*fault, finding.message)
    reason = finding.rule in RULES_WITH_REASONS and re.sub(r"\d[\d,]*", "", finding.message)
    return (*fault, place_of(finding), _own_lines(finding), reason)


class Cause(NamedTuple):
    findings: list[Finding]

    @property
    def first(self) -> Finding:
        return self.findings[0]

    @property
    def repeats(self) -> str:
        """How often it was seen, and from where other than the first finding says."""
        if (times := sum(finding.count for finding in self.findings)) == 1:
            return ""
        first, *rest = ((x.source, x.location, *x.stack) for x in self.findings)
        new = (next((x for x in places if x and x not in first), None) for places in rest)
        others = list(dict.fromkeys(filter(None, new)))
        tests = {finding.test for finding in self.findings if finding.test}
        words = f"seen {times:,} times" + f" in {len(tests):,} tests" * (len(tests) > 1)
        if others:
            words += f", also from {counted(len(others), 'other place')}"
            words += f": {some_of(others, _NAMED_AT_MOST)}"
        return words

    def __str__(self) -> str:
        return worded(self.first, repeats=self.repeats)

    def in_full(self, paint: Paint = plain) -> str:
        return with_severity(self.first, paint, self.repeats)

    def in_brief(self, paint: Paint = plain) -> list[str]:
        first, place = self.first, place_of(self.first)
        words = f"{first.rule}: {first.routine}" + f"({first.argument})" * bool(first.argument)
        if place:
            words += f" {'from' if place == first.caller else 'at'} {place}"
        if first.location not in (None, place):
            words += f", from {first.location}"
        beneath = [f"  {printable(repeats)}"] if (repeats := self.repeats) else []
        return [f"{paint(first.severity, first.severity)} {printable(words)}", *beneath]


def causes_of(findings: Iterable[Finding]) -> list[Cause]:
    """In the order in which they were first met."""
    causes: dict[tuple[object, ...], Cause] = {}
    for finding in findings:
        causes.setdefault(cause_of(finding), Cause([])).findings.append(finding)
    return list(causes.values())
