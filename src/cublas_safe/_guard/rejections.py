"""Tells whether a rejected launch was handled, or is the cause of an exception."""

import re
from collections.abc import Sequence

from .._native import lib
from .._report.finding import Finding

_CUDA_REJECTION = re.compile(
    r"(?is)cuda.{0,200}(invalid.?(value|argument|configuration)|resources|cluster|too.?(large|many))"
)


def escaped_rejection(findings: Sequence[Finding], error: BaseException | None) -> Finding | None:
    """The rejected launch that `error` most likely stands for.

    That is so if the exception speaks of one, or if it reads like a failed status check and no
    launch has succeeded since.
    """
    rejections = [f for f in findings if f.rule == "launch-config" and f.severity == "warning"]
    if not rejections or not isinstance(error, Exception):
        return None
    text = f"{type(error).__module__} {type(error).__name__} {error}"[:2000]
    status_check = isinstance(error, AssertionError | RuntimeError | OSError) or re.search(
        "(?i)cuda|launch|kernel|status", text
    )
    if _CUDA_REJECTION.search(text) or (status_check and lib.cs_last_launch_was_rejected()):
        return rejections[-1]
    return None
