"""The compiled shim, and the loading of the libraries behind it."""

import importlib.machinery
import importlib.util
from typing import Any

from . import _shim  # type: ignore[attr-defined]

ffi = _shim.ffi
lib = _shim.lib
SHIM_PATH: str = _shim.__file__


def text_of(characters: Any) -> str:
    """From a C string of the shim's, which may have been cut inside a character."""
    return str(ffi.string(characters).decode(errors="replace"))


def extension(name: str) -> Any:
    """A module of csrc/python. These lie in the shim's shared object, to reach its state."""
    loader = importlib.machinery.ExtensionFileLoader(f"{__name__}.{name}", SHIM_PATH)
    spec = importlib.machinery.ModuleSpec(loader.name, loader, origin=SHIM_PATH)
    module = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


boundary = extension("_boundary")
reader = extension("_reader")
repeated = extension("_repeated")
notes = extension("_notes")
