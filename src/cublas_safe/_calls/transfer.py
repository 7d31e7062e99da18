"""Copies whole arrays, with any strides, to the GPU and back."""

from typing import Any

import numpy as np
import numpy.typing as npt

from .._arrays.dlpack import export_to
from .._arrays.dtypes import DType
from .._arrays.interface import view_at
from .._arrays.operand import Operand, c_strides
from .._arrays.read import try_read
from .._arrays.span import ANYWHERE, check_span
from .._native import lib
from .._native.devices import current_device
from .._native.status import check_status
from .._report.errors import refusal, refuse_if_any
from .._report.messages import elements
from .._report.pointer import Kind, PointerInfo
from .._report.text import a_type
from .array import DeviceArray, chosen_device
from .streams import choose_stream, return_finished

_LARGEST_PITCH = (1 << 31) - 1
_CHEAP_GAPS = 1 << 16
"""Copying this many unwanted bytes costs no more than starting another copy."""

Axis = tuple[int, int]
"""A size and a positive stride in bytes."""


def to_host(array: Any) -> npt.NDArray[Any]:
    """A C-ordered NumPy copy of an array, once the work queued on it is done."""
    operand, dtype, pointer = _checked("to_host", "array", array)
    element = dtype.to_numpy()
    values = _elements("to_host", operand, pointer)
    result = (values if values.flags.owndata else values.copy()).view(element)
    if operand.conjugated:
        np.conjugate(result, out=result)
    if operand.negated:
        np.negative(result, out=result)
    return result


def to_device(host_array: Any, *, device: int | None = None) -> DeviceArray:
    """A C-ordered copy of an array on `device`; by default, on the current one."""
    if isinstance(host_array, list | tuple | int | float | complex | np.generic):
        host_array = np.asarray(host_array)
    operand, dtype, pointer = _checked("to_device", "host_array", host_array)
    result = DeviceArray(operand.shape, dtype, chosen_device("to_device", device))
    lazy = operand.conjugated or operand.negated
    values = to_host(host_array) if lazy else _elements("to_device", operand, pointer)
    packed = np.asarray(values, order="C")
    if result.nbytes:
        ends = [(result._memory.address,), (packed.ctypes.data,)]
        status = lib.cs_copy(result.device, 0, ends, result.nbytes, 1, 0)
        check_status(status, "to_device")
    return result


def _checked(routine: str, name: str, x: object) -> tuple[Operand, DType, PointerInfo]:
    operand = try_read(x)
    if operand is None or operand.dtype is None:
        raise TypeError(f"{routine} takes an array, not {a_type(x)}; memcpy takes pointers")
    if operand.dtype.holds_objects:
        raise refusal(elements.python_objects(routine, name))
    span, finding = check_span(routine, name, operand, ANYWHERE)
    refuse_if_any([finding])
    return operand, operand.dtype, span.pointer


def _elements(routine: str, x: Operand, pointer: PointerInfo) -> npt.NDArray[Any]:
    """The elements in host memory, as opaque items in any order of axes; maybe only a view."""
    if not x.nbytes:
        return np.empty(x.shape, f"V{x.itemsize}")
    if pointer.kind is Kind.HOST or (pointer.kind is Kind.PINNED and not x.stream):
        return view_at(x.address, x, x.keep)
    device = current_device() if pointer.device is None else pointer.device
    queue = choose_stream(routine, None, [x])
    if lib.cs_stream_capturing(device, queue):
        raise RuntimeError(f"{routine} cannot wait for data during a graph capture")
    _export = None if x.lender is None else export_to(x.lender, queue)  # it lives until the wait
    elements = _Gather(routine, device, queue).array(x)
    return_finished()
    return elements


class _Gather:
    """Brings a strided array over without the large gaps between its elements."""

    def __init__(self, routine: str, device: int, queue: int) -> None:
        self._routine, self._device, self._queue = routine, device, queue

    def array(self, x: Operand) -> npt.NDArray[Any]:
        if x.c_contiguous:
            packed = np.empty(x.shape, f"V{x.itemsize}")
            self._rows(packed.ctypes.data, x.address, packed.nbytes, (1, 0))
            return packed
        moving = [i for i, size in enumerate(x.shape) if size > 1 and x.strides[i]]
        moving.sort(key=lambda i: abs(x.strides[i]))
        # The innermost axes that lie close together travel as one run, gaps included.
        width = wanted = x.itemsize
        strides = [0] * len(x.shape)
        while moving:
            size, stride = x.shape[moving[0]], abs(x.strides[moving[0]])
            reach = width + (size - 1) * stride
            if stride >= width and reach > max(2 * wanted * size, _CHEAP_GAPS):
                break
            strides[moving.pop(0)] = stride
            width, wanted = reach, wanted * size
        moving.reverse()
        staging = np.empty([*(x.shape[i] for i in moving), width], np.uint8)
        for axis, stride in zip(moving, c_strides(staging.shape, 1), strict=False):
            strides[axis] = stride
        outer = [(x.shape[i], abs(x.strides[i])) for i in moving]
        low = (x.bounds or (0, 0))[0]
        self._blocks(staging.ctypes.data, x.address + low, width, outer or [(1, 0)], staging.nbytes)
        layout = Operand(0, x.label, x.dtype, x.shape, tuple(strides))
        view = view_at(staging.ctypes.data, layout, staging)
        return np.flip(view, tuple(axis for axis, stride in enumerate(x.strides) if stride < 0))

    def _blocks(self, dst: int, src: int, width: int, outer: list[Axis], nbytes: int) -> None:
        (size, stride), *inner = outer
        if not inner and (size == 1 or width <= stride <= _LARGEST_PITCH):
            self._rows(dst, src, width, (size, stride))
            return
        part = nbytes // size
        for index in range(size):
            self._blocks(dst + index * part, src + index * stride, width, inner or [(1, 0)], part)

    def _rows(self, dst: int, src: int, width: int, rows: Axis) -> None:
        status = lib.cs_copy(self._device, self._queue, [(dst,), (src,)], width, *rows)
        check_status(status, self._routine)
