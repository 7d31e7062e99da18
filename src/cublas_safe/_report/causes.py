"""Gathers the findings that have one cause, so that it is shown once."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from .colour import Paint, plain
from .finding import Finding, with_severity, worded
from .text import counted, printable, some_of

_NAMED_AT_MOST = 3


def place_of(finding: Finding) -> str | None:
    """The innermost that is known, since all the callers further out share its fault."""
    return next(iter(finding.lines), None) or finding.source or finding.caller or finding.location


def cause_of(finding: Finding) -> tuple[object, ...]:
    fault = (finding.rule, finding.severity, finding.routine, finding.argument, finding.also)
    if finding.rule == "wrong-prototype":  # one declaration serves every call
        return (*fault, finding.message)
    has_reasons = finding.rule in ("launch-config", "call-failed")
    reason = has_reasons and re.sub(r"\d[\d,]*", "", finding.message)
    return (*fault, place_of(finding), finding.lines[1:], reason)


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
        known = {self.first.location, *self.first.stack}
        new = (
            next((x for x in (f.location, *f.stack) if x not in known), 0) for f in self.findings
        )
        others = [x for x in dict.fromkeys(new) if isinstance(x, str)]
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
