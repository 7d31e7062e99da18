"""Follows a traceback of Python, IPython or pytest, for the user's frame and the routine."""

import re

from .frames import python_frame
from .messages import EXCEPTION, routine_in
from .routines import bound_routine

_FRAMES = (
    re.compile(r'File "([^"]{1,500}+)", line (\d{1,9}+)(?:, in (\S{1,100}+))?'),
    re.compile(r"(?<!\S)([^\s:]{1,500}+)(?<=\.py):(\d{1,9}+): (?:in (\S{1,100}+)$|$)"),  # pytest
    # IPython
    re.compile(r"File ((?:[A-Za-z]:)?[^:]{1,500}+):(\d{1,9}+)(?:, in ([^\s(]{1,100}+)|$)"),
    re.compile(r"(Cell In ?\[\d{1,9}+\]), \[?line (\d{1,9}+)(?:\]\S*+)?(?:, in ([^\s(]{1,100}+))?"),
    # Before IPython 8.5, only the arrow in the source below gives the line.
    re.compile(
        r"(?<!\S)(Input In \[\d{1,9}+\]|<ipython-input-[\w-]{1,40}+>|\S{1,500}?\.pyx?),? ()in "
        r"(?:<[^>]{1,40}+>|([\w.]{1,100}+)(?=\())(?:\(.*\))?$"
    ),
)
_MAYBE_A_FRAME = re.compile(r"File |\.py|In ?\[|<ipython")
_NUMBERED_SOURCE = re.compile(r"(?:(-*+>) ?| {2,}+)\[?(\d{1,9}+)(?:[ \]]|$)")
_BINDING = re.compile(
    r"(?:cupy|nvmath)[\w.]*?\.(runtime|driver|cu(?:blas|solver|fft|rand|sparse|dnn)\w*+|nccl)"
    r"\.([A-Za-z][\w.]*+)"
)


class Traceback:
    """What is known so far of the traceback that a process is printing."""

    def __init__(self) -> None:
        self.user: str | None = None
        self.routine: str | None = None
        self.column: int | None = None
        """Where the latest frame began in its line, after any label."""
        self._without_line: tuple[str, str | None] | None = None

    def read_frame(self, line: str) -> bool:
        """Whether the line is a frame and nothing more."""
        if not _MAYBE_A_FRAME.search(line):
            return False
        if not (found := next(filter(None, (x.search(line) for x in _FRAMES)), None)):
            return False
        path, number, function = found.groups()
        self.column, self._without_line = found.start(), None if number else (path, function)
        if number:
            self.user = python_frame(path, number, function) or self.user
        bound = _BINDING.fullmatch(function or "")
        if not (bound and bound[2].startswith("check_")):  # which only raises the error
            self.routine = bound_routine(bound[1], bound[2]) if bound else None
        # A frame that fills its row looks wrapped, and gets the error joined to it.
        return not EXCEPTION.search(line, found.start(2))

    def is_source(self, line: str) -> bool:
        """Whether the line shows the latest frame's source code, which reports nothing."""
        if self.column is None:
            return False
        if _NUMBERED_SOURCE.match(line, self.column):
            return True
        return line.startswith("  ", self.column) and not EXCEPTION.search(line)

    def read_source(self, line: str) -> None:
        if numbered := _NUMBERED_SOURCE.match(line, self.column or 0):
            if not numbered[1]:  # IPython shows the lines around the failing one too
                return
            if self._without_line:
                path, function = self._without_line
                self.user = python_frame(path, numbered[2], function) or self.user
        self.routine = routine_in(line) or self.routine
