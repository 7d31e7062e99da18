"""Words for a call's routine, and for the place that it came from."""

import os
import re
from typing import Any

from .._findings.names import short_name
from .._findings.text import is_ours, place
from .._native import ffi, lib

_FRAME = re.compile(r'^  File "(.*)", line (\d+) in ', re.MULTILINE)
_ESCAPE = re.compile(r"\\(?:x([0-9a-f]{2})|u([0-9a-f]{4})|U([0-9a-f]{8}))")
_BRIDGES = re.compile(
    r"(^|/)(libffi|_ctypes|_cffi_backend|libcudart)[^/]*$"
    r"|/(cuda/bindings|nvmath/bindings|cupy_backends)/"
)
"""They only pass on somebody else's call."""


def routine_name(number: int) -> str:
    return str(ffi.string(lib.cs_routine_name(number)).decode())


def library_of(site: Any) -> str:
    return os.fsdecode(ffi.string(site.library))


def native_caller(site: Any) -> str | None:
    """None when Python called the routine itself, or through a mere binding."""
    path, symbol = library_of(site), ffi.string(site.symbol)
    if not path or _BRIDGES.search(path):
        return None
    library = os.path.basename(path)
    return f"{short_name(symbol.decode(errors='replace'))}() in {library}" if symbol else library


def python_line(site: Any) -> str | None:
    """The innermost line of the user's own code, or failing that, of an installed package."""
    frames = [
        (_ESCAPE.sub(lambda digits: chr(int(digits[digits.lastindex or 0], 16)), path), int(line))
        for path, line in _FRAME.findall(ffi.string(site.stack).decode(errors="replace"))
    ]
    frames = [frame for frame in frames if not is_ours(frame[0])]
    frames.sort(key=lambda frame: "-packages/" in frame[0])
    return place(*frames[0]) if frames else None


def describe_site(site: Any) -> str | None:
    return ", from ".join(filter(None, (native_caller(site), python_line(site)))) or None
