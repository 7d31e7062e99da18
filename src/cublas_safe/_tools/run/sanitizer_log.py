"""Turns the causes in compute-sanitizer's log into a run's findings, gaps and failures."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from ..._guard.policy import Policy
from ..._report.errors import UsageError
from ..._report.evidence import Evidence
from ..._report.finding import Finding
from ..._report.messages.context import sticky_words
from ..._report.messages.gaps import NOT_DESCRIBED, SANITIZER_SAYS
from ..._report.messages.sanitizer import RULE_OF_KIND, of_cause
from ..._report.rules import DEAD_CONTEXT_RULES
from ..._report.text import counted

TOOL = "compute-sanitizer"
_NOT_THE_SANITIZERS = ("api-error", "program-failed")
"""The guard already reports failed calls, and the exit status shows that the program failed."""
_FAILED_ASSERTION = sticky_words(710)
_LIBRARY = re.compile(r"(?:.*\(\) in )?(\S*)")


@dataclass
class Verdict:
    evidence: Evidence = field(default_factory=Evidence)
    failures: list[str] = field(default_factory=list)
    """Reasons why a log with no errors would not prove the program right."""
    saw_a_fault: bool = False
    """It is true even if the settings ignore that fault."""

    def accounts_for(self, finding: Finding) -> bool:
        """Whether this finding of the guard's is only the result of a fault that is in the log."""
        if finding.rule not in DEAD_CONTEXT_RULES:
            return False
        # The sanitizer does not report assertions, so a failed one is a separate mistake.
        return self.saw_a_fault and not any(
            _FAILED_ASSERTION in words for words in (finding.message, *finding.details)
        )


def _is_known(finding: Finding, known: Collection[Finding]) -> bool:
    """A bad pointer that the guard named, and let through into cuBLAS, then faults there."""
    return any(
        (other.routine, other.severity) == (finding.routine, finding.severity)
        and other.rule in RULE_OF_KIND.values()
        for other in known
    )


def _add(evidence: Evidence, finding: Finding, settings: Mapping[str, Any]) -> None:
    named = _LIBRARY.match(finding.caller or "")
    library = named[1] if named else ""
    evidence.add(Policy(settings).apply([finding], library))
    for entry in settings.get("ignore", ()):
        # The program's processes cannot tell that an entry names a kernel.
        if ":" in entry and not Policy({"ignore": [entry]}).apply([finding], library):
            evidence.match_ignores({entry: True})


def read_log(log: BinaryIO, settings: Mapping[str, Any], known: Collection[Finding]) -> Verdict:
    """`known` holds the guard's findings."""
    from ..explain.explanation import explain  # slow to import, and most runs have no log

    try:
        explanation = explain(log)
    except UsageError:
        return Verdict(failures=[f"{TOOL} wrote no report, so the kernels were not checked"])
    verdict, reported = Verdict(), explanation["errors_reported"]
    for cause in explanation["causes"]:
        kind, words = cause["kind"], "; ".join(cause["details"]) or cause["message"]
        if kind in _NOT_THE_SANITIZERS:
            continue
        if cause["kernel"] or kind in RULE_OF_KIND:
            _add(verdict.evidence, of_cause(cause), settings)
            verdict.saw_a_fault |= cause["severity"] == "error" and kind != "use-after-free"
        elif cause["severity"] == "warning" or (kind == "unrecognised" and reported == 0):
            verdict.evidence.note(SANITIZER_SAYS.format(words))
        elif kind == "tool-failed":
            verdict.failures.append(
                f"{TOOL} could not check the program: {words} ({cause['next'][0]})"
            )
        else:
            verdict.failures.append(SANITIZER_SAYS.format(words))
    repeated = verdict.evidence.take(lambda f: f.severity == "warning" and _is_known(f, known))
    if reported is None and not verdict.failures:
        verdict.failures.append(f"{TOOL} did not finish, so errors may be missing")
    if (unread := (reported or 0) - explanation["errors_printed"]) > 0:
        gap = NOT_DESCRIBED.format(counted(unread, "error"))
        # Ignored errors may have used up the limit, and hidden some that are not ignored.
        if verdict.evidence.findings or repeated or verdict.failures:
            verdict.evidence.note(gap)
        else:
            verdict.failures.append(gap)
    return verdict
