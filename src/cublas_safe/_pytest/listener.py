"""Carries reports from the tests to the summary, which is loaded only when one arrives."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import pytest

from .._guard.settings import REQUIREMENTS
from .options import Choice
from .versions import SUPPORTED

if TYPE_CHECKING:
    from .summary import Summary

LISTENER = "cublas-safe-listener"
REPORT_FIELD = "cublas_safe"
"""The attribute of a TestReport that carries our report as JSON, from worker to controller too."""


class Listener:
    """With markers alone, an xdist controller learns of the guard from a worker's first report."""

    def __init__(self, choice: Choice) -> None:
        self._choice = choice
        self._summary: Summary | None = None
        self._finished: set[str] = set()
        self._has_skipped = False
        if choice.everywhere:
            self._start()

    def _start(self) -> Summary:
        from .summary import Summary

        self._summary = summary = Summary(self._choice)
        self._choice.config.pluginmanager.register(summary)
        return summary

    def receive(self, fields: dict[str, Any] | None, report: object = None) -> None:
        self._has_skipped |= getattr(report, "skipped", False)
        if fields:
            (self._summary or self._start()).add(fields, report)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "teardown":
            self._finished.add(report.nodeid)
        self.receive(getattr(report, REPORT_FIELD, None), report)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.receive(getattr(report, REPORT_FIELD, None), report)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self.receive(getattr(node, "workeroutput", {}).pop(REPORT_FIELD, None))

    @pytest.hookimpl(tryfirst=True)  # before the JUnit plugin writes its file
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Not the summary's own hook, since the first report may arrive during this very call."""
        if self._summary and not session.config.option.collectonly:
            self._summary.finish(session, len(self._finished), self._has_skipped)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._summary or self._choice.config.option.collectonly or not SUPPORTED:
            return
        if note := _unenforced(self._choice):
            terminalreporter.write_line(note, yellow=True)


def _unenforced(choice: Choice) -> str | None:
    """For a run that guarded nothing. It does not fail: the setting may be meant for CI alone."""
    try:
        if not (given := [name for name in REQUIREMENTS if choice.settings().get(name)]):
            return None
    except pytest.UsageError as error:
        return f"{error} (no test was guarded, so this run did not need the settings)"
    from .._tools.run.process import VARIABLE

    if VARIABLE in os.environ and not any(choice.ini[name] for name in given):
        return None  # `cublas-safe run` enforces the table's
    return (
        f"cublas-safe: {given[0].replace('_', '-')} is set, but was not enforced, because no test "
        "was guarded; add --cublas-safe"
    )


def send_last(config: pytest.Config, fields: dict[str, Any]) -> None:
    """For what is found when no test is left whose report could carry it."""
    if isinstance(listener := config.pluginmanager.get_plugin(LISTENER), Listener):
        listener.receive(fields)
    else:
        config.workeroutput[REPORT_FIELD] = fields  # type: ignore[attr-defined]
