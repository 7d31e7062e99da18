"""Makes a finding of a cause that `explain` has read from compute-sanitizer's log."""

import re
from collections.abc import Mapping
from typing import Any

from ..finding import Finding
from ..text import place

RULE_OF_KIND = {
    "out-of-bounds": "out-of-bounds",
    "misaligned": "misaligned",
    "use-after-free": "use-after-free",
    "host-pointer": "host-pointer",
    "null-pointer": "invalid-pointer",
    "truncated-pointer": "invalid-pointer",
}
"""Whatever else goes wrong in a kernel is a kernel-fault."""
_FRAME = re.compile(r"(.*):(\d+)")


def of_cause(cause: Mapping[str, Any]) -> Finding:
    kernel, details, steps = cause["kernel"], cause["details"], cause["next"]
    routine = cause["routine"] or kernel or "a kernel"
    message = cause["message"].replace(f"kernel {kernel}", "the kernel")
    if cause["kind"] == "other":
        message, *details = details
    if kernel and kernel != routine:
        details = [f"in kernel {kernel}", *details]
    # The advice for cuBLAS's kernels begins with the command that the user has just run.
    steps = [step for step in steps if "`cublas-safe run`" not in step]
    frame = _FRAME.match(next(iter(cause["python"]), ""))
    stack = (place(frame[1], int(frame[2])),) if frame else ()
    return Finding(
        RULE_OF_KIND.get(cause["kind"], "kernel-fault"),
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
        lines=tuple(cause["sources"]),
    )
