"""The one record behind the exception, the terminal, JSON and pytest."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from .text import file_and_line, listing, place, printable

Severity = Literal["error", "warning"]
_NAMED_AT_MOST = 8


@dataclass(frozen=True)
class Finding:
    """One broken rule in one call."""

    rule: str
    routine: str
    argument: str | None
    message: str
    hint: str | None = None
    severity: Severity = "error"
    details: tuple[str, ...] = ()
    also: tuple[str, ...] = ()
    """The call's other arguments that have the same fault."""
    caller: str | None = None
    """The native function and library that made the call."""
    location: str | None = None
    """The Python file and line."""
    count: int = 1
    test: str | None = None
    """Under pytest, the node id of the test."""
    stack: tuple[str, ...] = ()
    """The user's innermost Python frames, as "file:line", with `location` first."""
    refused: bool = False
    """The call was not made because of it."""

    def __str__(self) -> str:
        lines = [f"[{self.rule}] {self.routine}: {self.message}", *self.details]
        if self.also:
            names = list(self.also[:_NAMED_AT_MOST])
            if len(self.also) > len(names):
                names.append(f"{len(self.also) - len(names):,} more")
            lines.append(f"{listing(names)} {'have' if names[1:] else 'has'} the same fault")
        if self.caller or self.location:
            places = ", ".join(f"from {at}" for at in (self.caller, self.location) if at)
            lines.append(f"called {places}")
        if self.stack[1:]:
            lines.append(f"reached from {', from '.join(self.stack[1:])}")
        if self.count > 1:
            lines.append(f"seen {self.count:,} times")
        if self.hint:
            lines.append(f"hint: {self.hint}")
        return "\n  ".join(map(printable, lines))


class Template(NamedTuple):
    """The words for one kind of error. They may use {routine}, {name} and the given values."""

    rule: str
    message: str
    hint: str

    def __call__(self, routine: str, name: str, *details: str, **values: object) -> Finding:
        message, hint = (x.format(routine=routine, name=name, **values) for x in self[1:])
        return Finding(self.rule, routine, name, message, hint, details=details)


def with_absolute_paths(finding: Finding) -> Finding:
    """For a reader whose working directory may be another."""
    return _moved(finding, "{}:{}".format)


def with_short_paths(finding: Finding) -> Finding:
    """Undoes `with_absolute_paths`, in the reader's working directory."""
    return _moved(finding, place)


def _moved(finding: Finding, write: Callable[[str, int], str]) -> Finding:
    def moved(location: str) -> str:
        file, line = file_and_line(location)
        return write(file, int(line)) if line else location

    location = finding.location and moved(finding.location)
    return replace(finding, location=location, stack=tuple(map(moved, finding.stack)))


def fold_arguments(findings: Iterable[Finding]) -> list[Finding]:
    """Merge the findings of one call into one for each rule and severity, the gravest first."""
    by_rule: dict[tuple[str, str, bool], list[Finding]] = {}
    for finding in findings:
        by_rule.setdefault((finding.rule, finding.severity, finding.refused), []).append(finding)
    folded = []
    for first, *rest in by_rule.values():
        names = dict.fromkeys(f.argument for f in rest if f.argument != first.argument)
        folded.append(replace(first, also=(*first.also, *filter(None, names))))
    return sorted(folded, key=lambda finding: (not finding.refused, finding.severity != "error"))
