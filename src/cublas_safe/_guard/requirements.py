"""Whether a report shows the calls that `require_calls` and `require_calls_from` ask for."""

import os
from collections import Counter
from collections.abc import Mapping
from typing import Any

from .._native import lib
from .._report.report import Report
from .._report.text import listing
from .settings import REQUIREMENTS


def unmet(
    settings: Mapping[str, Any], report: Report, before: Counter[str] | None = None
) -> list[str]:
    """Why not. `before` holds the calls that do not count, by their library."""
    if not any(settings.get(name) for name in REQUIREMENTS):
        return []
    callers = report.checked_by_library - (before or Counter())
    reasons = []
    if settings.get("require_calls") and not callers:
        reasons.append("no data pointer was checked, and require-calls is set")
    seen = (
        f"calls came only from {listing(sorted(callers))}"
        if callers
        else "no other library had a call checked"
    )
    for name in settings.get("require_calls_from", ()):
        if not any(_names(name, caller) for caller in callers):
            reasons.append(f"no call from {name} was checked, despite require-calls-from ({seen})")
    return reasons


def _names(name: str, caller: str) -> bool:
    """The counts know a library by its file's name. As for a linker, "lib" may be left out."""
    file = os.path.basename(name)
    return any(lib.cs_names_library(*map(os.fsencode, (x, caller))) for x in (file, f"lib{file}"))
