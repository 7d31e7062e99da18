"""Writes the message for a workspace that is smaller than its routine's size query asks for."""

from ..finding import Finding
from .call_faults import CallFault


def room_of(x: CallFault) -> int | None:
    """The bytes from the workspace's address to the end of its array or allocation."""
    if x.fault.array:
        return x.fault.array.high
    return x.span.allocation[1] if x.span.allocation else None


def of_shortfall(x: CallFault) -> Finding:
    size, itemsize, needed = str(x.routine.family.data[x.name].workspace), x.fault.itemsize, x.span
    count, room, stated = needed.high // itemsize, room_of(x), x.values.get(size)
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
    details = filter(None, (x.numbers, *x.history))
    return needed.finding("short-workspace", x.routine.name, predicate, hint, *details)
