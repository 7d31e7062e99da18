"""Every library, and every routine that their rows expand to."""

from .counted import CUDNN, CUSPARSE, NVRTC, SOLVER_REFACTORING, SOLVER_SPARSE
from .cublas import CUBLAS, LT
from .cufft import CUFFT
from .curand import CURAND
from .cusolver import CUSOLVER
from .driver import DRIVER
from .library import Library
from .model import Family
from .nccl import NCCL
from .routine import Routine, expand
from .runtime import RUNTIME
from .xt import XT

LIBRARIES: tuple[Library, ...] = (
    *(CUBLAS, LT, XT, CURAND, CUFFT, NCCL, CUSOLVER),
    *(SOLVER_SPARSE, SOLVER_REFACTORING, CUSPARSE, CUDNN, NVRTC),
    *(RUNTIME, DRIVER),
)

FAMILIES: tuple[Family, ...] = tuple(family for x in LIBRARIES for family in x.families)

ROUTINES: dict[str, Routine] = dict(
    sorted({r.name: r for x in LIBRARIES for f in x.families for r in expand(f, x)}.items())
)
"""Sorted by name, which is the order of the shim's routine numbers."""

PROTOTYPES: dict[str, Routine] = {n: r for n, r in ROUTINES.items() if not r.family.renamed} | {
    r.name: r for x in LIBRARIES for family in x.declared for r in expand(family, x)
}
"""All that the checks of a binding know, with the functions that need no contract."""

EXEMPT = {pattern: reason for x in LIBRARIES for pattern, reason in (x.exempt or {}).items()}
