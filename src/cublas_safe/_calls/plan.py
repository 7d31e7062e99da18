"""Turns array shapes and strides into cuBLAS's column-major product. No address is involved."""

import functools
from typing import Any, NamedTuple

from .._arrays.operand import Operand, c_strides
from .._cache import MOST_ENTRIES
from .._contracts.elements import ELEMENTS
from .._native import ffi, lib
from .._report.errors import refusal
from .._report.messages import own_calls

CUDA_TYPES = {
    ELEMENTS[name].dtype: ELEMENTS[name].code
    for name in ("R_32F", "R_64F", "R_16F", "C_32F", "C_64F", "R_16BF")
}
_N, _T, _C = range(3)
_OPERATIONS: dict[object, str] = {False: "N", True: "T", **{c: c.upper() for c in "NTCntc"}}


class Matrix(NamedTuple):
    """A stack of matrices as the product sees it. Steps are in elements."""

    batch: int
    rows: int
    cols: int
    batch_step: int
    row_step: int
    col_step: int
    conjugated: bool = False

    def transposed(self) -> "Matrix":
        return self._replace(
            rows=self.cols, cols=self.rows, row_step=self.col_step, col_step=self.row_step
        )

    def leading_dimension(self) -> int | None:
        """None unless the matrix is column-major. The step along a size of 1 is never taken."""
        if 0 in (self.batch, self.rows, self.cols):
            return max(self.rows, 1)
        if self.rows > 1 and self.row_step != 1:
            return None
        if self.cols == 1:
            return self.rows
        return self.col_step if self.col_step >= self.rows else None

    def as_input(self) -> tuple[int, int] | None:
        """cuBLAS's operation and leading dimension. It conjugates only while transposing."""
        if not self.conjugated and (ld := self.leading_dimension()):
            return _N, ld
        ld = self.transposed().leading_dimension()
        return (_C if self.conjugated else _T, ld) if ld else None


Plan = Any
"""The shim's cs_plan."""


class Product(NamedTuple):
    routine: str
    dtype: str
    itemsize: int
    a: Matrix
    b: Matrix
    batch: int
    shape: tuple[int, ...]
    has_axis: tuple[bool, bool, bool]
    """Which of batch, rows and columns the result keeps; a vector operand drops one."""


def _matrix(routine: str, name: str, x: Operand, has_axis: tuple[bool, bool, bool]) -> Matrix:
    axes = iter(zip(x.shape, x.strides, strict=True))
    sizes, steps = [], []
    for present in has_axis:
        size, stride = next(axes) if present else (1, 0)
        stride = stride if size > 1 and 0 not in x.shape else 0
        if stride % x.itemsize:
            raise refusal(own_calls.PARTIAL_STRIDES(routine, name, x=x))
        sizes.append(size)
        steps.append(stride // x.itemsize)
    matrix = Matrix(sizes[0], sizes[1], sizes[2], steps[0], steps[1], steps[2], x.conjugated)
    repeats = any(n > 1 and not step for n, step in zip(sizes, steps, strict=True))
    if name == "out" and repeats and x.nbytes:
        raise refusal(own_calls.BROADCAST_OUT(routine, name))
    expressible = matrix.leading_dimension() or matrix.transposed().leading_dimension()
    if min(steps) < 0 or not expressible:
        raise refusal(own_calls.not_for_cublas(routine, name, x))
    return matrix


def operation_of(trans: object) -> str | None:
    """Looked up by equality, as a repeated call's key is, so that both accept the same flags."""
    try:
        return _OPERATIONS.get(trans)
    except TypeError:  # unhashable
        return None


def _input(routine: str, name: str, x: Operand, trans: object) -> Matrix:
    operation = operation_of(trans)
    if not operation:
        raise refusal(own_calls.BAD_TRANS(routine, f"trans_{name}", trans=trans))
    ndim = len(x.shape)
    if not 1 <= ndim <= 3:
        raise refusal(own_calls.BAD_NDIM(routine, name, ndim=ndim))
    matrix = _matrix(
        routine, name, x, (ndim == 3, ndim > 1 or name == "b", ndim > 1 or name == "a")
    )
    if operation == "C" and str(x.dtype).startswith("complex"):
        matrix = matrix._replace(conjugated=not matrix.conjugated)
    return matrix.transposed() if operation != "N" and ndim > 1 else matrix


def product_of(routine: str, a: Operand, b: Operand, trans_a: object, trans_b: object) -> Product:
    left, right = _input(routine, "a", a, trans_a), _input(routine, "b", b, trans_b)
    stacks_fit = left.batch == right.batch or 1 in (left.batch, right.batch)
    if left.cols != right.rows or not stacks_fit:
        words = own_calls.UNEQUAL_STACKS if left.cols == right.rows else own_calls.UNEQUAL_SIZES
        given = f"a is {a}, b is {b}, {trans_a=}, {trans_b=}"
        raise refusal(words(routine, "b", given, a=left, b=right))
    batch = right.batch if left.batch == 1 else left.batch
    has_axis = (3 in (len(a.shape), len(b.shape)), len(a.shape) > 1, len(b.shape) > 1)
    sizes = zip((batch, left.rows, right.cols), has_axis, strict=True)
    shape = tuple(size for size, present in sizes if present)
    return Product(routine, str(a.dtype), a.itemsize, left, right, batch, shape, has_axis)


def plan_into(product: Product, out: Operand) -> Plan:
    if out.shape != product.shape:
        raise refusal(own_calls.OUT_SHAPE(product.routine, "out", out=out, product=product))
    plan = _plan(product, _matrix(product.routine, "out", out, product.has_axis))
    if plan is None:
        raise _cannot_conjugate(product)
    return plan


def plan_fresh(product: Product) -> tuple[Plan, bool]:
    """For a result yet to be allocated; True if a conjugate forces it to be column-major."""
    m, n = product.a.rows, product.b.cols
    steps = c_strides((product.batch, m, n), 1)
    out = Matrix(product.batch, m, n, steps[0] if product.batch > 1 else 0, steps[1], 1)
    if plan := _plan(product, out):
        return plan, False
    if plan := _plan(product, out._replace(row_step=1, col_step=max(m, 1))):
        return plan, True
    raise _cannot_conjugate(product)


def _cannot_conjugate(product: Product) -> Exception:
    name = "a" if product.a.conjugated else "b"
    return refusal(own_calls.CANNOT_CONJUGATE(product.routine, name))


@functools.lru_cache(maxsize=MOST_ENTRIES)
def _plan(product: Product, out: Matrix) -> Plan | None:
    a, b = product.a, product.b
    # A row-major result is computed as (a @ b).T = b.T @ a.T, so that b is cuBLAS's A.
    ways = ((True, b.transposed(), a.transposed(), out.transposed()), (False, a, b, out))
    for swapped, left, right, result in ways:
        first, second, ldc = left.as_input(), right.as_input(), result.leading_dimension()
        if first and second and ldc:
            description = {
                "type": CUDA_TYPES[product.dtype],
                "itemsize": product.itemsize,
                "op": (first[0], second[0]),
                "m": result.rows,
                "n": result.cols,
                "k": left.cols,
                "batch": product.batch,
                "ld": (first[1], second[1], ldc),
                "stride": (left.batch_step, right.batch_step, result.batch_step),
                "matrices": (left.batch, right.batch, result.batch),
            }
            native = lib.cs_plan_new(ffi.new("cs_product *", description), swapped)
            if not native:
                raise MemoryError
            return ffi.gc(native, lib.cs_plan_free)
    return None
