"""Words for a call's routine, and for the place that it came from."""

import os
import re
from dataclasses import replace
from typing import Any, NamedTuple

from .._contracts.callers import only_passes_on
from .._native import ffi, lib, text_of
from .finding import Finding
from .names import short_name
from .rules import VERDICTS
from .text import place, user_location

_FRAME = re.compile(r'^  File "(.*)", line (\d+) in ', re.MULTILINE)
_ESCAPE = re.compile(r"\\(?:x([0-9a-f]{2})|u([0-9a-f]{4})|U([0-9a-f]{8}))")


class Site(NamedTuple):
    library: str
    caller: str | None
    """None when Python called the routine itself, or through a mere binding."""
    stack: tuple[str, ...]

    @property
    def location(self) -> str | None:
        return self.stack[0] if self.stack else None

    def __str__(self) -> str:
        return ", from ".join(filter(None, (self.caller, self.location)))

    def mark(self, finding: Finding) -> Finding:
        return replace(finding, caller=self.caller, location=self.location, stack=self.stack)


def routine_name(number: int) -> str:
    return text_of(lib.cs_routine_name(number))


def read_site(raw: Any) -> Site:
    """From a cs_site."""
    path, symbol = os.fsdecode(ffi.string(raw.library)), text_of(raw.symbol)
    caller = None if not path or only_passes_on(path) else os.path.basename(path)
    if caller and symbol:
        caller = f"{short_name(symbol)}() in {caller}"
    frames = _FRAME.findall(text_of(raw.stack))
    stack = tuple(place(_unescaped(file), int(line)) for file, line in frames)
    return Site(path, caller, stack)


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda digits: chr(int(digits[digits.lastindex or 0], 16)), text)


def here() -> Site:
    """For a finding that Python itself makes, about the call that it is inside."""
    raw = ffi.new("cs_site *")
    lib.cs_python_stack(raw.stack, len(raw.stack))
    site = read_site(raw)
    return site if site.stack else site._replace(stack=tuple(filter(None, [user_location()])))


def suspect(rule: str) -> None:
    """Note that the current call goes on despite this finding, which may explain a later crash."""
    raw = ffi.new("cs_site *")
    lib.cs_python_stack(raw.stack, len(raw.stack))
    lib.cs_suspect_finding(VERDICTS.index(rule), raw)
