"""Small helpers for messages."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from types import FrameType

PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_WORKFLOW_COMMAND = re.compile(r"^ *:(?=:)|##\[")
"""GitHub Actions obeys a line that starts with "::", or that has "##[" anywhere."""
STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
name_cell: Callable[[str], str | None] = {}.get  # type: ignore[assignment]
"""In a notebook, it gives the name of the cell that Python knows by this file name."""
cell_files: dict[str, str] = {}


def printable(text: str) -> str:
    """Escape whatever could move a terminal's cursor, break an XML file or command a CI runner."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    return _WORKFLOW_COMMAND.sub(lambda sign: f"{sign[0][:-1]}\\x{ord(sign[0][-1]):x}", text)


def listing(names: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if len(names) > 1 else "".join(names)


def some_of(names: Sequence[str], most: int = 8) -> str:
    more = [f"{len(names) - most:,} more"] if len(names) > most else []
    return listing([*names[:most], *more])


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('ch') else 's'}"


def a_type(x: object) -> str:
    """The name of its type, after the indefinite article."""
    name = type(x).__name__
    return f"{'an' if name[:1].lower() in 'aeio' else 'a'} {name}"


def is_ours(filename: str) -> bool:
    return filename.startswith((PACKAGE, "<frozen "))


def is_installed(filename: str) -> bool:
    return "-packages/" in filename or filename.startswith(STANDARD_LIBRARY)


def place(filename: str, line: int) -> str:
    """A source position, relative to the working directory where it lies below it."""
    if cell := name_cell(filename):
        cell_files[cell] = filename
        return f"{cell}:{line}"
    try:
        return f"{filename.removeprefix(os.getcwd() + os.sep)}:{line}"
    except OSError:
        return f"{filename}:{line}"


def file_and_line(location: str | None) -> tuple[str, str]:
    """The file's path is absolute, if there is such a file."""
    file, colon, line = (location or "").rpartition(":")
    if not (colon and line.isdecimal()):
        file, line = location or "", ""
    return os.path.abspath(file) if os.path.isfile(file) else file, line


def user_frame() -> FrameType | None:
    frame: FrameType | None = sys._getframe()
    while frame and is_ours(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def user_location() -> str | None:
    """The line outside this package that is calling it."""
    frame = user_frame()
    return place(frame.f_code.co_filename, frame.f_lineno) if frame else None


def user_stack() -> tuple[str, ...]:
    """That line, and if it is an installed package's, the first one outside such packages."""
    frame = first = user_frame()
    while frame and (is_installed(frame.f_code.co_filename) or is_ours(frame.f_code.co_filename)):
        frame = frame.f_back
    frames = dict.fromkeys(filter(None, (first, frame)))
    return tuple(place(x.f_code.co_filename, x.f_lineno) for x in frames)


def user_depth() -> int:
    """The `stacklevel` at which the calling function's warning lands on the user's line."""
    depth, frame, user = 1, sys._getframe(1), user_frame()
    while frame.f_back and frame is not user:
        depth, frame = depth + 1, frame.f_back
    return depth
