"""The guard inside each process of a run.

The shim's ledger lies in memory that the supervisor reads, so findings and counts get out however
the process ends. What only Python knows goes into a log beside it.
"""

import atexit
import contextlib
import ctypes
import json
import os
import signal
import sys
from collections.abc import Iterable
from dataclasses import asdict
from time import monotonic, sleep  # before gevent or a test can replace them
from typing import Any

from ... import __version__
from ..._guard import allocators, hooks
from ..._guard.failures import forget_failed_start
from ..._guard.pools import switch_off_pools, use_exact_allocators
from ..._guard.scope import KnownFaults, Scope, install
from ..._native import ffi, lib, simulator
from ..._report import front_end
from ..._report.causes import causes_of
from ..._report.evidence import identity
from ..._report.finding import Finding, with_absolute_paths
from ..._report.messages.gaps import KERNEL_STILL_RUNNING, of_pools
from . import memory
from .children import watch_children
from .environment import VARIABLE as VARIABLE
from .observe import observe
from .uncaught import findings_that_ended_the_program, watch_for_uncaught

BUILD = f"{__version__}, with a ledger of {ffi.sizeof('cs_ledger')} bytes"
_PR_SET_PDEATHSIG = 1
_LAST_KERNELS_SECONDS = _SUPERVISOR_SECONDS = 2
_scope: "ProcessScope | None" = None


def say(text: str, prefix: str = "cublas-safe: ") -> None:
    with contextlib.suppress(OSError, ValueError):  # stderr may be closed
        if sys.stderr:
            sys.stderr.write(f"{prefix}{text}\n")
            sys.stderr.flush()


def _baseline(settings: dict[str, Any]) -> KnownFaults | None:
    if not settings.keys() & {"baseline", "write_baseline"}:
        return None
    from ..._guard.baseline import Baseline

    return Baseline(settings, "runtime")


