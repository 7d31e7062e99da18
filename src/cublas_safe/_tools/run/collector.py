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
from ..._report.tally import add_counts
from ..._report.text import printable
from .memory import Slot, map_table

Show = Callable[["Process", Finding], None]
_MOST_POLLS = 20
"""Polls for which a record may wait for its ctypes call to return and name its arrays."""


class Process:
    def __init__(self, proc_pid: int, slot: Slot, show: Show) -> None:
        self.proc_pid, self._evidence = proc_pid, Evidence()
        self.report = Report(self._evidence)
        self.who: dict[str, Any] = {}
        self.simulated = False
        self.skipped_calls = 0
        self._ended = False
        self._incomplete: str | None = None
        self._slot, self._ledger, self._show = slot, slot.ledger, show
        self._scope = None
        self._shown_records: set[int] = set()
        self._waited: Counter[int] = Counter()
        self._shown: set[tuple[object, ...]] = set()

    @property
    def pid(self) -> int:
        return int(self.who.get("pid", self.proc_pid))

    def __str__(self) -> str:
        rank = self.who.get("rank")
        return f"process {self.pid}" + (f" (rank {printable(rank)})" if rank else "")

    @property
    def used_cuda(self) -> bool:
        return bool(self.report.findings or self.report.checked or self.report.unchecked)

    @property
    def incomplete(self) -> str | None:
        """Why it may have left some of its work undone."""
        if self.used_cuda and not self._ended:
            return f"{self} did not reach its end"
        return self._incomplete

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
            self._scope, self.who = entry.get("scope", self._scope), entry.get("who", self.who)
            self.simulated |= entry.get("simulated", False)
            self._evidence.note(*entry.get("gaps", ()))
            self._evidence.match_ignores(entry.get("ignores", {}))
            self.skipped_calls = entry.get("skipped", self.skipped_calls)
            self._ended |= entry.get("ended", False)
            self._incomplete = entry.get("incomplete", self._incomplete)
            if "finding" in entry:
                finding = with_short_paths(finding_from_json(entry["finding"]))
                self._evidence.add([finding])
                self._announce([] if entry["shown"] else [finding])

    def poll(self) -> None:
        """Show the new findings. Those of an inner guard or wrap are left for it to raise."""
        self._read_log()
        for index, record in enumerate(records_in(self._ledger)):
            if record.scope == self._scope and index not in self._shown_records:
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
        test = ffi.string(ledger.test).decode(errors="replace")
        if test:
            self._evidence.note(gaps.ENDED_IN_TEST.format(test))
        for record in records_in(ledger):
            findings = findings_of(record) if record.scope else []
            if test and record.scope != self._scope:
                findings = [replace(finding, test=test) for finding in findings]
            self._evidence.add(findings)
            self._announce(findings)
            if record.scope and record.refused:
                self.skipped_calls += record.count
        add_counts(self._evidence, ffi.new("cs_tally *"), ledger.tally, ledger)
        self._evidence.note(*hook_gaps(ledger))
        if self.alive and self.used_cuda:
            self._evidence.note(gaps.OUTLIVED_PROGRAM.format(self))

    def warn_of_failed_calls(self) -> None:
        found = list(possible_causes(self._evidence.failed_calls, self._evidence))
        self._evidence.add(found)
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
