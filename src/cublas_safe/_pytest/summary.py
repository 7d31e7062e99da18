"""Merges the tests' reports, from every worker, for the terminal, JSON and JUnit."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import pytest

from .._findings.evidence import Evidence, finding_from_json
from .._findings.finding import Finding
from .._findings.report import Report, write_json
from .._findings.text import counted, printable
from .._native import simulator
from .options import Choice


class Summary:
    def __init__(self, choice: Choice) -> None:
        self._settings, self._evidence = choice.settings(), Evidence()
        self._total = Report(self._evidence)
        self._silent = self._simulated = False
        self._unraised: list[Finding] = []
        """Errors that failed no test, and so must fail the run."""
        self._excused = 0

    def add(self, fields: Mapping[str, Any], carrier: object) -> None:
        """`carrier` is the report of pytest's that brought them, if any."""
        self._evidence.absorb(fields)
        self._simulated |= fields.get("simulated", False)
        errors = [finding_from_json(f) for f in fields["findings"] if f["severity"] == "error"]
        for error in errors:
            if error.test is not None and hasattr(carrier, "wasxfail"):
                self._excused += 1
            elif error.test is None or not getattr(carrier, "failed", False):
                self._unraised.append(error)

    @pytest.hookimpl(tryfirst=True)  # before the JUnit plugin writes its file
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        total = self._total
        if session.config.option.collectonly:
            return
        self._silent = bool(self._settings.get("require_calls")) and not total.checked
        if (self._silent or self._unraised) and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if path := self._settings.get("json"):
            write_json(path, {**total.to_json(), "simulated": self._simulated})
        totals = {
            "checked": total.checked.total(),
            "unchecked": total.unchecked.total(),
            "errors": len(total.errors),
            "warnings": len(total.warnings),
            **Counter(finding.rule for finding in total),
        }
        # The record_testsuite_property fixture does the same, but not under xdist.
        for plugin in session.config.pluginmanager.get_plugins():
            if type(plugin).__name__ == "LogXML":
                for name, value in totals.items():
                    plugin.add_global_property(f"cublas_safe.{name}", value)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if terminalreporter.config.option.collectonly:
            return
        terminalreporter.section("cublas-safe")
        for error in self._unraised:
            where = printable(f"in {error.test}") if error.test else "outside any test"
            terminalreporter.write_line(f"error {where}: {error}", red=True)
        if self._simulated:
            terminalreporter.write_line(simulator.NOTICE)
        terminalreporter.write_line(self._total.summary())
        if self._excused:
            terminalreporter.write_line(f"  xfail excused {counted(self._excused, 'error')}")
        if self._silent:
            message = "error: no data pointer was checked, and require-calls is set"
            terminalreporter.write_line(message, red=True)
