"""A baseline's entries in the form in which the shim compares a call with them."""

import os
import re
from collections.abc import Collection
from typing import Any

from .._native import ffi
from .._report.baseline_entries import ANYWHERE, Entry
from .._report.rules import VERDICTS

_ARGUMENT = re.compile(r"(parameter \d+|\w*)(?: of (.*))?")


def _last_word(name: str) -> str:
    """The last part of a C++ name, which the mangled name contains too. An operator has none."""
    return str(re.findall(r"\w*", re.sub(r"\boperator\b.*", "", name).rpartition("::")[2])[0])


def _texts(entry: Entry) -> dict[str, bytes]:
    function, _, library = entry.caller.rpartition("() in ")
    argument = _ARGUMENT.match(entry.argument)
    assert argument
    files = "/".join(map(os.path.basename, (entry.file, *entry.via)))
    texts = {
        "routine": entry.routine,
        "argument": argument[1],
        "kernel": _last_word(argument[2] or ""),
        "library": library,
        "function": _last_word(function),
    }
    return {
        **{name: text.encode(errors="replace") for name, text in texts.items()},
        "files": f"/{files}/".encode("ascii", "backslashreplace"),  # as a stack spells them
    }


class ShimTable:
    def __init__(self, entries: Collection[Entry]) -> None:
        self.table: Any = ffi.new("cs_known_fault[]", len(entries))
        self._strings: list[Any] = []
        for entry, known in zip(entries, self.table, strict=True):
            known.rule, known.from_anywhere = VERDICTS.index(entry.rule), entry.via == ANYWHERE
            for name, text in _texts(entry).items():
                self._strings.append(ffi.new("char[]", text))
                setattr(known, name, self._strings[-1])
