"""Looks through /proc for unguarded Pythons that a shell script or another program has started."""

import contextlib
import os
import time
from collections.abc import Collection
from pathlib import Path

from .environment import is_python, parse_environment, python_gaps
from .memory import own_pid

_INTERVAL_SECONDS = 0.25


def _parent_of(pid: int) -> int:
    try:
        return int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
    except (OSError, IndexError):  # it has just ended
        return 0


def _gaps_of(pid: int) -> list[str]:
    with contextlib.suppress(OSError):
        if is_python(os.readlink(f"/proc/{pid}/exe")):
            environment = parse_environment(Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"))
            words = os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")[:-1]
            return list(python_gaps(words, environment, f"/proc/{pid}/cwd")) if words else []
    return []


class Descendants:
    """Make it just before the program starts: no process that exists by then is looked at."""

    def __init__(self) -> None:
        self.gaps: dict[str, None] = {}
        self._known, self._ours = self._pids(), {own_pid()}
        self._suspected: list[tuple[int, str]] = []
        self._due = time.monotonic() + _INTERVAL_SECONDS

    @staticmethod
    def _pids() -> set[int]:
        return {int(name) for name in os.listdir("/proc") if name.isdigit()}

    def poll(self, guarded: Collection[int]) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + _INTERVAL_SECONDS
        pids = self._pids()
        parents = {pid: _parent_of(pid) for pid in pids - self._known}
        self._known = pids
        self._ours &= pids
        while found := {pid for pid in parents.keys() - self._ours if parents[pid] in self._ours}:
            self._ours |= found
        others = sorted(self._ours - {own_pid(), *guarded})
        suspected = [(pid, gap) for pid in others for gap in _gaps_of(pid)]
        # A gap must be seen twice, as /proc shows half-made processes during a fork or exec.
        self.gaps.update({gap: None for pid, gap in suspected if (pid, gap) in self._suspected})
        self._suspected = suspected
