"""Array libraries that we read directly, which is quicker and says more than any protocol."""

import abc
import enum
import sys
from collections.abc import Callable, Hashable
from typing import Any

from .._native import lib, reader
from .._report.text import a_type
from .dtypes import as_dtype, from_numpy
from .operand import DEFAULT_STREAM, Operand
from .tensor_flags import find_flags

Reading = tuple[int, int, Hashable, Operand | None]
"""For the quick reader: an address, a stream or 0, all else that matters, and what must be kept."""


class Way(enum.IntEnum):
    """How the quick reader reads a type. csrc/python/reader.c has the same numbers."""

    BY_PYTHON, BY_LIBRARY, AS_ADDRESS, AS_INTERFACE, AS_NUMPY, AS_CUPY, AS_TENSOR = range(7)


class Library(abc.ABC):
    wrote: Callable[[Any], None] | None = None
    """Tells the library that an array was changed in place, if it wants to know."""
    interface_names_stream = False
    """Whether its CUDA Array Interface tells consumers to wait for the current stream."""

    @abc.abstractmethod
    def read(self, x: Any) -> Operand:
        """Everything that the checks need."""

    @abc.abstractmethod
    def way_to_read(self, x: Any) -> tuple[object, ...]:
        """A Way for the type of x, and what the quick reader needs for it."""

    @abc.abstractmethod
    def empty_like(self, x: Any, shape: tuple[int, ...]) -> Any:
        """A new C-ordered array with the dtype and device of x."""

    def transposed(self, x: Any) -> Any:
        return x.swapaxes(-1, -2)

    def parts(self, x: Any) -> list[str]:
        """The attributes that hold the data, if x only wraps other arrays and says which."""
        return []


def has_known_structures(cupy_array: Any, data: Any) -> bool:
    sample = cupy_array((2, 3), "float32", data)  # its elements are never touched
    return bool(
        reader.is_known_cupy(sample, sample.dtype, data, data.mem, data.ptr, data.device_id)
    )


class _CuPy(Library):
    interface_names_stream = True

    def __init__(self, cupy: Any) -> None:
        self._array, self._device = cupy.ndarray, cupy.cuda.Device
        self._current_stream = cupy.cuda.get_current_stream
        self._current_device = cupy.cuda.runtime.getDevice

    def read(self, x: Any) -> Operand:
        stream = self._current_stream(x.data.device_id).ptr or DEFAULT_STREAM
        dtype = from_numpy(x.dtype)
        return Operand(x.data.ptr, "cupy", dtype, x.shape, x.strides, stream=stream, keep=x)

    def way_to_read(self, x: Any) -> tuple[object, ...]:
        if type(x) is self._array and has_known_structures(self._array, x.data):
            return Way.AS_CUPY, self._current_stream
        return Way.BY_PYTHON, None

    def empty_like(self, x: Any, shape: tuple[int, ...]) -> Any:
        if x.data.device_id == self._current_device():
            return self._array(shape, x.dtype)
        with self._device(x.data.device_id):
            return self._array(shape, x.dtype)


