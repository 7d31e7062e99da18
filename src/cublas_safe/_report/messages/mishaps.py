"""Words for what the simulator has seen a kernel do. A mishap is the shim's cs_mishap."""

from typing import Any

from ..._native import lib, text_of
from ..finding import Finding
from ..rules import RULES
from ..text import counted
from . import spans
from .call_faults import CallFault
from .launches import described, kernel_name
from .parameters import DYNAMIC_SIZE, beyond, parameter_label, place, variable_name, with_lines

_SPACES = {lib.CS_GLOBAL: "__device__", lib.CS_CONSTANT: "__constant__", lib.CS_SHARED: "shared"}
_CHECK_INDEX = "check the index against the array's size, and the data that it comes from"
_FOR_LINES = "its PTX has no lines; -lineinfo adds them, but not to a cubin or with -rdc"


def _array(x: CallFault) -> str:
    mishap = x.record.mishap
    size = counted(mishap.size, "byte")
    if mishap.is_dynamic:
        return f"the launch's {size} of dynamic shared memory"
    if name := text_of(mishap.variable):
        return f"{variable_name(name)}, a {_SPACES[mishap.space]} array of {size}"
    if mishap.space == lib.CS_LOCAL:
        return f"a local array of {size}"
    if mishap.space == lib.CS_PARAMETERS:
        return f"its {size} of parameters"
    at = parameter_label(x, mishap.parameter) if mishap.parameter >= 0 else f"{mishap.address:#x}"
    return f"the {size} at {at}"


def _verb(mishap: Any, side: int = 0) -> str:
    if not (mishap.first, mishap.second)[side].writes:
        return "reads"
    return "atomically writes" if mishap.is_atomic[side] else "writes"


def _of_access(x: CallFault) -> tuple[str, str]:
    mishap = x.record.mishap
    witness = mishap.first
    address = f"{witness.offset % (1 << 64):#x}"
    if mishap.kind == lib.CS_WAS_MISALIGNED:
        size = witness.bytes
        hint = f"start at a multiple of {size} bytes, or take fewer bytes at a time"
        return f"{size} bytes that are not aligned to {size} bytes", hint
    if mishap.kind == lib.CS_REACHED_HOST:
        return f"host memory at {address}", spans.COPY_TO_GPU
    if mishap.space == lib.CS_GENERIC:
        hint = "look for a pointer that is null or freed, and for an index that is far too large"
        return f"at {address}, which is in no memory that it may use", hint
    if not mishap.size and not mishap.is_dynamic:
        return f"far outside every {_SPACES.get(mishap.space, 'local')} array", _CHECK_INDEX
    where = f"{beyond(witness.offset, witness.bytes, 0, mishap.size)} {_array(x)}"
    return where, DYNAMIC_SIZE if mishap.is_dynamic else _CHECK_INDEX


def _race_hint(first: Any, second: Any) -> str:
    if list(first.block) != list(second.block):
        return (
            "blocks do not wait for each other: use an atomic, another array or a second launch, "
            "or call __threadfence() before the flag that hands the data over"
        )
    return "put __syncthreads() between the two, or __syncwarp() within a warp; or use an atomic"


def of_mishap(x: CallFault) -> Finding:
    mishap, launch = x.record.mishap, x.record.launches.each[0]
    kernel, hint = kernel_name(launch), RULES[x.rule].repair
    sides = [side for side in (mishap.first, mishap.second) if side.bytes]
    places = [place(side, mishap.file) for side in sides]
    details = []
    if x.rule == "kernel-race":
        what = f"has a race for byte {mishap.first.offset:,} of {_array(x)}"
        details = [f"{places[i]}{',' * bool(sides[i].line)} {_verb(mishap, i)} it" for i in (1, 0)]
        hint = _race_hint(*sides)
    elif x.rule == "divergent-barrier":
        what = "has threads that wait at different barriers"
        if len(sides) == 1:
            what = "has a barrier that waits for more threads than come to it"
        details = [
            f"{at}{',' * bool(side.line)} waits for {'its warp' if in_warp else 'its block'}"
            for at, side, in_warp in zip(places, sides, mishap.is_in_warp, strict=False)
        ]
        if any(mishap.is_in_warp):
            hint = "name in the mask only the threads that come to that shuffle, vote or __syncwarp"
    elif x.rule == "kernel-timeout":
        what = f"was ended after {x.fault.timeout:g} seconds: {places[0]}"
        hint = "look for an endless loop; the simulator is slow, so a right kernel may need longer"
    else:
        where, hint = _of_access(x)
        what = f"{_verb(mishap)} {where}: {places[0]}"
    details += [described(launch), *[_FOR_LINES] * (not text_of(mishap.file))]
    return with_lines(x.finding(kernel, f"{kernel} {what}", hint, *details), mishap.file, *sides)
