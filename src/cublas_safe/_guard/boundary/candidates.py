"""The arrays that a call's addresses may belong to."""

import ctypes
from collections.abc import Sequence
from typing import Any

from ..._contracts.abi import BYREF
from ..._native import boundary
from .frames import is_array, nearby_arrays


def arrays_of_call(arguments: Sequence[Any]) -> list[tuple[str, Any]]:
    """The arrays in the callers' variables, then those that only the arguments hold."""
    found = {id(x): (name, x) for name, x in nearby_arrays()}
    for x in arguments:
        # NumPy's `.ctypes` and `.ctypes.data_as()` keep their array under this name.
        if issubclass(type(x), ctypes._Pointer | ctypes.c_void_p) or type(x).__name__ == "_ctypes":
            x = (boundary.attributes_of(x) or {}).get("_arr")
        elif type(x) is BYREF:
            x = x._obj  # type: ignore[attr-defined]
        if is_array(x):
            found.setdefault(id(x), ("", x))
    return list(found.values())
