"""One open guard. `guard`, `run` and pytest differ only in what they do with its report."""

import os
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Protocol

from .._native import boundary, lib
from .._report.causes import causes_of
from .._report.errors import CheckError, CheckWarning, NothingCheckedError
from .._report.evidence import Evidence, identity
from .._report.failed_calls import is_failure, possible_causes
from .._report.finding import Finding, Severity, fold_arguments
from .._report.records import findings_of, records_of
from .._report.report import Report
from .._report.requirements import misspellings, unmet
from .._report.rules import DEAD_CONTEXT_RULES
from .._report.sites import suspect
from .._report.tally import add_counts, snapshot
from .._report.text import user_depth
from . import exit_report, hooks, nesting
from .failures import escaped_rejection, failed_start
from .handles import leaks, live_handles
from .policy import Policy

LEAK_AT_LEAST = 3
"""One or two handles that outlive a guard are probably kept on purpose."""
_open: dict[int, "Scope"] = {}


class KnownFaults(Protocol):
    """A baseline. The calls that it accepts go ahead."""

    def covers(self, finding: Finding) -> bool: ...

    def describe_in(self, policy: Any) -> None: ...


class Scope:
    """`settings` are its own. The shim adds those that it inherits from the enclosing guard."""

    is_supervised = False
    """Another process receives each finding at once, so a crash loses none."""

    def __init__(
        self, settings: Mapping[str, Any], kind: int, known: KnownFaults | None = None
    ) -> None:
        install()
        self.settings, self._kind, self.known = dict(settings), kind, known
        self.policy = Policy(settings)
        self.evidence = Evidence(refresh=self.refresh, after_expect=self._after_taking)
        if known:
            known.describe_in(self.policy.native)
        self.report = Report(self.evidence)
        self.first_handle = lib.cs_last_handle_serial()
        self._refreshing, self._counted = threading.RLock(), snapshot()
        self.id, self.flags = lib.cs_new_scope_id(), 0
        self.enclosing, self._has_given_errors = 0, False

    def open(self) -> "Scope":
        _open[self.id] = self
        boundary.follow_greenlets()
        self.enclosing = nesting.current_guard(or_suspended=False)
        if not lib.cs_scope_enter(self.id, self.enclosing, self.policy.native, self._kind):
            raise MemoryError
        self.flags = lib.cs_flags_of(self.id)
        return self

    def refresh(self) -> None:
        with self._refreshing:
            lib.cs_settle_scope(self.id, False)
            for index, record in records_of(self.id):
                self._keep(self._merge_dead_contexts(findings_of(record)))
                lib.cs_settle_record(index, record.count)
            before, self._counted = self._counted, snapshot()
            add_counts(self.evidence, before, self._counted, lib.cs_current_ledger())
            self.evidence.note(*hooks.process_gaps())

    def _keep(self, findings: Iterable[Finding]) -> None:
        """Keeps all of them or none, since a refresh that is interrupted reads them again."""
        before: dict[tuple[object, ...], Finding | None] = {}
        try:
            for finding in findings:
                before.setdefault(key := identity(finding), self.evidence.findings.get(key))
                self.evidence.add([finding])
                self._hold_for_exit_report(finding)
        except BaseException:
            for key, earlier in before.items():
                if earlier:
                    self.evidence.findings[key] = earlier
                else:
                    self.evidence.findings.pop(key, None)
            raise

    def _hold_for_exit_report(self, finding: Finding) -> None:
        if self.id in _open and not self.is_supervised and finding.severity == "error":
            exit_report.hold(self.id, finding)

    def _after_taking(self) -> None:
        """A finding taken from the report must not fail a later wait, nor be printed at a crash."""
        lib.cs_forget_errors(self.id)
        for finding in (errors := self.report.errors)[: lib.CS_MAX_KEPT_ERRORS]:
            self._hold_for_exit_report(finding)
        if not any(finding.refused for finding in errors):
            lib.cs_mark_reported(self.id)

    def give_errors(self) -> Iterator[Finding]:
        """Yields its errors for another scope to receive. After one full pass it yields none."""
        if not self._has_given_errors:
            yield from self.report.errors
            self._has_given_errors = True

    def receive(self, findings: Iterable[Finding]) -> None:
        """Take over findings from Python, or from a scope inside this one."""
        with self._refreshing:
            self._keep(findings)

    def take(self, severity: Severity) -> list[Finding]:
        """Remove the findings of this severity from the report, to be shown elsewhere."""
        with self._refreshing:
            taken = self.evidence.current().take(lambda finding: finding.severity == severity)
            if severity == "error":
                self._after_taking()
            return taken

    def note_skipped_call(self) -> None:
        """For a call that Python refused, and of which the ledger therefore has no record."""

    def check_required_calls(self) -> None:
        __tracebackhide__ = True
        if reasons := unmet(self.settings, self.report):
            raise NothingCheckedError(f"{'; '.join(reasons)}: {self.report.summary()}")

    def look_for_leaks(self) -> None:
        for finding, library in leaks(live_handles(self.first_handle), LEAK_AT_LEAST):
            self.receive(self.policy.apply([finding], library))

    def look_for_failed_start(self) -> None:
        self.receive(self.policy.apply(*failed_start()))

    def look_for_fault(self, wait: bool) -> bool:
        """Whether a CUDA context was found dead; if so, the report now says why."""
        known = any(finding.rule in DEAD_CONTEXT_RULES for finding in self.report.findings)
        return known or bool(lib.cs_look_for_fault(self.id, wait))

    def reconcile(self, error: BaseException | None) -> None:
        """Adjust the report to the exception that is leaving the scope. A dead context that it
        explains is dropped, and a rejected launch that caused it becomes an error. If the scope
        fails, its failed calls are added as warnings, since one of them may be the cause."""
        findings = [] if error is None else self.report.findings
        carried = error.findings if isinstance(error, CheckError) else ()
        if any(finding.rule in DEAD_CONTEXT_RULES for finding in carried):
            self.evidence.take(lambda finding: finding.rule in DEAD_CONTEXT_RULES)
        rejection = escaped_rejection(self.evidence.failed_calls, error)
        if rejection and identity(rejection) not in map(identity, (*findings, *carried)):
            self.receive(self.policy.apply([rejection]))
        if self.evidence.failed_calls and (is_failure(error) or self.report.errors):
            known = [*self.evidence, *carried]
            self.receive(possible_causes(self.evidence.failed_calls, known))

    def _merge_dead_contexts(self, findings: Iterable[Finding]) -> Iterator[Finding]:
        for finding in findings:
            earlier = (f for f in self.evidence if f.rule in DEAD_CONTEXT_RULES)
            first = next(earlier, None) if finding.rule in DEAD_CONTEXT_RULES else None
            yield replace(first, count=finding.count) if first else finding

    def adopt_from_paused(self) -> None:
        """Take the findings of suspended guards, since a generator or task may never be resumed."""
        for inner in filter(None, map(_open.get, nesting.paused_since(self.id))):
            self.receive(inner.take("error") + inner.take("warning"))

    def close(self) -> Report:
        """It may be called again, if it was interrupted."""
        if self._kind == lib.CS_WHOLE_PROCESS:
            self.adopt_from_paused()
        lib.cs_settle_scope(self.id, True)
        lib.cs_look_for_fault(self.id, False)
        lib.cs_mark_reported(self.id)
        lib.cs_scope_leave(self.id)
        nesting.end_block(self.id)
        _open.pop(self.id, None)
        if self.evidence.refresh:
            install()  # notices a cuBLAS whose loading the hooks missed
            self.refresh()
            self.evidence.match_ignores(self.policy.ignore_matches())
            self.evidence.note(*hooks.allocator_gaps(self.evidence))
            self.evidence.refresh = self.evidence.after_expect = None
        lib.cs_forget_errors(self.id)
        return self.report


