"""Notices a misspelt routine in `ignore`, where no summary is printed to show its coverage gap."""

import fnmatch
import warnings
from collections.abc import Iterator, Mapping

from .._report.errors import CheckWarning
from .._report.text import user_depth

_FILES = ("lib*", "*.*", "*/*")
_ALIKE = 0.88
"""About one wrong letter in a short routine's name."""


def misspellings(matches: Mapping[str, bool]) -> Iterator[str]:
    """A name that is like no routine's may be a library that this run had no need to load."""
    for entry in (entry for entry, matched in matches.items() if not matched):
        import difflib  # these two are slow to import

        from .._contracts.table import EXEMPT, ROUTINES

        name = entry.partition(":")[2]
        known = {routine.partition("_")[0] for routine in ROUTINES} | ROUTINES.keys()
        if any(fnmatch.fnmatchcase(name, pattern) for pattern in (*_FILES, *EXEMPT)):
            continue
        for meant in difflib.get_close_matches(name, known, 1, _ALIKE):
            yield f"the ignore entry {entry!r} matches no routine; did you mean {meant}?"


def warn_of_misspellings(matches: Mapping[str, bool]) -> None:
    for message in misspellings(matches):
        warnings.warn(message, CheckWarning, stacklevel=user_depth())
