"""Reads and writes a baseline: JSON with one entry on each line, in a fixed order."""

import contextlib
import json
import os
import shutil
from collections import Counter
from pathlib import Path
from typing import Any, Literal, get_args

from .baseline_entries import ANYWHERE, Entry
from .errors import UsageError, unknown
from .finding import Severity
from .rules import RULES

VERSION = 1
Section = Literal["audit", "runtime"]
"""Each command reads and rewrites only its own, so that one file can serve them all."""
Sections = dict[Section, Counter[Entry]]
"""For each entry, the number of places at which it is accepted."""


def read(path: str, *, may_be_new: bool = False) -> Sections:
    if os.path.exists(path) and not os.path.isfile(path):
        raise UsageError(f"the baseline {path} is not a regular file")
    try:
        if may_be_new and not (os.path.exists(path) and os.path.getsize(path)):
            return _sections({"version": VERSION})
        return _sections(json.loads(Path(path).read_bytes(), object_pairs_hook=_without_repeats))
    except FileNotFoundError:
        raise UsageError(f"there is no baseline {path}; write-baseline makes one") from None
    except OSError as error:
        raise UsageError(f"the baseline {path} cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"{path} is not a valid baseline: {error}. Fix it, or delete it and write it again"
        ) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Left to itself, json would keep the last, and drop half of a badly merged file."""
    for name, times in Counter(name for name, _ in pairs).items():
        if times > 1:
            raise ValueError(f"{name!r} is given twice")
    return dict(pairs)


def _sections(document: object) -> Sections:
    if not isinstance(document, dict) or "version" not in document:
        raise ValueError('it has no "version"')
    if (version := document.pop("version")) != VERSION or isinstance(version, bool):
        raise ValueError(f"its version is {version!r}, and this cublas-safe reads {VERSION}")
    sections: Sections = {name: Counter() for name in get_args(Section)}
    for name, rows in document.items():
        if name not in sections:
            raise unknown("section", name, sections)
        if not isinstance(rows, list):
            raise ValueError(f"{name!r} must be a list")
        for number, row in enumerate(rows, 1):
            try:
                entry, places = _from_row(row)
            except ValueError as error:
                raise ValueError(f"entry {number} of {name!r}: {error}") from None
            sections[name][entry] = max(places, sections[name][entry])
    return sections


def _from_row(row: object) -> tuple[Entry, int]:
    if not isinstance(row, dict):
        raise ValueError("it must be an object")
    places = row.pop("places", 1)
    if type(places) is not int or places < 1:
        raise ValueError(f"places must be a whole number above 0, not {places!r}")
    via = row.pop("via", list(ANYWHERE))
    if not isinstance(via, list) or not all(isinstance(file, str) for file in via):
        raise ValueError(f"via must be a list of files, not {via!r}")
    for name, value in row.items():
        if name not in Entry._fields:
            raise unknown("field", name, (*Entry._fields, "places"))
        if not isinstance(value, str):
            raise ValueError(f"{name} must be a string, not {value!r}")
    entry = Entry._make(row.get(name, "") for name in Entry._fields)._replace(via=tuple(via))
    if entry.rule not in RULES:
        raise unknown("rule", entry.rule, RULES)
    if entry.severity not in get_args(Severity):
        raise ValueError(f'severity must be "error" or "warning", not {entry.severity!r}')
    return entry, places


def rows_of(entries: Counter[Entry]) -> list[dict[str, Any]]:
    rows = []
    for entry, places in sorted(entries.items()):
        row = {name: x for name, x in entry._asdict().items() if x and isinstance(x, str)}
        via = {} if entry.via == ANYWHERE else {"via": list(entry.via)}
        rows.append({**row, **via, "places": places})
    return rows


def write(path: str, sections: Sections) -> None:
    parts = [f'"version": {VERSION}']
    for name, entries in sections.items():
        rows = ",".join(f"\n    {json.dumps(row)}" for row in rows_of(entries))
        parts.append(f'"{name}": [{rows}\n  ]')
    _replace(os.path.realpath(path), "{\n  " + ",\n  ".join(parts) + "\n}\n")


def _replace(path: str, text: str) -> None:
    """Whatever happens, the file holds either all of its old text or all of the new."""
    draft = os.path.join(os.path.dirname(path), f".cublas-safe-{os.urandom(8).hex()}")
    try:
        with open(draft, "x", encoding="ascii") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if os.path.exists(path):
            shutil.copymode(path, draft)
        os.replace(draft, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft)
