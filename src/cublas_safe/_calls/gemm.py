"""Checked matrix products, with the meaning of `a @ b`."""

import numbers
from collections.abc import Callable, Hashable, Iterator
from typing import Any, Protocol

from .._arrays.libraries import Library, library_of
from .._arrays.operand import Operand, layout_of
from .._arrays.quick_read import PLACE_SIZE, multiply_again, places_of, quick_read
from .._arrays.read import read, try_read
from .._arrays.span import ON_DEVICE, check_span
from .._cache import remember
from .._native import lib
from .._native.loader import load_cublas, start_driver
from .._native.status import check_status
from .._report.errors import CheckError, refusal, refuse_if_any
from .._report.finding import Finding
from .._report.messages import elements, own_calls
from .._report.text import a_type
from .array import OWN, DeviceArray
from .plan import CUDA_TYPES, Plan, operation_of, plan_fresh, plan_into, product_of
from .refusals import beyond_limits, last_refusal
from .streams import borrowing, choose_stream, given_stream, lenders_among

_decided: dict[Hashable, tuple[Plan, tuple[int, ...], bool]] = {}
"""By layouts of any library and stream: the plan, the result's shape, and if it is column-major."""
_Accepted = tuple[Plan, tuple[int, ...], Library | None, Callable[[Any], None] | None]
"""Of a call that passed every check: the plan, the result's shape and library, and what tells that
library of a write to `out`. Of a call like it, only the memory is checked again."""


class Gemm(Protocol):
    def __call__(
        self,
        a: Any,
        b: Any,
        out: Any = None,
        *,
        alpha: complex = 1,
        beta: complex = 0,
        trans_a: bool | str = False,
        trans_b: bool | str = False,
        stream: Any = None,
    ) -> Any: ...


def _multiply(
    routine: str,
    dtype: str | None,
    given: dict[str, Any],
    scalars: tuple[object, object],
    trans: tuple[object, object],
    stream: object,
) -> tuple[Any, _Accepted | None]:
    """The slow way, for a first call and for one with unusual scalars or operands."""
    arrays = _read_matrices(given)
    queue = choose_stream(routine, stream, list(arrays.values()))
    plan, shape, column_major = _decide(routine, dtype, arrays, trans, queue)
    alpha = _host_scalar(routine, "alpha", scalars[0], arrays["a"])
    beta = _host_scalar(routine, "beta", scalars[1], arrays["a"])
    a, out = given["a"], given.get("out")
    if beta and out is None:
        raise ValueError(f"{routine}: beta scales what is in out, so it needs out")
    device = _checked_device(routine, plan, arrays, queue)
    start_driver(routine)
    load_cublas()
    library, is_repeatable = library_of(out), True
    if out is None:
        library = library_of(a) if arrays["a"].stream else None
        out = _allocate(library, a, arrays["a"], device, shape, column_major)
        arrays["out"] = read(out, "out")
        is_repeatable = library is not None and not column_major
        if 0 in arrays["a"].shape:  # it has no address, so only out shows which device it is on
            device = _checked_device(routine, plan, arrays, queue)
    product = plan, places_of(arrays.values()), alpha.real, alpha.imag, beta.real, beta.imag, queue
    status = borrowing(routine, device, queue, [*arrays.values()], lib.cs_gemm_complex, *product)
    if status:
        _fail(routine, status, arrays)
    wrote = library.wrote if library and "out" in given else None
    if wrote:
        wrote(out)
    return out, (plan, shape, library, wrote) if is_repeatable else None


def _fail(routine: str, status: int, operands: dict[str, Any]) -> None:
    if status == lib.CS_REFUSED:
        raise last_refusal(routine, operands)
    check_status(status, routine)


def _read_matrices(given: dict[str, Any]) -> dict[str, Operand]:
    arrays = {name: read(x, name) for name, x in given.items()}
    for name, x in arrays.items():
        if x.dtype is None:
            raise TypeError(
                f"{name} is a bare pointer ({x}), but a product needs an array with a shape"
            )
    return arrays


def _host_scalar(routine: str, name: str, value: Any, a: Operand) -> complex:
    if isinstance(value, int | float):
        return value
    # ml_dtypes does not register its scalars as numbers.
    if not isinstance(value, numbers.Number) and type(value).__name__ != "bfloat16":
        if value is None or try_read(value) is None:
            raise TypeError(f"{name} must be a number, not {a_type(value)}")
        raise refusal(own_calls.SCALAR_IS_ARRAY(routine, name))
    number = complex(value)
    if number.imag and not str(a.dtype).startswith("complex"):
        raise refusal(own_calls.SCALAR_IS_COMPLEX(routine, name, dtype=a.dtype))
    return number


def _checked_device(routine: str, plan: Plan, arrays: dict[str, Operand], stream: int) -> int:
    device = lib.cs_gemm_device(plan, places_of(arrays.values()), len(arrays), stream)
    if device == lib.CS_REFUSED:
        raise last_refusal(routine, arrays)
    return int(device)


