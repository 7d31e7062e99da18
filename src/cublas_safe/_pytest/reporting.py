"""Converts between findings and pytest's exceptions, warnings and report properties."""

import contextlib
import os
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pytest
from _pytest.skipping import evaluate_xfail_marks, xfailed_key

from .._report.causes import cause_of
from .._report.errors import CheckError, CheckWarning
from .._report.evidence import finding_from_json
from .._report.finding import Finding

Node = pytest.Item | pytest.Collector


def warn(
    findings: Iterable[Finding], node: Node, earlier: dict[object, tuple[str, str, int]]
) -> list[Finding]:
    """Issue the warnings. Returns all the findings, as errors where `-W error` made them so.

    `earlier` has the text and place of each cause's first, since pytest prints equal ones once.
    """
    issued = []
    for finding in findings:
        if finding.severity == "warning":
            line = (node.location[1] or 0) if isinstance(node, pytest.Item) else 0
            first = (str(finding), os.fspath(node.path), line + 1)
            text, file, line = earlier.setdefault(cause_of(finding), first)
            try:
                warnings.warn_explicit(text, CheckWarning, file, line)
            except CheckWarning:
                finding = replace(finding, severity="error")
        issued.append(finding)
    return issued


def raised_with(error: BaseException | None) -> list[Finding]:
    """The findings of an exception and of its causes."""
    found: dict[Finding, None] = {}
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        found.update(dict.fromkeys(error.findings if isinstance(error, CheckError) else ()))
        error = error.__cause__
    return list(found)


def is_expected_to_fail(node: Node) -> bool:
    """Whether an xfail marker applies, its condition included. pytest has no public way to ask."""
    return bool(node.stash.get(xfailed_key, None)) and not node.config.option.runxfail


def will_be_expected_to_fail(item: pytest.Item) -> bool:
    """The same question before set-up. A bad condition is left for pytest to report."""
    with contextlib.suppress(Exception, pytest.fail.Exception):
        return bool(evaluate_xfail_marks(item)) and not item.config.option.runxfail
    return False


def stored_by_unittest(item: pytest.Item) -> list[Any]:
    """The failures and skips that a unittest case has stored. pytest reports these first."""
    return getattr(item, "_excinfo", None) or []


def annotate(item: pytest.Item, report: pytest.TestReport, fields: dict[str, Any]) -> None:
    """For JUnit, which reads a test's properties from the report of its teardown."""
    for finding in map(finding_from_json, fields["findings"]):
        if finding.test == item.nodeid:
            for holder in (item, report):
                holder.user_properties.append((f"cublas_safe.{finding.severity}", str(finding)))
