"""Loads the stand-in for NVIDIA's libraries. It is never a silent fallback."""

import ctypes
import os
from pathlib import Path

from .._findings.errors import CudaError, UsageError
from . import SHIM_PATH, lib

VARIABLE = "CUBLAS_SAFE_SIMULATE"
FOLDER = Path(SHIM_PATH).parent / "simulator"
LIBRARY = FOLDER / "libcublas_safe_simulator.so"
NOTICE = "the simulator stood in for the GPU"


def is_loaded(name: str) -> bool:
    try:
        ctypes.CDLL(name, mode=os.RTLD_NOLOAD)
    except OSError:
        return False
    return True


def active() -> bool:
    return is_loaded(str(LIBRARY))


def load() -> None:
    """From here on the dynamic loader answers NVIDIA's library names with the simulator."""
    if active():
        return
    stubs = sorted(path for path in FOLDER.glob("lib*.so*") if path != LIBRARY)
    if real := [stub.name for stub in stubs if is_loaded(stub.name)]:
        raise CudaError(
            f"the simulator cannot start, because NVIDIA's {real[0]} is already loaded. "
            "Import cublas_safe before any library that uses CUDA."
        )
    for path in (LIBRARY, *stubs):
        ctypes.CDLL(str(path))
    lib.cs_bind_driver()


def asked() -> bool:
    value = os.environ.get(VARIABLE, "")
    yes = value.lower() in ("1", "true", "yes", "on")
    if not yes and value.lower() not in ("", "0", "false", "no", "off"):
        raise UsageError(f"{VARIABLE} must be 1 or 0, not {value!r}")
    return yes


def load_if_asked() -> None:
    if asked():
        load()


def link_flags() -> list[str]:
    """For a library that names cuBLAS and cudart as usual, built where there is no toolkit."""
    # The stubs hold no symbols, so a linker left to itself would drop them.
    stubs = (FOLDER / name for name in ("libcublas.so.13", "libcudart.so.13"))
    return ["-Wl,--no-as-needed", *map(str, stubs)]
