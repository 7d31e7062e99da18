"""Shows a line of the user's source, with carets under the call."""

import functools
import linecache
import os
import re
import unicodedata
from collections.abc import Collection, Iterator
from pathlib import Path

from .colour import Paint
from .encoding import decode
from .text import cell_files, file_and_line, printable

_LARGEST_FILE = 16 << 20
_WIDEST, _LONGEST_LINE = 140, 4096
_TOKEN = re.compile(
    r"""(?P<comment>\#.*)
    | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*'
    | (?P<name>(?:\w|\.|::|->)+) (?P<called>(?:<[^<>()]*>)? \ * (?:<<<.*?>>>\ *)? (?=\())?
    | [()]""",
    re.VERBOSE,
)
_NOT_CALLED = {"if", "while", "for", "return", "assert", "with", "in", "and", "or", "not", "else"}


@functools.lru_cache(16)
def _lines_of(file: str, changed: int) -> list[str]:
    return re.split(r"\r\n?|\n", decode(Path(file).read_bytes(), "replace"))


def source_lines(file: str) -> list[str]:
    if file in cell_files:
        return linecache.getlines(cell_files[file])
    try:
        is_readable = os.path.isfile(file) and (facts := os.stat(file)).st_size <= _LARGEST_FILE
        return _lines_of(file, facts.st_mtime_ns) if is_readable else []
    except OSError:
        return []


def _calls(code: str) -> Iterator[tuple[str, int, int, int]]:
    """The last part of each call's name, how many calls it is inside, its start and its end."""
    opened: list[re.Match[str] | None] = []
    callee = None

    def close(end: int) -> Iterator[tuple[str, int, int, int]]:
        if call := opened.pop():
            yield re.split(r"\W", call["name"])[-1], sum(map(bool, opened)), call.start(), end

    for token in _TOKEN.finditer(code):
        if token[0] == "(":
            opened.append(callee)
        elif token[0] == ")" and opened:
            yield from close(token.end())
        callee = token if token["called"] is not None and token["name"] not in _NOT_CALLED else None
    while opened:  # it goes on in the next line
        yield from close(len(code))


def _span(text: str, names: Collection[str]) -> tuple[int, int]:
    """The call with one of these names, or else the only one. Failing that, all of the code."""
    comment = next((x.start() for x in _TOKEN.finditer(text) if x["comment"]), 0)
    code = text[: comment or None].rstrip()
    calls = list(_calls(code)) if names else []
    named = [x for x in calls if any(f"{name}_".startswith(f"{x[0]}_") for name in names)]
    chosen = named or [x for x in calls if not x[1]]
    return chosen[0][2:] if len(chosen) == 1 else (0, len(code))


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))


def excerpt(place: str, names: Collection[str], style: str, paint: Paint) -> list[str]:
    """Two lines, or none if the source cannot be had. The callee may have any of `names`."""
    file, line = file_and_line(place)
    found = source_lines(file)[int(line) - 1 : int(line)] if line else []
    if not (text := "".join(found).strip()[:_LONGEST_LINE].expandtabs(4)):
        return []
    start, end = _span(text, names)
    if len(text) > _WIDEST and (cut := min(start - _WIDEST // 4, len(text) - _WIDEST)) > 3:
        text, start, end = f"...{text[cut:]}", start - cut + 3, end - cut + 3
    text = text if len(text) <= _WIDEST + 3 else f"{text[:_WIDEST]}..."
    # The bar keeps a line that starts with "::" from being escaped.
    shown, before, through = (printable(f"|{x}")[1:] for x in (text, text[:start], text[:end]))
    carets = paint(style, "^" * (_width(through) - _width(before)))
    return [
        f"{paint('aside', f'{line:>5} |')} {shown}",
        f"{paint('aside', ' ' * max(5, len(line)) + ' |')} {' ' * _width(before)}{carets}",
    ]