def _unlock_after_fork() -> None:
    """The thread that held a lock does not exist in the child, and so cannot release it."""
    for scope in _open.values():
        scope._refreshing = threading.RLock()


os.register_at_fork(after_in_child=_unlock_after_fork)


def install() -> None:
    hooks.install(_deliver_from_boundary)


def innermost() -> Scope | None:
    return _open.get(nesting.current_guard())


def _deliver_from_boundary(faults: list[Finding], library: str) -> CheckError | None:
    """Gives the error if the call is to be refused."""
    if not (scope := innermost()):
        return None
    findings = scope.policy.apply(fold_arguments(faults), library, before_call=True)
    refusing = [replace(finding, refused=False) for finding in findings if finding.refused]
    if not refusing or (scope.known and all(map(scope.known.covers, refusing))):
        scope.receive(replace(finding, refused=False) for finding in findings)
        if findings:
            suspect(findings[0].rule)
        return None
    scope.receive(findings)
    scope.note_skipped_call()
    return CheckError(findings, is_in_report=True)


def pass_on_warnings(findings: Iterable[Finding]) -> None:
    """Give the warnings to the enclosing guard, or else to Python's `warnings`."""
    found = [finding for finding in findings if finding.severity == "warning"]
    if found and (enclosing := innermost()):
        enclosing.receive(found)
        return
    for cause in causes_of(found):
        warnings.warn(str(cause), CheckWarning, stacklevel=user_depth())


def warn_of_misspellings(matches: Mapping[str, bool]) -> None:
    """For where no summary is printed, which would show the coverage gap."""
    for message in misspellings(matches):
        warnings.warn(message, CheckWarning, stacklevel=user_depth())