class _Torch(Library):
    def __init__(self, torch: Any) -> None:
        self._torch, self._strided, self._grad_mode = torch, torch.strided, torch.is_grad_enabled
        self._plain_dispatch = torch.Tensor.__torch_dispatch__
        # Without this, autograd would not notice that a tensor it saved has changed.
        self.wrote = torch.autograd.graph.increment_version
        # The public call builds a Stream object, which costs as much as a small GEMM.
        self._current_stream = getattr(
            torch._C,
            "_cuda_getCurrentRawStream",
            lambda device: torch.cuda.current_stream(device).cuda_stream,
        )
        # Another subclass may claim a shape or an address that the table does not show.
        self._plain_types = torch.Tensor, torch.nn.Parameter
        self._table = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)

    def read(self, x: Any) -> Operand:
        if x.layout is not self._strided or x.is_nested:
            raise TypeError("a sparse or nested tensor has no single address; make it dense")
        if self._lacks_memory(x):
            raise TypeError(f"{a_type(x)} {_without_memory(x)}")
        dtype = as_dtype(x.dtype)
        return Operand(
            x.data_ptr(),
            "torch",
            dtype,
            tuple(x.shape),
            tuple(stride * dtype.itemsize for stride in x.stride()),
            stream=(self._current_stream(x.get_device()) or DEFAULT_STREAM) if x.is_cuda else None,
            conjugated=x.is_conj(),
            negated=x.is_neg(),
            tracks_gradient=x.requires_grad and self._grad_mode(),
            keep=x,
        )

    def parts(self, x: Any) -> list[str]:
        listed = hasattr(type(x), "__tensor_flatten__") and self._lacks_memory(x)
        return list(x.__tensor_flatten__()[0]) if listed else []

    def _lacks_memory(self, x: Any) -> bool:
        """A subclass such as DTensor serves every operation itself, and its storage is null."""
        if type(x).__torch_dispatch__ is self._plain_dispatch:
            return bool(x.is_meta and x.numel())
        if not x.numel():
            return False
        try:  # torch warns if a FakeTensor is asked for its address
            return _is_meta(x) or x.data_ptr() in (0, x.storage_offset() * x.element_size())
        except RuntimeError:  # some refuse to give an address at all
            return True

    def way_to_read(self, x: Any) -> tuple[object, ...]:
        if type(x).__torch_dispatch__ is not self._plain_dispatch:
            return Way.BY_PYTHON, None
        if type(x) in self._plain_types and reader.is_usable_table(self._table):
            return Way.AS_TENSOR, self._table, self._grad_mode, find_flags(self._torch)
        return Way.BY_LIBRARY, self._read_quickly

    def _read_quickly(self, x: Any) -> Reading | None:
        """For a subclass, or a torch that has no exchange table."""
        if x.is_meta or x.layout is not self._strided or x.is_nested:
            return None
        stream = (self._current_stream(x.get_device()) or DEFAULT_STREAM) if x.is_cuda else 0
        flags = x.is_neg(), x.is_conj(), x.requires_grad and self._grad_mode()
        return x.data_ptr(), stream, (x.dtype, tuple(x.shape), x.stride(), flags), None

    def empty_like(self, x: Any, shape: tuple[int, ...]) -> Any:
        return x.new_empty(shape)


def _is_meta(tensor: Any) -> bool:
    """A FakeTensor claims a real device, so only its storage tells."""
    return bool(tensor.untyped_storage().device.type == "meta")


def _without_memory(tensor: Any) -> str:
    """The cause and the fix."""
    if hasattr(tensor, "to_local"):
        return "has no memory of its own; pass x.to_local(), which is this rank's part"
    if _is_meta(tensor):
        return "on the meta device has a shape but no memory; pass a tensor that holds data"
    return "has no memory of its own; pass the plain tensor that it wraps"


_READERS = (("cupy", "ndarray", _CuPy), ("torch", "Tensor", _Torch))
_MOST_TYPES = 256
LIBRARIES: dict[type, Library] = {}
"""By array type, for the types seen so far."""


def library_of(x: object) -> Library | None:
    if library := LIBRARIES.get(type(x)):
        return library
    for name, array_type, make in _READERS:
        base = getattr(sys.modules.get(name), array_type, None)
        if base and isinstance(x, base):
            library = LIBRARIES.setdefault(base, make(sys.modules[name]))
            if len(LIBRARIES) < _MOST_TYPES:
                LIBRARIES[type(x)] = library
            return library
    return None


def current_streams() -> list[int]:
    """The current streams of the libraries that are in use, without starting any of them."""
    streams, device = [], lib.cs_current_device()
    cupy, torch = sys.modules.get("cupy"), sys.modules.get("torch")
    if cupy and device >= 0:
        streams.append(cupy.cuda.get_current_stream(device).ptr)
    if torch and device >= 0 and torch.cuda.is_initialized():
        streams.append(torch.cuda.current_stream(device).cuda_stream)
    return streams


def note_written(x: object) -> None:
    library = library_of(x)
    if library and library.wrote:
        library.wrote(x)
