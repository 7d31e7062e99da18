"""Writes the enumerations and capacities that C shares with Python. cffi reads them too."""

from collections.abc import Iterable, Iterator
from typing import get_args

from cublas_safe._contracts.callers import CallerKind
from cublas_safe._contracts.elements import ELEMENTS, ElementKind
from cublas_safe._contracts.parameters import KINDS
from cublas_safe._contracts.table import LIBRARIES, ROUTINES
from cublas_safe._contracts.vocabulary import SIDES, EffectKind
from cublas_safe._report.pointer import Kind
from cublas_safe._report.rules import VERDICTS

COPIES = 3
"""A routine can be hooked in this many loaded libraries at once, such as cuBLAS 12 and 13."""
_UNKNOWN_ROUTINES = 512
"""Room for the names of the routines with no row that were called, and counted as unchecked."""
_CALLED_BY_US = ("cublasLtMatmul", "cuMemcpyAsync", "cuMemAlloc_v2", "cuMemFree_v2")


def constant(name: str) -> str:
    return f"CS_{name.upper().replace('-', '_')}"


def _enum(tag: str, names: Iterable[str]) -> str:
    return f"enum cs_{tag} {{ {', '.join(map(constant, names))} }};\n"


def source() -> Iterator[str]:
    yield "#pragma once\n"
    yield _enum("verdict", VERDICTS)
    yield _enum("kind", (kind.name for kind in Kind))
    yield _enum("side", (f"on_{side}" if side in ("DEVICE", "HOST") else side for side in SIDES))
    yield _enum("effect_kind", ("no_effect", *get_args(EffectKind)))
    yield _enum("element_kind", get_args(ElementKind))
    yield _enum("caller_kind", get_args(CallerKind))
    numbers = {
        "CS_COPIES": COPIES,
        "CS_LIBRARY_COUNT": len(LIBRARIES),
        "CS_ROUTINE_COUNT": len(ROUTINES),
        "CS_MAX_UNKNOWN_ROUTINES": _UNKNOWN_ROUTINES,
        "CS_TALLY_SIZE": len(ROUTINES) + _UNKNOWN_ROUTINES,
        "CS_MAX_ARGUMENTS": max(len(routine.parameters) for routine in ROUTINES.values()),
        "CS_TYPE_BYTES": ELEMENTS["BYTES"].code,
        "CS_TYPE_POINTER": ELEMENTS["POINTER"].code,
    }
    for name in ("stream", "event", "kernel"):
        numbers[f"CS_KIND_OF_{name.upper()}"] = next(
            i for i, x in enumerate(KINDS) if x.endswith(name)
        )
    for name, prefix in {
        "DRIVER": "cu",
        "RUNTIME": "cuda",
        "CUBLAS": "cublas",
        "LT": "cublasLt",
    }.items():
        numbers[f"CS_{name}_LIBRARY"] = [x.prefix for x in LIBRARIES].index(prefix)
    for name in (*_CALLED_BY_US, "cuLaunchKernel"):
        numbers[f"CS_NUMBER_OF_{name}"] = list(ROUTINES).index(name)
    yield f"enum {{ {', '.join(f'{name} = {value}' for name, value in numbers.items())} }};\n"
