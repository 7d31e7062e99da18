"""Tells from the running code whether it throws away the status that a call returns."""

import dis
import functools
from collections.abc import Sequence
from types import CodeType, FrameType
from typing import Literal

from .._report.text import is_ours
from .results import is_standard_library

_BETWEEN = ("EXTENDED_ARG", "NOP", "UNPACK_SEQUENCE")
"""cuda.bindings returns a tuple, which begins with the status."""
_STORES = ("STORE_FAST", "STORE_NAME")
_Fate = Literal["dropped", "returned", "used"]


def is_result_dropped(frame: FrameType | None) -> bool:
    """For the call that this frame is making. If the frame returns it, its caller decides."""
    callee = None
    while frame and not is_standard_library(frame):
        code = frame.f_code
        if not is_ours(code.co_filename):
            names = frame.f_globals
            is_script = names.get("__name__") == "__main__" and "__file__" in names
            fate = _fate(code, frame.f_lasti, callee, is_script and code.co_name == "<module>")
            if fate != "returned":
                return fate == "dropped"
            callee = code.co_name
        frame = frame.f_back
    return False


@functools.lru_cache(maxsize=1024)
def _fate(code: CodeType, offset: int, callee: str | None, is_script: bool) -> _Fate:
    instructions = list(dis.get_instructions(code))
    end = sum(x.offset <= offset for x in instructions)
    end += instructions[end - 1].opname == "PRECALL"
    if callee and callee != _name_called(instructions[:end]):  # such a function as map has it
        return "used"
    after, *rest = [x for x in instructions[end:] if x.opname not in _BETWEEN] or instructions
    if after.opname.startswith(_STORES):
        name = _names(after)[0]
        is_private = is_script or after.opname != "STORE_NAME" or name == "_"
        is_unread = is_private and not _is_loaded(name, code)
        return "dropped" if is_unread or _is_overwritten(name, code, [after, *rest]) else "used"
    if after.opname == "RETURN_VALUE":
        return "returned"
    return "dropped" if after.opname == "POP_TOP" else "used"


def _name_called(up_to_call: Sequence[dis.Instruction]) -> object:
    """Going back from the call, the stack comes into balance only at what is called."""
    values, name = 0, None
    for x in reversed(up_to_call) if up_to_call[-1].opname.startswith("CALL") else ():
        values += dis.stack_effect(x.opcode, x.arg, jump=False)
        if x.opname.startswith("LOAD") and values >= 0:
            return name or x.argval
        if x.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            name = name or x.argval
        elif x.opname != "PUSH_NULL":
            name = None
    return None


def _names(x: dis.Instruction) -> tuple[object, ...]:
    return x.argval if isinstance(x.argval, tuple) else (x.argval,)


def _loads(x: dis.Instruction, name: object) -> bool:
    is_load = "LOAD" in x.opname and x.opname != "LOAD_CONST"
    return is_load and any(y in (name, "locals", "vars", "globals") for y in _names(x))


def _is_loaded(name: object, code: CodeType) -> bool:
    return any(_loads(x, name) for x in dis.get_instructions(code)) or _is_shared(name, code)


def _is_shared(name: object, code: CodeType) -> bool:
    return any(_is_loaded(name, x) for x in code.co_consts if isinstance(x, CodeType))


def _is_overwritten(name: object, code: CodeType, from_store: Sequence[dis.Instruction]) -> bool:
    if from_store[0].opname == "STORE_NAME" and _is_shared(name, code):
        return False
    for index, x in enumerate(from_store):
        if _loads(x, name) or x.opcode in dis.hasjrel or x.opname.startswith(("RETURN", "RAISE")):
            return False
        if index and x.opname.startswith(_STORES) and name in _names(x):
            return True
    return False
