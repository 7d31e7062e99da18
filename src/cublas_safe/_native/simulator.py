"""Loads the stand-in for NVIDIA's libraries. It is never a silent fallback."""

import ctypes
import importlib.util
import os
from pathlib import Path

from .._report.errors import CudaError, UsageError
from . import SHIM_PATH, lib

VARIABLE = "CUBLAS_SAFE_SIMULATE"
FOLDER = Path(SHIM_PATH).parent / "simulator"
LIBRARY = FOLDER / "libcublas_safe_simulator.so"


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
    if not active():
        _load_libraries()
        _answer_find_library()
    if openblas := _find_openblas():
        ctypes.CDLL(str(LIBRARY)).cublas_safe_sim_use_openblas(os.fsencode(openblas))


def _find_openblas() -> Path | None:
    """Importing scipy_openblas32 would load it at once, into the global symbol scope."""
    spec = importlib.util.find_spec("scipy_openblas32")
    if spec is None or spec.origin is None:
        return None
    return next(Path(spec.origin).parent.glob("lib/libscipy_openblas*.so"), None)


def _load_libraries() -> None:
    stubs = sorted(path for path in FOLDER.glob("lib*.so*") if path != LIBRARY)
    if real := [stub.name for stub in stubs if is_loaded(stub.name)]:
        raise CudaError(
            f"the simulator cannot start, because NVIDIA's {real[0]} is already loaded. "
            "Import cublas_safe before any library that uses CUDA."
        )
    for path in (LIBRARY, *stubs):
        ctypes.CDLL(str(path))
    lib.cs_bind_driver()


def _answer_find_library() -> None:
    """ctypes' find_library searches only system folders, and cffi relies on it to find "cublas"."""
    import ctypes.util  # it imports much that only a simulated run should pay for

    find_on_disk = ctypes.util.find_library

    def find_library(name: str) -> str | None:
        versions = sorted(x.name for x in FOLDER.iterdir() if x.name.startswith(f"lib{name}.so."))
        return versions[-1] if versions else find_on_disk(name)

    ctypes.util.find_library = find_library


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
