"""Finds the routine behind the name that a binding or a BLAS message gives it."""

import functools

_PREFIXES = {"runtime": "cuda", "driver": "cu", "cusolver": "cusolverDn"}


def plain_name(name: str) -> str:
    """The same for GEMM_EX, gemm_ex and gemmEx."""
    return name.removesuffix("_v2").replace("_", "").lower()


@functools.cache
def _routines() -> dict[str, tuple[str, list[str]]]:
    """Each routine's name and parameters, by its plain name."""
    from ..._contracts.table import PROTOTYPES  # slow to import, and most logs do not need it

    return {
        plain_name(name): (name.removesuffix("_v2"), list(routine.family.arguments))
        for name, routine in PROTOTYPES.items()
        if not routine.legacy
    }


def bound_routine(module: str, function: str) -> str:
    """NVIDIA's name for a function of CuPy's or nvmath's bindings, or else the binding's own."""
    routine = _routines().get(plain_name(_PREFIXES.get(module, module) + function))
    return routine[0] if routine else f"{module}.{function}"


def blas_parameter(name: str, number: int) -> str | None:
    """The name of a parameter, by BLAS's count: from 1, and with no handle."""
    routine = _routines().get(plain_name(f"cublas{name}"))
    names = routine[1] if routine else []
    return names[number] if 0 < number < len(names) else None