def _decide(
    routine: str,
    dtype: str | None,
    arrays: dict[str, Operand],
    trans: tuple[object, object],
    stream: int,
) -> tuple[Plan, tuple[int, ...], bool]:
    key = (dtype, *map(operation_of, trans), *map(layout_of, arrays.values()))
    if known := _decided.get(key):
        return known
    try:
        refuse_if_any(_unfit_arrays(routine, dtype, arrays))
        product = product_of(routine, arrays["a"], arrays["b"], *trans)
        out = arrays.get("out")
        plan, column_major = (plan_into(product, out), False) if out else plan_fresh(product)
    except CheckError:
        # With no plan the shim sees nothing, yet a host array is the first mistake to report.
        checked = (
            check_span(routine, name, x, ON_DEVICE, writes=name == "out", stream=stream)
            for name, x in arrays.items()
        )
        if misplaced := [finding for _, finding in checked if finding]:
            raise refusal(*misplaced) from None
        raise
    remember(_decided, key, (plan, product.shape, column_major))
    return plan, product.shape, column_major


def _unfit_arrays(
    routine: str, dtype: str | None, arrays: dict[str, Operand]
) -> Iterator[Finding | None]:
    for name, x in arrays.items():
        yield beyond_limits(routine, name, x, (x.bounds or (0, 0))[1], name == "out")
        if str(x.dtype) != (dtype or str(arrays["a"].dtype)) or str(x.dtype) not in CUDA_TYPES:
            yield own_calls.wrong_dtype(routine, name, arrays, dtype, CUDA_TYPES)
        if x.tracks_gradient:
            yield elements.needs_gradient(routine, name, f"{name} is {x}")
        if x.negated or (x.conjugated and name == "out"):
            yield elements.lazy_view(routine, name, f"{name} is {x}")


def _allocate(
    library: Library | None, a: Any, operand: Any, device: int, shape: tuple[int, ...], flip: bool
) -> Any:
    if flip:
        shape = (*shape[:-2], shape[-1], shape[-2])
    out = library.empty_like(a, shape) if library else DeviceArray(shape, operand.dtype, device)
    return (library or OWN).transposed(out) if flip else out


def _run_borrowed(
    routine: str,
    kept: list[object],
    plan: Plan,
    places: bytes,
    alpha: complex,
    beta: complex,
    stream: int,
) -> int:
    """The lenders are asked for nothing unless the operands are fine."""
    device = lib.cs_gemm_device(plan, places, 3, stream)
    if device == lib.CS_REFUSED:
        return int(device)
    queue = lib.cs_choose_stream(places, 3, stream)
    return borrowing(routine, device, queue, kept, lib.cs_gemm, plan, places, alpha, beta, queue)


def _define(routine: str, dtype: str | None) -> Gemm:
    accepted: dict[Hashable, _Accepted] = {}
    run, real = lib.cs_gemm, frozenset((int, float))

    def gemm(
        a: Any,
        b: Any,
        out: Any = None,
        *,
        alpha: complex = 1,
        beta: complex = 0,
        trans_a: bool | str = False,
        trans_b: bool | str = False,
        stream: Any = None,
    ) -> Any:
        found = multiply_again(run, accepted, a, b, out, alpha, beta, trans_a, trans_b, stream)
        if found is None:
            return out
        if type(found) is int:
            _fail(routine, found, {"a": a, "b": b, "out": out})
        layouts, places, kept = found
        key: Hashable = layouts
        if trans_a is not False or trans_b is not False:
            key = layouts, operation_of(trans_a), operation_of(trans_b)
        known = accepted.get(key)
        if known and type(alpha) in real and type(beta) in real and (out is not None or not beta):
            plan, shape, library, wrote = known
            queue = 0 if stream is None else given_stream(routine, stream)
            result = out
            if out is None and library:
                result = library.empty_like(a, shape)
                places = places[: 2 * PLACE_SIZE] + (quick_read(result)[1] or bytes(PLACE_SIZE))
            if kept and lenders_among(kept):
                status = _run_borrowed(routine, kept, plan, places, alpha, beta, queue)
            else:
                status = run(plan, places, alpha, beta, queue)
            if not status:
                if wrote:
                    wrote(out)
                return result
            # Only Python may be able to read a new array.
            if status != lib.CS_REFUSED or result is out or quick_read(result)[1]:
                _fail(routine, status, {"a": a, "b": b, "out": result})
        given = {"a": a, "b": b} if out is None else {"a": a, "b": b, "out": out}
        result, known = _multiply(routine, dtype, given, (alpha, beta), (trans_a, trans_b), stream)
        if layouts and known:
            remember(accepted, key, known)
        return result

    gemm.__name__ = gemm.__qualname__ = routine
    gemm.__doc__ = f"""Return `alpha * a @ b + beta * out` for {dtype or "floating-point"} arrays.

    Operands are vectors, matrices or stacks of matrices on the GPU, and are never copied or cast.
    `trans_a` and `trans_b` take False or "N", True or "T", and "C" to conjugate as well.
    The work is queued on `stream`, or else on the operands' current stream.
    A bad call raises CheckError before anything reaches the GPU.
    """
    return gemm


sgemm = _define("sgemm", "float32")
dgemm = _define("dgemm", "float64")
cgemm = _define("cgemm", "complex64")
zgemm = _define("zgemm", "complex128")
hgemm = _define("hgemm", "float16")
gemm = _define("gemm", None)
