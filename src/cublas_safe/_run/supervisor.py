"""Starts Python as a child, shows findings as they come, and sums up when it has ended."""

import contextlib
import json
import os
import re
import signal
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .._findings.finding import Finding
from .._findings.report import merged, write_json
from .._native import simulator
from .collector import Collector, Process
from .process import BUILD, SETTINGS_FILE, UNGUARDED_FILE, VARIABLE, say

_POLL_SECONDS = 0.05
_SI_KERNEL = 0x80
_DESCRIPTOR = re.compile(r"/dev/\w+|/(dev|proc/\w+)/fd/\d+")
_PASSED_ON = {
    signal.SIGINT,
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGQUIT,
    signal.SIGALRM,
    signal.SIGUSR1,
    signal.SIGUSR2,
}


def _environment(folder: str, settings: Mapping[str, Any]) -> dict[str, str]:
    paths = [str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH")]
    environment = {
        **os.environ,
        VARIABLE: folder,
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
    }
    if "simulate" in settings:
        environment[simulator.VARIABLE] = str(int(settings["simulate"]))
    return environment


def _from_outside(received: signal.struct_siginfo, child: int) -> bool:
    """The terminal's signals reach the child without our help, as do its own to its group.

    The sender's pid cannot tell the terminal: it is also 0 for a signal from outside a container.
    """
    return received.si_code != _SI_KERNEL and received.si_pid != child


def _wait(child: int, collector: Collector) -> int:
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        received = signal.sigtimedwait({*_PASSED_ON, signal.SIGCHLD}, _POLL_SECONDS)
        if received and received.si_signo in _PASSED_ON and _from_outside(received, child):
            os.kill(child, received.si_signo)
        collector.poll()
    collector.poll(last=True)
    while signal.sigtimedwait(_PASSED_ON, 0):  # too late for the program; keep the summary
        pass
    return os.waitstatus_to_exitcode(ended[1])


def supervise(arguments: Sequence[str], settings: Mapping[str, Any]) -> int:
    """Returns the exit status; a negative one is the signal that ended the program."""

    def show(process: Process, finding: Finding) -> None:
        say(f"{'' if process.pid == child else f'{process}: '}{finding.severity}: {finding}")

    with tempfile.TemporaryDirectory(prefix="cublas-safe-", ignore_cleanup_errors=True) as folder:
        run = {"settings": settings, "build": BUILD, "supervisor": os.getpid()}
        Path(folder, SETTINGS_FILE).write_text(json.dumps(run))
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # ignoring it would discard the status
        collector, gaps = Collector(Path(folder), show), []
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {*_PASSED_ON, signal.SIGCHLD})
        try:
            command, environment = [sys.executable, *arguments], _environment(folder, settings)
            child = os.posix_spawn(sys.executable, command, environment, setsigmask=mask)
            status = _wait(child, collector)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        with contextlib.suppress(FileNotFoundError):
            gaps = Path(folder, UNGUARDED_FILE).read_text(errors="replace").splitlines()

    total = merged((process.report.to_json() for process in collector.finished), gaps)
    failures, simulated = [], settings.get("simulate", simulator.active())
    simulated |= any(process.simulated for process in collector.finished)
    if all(process.pid != child for process in collector.finished):
        failures.append("the guard did not start in the program")
    if settings.get("require_calls") and not total.checked:
        failures.append("no data pointer was checked, and require-calls is set")
    if "json" in settings:
        try:
            whole = {**total.to_json(), "simulated": simulated}
            _write_reports(Path(settings["json"]), whole, collector.finished, child)
        except OSError as error:
            failures.append(f"the report could not be written: {error}")
    if simulated:
        say(simulator.NOTICE)
    say(total.summary())
    for failure in failures:
        say(f"error: {failure}")
    return status or int(bool(total.errors or failures))


def _write_reports(
    path: Path, whole: Mapping[str, Any], processes: Sequence[Process], main: int
) -> None:
    """FILE holds the whole run, and each child that used CUDA gets a file of its own beside it."""
    children: dict[int, list[dict[str, Any]]] = {}
    for process in processes:
        if process.pid != main and process.used_cuda:
            children.setdefault(process.pid, []).append(process.report.to_json())
    files = {pid: path.with_name(f"{path.stem}.{pid}{path.suffix}") for pid in children}
    if _DESCRIPTOR.fullmatch(str(path)):  # such as /dev/stdout, which has no "beside"
        files = {}
    who = {process.pid: process.who for process in processes}
    for pid, file in files.items():
        write_json(file, {**merged(children[pid]).to_json(), "pid": pid, **who[pid]})
    write_json(path, {**whole, "children": [file.name for file in files.values()]})
