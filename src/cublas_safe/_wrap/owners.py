"""Links the pointers inside a wrapped call to the Python arguments that they came from."""

import functools
from collections.abc import Sequence

import numpy as np

from .._contracts.vocabulary import ELEMENTS
from .._findings.spans import SMALLEST_ADDRESS
from .._guard.records import Owners
from .._operands.dtypes import DType
from .._operands.operand import Operand
from .._operands.read import try_read

_TYPE_CODES = {x.dtype: x.code for x in ELEMENTS.values() if x.itemsize > 1}
"""Unsigned types count as the signed ones. What is not here is raw storage, good for any type."""


def operand_behind(argument: object) -> Operand | None:
    """The array, even where NumPy's `.ctypes` or `.ctypes.data_as()` stands in for it."""
    array = getattr(argument, "_arr", None)
    try:
        return try_read(array if isinstance(array, np.ndarray) else argument)
    except (TypeError, ValueError):
        return None


def describer(function: str, arguments: Sequence[object], names: Sequence[str]) -> Owners:
    def describe(position: int, address: int) -> str | None:
        if address < SMALLEST_ADDRESS:
            return None
        for index, argument in enumerate(arguments):
            operand = operand_behind(argument) if position in (-1, index) else None
            low, high = (operand and operand.bounds) or (0, 1)
            if operand and low <= address - operand.address < high:
                name = names[index].removeprefix("argument ")
                return f"argument {name} of {function}(), {operand}"
        return None

    return describe


def owner_fields(position: int, x: Operand) -> tuple[int, ...]:
    """The shim's cs_owner."""
    low, high, run, step, lines, code, pairs = _layout(x.dtype, x.shape, x.strides)
    ends = (max(x.address + low, 0), min(x.address + high, (1 << 64) - 1))
    return (x.address, *ends, run, step, lines, position, code, x.readonly, pairs)


@functools.lru_cache(maxsize=1024)
def _layout(dtype: DType, shape: tuple[int, ...], strides: tuple[int, ...]) -> tuple[int, ...]:
    low, high = Operand(0, "", dtype, shape, strides).bounds or (0, 0)
    axes = [(abs(stride), size) for size, stride in zip(shape, strides, strict=True) if size > 1]
    run = step = lines = 0
    if len(axes) == 1 and axes[0][0] > dtype.itemsize:
        run, step = dtype.itemsize, axes[0][0]
    elif len(axes) == 2:
        (inner, length), (outer, count) = sorted(axes)
        if inner == dtype.itemsize and outer >= inner * length:
            run, step, lines = inner * length, outer, count if axes[1][0] == inner else 0
    code = _TYPE_CODES.get(dtype.name.removeprefix("u"), ELEMENTS["BYTES"].code)
    return low, high, run, min(step, 1 << 62), lines, code, shape[-1:] == (2,)
