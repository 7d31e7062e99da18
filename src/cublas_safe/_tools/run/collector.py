"""Reads what a run's processes share, while they run and after they have ended."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..._guard.hooks import hook_gaps
from ..._guard.ledgers import records_in
from ..._native import ffi, lib
from ..._report.evidence import Evidence, finding_from_json, identity
from ..._report.failed_calls import possible_causes
from ..._report.finding import Finding, with_short_paths
from ..._report.messages import gaps
from ..._report.records import findings_of
from ..._report.report import Report
from ..._report.tally import add_counts, unhandled_failures
from ..._report.text import printable
from .memory import Slot, map_table

Show = Callable[["Process", Finding], None]
_MOST_POLLS = 20
"""Polls for which a record may wait for its ctypes call to return and name its arrays."""


class Process:
    def __init__(self, proc_pid: int, slot: Slot, show: Show) -> None:
        self.proc_pid, self.evidence = proc_pid, Evidence()
        self.report = Report(self.evidence)
        self.logged: dict[str, Any] = {"who": {"pid": proc_pid}}
        """The latest value of each field in the process's log."""
        self._slot, self._ledger, self._show = slot, slot.ledger, show
        self._shown_records: set[int] = set()
        self._waited: Counter[int] = Counter()
        self._shown: set[tuple[object, ...]] = set()
        self.skipped_calls = 0

    @property
    def pid(self) -> int:
        return int(self.logged["who"]["pid"])

    def __str__(self) -> str:
        rank = self.logged["who"].get("rank")
        return f"process {self.pid}" + (f" (rank {printable(rank)})" if rank else "")

    @property
    def used_cuda(self) -> bool:
        return bool(self.report.findings or self.report.checked or self.report.unchecked)

    @property
    def incomplete(self) -> str | None:
        """Why it may have left some of its work undone."""
        if self.used_cuda and "ended" not in self.logged:
            return f"{self} did not reach its end"
        return self.logged.get("incomplete")

    @property
    def alive(self) -> bool:
        try:
            status = Path(f"/proc/{self.proc_pid}/status").read_bytes()
        except OSError as error:
            return not isinstance(error, FileNotFoundError | ProcessLookupError)
        # A process whose main thread alone has ended is shown as a zombie too.
        return not (b"\nState:\tZ" in status and b"\nThreads:\t1\n" in status)

    def _announce(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            if identity(finding) not in self._shown:
                self._shown.add(identity(finding))
                self._show(self, finding)

    def _read_log(self) -> None:
        for entry in self._slot.read():
            self.logged |= entry
            self.evidence.note(*entry.get("gaps", ()))
            self.evidence.audited.update(entry.get("audited", {}))
            self.evidence.match_ignores(entry.get("ignores", {}))
            if "finding" in entry:
                finding = with_short_paths(finding_from_json(entry["finding"]))
                self.evidence.add([finding])
                self._announce([] if entry["shown"] else [finding])

    def poll(self) -> None:
        """Show the new findings. Those of an inner guard or wrap are left for it to raise."""
        self._read_log()
        for index, record in enumerate(records_in(self._ledger)):
            if record.scope == self.logged.get("scope") and index not in self._shown_records:
                self._waited[index] += 1
                if record.foreign_call and self._waited[index] < _MOST_POLLS:
                    return  # so that the findings stay in order
                self._shown_records.add(index)
                self._announce(findings_of(record))
            elif record.scope and record.faults[0].rule == lib.CS_KERNEL_TIMEOUT:
                self._announce(findings_of(record))  # its scope may never get to raise it

    def finish(self) -> None:
        """Records that are still there were never raised, whichever scope they belong to."""
        self._read_log()
        ledger = self._ledger
        self.skipped_calls = self.logged.get("skipped", 0)
        test = ffi.string(ledger.test).decode(errors="replace")
        if test:
            self.evidence.note(gaps.ENDED_IN_TEST.format(test))
        for record in records_in(ledger):
            findings = findings_of(record) if record.scope else []
            if test and record.scope != self.logged.get("scope"):
                findings = [replace(finding, test=test) for finding in findings]
            self.evidence.add(findings)
            self._announce(findings)
            if record.scope and record.refused:
                self.skipped_calls += record.count
        add_counts(self.evidence, ffi.new("cs_tally *"), ledger.tally, ledger)
        if "ended" not in self.logged:
            self.evidence.add(unhandled := unhandled_failures(ledger))
            self._announce(unhandled)
        self.evidence.note(*hook_gaps(ledger))
        if self.alive and self.used_cuda:
            self.evidence.note(gaps.OUTLIVED_PROGRAM.format(self))

    def warn_of_failed_calls(self) -> None:
        found = list(possible_causes(self.evidence.failed_calls, self.evidence))
        self.evidence.add(found)
        self._announce(found)


class Collector:
    def __init__(self, descriptor: int, show: Show) -> None:
        self._descriptor, self._show = descriptor, show
        self._table = map_table(descriptor)
        self._slots: list[Slot] = []
        self._running: dict[int, Process] = {}
        self.finished: list[Process] = []

    @property
    def guarded_pids(self) -> list[int]:
        return [process.proc_pid for process in self._running.values()]

    @property
    def gaps(self) -> list[str]:
        reason = os.fsdecode(self._table.why_lost)
        return [gaps.NOT_PASSED_ON.format(reason)] if reason else []

    @property
    def lost_errors(self) -> bool:
        return bool(self._table.lost_errors)

    def _look_for_new_processes(self) -> None:
        for index in range(len(self._slots), self._table.used):
            self._slots.append(Slot(self._descriptor, index, self._table.room))
        for index, slot in enumerate(self._slots):
            if index not in self._running and (pid := self._table.pids[index]):
                self._running[index] = Process(pid, slot, self._show)

    def poll(self) -> None:
        self._look_for_new_processes()
        for index, process in list(self._running.items()):
            if process.alive:
                process.poll()
            else:
                self._finish(index)
                self._slots[index].clear(self._descriptor)
                self._table.pids[index] = 0
        self._table.polls += 1

    def finish(self) -> None:
        """Processes that still run keep their slots, and nobody reads them any more."""
        self._look_for_new_processes()
        for index in list(self._running):
            self._finish(index)

    def explain_failure(self, status: int) -> None:
        """If the run has failed, a call that failed in any of its processes may be why."""
        if status or any(process.report.errors for process in self.finished):
            for process in self.finished:
                process.warn_of_failed_calls()

    def _finish(self, index: int) -> None:
        self.finished.append(self._running.pop(index))
        self.finished[-1].finish()
