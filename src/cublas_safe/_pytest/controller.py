"""Under pytest-xdist: replaces dead workers without limit, and runs and reports each test once."""

from __future__ import annotations

import contextlib
import tempfile
from collections import Counter
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest
from xdist.scheduler import LoadScheduling, WorkStealingScheduling

from .._report.evidence import Evidence
from .._report.finding import Finding
from .._report.messages.gaps import WORKER_CRASHED
from .._report.report import Report
from .._report.text import printable
from . import crashes
from .listener import REPORT_FIELD, send_last
from .options import Choice
from .recovery import DEATH, WORKER_INPUT, stop_line
from .versions import wrapper

_SCHEDULERS = {"load": LoadScheduling, "worksteal": WorkStealingScheduling}
_OTHER_SCHEDULER = "Use --dist load or --dist worksteal, under which the run goes on."
_UNLIMITED = 1 << 30
_MOST_DEATHS_WITHOUT_A_TEST = 3


def _crash_report(findings: list[Finding], test: str | None) -> dict[str, Any]:
    found = Evidence()
    found.add(replace(finding, test=test) for finding in findings)
    found.note(WORKER_CRASHED)
    return {**Report(found).to_json(), "crashed": True}


class Controller:
    def __init__(self, choice: Choice) -> None:
        self._config = config = choice.config
        self._scheduler = _SCHEDULERS.get(config.option.dist)
        if choice.isolate and not self._scheduler:
            raise pytest.UsageError(
                f"--cublas-safe-isolate cannot work with --dist {config.option.dist}. "
                + _OTHER_SCHEDULER
            )
        if config.option.maxworkerrestart is None:
            config.option.maxworkerrestart = str(_UNLIMITED)
        self._folder = tempfile.TemporaryDirectory(prefix="cublas-safe-")
        config.add_cleanup(self._folder.cleanup)
        self._last_phase: dict[Any, pytest.TestReport] = {}
        """The latest report of the test that each worker is running."""
        self._running: Counter[str] = Counter()
        self._finished: set[int] = set()
        """Positions in the collection, since a test may be run again and ids can repeat."""
        self._crashed: dict[Any, list[Finding]] = {}
        """What each worker that crashed had found, until a test's report carries it."""
        self._collected = self._deaths = self._deaths_without_a_test = 0
        self._stopped: tuple[str, str] | None = None
        """Why xdist is ending the run early, and the remedy."""

    @property
    def _not_run(self) -> int:
        return self._collected - len(self._finished)

    def _files(self, node: Any) -> str:
        return str(Path(self._folder.name, node.gateway.id))

    def pytest_configure_node(self, node: Any) -> None:
        orders = {"files": self._files(node), "replaceable": bool(self._scheduler)}
        node.workerinput[WORKER_INPUT] = orders
        send, notify = node.sendcommand, node.notify_inproc

        def send_unless_dead(name: str, **arguments: object) -> None:
            # xdist has queued the worker's death, and the scheduler will take its tests back.
            with contextlib.suppress(OSError):
                send(name, **arguments)

        def notify_of_death(event: str, **arguments: object) -> None:
            # xdist replaces only a worker that died, but only one that ends in good order
            # hands over its output, which pytest-cov and our own summary need.
            cause = getattr(node, "workeroutput", {}).get(DEATH)
            if not (cause and self._scheduler):
                notify(event, **arguments)
            elif event == "workerfinished":  # the scheduler must hear nothing from it after this
                notify("errordown", node=node, error=printable(cause))

        node.sendcommand, node.notify_inproc = send_unless_dead, notify_of_death

    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Any:
        if not self._scheduler:
            return None
        running, last_phase, finished = self._running, self._last_phase, self._finished

        class Scheduler(self._scheduler):  # type: ignore[name-defined,misc]
            def mark_test_complete(self, node: Any, *arguments: Any) -> None:
                last_phase.pop(node, None)
                super().mark_test_complete(node, *arguments)

            def is_running(self, node: Any) -> bool:
                """A test's start is announced by its id alone, and ids can repeat."""
                heads = {n: self.collection[q[0]] for n, q in self.node2pending.items() if q}
                head = heads.pop(node)
                return bool(running[head] > [*heads.values()].count(head))

            def remove_node(self, node: Any) -> str | None:
                """xdist blames the head of the node's queue, whether or not it had begun."""
                queue, last = self.node2pending[node], last_phase.get(node)
                between_phases = last and last.when != "teardown"
                if queue and (between_phases or self.is_running(node)):
                    finished.add(queue[0])
                else:
                    self.pending[:0] = queue[1:] if last else queue
                    queue.clear()
                crashed: str | None = super().remove_node(node)
                self.pending.sort()
                if self.pending:
                    self.schedule()
                return crashed

        return Scheduler(config, log)

    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._collected = len(ids)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._running[nodeid] += 1
        self._deaths_without_a_test = 0

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not hasattr(report, "context"):  # a subtest ends no phase
            self._last_phase[getattr(report, "node", None)] = report
        if report.when == "teardown":
            self._running[report.nodeid] -= 1
            if hasattr(report, "item_index"):  # the report of a crash has none
                self._finished.add(report.item_index)

    def pytest_testnodedown(self, node: Any, error: object) -> None:
        findings = crashes.collect(self._files(node))
        if not hasattr(node, "workeroutput"):
            self._crashed[node] = findings
        if error is None:
            if cause := node.workeroutput.get(DEATH):
                self._stopped = cause, _OTHER_SCHEDULER
            return
        if error == "keyboard-interrupt":
            return
        if not self._scheduler:
            # These schedulers would hand the same test to the next worker.
            last = self._last_phase.get(node)
            cause = f"a worker crashed{f' in or after {last.nodeid}' if last else ''}"
            pytest.exit(stop_line(cause, self._not_run, _OTHER_SCHEDULER), 1)
        self._deaths += 1
        if self._deaths > (limit := int(self._config.option.maxworkerrestart)):
            self._stopped = f"--max-worker-restart is {limit}", "Leave it out to run them."
        self._deaths_without_a_test += 1
        if self._deaths_without_a_test > _MOST_DEATHS_WITHOUT_A_TEST * len(self._config.option.tx):
            cause, remedy = "workers keep dying before any test starts", "Try one run without -n."
            pytest.exit(stop_line(cause, self._not_run, remedy), 1)

    def pytest_handlecrashitem(self, report: pytest.TestReport) -> None:
        """Give xdist's report of a crash its phase, and whatever the worker could still say."""
        node = report.node
        path, _, name = report.nodeid.partition("::")
        report.location = (path, None, name)  # xdist heads its report with the file alone
        last = self._last_phase.get(node)
        if last is None or last.when == "teardown":  # that was an earlier attempt's
            report.when = "setup"
        else:
            report.when = "call" if last.when == "setup" and last.passed else "teardown"
        if report.when != "teardown":
            self._running[report.nodeid] -= 1
        findings = self._crashed.pop(node, [])
        lines = [f"cublas_safe: {finding}" for finding in findings]
        report.longrepr = "\n".join([*lines, str(report.longrepr)])
        setattr(report, REPORT_FIELD, _crash_report(findings, report.nodeid))

    @wrapper()  # before the summary
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, Any, Any]:
        for node, findings in self._crashed.items():
            last = self._last_phase.get(node)
            test = last.nodeid if last and last.when != "teardown" else None
            send_last(session.config, _crash_report(findings, test))
        cut_short = self._stopped and self._not_run
        if cut_short and session.exitstatus == pytest.ExitCode.OK:  # xfail excused the death
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        return (yield)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._stopped and self._not_run:
            cause, remedy = self._stopped
            terminalreporter.write_line(stop_line(cause, self._not_run, remedy))
