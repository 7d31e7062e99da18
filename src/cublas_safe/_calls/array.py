"""Our own device array: memory and a shape, for other libraries to take over."""

import copy
import math
import operator
from collections.abc import Iterable
from typing import Any, NoReturn, SupportsIndex

from .._arrays import dlpack
from .._arrays.dtypes import DType, as_dtype
from .._arrays.libraries import LIBRARIES, Library, Reading, Way
from .._arrays.notes import note_of
from .._arrays.operand import DEFAULT_STREAM, Operand, c_strides
from .._native import ffi, lib, notes
from .._native.devices import current_device
from .._native.loader import start_driver
from .._native.status import FREE_SOME_MEMORY, OUT_OF_MEMORY, check_status
from .._report.errors import CudaError, refusal
from .._report.messages import elements, own_calls


class _Allocation:
    address = 0

    def __init__(self, device: int, nbytes: int) -> None:
        self.device, self._free = device, lib.cs_free  # `lib` may be gone at shutdown
        if not nbytes:
            return
        answer = ffi.new("uint64_t *")
        status = lib.cs_allocate(device, nbytes, answer) if nbytes < 1 << 63 else OUT_OF_MEMORY
        if status == OUT_OF_MEMORY:
            lib.cs_free_memory(device, answer)
            raise CudaError(
                f"out of memory on GPU {device}: {nbytes:,} bytes were asked for, and "
                f"{answer[0]:,} are free. {FREE_SOME_MEMORY}",
                status,
            )
        check_status(status, "empty")
        self.address = answer[0]

    def __del__(self) -> None:
        if self.address:
            self._free(self.device, self.address)


class DeviceArray:
    """An array on the GPU, made by `empty`, `to_device` or a GEMM. It does no arithmetic.

    `cupy.asarray(x)` and `torch.from_dlpack(x)` share its memory. Work on it is ordered in
    the default stream.
    """

    __module__ = "cublas_safe"
    __slots__ = ("__weakref__", "_dtype", "_memory", "_note", "_shape", "_strides")

    def __init__(self, shape: tuple[int, ...], dtype: DType, device: int) -> None:
        self._shape, self._strides, self._dtype = shape, c_strides(shape, dtype.itemsize), dtype
        self._memory, self._note = _Allocation(device, self.nbytes), b""

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._shape

    @property
    def strides(self) -> tuple[int, ...]:
        """The step along each axis, in bytes."""
        return self._strides

    @property
    def dtype(self) -> Any:
        """A NumPy dtype, or the name of a type that NumPy lacks."""
        return self._dtype.name if self._dtype.numpy is None else self._dtype.numpy

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self._shape)

    @property
    def nbytes(self) -> int:
        """The size in bytes."""
        return self.size * self._dtype.itemsize

    @property
    def device(self) -> int:
        """The number of its GPU."""
        return self._memory.device

    @property
    def ptr(self) -> int:
        """The device address, valid while this array lives."""
        return notes.take(self._note or self._as_note(), True, self)  # type: ignore[no-any-return]

    def _as_note(self) -> bytes:
        self._note = note_of(OWN.read(self))
        return self._note

    @property
    def T(self) -> "DeviceArray":
        """A view with the last two axes swapped."""
        view = copy.copy(self)
        view._shape = self._shape[:-2] + self._shape[-2:][::-1]
        view._strides = self._strides[:-2] + self._strides[-2:][::-1]
        return view

    def __copy__(self) -> "DeviceArray":
        view = object.__new__(DeviceArray)
        view._shape, view._strides = self._shape, self._strides
        view._dtype, view._memory, view._note = self._dtype, self._memory, b""
        return view

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self._shape}, dtype={self._dtype}, device={self.device})"

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("a DeviceArray is not copied silently; use cublas_safe.to_host(x)")

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a DeviceArray cannot be pickled or deep-copied; use cublas_safe.to_host(x)"
        )

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        dtype = self._dtype.numpy
        if dtype is None or dtype.isbuiltin == 2:
            raise AttributeError(f"the CUDA Array Interface has no {self._dtype}; use DLPack")
        packed = self._strides == c_strides(self._shape, dtype.itemsize)
        return {
            "version": 3,
            "shape": self._shape,
            "strides": None if packed else self._strides,
            "typestr": dtype.str,
            "descr": dtype.descr,
            "data": (notes.take(self._note or self._as_note(), False, self), False),
            "stream": DEFAULT_STREAM,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CUDA, self.device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a DeviceArray is only shared, never copied; use cublas_safe.to_host")
        device = self.device
        if stream and stream > DEFAULT_STREAM and not lib.cs_stream_capturing(device, stream):
            check_status(lib.cs_stream_follow(device, stream, device, DEFAULT_STREAM), "__dlpack__")
        return dlpack.export(OWN.read(self), device, max_version)


class _Own(Library):
    def read(self, x: DeviceArray) -> Operand:
        return Operand(
            x._memory.address,
            "cublas_safe",
            x._dtype,
            x._shape,
            x._strides,
            stream=DEFAULT_STREAM,
            keep=x,
        )

    def way_to_read(self, x: Any) -> tuple[object, ...]:
        return Way.BY_LIBRARY, self._read_quickly

    @staticmethod
    def _read_quickly(x: DeviceArray) -> Reading:
        return x._memory.address, DEFAULT_STREAM, (x._dtype.name, x._shape, x._strides), None

    def empty_like(self, x: DeviceArray, shape: tuple[int, ...]) -> DeviceArray:
        return DeviceArray(shape, x._dtype, x.device)

    def transposed(self, x: DeviceArray) -> DeviceArray:
        return x.T


OWN = LIBRARIES[DeviceArray] = _Own()


def empty(
    shape: SupportsIndex | Iterable[SupportsIndex], dtype: Any, *, device: int | None = None
) -> DeviceArray:
    """An uninitialised C-ordered array on `device`; by default, on the current one."""
    sizes = tuple(map(operator.index, shape if isinstance(shape, Iterable) else (shape,)))
    element = as_dtype(dtype)
    if min(sizes, default=0) < 0:
        raise refusal(own_calls.NEGATIVE_SHAPE("empty", "shape", shape=sizes))
    if element.holds_objects:
        raise refusal(elements.python_objects("empty", "dtype"))
    return DeviceArray(sizes, element, chosen_device("empty", device))


def chosen_device(routine: str, device: int | None) -> int:
    devices = start_driver(routine).devices
    if device is not None and not hasattr(device, "__index__"):
        raise TypeError(f"device must be the number of a GPU, not {device!r}")
    device = current_device() if device is None else operator.index(device)
    if not 0 <= device < devices:
        raise refusal(own_calls.NO_DEVICE(routine, "device", device=device, last=devices - 1))
    return device
