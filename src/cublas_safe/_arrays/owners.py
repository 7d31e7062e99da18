"""Describes an array for the shim, which holds the calls inside a foreign one to it."""

import functools

from .._contracts.vocabulary import ELEMENTS
from .._native import lib
from .dtypes import DType
from .fit import Fit, fit
from .operand import Operand

_MOST_STRIDES = 8
_BITS = {x.dtype: 1 << x.code - lib.CS_TYPE_FIRST for x in ELEMENTS.values()}


def owner_fields(position: int, x: Operand, typed: bool = True) -> tuple[object, ...]:
    """The shim's cs_owner. One that is not `typed` fits every type and layout."""
    low, high, *layout = _layout(x.dtype, x.shape, x.strides)
    gaps = _telling_strides(x) if typed else []
    ends = (max(x.address + low, 0), min(x.address + high, (1 << 64) - 1))
    if not typed:
        layout = [0, 0, 0, 0, sum(_BITS.values()), 0]
    return (x.address, *ends, *layout, x.readonly, position, x.itemsize, len(gaps), gaps, False)


def memory_fields(address: int, nbytes: int) -> tuple[object, ...]:
    """A cs_owner that is `whole`: it says only where some memory ends."""
    return (address, address, address + nbytes, 0, 0, 0, 0, 0, 0, False, -1, 1, 0, (), True)


def _telling_strides(x: Operand) -> list[int]:
    """A kernel that is told none of these takes the array for dense. The last spans its base."""
    axes = sorted(
        (abs(step), size) for size, step in zip(x.shape, x.strides, strict=True) if size > 1
    )
    if x.dense or len(axes) >= _MOST_STRIDES:
        return []
    strides = [step for step, _ in axes if step != x.itemsize or min(x.strides) < 0]
    whole = [axes[-1][0] * axes[-1][1]] if min(x.strides) > 0 else []
    return [min(stride, 1 << 62) for stride in strides + whole]


@functools.lru_cache(maxsize=1024)
def _layout(dtype: DType, shape: tuple[int, ...], strides: tuple[int, ...]) -> tuple[int, ...]:
    whole = Operand(0, "", dtype, shape, strides)
    low, high = whole.bounds or (0, 0)
    axes = [(abs(stride), size) for size, stride in zip(shape, strides, strict=True) if size > 1]
    run = step = lines = 0
    if len(axes) == 1 and axes[0][0] > dtype.itemsize:
        run, step = dtype.itemsize, axes[0][0]
    elif len(axes) == 2:
        (inner, length), (outer, count) = sorted(axes)
        if inner == dtype.itemsize and outer >= inner * length:
            run, step, lines = inner * length, outer, count if axes[1][0] == inner else 0
    fits, may_fit = _types(dtype)
    if shape[-1:] == (2,):  # its pairs are plainly meant
        fits, may_fit = fits | may_fit, 0
    nbytes = min(whole.nbytes or 0, 1 << 62)
    return low, high, run, min(step, 1 << 62), lines, nbytes, fits, may_fit


@functools.lru_cache(maxsize=64)
def _types(dtype: DType) -> tuple[int, int]:
    fits = {name: fit(dtype, name) for name in _BITS}
    yes, perhaps = (sum(_BITS[x] for x in fits if fits[x] is how) for how in (Fit.YES, Fit.PERHAPS))
    return yes, perhaps
