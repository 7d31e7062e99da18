"""Runs an audit in a child process, since the import of a module may end that process."""

import ctypes
import mmap
import os
import signal
import sys
from collections.abc import Callable
from importlib import import_module
from types import ModuleType

_PR_SET_PDEATHSIG = 1
_ROOM = 4096
_DONE = "="
"""It is followed by the exit status. No module's name starts with it."""


class Attempts:
    """Each attempt leaves out the modules that have ended an earlier one."""

    def __init__(self) -> None:
        self.endings: dict[str, str] = {}
        """How each of those modules ended the process."""
        self._progress = mmap.mmap(-1, _ROOM)

    def run(self, audit: Callable[[], int]) -> int:
        """Returns the audit's status, in the child as well as in this process."""
        while True:
            self._tell("")
            sys.stdout.flush()
            if not (child := os.fork()):
                ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
                return self._attempt(audit)
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            progress = os.fsdecode(self._progress[:].rstrip(b"\0"))
            if progress.startswith(_DONE):  # an atexit handler may have changed the child's own
                return int(progress[1:] or max(code, 1))
            ending = f"exit status {code}" if code >= 0 else signal.strsignal(-code)
            if not progress:
                raise ChildProcessError(f"its process ended after the imports ({ending})")
            self.endings[progress] = f"it ended or replaced the process ({ending})"

    def load(self, name: str, load: Callable[[str], ModuleType] = import_module) -> ModuleType:
        if name in self.endings:
            raise ImportError(self.endings[name])
        self._tell(name)
        auditing = os.getpid()
        try:
            return load(name)
        finally:
            if os.getpid() != auditing:  # the module has forked, and one report is enough
                os._exit(0)
            self._tell("")

    def _attempt(self, audit: Callable[[], int]) -> int:
        status: int | str = ""
        try:
            status = audit()
            sys.stdout.flush()
            return status
        finally:
            self._tell(f"{_DONE}{status}")

    def _tell(self, progress: str) -> None:
        self._progress[:] = os.fsencode(progress)[:_ROOM].ljust(_ROOM, b"\0")
