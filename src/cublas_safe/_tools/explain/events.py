"""One thing that a log reports, and what an address says about its origin."""

from dataclasses import dataclass
from typing import NamedTuple

from .codes import Code

LONGEST_QUOTE = 200
_LOWEST_PROGRAM = 0x400000  # Linux loads nothing lower
_NEAR = 1 << 20


class Allocation(NamedTuple):
    """The allocation nearest to an access, which is `distance` bytes `side` it."""

    side: str
    distance: int
    start: int
    size: int

    @property
    def is_near(self) -> bool:
        return self.distance <= max(self.size, _NEAR)


@dataclass(slots=True)
class Event:
    kind: str
    process: str = ""
    text: str = ""
    """The log's own words, where they are the best description."""
    from_sanitizer: bool = True
    warning: bool = False
    partial: bool = False
    """Too much is missing to tell it from others of its kind."""
    kernel: str | None = None
    sources: tuple[str, ...] = ()
    thread: str | None = None
    space: str | None = None
    access: str | None = None
    size: int = 0
    address: int | None = None
    misaligned: bool = False
    nearest: Allocation | None = None
    code: Code | None = None
    guessed: bool = False
    """The code was read from a bare number, or from words that other libraries use too."""
    routine: str | None = None
    parameter: int = 0
    """The number of the parameter that the routine refused."""
    inside_nccl: bool = False
    raised: bool = False
    """The error is a Python exception."""
    cublas: str | None = None
    """The cuBLAS routine under way; empty if the backtrace does not name it."""
    caller: str | None = None
    python: str | None = None

    @property
    def stops_the_kernel(self) -> bool:
        if self.kind == "other":
            return self.kernel is not None and not self.warning
        return self.kind in ("access", "barrier", "assertion")


def host_region(address: int) -> str | None:
    """The part of a Linux process in which the address seems to lie. The GPU uses none of them."""
    if _LOWEST_PROGRAM <= address < 1 << 32 or 0x5500 <= address >> 32 < 0x6600:
        return "heap or static data"
    return "stack" if 0x7FFC <= address >> 32 <= 0x7FFF else None


def access_kind(event: Event) -> str:
    if event.misaligned:
        return "misaligned"
    if event.address is None or event.space not in ("global", "generic"):
        return "out-of-bounds"
    if event.nearest and event.nearest.is_near:
        return "out-of-bounds"
    if event.address < _LOWEST_PROGRAM:
        return "null-pointer"
    if event.address >> 32 == 0xFFFFFFFF:
        return "truncated-pointer"
    return "host-pointer" if host_region(event.address) else "out-of-bounds"
