"""The memory that a run's processes share with their supervisor.

It is a sparse memory file of the supervisor's, which the others open through /proc. So it needs
no room on a disk, and leaves nothing behind. A table at its start says which process has which
slot, and a slot holds the shim's ledger and a log of what only Python knows.
"""

import contextlib
import ctypes
import errno
import json
import mmap
import os
import resource
import threading
from collections.abc import Iterator
from typing import Any, BinaryIO

from ..._guard.ledgers import ledger_bytes
from ..._native import ffi, lib

FILE_NAME = "cublas-safe-run"
_MOST_SLOTS = 65536
_LOG_BYTES_PER_RECORD = 8 << 10
_ZEROS = bytes(16384)


class Table(ctypes.Structure):
    _fields_ = (
        ("room", ctypes.c_int),  # the records in each ledger
        ("used", ctypes.c_int),  # no slot from this one on was ever taken
        ("polls", ctypes.c_uint),  # the times that the supervisor has shown what was new
        ("lost_errors", ctypes.c_bool),  # a process had errors that it could not pass on
        ("why_lost", ctypes.c_char * 256),
        ("pids", ctypes.c_int * _MOST_SLOTS),  # as /proc names them; 0 for a free slot
    )


def _whole_pages(size: int) -> int:
    return size + -size % mmap.PAGESIZE


_TABLE_BYTES = _whole_pages(ctypes.sizeof(Table))
_mmap = ctypes.CFUNCTYPE(
    ctypes.c_ssize_t,
    *(ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_int64),
    use_errno=True,
)(("mmap", ctypes.CDLL(None)))


def _slot_bytes(room: int) -> int:
    return _whole_pages(room * _LOG_BYTES_PER_RECORD + ledger_bytes(room))


def _map(descriptor: int, offset: int, size: int) -> int:
    """Map for the rest of the process's life, since the shim writes until its very end.

    Python's mmap would be unmapped at shutdown, and would hold a descriptor of its own.
    """
    access = mmap.PROT_READ | mmap.PROT_WRITE
    address: int = _mmap(None, size, access, mmap.MAP_SHARED, descriptor, offset)
    if address == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return address


def new_file(name: str) -> BinaryIO:
    if (descriptor := lib.cs_memory_file(name.encode())) < 0:
        raise OSError(ffi.errno, os.strerror(ffi.errno))
    return open(descriptor, "rb")


def map_table(descriptor: int) -> Table:
    return Table.from_address(_map(descriptor, 0, _TABLE_BYTES))


def own_pid() -> int:
    """As /proc names this process, which differs from getpid() in a nested namespace."""
    return int(os.readlink("/proc/self"))


def path_of(descriptor: int) -> str:
    return f"/proc/{own_pid()}/fd/{descriptor}"


def has_gone(path: str) -> bool:
    """Whether the supervisor has closed this file. Its pid may be another process's by now."""
    try:
        return not os.readlink(path).startswith(f"/memfd:{FILE_NAME}")
    except OSError as error:
        return not isinstance(error, PermissionError)


@contextlib.contextmanager
def created(room: int) -> Iterator[int]:
    """The supervisor's descriptor of the memory, with as many slots as the limits allow."""
    size, least = _TABLE_BYTES + _MOST_SLOTS * _slot_bytes(room), _TABLE_BYTES + _slot_bytes(room)
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
    if 0 <= limit < least:
        raise OSError(
            f"the limit on file size (ulimit -f) is {limit:,} bytes, and the memory that "
            f"holds the findings needs at least {least:,}"
        )
    with new_file(FILE_NAME) as file:
        os.ftruncate(file.fileno(), size if limit < 0 else min(size, limit))
        os.pwrite(file.fileno(), bytes(ctypes.c_int(room)), Table.room.offset)
        yield file.fileno()


class Slot:
    """The log is a JSON object a line. It ends at its first zero byte."""

    def __init__(self, descriptor: int, index: int, room: int) -> None:
        self._offset = _TABLE_BYTES + index * _slot_bytes(room)
        self._bytes = ffi.cast("char *", _map(descriptor, self._offset, _slot_bytes(room)))
        self._log_bytes = room * _LOG_BYTES_PER_RECORD
        self.ledger: Any = ffi.cast("cs_ledger *", self._bytes + self._log_bytes)
        self._position, self._writing = 0, threading.RLock()

    def write(self, entry: dict[str, Any]) -> None:
        line = json.dumps(entry).encode() + b"\n"
        size = len(line)
        with self._writing:
            if self._position + size >= self._log_bytes:
                raise OSError(errno.ENOBUFS, "its log is full")
            self._bytes[self._position : self._position + size] = line
            self._position += size

    def read(self) -> list[dict[str, Any]]:
        """The whole entries that have come since the last time."""
        text = ffi.string(self._bytes + self._position, self._log_bytes - self._position)
        lines = text.split(b"\n")[:-1]
        self._position += sum(len(line) + 1 for line in lines)
        return [json.loads(line) for line in lines]

    def clear(self, descriptor: int) -> None:
        """Touch only what was written: through the mapping, even reading takes memory."""
        log = self._position + len(ffi.string(self._bytes + self._position))
        self._position = 0
        # A record is written whole when it is taken, so those that were given up need no clearing.
        for start, length in ((0, log), (self._log_bytes, ledger_bytes(self.ledger.used))):
            for at in range(start, start + length, len(_ZEROS)):
                size = min(len(_ZEROS), start + length - at)
                if os.pread(descriptor, size, self._offset + at) != _ZEROS[:size]:
                    self._bytes[at : at + size] = _ZEROS[:size]


def take_slot(descriptor: int, table: Table) -> Slot:
    """Closing the descriptor lets the next process take one."""
    room = (os.fstat(descriptor).st_size - _TABLE_BYTES) // _slot_bytes(table.room)
    os.lockf(descriptor, os.F_LOCK, 0)
    index = next((index for index in range(room) if not table.pids[index]), None)
    if index is None:
        raise OSError(
            errno.EFBIG, f"the limit on file size (ulimit -f) leaves room for {room:,} at a time"
        )
    slot = Slot(descriptor, index, table.room)
    slot.ledger.room, slot.ledger.is_shared = table.room, True
    table.used = max(table.used, index + 1)
    table.pids[index] = own_pid()
    return slot
