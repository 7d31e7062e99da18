"""Says where a report shows that `require_calls`, `require_calls_from` or `ignore` went unmet."""

import fnmatch
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from .._native import lib
from .front_end import FrontEnd, setting
from .report import Report
from .text import listing

_FILES = ("lib*", "*.*", "*/*")
_ALIKE = 0.88
"""About one wrong letter in a short routine's name."""


def unmet(
    settings: Mapping[str, Any],
    report: Report,
    before: Counter[str] | None = None,
    front_end: FrontEnd = "python",
) -> list[str]:
    """One sentence for each missing call. The calls in `before`, by library, do not count."""
    if not (settings.get("require_calls") or settings.get("require_calls_from")):
        return []
    callers = report.checked_by_library - (before or Counter())
    reasons = []
    if settings.get("require_calls") and not callers:
        reasons.append(
            f"no data pointer was checked, despite {setting('require_calls', front_end)}"
        )
    seen = (
        f"calls came only from {listing(sorted(callers))}"
        if callers
        else "no other library had a call checked"
    )
    for name in settings.get("require_calls_from", ()):
        if not any(_names(name, caller) for caller in callers):
            asked = setting("require_calls_from", front_end)
            reasons.append(f"no call from {name} was checked, despite {asked} ({seen})")
    return reasons


def _names(name: str, caller: str) -> bool:
    """The counts know a library by its file's name. As for a linker, "lib" may be left out."""
    file = os.path.basename(name)
    return any(lib.cs_names_library(*map(os.fsencode, (x, caller))) for x in (file, f"lib{file}"))


def misspellings(matches: Mapping[str, bool]) -> Iterator[str]:
    """For `ignore`. A name unlike any routine's may be a library that this run did not load."""
    for entry in (entry for entry, matched in matches.items() if not matched):
        import difflib  # these two are slow to import

        from .._contracts.table import EXEMPT, ROUTINES

        name = entry.partition(":")[2]
        known = {routine.partition("_")[0] for routine in ROUTINES} | ROUTINES.keys()
        if any(fnmatch.fnmatchcase(name, pattern) for pattern in (*_FILES, *EXEMPT)):
            continue
        for meant in difflib.get_close_matches(name, known, 1, _ALIKE):
            yield f"the ignore entry {entry!r} matches no routine; did you mean {meant}?"
