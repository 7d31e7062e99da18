"""What the messages about a cuFFT execution say of its plan."""

from dataclasses import replace

from ..._contracts.cufft import CUFFT
from ..._contracts.elements import ELEMENT_OF_CODE
from ..finding import Finding
from .call_faults import CallFault
from .workspaces import room_of

_KEEP = "keep the array for as long as the plan is used: cufftSetWorkArea takes only its address"
_EXTENT = (
    "size it as the plan says: a complex number takes two reals, and the complex side of a real "
    "transform has n // 2 + 1 numbers in its last axis"
)
_PADDING = "a real transform in place needs each row padded to 2 * (n // 2 + 1) reals"


def of_plan(x: CallFault) -> Finding | None:
    """For the faults that lie in the plan itself, or in the size and life of its work area."""
    if x.routine.library is not CUFFT or x.name != "plan":
        return None
    routine, fault = x.routine.name, x.fault
    if fault.rule == "wrong-dtype":
        takes, gives = (ELEMENT_OF_CODE[code].dtype for code in (fault.type, fault.least))
        message = f"plan was made to turn {takes} into {gives}, which {routine} does not"
        hint = "make a plan for each kind of transform, and call the routine of that kind"
        return Finding(fault.rule, routine, x.name, message, hint)
    if fault.rule == "short-workspace":
        has = "ends too soon" if (room := room_of(x)) is None else f"has room for {room:,} bytes"
        predicate = f"{has}, but the plan asks for {x.span.high:,} bytes"
        hint = "allocate as many bytes as cufftGetSize gives for this plan"
        return x.span.finding(fault.rule, routine, predicate, hint, *x.history)
    if fault.rule == "use-after-free" and not fault.array:
        predicate = "was in an array that has been freed, and another array now has its memory"
        return x.span.finding(fault.rule, routine, predicate, _KEEP)
    return None


def explained(x: CallFault, finding: Finding) -> Finding:
    """With a hint in cuFFT's terms, where the usual one would speak of matrices."""
    if x.routine.library is not CUFFT:
        return finding
    if x.fault.attribute is not None and finding.rule in ("use-after-free", "invalid-pointer"):
        return replace(finding, hint=_KEEP)
    if finding.rule == "wrong-layout":
        return replace(finding, hint="pass a contiguous copy, or give the plan the array's strides")
    if finding.rule != "out-of-bounds":
        return finding
    _, source, result, *_ = x.values.values()
    takes_direction = "direction" in x.values
    return replace(finding, hint=_PADDING if source == result and not takes_direction else _EXTENT)
