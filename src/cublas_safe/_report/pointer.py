"""What is known of an address."""

import enum
from dataclasses import dataclass


class Kind(enum.Enum):
    """Where an address lies."""

    DEVICE = "device"
    MANAGED = "managed"
    PINNED = "pinned"
    HOST = "host"
    NULL = "null"
    INVALID = "invalid"
    UNKNOWN = "unknown"


_WORDS = {
    Kind.DEVICE: "device memory",
    Kind.MANAGED: "managed memory",
    Kind.PINNED: "pinned host memory",
    Kind.HOST: "pageable host memory",
    Kind.NULL: "a null pointer",
    Kind.INVALID: "freed or unmapped",
    Kind.UNKNOWN: "unknown to the driver",
}


@dataclass(frozen=True)
class PointerInfo:
    """What `classify` found. `base` and `size` are the allocation's, which may be a whole pool."""

    kind: Kind
    address: int
    device: int | None = None
    base: int | None = None
    size: int | None = None

    def __str__(self) -> str:
        return _WORDS[self.kind] + (f" on GPU {self.device}" if self.kind is Kind.DEVICE else "")
