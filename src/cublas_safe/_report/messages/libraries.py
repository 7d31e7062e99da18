"""Words that belong to one library: cuSOLVER's workspaces, cuFFT's plans and NCCL's ranks."""

from dataclasses import replace

from ..._contracts.cufft import CUFFT
from ..._contracts.elements import ELEMENT_OF_CODE
from ..._contracts.nccl import NCCL
from ..finding import Finding
from .call_faults import CallFault

_KEEP = "keep the array for as long as the plan is used: cufftSetWorkArea takes only its address"
_EXTENT = (
    "size it as the plan says: a complex number takes two reals, and the complex side of a real "
    "transform has n // 2 + 1 numbers in its last axis"
)
_PADDING = "a real transform in place needs each row padded to 2 * (n // 2 + 1) reals"


def _room_of(x: CallFault) -> int | None:
    """The bytes from the workspace's address to the end of its array or allocation."""
    limits = x.limits or x.span.allocation
    return limits[1] if limits else None


def of_short_workspace(x: CallFault) -> Finding:
    size, itemsize, needed = str(x.data and x.data.workspace), x.access.itemsize, x.span
    count, room, stated = needed.high // itemsize, _room_of(x), x.values.get(size)
    asks = f"{count:,} bytes"
    if itemsize > 1:
        asks = f"{count:,} elements ({needed.high:,} bytes)"
    if room is not None and room < needed.high:
        has = f"has room for {room:,} bytes"
    else:
        has = f"is given with {size}={stated}"
    hint = f"call {x.routine.query} with these arguments, and pass that much"
    if itemsize > 1 and room == count:
        hint = f"{size} counts elements, not bytes: allocate {itemsize} * {size} bytes"
    elif stated is not None and stated < count:
        hint += f"; {size}={stated} may be the answer for another routine, or for other sizes"
    predicate = f"{has}, but {x.routine.query} asks for {asks}"
    return x.of_pointer(predicate, hint, x.numbers, *x.history)


def of_plan(x: CallFault) -> Finding | None:
    """For the faults that lie in the plan itself, or in the size and life of its work area."""
    if x.routine.library is not CUFFT or x.name != "plan":
        return None
    if x.rule == "wrong-dtype":
        takes, gives = (ELEMENT_OF_CODE[code].dtype for code in (x.access.type, x.fault.least))
        message = f"plan was made to turn {takes} into {gives}, which {x.routine.name} does not"
        hint = "make a plan for each kind of transform, and call the routine of that kind"
        return x.finding(x.name, message, hint)
    if x.rule == "short-workspace":
        has = "ends too soon" if (room := _room_of(x)) is None else f"has room for {room:,} bytes"
        predicate = f"{has}, but the plan asks for {x.span.high:,} bytes"
        hint = "allocate as many bytes as cufftGetSize gives for this plan"
        return x.of_pointer(predicate, hint, *x.history)
    if x.rule == "use-after-free" and not x.limits:
        predicate = "was in an array that has been freed, and another array now has its memory"
        return x.of_pointer(predicate, _KEEP)
    return None


def _nccl_hint(x: CallFault) -> str | None:
    data = x.routine.family.data
    if x.rule == "out-of-bounds":
        extent = data[x.name].rows.replace("RANKS", "the number of ranks")
        return f"{x.name} must hold {extent} elements of the datatype; the count is not in bytes"
    if x.rule != "overlap":
        return None
    for name, other in (("sendbuff", "recvbuff"), ("recvbuff", "sendbuff")):
        if data[name].in_place:
            return f"to work in place, {name} must be {other} + rank * {data[name].rows} elements"
    return "to work in place, pass the same address as sendbuff and recvbuff"


def _in_nccls_terms(x: CallFault, finding: Finding) -> Finding:
    details = finding.details
    if x.record.ranks > 1 and x.numbers not in details:
        details = (*details, x.numbers)
    return replace(finding, hint=_nccl_hint(x) or finding.hint, details=details)


def explained(x: CallFault, finding: Finding) -> Finding:
    """With a hint in NCCL's or cuFFT's terms, where the usual one would speak of matrices."""
    if x.routine.library is NCCL:
        return _in_nccls_terms(x, finding)
    if x.routine.library is not CUFFT:
        return finding
    if x.access.attribute >= 0 and finding.rule in ("use-after-free", "invalid-pointer"):
        return replace(finding, hint=_KEEP)
    if finding.rule == "wrong-layout":
        return replace(finding, hint="pass a contiguous copy, or give the plan the array's strides")
    if finding.rule != "out-of-bounds":
        return finding
    _, source, result, *_ = x.values.values()
    takes_direction = "direction" in x.values
    return replace(finding, hint=_PADDING if source == result and not takes_direction else _EXTENT)
