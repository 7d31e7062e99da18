"""Memory pools hide an array's bounds from the driver. `exact` moves CuPy and torch off theirs."""

import os
import sys
from typing import Any

from .._report.text import listing
from .after_import import AfterImport

_TORCH_VARIABLES = ("PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF")
_UNSEEN_POOLS = {"jax": "JAX", "tensorflow": "TensorFlow"}


def use_exact_allocators() -> None:
    """The driver knows each stream-ordered allocation's bounds, and when it is freed."""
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


def pool_gaps() -> list[str]:
    """For a report in which some device pointer was bounded by its allocation alone.

    The pools of CuPy and torch feed the map of arrays; allocators.py says so if they do not.
    """
    pooled = [name for module, name in _UNSEEN_POOLS.items() if module in sys.modules]
    if os.environ.get("XLA_PYTHON_CLIENT_ALLOCATOR") == "platform":  # JAX then has no pool
        pooled = [name for name in pooled if name != "JAX"]
    if not pooled:
        return []
    return [
        f"{listing(pooled)} may keep many arrays in one allocation, and for some raw addresses "
        "only the bounds of the whole allocation were known; hand the arrays to a wrapped call"
    ]
