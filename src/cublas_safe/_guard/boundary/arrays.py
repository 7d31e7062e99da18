"""Describes the arrays that were found near a call, without waiting for them or changing them.

It imports no array library that the program has not imported.
"""

import contextlib
import ctypes
import sys
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ..._arrays.dtypes import DType, as_dtype, from_numpy
from ..._arrays.operand import Operand, label_of
from ..._arrays.owners import memory_fields, owner_fields
from ..._native import ffi, lib
from .frames import BUFFERS, holds_only_host_values

_MOST_ARRAYS = 256
"""With more, none is described: the one that was left out might be the view that fits."""
_WRITEABLE = 0x400
"""Among NumPy's flags. Reading `flags.writeable` warns, for a result of broadcast_arrays."""
_JAX = ("jax", "jaxlib")
_NOT_TO_ASK = ("cudf", "pylibcudf", "tensorflow", "pandas", "PIL", "xarray", "dask")
"""Asking their objects for an address copies, computes or pins the data."""


class Found(NamedTuple):
    operand: Operand
    memory: tuple[int, int] | None = None
    """The address and size of all the memory that it lies in, where its library can say."""


def _with_own_memory(operand: Operand) -> Found:
    low, high = operand.bounds or (0, 0)
    return Found(operand, (operand.address + low, high - low))


def _read_tensor(torch: Any, x: Any) -> Found | None:
    if type(x) is not torch.Tensor and type(x) is not torch.nn.Parameter:
        return None
    if torch._C._get_tracing_state():  # torch.jit.trace would record the question
        return None
    with torch._C.DisableTorchFunction():  # a mode must not see these calls
        if x.layout is not torch.strided or x.is_meta or x.is_nested:
            return None
        dtype, storage = as_dtype(x.dtype), x.untyped_storage()
        strides = tuple(stride * dtype.itemsize for stride in x.stride())
        operand = Operand(x.data_ptr(), "torch", dtype, tuple(x.shape), strides)
        if not storage.resizable():  # its memory was lent to it
            return Found(operand)
        memory = storage.data_ptr(), storage.nbytes()
        if x.is_cuda:  # the allocator tells only the size of the block
            lib.cs_trim_array(*memory)
    return Found(operand, memory)


def _read_buffer(x: Any) -> Found:
    """A ctypes array, an array.array or a bytearray, as a row of its elements."""
    with memoryview(x) as view:
        code, size, nbytes = view.format.lstrip("@=<"), view.itemsize, view.nbytes
    kind = "float" if code in ("f", "d") else "int" if code in tuple("hHiIlLqQ") else None
    dtype = DType(f"{kind}{8 * size}", size) if kind else DType("bytes", 1)
    address = ctypes.addressof(ctypes.c_char.from_buffer(x))
    operand = Operand(address, label_of(x), dtype, (nbytes // dtype.itemsize,), (dtype.itemsize,))
    is_lent = issubclass(type(x), ctypes.Array) and not x._b_needsfree_
    return Found(operand) if is_lent else _with_own_memory(operand)


def _numpy_operand(np: Any, x: Any, label: str = "numpy") -> Operand:
    x = np.ndarray.view(x, np.ndarray)  # a subclass's own code must not run
    readonly = not x.flags.num & _WRITEABLE
    return Operand(x.ctypes.data, label, from_numpy(x.dtype), x.shape, x.strides, readonly=readonly)


def _read_numpy(np: Any, x: Any) -> Found:
    """The map does not know the arrays that are older than the first guard."""
    operand, base = _numpy_operand(np, x), np.ndarray.base.__get__(x)
    owner = x if base is None else base
    if not (issubclass(type(owner), np.ndarray) and np.ndarray.flags.__get__(owner).owndata):
        return Found(operand)
    whole = _with_own_memory(operand if base is None else _numpy_operand(np, base))
    return Found(operand, whole.memory)


def _read_with_numpy(np: Any, x: Any) -> Found | None:
    from ..._arrays.interface import read_interface

    package = type(x).__module__.partition(".")[0]
    if issubclass(type(x), np.ndarray):
        return _read_numpy(np, x)
    if package == "cupy" and hasattr(x, "strides"):
        return Found(Operand(x.data.ptr, "cupy", from_numpy(x.dtype), x.shape, x.strides))
    if package in _JAX and (x.is_deleted() or not x.is_ready()):  # asking would wait for it
        return None
    if package in _JAX and all(device.platform == "cpu" for device in x.devices()):
        return _with_own_memory(_numpy_operand(np, np.asarray(memoryview(x)), "jax"))
    if package in _NOT_TO_ASK or issubclass(type(x), np.generic):
        return None
    if package not in _JAX and holds_only_host_values(x):  # asking might make it upload
        return None
    operand = read_interface(x, object.__getattribute__(x, "__cuda_array_interface__"))
    return _with_own_memory(operand) if package in _JAX else Found(operand)  # JAX has no views


def _may_be_stale(x: Any) -> bool:
    """A view that was made through a ctypes pointer stays when C frees the memory and reuses it."""
    np = sys.modules.get("numpy")
    while x is not None:
        if np and issubclass(type(x), np.ndarray):
            x = np.ndarray.base.__get__(x)
        elif type(x) is memoryview:
            x = x.obj
        elif issubclass(type(x), ctypes.Array) and not x._b_needsfree_:
            if x._b_base_ is None:  # from_address keeps no object alive, and from_buffer does
                return x._objects is None
            return issubclass(type(x._b_base_), ctypes._Pointer)
        else:
            break
    return False


def _read(x: Any) -> Found | None:
    torch, np = sys.modules.get("torch"), sys.modules.get("numpy")
    if issubclass(type(x), BUFFERS):
        return _read_buffer(x)
    if torch and issubclass(type(x), torch.Tensor):
        return _read_tensor(torch, x)
    return _read_with_numpy(np, x) if np else None


def read_all(arrays: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Found]]:
    known = ffi.new("cs_array *")
    for name, x in arrays:
        # Whatever an object makes of being asked, the program did not ask.
        with contextlib.suppress(Exception):
            if not (found := _read(x)) or not found.operand.nbytes:
                continue
            if not _may_be_stale(x) or lib.cs_find_array(found.operand.address, known):
                yield name, found


def as_owners(arrays: list[tuple[str, Any]], typed: bool) -> bytes:
    """The shim's cs_owner for each, and for its memory where the map does not know that."""
    if len(arrays) > _MOST_ARRAYS:
        return b""
    owners, known = [], ffi.new("cs_array *")
    for _, (operand, memory) in read_all(arrays):
        is_known = lib.cs_find_array(operand.address, known)
        is_block = is_known and known.allocator != lib.CS_BY_CUDA
        # An object may outlive its memory, which the call may then be given for something else.
        if is_known and not known.alive and not memory:
            continue
        owners.append(owner_fields(-1, operand, typed))
        if memory and not is_block:
            owners.append(memory_fields(*memory))
    return bytes(ffi.buffer(ffi.new("cs_owner[]", owners)))


def describe(arrays: list[tuple[str, Any]], address: int) -> str | None:
    """The array that starts at the address, or else one that holds it."""
    holders: list[tuple[bool, bool, int, str, Operand]] = []
    for name, (operand, _) in read_all(arrays):
        low, high = operand.bounds or (0, 0)
        if low <= address - operand.address < high:
            holders.append((address != operand.address, not name, len(holders), name, operand))
    if not holders:
        return None
    *_, name, operand = min(holders)
    return f"{name}, {operand}" if name else str(operand)
