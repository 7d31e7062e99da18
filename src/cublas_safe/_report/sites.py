"""Words for a call's routine, and for the place that it came from."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from typing import Any, NamedTuple

from .._contracts.callers import is_users_module, only_passes_on
from .._native import ffi, lib, text_of
from .._signatures.debug_info import locate
from .finding import Finding
from .names import short_name
from .rules import VERDICTS
from .text import cell_files, file_and_line, place, user_frame, user_stack

_FRAME = re.compile(r'^  File "(.*)", line (\d+) in ', re.MULTILINE)
_ESCAPE = re.compile(r"\\(?:x([0-9a-f]{2})|u([0-9a-f]{4})|U([0-9a-f]{8}))")


class Site(NamedTuple):
    library: str
    caller: str | None
    """None when Python called the routine itself, or through a mere binding."""
    stack: tuple[str, ...]
    source: str | None = None
    parameters: tuple[str, ...] = ()
    """The names of those of the kernel that was launched, if debug information has them."""

    @property
    def location(self) -> str | None:
        return self.stack[0] if self.stack else None

    def __str__(self) -> str:
        return ", from ".join(filter(None, (self.caller, self.location)))

    def mark(self, finding: Finding) -> Finding:
        inner = replace(finding, caller=self.caller, source=self.source)
        return replace(inner, location=self.location, stack=self.stack)


def routine_name(number: int) -> str:
    return text_of(lib.cs_routine_name(number))


def read_site(raw: Any, trace: Any = None, kernel: str = "") -> Site:
    """From a cs_site, and perhaps its cs_trace and the symbol of the kernel that it launches."""
    path, symbol = os.fsdecode(ffi.string(raw.library)), text_of(raw.symbol)
    caller = None if not path or only_passes_on(path) else os.path.basename(path)
    if caller and symbol:
        caller = f"{short_name(symbol)}() in {caller}"
    site = Site(path, caller, tuple(place(*frame) for frame in _frames(raw.stack)))
    if not trace:
        return site
    if not caller:
        return _with_binding(site, *next(_frames(trace.python), ("", 0)))
    file, returns = os.fsdecode(ffi.string(trace.file)), tuple(takewhile(bool, trace.returns))
    line, parameters = locate(file, returns, kernel)
    return site._replace(source=line and native_place(*line), parameters=parameters)


def site_of(record: Any) -> Site:
    """From a cs_record."""
    launch = record.launches.each[0] if record.launches.certain else record.failed.launch
    return read_site(record.site, record.trace, text_of(launch.name))


def native_place(file: str, line: int) -> str:
    """A file that has gone, such as a compiler's temporary one, is known by its name alone."""
    return place(file if os.path.isfile(file) else os.path.basename(file), line)


def _frames(stack: Any) -> Iterator[tuple[str, int]]:
    return ((_unescaped(file), int(line)) for file, line in _FRAME.findall(text_of(stack)))


def _with_binding(site: Site, file: str, line: int) -> Site:
    """The stack leaves out installed packages, but a binding's own line may be the one at fault."""
    package = file.partition("-packages/")[2].partition("/")[0]
    is_binding = package and is_users_module(package) and place(file, line) != site.location
    return site._replace(source=place(file, line)) if is_binding else site


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda digits: chr(int(digits[digits.lastindex or 0], 16)), text)


def here() -> Site:
    """For a finding that Python itself makes, about the call that it is inside."""
    raw = ffi.new("cs_site *")
    lib.cs_python_stack(raw.stack, len(raw.stack))
    site, frame = read_site(raw), user_frame()
    site = site._replace(stack=site.stack or user_stack()[-1:])
    return _with_binding(site, frame.f_code.co_filename, frame.f_lineno) if frame else site


def is_ignored_by_comment(finding: Finding) -> bool:
    """For a finding that Python has made. The shim asks the same of its own."""
    places = map(file_and_line, {finding.location, *finding.stack})
    rule = VERDICTS.index(finding.rule)
    return any(
        lib.cs_comment_ignores(os.fsencode(cell_files.get(file, file)), int(line or 0), rule)
        for file, line in places
    )


def suspect(rule: str) -> None:
    """Note that the current call goes on despite this finding, which may explain a later crash."""
    raw = ffi.new("cs_site *")
    lib.cs_python_stack(raw.stack, len(raw.stack))
    lib.cs_suspect_finding(VERDICTS.index(rule), raw)
