"""Findings and counts as they are gathered. A Report shows them to the user."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from .failed_calls import FailedCall
from .finding import Finding
from .messages.gaps import SILENCE, TOO_MANY_FINDINGS, UNMATCHED_IGNORE
from .rules import RULES_WITH_REASONS

_SEQUENCES = ("details", "also", "stack", "lines")
_MOST_FINDINGS = 16_000
_LIBRARIES = ("cublas", "curand", "cufft", "cusolver", "nccl")


def finding_from_json(fields: Mapping[str, Any]) -> Finding:
    return Finding(**{**fields, **{name: tuple(fields.get(name, ())) for name in _SEQUENCES}})


def finding_to_json(finding: Finding) -> dict[str, Any]:
    return {**asdict(finding), **{name: list(getattr(finding, name)) for name in _SEQUENCES}}


def identity(finding: Finding) -> tuple[object, ...]:
    """Findings with one identity are repeats: the same fault from the same place."""
    reason = finding.message if finding.rule in RULES_WITH_REASONS else None
    inner = (finding.lines, finding.source, finding.caller)
    place = (inner, finding.location, finding.stack[1:], finding.test, reason)
    return (finding.rule, finding.severity, finding.routine, finding.argument, finding.also, place)


@dataclass
class Evidence:
    findings: dict[tuple[object, ...], Finding] = field(default_factory=dict)
    """By identity."""
    checked: Counter[str] = field(default_factory=Counter)
    unchecked: Counter[str] = field(default_factory=Counter)
    foreign_unchecked: Counter[str] = field(default_factory=Counter)
    """Those of the unchecked calls that the user's own code made."""
    audited: Counter[str] = field(default_factory=Counter)
    """With the setting audit, the functions that were compared with their prototypes."""
    checked_by_library: Counter[str] = field(default_factory=Counter)
    operands: Counter[str] = field(default_factory=lambda: Counter(exact=0, inexact=0))
    launches: Counter[str] = field(default_factory=lambda: Counter(total=0, foreign=0, typed=0))
    kernels: dict[str, Counter[str]] = field(default_factory=dict)
    """For each library, its launches by how much of each was read."""
    failed_calls: Counter[FailedCall] = field(default_factory=Counter)
    ignores: dict[str, bool] = field(default_factory=dict)
    """Whether each entry of `ignore` that has a name has matched anything."""
    no_contract: set[str] = field(default_factory=set)
    gaps: dict[str, None] = field(default_factory=dict)
    """The keys serve as an ordered set."""
    refresh: Callable[[], None] | None = None
    """Brings the rest up to date, for as long as more is being gathered."""
    after_expect: Callable[[], None] | None = None
    """Is called when the program has taken a finding out with `expect`."""

    def current(self) -> "Evidence":
        if refresh := self.refresh:
            refresh()
        return self

    def __iter__(self) -> Iterator[Finding]:
        return iter(list(self.findings.values()))  # another thread may add to them

    def add(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            key = identity(finding)
            if earlier := self.findings.get(key):
                self.findings[key] = replace(earlier, count=earlier.count + finding.count)
            elif len(self.findings) < _MOST_FINDINGS * (2 if finding.severity == "error" else 1):
                self.findings[key] = finding
            else:
                self.note(TOO_MANY_FINDINGS)

    def take(self, wanted: Callable[[Finding], bool]) -> list[Finding]:
        keys = [key for key, finding in list(self.findings.items()) if wanted(finding)]
        return [self.findings.pop(key) for key in keys]

    def note(self, *gaps: str) -> None:
        self.gaps.update(dict.fromkeys(gaps))

    def count_kernels(self, library: str, launches: Mapping[str, int]) -> None:
        self.kernels.setdefault(library, Counter(whole=0, part=0, unread=0)).update(launches)

    def match_ignores(self, matches: Mapping[str, bool]) -> None:
        """An entry has matched if it has done so in any test or process of the run."""
        for entry, matched in matches.items():
            self.ignores[entry] = matched or self.ignores.get(entry, False)

    def unmatched_ignores(self) -> list[str]:
        return [UNMATCHED_IGNORE.format(x) for x, found in self.ignores.items() if not found]

    def all_gaps(self) -> list[str]:
        """With those that a later report may still close: unmatched ignores, and silence."""
        gaps = [*self.gaps, *self.unmatched_ignores()]
        called = (*self.checked, *self.unchecked)
        return gaps if any(name.startswith(_LIBRARIES) for name in called) else [*gaps, SILENCE]

    def absorb(self, fields: Mapping[str, Any]) -> None:
        """Add a report, given as JSON, without the gaps that the other reports may close."""
        self.add(map(finding_from_json, fields["findings"]))
        self.checked.update(fields["checked"])
        self.unchecked.update(fields["unchecked"])
        self.foreign_unchecked.update(fields.get("foreign_unchecked", {}))
        self.audited.update(fields.get("audited", {}))
        self.no_contract.update(fields["no_contract"])
        self.checked_by_library.update(fields.get("checked_by_library", {}))
        self.operands.update(fields.get("operands", {}))
        self.launches.update(fields.get("launches", {}))
        for library, launches in fields.get("kernels", {}).items():
            self.count_kernels(library, launches)
        for call in fields.get("failed_calls", ()):
            self.failed_calls[FailedCall._make(map(call.get, FailedCall._fields))] += call["count"]
        self.match_ignores(ignores := fields.get("ignores", {}))
        provisional = {SILENCE, *map(UNMATCHED_IGNORE.format, ignores)}
        self.note(*(gap for gap in fields["gaps"] if gap not in provisional))
