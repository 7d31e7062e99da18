"""The result of an audit."""

from dataclasses import replace
from typing import Any

from ..._guard.baseline import Outcome
from ..._report.evidence import Evidence
from ..._report.finding import Finding
from ..._report.messages.gaps import SILENCE
from ..._report.report import Report
from ..._report.text import counted, listing, printable

_NAMED_AT_MOST = 8


class AuditReport(Report):
    """A Report whose counts are of functions."""

    correction = ""
    """Python that mends the findings, to be run after the binding's own declarations."""
    outcome = Outcome()
    """What the command's baseline made of the findings."""
    _uncalled: frozenset[Finding] = frozenset()
    """The findings about functions that nothing calls. They are printed as one line."""
    _printed_correction = ""
    """The part of the correction that mends the other findings."""

    def _gaps(self, evidence: Evidence) -> list[str]:
        gaps = [gap for gap in evidence.all_gaps() if gap != SILENCE]  # an audit makes no calls
        if self.checked:
            return gaps
        cause = "no prototype was found" if self.unchecked else "the binding has used no function"
        return [*gaps, f"NOTHING WAS COMPARED, so this audit proves nothing: {cause}"]

    def summary(self, noun: str = "function", *, by_library: bool = False) -> str:
        return super().summary(noun, by_library=by_library)

    def to_json(self) -> dict[str, Any]:
        return {**super().to_json(), "correction": self.correction, **self.outcome.fields}

    def __str__(self) -> str:
        mend = f"\n# Paste this after the declarations:\n{self._printed_correction}"
        findings = [f"{x.severity}: {_placed(x)}" for x in self if x not in self._uncalled]
        findings += _in_one_line(self._uncalled)
        ending = [*self.outcome.notes, self.summary()]
        return "\n".join([*findings, *([mend] if self._printed_correction else []), *ending])


def _placed(finding: Finding) -> Finding:
    """A declaration is not "called from" its line."""
    where = [f"at {finding.location}"] if finding.location else []
    return replace(finding, location=None, details=(*where, *finding.details))


def _in_one_line(uncalled: frozenset[Finding]) -> list[str]:
    names = sorted({x.routine for x in uncalled})
    severity = "error" if any(x.severity == "error" for x in uncalled) else "warning"
    line = (
        f"{severity}: [wrong-prototype] {counted(len(uncalled), 'finding')} in "
        f"{counted(len(names), 'function')} that nothing calls: {abridged(names)}; "
        "--json gives each in full, with its correction"
    )
    return [printable(line)] if uncalled else []


def abridged(names: list[str]) -> str:
    more = [f"{len(names) - _NAMED_AT_MOST:,} more"] * (len(names) > _NAMED_AT_MOST)
    return listing(names[:_NAMED_AT_MOST] + more)
