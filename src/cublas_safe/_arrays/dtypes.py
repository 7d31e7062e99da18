"""Element types. NumPy has no bfloat16 of its own, so a dtype is a name and a size.

The ctypes boundary uses this in programs that have not imported NumPy, so that comes late.
"""

from __future__ import annotations

import functools
import sys
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True)
class DType:
    name: str
    itemsize: int
    numpy: np.dtype[Any] | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return self.name

    @property
    def holds_objects(self) -> bool:
        return self.numpy is not None and self.numpy.hasobject

    def to_numpy(self) -> np.dtype[Any]:
        if self.numpy is not None:
            return self.numpy
        try:
            import ml_dtypes
            import numpy as np

            return cast("np.dtype[Any]", np.dtype(getattr(ml_dtypes, self.name)))
        except (ImportError, AttributeError):
            raise TypeError(
                f"NumPy has no {self.name}: install ml_dtypes, or convert the array to float32"
            ) from None


BFLOAT16 = DType("bfloat16", 2)


@functools.lru_cache(maxsize=256)
def from_numpy(dtype: np.dtype[Any]) -> DType:
    return DType(str(dtype), dtype.itemsize, dtype)


@functools.lru_cache(maxsize=256)
def from_name(name: str, itemsize: int) -> DType:
    import numpy as np

    try:
        return from_numpy(np.dtype(name))
    except TypeError:
        return DType(name, itemsize)


def as_dtype(spelling: Any) -> DType:
    """From anything that NumPy takes as a dtype, from "bfloat16", or from a torch dtype."""
    torch = sys.modules.get("torch")
    if isinstance(spelling, DType):
        return spelling
    if torch and isinstance(spelling, torch.dtype):
        return from_name(str(spelling).removeprefix("torch."), spelling.itemsize)
    if isinstance(spelling, str) and spelling == "bfloat16":
        return BFLOAT16
    import numpy as np

    return from_numpy(np.dtype(spelling))
