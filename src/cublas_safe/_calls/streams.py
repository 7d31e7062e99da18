"""Chooses the stream for a call, and orders it with the streams of the operands' owners."""

import ctypes
import os
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np

from .._arrays.classify import locate
from .._arrays.dlpack import export_to
from .._arrays.libraries import library_of
from .._arrays.operand import DEFAULT_STREAM, Operand
from .._arrays.quick_read import places_of
from .._native import ffi, lib
from .._native.devices import current_device
from .._native.status import check_status
from .._report.errors import refusal
from .._report.messages import own_calls
from .._report.pointer import Kind
from .._report.text import a_type
from .refusals import last_refusal

_PER_THREAD_STREAM = 2
_CAPTURE_FORBIDS_IT = 906
"""CUDA_ERROR_STREAM_CAPTURE_IMPLICIT: the wait was not tried, and no harm was done."""

_borrowed: deque[tuple[int, list[object]]] = deque()
"""Arrays whose owners cannot see our stream, held until the event beside them completes."""
_returning = threading.Lock()
os.register_at_fork(after_in_child=_borrowed.clear)


def _handle_of(stream: Any) -> int:
    if (protocol := getattr(stream, "__cuda_stream__", None)) is not None:
        return int((protocol() if callable(protocol) else protocol)[1])
    if isinstance(stream, (int, np.integer)) and not isinstance(stream, bool):
        return int(stream)
    if isinstance(stream, ctypes.c_void_p):
        return stream.value or 0
    if isinstance(stream, ffi.CData):
        return int(ffi.cast("uintptr_t", stream))
    for attribute in ("cuda_stream", "ptr", "handle"):  # torch, CuPy, Numba
        if hasattr(stream, attribute):
            return _handle_of(getattr(stream, attribute))
    if type(stream).__name__ in ("CUstream", "cudaStream_t"):
        return int(stream)
    raise TypeError(f"stream is {a_type(stream)}, not a CUDA stream or its address")


def given_stream(routine: str, stream: object) -> int:
    """The handle of a `stream` argument that is not None."""
    handle = _handle_of(stream) or DEFAULT_STREAM
    if not 0 < handle < 1 << 64:
        raise refusal(own_calls.NO_STREAM(routine, "stream", handle=handle))
    return handle


def choose_stream(routine: str, stream: object, operands: Sequence[Operand]) -> int:
    given = 0 if stream is None else given_stream(routine, stream)
    for x in operands:
        if x.stream and not 0 < x.stream < 1 << 64:
            raise refusal(own_calls.NO_STREAM(routine, "stream", handle=x.stream))
    if not (chosen := lib.cs_choose_stream(places_of(operands), len(operands), given)):
        raise last_refusal(routine, {})
    return int(chosen)


def asks_for_order(x: Operand) -> bool:
    """Whether the protocol that x came by leaves it to the consumer to wait for the data."""
    if library := library_of(x.keep):
        # Foreign code follows the default stream by itself, unless it goes out of its way.
        return library.interface_names_stream and x.stream != DEFAULT_STREAM
    return bool(x.stream) or x.lender is not None


def wait_for_owner(routine: str, x: Operand, handed_over: Collection[int]) -> None:
    """Let the host wait for x's data, before foreign code uses it in a stream that we cannot see.

    The code is trusted to keep the order of a stream whose handle is `handed_over` to it.
    """
    stream = choose_stream(routine, None, [x])
    if stream > _PER_THREAD_STREAM and stream in handed_over:
        return
    pointer = locate(x)
    if pointer.kind not in (Kind.DEVICE, Kind.MANAGED, Kind.PINNED):
        return
    if (device := lib.cs_device_of_stream(stream)) < 0:
        device = current_device() if pointer.device is None else pointer.device
    # The first wait also shows that asking a DLPack producer for the stream will break no capture.
    if _wait(routine, device, stream) and x.lender is not None:
        export_to(x.lender, stream)
        _wait(routine, device, stream)


def _wait(routine: str, device: int, stream: int) -> bool:
    """False if a capture forbids it. Captured work runs only when its graph does."""
    status = lib.cs_stream_wait(device, stream)
    if status == _CAPTURE_FORBIDS_IT:
        return False
    check_status(status, routine)
    return True


def lenders_among(kept: Iterable[object]) -> list[object]:
    """The arrays and Operands that name no stream, so that DLPack has to order their work."""
    return [x for x in kept if type(x) is not Operand or x.lender is not None]


def borrowing(
    routine: str,
    device: int,
    stream: int,
    kept: Sequence[object],
    work: Callable[..., int],
    *arguments: object,
) -> int:
    """Queue `work` after the lenders' earlier work, and let their arrays outlive it.

    It gives the work's status. The shim orders the owners that name a stream. The host never waits.
    """
    lenders = lenders_among(kept)
    # A graph may depend only on work inside its own capture.
    if lenders and lib.cs_stream_capturing(device, stream):
        lenders = []
    exports = [export_to(x.lender if type(x) is Operand else x, stream) for x in lenders]
    if status := work(*arguments):
        return status
    if lenders:
        if (event := lib.cs_stream_mark(device, stream)) < 0:
            check_status(-event, routine)
        _borrowed.append((event, lenders + exports))
    return_finished()
    return 0


def return_finished() -> None:
    if _borrowed and _returning.acquire(blocking=False):
        try:
            while _borrowed and lib.cs_event_retire(_borrowed[0][0]):
                _borrowed.popleft()
        finally:
            _returning.release()
