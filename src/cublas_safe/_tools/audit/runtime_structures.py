"""The two structures that most bindings of the runtime copy. Their sizes change with CUDA's
major version, which the library's name gives, so they can be checked with no header."""

import ctypes
import re

from ..._native import simulator
from ..._signatures.description import Parameter, Prototype, pointer_to

SIZES = {
    ("cudaPointerGetAttributes", 12): ("cudaPointerAttributes", 24),
    ("cudaPointerGetAttributes", 13): ("cudaPointerAttributes", 88),
    ("cudaGetDeviceProperties_v2", 12): ("cudaDeviceProp", 1032),
    ("cudaGetDeviceProperties", 13): ("cudaDeviceProp", 1008),
}
_PARAMETERS = {
    "cudaPointerAttributes": ("attributes", Parameter("ptr", ctypes.c_void_p, "const void *")),
    "cudaDeviceProp": ("prop", Parameter("device", ctypes.c_int, "int")),
}


def from_version(name: str, files: str) -> Prototype | None:
    """`files` holds the names by which the library is known."""
    if files.startswith("libcudart.so ") and simulator.active():
        files = "libcudart.so.13"  # what the simulator answers as
    version = re.search(r"libcudart[^/\s]*\.so\.(\d+)", files)
    if not version or (name, int(version[1])) not in SIZES:
        return None
    spelling, size = SIZES[name, int(version[1])]
    kind = type(spelling, (ctypes.Structure,), {"_fields_": [("_bytes", ctypes.c_char * size)]})
    first, second = _PARAMETERS[spelling]
    parameters = (Parameter(first, pointer_to(kind), f"{spelling} *"), second)
    result = Parameter("return", ctypes.c_int, "cudaError_t")
    return Prototype(parameters, result, f"CUDA {version[1]}'s header")
