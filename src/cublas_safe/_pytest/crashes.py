"""Files in which a worker's findings outlast it, however it dies."""

import contextlib
import mmap
import os
from typing import Any

from .._guard.ledgers import ledger_bytes, move_ledger, records_in
from .._native import ffi, lib
from .._report.evidence import identity
from .._report.finding import Finding
from .._report.records import findings_of
from .._tools.run.process import VARIABLE

_LEDGER, _TIMEOUT = "{}.ledger", "{}.timeout"


def prepare(stem: str, replaceable: bool) -> None:
    """Runs in a worker. On another machine or a full disk, it goes on without the files."""
    with contextlib.suppress(OSError):
        if replaceable:  # the test is stuck behind its kernel, so the shim ends the process
            lib.cs_abandon_on_timeout(os.open(_TIMEOUT.format(stem), os.O_WRONLY | os.O_CREAT))
        if VARIABLE not in os.environ:  # a run has the ledger in a file of its own
            room = lib.cs_current_ledger().room
            with open(_LEDGER.format(stem), "x+b") as file:
                # A full disk must show now, and not as a crash when a record is written.
                os.posix_fallocate(file.fileno(), 0, ledger_bytes(lib.CS_USUAL_ROOM))
                file.truncate(ledger_bytes(room))
                move_ledger(room, file.fileno())


def _take(name: str, c_type: str) -> Any:
    """The structure in the file, if it is there and whole. The file is removed."""
    with contextlib.suppress(FileNotFoundError), open(name, "rb") as file:
        os.unlink(name)
        if os.fstat(file.fileno()).st_size >= ffi.sizeof(c_type):
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            return ffi.from_buffer(f"{c_type} *", content)
    return None


def collect(stem: str) -> list[Finding]:
    """In the controller, once the worker has gone: what it found and never got to report."""
    timeout = _take(_TIMEOUT.format(stem), "cs_record")
    ledger = _take(_LEDGER.format(stem), "cs_ledger")
    records = records_in(ledger) if ledger else ()
    found = [finding for record in records if record.scope for finding in findings_of(record)]
    known = set(map(identity, found))
    timeouts = findings_of(timeout) if timeout else []
    return found + [finding for finding in timeouts if identity(finding) not in known]
