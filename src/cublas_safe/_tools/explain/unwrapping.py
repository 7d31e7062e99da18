"""Joins the lines that a terminal or a mail program broke."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .decoding import clipped
from .prefixes import MARKER

_NARROWEST, _WIDEST = 40, 300
_USUAL_WIDTHS = (72, 80, 100, 120, 132)
_START = re.compile(rf'{MARKER}|(?:  )?File "|Traceback \(most')
_CUDA_WORD = re.compile(r"CUDA|cuda|CUBLAS|cublas")
_WHOLE = re.compile(
    r"(?:[.):\]=]|\d|bytes|time|errors?|bounds|aligned|source|destination|allocations?|instead"
    r"|SANITIZER|MEMCHECK|toolkit|replacement|successfully|warp|block|call| in \S++)$"
)
_SPACE_IS_DUE = re.compile(r"(?:\]|\+0x[0-9a-f]++)(?: in\n\S|\nin )| call to\n\S")
_NUMBERS = re.compile(r"\d+")
_DIGITS = str.maketrans("123456789", "000000000")


class _Wrap(NamedTuple):
    width: int
    at_spaces: bool


def _looks_cut(line: str) -> bool:
    if "Program hit " in line and " call to " not in line:
        return True
    if MARKER in line:
        return not _WHOLE.search(line.rstrip()[-200:])
    return 'File "' in line and '", line ' not in line


def _measure(lines: list[str], earlier: _Wrap | None) -> _Wrap | None:
    """Only the log's own lines show the width, since the prose around a paste is not wrapped."""
    widest = max((len(line) for line in lines if MARKER in line), default=0)
    if widest > _WIDEST:
        return None
    others = (line for line in lines if MARKER not in line)
    widest = max([widest, *(len(line) for line in others if 'File "' in line)])
    cut = [
        len(line)
        for line, following in itertools.pairwise(lines)
        if MARKER not in following and _looks_cut(line) and not _START.search(following)
    ]
    if earlier and widest <= earlier.width:
        return earlier
    if cut and _NARROWEST <= widest <= _WIDEST:
        return _Wrap(widest, at_spaces=sum(n >= widest - 1 for n in cut) < 0.8 * len(cut))
    longest = max(map(len, lines), default=0)
    full = {line for line in lines if len(line) == longest}
    ours = any(MARKER in line or _CUDA_WORD.search(line) for line in full)
    if not (ours and _NARROWEST <= longest <= _WIDEST):
        return None
    # Lines that differ only in their numbers, such as each thread's assertion, are one line.
    shapes = {_NUMBERS.sub("", line) for line in full if MARKER not in line}
    return _Wrap(longest, at_spaces=False) if longest in _USUAL_WIDTHS or len(shapes) > 2 else None


def _glue(wrap: _Wrap, previous: str, rest: str) -> str | None:
    """What the break between two lines replaced, or None if it is a true line end."""
    if len(previous) > wrap.width:
        return None
    if _SPACE_IS_DUE.search(f"{previous[-20:]}\n{rest[:3]}"):
        return " "
    # A list that breaks early was wrapped at spaces, though long words may have hidden that.
    in_a_list = previous.endswith(",") and len(previous) < wrap.width
    if not (wrap.at_spaces or in_a_list):  # a terminal drops a space in the last column
        return {wrap.width: "", wrap.width - 1: " "}.get(len(previous))
    first, last = rest.partition(" ")[0], previous.rpartition(" ")[2]
    if len(previous) + len(first) < wrap.width:
        return None
    if len(previous) < _NARROWEST and not _looks_cut(previous) and MARKER in previous:
        return None  # a banner or a summary, before output that starts with a long path
    one_word = len(previous) == wrap.width and len(last + first) > wrap.width
    return "" if one_word or not last else " "


def _prefix(start: re.Match[str]) -> str:
    """The quotation marks or timestamp that a continuation may repeat, with every digit as 0."""
    return start.string[: start.start()].translate(_DIGITS)


def unwrapped(batches: Iterable[list[str]]) -> Iterator[list[str]]:
    """The same batches with whole lines. A batch's last line waits for its continuation."""
    wrap: _Wrap | None = None
    held: list[str] = []
    previous = prefix = ""
    for lines in batches:
        wrap, whole = _measure(lines, wrap), held
        if wrap is None:
            whole += lines
            previous = ""
        else:
            if not previous and (start := next(filter(None, map(_START.search, lines)), None)):
                prefix = _prefix(start)
            for line in lines:
                if start := _START.search(line):
                    prefix = _prefix(start)
                    whole.append(line)
                else:
                    quoted = line[: len(prefix)].translate(_DIGITS) == prefix
                    rest = line[len(prefix) :] if quoted else line
                    glue = _glue(wrap, previous, rest) if previous else None
                    whole.append(line if glue is None else clipped(whole.pop() + glue + rest))
                previous = line
        held = whole[-1:]
        yield whole[:-1]
    yield held
