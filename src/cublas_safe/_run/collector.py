"""Reads the files that a run's processes write, while they run and after they have ended."""

import contextlib
import json
import mmap
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from .._findings.evidence import Evidence, finding_from_json, identity
from .._findings.finding import Finding
from .._findings.report import Report
from .._findings.text import printable
from .._guard.hooks import hook_gaps
from .._guard.records import findings_of
from .._guard.tally import add_counts
from .._native import ffi, lib

Show = Callable[["Process", Finding], None]


class Process:
    def __init__(self, log: Path, show: Show) -> None:
        self.pid, self._evidence = int(log.name.partition("-")[0]), Evidence()
        self.report = Report(self._evidence)
        self.who: dict[str, Any] = {}
        self.simulated = False
        self._log, self._show = log, show
        self._position, self._scope = 0, None
        self._shown_records: set[int] = set()
        self._shown: set[tuple[object, ...]] = set()
        with open(log.with_suffix(".ledger"), "rb") as file:
            memory = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        self._ledger: Any = ffi.from_buffer("cs_ledger *", memory)
        self._file = log.open("rb")  # held open, since the program may clear temporary files

    def __str__(self) -> str:
        rank = self.who.get("rank")
        return f"process {self.pid}" + (f" (rank {printable(rank)})" if rank else "")

    @property
    def used_cuda(self) -> bool:
        return bool(self.report.findings or self.report.checked or self.report.unchecked)

    @property
    def alive(self) -> bool:
        try:
            status = Path(f"/proc/{self.pid}/status").read_bytes()
        except OSError:
            return False
        # A process whose main thread alone has ended is shown as a zombie too.
        return not (b"\nState:\tZ" in status and b"\nThreads:\t1\n" in status)

    def _announce(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            if identity(finding) not in self._shown:
                self._shown.add(identity(finding))
                self._show(self, finding)

    def _read_log(self) -> None:
        self._file.seek(self._position)
        lines = [line for line in self._file if line.endswith(b"\n")]
        self._position += sum(map(len, lines))
        for entry in map(json.loads, lines):
            self._scope, self.who = entry.get("scope", self._scope), entry.get("who", self.who)
            self.simulated |= entry.get("simulated", False)
            self._evidence.note(*entry.get("gaps", ()))
            if "finding" in entry:
                finding = finding_from_json(entry["finding"])
                self._evidence.add([finding])
                self._announce([] if entry["shown"] else [finding])

    def poll(self) -> None:
        """Show what is new. Records of a guard or wrap inside are that one's to raise."""
        self._read_log()
        for index in range(self._ledger.used):
            record = self._ledger.records[index]
            if record.scope == self._scope and index not in self._shown_records:
                self._shown_records.add(index)
                self._announce(findings_of(record))
            elif record.scope and record.faults[0].rule == lib.CS_KERNEL_TIMEOUT:
                self._announce(findings_of(record))  # its scope may never get to raise it

    def finish(self) -> None:
        """Records that are still there were never raised, whichever scope they belong to."""
        self._read_log()
        self._file.close()
        ledger, self._ledger = self._ledger, None
        for record in ledger.records[0 : ledger.used]:
            findings = findings_of(record) if record.scope else []
            self._evidence.add(findings)
            self._announce(findings)
        add_counts(self._evidence, ffi.new("cs_tally *"), ledger.tally, ledger)
        self._evidence.note(*hook_gaps(ledger))
        if self.alive and self.used_cuda:
            self._evidence.note(f"{self} outlived the program, so its later calls are not counted")
        for path in (self._log.with_suffix(".ledger"), self._log):
            path.unlink(missing_ok=True)


class Collector:
    def __init__(self, folder: Path, show: Show) -> None:
        self._folder, self._show = folder, show
        self._running: dict[Path, Process] = {}
        self.finished: list[Process] = []

    def poll(self, last: bool = False) -> None:
        for log in sorted(set(self._folder.glob("*.log")) - self._running.keys()):
            with contextlib.suppress(FileNotFoundError):
                self._running[log] = Process(log, self._show)
        for log, process in list(self._running.items()):
            if last or not process.alive:
                process.finish()
                self.finished.append(self._running.pop(log))
            else:
                process.poll()
