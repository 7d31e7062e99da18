"""Finds errors in the program's own output: tracebacks, printed statuses, failed assertions."""

import re

from .codes import CUDA, NCCL, Code
from .events import LONGEST_QUOTE, Event
from .frames import device_frame, python_frame
from .messages import EXCEPTION, code_in, routine_in
from .prefixes import MOST_PROCESSES, process_of
from .tracebacks import Traceback

_WORTH_READING = (
    *("cuda", "cublas", "gpu", "error", "file ", "traceback", ".py", "assert", "nccl"),
    *("cufft", "_status_", "on entry to", "cell in"),
)
_NVIDIAS_NAME = re.compile(r"cu(?:[A-Z]|solver|rand|sparse|dnn)")
_AFTER_THE_LABEL = re.compile(r"File |Error|In ?\[")
# pytest gives the innermost frame below the error.
_RAISED_AT = re.compile(r"(?<!\S)([^\s:]{1,500}+)(?<=\.py):(\d{1,9}+): \w{1,80}+(?<=Error)$")
_ASSERTION = re.compile(
    r": block: \[([\d,]{5,30}+)\], thread: \[([\d,]{5,30}+)\] Assertion (.{1,200})"
)
_PLACE = re.compile(r"(?<![^\s:])([^\s:]{1,300}+:\d{1,9}+): ")
# cuBLAS prints this as the reference BLAS does. cuSPARSE adds brackets, and gives its own reasons.
_ON_ENTRY = re.compile(
    r"\*\* On entry to (\w{1,80}+)(?: ++parameter number ++(\d{1,3}+) had an|\(\):? (.++))"
)
_TIMEOUT = re.compile(r"Watchdog caught collective operation timeout: .*?OpType=_?(\w{1,60}+)")
_XLA_LAUNCH = re.compile(r"launch CUDA kernel: (\S{1,4000}?)(?: with block dim|; \w++ dims)")
_NCCL_REASON = "Last error:"
_LONGEST_GAP = 8


def _assertion(line: str) -> Event | None:
    if not (found := _ASSERTION.search(line)):
        return None
    event = Event("assertion", text=found[3].rpartition(" failed")[0] or found[3])
    event.thread = f"thread ({found[2]}) in block ({found[1]})"
    if places := list(_PLACE.finditer(line, 0, found.start())):
        function = line[places[-1].end() : found.start()]
        kernel, source = device_frame(f"{function} in {places[-1][1]}")
        event.kernel = None if kernel == "operator" else kernel  # a lambda has no name
        event.sources = (source,) if source else ()
    return event


def _report_without_a_code(line: str) -> Event | None:
    if found := _ON_ENTRY.search(line):
        text = (found[3] or "").strip()[:LONGEST_QUOTE]
        return Event("bad-argument", routine=found[1], parameter=int(found[2] or 0), text=text)
    if found := _TIMEOUT.search(line):
        return Event("collective-timeout", text=found[1])
    return _assertion(line) if "] Assertion " in line else None


def _status(line: str, traceback: Traceback, old_numbers: bool) -> Event | None:
    code, guessed = code_in(line, traceback.routine, old=old_numbers)
    if not code:
        return None
    event = Event("status", code=code, guessed=guessed, python=traceback.user)
    event.routine = routine_in(line) or traceback.routine
    if launch := _XLA_LAUNCH.search(line):
        event.kernel, event.routine = device_frame(launch[1])[0], None
    event.partial = not (event.routine or event.kernel or event.python)
    event.raised = bool(EXCEPTION.search(line))
    return event


class _Process:
    """An error takes several lines, and those of other processes may come between them."""

    def __init__(self) -> None:
        self.traceback = Traceback()
        self.nccl_error: Code | None = None
        """Its latest error, if that is NCCL's."""
        self.reason_column: int | None = None
        """Set if the next line holds NCCL's reason for that error."""

    def reads_context(self, line: str) -> bool:
        """Takes a line that is no error itself, but is part of an error's description."""
        if "Traceback (most" in line:
            return not EXCEPTION.search(line)
        if self.traceback.read_frame(line):
            return True
        if self.traceback.is_source(line):
            self.traceback.read_source(line)
            return True
        if self.nccl_error and line.rstrip().endswith(_NCCL_REASON):
            self.reason_column = line.index(_NCCL_REASON)
            return True
        return False


class ProgramReader:
    def __init__(self) -> None:
        self._processes: dict[str, _Process] = {}
        self._latest = ""
        """The process that printed the last line that was read."""
        self._lines_due = 0
        """How many more lines are read whatever they hold, as they may continue that one."""
        self._awaits_place = False

    def read(self, line: str, *, old_numbers: bool) -> Event | None:
        if self._lines_due:
            self._lines_due -= 1
        elif not (
            any(map(line.lower().__contains__, _WORTH_READING)) or _NVIDIAS_NAME.search(line)
        ):
            return None
        label = self._latest = self._label(line)
        if "Traceback (most" in line or label not in self._processes:
            if len(self._processes) == MOST_PROCESSES:
                del self._processes[next(iter(self._processes))]
            self._processes[label] = _Process()
        process = self._processes[label]
        if process.reads_context(line):
            self._lines_due = _LONGEST_GAP
            return None
        event = self._event(line, process, old_numbers)
        if event:
            event.process, event.from_sanitizer = label, False
        if (event and event.code) or EXCEPTION.search(line):
            process.traceback = Traceback()
        return event

    def _label(self, line: str) -> str:
        """An `x[0]` in source code, or a "rank 1" in NCCL's reason, only looks like a label."""
        if process := self._processes.get(self._latest):
            column = process.reason_column
            if column is None and process.traceback.is_source(line):
                column = process.traceback.column
            if column is not None and process_of(line[:column]) == self._latest:
                return self._latest
        return process_of(_AFTER_THE_LABEL.split(line[:60], 1)[0])

    def _event(self, line: str, process: _Process, old_numbers: bool) -> Event | None:
        if self._awaits_place and (found := _RAISED_AT.search(line)):
            self._awaits_place = False
            return Event("addition", python=python_frame(found[1], found[2], None))
        column, process.reason_column = process.reason_column, None
        event = _report_without_a_code(line) or _status(line, process.traceback, old_numbers)
        if not event:
            reason = "" if column is None else line[column:].strip()[:LONGEST_QUOTE]
            return Event("addition", text=reason) if reason else None
        self._awaits_place = not event.python
        if code := event.code:
            if code == process.nccl_error and f"{code.name}: " in line:
                return None  # torch gives NCCL's words, and on the next line the status's name
            from_nccl = process.nccl_error or "NCCL " in line
            event.inside_nccl = bool(from_nccl and code.library == CUDA and "Cuda failure" in line)
            process.nccl_error = code if code.library == NCCL else None
        return event
