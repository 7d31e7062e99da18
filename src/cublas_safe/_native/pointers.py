"""The shim's facts about an address, as a Python value."""

from typing import Any

from .._report.pointer import Kind, PointerInfo
from . import lib

KINDS = tuple(sorted(Kind, key=lambda kind: getattr(lib, f"CS_{kind.name}")))
"""By the shim's numbers."""


def pointer_info(found: Any) -> PointerInfo:
    """From a cs_pointer."""
    allocation = (found.base, found.size) if found.size else (None, None)
    device = found.device if found.device >= 0 else None
    return PointerInfo(KINDS[found.kind], found.address, device, *allocation)
