"""The settings that guard, wrap, the command line, pytest and pyproject.toml share."""

import contextlib
import functools
import math
import os
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypedDict

from .._report.errors import UsageError, unknown
from .._report.rules import RULES
from .._report.text import printable
from .settings_table import misnamed_tables, our_table, parse

_LONGEST_NAME = 127


class Settings(TypedDict, total=False):
    """A setting that is left out follows the enclosing guard, and is otherwise off."""

    deep: bool
    ignore: Iterable[str]
    strict: bool
    warn_only: bool
    allow_pageable: bool
    poison: bool
    kernel_timeout: float
    require_calls: bool
    require_calls_from: Iterable[str]
    json: str | os.PathLike[str]


@dataclass(frozen=True)
class Option:
    kind: Literal["flag", "rules", "libraries", "file", "input", "format", "seconds"]
    help: str
    inherited: bool = True
    at_start: bool = False
    """It must act before CUDA starts, so guard and wrap cannot take it."""
    only_run: bool = False
    """It must act before Python starts, so pytest cannot take it either."""
    whole_run: bool = False
    """It is about how a command ends, so guard and wrap cannot take it."""
    only_flag: bool = False
    """It must be asked for each time, so no file can hold it."""


OPTIONS = {
    "simulate": Option("flag", "use the simulator in place of a GPU", False, at_start=True),
    "exact": Option("flag", "take CuPy and torch off their memory pools", False, at_start=True),
    "sanitize": Option(
        "flag", "check inside kernels, with compute-sanitizer", False, at_start=True, only_run=True
    ),
    "deep": Option("flag", "also run the slow checks: read pointer tables, wait for kernels"),
    "strict": Option("flag", "also refuse calls that are only probably wrong"),
    "ignore": Option("rules", "neither report nor refuse what breaks this rule"),
    "warn_only": Option("flag", "report each finding as a warning, and let the call through"),
    "allow_pageable": Option("flag", "accept host memory where the GPU reads or writes"),
    "poison": Option("flag", "fill fresh device memory with NaN"),
    "kernel_timeout": Option("seconds", "report a kernel that is still running after this long"),
    "audit": Option(
        "flag", "also compare what the program has bound with its prototypes", False, whole_run=True
    ),
    "require_calls": Option("flag", "fail if no data pointer was checked", inherited=False),
    "require_calls_from": Option(
        "libraries", "fail if no call from this library was checked", inherited=False
    ),
    "json": Option("file", "write the report to this file", inherited=False),
    "baseline": Option("input", "accept the findings that this file lists", False, whole_run=True),
    "write_baseline": Option(
        "file", "accept all findings, and list them here", False, whole_run=True, only_flag=True
    ),
    "output_format": Option(
        "format", "with github, also print annotations for GitHub Actions", False, whole_run=True
    ),
}
_FORMATS = ("text", "github")
METAVARS = {
    "rules": "RULE[:ROUTINE-OR-LIBRARY]",
    "libraries": "LIBRARY",
    "file": "FILE",
    "input": "FILE",
    "format": "|".join(_FORMATS),
    "seconds": "SECONDS",
}
REQUIREMENTS = ("require_calls", "require_calls_from")
LISTS = ("rules", "libraries")
"""These kinds of option may be given several times."""
PATHS = ("file", "input")


def validate(given: Mapping[str, object], *, at_start: bool = False) -> dict[str, Any]:
    """Returns the settings in one spelling, which JSON can hold, less those that are None."""
    settings = {}
    for spelling, value in given.items():
        name = spelling.replace("-", "_")
        if name == "isolate":
            raise UsageError("isolate is a pytest option; its ini name is cublas_safe_isolate")
        if name not in OPTIONS:
            raise unknown("setting", spelling, OPTIONS)
        if OPTIONS[name].only_run and not at_start:
            raise UsageError(
                f"{name} must act before Python starts: use `cublas-safe run --{name}`, "
                "with a script or with -m pytest"
            )
        if OPTIONS[name].at_start and not at_start:
            raise UsageError(
                f"{name} must act before CUDA starts: use `cublas-safe run --{name}` or "
                f"`pytest --cublas-safe-{name}`"
            )
        if OPTIONS[name].whole_run and not at_start:
            raise UsageError(f"{name} is for a whole command: give it to run, audit or pytest")
        if name in settings:
            raise UsageError(f"{spelling} is given twice, with hyphens and with underscores")
        if value is not None:
            settings[name] = _convert(spelling, OPTIONS[name].kind, value)
    return settings


