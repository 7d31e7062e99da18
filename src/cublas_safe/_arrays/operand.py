"""One description for every spelling of an array or a pointer."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass

from .._contracts.callers import FRAMEWORK_OF
from .dtypes import DType

DEFAULT_STREAM = 1
"""CUDA's legacy default stream, spelt as the array interface and DLPack spell it."""


@dataclass(slots=True)
class Operand:
    """What an object claims. Only the driver is trusted on where its memory lies."""

    address: int
    label: str
    dtype: DType | None = None
    """None for a bare pointer, which has no shape either."""
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()
    """In bytes."""
    room: int | None = None
    """The bytes behind a bare pointer, where its object says."""
    readonly: bool = False
    stream: int | None = None
    """The stream in which the owner orders its work on this memory."""
    lender: object = None
    """The array, if its owner names no stream and has to be asked through DLPack for order."""
    conjugated: bool = False
    negated: bool = False
    tracks_gradient: bool = False
    keep: object = None
    """Whatever keeps the memory alive."""

    def __str__(self) -> str:
        return f"{self.label} {self.dtype} {self.shape}" if self.dtype else self.label

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize if self.dtype else 1

    @property
    def nbytes(self) -> int | None:
        return math.prod(self.shape) * self.itemsize if self.dtype else self.room

    @property
    def bounds(self) -> tuple[int, int] | None:
        """The offsets of the first byte and of the one after the last, where known."""
        if not self.dtype:
            return None if self.room is None else (0, self.room)
        if 0 in self.shape:
            return 0, 0
        low, high = 0, self.dtype.itemsize
        for size, stride in zip(self.shape, self.strides, strict=True):
            if stride < 0:
                low += (size - 1) * stride
            else:
                high += (size - 1) * stride
        return low, high

    @property
    def c_contiguous(self) -> bool:
        return self._packed(self.shape, self.strides)

    @property
    def f_contiguous(self) -> bool:
        return self._packed(self.shape[::-1], self.strides[::-1])

    @property
    def dense(self) -> bool:
        """Whether the elements fill one block of memory, in any order of the axes."""
        axes = sorted(zip(self.strides, self.shape, strict=True), reverse=True)
        return self._packed([size for _, size in axes], [stride for stride, _ in axes])

    def _packed(self, shape: Sequence[int], strides: Sequence[int]) -> bool:
        axes = zip(shape, strides, c_strides(shape, self.itemsize), strict=True)
        return 0 in shape or all(size == 1 or got == want for size, got, want in axes)


layout_of = operator.attrgetter(
    "dtype", "shape", "strides", "room", "readonly", "conjugated", "negated", "tracks_gradient"
)
"""All that the checks read of an operand, apart from its address and stream: a cache's key."""


def c_strides(shape: Sequence[int], itemsize: int) -> tuple[int, ...]:
    strides = []
    for size in reversed(shape):
        strides.append(itemsize)
        itemsize *= max(size, 1)
    return tuple(reversed(strides))


def label_of(x: object) -> str:
    """The library that an array comes from, or else the name of its type."""
    return FRAMEWORK_OF.get(type(x).__module__.partition(".")[0], type(x).__name__)
