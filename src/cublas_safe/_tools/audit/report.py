"""The result of an audit."""

from collections.abc import Sequence
from typing import Any

from ..._guard.baseline import Outcome
from ..._report.causes import causes_of
from ..._report.colour import Paint, plain
from ..._report.evidence import Evidence
from ..._report.finding import Finding
from ..._report.messages.gaps import SILENCE
from ..._report.report import Report, summary_of
from ..._report.text import counted, printable, some_of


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
        return "\n".join(summary_of(self, noun=noun))

    def to_json(self) -> dict[str, Any]:
        return {**super().to_json(), "correction": self.correction, **self.outcome.fields}

    def in_words(self, paint: Paint = plain, failures: Sequence[str] = ()) -> str:
        called = causes_of(finding for finding in self if finding not in self._uncalled)
        parts = [*(cause.in_full(paint) for cause in called), *_in_one_line(self._uncalled)]
        if self._printed_correction:
            parts.append(f"\n# Paste this after the declarations:\n{self._printed_correction}")
        facts = {"notes": self.outcome.notes, "failures": failures, "unlisted": self._uncalled}
        return "\n".join([*parts, *summary_of(self, noun="function", paint=paint, **facts)])

    def __str__(self) -> str:
        return self.in_words()


def _in_one_line(uncalled: frozenset[Finding]) -> list[str]:
    names = sorted({x.routine for x in uncalled})
    severity = "error" if any(x.severity == "error" for x in uncalled) else "warning"
    line = (
        f"{severity}: [wrong-prototype] {counted(len(uncalled), 'finding')} in "
        f"{counted(len(names), 'function')} that nothing calls: {some_of(names)}; "
        "--json gives each in full, with its correction"
    )
    return [printable(line)] if uncalled else []
