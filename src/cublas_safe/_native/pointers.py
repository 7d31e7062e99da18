"""The shim's facts about an address, as a Python value."""

from typing import Any

from .._report.pointer import Kind, PointerInfo
from . import lib

_KINDS = {getattr(lib, f"CS_{kind.name}"): kind for kind in Kind}
_new = object.__new__


def pointer_info(found: Any) -> PointerInfo:
    """From a cs_pointer."""
    size, device, info = found.size, found.device, _new(PointerInfo)
    # A frozen dataclass's own way of setting its fields takes longer than asking the driver.
    fields = info.__dict__
    fields["kind"], fields["address"] = _KINDS[found.kind], found.address
    fields["device"] = device if device >= 0 else None
    fields["base"], fields["size"] = (found.base, size) if size else (None, None)
    return info
