"""Words for an array whose memory does not hold plain numbers of the type that a call needs."""

from ..finding import Finding

CONVERT_IT = "nothing is cast silently: convert it in NumPy, CuPy or torch, with astype() or to()"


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