class ProcessScope(Scope):
    is_supervised = True

    def __init__(self, run_file: str, shared: str, settings: dict[str, Any]) -> None:
        self._run_file, self._shared = run_file, shared
        with open(shared, "r+b", buffering=0) as file:
            self._table = memory.map_table(file.fileno())
        super().__init__(settings, lib.CS_WHOLE_PROCESS, _baseline(settings))
        self.policy.native.flags |= lib.CS_RAISES
        self.open()
        self.attach()
        self._watch = None
        if settings.get("audit"):
            from ..audit.running import Watch

            self._watch = Watch()

    def attach(self) -> None:
        """Take a slot of the run's memory. A forked child takes its own."""
        self._slot: memory.Slot | None = None
        self._sent: dict[tuple[object, ...], int] = {}
        self._sent_gaps: set[str] = set()
        self._skipped = 0
        self._awaited = (0, 0)
        """How many records and findings there were at the last wait for the supervisor."""
        self.evidence.findings.clear()
        self.first_handle = lib.cs_last_handle_serial()
        forget_failed_start()
        if memory.has_gone(self._run_file):
            return
        try:
            with open(self._shared, "r+b", buffering=0) as file:
                self._slot = memory.take_slot(file.fileno(), self._table)
        except OSError as error:
            self._give_up(error)
            return
        lib.cs_share_ledger(self._slot.ledger)
        who = {"pid": os.getpid(), "argv": sys.orig_argv, "rank": os.environ.get("RANK")}
        self.log(who=who, scope=self.id, gaps=hooks.process_gaps())

    def log(self, **fields: object) -> None:
        try:
            if self._slot:
                self._slot.write(fields)
        except OSError as error:
            self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        """The process stays guarded, and prints its own findings when it ends."""
        self._slot = None
        self._table.why_lost = os.fsencode(str(error.strerror))

    def note(self, gaps: Iterable[str]) -> None:
        for gap in gaps:
            if gap not in self._sent_gaps:
                self._sent_gaps.add(gap)
                self.log(gaps=[gap])

    def note_skipped_call(self) -> None:
        self._skipped += 1
        if self._skipped == 1:  # the rest are sent at the end, so that the log stays small
            self.log(skipped=1)

    def receive(self, findings: Iterable[Finding], shown: bool = False) -> None:
        super().receive(findings := list(findings))
        kept = (self.evidence.findings.get(identity(finding)) for finding in findings)
        self._send(filter(None, kept), repeats=False, shown=shown)

    def _send(self, findings: Iterable[Finding], repeats: bool, shown: bool) -> None:
        """Repeats are sent once, at the end, so that the log stays small."""
        for finding in findings:
            sent = self._sent.get(identity(finding), 0)
            if not sent or (repeats and finding.count > sent):
                self._sent[identity(finding)] = finding.count
                fields = asdict(with_absolute_paths(finding))
                self.log(finding={**fields, "count": finding.count - sent}, shown=shown)
                if finding.severity == "error" and not self._slot:
                    self._table.lost_errors = True

    def await_supervisor(self) -> bool:
        """Lets it print our findings, or they could land in the middle of a traceback."""
        held = (lib.cs_current_ledger().used, len(self._sent))
        polls, deadline = self._table.polls, monotonic() + _SUPERVISOR_SECONDS
        while self._slot and not memory.has_gone(self._run_file):
            if held == self._awaited or self._table.polls > polls + 1 or monotonic() > deadline:
                self._awaited = held
                return True
            sleep(0.005)
        return False

    def finish(self) -> None:
        install()
        self.adopt_from_paused()
        # The record of a fault stays for the supervisor to read.
        if not lib.cs_await_last_kernels(self.id, _LAST_KERNELS_SECONDS):
            self.note([KERNEL_STILL_RUNNING])
        self.look_for_leaks()
        # The program may have chosen the simulator by itself.
        self.log(simulated=simulator.active(), ignores=self.policy.ignore_matches())
        self.note(hooks.process_gaps())
        tally = lib.cs_current_ledger().tally
        self.note([*(of_pools() if tally.unowned else ()), *allocators.gaps(bool(tally.inexact))])
        self.receive(findings_that_ended_the_program(), shown=True)
        self.hand_over()

    def hand_over(self) -> None:
        """Pass on what is left. If no supervisor will read it, print it."""
        self.look_for_failed_start()
        if self._watch:
            audit = self._watch.evidence(self.settings)
            self.receive(audit)
            self.log(audited=audit.audited, gaps=[*audit.gaps], ignores=audit.ignores)
        lib.cs_settle_scope(self.id, True)
        supervised = self._slot and not memory.has_gone(self._run_file)
        unread = [] if supervised else self.report.findings
        self._send(self.evidence, repeats=True, shown=True)
        self.log(skipped=self._skipped, ended=True, has_started=bool(lib.cs_started()))
        for cause in causes_of(unread):
            say(f"process {os.getpid()}: {cause.in_full()}")


def add_to_run(findings: Iterable[Finding]) -> None:
    """Count findings that the user has been shown already. Outside a run this does nothing."""
    if _scope:
        _scope.receive(findings, shown=True)


def tell_run_incomplete(reason: str) -> None:
    """Why the program has done only a part of its work. Outside a run this does nothing."""
    if _scope:
        _scope.log(incomplete=reason)


def settings_of_run() -> dict[str, Any]:
    return _scope.settings if _scope else {}


def start(run_file: str) -> None:
    global _scope
    with open(run_file, "rb") as file:
        run = json.loads(file.readline())
    if run["build"] != BUILD:
        raise RuntimeError(f"it has cublas_safe {BUILD}, and the run has {run['build']}")
    if os.getppid() == run["supervisor"] != 1:  # process 1 is also the parent of orphans
        # SIGKILL is the one signal that the supervisor cannot pass on.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if run["settings"].get("exact"):
        use_exact_allocators()
    elif run["settings"].get("sanitize"):
        switch_off_pools()
    front_end.current = "run"
    lib.cs_watch_reader(run["supervisor"])
    _scope = scope = ProcessScope(run_file, run["memory"], run["settings"])
    os.register_at_fork(after_in_child=scope.attach)
    atexit.register(scope.finish)
    observe(os._exit, lambda status: scope.hand_over())
    watch_for_uncaught(add_to_run, scope.await_supervisor)
    watch_children(scope.note)
