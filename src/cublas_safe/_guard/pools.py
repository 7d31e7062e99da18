"""Takes array libraries off their memory pools, which hide an array's bounds from CUDA.

`exact` uses stream-ordered allocations, whose bounds and lifetimes the driver knows. `sanitize`
uses cudaMalloc, which the sanitizer pads, so that an overrun does not land in the next array.
"""

import os
import sys
from collections.abc import Mapping
from typing import Any

from .._native import lib
from .after_import import AfterImport

_TORCH_VARIABLES = ("PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF")


def use_exact_allocators() -> None:
    # Their other options, such as expandable_segments, belong to the pool that this replaces.
    for name in _TORCH_VARIABLES:
        if name in os.environ or name == _TORCH_VARIABLES[-1]:
            os.environ[name] = "backend:cudaMallocAsync"
    if cupy := sys.modules.get("cupy"):
        _switch_cupy(cupy)
    else:  # CuPy has no variable for its allocator
        sys.meta_path.insert(0, AfterImport(["cupy"], lambda _, cupy: _switch_cupy(cupy)))


def _switch_cupy(cupy: Any) -> None:
    cupy.cuda.set_allocator(cupy.cuda.malloc_async)


def sanitizer_variables(settings: Mapping[str, Any]) -> dict[str, str]:
    torch = {} if settings.get("exact") else {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    # XLA still puts the temporaries of one compiled function into one allocation.
    return {**torch, "XLA_PYTHON_CLIENT_ALLOCATOR": "platform"}


def _without_cupys_pool(cupy: Any) -> None:
    cupy.cuda.set_allocator(None)


def _without_inductors_graphs(module: Any) -> None:
    """These graphs need torch's pool. Later releases of torch skip them when it is off."""
    module.cudagraphify = lambda model, *_, **__: model


_CHANGES = {"cupy": _without_cupys_pool, "torch._inductor.compile_fx": _without_inductors_graphs}


def switch_off_pools() -> None:
    """Runs in each process under the sanitizer, for the pools that no variable turns off."""
    lib.cs_keep_memory_for_graphs()
    sys.meta_path.insert(0, AfterImport(_CHANGES, lambda name, module: _CHANGES[name](module)))
