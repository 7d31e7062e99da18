"""Connects the array libraries to the map and its notes, and says where that has failed."""

import contextlib
import gc
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, NamedTuple

from .._arrays import addresses
from .._contracts.abi import BYREF, CTYPES_FUNCTION
from .._native import extension, ffi, lib, notes
from .._report.messages.gaps import UNKNOWN_BOUNDS, UNKNOWN_TYPES
from .after_import import AfterImport

_pools = extension("_pools")


class _Route(NamedTuple):
    arrays: str
    watch: Callable[[ModuleType], None]
    tells_bounds: bool = False
    """It watches an allocator. The others watch the taking of addresses."""


_NUMPY_ALLOCATOR = _Route("NumPy's arrays", _pools.watch_numpy, tells_bounds=True)
# By the module that they need. torch's allocators are hooked when its libraries are loaded.
_ROUTES = {
    "_ctypes": _Route("ctypes arrays", addresses.watch_buffers),
    "numpy._core._multiarray_umath": _NUMPY_ALLOCATOR,
    "numpy.core._multiarray_umath": _NUMPY_ALLOCATOR,
    "numpy": _Route("NumPy's arrays", addresses.watch_numpy),
    "cupy.cuda.memory": _Route("CuPy's arrays", _pools.watch_cupy_memory, True),
    "cupy.cuda.pinned_memory": _Route(
        "CuPy's pinned arrays", _pools.watch_cupy_pinned_memory, True
    ),
    "cupy": _Route("CuPy's arrays", addresses.watch_cupy),
    "torch": _Route("torch's tensors", addresses.watch_torch),
    "jax._src.array": _Route("JAX's arrays", addresses.watch_jax),
}

_watched: set[_Route] = set()
_failures: dict[_Route, str] = {}
_started = False


def install() -> None:
    """Call it after the native hooks are in place. Two threads may do so at once."""
    global _started
    first, _started = not _started, True
    if first:
        notes.connect(CTYPES_FUNCTION, BYREF, addresses.describe_slowly)
        sys.meta_path.insert(0, AfterImport(_ROUTES, _watch))
        for part in _torch_memory() if _pools.torch_is_hooked() else ():
            lib.cs_seed_array(*part)
    late = [name for name in _ROUTES if sys.modules.get(name) and _watch(name, sys.modules[name])]
    if any(name.startswith("cupy.") for name in late):
        _seed_cupy()


def gaps(some_inexact: bool = True) -> list[str]:
    """Those of bounds matter only if some operand went without its own array's."""
    return [*(_gaps(of_bounds=True) if some_inexact else ()), *_gaps(of_bounds=False)]


def _gaps(of_bounds: bool) -> list[str]:
    missing = {
        route.arrays: _failures.get(route, "its module was not seen to load")
        for name, route in _ROUTES.items()
        if route.tells_bounds == of_bounds
        and sys.modules.get(name.partition(".")[0])
        and route not in _watched
    }
    if of_bounds and _torch_is_unseen():
        missing["torch's tensors"] = "its allocator does not report its blocks as expected"
    gap = UNKNOWN_BOUNDS if of_bounds else UNKNOWN_TYPES
    return [gap.format(arrays, reason) for arrays, reason in missing.items()]


def _watch(name: str, module: ModuleType) -> bool:
    """True if the module's arrays are watched from now on, and were not before."""
    if (route := _ROUTES[name]) in _watched:
        return False
    try:
        route.watch(module)
    except Exception as error:  # whatever this release is like, its import must not fail
        _failures[route] = f"{type(error).__name__}: {error}"
        return False
    _watched.add(route)
    return True


def _seed_cupy() -> None:
    """Its allocations are not seeded, since a static cudart may go on to free them unseen."""
    array_type = getattr(sys.modules.get("cupy"), "ndarray", None)
    pinned_type = getattr(sys.modules.get("cupy.cuda.pinned_memory"), "PooledPinnedMemory", None)
    for thing in gc.get_objects():
        # type(), since isinstance() would wake lazy proxies.
        if type(thing) is array_type:
            _pools.seed_cupy_block(getattr(thing.data, "mem", None))
        elif type(thing) is pinned_type:
            _pools.seed_cupy_block(thing)


def _torch_memory() -> list[tuple[int, int, int]]:
    """The allocator, address and size of what torch's own pool holds. It never starts CUDA."""
    cuda: Any = sys.modules.get("torch.cuda")
    # It may be absent or half imported, CUDA may have failed, or the snapshot's form be new.
    with contextlib.suppress(AttributeError, KeyError, RuntimeError):
        if cuda.is_initialized() and cuda.get_allocator_backend() == "native":
            return [part for segment in cuda.memory_snapshot() for part in _parts(segment)]
    return []


def _parts(segment: dict[str, Any]) -> Iterator[tuple[int, int, int]]:
    address = segment["address"]
    # Only in these is a free block certain to be unused, and to stay torch's until cudaFree.
    if segment["segment_pool_id"] == (0, 0) and not segment["is_expandable"]:
        yield lib.CS_BY_CUDA, address, segment["total_size"]
    for block in segment["blocks"]:
        if block["state"] == "active_allocated":
            yield lib.CS_BY_TORCH, address, block["size"]
        address += block["size"]


def _torch_is_unseen() -> bool:
    if _pools.torch_has_reported():
        return False
    found = ffi.new("cs_array *")
    return any(
        not lib.cs_find_array(address, found) or found.allocator != allocator
        for allocator, address, _ in _torch_memory()
        if allocator == lib.CS_BY_TORCH
    )
