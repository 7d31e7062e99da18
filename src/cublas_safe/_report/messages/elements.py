"""Words for an array whose elements are not those that a call or a declared pointer needs."""

from ..finding import Finding
from .spans import Span

CONVERT_IT = "nothing is cast silently: convert it in NumPy, CuPy or torch, with astype() or to()"
NOT_OPTIONAL = "pass memory, or declare it with optional=True"
ORDERS = {"C": "C-contiguous", "F": "Fortran-contiguous", "A": "contiguous"}


def lazy_view(routine: str, name: str, *details: str) -> Finding:
    message = f"{name} is a lazily negated or conjugated view: its memory holds other values"
    hint = "pass x.resolve_neg().resolve_conj()"
    return Finding("wrong-layout", routine, name, message, hint, details=details)


def needs_gradient(routine: str, name: str, *details: str) -> Finding:
    message = f"{name} requires grad, but {routine} records no gradient"
    instead = "x.copy_()" if routine == "memcpy" else "torch.matmul"
    hint = f"pass x.detach(), call under torch.no_grad(), or use {instead}"
    return Finding("wrong-dtype", routine, name, message, hint, details=details)


def python_objects(routine: str, name: str, *details: str) -> Finding:
    message = f"{name} holds Python objects, which a GPU cannot use"
    return Finding("wrong-dtype", routine, name, message, "use a numeric dtype", details=details)


def bad_count(routine: str, name: str, count: object, given: dict[str, int]) -> Finding:
    numbers = ", ".join(f"{other}={value}" for other, value in given.items())
    message = f"{name} must hold {count} elements, which is not a valid size with {numbers}"
    return Finding("bad-dimension", routine, name, message, "check those arguments")


def not_declared_dtype(routine: str, span: Span, held: object, declared: object) -> Finding:
    return span.finding(
        "wrong-dtype", routine, f"is {held}, but is declared {declared}", CONVERT_IT
    )


def not_declared_ndim(routine: str, span: Span, held: int, declared: object) -> Finding:
    predicate = f"has {held} dimensions, but is declared with {declared}"
    return span.finding("bad-dimension", routine, predicate, "reshape it")


def not_declared_order(routine: str, span: Span, strides: object, order: str) -> Finding:
    predicate = f"has byte strides {strides}, but is declared {ORDERS[order]}"
    copier = "asfortranarray" if order == "F" else "ascontiguousarray"
    return span.finding("wrong-layout", routine, predicate, f"pass a copy made with {copier}()")
