"""Chooses the stream for a call, and orders it with the streams of the operands' owners."""

import contextlib
import ctypes
import os
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._findings.errors import refusal
from .._findings.finding import Finding
from .._findings.text import a_type
from .._native import ffi, lib
from .._native.status import check_status
from .._operands.operand import DEFAULT_STREAM, Operand

_PER_THREAD_STREAM = 2

_borrowed: deque[tuple[int, list[object]]] = deque()
"""Arrays whose owners cannot see our stream, held until the event beside them completes."""
_returning = threading.Lock()
os.register_at_fork(after_in_child=_borrowed.clear)


def _handle_of(stream: Any) -> int:
    if isinstance(stream, (int, np.integer)) and not isinstance(stream, bool):
        return int(stream)
    if isinstance(stream, ctypes.c_void_p):
        return stream.value or 0
    if isinstance(stream, ffi.CData):
        return int(ffi.cast("uintptr_t", stream))
    if (protocol := getattr(stream, "__cuda_stream__", None)) is not None:
        return int((protocol() if callable(protocol) else protocol)[1])
    for attribute in ("cuda_stream", "ptr", "handle"):  # torch, CuPy, Numba
        if hasattr(stream, attribute):
            return _handle_of(getattr(stream, attribute))
    if type(stream).__name__ in ("CUstream", "cudaStream_t"):
        return int(stream)
    raise TypeError(f"stream is {a_type(stream)}, not a CUDA stream or its address")


def is_same_stream(stream: object, handle: int) -> bool:
    return (_handle_of(stream) or DEFAULT_STREAM) == (handle or DEFAULT_STREAM)


def choose_stream(routine: str, stream: object, operands: Sequence[Operand]) -> int:
    """The stream given, or else the first operand's that is not the default one."""
    named = [x.stream for x in operands if x.stream not in (None, DEFAULT_STREAM)]
    if stream is not None:
        named.insert(0, _handle_of(stream) or DEFAULT_STREAM)
    for handle in filter(None, named):
        if not 0 < handle < 1 << 64 or (
            handle > _PER_THREAD_STREAM and not lib.cs_readable(handle)
        ):
            message = f"stream {handle:#x} is not the address of a CUDA stream"
            hint = "pass the stream object itself; a ctypes binding may have truncated its address"
            raise refusal(Finding("invalid-handle", routine, "stream", message, hint))
    return (named and named[0]) or DEFAULT_STREAM


def stream_device(stream: int) -> int | None:
    device = lib.cs_stream_device(stream) if stream > _PER_THREAD_STREAM else -1
    return device if device >= 0 else None


@contextlib.contextmanager
def ordered(
    routine: str, device: int, stream: int, operands: Sequence[tuple[Operand, int | None]]
) -> Iterator[None]:
    """Work queued in the block runs after the owners' earlier work and before their later work.

    Each operand comes with its device, if it has one. The host never waits.
    """
    others = {(device if on is None else on, x.stream) for x, on in operands if x.stream}
    others.discard((device, stream))
    unseen = [x for x, _ in operands if x.order_before]
    if (others or unseen) and lib.cs_stream_capturing(device, stream):
        # A graph may depend only on work inside its own capture.
        others, unseen = {other for other in others if lib.cs_stream_capturing(*other)}, []
    for other in others:
        check_status(lib.cs_stream_follow(device, stream, *other), routine)
    exports = [x.order_before(stream) for x in unseen if x.order_before]
    yield
    for other in others:
        check_status(lib.cs_stream_follow(*other, device, stream), routine)
    if unseen:
        event = ffi.new("uint64_t *")
        check_status(lib.cs_stream_mark(device, stream, event), routine)
        _borrowed.append((event[0], [*unseen, *exports]))
    _return_finished()


def _return_finished() -> None:
    if _borrowed and _returning.acquire(blocking=False):
        try:
            while _borrowed and lib.cs_event_retire(_borrowed[0][0]):
                _borrowed.popleft()
        finally:
            _returning.release()
