"""The reasons to refuse a product, apart from its shapes."""

import numbers
from collections.abc import Iterator, Mapping
from typing import NoReturn

from .._arrays.operand import Operand
from .._arrays.read import read, try_read
from .._arrays.span import ON_DEVICE, check_span
from .._native import ffi, lib
from .._report.errors import CudaError, refusal, refuse_if_any
from .._report.finding import Finding
from .._report.messages import elements, spans
from .._report.messages.spans import Span
from .._report.pointer import Kind
from .._report.text import a_type, listing
from .plan import CUDA_TYPES, Plan
from .streams import stream_device

ROUTINES = {
    "float32": "sgemm",
    "float64": "dgemm",
    "complex64": "cgemm",
    "complex128": "zgemm",
    "float16": "hgemm",
}


def read_matrix(x: object, name: str) -> Operand:
    operand = read(x, name)
    if operand.dtype is None:
        raise TypeError(
            f"{name} is a bare pointer ({operand}), but a product needs an array with a shape"
        )
    return operand


def check_pointers(routine: str, arrays: Mapping[str, Operand], stream: int) -> dict[str, Span]:
    checked = {
        name: check_span(
            routine,
            name,
            x,
            ON_DEVICE,
            alignment=_alignment(x),
            writes=name == "out",
            stream=stream,
        )
        for name, x in arrays.items()
    }
    refuse_if_any(finding for _, finding in checked.values())
    return {name: span for name, (span, _) in checked.items()}


def _alignment(x: Operand) -> int:
    return x.itemsize if str(x.dtype) in CUDA_TYPES else 1


def _check_devices(routine: str, found: Mapping[str, Span], stream: int) -> None:
    placed = [span for span in found.values() if span.pointer.kind is Kind.DEVICE]
    on_stream = stream_device(stream)
    if not placed:
        return
    first, device = placed[0], placed[0].pointer.device or 0
    strays = [span for span in placed if span.pointer.device != device]
    refuse_if_any(spans.wrong_device(routine, span, first.name, device) for span in strays)
    if on_stream not in (None, device):
        message = f"the stream is on GPU {on_stream}, but {first.name} is on GPU {device}"
        hint = f"use a stream that was created on GPU {device}"
        raise refusal(Finding("wrong-device", routine, "stream", message, hint))


def check_elements(routine: str, dtype: str | None, arrays: Mapping[str, Operand]) -> None:
    refuse_if_any(_element_faults(routine, dtype, arrays))


def _element_faults(
    routine: str, dtype: str | None, arrays: Mapping[str, Operand]
) -> Iterator[Finding]:
    first = str(arrays["a"].dtype)
    uniform = first in CUDA_TYPES and all(str(x.dtype) == first for x in arrays.values())
    for name, x in arrays.items():
        actual, facts = str(x.dtype), (f"{name} is {x}",)
        if actual != (dtype or first) or actual not in CUDA_TYPES:
            takes = f"{routine} takes {dtype or listing(list(CUDA_TYPES), 'or')}"
            reason = takes if dtype or first not in CUDA_TYPES else f"a is {first}"
            hint = elements.CONVERT_IT
            if uniform:
                hint = f"call {ROUTINES.get(first, 'gemm')}, or gemm, which picks by dtype"
            message = f"{name} is {actual}, but {reason}"
            yield Finding("wrong-dtype", routine, name, message, hint, details=facts)
        if x.tracks_gradient:
            yield elements.needs_gradient(routine, name, "torch.matmul", *facts)
        if x.negated or (x.conjugated and name == "out"):
            yield elements.lazy_view(routine, name, *facts)


def host_scalar(routine: str, name: str, value: object, a: Operand) -> complex:
    if isinstance(value, int | float):
        return value
    # ml_dtypes does not register its scalars as numbers.
    if not isinstance(value, numbers.Number) and type(value).__name__ != "bfloat16":
        if value is None or try_read(value) is None:
            raise TypeError(f"{name} must be a number, not {a_type(value)}")
        message = f"{name} is an array or a pointer, but {routine} takes a host number"
        hint = f"pass the value itself, such as {name}.item(), which waits if it is on the GPU"
        raise refusal(Finding("pointer-mode", routine, name, message, hint))
    number = complex(value)  # type: ignore[call-overload]
    if number.imag and not str(a.dtype).startswith("complex"):
        message, hint = f"{name} is complex, but the arrays are {a.dtype}", f"pass a real {name}"
        raise refusal(Finding("wrong-dtype", routine, name, message, hint))
    return complex(number)


def explain_refusal(
    routine: str, plan: Plan, arrays: Mapping[str, Operand], stream: int
) -> NoReturn:
    """Raise the reason for which the shim refused these operands' memory."""
    described = check_pointers(routine, arrays, stream)
    _check_devices(routine, described, stream)
    regions = {name: ffi.new("cs_region *") for name in arrays}
    for position, (name, x) in enumerate(arrays.items()):
        lib.cs_plan_region(plan, position, x.address, regions[name])
    if "out" in regions and (shared := _sharing_with_out(regions)):
        other = None if shared == "out" else described[shared]
        raise refusal(spans.overlapping(routine, described["out"], other))
    raise CudaError(f"{routine}: an operand changed while it was being checked")


def _sharing_with_out(regions: Mapping[str, object]) -> str | None:
    for name in "ab":
        if lib.cs_check_overlap(regions["out"], regions[name]) == lib.CS_OVERLAP:
            return name
    return "out" if lib.cs_check_self_overlap(regions["out"]) == lib.CS_OVERLAP else None
