"""Pointer declarations for argtypes: the GPU's numpy.ctypeslib.ndpointer."""

import copy
import ctypes
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

from .._arrays.dtypes import as_dtype
from .._arrays.operand import Operand
from .._arrays.read import read
from .._arrays.span import ON_DEVICE, ON_HOST, check_span, demand_on
from .._contracts import expression
from .._contracts.abi import POINTER
from .._report.errors import UsageError, refuse_if_any
from .._report.finding import Finding
from .._report.messages import elements
from .._report.messages.spans import Span


class Vetted(ctypes.c_void_p):
    """An address that wrap has already checked, with the other arguments in view."""


class DeclaredPointer:
    slot = POINTER
    _side: ClassVar[int]

    def __init__(
        self,
        dtype: Any = None,
        *,
        count: int | str | None = None,
        ndim: int | None = None,
        order: str | None = None,
        writable: bool = False,
        optional: bool = False,
    ) -> None:
        try:
            self.dtype = None if dtype is None else as_dtype(dtype)
        except (TypeError, ValueError, SyntaxError):
            raise UsageError(f"{dtype!r} is not a dtype") from None
        if order not in (None, *elements.ORDERS):
            raise UsageError(f'order must be "C", "F", "A" for either, or None, not {order!r}')
        for name, number in (("ndim", ndim), ("count", 0 if isinstance(count, str) else count)):
            if number is not None and (type(number) is bool or not _is_size(number)):
                raise UsageError(f"{name} must be a whole number from 0 up, not {number!r}")
        if not isinstance(writable, bool) or not isinstance(optional, bool):
            raise UsageError("writable and optional must be True or False")
        self.count, self.ndim, self.order = count, ndim, order
        self.writable, self.optional = writable, optional
        self.needs = _names_in(count) if isinstance(count, str) else set()
        """The other arguments that `count` refers to."""

    def __repr__(self) -> str:
        options = ("count", "ndim", "order", "writable", "optional")
        values = {name: getattr(self, name) for name in options}
        stated = [f"{name}={x!r}" for name, x in values.items() if x is not None and x is not False]
        dtype = [repr(str(self.dtype))] if self.dtype else []
        return f"{type(self).__name__}({', '.join(dtype + stated)})"

    def without_count(self) -> Self:
        twin = copy.copy(self)
        twin.count, twin.needs = None, set()
        return twin

    def from_param(self, value: object) -> ctypes.c_void_p:
        """ctypes calls this for each argument, and reports what it raises as ArgumentError."""
        if type(value) is Vetted:
            return value
        operand = read(value, "the argument")
        refuse_if_any(self.faults(repr(self), "the argument", operand, {}))
        pointer: Any = ctypes.c_void_p(operand.address)
        pointer.keep = operand
        return pointer  # type: ignore[no-any-return]

    def faults(
        self, routine: str, name: str, x: Operand, numbers: Mapping[str, int]
    ) -> Iterator[Finding]:
        if self.optional and not x.address:
            return
        if missing := self.needs - numbers.keys():
            raise UsageError(
                f"count={self.count!r} refers to {', '.join(sorted(missing))}, but arguments have "
                "names only through wrap(lib, signatures=...)"
            )
        count = self._count(numbers)
        if count is not None and count < 0:
            given = {other: numbers[other] for other in sorted(self.needs)}
            yield elements.bad_count(routine, name, self.count, given)
            return
        span, finding = check_span(routine, name, x, self._side, **self._extent(x, count))
        if finding and x.label == "None":
            finding = replace(finding, hint=elements.NOT_OPTIONAL)
        mismatch = self._mismatch(routine, span, x)
        if finding and (not mismatch or finding.rule != "out-of-bounds"):
            yield finding
        elif mismatch:
            yield mismatch

    def demand(self, x: Operand, numbers: Mapping[str, int]) -> tuple[object, ...]:
        """What is left to check of an array like x, which has no faults with these numbers."""
        return demand_on(x, self._side, **self._extent(x, self._count(numbers)))

    def _count(self, numbers: Mapping[str, int]) -> int | None:
        if not isinstance(self.count, str):
            return self.count
        try:
            return expression.evaluate(self.count, numbers)
        except ZeroDivisionError:
            return -1

    def _extent(self, x: Operand, count: int | None) -> dict[str, Any]:
        itemsize = self.dtype.itemsize if self.dtype else x.itemsize
        is_aligned = self.dtype and itemsize in (2, 4, 8, 16) and self._side == ON_DEVICE
        return {
            # A reversed view has room only up to its first element; a count is held to that.
            "nbytes": None if count is None else int(count) * itemsize,
            "alignment": itemsize if is_aligned else 1,
            "writes": self.writable,
        }

    def _mismatch(self, routine: str, span: Span, x: Operand) -> Finding | None:
        if x.dtype is None:
            return None  # a bare pointer says nothing of its elements
        if self.dtype and x.dtype != self.dtype:
            return elements.not_declared_dtype(routine, span, x.dtype, self.dtype)
        if self.ndim not in (None, len(x.shape)):
            return elements.not_declared_ndim(routine, span, len(x.shape), self.ndim)
        c, f = x.c_contiguous, x.f_contiguous
        if self.order and not {"C": c, "F": f, "A": c or f}[self.order]:
            return elements.not_declared_order(routine, span, x.strides, self.order)
        if x.conjugated or x.negated:
            return elements.lazy_view(routine, span.name, str(span))
        return None


def _is_size(number: Any) -> bool:
    return hasattr(number, "__index__") and number >= 0


def _names_in(count: str) -> set[str]:
    try:
        variables, functions = expression.names_in(count)
        if strange := functions - expression.BUILT_IN.keys():
            raise ValueError(f"{count!r} may call only min, max and abs, not {min(strange)}")
    except ValueError as error:
        raise UsageError(f"count: {error}") from None
    return variables


class DevicePtr(DeclaredPointer):
    """An argtypes entry for device or managed memory, given as an array or a pointer.

    `count` is the least number of elements; in wrap's `signatures` it may be arithmetic on the
    other arguments, such as "lda*n". `order` is "C", "F" or "A" for either; without it, strided
    arrays pass. `writable` refuses read-only arrays, and `optional` accepts None.
    """

    __module__ = "cublas_safe"
    _side = ON_DEVICE


class HostPtr(DeclaredPointer):
    """Like DevicePtr, for memory that the CPU uses: pageable, pinned or managed."""

    __module__ = "cublas_safe"
    _side = ON_HOST
