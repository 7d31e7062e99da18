"""Merges the tests' reports, from every worker, for the terminal, JSON and JUnit."""

from __future__ import annotations

import os
import stat
import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pytest

from .._guard import exit_report
from .._guard.baseline import Outcome
from .._native.loader import advice_for_no_gpu
from .._report.annotations import annotation_lines
from .._report.causes import Cause, cause_of, causes_of
from .._report.colour import Paint, coloured, plain
from .._report.evidence import Evidence, finding_from_json, identity
from .._report.finding import Finding, headline, with_absolute_paths, with_short_paths, worded
from .._report.messages.gaps import NOTHING_AUDITED, PYTEST_UNFINISHED
from .._report.report import Report, evidence_of, merged, summary_of, try_write_json
from .._report.requirements import unmet
from .._report.text import counted, printable
from .._tools.run.process import add_to_run, settings_of_run, tell_run_incomplete
from .baseline import SessionBaseline, is_narrowed, why_incomplete
from .failure_text import show_causes_once
from .options import Choice

_MOST_DRAFTS = 100
"""Each draft writes the whole report again."""
_TERMINAL = "terminalreporter"


def _where(error: Finding) -> str:
    return printable(f"in {error.test}") if error.test else "outside any test"


def _unraised_error(cause: Cause, paint: Paint) -> str:
    words = worded(cause.first, paint, cause.repeats)
    return f"{paint('error', 'error')} {_where(cause.first)}: {words}"


