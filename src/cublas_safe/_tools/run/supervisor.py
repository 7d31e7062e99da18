"""Starts Python as a child, shows findings as they come, and sums up when it has ended."""

import contextlib
import json
import os
import signal
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, BinaryIO

from ..._guard.baseline import Baseline
from ..._guard.ledgers import ROOM_FOR_A_BASELINE
from ..._guard.pools import sanitizer_variables
from ..._native import lib, simulator
from ..._report.causes import cause_of, causes_of
from ..._report.colour import paint_for
from ..._report.finding import Finding, with_severity
from ..._report.rules import DEAD_CONTEXT_RULES
from . import memory
from .collector import Collector, Process
from .descendants import Descendants
from .environment import guarding_environment
from .process import BUILD, say
from .sanitizer import SanitizedProgram, find_sanitizer
from .standby import standby
from .summary import sum_up

_POLL_SECONDS = 0.05
_SI_KERNEL = 0x80
_PASSED_ON = {
    signal.SIGINT,
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGQUIT,
    signal.SIGALRM,
    signal.SIGUSR1,
    signal.SIGUSR2,
}


@contextlib.contextmanager
def _signals_held() -> Iterator[set[int | signal.Signals]]:
    """Blocks signals until the summary is printed. Yields the earlier mask, for the program."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # ignoring it would discard the status
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {*_PASSED_ON, signal.SIGCHLD})
    try:
        yield mask
    finally:
        while signal.sigtimedwait(_PASSED_ON, 0):  # too late for the program
            pass
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _run_file(shared: int, settings: Mapping[str, Any]) -> BinaryIO:
    """Its first line describes the run. A Python that cannot join it appends the reason.

    Closing it tells the processes that are left to print their own findings.
    """
    run = {"settings": settings, "build": BUILD, "supervisor": os.getpid()}
    file = memory.new_file(memory.FILE_NAME)
    os.write(file.fileno(), json.dumps({**run, "memory": memory.path_of(shared)}).encode() + b"\n")
    return file


def _environment(run_file: BinaryIO, settings: Mapping[str, Any]) -> dict[str, str]:
    environment = guarding_environment(memory.path_of(run_file.fileno()))
    if "simulate" in settings:
        environment[simulator.VARIABLE] = str(int(settings["simulate"]))
    if settings.get("sanitize"):
        environment.update(sanitizer_variables(settings))
    return environment


def _from_outside(received: signal.struct_siginfo, child: int) -> bool:
    """The terminal's signals reach the child without our help, as do its own to its group.

    The sender's pid cannot tell the terminal: it is also 0 for a signal from outside a container.
    One that another process sends to the whole group is passed on too, and so may arrive twice.
    """
    return received.si_code != _SI_KERNEL and received.si_pid != child


class _Program:
    """The program as our own child. A SanitizedProgram has these methods too."""

    pid = 0
    launchers: Sequence[int] = ()

    def start(
        self, command: Sequence[str], environment: Mapping[str, str], mask: Iterable[int]
    ) -> None:
        self.pid = os.posix_spawn(command[0], list(command), environment, setsigmask=mask)

    def receive(self, number: int, pass_on: bool) -> None:
        if pass_on:
            os.kill(self.pid, number)

    def poll(self) -> int | None:
        ended, status = os.waitpid(self.pid, os.WNOHANG)
        return os.waitstatus_to_exitcode(status) if ended else None


def _wait(
    program: _Program | SanitizedProgram, collector: Collector, descendants: Descendants
) -> int:
    while (status := program.poll()) is None:
        received = signal.sigtimedwait({*_PASSED_ON, signal.SIGCHLD}, _POLL_SECONDS)
        if received and received.si_signo in _PASSED_ON:
            program.receive(received.si_signo, _from_outside(received, program.pid))
        collector.poll()
        if program.pid:
            descendants.poll([*collector.guarded_pids, *program.launchers])
    return status


def _show_what_is_left(shared: int) -> None:
    left: list[Finding] = []
    Collector(shared, lambda process, finding: left.append(finding)).finish()
    if left:
        say("the run was cut short; its processes held these findings, some perhaps shown already")
    for cause in causes_of(left):
        say(cause.in_full(paint_for(sys.stderr)))


def supervise(arguments: Sequence[str], settings: Mapping[str, Any]) -> int:
    """Returns the exit status; a negative one is the signal that ended the program."""
    baseline = Baseline(settings, "runtime")
    tool = find_sanitizer(settings) if settings.get("sanitize") else None
    room = ROOM_FOR_A_BASELINE if baseline else lib.CS_USUAL_ROOM
    held: list[tuple[Process, Finding]] = []
    shown: set[tuple[object, ...]] = set()
    """The causes. The summary counts the other places from which each was reached."""

    def show(process: Process | None, finding: Finding) -> None:
        who = f"{process}: " if process and process.pid != program.pid else ""
        if not baseline.covers(finding) and cause_of(finding) not in shown:
            shown.add(cause_of(finding))
            say(who + with_severity(finding, paint_for(sys.stderr)))

    def show_or_hold(process: Process, finding: Finding) -> None:
        if tool and finding.rule in DEAD_CONTEXT_RULES:  # the sanitizer may have its cause
            held.append((process, finding))
        else:
            show(process, finding)

    with _signals_held() as mask, memory.created(room) as shared:
        with standby(lambda: _show_what_is_left(shared)), contextlib.ExitStack() as files:
            program = SanitizedProgram(tool, files) if tool else _Program()
            collector, descendants = Collector(shared, show_or_hold), Descendants()
            with _run_file(shared, settings) as file:
                program.start([sys.executable, *arguments], _environment(file, settings), mask)
                status = _wait(program, collector, descendants)
                gaps = [*file.read().decode(errors="replace").splitlines(), *descendants.gaps]
            collector.finish()
            collector.explain_failure(status)
            main, verdict = program.pid, None
            if isinstance(program, SanitizedProgram):
                known = [finding for process in collector.finished for finding in process.report]
                verdict = program.verdict(settings, known)
                for finding in verdict.evidence:
                    show(None, finding)
                for process, finding in held:
                    if not verdict.accounts_for(finding):
                        show(process, finding)
        failed = sum_up(collector, main, status, gaps, settings, verdict, baseline)
    return status or int(failed)
