"""Divides the output of compute-sanitizer or cuda-memcheck into runs, records and summaries."""

import re

from .grouping import Grouping
from .prefixes import MOST_PROCESSES
from .records import DETAILS, Record, number

RETIRED_TOOL = "cuda-memcheck"
_BANNERS = {"COMPUTE-SANITIZER": "compute-sanitizer", "CUDA-MEMCHECK": RETIRED_TOOL}
_SUMMARY = re.compile(
    r"(?:ERROR SUMMARY: |RACECHECK SUMMARY: [^(]{0,60}+\()(\d[\d,]{0,30}+) error(s? w)?"
)


class SanitizerReader:
    def __init__(self, grouping: Grouping) -> None:
        self.tool: str | None = None
        self.reported: int | None = None
        """The errors that the summaries count, printed or not."""
        self.excused = 0
        """Those of them that were counted by a tool that could not follow the program."""
        self.unfinished_runs = 0
        self._piece_in_this_run = self._piece_in_an_earlier_run = False
        self._grouping = grouping
        self._records: dict[str, Record] = {}

    @property
    def has_loose_piece(self) -> bool:
        """Whether part of an error was left by a cut, with no summary to account for it."""
        return self._piece_in_this_run or self._piece_in_an_earlier_run

    def read(self, text: str, process: str) -> None:
        """`text` is what follows the marker."""
        line = text.strip()
        if line.startswith(DETAILS) or " on access by " in line:
            # A label that changes on every line is a line number, not a process.
            if record := self._records.get(process) or next(reversed(self._records.values()), None):
                record.add(line)
            elif line.startswith(("Host Frame", "by thread")):
                self._piece_in_this_run = True
        elif not line:
            self._close(process)
        elif not (text.startswith(("   ", "\t")) and process in self._records):
            self._close(process)
            self._heading(line, process)

    def _heading(self, line: str, process: str) -> None:
        if line in _BANNERS:
            # Several processes of one run each print the banner, but of the same tool.
            if not self.unfinished_runs or self.tool != _BANNERS[line]:
                self._grouping.start_run()
            self._piece_in_an_earlier_run = self.has_loose_piece
            self.tool = _BANNERS[line]
            self.unfinished_runs += 1
        elif "SUMMARY: " in line:
            if (found := _SUMMARY.match(line)) and not found[2]:  # not "errors were not printed"
                self.reported = (self.reported or 0) + number(found[1])
                self.excused += number(found[1]) if self._grouping.blind_tool else 0
                self._piece_in_this_run = False
                self.unfinished_runs = max(self.unfinished_runs - 1, 0)
        elif not line.endswith("=="):  # pytest's headings
            if len(self._records) == MOST_PROCESSES:
                self._close(next(iter(self._records)))
            self._records[process] = Record(line, process)

    def _close(self, process: str, *, cut: bool = False) -> None:
        if not (record := self._records.pop(process, None)):
            return
        if event := record.finish(cut=cut):
            self._grouping.add(event)
        elif record.begins_like_an_error:
            self._piece_in_this_run = True

    def flush(self) -> None:
        for process in list(self._records):
            self._close(process, cut=True)
