"""The checked byte copy."""

import ctypes
import operator
from collections.abc import Hashable, Iterator
from typing import Any

from .._arrays.libraries import note_written
from .._arrays.operand import Operand
from .._arrays.quick_read import places_of, quick_read
from .._arrays.read import read
from .._arrays.span import ANYWHERE, block, check_span
from .._cache import remember
from .._native import lib
from .._native.devices import current_device
from .._native.loader import start_driver
from .._native.status import check_status
from .._report.errors import refusal, refuse_if_any
from .._report.finding import Finding
from .._report.messages import elements, spans
from .._report.messages.spans import Span
from .._report.pointer import Kind
from .streams import borrowing, choose_stream, given_stream, lenders_among, stream_device

_DIRECTIONS = ("h2d", "d2h", "d2d", "h2h")
_SIDES = {Kind.DEVICE: "d", Kind.HOST: "h", Kind.PINNED: "h"}
_sizes: dict[Hashable, int] = {}
"""Of the copies that passed every check. Of one like them, only the memory is checked again."""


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
    if direction is not None and direction not in _DIRECTIONS:
        message = f"direction is {direction!r}"
        hint = f"use one of {', '.join(_DIRECTIONS)}, or omit it"
        raise refusal(Finding("copy-direction", "memcpy", "direction", message, hint))
    layouts, ends, kept = quick_read(dst, src)
    nbytes = None if nbytes is None else operator.index(nbytes)
    size = _sizes.get((layouts, nbytes))
    if size is not None and not direction and not (kept and lenders_among(kept)):
        queue = 0 if stream is None else given_stream("memcpy", stream)
        if (status := lib.cs_checked_copy(ends, size, queue)) != lib.CS_REFUSED:
            check_status(status, "memcpy")
            note_written(dst)
            return
    target, source = read(dst, "dst"), read(src, "src")
    if size is None:
        size = _size(target, source, nbytes)
        refuse_if_any(_scrambling(target, source))
    _check_and_copy(target, source, size, nbytes is None, direction, stream)
    note_written(dst)
    if layouts:
        remember(_sizes, (layouts, nbytes), size)


def _check_and_copy(
    target: Operand, source: Operand, size: int, whole: bool, direction: str | None, stream: object
) -> None:
    queue = choose_stream("memcpy", stream, (target, source))
    to, dst_fault = check_span(
        "memcpy", "dst", target, ANYWHERE, nbytes=size, writes=True, stream=queue
    )
    fro, src_fault = check_span("memcpy", "src", source, ANYWHERE, nbytes=size, stream=queue)
    refuse_if_any((dst_fault, src_fault))
    if whole and target.nbytes not in (None, size):
        message = f"has {target.nbytes:,} bytes, but src has {size:,}"
        hint = "pass nbytes to fill only the start of dst"
        raise refusal(to.finding("bad-dimension", "memcpy", message, hint, fro))
    if direction:
        refuse_if_any(_mislabelled(direction, to, fro))
    if lib.cs_check_overlap(block(target.address, size), block(source.address, size)):
        raise refusal(spans.overlapping("memcpy", to, fro))
    if size:
        _copy((target, to), (source, fro), size, queue, stream_given=stream is not None)


def _size(target: Operand, source: Operand, nbytes: int | None) -> int:
    size = source.nbytes if nbytes is None else nbytes
    size = target.nbytes if size is None else size
    if size is None:
        raise ValueError("memcpy needs nbytes when both ends are bare pointers")
    if size < 0:
        hint = "a size that wrapped around a 32-bit integer looks like this"
        raise refusal(Finding("bad-dimension", "memcpy", "nbytes", f"nbytes is {size}", hint))
    return size


def _is_storage(x: Operand) -> bool:
    """Bare pointers and flat byte arrays have no elements that could be scrambled."""
    return x.dtype is None or (len(x.shape) <= 1 and x.dtype.name in ("uint8", "int8", "|S1"))


def _scrambling(target: Operand, source: Operand) -> Iterator[Finding]:
    """Why a copy of the bytes would not be a copy of the elements."""
    facts = tuple(
        f"{name} is {x}" + (f" with byte strides {x.strides}" if x.dtype else "")
        for name, x in (("dst", target), ("src", source))
    )

    def fault(rule: str, name: str, message: str, hint: str) -> Finding:
        return Finding(rule, "memcpy", name, message, hint, details=facts)

    for name, x in (("dst", target), ("src", source)):
        if not x.dense:
            hint = "make a contiguous copy first; to_device and to_host take any strides"
            yield fault("wrong-layout", name, f"{name} is not one contiguous block", hint)
        if x.conjugated or x.negated:
            yield elements.lazy_view("memcpy", name, *facts)
        if x.dtype and x.dtype.holds_objects:
            yield elements.python_objects("memcpy", name, *facts)
    if target.tracks_gradient:
        yield elements.needs_gradient("memcpy", "dst", "x.copy_()", *facts)
    if _is_storage(target) or _is_storage(source):
        return
    if target.dtype != source.dtype:
        message = f"dst is {target.dtype}, but src is {source.dtype}"
        hint = "convert first, or pass a flat uint8 view to copy raw bytes"
        yield fault("wrong-dtype", "dst", message, hint)
    elif target.dense and source.dense and not _same_order(target, source):
        message = "dst orders its elements differently from src, so a byte copy would scramble them"
        yield fault("wrong-layout", "dst", message, "give both the same shape and memory order")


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


def _mislabelled(direction: str, to: Span, fro: Span) -> Iterator[Finding]:
    ends = ((fro, direction[0]), (to, direction[2]))
    actual = "2".join(_SIDES.get(span.pointer.kind, stated) for span, stated in ends)
    for span, stated in reversed(ends):
        if _SIDES.get(span.pointer.kind, stated) != stated:
            yield spans.wrong_direction("memcpy", span, direction, actual)


def _copy(
    dst: tuple[Operand, Span], src: tuple[Operand, Span], size: int, queue: int, stream_given: bool
) -> None:
    operands, on = (dst[0], src[0]), [span.pointer.device for _, span in (dst, src)]
    kinds = {span.pointer.kind for _, span in (dst, src)}
    if kinds == {Kind.HOST} and not stream_given:
        ctypes.memmove(dst[0].address, src[0].address, size)
        return
    start_driver("memcpy")
    devices = (stream_device(queue), *on, current_device())
    device = next(device for device in devices if device is not None)
    wait = not stream_given and kinds != {Kind.DEVICE}
    with borrowing("memcpy", device, queue, lenders_among(operands)):
        status = lib.cs_copy(device, queue, places_of(operands, on), size, 1, 0, wait, True)
        check_status(status, "memcpy")
