"""Describes a finding in words that outlast an edit, a rebuild and a move to another machine."""

import functools
import os
import re
from pathlib import Path
from typing import NamedTuple

from .finding import Finding
from .text import file_and_line

INSTALLED = re.compile(r".*/(?:site|dist)-packages/")
_ADDRESS = re.compile(r"\+?\b0x[0-9a-f]+\b")
_LIBRARY = re.compile(r"(?:\S*/)?([^\s/.]+)\S*\.so[.\d]*$")
"""The group leaves out its folder, its version and an extension module's ABI tag."""


ANYWHERE = ("*",)
"""The `via` of an entry that does not state one, and so holds for every caller."""


class Entry(NamedTuple):
    """What a finding lacks is an empty string."""

    file: str
    rule: str
    routine: str
    argument: str
    caller: str
    severity: str
    via: tuple[str, ...] = ANYWHERE
    """The other files whose lines led to the call, the innermost first."""

    def __str__(self) -> str:
        call = f"{self.routine}({self.argument})" if self.argument else self.routine
        places = (self.caller, self.file, *(self.via if self.via != ANYWHERE else ()))
        sources = "".join(f", from {place}" for place in places if place)
        return f"{self.severity} [{self.rule}] {call}{sources}"


def project_of(baseline: str) -> Path:
    folders = Path(os.path.realpath(baseline)).parents
    marked = (x for x in folders for name in ("pyproject.toml", ".git") if os.path.exists(x / name))
    return next(marked, folders[0])


def entries_of(finding: Finding, project: Path) -> list[Entry]:
    """One for each argument at fault, so that mending one leaves the others accepted."""
    file = portable(file_and_line(finding.location)[0], project)
    routine = _ADDRESS.sub("", finding.routine)
    caller = _LIBRARY.sub(r"\1", _ADDRESS.sub("", finding.caller or ""))
    outer = (portable(file_and_line(place)[0], project) for place in finding.stack[1:])
    via = tuple(x for x in dict.fromkeys(outer) if x != file) if finding.stack else ANYWHERE
    return [
        Entry(file, finding.rule, routine, argument or "", caller, finding.severity, via)
        for argument in (finding.argument, *finding.also)
    ]


@functools.lru_cache(4096)
def portable(file: str, project: Path) -> str:
    """A package's file has the same name in a checkout as when it is installed."""
    if not os.path.isabs(file):
        return file
    if installed := INSTALLED.match(file):
        return file[installed.end() :]
    path = Path(os.path.realpath(file))
    top = next((x for x in path.parents if not os.path.isfile(x / "__init__.py")), path.parent)
    if path.is_relative_to(project) and (top == path.parent or not top.is_relative_to(project)):
        top = project
    return str(path.relative_to(top))