def _convert(name: str, kind: str, value: object) -> object:
    if kind == "flag" and isinstance(value, bool):
        return value
    values = [value] if isinstance(value, str | os.PathLike) else value
    if kind in LISTS and isinstance(values, Iterable) and not isinstance(values, Mapping | bytes):
        return [_ignore(entry) if kind == "rules" else _library(name, entry) for entry in values]
    if kind in PATHS and isinstance(value, str | os.PathLike) and "\0" not in os.fsdecode(value):
        path = os.path.abspath(os.fsdecode(value))
        return _writable(name, path) if kind == "file" else path
    if kind == "format" and value in _FORMATS:
        return value
    number = isinstance(value, int | float) and not isinstance(value, bool)
    if kind == "seconds" and number and 0 < value < math.inf:  # type: ignore[operator]
        return value
    wanted = {
        "flag": "true or false",
        "rules": "a list of rules",
        "libraries": "a list of libraries",
        "format": " or ".join(_FORMATS),
        **dict.fromkeys(PATHS, "a path"),
    }
    raise UsageError(f"{name} must be {wanted.get(kind, 'a positive number')}, not {value!r}")


def _writable(name: str, path: str) -> str:
    folder = os.path.dirname(path)
    if path.endswith(".py"):  # `run --json script.py argument`, with the file left out
        raise UsageError(f"{name} would overwrite a Python file, {path}; name the report's file")
    if os.path.isdir(path) or not os.path.isdir(folder):
        cause = "it is a folder" if os.path.isdir(path) else f"there is no folder {folder}"
        raise UsageError(f"{name} cannot be written to {path}: {cause}")
    if not os.access(path if os.path.exists(path) else folder, os.W_OK):
        raise UsageError(f"{name} cannot be written to {path}: permission denied")
    return path


def _library(name: str, entry: object) -> str:
    text = os.fsdecode(entry) if isinstance(entry, str | os.PathLike) else ""
    if not os.path.basename(text) or "\0" in text:
        raise UsageError(f"{name} takes the names of libraries, such as libmine.so, not {entry!r}")
    return text


def _ignore(entry: object) -> str:
    if not isinstance(entry, str):
        raise UsageError(f"ignore takes strings of the form {METAVARS['rules']}, not {entry!r}")
    rule, colon, where = entry.partition(":")
    if rule not in RULES:
        raise unknown("rule", rule, RULES)
    if colon and ("\0" in where or not 0 < len(os.fsencode(where)) <= _LONGEST_NAME):
        raise UsageError(f"{entry!r} needs a name of 1 to {_LONGEST_NAME} bytes after the colon")
    return entry


def combine(outer: Mapping[str, Any], inner: Mapping[str, Any]) -> dict[str, Any]:
    """The inner settings win, and ignored rules add up."""
    return {**outer, **inner, "ignore": [*outer.get("ignore", ()), *inner.get("ignore", ())]}


def for_each_test(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Without those that are about a whole run's report."""
    return {name: x for name, x in settings.items() if OPTIONS[name].inherited}


def from_pyproject(start: Path, names: Collection[str] = OPTIONS) -> dict[str, Any]:
    """[tool.cublas-safe] of the nearest pyproject.toml that has it, at or above `start`.

    Settings that are not among `names` are left out, so that they cannot stop the command.
    """
    for folder in (start, *start.parents):
        path = folder / "pyproject.toml"
        try:
            document = parse(path.read_bytes()) if os.path.isfile(path) else {}
            for name in misnamed_tables(document, OPTIONS):
                _warn_of_table(path, name)
            if (table := our_table(document)) is None:
                continue
            return validate(dict(_wanted(table, names, folder)), at_start=True)
        except (OSError, ValueError) as error:
            raise UsageError(f"{path}: {error}") from None
    return {}


def _wanted(
    table: Mapping[str, Any], names: Collection[str], folder: Path
) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        name = key.replace("-", "_")
        if name not in OPTIONS:
            yield key, value  # for `validate` to refuse
        elif OPTIONS[name].only_flag:
            raise UsageError(f"{key} would accept every new finding; give it as a flag")
        elif name in names:
            is_path = OPTIONS[name].kind in PATHS and isinstance(value, str)
            yield key, folder / value if is_path else value


@functools.cache  # one run may look at a file several times
def _warn_of_table(path: Path, name: str) -> None:
    """The table may be another tool's after all, so this must not stop the run.

    A Python warning would, under `-W error`.
    """
    message = f"{path}: [{name}] is not read; its settings belong in [tool.cublas-safe]"
    with contextlib.suppress(OSError):
        print(f"cublas-safe: warning: {printable(message)}", file=sys.stderr)
