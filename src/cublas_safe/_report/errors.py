"""The public exceptions."""

from collections.abc import Iterable
from dataclasses import replace

from .causes import causes_of
from .finding import Finding, fold_arguments, headline
from .text import user_stack

_SHOWN_AT_MOST = 10
_LISTED_AT_MOST = 30


class CheckError(Exception):
    """A mistake was found. `finding` is the first error and `findings` holds all of them."""

    __module__ = "cublas_safe"
    _is_shown = False
    """Its findings are printed elsewhere, so that its own text is only their first lines."""

    def __init__(self, findings: Iterable[Finding], *, is_in_report: bool = False) -> None:
        self.findings = tuple(findings)
        self.is_in_report = is_in_report
        """The enclosing guard has these findings already."""
        super().__init__(self.findings)

    @property
    def finding(self) -> Finding:
        return next((f for f in self.findings if f.severity == "error"), self.findings[0])

    def __str__(self) -> str:
        causes = causes_of(self.findings)
        lines = [headline(x.first) if self._is_shown else str(x) for x in causes[:_SHOWN_AT_MOST]]
        if len(causes) > _SHOWN_AT_MOST:
            lines.append(f"and {len(causes) - _SHOWN_AT_MOST:,} more in .findings")
        return "\n".join(lines)


class CheckWarning(UserWarning):
    """Carries a finding that is only a warning, when no enclosing guard is there to take it."""

    __module__ = "cublas_safe"


class NothingCheckedError(AssertionError):
    """`require_calls` or `require_calls_from` was set, and no such call was checked."""

    __module__ = "cublas_safe"


class UsageError(TypeError, ValueError):
    """A setting, a signature or a command line that makes no sense."""


class CudaError(RuntimeError):
    """A CUDA or cuBLAS call failed, or a library is missing. `code` is its status, if any."""

    __module__ = "cublas_safe"

    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.code = code


class NoDeviceError(CudaError):
    """There is no NVIDIA driver, or no GPU."""

    __module__ = "cublas_safe"


def refusal(*findings: Finding) -> CheckError:
    """The error for the findings of one call that Python itself checked."""
    *binding, location = user_stack() or [None]
    source, folded = next(iter(binding), None), fold_arguments(findings)
    return CheckError(replace(f, source=source, location=location, refused=True) for f in folded)


def refuse_if_any(findings: Iterable[Finding | None]) -> None:
    if found := [finding for finding in findings if finding]:
        raise refusal(*found)


def unknown(kind: str, name: str, known: Iterable[str]) -> UsageError:
    import difflib  # slow to import, and needed only here

    choices = list(known)
    if close := difflib.get_close_matches(name, choices, n=1):
        return UsageError(f"unknown {kind} {name!r}; did you mean {close[0]!r}?")
    listed = f"; the {kind}s are {', '.join(choices)}" if len(choices) <= _LISTED_AT_MOST else ""
    return UsageError(f"unknown {kind} {name!r}{listed}")
