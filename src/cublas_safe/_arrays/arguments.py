"""Finds and names the array behind an argument of a wrapped call."""

from collections.abc import Sequence

import numpy as np

from .._report.array_notes import ArrayNote, Namer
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
    address: int,
    note: ArrayNote | None,
    variable: Namer,
) -> str | None:
    """The argument that holds the address, or else the variable."""
    function, arguments, names = call
    if address < SMALLEST_ADDRESS:
        return None
    holders: list[tuple[bool, int, str, Operand]] = []
    for name, argument in zip(names, arguments, strict=False):
        operand = operand_behind(argument)
        low, high = (operand and operand.bounds) or (0, 1)
        if operand and low <= address - operand.address < high:
            is_meant = note and (note.address, note.shape) == (operand.address, operand.shape)
            holders.append((not is_meant, len(holders), name.removeprefix("argument "), operand))
    if not holders:
        return variable(address, note)
    *_, name, operand = min(holders)
    array = None if operand.dtype else variable(address, note) or note
    words = f"argument {name} of {function}(), {operand}"
    return f"{words} that points into {array}" if array else words
