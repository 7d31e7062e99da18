"""What the functions of one wrapped library share: its policy, its counts and its findings."""

import os
import weakref
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..._native import boundary, ffi, lib
from ..._report.array_notes import ArrayNote
from ..._report.errors import CheckError, NothingCheckedError
from ..._report.evidence import Evidence
from ..._report.finding import Finding, fold_arguments
from ..._report.records import findings_of, records_of
from ..._report.report import Report, write_json
from ..._report.requirements import unmet
from ..._report.sites import here, suspect
from ..._report.tally import add_counts, snapshot
from .. import hooks
from ..boundary.variables import namer
from ..handles import leaks, live_handles
from ..policy import Policy
from ..scope import innermost, install, pass_on_warnings
from ..settings import REQUIREMENTS

_LEAK_CHECKS = (16, 256)
"""A library may rightly hold a few handles, so it is looked at after this many were made."""


def _live_evidence(tally: Any, policy: Policy) -> Evidence:
    """It holds no reference to the LibraryState, whose end it has to outlive."""
    counted = snapshot(tally)

    def refresh() -> None:
        nonlocal counted
        before, counted = counted, snapshot(tally)
        add_counts(evidence, before, counted, lib.cs_current_ledger())
        evidence.note(*hooks.process_gaps(), *hooks.allocator_gaps(evidence))
        evidence.match_ignores(policy.ignore_matches())

    evidence = Evidence(refresh=refresh)
    return evidence


class LibraryState:
    def __init__(self, settings: Mapping[str, Any], signatures: Mapping[str, Any]) -> None:
        install()
        self.policy, self.signatures, self.library = Policy(settings), signatures, ""
        self.serials: dict[tuple[str, int], int] = {}
        """By a function's name and address, the number under which its plans are kept."""
        self.requirements = {name: settings[name] for name in REQUIREMENTS if settings.get(name)}
        self.address = int(ffi.cast("uintptr_t", self.policy.native))
        self.policy.native.tally = tally = ffi.new("cs_tally *")
        self._evidence, self._first_handle = (
            _live_evidence(tally, self.policy),
            lib.cs_last_handle_serial(),
        )
        self.report = Report(self._evidence)
        self._leak_checks = list(_LEAK_CHECKS)

    def write_json_at_end(self, path: str) -> None:
        """When the wrapper and its functions have gone, or at exit; not in a forked child."""
        owner, report = os.getpid(), self.report

        def write() -> None:
            if os.getpid() == owner:
                write_json(path, report.to_json())

        weakref.finalize(self, write)

    def locate(self, function: int) -> None:
        """Learn the library's addresses, by which its worker threads are recognised."""
        bounds, native = ffi.new("uint64_t[2]"), self.policy.native
        if not native.high and lib.cs_library_range(function, bounds):
            native.low, native.high = bounds

    def check_required_calls(self, name: str, before: Counter[str]) -> None:
        if reasons := unmet(self.requirements, self.report, before):
            raise NothingCheckedError(f"in {name}(), {'; '.join(reasons)}")

    def settle(
        self,
        scope: int,
        call: tuple[str, Sequence[object], Sequence[str]],
        earlier: Sequence[Finding],
    ) -> None:
        """Raise the errors of a call that has just returned."""
        __tracebackhide__ = True
        variable = namer()

        def describe(address: int, note: ArrayNote | None) -> str | None:
            from ..._arrays.arguments import describe_argument  # needs NumPy

            return describe_argument(call, address, note, variable)

        findings = [*earlier, *(f for _, x in records_of(scope) for f in findings_of(x, describe))]
        made = lib.cs_last_handle_serial() - self._first_handle
        if self._leak_checks and made >= self._leak_checks[0] and not innermost():
            for leak, library in leaks(live_handles(self._first_handle), self._leak_checks.pop(0)):
                findings += self.policy.apply([leak], library)
        self.deliver(findings)

    def refuse(self, faults: Iterable[Finding]) -> None:
        """Before the call. If none of these refuses it, they are delivered when it has returned."""
        __tracebackhide__ = True
        found = self.policy.apply(fold_arguments(faults), self.library, before_call=True)
        if any(finding.refused for finding in found):
            self.deliver(found)
        elif found:
            suspect(found[0].rule)
            boundary.settle_after_call(found)

    def deliver(self, findings: Sequence[Finding]) -> None:
        __tracebackhide__ = True
        site = here() if findings else None
        findings = [replace(f, location=site.location, stack=site.stack) for f in findings if site]
        self._evidence.add(findings)
        if any(finding.severity == "error" for finding in findings):
            raise CheckError(findings)
        pass_on_warnings(findings)
