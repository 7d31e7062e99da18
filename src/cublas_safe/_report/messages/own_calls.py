"""Words for what our own products, copies and allocations refuse."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..._native.pointers import pointer_info
from ..finding import Finding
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


def of_faults(
    routine: str, faults: Sequence[Any], operands: Mapping[str, Any], direction: str = ""
) -> Iterator[Finding]:
    """`faults` are the shim's cs_fault, whose arguments are positions in `operands`."""
    names = list(operands)
    for fault in faults:
        rule, access, array = VERDICTS[fault.rule], fault.access, fault.array
        if rule == "invalid-handle":
            yield no_stream(routine, fault.value % (1 << 64))
            continue
        other = names[fault.other_argument] if fault.other_argument >= 0 else ""
        if fault.argument < 0:
            device = access.pointer.device
            message = f"the stream is on GPU {fault.device}, but {other} is on GPU {device}"
            yield Finding(
                rule, routine, "stream", message, f"use a stream that was created on GPU {device}"
            )
            continue
        name, pointer, region = names[fault.argument], pointer_info(access.pointer), access.region
        size = region.run + sum((region.count[i] - 1) * region.step[i] for i in range(2))
        span = Span(
            name, pointer, 0, size, operands[name].itemsize, access.writes, str(operands[name])
        )
        if rule == "overlap":
            x = operands.get(other)
            shared = x and Span(other, replace(pointer, address=x.address), owner=str(x))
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


def no_stream(routine: str, handle: int) -> Finding:
    message = f"stream {handle:#x} is not the address of a CUDA stream"
    hint = "pass the stream object itself; a ctypes binding may have truncated its address"
    return Finding("invalid-handle", routine, "stream", message, hint)


def no_device(routine: str, device: int, devices: int) -> Finding:
    message, hint = f"there is no GPU {device}", f"the devices are 0 to {devices - 1}"
    return Finding("wrong-device", routine, "device", message, hint)


def negative_shape(shape: tuple[int, ...]) -> Finding:
    message = f"shape {shape} has a negative size"
    return Finding("bad-dimension", "empty", "shape", message, "sizes start at 0")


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


def scalar_is_array(routine: str, name: str) -> Finding:
    message = f"{name} is an array or a pointer, but {routine} takes a host number"
    hint = f"pass the value itself, such as {name}.item(), which waits if it is on the GPU"
    return Finding("pointer-mode", routine, name, message, hint)


def scalar_is_complex(routine: str, name: str, dtype: object) -> Finding:
    message = f"{name} is complex, but the arrays are {dtype}"
    return Finding("wrong-dtype", routine, name, message, f"pass a real {name}")


def partial_strides(routine: str, name: str, strides: tuple[int, ...]) -> Finding:
    message = f"{name} has strides {strides}, which are not whole elements"
    return Finding("misaligned", routine, name, message, _MAKE_CONTIGUOUS)


def broadcast_out(routine: str) -> Finding:
    message = "out is written, but has elements that share memory: it is a broadcast view"
    return Finding("overlap", routine, "out", message, "give the result memory of its own")


def not_for_cublas(routine: str, name: str, x: Any) -> Finding:
    message = f"{name} has a layout that cuBLAS cannot express"
    need = "cuBLAS needs adjacent elements along one axis, and no reversed or repeated rows"
    details = (with_strides(name, x), need)
    return Finding("wrong-layout", routine, name, message, _MAKE_CONTIGUOUS, details=details)


def cannot_conjugate(routine: str, name: str) -> Finding:
    return Finding(
        "wrong-layout",
        routine,
        name,
        f"{name} cannot be conjugated in this layout: cuBLAS conjugates only while it transposes",
        'pass a conjugated copy (x.conj(); in torch, x.conj().resolve_conj()) with "T" for "C", '
        "or give the conjugated operands and out the same memory order",
    )


def bad_trans(routine: str, name: str, trans: object) -> Finding:
    hint = 'use False or "N", True or "T", or "C"'
    return Finding("bad-dimension", routine, name, f"{name} is {trans!r}", hint)


def bad_ndim(routine: str, name: str, ndim: int) -> Finding:
    message = f"{name} has {ndim} dimensions, but a product takes 1, 2 or 3"
    hint = "reshape it to a vector, a matrix or one stack of matrices"
    return Finding("bad-dimension", routine, name, message, hint)


def unequal_sizes(routine: str, a: Any, b: Any, given: tuple[object, ...]) -> Finding:
    """For two stacks of matrices. `given` holds a, b, trans_a and trans_b."""
    if a.cols != b.rows:
        message = f"a has {a.cols} columns, but b has {b.rows} rows"
        hint = "the inner sizes must be equal; trans_a and trans_b transpose without a copy"
    else:
        message = f"a is a stack of {a.batch}, but b is a stack of {b.batch}"
        hint = "stacks must be equally long, unless one holds a single matrix"
    details = ("a is {}, b is {}, trans_a={!r}, trans_b={!r}".format(*given),)
    return Finding("bad-dimension", routine, "b", message, hint, details=details)


def wrong_out_shape(routine: str, shape: tuple[int, ...], wanted: tuple[int, ...]) -> Finding:
    message = f"out has shape {shape}, but the product has shape {wanted}"
    return Finding("bad-dimension", routine, "out", message, "give out that shape, or omit it")


def with_strides(name: str, x: Any) -> str:
    return f"{name} is {x}" + (f" with byte strides {x.strides}" if x.dtype else "")


def bad_direction(direction: object) -> Finding:
    hint = f"use one of {', '.join(DIRECTIONS)}, or omit it"
    return Finding("copy-direction", "memcpy", "direction", f"direction is {direction!r}", hint)


def negative_nbytes(nbytes: int) -> Finding:
    hint = "a size that wrapped around a 32-bit integer looks like this"
    return Finding("bad-dimension", "memcpy", "nbytes", f"nbytes is {nbytes}", hint)


def larger_destination(dst: Span, nbytes: int | None, src: Span) -> Finding:
    predicate = f"has {nbytes:,} bytes, but src has {src.high:,}"
    hint = "pass nbytes to fill only the start of dst"
    return dst.finding("bad-dimension", "memcpy", predicate, hint, src)


def not_contiguous(name: str, *details: str) -> Finding:
    message = f"{name} is not one contiguous block"
    hint = "make a contiguous copy first; to_device and to_host take any strides"
    return Finding("wrong-layout", "memcpy", name, message, hint, details=details)


def unequal_dtypes(dst: object, src: object, *details: str) -> Finding:
    message = f"dst is {dst}, but src is {src}"
    hint = "convert first, or pass a flat uint8 view to copy raw bytes"
    return Finding("wrong-dtype", "memcpy", "dst", message, hint, details=details)


def unequal_orders(*details: str) -> Finding:
    message = "dst orders its elements differently from src, so a byte copy would scramble them"
    hint = "give both the same shape and memory order"
    return Finding("wrong-layout", "memcpy", "dst", message, hint, details=details)
