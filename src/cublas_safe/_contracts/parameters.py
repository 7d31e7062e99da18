"""What a parameter's C type and name show: the kind of its handle, or that it is an output."""

import ctypes
import fnmatch
from typing import NamedTuple

from .abi import target_type
from .model import Family, Value
from .table import LIBRARIES

_DRIVER_KINDS = {
    "a stream": "CUstream cudaStream_t",
    "an event": "CUevent cudaEvent_t",
    "a graph": "CUgraph",
    "an executable graph": "CUgraphExec",
    "a module": "CUmodule",
    "a library": "CUlibrary",
    "a kernel": "CUfunction",
}
KINDS = (
    "",
    *(f"a {x.handle.noun} of {x.name}" if x.handle else "" for x in LIBRARIES),
    *_DRIVER_KINDS,
)
"""The shim knows a kind of handle by its place here."""
_KIND_OF_TYPE = {x: KINDS.index(kind) for kind, text in _DRIVER_KINDS.items() for x in text.split()}

_OUTPUTS = """
    handle mode streamId version smCountTarget emulationStrategy mask mantissaControl strategy
    maxMantissaBitCount mantissaBitOffset blockDim generator plan workSize residual executed_sweeps
    [Ll]work* workspaceInBytesOn* event ms count free total devPtr pitch ptr array device pctx hfunc
    dptr bytes module library pp pi p[A-Z]* ph[A-Z]* numBlocks minGridSize blockSize"""
_MAY_BE_NULL = ("cuStreamEndCapture", "cufftXtSetWorkAreaPolicy")


class Output(NamedTuple):
    """A number or a handle that the CPU stores."""

    argument: int
    size: int
    is_required: bool


def kind_of(ctype: str) -> int:
    """Of the driver's and the runtime's handles; 0 for any other type."""
    return _KIND_OF_TYPE.get(ctype, 0)


def outputs_of(family: Family) -> list[Output]:
    """Where there are several, a routine may let the caller leave some out."""
    sizes = {
        index: ctypes.sizeof(target)
        for index, (name, x) in enumerate(family.arguments.items())
        if isinstance(x, Value)
        and fnmatch.fnmatchcase(x.ctype, "*[*]")
        and not x.ctype.startswith("const")
        and any(fnmatch.fnmatchcase(name, pattern) for pattern in _OUTPUTS.split())
        and (target := target_type(x.ctype))
    }
    is_required = len(sizes) == 1 and family.name not in _MAY_BE_NULL
    return [Output(index, size, is_required) for index, size in sizes.items()]
