"""The guard that is open just now, whether CUDA is still alive, and what has yet to be sent."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from .._guard.baseline import Baseline
from .._guard.scope import Scope
from .._native import lib, simulator
from .._report.evidence import Evidence, finding_to_json
from .._report.finding import Finding, with_absolute_paths
from .._report.report import Report


class CurrentGuard:
    def __init__(self, may_wait: bool, baseline: Baseline) -> None:
        self._baseline = baseline
        self._covered: list[Finding] = []
        self._may_wait, self._unsent = may_wait, Evidence()
        self.scope: Scope | None = None
        self.dead = False
        """The CUDA context is dead, and something has already been blamed for it."""

    def open(self, settings: Mapping[str, Any], with_baseline: bool = True) -> Scope:
        known = self._baseline if with_baseline else None
        self.scope = Scope(settings, lib.CS_WHOLE_PROCESS, known).open()
        return self.scope

    def take_errors(self, wait: bool, failure: BaseException | None = None) -> list[Finding]:
        """With `wait`, or once something is wrong anyway, this looks for a dead context."""
        if self.dead:  # any later error is only a result of the dead context
            return []
        wait = self._may_wait and (wait or failure is not None)
        if not (scope := self.scope):
            return self._unguarded_errors(failure) if wait else []
        scope.adopt_from_paused()
        if not wait:
            scope.look_for_fault(wait=False)
            wait = self._may_wait and bool(scope.report.errors)
        self.dead = wait and scope.look_for_fault(wait=True)
        scope.reconcile(failure)
        return scope.take("error")

    def _unguarded_errors(self, failure: BaseException | None) -> list[Finding]:
        """A test that opted out of the guard can still kill the context for the others."""
        self.open({})
        return self.take_errors(True, failure) + self.close()

    def close(self) -> list[Finding]:
        """Keep the counts, and return the findings that nobody has taken."""
        scope, self.scope = self.scope, None
        if not scope:
            return []
        scope.close()
        errors, warnings = scope.take("error"), scope.take("warning")
        self._unsent.absorb(scope.report.to_json())
        return warnings if self.dead else errors + warnings

    def set_aside_covered(self, findings: Iterable[Finding], test: str | None) -> list[Finding]:
        """Returns the findings that the baseline does not cover. The rest fail no test."""
        others = []
        for finding in findings:
            if self._baseline.covers(finding):
                self._covered.append(replace(with_absolute_paths(finding), test=test))
            else:
                others.append(finding)
        return others

    def keep(self, findings: Iterable[Finding], test: str | None) -> None:
        self._unsent.add(replace(finding, test=test) for finding in findings)

    def absorb(self, evidence: Evidence) -> None:
        self._unsent.absorb(Report(evidence).to_json())

    def send(self) -> dict[str, Any]:
        unsent, self._unsent = self._unsent, Evidence()
        covered, self._covered = list(map(finding_to_json, self._covered)), []
        return {**Report(unsent).to_json(), "simulated": simulator.active(), "covered": covered}
