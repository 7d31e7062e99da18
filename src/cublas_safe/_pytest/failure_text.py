"""Arranges what pytest prints of a failure: our finding first, and each cause in full once."""

from collections.abc import Sequence
from traceback import format_exception
from typing import Any

from _pytest._code.code import ExceptionChainRepr, ReprEntryNative, ReprExceptionInfo, ReprTraceback

from .._report.causes import cause_of, causes_of
from .._report.colour import Paint
from .._report.errors import CheckError
from .._report.finding import Finding, headline
from .._report.text import printable

_OURS, _THEN = "cublas_safe.CheckError: ", "The test then failed:"


def _text(*lines: str) -> ReprTraceback:
    return ReprTraceback([ReprEntryNative([f"{x}\n" for x in lines])], None, "native")


def put_finding_first(report: Any, error: CheckError) -> None:
    """For an error that we have raised when the test had ended, perhaps with one of its own."""
    shown = report.longrepr
    if isinstance(shown, ExceptionChainRepr):
        *own, _ = shown.chain
    elif isinstance(shown, ReprExceptionInfo):  # as with --tb=native
        lines = format_exception(error.__cause__) if error.__cause__ else []
        own = [(_text("".join(lines)), None, None)] if lines else []
    else:
        return
    texts = [_text(f"{_OURS}{error}"), *(x[0] for x in own)]
    # pytest takes the last of these for the failure's message.
    messages = [*(x[1] for x in own), shown.reprcrash]
    links = [*[_THEN] * bool(own), *(x[2] for x in own[:-1]), None]
    report.longrepr = ExceptionChainRepr(list(zip(texts, messages, links, strict=True)))


def show_causes_once(failures: Sequence[tuple[Any, list[Finding]]], paint: Paint) -> None:
    """For the terminal alone. Other plugins, such as JUnit's, have had each report by now."""
    causes = {cause_of(x.first): x for x in causes_of(f for _, found in failures for f in found)}
    shown_by: dict[object, str] = {}
    for report, errors in failures:
        if not (errors and (chain := getattr(report.longrepr, "chain", None))):
            continue
        lines, is_new = [], False
        for key, error in {cause_of(error): error for error in errors}.items():
            if key in shown_by:
                lines.append(f"{paint('error', 'error:')} {headline(error)}; see {shown_by[key]}")
            else:
                lines.append(causes[key].in_full(paint))
                is_new, shown_by[key] = True, printable(report.head_line)
        if not is_new:
            own = (x.message for _, x, _ in chain if x and not x.message.startswith(_OURS))
            lines += [printable(message.partition("\n")[0]) for message in own]
            chain[:] = [(_text(*lines), None, None)]
        elif any(x.lines and x.lines[0].startswith(_OURS) for x in chain[0][0].reprentries):
            chain[0] = (_text(*lines), *chain[0][1:])
