"""Assertions about where data lives."""

from collections.abc import Callable
from typing import Any

from .._cache import remember
from .._native import ffi, lib
from .._report.errors import refuse_if_any
from .._report.finding import Finding
from .._report.messages import spans
from .._report.pointer import Kind
from .operand import Operand
from .quick_read import quick_read
from .span import ANYWHERE, ON_DEVICE, ON_HOST, check_span, demand_on
from .walk import is_array_type, pointers_in, variable_name

_array_types: dict[type, bool] = {}
_demands: dict[int, dict[bytes | None, Any]] = {ON_DEVICE: {}, ON_HOST: {}}
"""For each side, the layouts that have passed. Of such an array, only the memory is checked."""


def require_each(
    x: object, name: str | None, check: Callable[[str, Operand], Finding | None]
) -> None:
    # The root's name is looked up only on failure: it means searching the caller's variables.
    if wrong := [(path, operand) for path, operand in pointers_in(x) if check(path, operand)]:
        root = name or variable_name(x)
        refuse_if_any(check(root + path, operand) for path, operand in wrong)


def require_side(routine: str, x: object, name: str | None, side: int) -> None:
    demands, layout = _demands[side], None
    if type(x) in _array_types:
        layout, place, _kept = quick_read(x)
        if (demand := demands.get(layout)) and lib.cs_meets_demands(place, demand, 1):
            return

    def check(path: str, operand: Operand) -> Finding | None:
        _, finding = check_span(routine, path, operand, side)
        if not (finding or path) and operand.dtype and is_array_type(type(x)):
            remember(_array_types, type(x), True)
            if layout:
                remember(demands, layout, ffi.new("cs_demand *", demand_on(operand, side)))
        return finding

    require_each(x, name, check)


def require_kind(routine: str, x: object, name: str | None, kind: Kind) -> None:
    def check(path: str, operand: Operand) -> Finding | None:
        span, finding = check_span(routine, path, operand, ANYWHERE)
        if finding or span.pointer.kind in (kind, Kind.UNKNOWN):
            return finding
        return spans.wrong_kind(routine, span, kind)

    require_each(x, name, check)


def require_device(x: object, *, name: str | None = None) -> None:
    """Raise CheckError unless every array or pointer in x is device or managed memory.

    Tuples, named tuples, lists, dicts and dataclasses are walked. `name` is the root of the
    path in the error; by default it is the caller's variable.
    """
    require_side("require_device", x, name, ON_DEVICE)


def require_host(x: object, *, name: str | None = None) -> None:
    """Like require_device, for memory that the CPU can use: pageable, pinned or managed."""
    require_side("require_host", x, name, ON_HOST)
