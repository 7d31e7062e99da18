"""Guesses the mistake behind a fault from its numbers. Each function returns a hint."""

from collections.abc import Mapping

from ..._contracts.routine import Routine
from ..._contracts.vocabulary import LETTERS
from ..faults import Fault, Region
from .spans import Span

FLOAT_ONES = (0x3F800000, 0x3FF0000000000000)
_WRAPPED = "it looks like a value of 2^31 or more that wrapped around in a 32-bit int"
_CBLAS_OPTIONS = (111, 112, 113, 121, 122, 131, 132, 141, 142)
_CHECK_ORDER = "check the value, and the order of the arguments"
_COLUMN_MAJOR = "is column-major, so a leading dimension counts rows"


def _library(routine: Routine) -> str:
    return routine.library.name.removesuffix("Lt")


def _looks_wrapped(value: int) -> bool:
    return -(1 << 31) <= value < -(1 << 24)


def of_overrun(
    routine: Routine, span: Span, region: Region, limits: tuple[int, int] | None, ld: str
) -> str | None:
    size = span.itemsize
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
    # A packed row-major matrix has the other dimension as its leading one.
    if ld and step > rows and step == cols and region.run * cols <= limits[1]:
        rule = f"{_library(routine)} {_COLUMN_MAJOR}"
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


def of_wrong_layout(
    routine: Routine, values: Mapping[str, int], name: str, fault: Fault
) -> tuple[str, str]:
    """The predicate of the message too, since there are two ways to misread an array."""
    data, region, array = routine.family.data.get(name), fault.region, fault.array
    rows, cols = region.run // fault.itemsize, region.count[0]
    if not (data and data.ld and array) or array.high - array.low != region.run * cols:
        hint = "pass a contiguous copy, or take the increment or leading dimension from its strides"
        return "is a strided view, and the call steps into the gaps between its elements", hint
    library = _library(routine)
    predicate = f"is a row-major {rows}x{cols} array, but {library} reads it as column-major"
    fix = f"{data.ld}={cols}"
    flag = data.op or next((x for x in ("trans",) if x in values), None)
    if flag and data.access == "reads" and library == "cuBLAS":  # factors cannot be transposed
        if routine.legacy:
            other = "'T'" if values[flag] in b"Nn" else "'N'"
        else:
            other = "CUBLAS_OP_N" if values[flag] else "CUBLAS_OP_T"
        fix = f"{flag}={other}, {fix}"
        if not data.op and {data.rows, data.cols} <= values.keys():
            fix += f", {data.rows}={cols}, {data.cols}={rows}"
        return predicate, f"to cuBLAS it is the transpose: pass {fix}"
    return (
        predicate,
        f"to {library} it is the {cols}x{rows} transpose, with {fix}; or use Fortran order",
    )
