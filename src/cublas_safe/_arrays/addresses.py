"""Has each array library's ways of giving out an address take a note of the array.

csrc/python/addresses.c does the watching. Each function here raises if a release lacks a way.
"""

import array
import sys
from collections.abc import Callable
from typing import Any

from .._native import notes, reader
from .dtypes import as_dtype
from .libraries import has_known_structures
from .notes import note_of
from .operand import Operand, c_strides


def watch_buffers(ctypes: Any) -> None:
    notes.watch_buffers(ctypes, array.array)


def watch_numpy(numpy: Any) -> None:
    sample, keep = numpy.empty(1).ctypes, notes.keep_integer
    stand_in: Any = type(sample)
    if sample._data.value != sample.data:
        raise TypeError("`ctypes.data` is not kept as expected")
    notes.watch_numpy(numpy.ndarray, stand_in)
    # To call the original would cost a second Python frame.
    stand_in.data = property(lambda x: keep(x._data.value), doc=stand_in.data.__doc__)


def watch_cupy(cupy: Any) -> None:
    nowhere = cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(4096, 24, None, 0), 0)
    is_known = has_known_structures(cupy.ndarray, nowhere)
    notes.watch_cupy(cupy.ndarray, cupy.cuda.MemoryPointer, is_known)


def watch_torch(torch: Any) -> None:
    table = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
    table = table if reader.is_usable_table(table) else None
    notes.watch_torch(torch.Tensor, torch.UntypedStorage, table)
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        torch.empty(1, device="cpu")  # its free shows whether the CPU's allocator is watched
        sample = torch.empty(37, device="cpu")
        storage = sample.untyped_storage()
        facts = sample._cdata, storage._cdata, storage.data_ptr(), storage.nbytes()
    if not notes.find_storage(sample, *facts):
        raise TypeError("a tensor's storage is not laid out as expected")


def watch_jax(module: Any) -> None:
    """A JAX array is dense, and has no views."""

    def noting(original: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def take(x: Any) -> Any:
            result, dtype = original(x), as_dtype(x.dtype)
            address = result["data"][0] if isinstance(result, dict) else result
            whole = Operand(address, "jax", dtype, x.shape, c_strides(x.shape, dtype.itemsize))
            notes.take(note_of(whole, is_all_its_memory=True), False, x)
            return result

        return take

    kind = module.ArrayImpl
    kind.unsafe_buffer_pointer = noting(kind.unsafe_buffer_pointer)
    kind.__cuda_array_interface__ = property(noting(kind.__cuda_array_interface__.__get__))


def describe_slowly(x: Any) -> bytes | None:
    """For a CuPy whose structures have changed, and for a torch that has no exchange table."""
    torch = sys.modules.get("torch")
    if not (torch and issubclass(type(x), torch.Tensor)):
        return note_of(Operand(x.data.ptr, "cupy", as_dtype(x.dtype), x.shape, x.strides))
    # A subclass's own code must not run, and torch.jit.trace would record the questions.
    if type(x) not in (torch.Tensor, torch.nn.Parameter) or torch._C._get_tracing_state():
        return None
    with torch._C.DisableTorchFunction():
        if x.is_nested:
            return None
        dtype = as_dtype(x.dtype)
        strides = tuple(stride * dtype.itemsize for stride in x.stride())
        return note_of(Operand(x.data_ptr(), "torch", dtype, tuple(x.shape), strides))
