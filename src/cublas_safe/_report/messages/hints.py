"""Guesses the mistake behind a fault from its numbers. Each function returns a hint."""

from ..._contracts.routine import Routine
from ..._contracts.vocabulary import LETTERS
from .call_faults import CallFault

FLOAT_ONES = (0x3F800000, 0x3FF0000000000000)
_WRAPPED = "it looks like a value of 2^31 or more that wrapped around in a 32-bit int"
_CBLAS_OPTIONS = (111, 112, 113, 121, 122, 131, 132, 141, 142)
_CHECK_ORDER = "check the value, and the order of the arguments"
_COLUMN_MAJOR = "is column-major, so a leading dimension counts rows"


def _library(routine: Routine) -> str:
    return routine.library.name.removesuffix("Lt")


def _looks_wrapped(value: int) -> bool:
    return -(1 << 31) <= value < -(1 << 24)


def of_overrun(x: CallFault) -> str | None:
    span, region, limits, size = x.span, x.access.region, x.limits, x.access.itemsize
    if limits and limits[0] < 0 and limits[1] == size and span.high <= size - limits[0]:
        return (
            f"{span.name} points at the last element in memory, as a reversed view does; cuBLAS "
            "takes the lowest address, with a negative increment to go backwards"
        )
    limits = limits or span.allocation
    stride = region.step[1] // size
    if region.count[1] > 1 and _looks_wrapped(stride):
        return f"the batch stride is {stride}: {_WRAPPED}; compute it in 64 bits"
    if limits is None:
        return None
    rows, cols, step = region.run // size, region.count[0], region.step[0] // size
    ld = x.argument(x.access.ld_argument) if x.routine.library.column_major else ""
    # A packed row-major matrix has the other dimension as its leading one.
    if ld and step > rows and step == cols and region.run * cols <= limits[1]:
        rule = f"{_library(x.routine)} {_COLUMN_MAJOR}"
        return f"{ld}={step} looks row-major. {rule}: for packed data, {ld}={rows}"
    if limits[0]:  # an offset into the memory, so its size says nothing
        return None
    if size > 1 and limits[1] * size == span.high:
        return (
            f"the element size seems to be missing: {limits[1]:,} bytes were allocated for "
            f"{limits[1]:,} elements of {size} bytes"
        )
    if size == 1 and limits[1] and span.high in (limits[1] * n for n in (2, 4, 8, 16)):
        return "the element size may be missing from the allocation, or counted twice in the copy"
    return None


def of_short_ld(routine: Routine, name: str, value: int, rows: int, cols: int) -> str:
    if _looks_wrapped(value):
        return of_small_number(routine, value)
    start = f"{name}={value} looks row-major. " if value == cols else ""
    return f"{start}{_library(routine)} {_COLUMN_MAJOR}: use {name}={rows} or more"


def of_small_number(routine: Routine, value: int) -> str:
    if _looks_wrapped(value):
        form = "X" if _library(routine) == "cuSOLVER" else "_64"
        return f"{_WRAPPED}; compute it in 64 bits, and call the {form} form"
    return _CHECK_ORDER


def of_bad_choice(value: int) -> str:
    if value in _CBLAS_OPTIONS:
        return f"{value} is a constant of CBLAS; cuBLAS numbers its options from 0"
    if 0 < value < 128 and chr(value).upper() in LETTERS:
        return f"{value} is the letter {chr(value)!r}; only the legacy API takes letters"
    return _CHECK_ORDER


def of_bad_letter(routine: str) -> str:
    return (
        f"{routine} is the legacy routine, which takes letters and no handle; "
        f"{routine}_v2 takes a handle and enumerations"
    )


def of_wrong_layout(x: CallFault) -> tuple[str, str]:
    """The predicate of the message too, since there are two ways to misread an array."""
    routine, values, data, region = x.routine, x.values, x.data, x.access.region
    rows, cols = region.run // x.access.itemsize, region.count[0]
    if not (data and data.ld and x.limits) or x.limits[1] - x.limits[0] != region.run * cols:
        hint = "pass a contiguous copy, or take the increment or leading dimension from its strides"
        return "is a strided view, and the call steps into the gaps between its elements", hint
    library = _library(routine)
    predicate = f"is a row-major {rows}x{cols} array, but {library} reads it as column-major"
    fix = f"{data.ld}={cols}"
    flag = data.op or ("trans" if "trans" in values else None)
    if flag and data.access == "reads" and library == "cuBLAS":  # factors cannot be transposed
        if routine.legacy:
            other = "'T'" if values[flag] in b"Nn" else "'N'"
        else:
            other = "CUBLAS_OP_N" if values[flag] else "CUBLAS_OP_T"
        fix = f"{flag}={other}, {fix}"
        if not data.op and {data.rows, data.cols} <= values.keys():
            fix += f", {data.rows}={cols}, {data.cols}={rows}"
        return predicate, f"to cuBLAS it is the transpose: pass {fix}"
    hint = f"to {library} it is the {cols}x{rows} transpose, with {fix}; or use Fortran order"
    return predicate, hint
