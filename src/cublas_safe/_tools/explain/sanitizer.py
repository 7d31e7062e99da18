"""Divides the output of compute-sanitizer or cuda-memcheck into runs, records and summaries."""

import re

from .events import Event
from .grouping import Grouping
from .prefixes import MOST_PROCESSES
from .records import DETAILS, Record, number

RETIRED_TOOL = "cuda-memcheck"
_BANNERS = {"COMPUTE-SANITIZER": "compute-sanitizer", "CUDA-MEMCHECK": RETIRED_TOOL}
_SUMMARY = re.compile(r"(?:ERROR SUMMARY: |RACECHECK SUMMARY: [^(]{0,60}+\()(\d[\d,]{0,30}+) error")
_WARNINGS = re.compile(r", (\d[\d,]{0,30}+) warning")
_COUNTED_ELSEWHERE = re.compile(
    r"LEAK SUMMARY: [1-9]|.{0,50}? errors? w\w+ (?:not printed|skipped)"
)
# What the tools say that is no report: advice, progress, and the trace of --racecheck-trace-sync.
_NOTICE = re.compile(
    r"LEAK SUMMARY: 0 |This tool is deprecated|Please (?:use the compute-sanitizer|rerun the app)"
    r"|The application may have hit|No CUDA-MEMCHECK results|Tracking kernels launched by"
    r"|Default timeout can be|Try using --|Generating coredump|It can be loaded in|cuda-gdb -ex"
    r"|Finding attachable|Attaching to process|Wait for sanitizer|\w+ is not supported by compute-"
    r"|(?!Deadlock).{1,60}? called by threads starting at |Sync mask of thread"
)


class SanitizerReader:
    def __init__(self, grouping: Grouping) -> None:
        self.tool: str | None = None
        self.reported: int | None = None
        """The errors that the summaries count, printed or not."""
        self.unreliable = 0
        """Those of them that were counted by a tool that could not follow the program."""
        self.reported_warnings = 0
        """Only racecheck's summaries count any."""
        self.unfinished_runs = 0
        self._cut_in_this_run = self._cut_in_an_earlier_run = False
        self._grouping = grouping
        self._records: dict[str, Record] = {}
        self._message: Event | None = None
        """The driver's reason for an error, which waits for the record of the failed call."""
        self._unexplained: Event | None = None

    @property
    def has_cut_error(self) -> bool:
        """Whether the log was cut inside an error, and no summary accounts for that error."""
        return self._cut_in_this_run or self._cut_in_an_earlier_run

    def read(self, text: str, process: str) -> None:
        """`text` is what follows the marker."""
        line = text.strip()
        if line.startswith(DETAILS) or " on access by " in line:
            # A label that changes on every line is a line number, not a process.
            if record := self._records.get(process) or next(reversed(self._records.values()), None):
                record.add(line)
            elif line.startswith(("Host Frame", "by thread")) or self.tool:
                self._cut_in_this_run = True
        elif not line:
            self._close(process)
        elif not (text.startswith(("   ", "\t")) and process in self._records):
            self._close(process, cut=line in _BANNERS)
            self._heading(line, process)

    def _heading(self, line: str, process: str) -> None:
        if line in _BANNERS:
            # Several processes of one run each print the banner, but of the same tool.
            # So a run that lacks its summary is not told apart from that tool's next run.
            if not self.unfinished_runs or self.tool != _BANNERS[line]:
                self._grouping.start_run()
            self._cut_in_an_earlier_run = self.has_cut_error
            self.tool = _BANNERS[line]
            self.unfinished_runs += 1
        elif _COUNTED_ELSEWHERE.match(line):
            self._cut_in_this_run = True
        elif found := _SUMMARY.match(line):
            self._release_message()
            self.reported = (self.reported or 0) + number(found[1])
            if warnings := _WARNINGS.search(line, found.end()):
                self.reported_warnings += number(warnings[1])
            self.unreliable += number(found[1]) if self._grouping.tool_failure else 0
            self._cut_in_this_run = False
            self.unfinished_runs = max(self.unfinished_runs - 1, 0)
        elif not (_NOTICE.match(line) or line.endswith("==")):  # as pytest's headings do
            if len(self._records) == MOST_PROCESSES:
                self._close(next(iter(self._records)))
            self._records[process] = Record(line, process)

    def _close(self, process: str, *, cut: bool = False) -> None:
        if not (record := self._records.pop(process, None)):
            return
        if not (event := record.finish(cut=cut)):
            self._cut_in_this_run = True
            return
        if self._message and event.kind == "status" and _same_call(self._message, event):
            event.text, self._message = self._message.text, None
            self._grouping.printed += 1
        self._release_message()
        # After a failed call that has no reason yet, the message may be of either call.
        unexplained, self._unexplained = self._unexplained, None
        if event.kind == "driver-message" and not (unexplained and _same_call(unexplained, event)):
            self._message = event
        else:
            self._grouping.add(event)
        if event.kind == "status" and not event.text:
            self._unexplained = event

    def _release_message(self) -> None:
        if self._message:
            self._grouping.add(self._message)
            self._message = None

    def flush(self) -> None:
        for process in list(self._records):
            self._close(process, cut=True)
        self._release_message()


def _same_call(first: Event, second: Event) -> bool:
    return all(getattr(first, x) == getattr(second, x) for x in ("process", "caller", "python"))
