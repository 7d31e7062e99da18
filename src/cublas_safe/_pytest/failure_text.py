"""Arranges what pytest prints of a failure: our finding first, and each cause in full once."""

from collections.abc import Sequence
from typing import Any

import pytest
from _pytest._code.code import (
    ExceptionChainRepr,
    ExceptionRepr,
    ReprEntryNative,
    ReprFileLocation,
    ReprTraceback,
)

from .._report.causes import cause_of, causes_of
from .._report.colour import Paint
from .._report.errors import CheckError
from .._report.finding import Finding, headline
from .._report.text import file_and_line, place, printable

_OURS, _THEN = "cublas_safe.CheckError: ", "The test then failed:"


def _text(*lines: str) -> ReprTraceback:
    return ReprTraceback([ReprEntryNative([f"{x}\n" for x in lines])], None, "native")


def _own_failure(item: pytest.Item, failure: Any) -> list[Any]:
    """As the test would have shown it. A doctest has a form of its own."""
    if failure is None:
        return []
    raised = pytest.ExceptionInfo.from_exc_info((type(failure), failure, failure.__traceback__))
    if isinstance(shown := item.repr_failure(raised), ExceptionChainRepr):
        return list(shown.chain)
    return [(_text(str(shown)), raised._getreprcrash(), None)]


def put_finding_first(item: pytest.Item, report: Any, error: CheckError) -> None:
    """For an error that we have raised when the test had ended, perhaps with one of its own."""
    if not isinstance(report.longrepr, ExceptionRepr):
        return
    own = _own_failure(item, error.__cause__)
    file, line = file_and_line(error.finding.location)
    ours = ReprFileLocation(file or str(item.path), int(line or 0), f"{_OURS}{error}")
    texts = [_text(ours.message), *(x[0] for x in own)]
    messages = [*(x[1] for x in own), ours]  # pytest takes the last for the failure's
    links = [*[_THEN] * bool(own), *(x[2] for x in own[:-1]), None]
    report.longrepr = ExceptionChainRepr(list(zip(texts, messages, links, strict=True)))


def show_causes_once(failures: Sequence[tuple[Any, list[Finding]]], paint: Paint) -> None:
    """For the terminal alone. Other plugins, such as JUnit's, have had each report by now."""
    causes = {cause_of(x.first): x for x in causes_of(f for _, found in failures for f in found)}
    shown_by: dict[object, str] = {}
    for report, errors in failures:
        if not (errors and (chain := getattr(report.longrepr, "chain", None))):
            continue
        if crash := report.longrepr.reprcrash:  # in CI, the short summary would repeat all of it
            crash.message = crash.message.partition("\n")[0]
        lines, is_new = [], False
        for key, error in {cause_of(error): error for error in errors}.items():
            if key in shown_by:
                lines.append(f"{paint('error', 'error:')} {headline(error)}; see {shown_by[key]}")
            else:
                lines.append(causes[key].in_full(paint))
                is_new, shown_by[key] = True, printable(report.head_line)
        if not is_new:
            for x in (x for _, x, _ in chain if x and not x.message.startswith(_OURS)):
                message = x.message.partition("\n")[0]
                lines.append(printable(f"{place(x.path, x.lineno)}: {message}"))
            chain[:] = [(_text(*lines), None, None)]
        elif any(x.lines and x.lines[0].startswith(_OURS) for x in chain[0][0].reprentries):
            chain[0] = (_text(*lines), *chain[0][1:])
