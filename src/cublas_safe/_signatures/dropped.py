"""Tells from the running code whether it throws away the status that a call returns."""

import dis
import functools
from types import CodeType, FrameType
from typing import Literal

from .._report.text import is_ours
from .results import is_standard_library

_BETWEEN = ("EXTENDED_ARG", "NOP", "UNPACK_SEQUENCE")
"""cuda.bindings returns a tuple, which begins with the status."""


def is_result_dropped(frame: FrameType | None) -> bool:
    """For the call that this frame is making. If the frame returns it, its caller decides."""
    while frame and not is_standard_library(frame):
        fate = (
            "returned" if is_ours(frame.f_code.co_filename) else _fate(frame.f_code, frame.f_lasti)
        )
        if fate != "returned":
            return fate == "dropped"
        frame = frame.f_back
    return False


@functools.lru_cache(maxsize=1024)
def _fate(code: CodeType, offset: int) -> Literal["dropped", "returned", "used"]:
    instructions = list(dis.get_instructions(code))
    call = max(i for i, x in enumerate(instructions) if x.offset <= offset)
    early = instructions[call].opname == "PRECALL"
    after = next(x for x in instructions[call + 1 + early :] if x.opname not in _BETWEEN)
    if after.opname.startswith(("STORE_FAST", "STORE_NAME")):
        name = after.argval[0] if isinstance(after.argval, tuple) else after.argval
        return "used" if _is_loaded(name, code) else "dropped"
    if after.opname == "RETURN_VALUE":
        return "returned"
    return "dropped" if after.opname == "POP_TOP" else "used"


def _is_loaded(name: str, code: CodeType) -> bool:
    for x in dis.get_instructions(code):
        names = x.argval if isinstance(x.argval, tuple) else (x.argval,)
        if "LOAD" in x.opname and x.opname != "LOAD_CONST" and name in names:
            return True
    return any(_is_loaded(name, x) for x in code.co_consts if isinstance(x, CodeType))
