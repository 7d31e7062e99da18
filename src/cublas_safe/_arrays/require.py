"""Assertions about where data lives."""

from collections.abc import Callable
from typing import Any

from .._cache import remember
from .._native import ffi
from .._report.errors import refuse_if_any
from .._report.finding import Finding
from .._report.messages import spans
from .._report.pointer import Kind
from .operand import Operand
from .quick_read import require_again
from .span import ANYWHERE, ON_DEVICE, ON_HOST, check_span, demand_on
from .walk import is_array_type, pointers_in, variable_name

_array_types: dict[type, bool] = {}
_on_device: dict[bytes, bytes] = {}
_on_host: dict[bytes, bytes] = {}
"""The cs_demand of each layout that has passed. Of such an array, only the memory is checked."""


def require_each(
    x: object, name: str | None, check: Callable[[str, Operand], Finding | None]
) -> None:
    # The root's name is looked up only on failure: it means searching the caller's variables.
    if wrong := [(path, operand) for path, operand in pointers_in(x) if check(path, operand)]:
        root = name or variable_name(x)
        refuse_if_any(check(root + path, operand) for path, operand in wrong)


def require_side(routine: str, x: object, name: str | None, side: int, layout: Any = None) -> None:
    def check(path: str, operand: Operand) -> Finding | None:
        _, finding = check_span(routine, path, operand, side)
        if not (finding or path) and operand.dtype and is_array_type(type(x)):
            remember(_array_types, type(x), True)
            if layout:
                demand = bytes(ffi.buffer(ffi.new("cs_demand *", demand_on(operand, side))))
                remember(_on_device if side == ON_DEVICE else _on_host, layout, demand)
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
    if (layout := type(x) in _array_types and require_again(_on_device, x)) is not True:
        require_side("require_device", x, name, ON_DEVICE, layout)


def require_host(x: object, *, name: str | None = None) -> None:
    """Like require_device, for memory that the CPU can use: pageable, pinned or managed."""
    if (layout := type(x) in _array_types and require_again(_on_host, x)) is not True:
        require_side("require_host", x, name, ON_HOST, layout)
