"""One open guard. `guard`, `run` and pytest differ only in what they do with its report."""

import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from .._findings.errors import CheckError, CheckWarning, NothingCheckedError
from .._findings.evidence import Evidence, identity
from .._findings.finding import Finding, Severity
from .._findings.report import Report
from .._findings.text import user_depth
from .._native import ffi, lib
from . import hooks
from .handles import leaks, live_handles
from .launches import escaped_rejection
from .policy import Policy
from .records import take_findings
from .settings import inherit
from .tally import add_counts, snapshot

LEAK_AT_LEAST = 3
"""One or two handles that outlive a guard are probably kept on purpose."""
_DEATHS = ("kernel-fault", "context-poisoned")
_open: dict[int, "Scope"] = {}


class Scope:
    def __init__(self, settings: Mapping[str, Any], kind: int = lib.CS_GUARD) -> None:
        hooks.install()
        enclosing = innermost()
        self.settings: dict[str, Any] = inherit(enclosing.settings if enclosing else {}, settings)
        self.policy, self.evidence = Policy(self.settings), Evidence(refresh=self.refresh)
        self.report = Report(self.evidence)
        self.first_handle = lib.cs_last_handle_serial()
        self._refreshing, self._counted = threading.RLock(), snapshot()
        self.id = lib.cs_scope_enter(self.policy.native, kind, ffi.NULL, 0)
        _open[self.id] = self

    def refresh(self) -> None:
        with self._refreshing:
            self.evidence.add(self._fold_deaths(take_findings(self.id)))
            before, self._counted = self._counted, snapshot()
            add_counts(self.evidence, before, self._counted, lib.cs_current_ledger())
            self.evidence.note(*hooks.process_gaps())

    def receive(self, findings: Iterable[Finding]) -> None:
        """Take over findings from Python, or from a scope inside this one."""
        with self._refreshing:
            self.evidence.add(findings)

    def take(self, severity: Severity) -> list[Finding]:
        """Remove these findings from the report, to be told elsewhere."""
        with self._refreshing:
            return self.evidence.current().take(lambda finding: finding.severity == severity)

    def insist_on_calls(self) -> None:
        __tracebackhide__ = True
        if self.settings.get("require_calls") and not self.report.checked:
            raise NothingCheckedError(f"no data pointer was checked: {self.report.summary()}")

    def look_for_leaks(self) -> None:
        for finding, library in leaks(live_handles(self.first_handle), LEAK_AT_LEAST):
            self.receive(self.policy.apply([finding], library))

    def look_for_fault(self, wait: bool) -> bool:
        """Whether a CUDA context was found dead; if so, the report now says why."""
        known = any(finding.rule in _DEATHS for finding in self.report.findings)
        return known or bool(lib.cs_look_for_fault(self.id, wait))

    def reconcile(self, error: BaseException | None) -> None:
        """Square the report with the exception that is leaving the scope.

        A fault that it carries accounts for the dead context, and a rejected launch whose
        failure it is becomes an error after all.
        """
        findings = [] if error is None else self.report.findings
        if isinstance(error, CheckError) and any(f.rule in _DEATHS for f in error.findings):
            self.evidence.take(lambda finding: finding.rule in _DEATHS)
        if not self.settings.get("warn_only") and (rejection := escaped_rejection(findings, error)):
            self.evidence.take(lambda finding: identity(finding) == identity(rejection))
            self.receive([replace(rejection, severity="error")])

    def _fold_deaths(self, findings: Iterable[Finding]) -> Iterator[Finding]:
        """Whatever follows from a dead context counts as a repeat of the first such finding."""
        for finding in findings:
            earlier = (f for f in self.evidence if f.rule in _DEATHS)
            first = next(earlier, None) if finding.rule in _DEATHS else None
            yield replace(first, count=finding.count) if first else finding

    def close(self) -> Report:
        lib.cs_scope_finish(self.id)
        _open.pop(self.id, None)
        hooks.install()  # notices a cuBLAS that was loaded unheard
        self.refresh()
        self.evidence.refresh = None
        return self.report


def innermost() -> Scope | None:
    return _open.get(lib.cs_current_guard())


def pass_on_warnings(findings: Iterable[Finding]) -> None:
    """To the enclosing guard, or else to Python's warnings."""
    found = [finding for finding in findings if finding.severity == "warning"]
    if found and (enclosing := innermost()):
        enclosing.receive(found)
        return
    for finding in found:
        warnings.warn(str(finding), CheckWarning, stacklevel=user_depth())
