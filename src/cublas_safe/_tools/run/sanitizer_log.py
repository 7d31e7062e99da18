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
from ..._report.rules import DEAD_CONTEXT_RULES
from ..._report.text import counted, listing, place

TOOL = "compute-sanitizer"
_RULES = {
    "out-of-bounds": "out-of-bounds",
    "misaligned": "misaligned",
    "use-after-free": "use-after-free",
    "host-pointer": "host-pointer",
    "null-pointer": "invalid-pointer",
    "truncated-pointer": "invalid-pointer",
}
"""By the kind of cause. Whatever else goes wrong in a kernel is a kernel-fault."""
_NOT_THE_SANITIZERS = ("api-error", "program-failed")
"""The guard judges calls, and the exit status tells of the program."""
_FAILED_ASSERTION = sticky_words(710)
_FRAME = re.compile(r"(.*):(\d+)")
_LIBRARY = re.compile(r"(?:.*\(\) in )?(\S*)")


@dataclass
class Verdict:
    evidence: Evidence = field(default_factory=Evidence)
    failures: list[str] = field(default_factory=list)
    """Why the sanitizer's silence would prove nothing."""
    saw_a_fault: bool = False
    """Even if the settings ignore it."""

    def accounts_for(self, finding: Finding) -> bool:
        """Whether this finding of the guard's only tells of a fault that the log has too."""
        if finding.rule not in DEAD_CONTEXT_RULES:
            return False
        # The sanitizer does not report assertions, so one is a mistake of its own.
        return self.saw_a_fault and _FAILED_ASSERTION not in str(finding)


def _finding(cause: Mapping[str, Any]) -> Finding:
    kernel, details, steps = cause["kernel"], cause["details"], cause["next"]
    routine = cause["routine"] or kernel or "a kernel"
    message = cause["message"].replace(f"kernel {kernel}", "the kernel")
    if cause["kind"] == "other":
        message, *details = details
    if cause["sources"]:
        details = [f"at {listing(cause['sources'])}", *details]
    if kernel and kernel != routine:
        details = [f"in kernel {kernel}", *details]
    # The advice for cuBLAS's kernels begins with the command that the user has just run.
    steps = [step for step in steps if "`cublas-safe run`" not in step]
    frame = _FRAME.match(next(iter(cause["python"]), ""))
    stack = (place(frame[1], int(frame[2])),) if frame else ()
    return Finding(
        _RULES.get(cause["kind"], "kernel-fault"),
        routine,
        kernel,
        message,
        "; ".join(steps) or "check the call's pointers and sizes",
        cause["severity"],
        tuple(details),
        caller=next(iter(cause["callers"]), None),
        location=next(iter(stack), None),
        count=cause["count"],
        stack=stack,
    )


def _is_known(finding: Finding, known: Collection[Finding]) -> bool:
    """A bad pointer that the guard named, and let through into cuBLAS, then faults there."""
    return any(
        (other.routine, other.severity) == (finding.routine, finding.severity)
        and other.rule in _RULES.values()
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
        if cause["kernel"] or kind in _RULES:
            _add(verdict.evidence, _finding(cause), settings)
            verdict.saw_a_fault |= cause["severity"] == "error" and kind != "use-after-free"
        elif cause["severity"] == "warning" or (kind == "unrecognised" and reported == 0):
            verdict.evidence.note(f"{TOOL} says: {words}")
        elif kind == "tool-failed":
            verdict.failures.append(
                f"{TOOL} could not check the program: {words} ({cause['next'][0]})"
            )
        else:
            verdict.failures.append(f"{TOOL} says: {words}")
    repeated = verdict.evidence.take(lambda f: f.severity == "warning" and _is_known(f, known))
    if reported is None and not verdict.failures:
        verdict.failures.append(f"{TOOL} did not finish, so errors may be missing")
    if (unread := (reported or 0) - explanation["errors_printed"]) > 0:
        gap = f"{TOOL} did not describe {counted(unread, 'error')}, perhaps of other kernels"
        # Ignored errors may have used up the limit, and hidden some that are not ignored.
        if verdict.evidence.findings or repeated or verdict.failures:
            verdict.evidence.note(gap)
        else:
            verdict.failures.append(gap)
    return verdict
