"""Colours for a terminal."""

import os
from collections.abc import Callable
from typing import TextIO

Paint = Callable[[str, str], str]
"""It takes a style, and a text that has been made printable."""

_CODES = {"error": "1;31", "warning": "1;33", "good": "1;32", "strong": "1", "aside": "36"}


def plain(style: str, text: str) -> str:
    return text


def coloured(style: str, text: str) -> str:
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m"


def paint_for(stream: TextIO | None) -> Paint:
    """As no-color.org and force-color.org ask. The first wins, as it does in Python itself."""
    if os.environ.get("NO_COLOR"):
        return plain
    is_terminal = stream and not stream.closed and stream.isatty() and os.getenv("TERM") != "dumb"
    return coloured if is_terminal or os.environ.get("FORCE_COLOR") else plain
