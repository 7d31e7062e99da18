"""Which element types an array's memory can stand for."""

import enum

from .dtypes import DType

_HALVES = ("float16", "bfloat16")
_PARTS = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}
_NUMBERS = {*_HALVES, *_PARTS, *_PARTS.values(), "int16", "int32", "int64"}


class Fit(enum.Enum):
    YES = enum.auto()
    PERHAPS = enum.auto()
    """Real numbers that are taken in pairs: a common habit, but also a common slip."""
    NO = enum.auto()


def fit(dtype: DType, wanted: str) -> Fit:
    """Signs do not count. Bytes and records are storage, and 16-bit words may hold halves."""
    held, wanted = dtype.name.removeprefix("u"), wanted.removeprefix("u")
    wanted = "int64" if wanted == "pointers" else wanted
    if held not in _NUMBERS or wanted == "bytes" or wanted in (held, _PARTS.get(held)):
        return Fit.YES
    if "int16" in (held, wanted) and (held in _HALVES or wanted in _HALVES):
        return Fit.YES
    return Fit.PERHAPS if _PARTS.get(wanted) == held else Fit.NO
