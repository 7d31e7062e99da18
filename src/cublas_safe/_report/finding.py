"""The one record behind the exception, the terminal, JSON and pytest."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from .colour import Paint, plain
from .excerpts import excerpt
from .text import file_and_line, place, printable, some_of

Severity = Literal["error", "warning"]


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
    source: str | None = None
    """The line that made the call, if that is in native code or in an installed binding."""
    lines: tuple[str, ...] = ()
    """Where the fault lies if it is not in a call: the lines of a kernel, or a declaration's."""

    def __str__(self) -> str:
        return worded(self)


def headline(finding: Finding) -> str:
    return printable(f"[{finding.rule}] {finding.routine}: {finding.message}")


def _package_of(location: str) -> Path:
    """Its outermost package, or else the file itself."""
    path = Path(file_and_line(location)[0])
    while path.parent != path and os.path.isfile(path.parent / "__init__.py"):
        path = path.parent
    return path


def _places(finding: Finding) -> Iterator[tuple[str, str | None, Collection[str]]]:
    """Words, the line to show beneath them, and the names that its callee may have."""
    yield from ((f"at {line}", line, ()) for line in finding.lines)
    caller, location, outer = finding.caller, finding.location, finding.stack[1:]
    function = (caller or "").rpartition("() in ")[0].rpartition("::")[2]
    kernel = (finding.argument or "").rpartition(" ")[2].rpartition("::")[2]
    names = (finding.routine, *[kernel] * ("Launch" in finding.routine))
    if source := finding.source:
        yield f"called from {f'{caller}, at ' if caller else ''}{source}", source, names
        caller = None
    if (caller or location) and location not in finding.lines:
        places = ", ".join(f"from {at}" for at in (caller, location) if at)
        yield f"called {places}", location, (function,) if function else names
    if location and outer:
        # The first line outside the binding is the one that its user wrote.
        own = next((x for x in outer if _package_of(x) != _package_of(location)), None)
        split = outer.index(own) + 1 if own else 0
        for part, shown in ((outer[:split], own), (outer[split:], None)):
            if part:
                yield f"reached from {', from '.join(part)}", shown, (function or finding.routine,)


def worded(finding: Finding, paint: Paint = plain, repeats: str = "") -> str:
    """`repeats` says where else its cause was met."""
    lines = [paint("strong", headline(finding)), *map(printable, finding.details)]
    if also := finding.also:
        verb = "have" if also[1:] else "has"
        lines.append(printable(f"{some_of(also)} {verb} the same fault"))
    for words, shown, names in _places(finding):
        lines += [printable(words), *excerpt(shown or "", names, finding.severity, paint)]
    if repeats or finding.count > 1:
        lines.append(printable(repeats or f"seen {finding.count:,} times"))
    if finding.hint:
        lines.append(f"{paint('good', 'hint:')} {printable(finding.hint)}")
    return "\n  ".join(lines)


def with_severity(finding: Finding, paint: Paint = plain, repeats: str = "") -> str:
    return f"{paint(finding.severity, f'{finding.severity}:')} {worded(finding, paint, repeats)}"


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

    location, source = (x and moved(x) for x in (finding.location, finding.source))
    stack, lines = (tuple(map(moved, x)) for x in (finding.stack, finding.lines))
    return replace(finding, location=location, source=source, stack=stack, lines=lines)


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
