"""Finds and names the array behind an argument of a wrapped call."""

from collections.abc import Callable, Sequence

import numpy as np

from .._report.messages.spans import SMALLEST_ADDRESS
from .operand import Operand
from .read import try_read


def operand_behind(argument: object) -> Operand | None:
    """The array, even where NumPy's `.ctypes` or `.ctypes.data_as()` stands in for it."""
    array = getattr(argument, "_arr", None)
    try:
        return try_read(array if isinstance(array, np.ndarray) else argument)
    except (TypeError, ValueError):
        return None


def describe_argument(
    call: tuple[str, Sequence[object], Sequence[str]],
    position: int | None,
    address: int,
    nearby: Callable[[int], str | None],
) -> str | None:
    """The argument at that position, or for None at any, that holds the address."""
    function, arguments, names = call
    if address < SMALLEST_ADDRESS:
        return None
    for index, argument in enumerate(arguments):
        operand = operand_behind(argument) if position in (None, index) else None
        low, high = (operand and operand.bounds) or (0, 1)
        if operand and low <= address - operand.address < high:
            array = None if operand.dtype else nearby(address)
            words = f"argument {names[index].removeprefix('argument ')} of {function}(), {operand}"
            return f"{words} that points into {array}" if array else words
    return nearby(address)
