"""Words for what our own products, copies and allocations refuse."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..._native.pointers import pointer_info
from ..finding import Finding, Template
from ..pointer import Kind
from ..rules import VERDICTS
from ..text import listing
from . import elements, spans
from .spans import Span

DIRECTIONS = ("h2d", "d2h", "d2d", "h2h")
_GEMM_FOR = {
    "float32": "sgemm",
    "float64": "dgemm",
    "complex64": "cgemm",
    "complex128": "zgemm",
    "float16": "hgemm",
}
_MAKE_CONTIGUOUS = "make a contiguous copy: cupy.ascontiguousarray(x) or x.contiguous()"

# fmt: off
NO_STREAM = Template("invalid-handle", "stream {handle:#x} is not the address of a CUDA stream",
    "pass the stream object itself; a ctypes binding may have truncated its address")
_FAR_STREAM = Template("wrong-device", "the stream is on GPU {its}, but {other} is on GPU {on}",
    "use a stream that was created on GPU {on}")
NO_DEVICE = Template("wrong-device", "there is no GPU {device}", "the devices are 0 to {last}")
NEGATIVE_SHAPE = Template("bad-dimension", "shape {shape} has a negative size", "sizes start at 0")

SCALAR_IS_ARRAY = Template("pointer-mode",
    "{name} is an array or a pointer, but {routine} takes a host number",
    "pass the value itself, such as {name}.item(), which waits if it is on the GPU")
SCALAR_IS_COMPLEX = Template("wrong-dtype", "{name} is complex, but the arrays are {dtype}",
    "pass a real {name}")
PARTIAL_STRIDES = Template("misaligned",
    "{name} has strides {x.strides}, which are not whole elements", _MAKE_CONTIGUOUS)
BROADCAST_OUT = Template("overlap",
    "out is written, but has elements that share memory: it is a broadcast view",
    "give the result memory of its own")
CANNOT_CONJUGATE = Template("wrong-layout",
    "{name} cannot be conjugated in this layout: cuBLAS conjugates only while it transposes",
    'pass a conjugated copy (x.conj(); in torch, x.conj().resolve_conj()) with "T" for "C", '
    "or give the conjugated operands and out the same memory order")
BAD_TRANS = Template("bad-dimension", "{name} is {trans!r}",
    'use False or "N", True or "T", or "C"')
BAD_NDIM = Template("bad-dimension", "{name} has {ndim} dimensions, but a product takes 1, 2 or 3",
    "reshape it to a vector, a matrix or one stack of matrices")
UNEQUAL_SIZES = Template("bad-dimension", "a has {a.cols} columns, but b has {b.rows} rows",
    "the inner sizes must be equal; trans_a and trans_b transpose without a copy")
UNEQUAL_STACKS = Template("bad-dimension",
    "a is a stack of {a.batch}, but b is a stack of {b.batch}",
    "stacks must be equally long, unless one holds a single matrix")
OUT_SHAPE = Template("bad-dimension",
    "out has shape {out.shape}, but the product has shape {product.shape}",
    "give out that shape, or omit it")

BAD_DIRECTION = Template("copy-direction", "direction is {direction!r}",
    f"use one of {', '.join(DIRECTIONS)}, or omit it")
NEGATIVE_NBYTES = Template("bad-dimension", "nbytes is {nbytes}",
    "a size that wrapped around a 32-bit integer looks like this")
LARGER_DST = Template("bad-dimension", "dst has {dst:,} bytes, but src has {src:,}",
    "pass nbytes to fill only the start of dst")
NOT_CONTIGUOUS = Template("wrong-layout", "{name} is not one contiguous block",
    "make a contiguous copy first; to_device and to_host take any strides")
UNEQUAL_DTYPES = Template("wrong-dtype", "dst is {dst.dtype}, but src is {src.dtype}",
    "convert first, or pass a flat uint8 view to copy raw bytes")
UNEQUAL_ORDERS = Template("wrong-layout",
    "dst orders its elements differently from src, so a byte copy would scramble them",
    "give both the same shape and memory order")
# fmt: on


def of_faults(
    routine: str, faults: Sequence[Any], operands: Mapping[str, Any], direction: str = ""
) -> Iterator[Finding]:
    """`faults` are the shim's cs_fault, whose arguments are positions in `operands`."""
    names = list(operands)
    for fault in faults:
        rule, access, array = VERDICTS[fault.rule], fault.access, fault.array
        if rule == "invalid-handle":
            yield NO_STREAM(routine, "stream", handle=fault.value % (1 << 64))
            continue
        other = names[fault.other_argument] if fault.other_argument >= 0 else ""
        if fault.argument < 0:
            on = access.pointer.device
            yield _FAR_STREAM(routine, "stream", its=fault.device, other=other, on=on)
            continue
        name = names[fault.argument]
        span = spans.span_of_access(name, access, operands[name].itemsize, str(operands[name]))
        if rule == "overlap":
            x = operands.get(other)
            shared = x and Span(other, replace(span.pointer, address=x.address), array=str(x))
            yield spans.overlapping(routine, span, shared)
        elif rule == "wrong-device":
            yield spans.wrong_device(routine, span, other, fault.device)
        elif rule == "copy-direction":
            sides = {True: direction[2], False: direction[0]}  # by whether the end is written
            for end in (x.access for x in faults if x.rule == fault.rule):
                sides[end.writes] = "d" if pointer_info(end.pointer).kind is Kind.DEVICE else "h"
            yield spans.wrong_direction(routine, span, direction, f"{sides[False]}2{sides[True]}")
        else:
            limits = (array.low, array.high) if array.known else None
            yield spans.of_rule(rule, routine, span, access.alignment, limits)


def wrong_dtype(
    routine: str, name: str, arrays: Mapping[str, Any], wanted: str | None, known: Collection[str]
) -> Finding:
    """`wanted` is None for the routine that takes any of the `known` dtypes."""
    x, first = arrays[name], str(arrays["a"].dtype)
    takes = f"{routine} takes {wanted or listing(list(known), 'or')}"
    reason = takes if wanted or first not in known else f"a is {first}"
    hint = elements.CONVERT_IT
    if first in known and all(str(other.dtype) == first for other in arrays.values()):
        hint = f"call {_GEMM_FOR.get(first, 'gemm')}, or gemm, which picks by dtype"
    message = f"{name} is {x.dtype}, but {reason}"
    return Finding("wrong-dtype", routine, name, message, hint, details=(f"{name} is {x}",))


def not_for_cublas(routine: str, name: str, x: Any) -> Finding:
    message = f"{name} has a layout that cuBLAS cannot express"
    need = "cuBLAS needs adjacent elements along one axis, and no reversed or repeated rows"
    details = (with_strides(name, x), need)
    return Finding("wrong-layout", routine, name, message, _MAKE_CONTIGUOUS, details=details)


def with_strides(name: str, x: Any) -> str:
    return f"{name} is {x}" + (f" with byte strides {x.strides}" if x.dtype else "")