class Summary:
    def __init__(self, choice: Choice) -> None:
        self._config, self._settings, self._evidence = choice.config, choice.settings(), Evidence()
        self._total = Report(self._evidence)
        self._simulated = False
        self._unraised: dict[tuple[object, ...], Finding] = {}
        """Errors that failed no test, and so must fail the run."""
        self._failures: list[str] = []
        """Other reasons to fail the run, until they have been shown."""
        self._announced: set[tuple[object, ...]] = set()
        self._xfailed: set[tuple[object, ...]] = set()
        self._failed_tests: list[tuple[Any, list[Finding]]] = []
        self._drafts = 0
        self._baseline, self._outcome = SessionBaseline(choice), Outcome()
        self._covered: list[Finding] = []
        self._crashed = False
        self._annotated: list[Finding] = []
        self._annotations: list[str] = []
        self._never_started: list[dict[str, Any]] = []

    @property
    def _paint(self) -> Paint:
        """pytest has weighed --color, NO_COLOR and FORCE_COLOR."""
        has_terminal = self._config.pluginmanager.has_plugin(_TERMINAL)
        return coloured if has_terminal and self._config.get_terminal_writer().hasmarkup else plain

    def pytest_sessionstart(self) -> None:
        self._save_draft()

    def add(self, fields: Mapping[str, Any], carrier: object) -> None:
        """`carrier` is the pytest report that these fields arrived in, if any."""
        covered = list(map(finding_from_json, fields.get("covered", ())))
        findings = list(map(finding_from_json, fields["findings"]))
        if fields.get("crashed"):  # the worker did not get to set any aside
            self._crashed, covered = True, list(filter(self._baseline.covers, findings))
            findings = [finding for finding in findings if finding not in covered]
        elif self._baseline.belongs_to_run:
            add_to_run(replace(finding, test=None) for finding in covered)
        self._covered += covered
        self._evidence.add(findings)
        self._evidence.absorb({**fields, "findings": []})
        self._never_started = fields.get("never_started") or self._never_started
        self._simulated |= fields.get("simulated", False)
        self._failures += fields.get("failures", ())
        findings = [self._count_error(finding, carrier) for finding in findings]
        if isinstance(carrier, pytest.TestReport) and carrier.failed:
            errors = [x for x in findings if (x.test, x.severity) == (carrier.nodeid, "error")]
            self._failed_tests.append((carrier, errors))
        self._annotated += map(with_absolute_paths, findings)
        if findings:
            self._save_draft()
            if not fields.get("crashed"):  # a run reads what a dead worker left by itself
                add_to_run(findings)

    def _count_error(self, finding: Finding, carrier: object) -> Finding:
        """Returns it as a run should count it: an error in an xfail test must not fail the run."""
        if finding.severity != "error":
            return finding
        if finding.test is not None and hasattr(carrier, "wasxfail"):
            self._xfailed.add(identity(finding))
            return replace(finding, severity="warning")
        if finding.test is not None and getattr(carrier, "failed", False):
            self._unraised.pop(identity(finding), None)  # from an attempt that was run again
        else:
            self._unraised[identity(finding)] = finding
        if carrier:
            self._announce(finding)
        return finding

    def _announce(self, error: Finding) -> None:
        """pytest prints failures at the end, which a run that is killed never reaches.

        A handler for SIGTERM would not do: Python cannot run it while a call waits for the GPU.
        """
        place = cause_of(error)
        if place not in self._announced and self._config.pluginmanager.has_plugin(_TERMINAL):
            self._announced.add(place)
            writer = self._config.get_terminal_writer()
            if writer.width_of_current_line:
                writer.line()
            writer.line(f"error {_where(error)}: {headline(error)}", red=True)
            writer.flush()

    def _json(self) -> dict[str, Any]:
        return {**self._total.to_json(), "simulated": self._simulated, **self._outcome.fields}

    def _save_draft(self) -> None:
        """So that a run that is killed leaves its findings, and not an earlier run's report."""
        path = self._settings.get("json")
        if not path or self._config.option.collectonly or self._drafts == _MOST_DRAFTS:
            return
        # A pipe, or the link /dev/stdout, would get one report after another.
        if not os.path.lexists(path) or stat.S_ISREG(os.lstat(path).st_mode):
            self._drafts += 1
            fields = self._json()
            try_write_json(path, {**fields, "gaps": [*fields["gaps"], PYTEST_UNFINISHED]})
        exit_report.expect_json(path, has_draft=bool(self._drafts))

    def _conclude(self, incomplete: str | None) -> None:
        if self._baseline.belongs_to_run:
            if incomplete:
                tell_run_incomplete(incomplete)
            return
        covered = list(map(with_short_paths, self._covered))
        self._outcome = outcome = self._baseline.conclude(covered, self._total, incomplete)
        self._failures += outcome.failures
        self._evidence.add(outcome.surplus)
        self._annotated += outcome.surplus
        self._unraised |= {identity(f): f for f in outcome.surplus if f.severity == "error"}
        add_to_run(outcome.surplus)

    def finish(self, session: pytest.Session, finished_tests: int, has_skipped: bool) -> None:
        total, of_run = self._total, settings_of_run()
        # A suite that skips or deselects tests may only have been checking for a GPU.
        if self._never_started and not (has_skipped or is_narrowed(session.config)):
            self.add({**Report().to_json(), "findings": self._never_started}, None)
        if self._settings.get("audit") and not (self._evidence.audited or of_run.get("audit")):
            self._evidence.note(NOTHING_AUDITED)
        # A run sees the calls of child processes too, so it judges what both of them require.
        own = {name: x for name, x in self._settings.items() if x != of_run.get(name)}
        self._failures += unmet(own, total, front_end="pytest")
        show_causes_once(self._failed_tests, self._paint)
        reasons = ["a worker crashed"] * self._crashed + self._failures
        self._conclude(reasons[0] if reasons else why_incomplete(session, finished_tests))
        if path := self._settings.get("json"):
            self._failures += try_write_json(path, self._json())
            exit_report.forget_json(path)
        if (self._failures or self._unraised) and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if of_run.get("output_format") != "github":  # or the run prints the same ones
            findings = map(with_short_paths, self._annotated)
            self._annotations = annotation_lines(self._settings, findings, self._failures)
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

    def pytest_terminal_summary(
        self, terminalreporter: pytest.TerminalReporter, exitstatus: int
    ) -> None:
        if terminalreporter.config.option.collectonly:
            return
        paint = self._paint
        warnings = (finding for finding in self._outcome.surplus if finding.severity == "warning")
        paragraphs = [
            *(_unraised_error(cause, paint) for cause in causes_of(self._unraised.values())),
            *(cause.in_full(paint) for cause in causes_of(warnings)),
            *self._paragraphs(paint, bool(exitstatus)),
        ]
        self._failures = []
        if paragraphs[1:]:
            terminalreporter.section("cublas-safe")
        terminalreporter.write_line("\n".join([*paragraphs[:-1], f"cublas-safe: {paragraphs[-1]}"]))

    def _paragraphs(self, paint: Paint, has_failed: bool) -> list[str]:
        total, notes = merged([self._total.to_json()]), list(self._outcome.notes)
        if self._xfailed:
            evidence_of(total).take(lambda finding: identity(finding) in self._xfailed)
            notes.append(f"xfail excused {counted(len(self._xfailed), 'error')}")
        if has_failed and not (self._simulated or total.checked or total.launches["total"]):
            notes += advice_for_no_gpu()
        facts = {"simulated": self._simulated, "notes": notes, "failures": self._failures}
        return summary_of(total, **facts, paint=paint)

    def pytest_unconfigure(self) -> None:
        """Where the summary is turned off, the run would fail without a word."""
        for failure in self._failures:
            print(f"cublas-safe: error: {printable(failure)}", file=sys.stderr)
        if self._annotations:  # another plugin may have left its line unfinished
            print("", *self._annotations, sep="\n")
