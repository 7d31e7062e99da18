"""Runs the shim's span check on an operand, and gives the finding for its verdict."""

from typing import Any

from .._native import ffi, lib
from .._native.pointers import pointer_info
from .._report.finding import Finding
from .._report.messages import context, spans
from .._report.messages.spans import Span
from .._report.pointer import Kind
from .._report.rules import VERDICTS
from .classify import locate
from .operand import DEFAULT_STREAM, Operand

_LARGEST = (1 << 63) - 1
ON_DEVICE, ON_HOST, ANYWHERE = lib.CS_ON_DEVICE, lib.CS_ON_HOST, lib.CS_ANYWHERE


def _reach(operand: Operand, nbytes: int | None) -> tuple[int, int]:
    return (operand.bounds or (0, 1)) if nbytes is None else (0, nbytes)


def _region(address: int, low: int, high: int) -> Any:
    region = ffi.new("cs_region *", (address % (1 << 64), min(high, _LARGEST), (1, 1)))
    # A reversed view starts below its address: one more "column", stepping backwards, covers it.
    if low < 0:
        region.count[0], region.step[0] = 2, max(low, -_LARGEST)
    return region


def demand_on(
    array: Operand,
    side: int,
    *,
    nbytes: int | None = None,
    alignment: int = 1,
    writes: bool = False,
) -> tuple[object, ...]:
    """The shim's cs_demand: what is left of check_span for an array like one that has passed it."""
    return _region(0, *_reach(array, nbytes))[0], side, alignment, writes


def check_span(
    routine: str,
    name: str,
    operand: Operand,
    side: int,
    *,
    nbytes: int | None = None,
    alignment: int = 1,
    writes: bool = False,
    stream: int | None = None,
) -> tuple[Span, Finding | None]:
    """Check the first `nbytes` of an operand, or else all of it."""
    limits, (low, high) = operand.bounds, _reach(operand, nbytes)
    region = _region(operand.address, low, high)
    found = ffi.new("cs_pointer *")
    stream = stream or operand.stream or DEFAULT_STREAM
    side = lib.cs_device_side() if side == ON_DEVICE else side
    verdict = lib.cs_check_span(region, side, alignment, stream, found)
    pointer = pointer_info(found)
    if verdict == lib.CS_INVALID_POINTER and (pointer := locate(operand)).kind is Kind.UNKNOWN:
        verdict = lib.CS_UNDECIDED
    span = Span(name, pointer, low, high, operand.itemsize, writes, str(operand))
    if verdict > lib.CS_UNDECIDED:
        return span, spans.of_rule(VERDICTS[verdict], routine, span, alignment)
    if verdict == lib.CS_UNDECIDED and lib.cs_forked():
        return span, context.forked(routine)
    if not limits and high > 0 and (room := lib.cs_room_in_array(found)) >= 0:
        limits = (0, room)
    if limits and high > limits[1]:
        return span, spans.out_of_bounds(routine, span, limits)
    if writes and (operand.readonly or lib.cs_write_protected(region, found)):
        return span, spans.read_only(routine, span)
    return span, None
