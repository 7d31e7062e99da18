"""Gives the shim another ledger: a larger one, or one that a second process reads."""

import ctypes
import mmap
from typing import Any

from .._native import ffi, lib

ROOM_FOR_A_BASELINE = 16_384
"""Each known fault takes a record. Only those that are used take memory."""


def ledger_bytes(room: int) -> int:
    return int(ffi.sizeof("cs_ledger") + room * ffi.sizeof("cs_record"))


def records_in(ledger: Any) -> list[Any]:
    """A pointer to each that may be in use."""
    first = ffi.cast("cs_record *", ledger.records)  # cffi does not know how many there are
    return [first + index for index in range(ledger.used)]


def move_ledger(room: int, descriptor: int = -1) -> None:
    """Into a file of that size, or by default into this process's own memory."""
    flags = mmap.MAP_SHARED if descriptor >= 0 else mmap.MAP_PRIVATE
    memory, old = mmap.mmap(descriptor, ledger_bytes(room), flags), lib.cs_current_ledger()
    ffi.memmove(memory, old, ledger_bytes(old.used))
    # The shim writes to it until the process ends, which is after Python has freed its objects.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(memory))
    new = ffi.cast("cs_ledger *", ffi.from_buffer(memory))
    new.room, new.is_shared = room, descriptor >= 0
    lib.cs_share_ledger(new)
