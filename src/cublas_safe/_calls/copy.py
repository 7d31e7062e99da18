"""The checked byte copy."""

import operator
from collections.abc import Hashable, Iterator
from typing import Any

from .._arrays.libraries import note_written
from .._arrays.operand import Operand
from .._arrays.quick_read import places_of, quick_read
from .._arrays.read import read
from .._cache import remember
from .._native import ffi, lib
from .._native.loader import start_driver
from .._native.status import check_status
from .._report.errors import refusal, refuse_if_any
from .._report.finding import Finding
from .._report.messages import elements, own_calls
from .refusals import beyond_limits, last_refusal, span_of
from .streams import borrowing, choose_stream, given_stream, lenders_among

_SIDES = {"d": lib.CS_ON_DEVICE, "h": lib.CS_ON_HOST}
_plans: dict[Hashable, Any] = {}
"""The cs_copy_plan of each copy that has passed. The shim still checks the memory of a repeat."""


def memcpy(
    dst: Any,
    src: Any,
    nbytes: int | None = None,
    *,
    direction: str | None = None,
    stream: Any = None,
) -> None:
    """Copy `nbytes` from src to dst; by default, all of two equally large arrays.

    The direction comes from the pointers; a stated one ("h2d", "d2h", "d2d", "h2h") is verified.
    A copy that involves host memory is complete on return, unless `stream` is given.
    """
    if direction is not None and direction not in own_calls.DIRECTIONS:
        raise refusal(own_calls.BAD_DIRECTION("memcpy", "direction", direction=direction))
    layouts, ends, kept = quick_read(dst, src)
    nbytes = None if nbytes is None else operator.index(nbytes)
    # The first copy in a stream has to start the driver, even if both of its ends are host memory.
    key = (layouts, nbytes, direction, stream is None)
    plan = _plans.get(key)
    if plan and not (kept and lenders_among(kept)):
        status = lib.cs_memcpy(plan, ends, 0 if stream is None else given_stream("memcpy", stream))
    else:
        target, source = read(dst, "dst"), read(src, "src")
        plan = plan or _plan(target, source, nbytes, direction)
        status = _copy_slowly(plan, (target, source), stream)
        if layouts and not status:
            remember(_plans, key, plan)
    if status == lib.CS_REFUSED:
        raise last_refusal("memcpy", {"dst": dst, "src": src}, direction or "")
    if status:
        check_status(status, "memcpy")
    note_written(dst)


def _plan(target: Operand, source: Operand, nbytes: int | None, direction: str | None) -> Any:
    size = _size(target, source, nbytes)
    refuse_if_any(_scrambling(target, source))
    ends = (("dst", target, size, True), ("src", source, size, False))
    refuse_if_any(beyond_limits("memcpy", *end) for end in ends)
    if nbytes is None and target.nbytes not in (None, size):
        facts = (str(span_of(*end)) for end in ends)
        raise refusal(own_calls.LARGER_DST("memcpy", "dst", *facts, dst=target.nbytes, src=size))
    sides = (_SIDES[direction[2]], _SIDES[direction[0]]) if direction else (lib.CS_ANYWHERE,) * 2
    return ffi.new("cs_copy_plan *", (size, sides, (bool(target.bounds), bool(source.bounds))))


def _copy_slowly(plan: Any, operands: tuple[Operand, Operand], stream: object) -> int:
    """It starts the driver if need be, and asks DLPack's producers to order their work."""
    queue, ends = choose_stream("memcpy", stream, operands), places_of(operands)
    given = 0 if stream is None else queue
    if given:
        start_driver("memcpy")
    device = lib.cs_memcpy_device(plan, ends, given)
    if device == lib.CS_REFUSED:
        return int(device)
    if device == lib.CS_NEEDS_NO_GPU:
        return int(lib.cs_memcpy(plan, ends, given))
    start_driver("memcpy")
    return borrowing("memcpy", device, queue, operands, lib.cs_memcpy, plan, ends, given)


def _size(target: Operand, source: Operand, nbytes: int | None) -> int:
    size = source.nbytes if nbytes is None else nbytes
    size = target.nbytes if size is None else size
    if size is None:
        raise ValueError("memcpy needs nbytes when both ends are bare pointers")
    if size < 0:
        raise refusal(own_calls.NEGATIVE_NBYTES("memcpy", "nbytes", nbytes=size))
    return size


def _is_storage(x: Operand) -> bool:
    """Bare pointers and flat byte arrays have no elements that could be scrambled."""
    return x.dtype is None or (len(x.shape) <= 1 and x.dtype.name in ("uint8", "int8", "|S1"))


def _scrambling(target: Operand, source: Operand) -> Iterator[Finding]:
    """Why a copy of the bytes would not be a copy of the elements."""
    facts = own_calls.with_strides("dst", target), own_calls.with_strides("src", source)
    for name, x in (("dst", target), ("src", source)):
        if not x.dense:
            yield own_calls.NOT_CONTIGUOUS("memcpy", name, *facts)
        if x.conjugated or x.negated:
            yield elements.lazy_view("memcpy", name, *facts)
        if x.dtype and x.dtype.holds_objects:
            yield elements.python_objects("memcpy", name, *facts)
    if target.tracks_gradient:
        yield elements.needs_gradient("memcpy", "dst", *facts)
    if _is_storage(target) or _is_storage(source):
        return
    if target.dtype != source.dtype:
        yield own_calls.UNEQUAL_DTYPES("memcpy", "dst", *facts, dst=target, src=source)
    elif target.dense and source.dense and not _same_order(target, source):
        yield own_calls.UNEQUAL_ORDERS("memcpy", "dst", *facts)


def _same_order(target: Operand, source: Operand) -> bool:
    ours, theirs = (
        [axis for axis in zip(x.shape, x.strides, strict=True) if axis[0] != 1]
        for x in (target, source)
    )
    if target.c_contiguous and source.c_contiguous:
        # Flat arrays, and whole leading rows, line up; (2, 3) and (3, 2) do not.
        rows = [x.shape[1:] for x in (target, source)]
        return min(len(ours), len(theirs)) <= 1 or ours == theirs or rows[0] == rows[1]
    return ours == theirs
