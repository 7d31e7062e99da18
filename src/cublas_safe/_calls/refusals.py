"""The refusals that products and copies share: the shim's, and those for an array's own limits."""

from collections.abc import Mapping

from .._arrays.classify import locate
from .._arrays.operand import Operand
from .._arrays.read import read
from .._native import lib
from .._report.errors import CheckError, refusal
from .._report.finding import Finding
from .._report.messages import own_calls, spans
from .._report.messages.spans import Span

MOST_BYTES = (1 << 63) - 1


def last_refusal(routine: str, given: Mapping[str, object], direction: str = "") -> CheckError:
    """The error for the call of the shim that has just returned CS_REFUSED on this thread."""
    faults = lib.cs_last_faults()
    operands = {name: x if isinstance(x, Operand) else read(x, name) for name, x in given.items()}
    found = list(faults.each[0 : faults.count])
    return refusal(*own_calls.of_faults(routine, found, operands, direction))


def span_of(name: str, x: Operand, nbytes: int, writes: bool) -> Span:
    return Span(name, locate(x), 0, nbytes, x.itemsize, writes, str(x))


def beyond_limits(routine: str, name: str, x: Operand, nbytes: int, writes: bool) -> Finding | None:
    """Only the object knows where it ends and whether it is read-only. The shim checks the rest."""
    if nbytes > min(x.bounds[1] if x.bounds else MOST_BYTES, MOST_BYTES):
        limits = x.bounds if x.bounds and nbytes > x.bounds[1] else None
        return spans.out_of_bounds(routine, span_of(name, x, nbytes, writes), limits)
    if writes and x.readonly:
        return spans.read_only(routine, span_of(name, x, nbytes, writes))
    return None
