"""Gives each array an allocation of its own, since the sanitizer sees no bounds inside a pool.

`exact` does that with stream-ordered allocations. These come from cudaMalloc, for which the
sanitizer promises padding, so that an overrun does not land in the next array unseen.
"""

import sys
from collections.abc import Mapping
from typing import Any

from ..._guard.after_import import AfterImport
from ..._native import lib


def pool_variables(settings: Mapping[str, Any]) -> dict[str, str]:
    torch = {} if settings.get("exact") else {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    return {**torch, "XLA_PYTHON_CLIENT_ALLOCATOR": "platform"}


def _without_cupys_pool(cupy: Any) -> None:
    cupy.cuda.set_allocator(None)


def _without_inductors_graphs(module: Any) -> None:
    """They insist on torch's pool. Later releases of torch leave them out when that is off."""
    module.cudagraphify = lambda model, *_, **__: model


_CHANGES = {"cupy": _without_cupys_pool, "torch._inductor.compile_fx": _without_inductors_graphs}


def switch_off_pools() -> None:
    """For each process of the run: what no variable can do."""
    lib.cs_keep_memory_for_graphs()
    sys.meta_path.insert(0, AfterImport(_CHANGES, lambda name, module: _CHANGES[name](module)))
