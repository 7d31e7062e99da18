"""Finds compute-sanitizer, and runs the program under it."""

import contextlib
import json
import math
import os
import shutil
import signal
import sys
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from ..._native import simulator
from ..._report.errors import UsageError
from ..._report.finding import Finding
from . import memory
from .process import say
from .sanitizer_log import TOOL, Verdict, read_log

_OPTIONS = {
    "--tool": "memcheck",
    "--target-processes": "all",
    "--launch-timeout": "0",  # or it gives up on a program that is slow to start CUDA
    "--destroy-on-device-error": "kernel",  # the program goes on
    "--padding": "4096",  # an access that jumps over this into the next array is not seen
    "--track-stream-ordered-races": "use-after-free",
    "--report-api-errors": "no",  # frameworks probe for them, and would use up the limit
    "--print-limit": "10000",
    "--strip-paths": "no",  # the folder tells the user's frames from a library's
}
_PARENT = os.path.join(os.path.dirname(__file__), "sanitizer_parent.py")
_LOG_WAIT_SECONDS = 3.0
"""How long after the program the sanitizer is left alone to finish its log."""


def find_sanitizer(settings: Mapping[str, Any]) -> str:
    if settings.get("simulate", simulator.asked()):
        raise UsageError(
            "sanitize needs a GPU, since compute-sanitizer cannot run on the simulator; "
            "give --no-sanitize or --no-simulate"
        )
    toolkit = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH") or "/usr/local/cuda"
    folder = os.path.join(toolkit, "bin")
    if found := shutil.which(TOOL) or shutil.which(os.path.join(folder, TOOL)):
        return found
    raise UsageError(
        f"sanitize needs {TOOL}, which is neither on PATH nor in {folder}. It comes with the "
        "CUDA Toolkit (set CUDA_HOME to its folder), or with "
        "`conda install -c conda-forge cuda-sanitizer-api`"
    )


class SanitizedProgram:
    """The sanitizer is our child, and the program runs some generations below it."""

    def __init__(self, tool: str, files: contextlib.ExitStack) -> None:
        self._tool, self._tool_pid = tool, 0
        self._tool_status: int | None = None
        self._log, self._facts_file = (files.enter_context(memory.new_file(TOOL)) for _ in range(2))
        self._deadline, self._said_why = math.inf, False
        self._stopped_by = 0

    def start(
        self, command: Sequence[str], environment: Mapping[str, str], mask: Iterable[int]
    ) -> None:
        """The sanitizer keeps our signals blocked, so that it outlives a Ctrl-C."""
        log, facts = (memory.path_of(file.fileno()) for file in (self._log, self._facts_file))
        with open(facts, "w") as file:
            file.write(json.dumps({"command": command, "mask": list(mask)}) + "\n")
        options = [word for option in _OPTIONS.items() for word in option]
        # The sanitizer starts a thread in each process, and Python would warn of that at the fork.
        parent = [sys.executable, "-I", "-S", "-Wignore", _PARENT, facts]
        words = [self._tool, *options, "--log-file", log, *parent]
        held = signal.pthread_sigmask(signal.SIG_BLOCK, ()) - {signal.SIGCHLD}
        self._tool_pid = os.posix_spawn(self._tool, words, environment, setsigmask=held)

    def _fact(self, name: str) -> int | None:
        """What the program's parent has written under this name, after our own first line."""
        self._facts_file.seek(0)
        lines = map(json.loads, self._facts_file.read().split(b"\n")[1:-1])
        return next((facts[name] for facts in lines if name in facts), None)

    @property
    def pid(self) -> int:
        """0 until the program has started."""
        return self._fact("pid") or 0

    @property
    def launchers(self) -> list[int]:
        return [self._tool_pid, self._fact("parent") or 0]

    def receive(self, number: int, pass_on: bool) -> None:
        """Pass the signal on. If the program is not running, stop waiting for the sanitizer."""
        if not self.pid or self._fact("status") is not None:
            self._stopped_by = number
        elif pass_on:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def poll(self) -> int | None:
        """The program's exit status, once the sanitizer has ended too."""
        if (ended := os.waitpid(self._tool_pid, os.WNOHANG))[0]:
            self._tool_status = os.waitstatus_to_exitcode(ended[1])
            status = self._fact("status")
            return -self._stopped_by if status is None else status
        has_ended = self._fact("status") is not None
        if has_ended:
            self._deadline = min(self._deadline, time.monotonic() + _LOG_WAIT_SECONDS)
        is_late = time.monotonic() > self._deadline
        if self._stopped_by and (is_late or not has_ended):
            os.kill(self._tool_pid, signal.SIGKILL)
        elif is_late and not self._said_why:
            self._said_why = True
            say(f"waiting for {TOOL}, which follows any process that the program left behind")
        return None

    def verdict(self, settings: Mapping[str, Any], known: Collection[Finding]) -> Verdict:
        verdict = read_log(self._log, settings, known)
        if self._fact("status") is None:
            when = "before the program did" if self.pid else "without starting the program"
            verdict.failures.append(f"{TOOL} ended {when}, with status {self._tool_status}")
        return verdict
