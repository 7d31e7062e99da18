"""Reads what precedes a line's text: a launcher's label, and the sanitizer's marker."""

import functools
import re

# This is the sanitizer's default. A log that was written with another --prefix is not recognised.
MARKER = "========="
MOST_PROCESSES = 1024
# Progress bars and pytest's rules are made of the same sign, and may share the line.
_MARKER = re.compile(rf"{MARKER}(?<!={MARKER})(?![^\sA-Za-z])")
_PROCESS = re.compile(
    r"\b(?:rank|pid|gw)[ =:]?\d{1,9}|\[\d{1,4}(?:,\d{1,4})?\]|^ *+\d{1,4}(?=: )"
    r"|^[a-z][\w.-]{0,60}+(?= ++\|)",
    re.IGNORECASE,
)


@functools.lru_cache(256)
def process_of(prefix: str) -> str:
    """The label that a launcher gave the line, such as `rank1`, apart from any timestamp.

    A line number such as `[12]` is taken for one, since nothing in a log proves that it is no rank.
    """
    found = _PROCESS.search(prefix[:200])
    return found[0].strip("[] ") if found else ""


def sanitizer_text(line: str) -> tuple[str, str] | None:
    """What follows the marker, and the process; None for a line of the program's."""
    prefix, marker, text = line.partition(MARKER)
    if not marker:
        return None
    if not text.startswith(" "):  # the search is slow, and few lines need it
        if not (found := _MARKER.search(line)):
            return None
        prefix, text = line[: found.start()], line[found.end() :]
    return text, prefix and process_of(prefix)
