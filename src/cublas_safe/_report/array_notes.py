"""A note that was taken of an array, in the words of a finding."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .._native import ffi, lib

NUMBER_KINDS = {
    lib.CS_SIGNED: "int",
    lib.CS_UNSIGNED: "uint",
    lib.CS_FLOAT: "float",
    lib.CS_BFLOAT: "bfloat",
    lib.CS_COMPLEX: "complex",
}
"""How the name of a dtype begins, for each kind of number."""


class ArrayNote(NamedTuple):
    address: int
    bounds: range
    library: str
    dtype: str
    shape: tuple[int, ...] | None
    uploaded: bool = False

    def __str__(self) -> str:
        words = f"{self.library} {self.dtype} {'array' if self.shape is None else self.shape}"
        return f"an upload of {words}" if self.uploaded else words

    def is_same_view(self, other: "ArrayNote") -> bool:
        return (self.address, self.dtype, self.shape) == (other.address, other.dtype, other.shape)


Namer = Callable[[int, ArrayNote | None], str | None]
"""Names the program's array at an address. The note, if there is one, says which view is meant."""


def read_note(note: Any) -> ArrayNote | None:
    """From a cs_note, or from its bytes."""
    raw = ffi.from_buffer("cs_note *", note) if isinstance(note, bytes) else note
    if raw is None or not raw.itemsize:
        return None
    others = "bool" if raw.kind == lib.CS_BOOL else "bytes" if raw.itemsize == 1 else "records"
    return ArrayNote(
        raw.address,
        range(raw.low, raw.high),
        ffi.string(raw.library).decode(),
        f"{NUMBER_KINDS[raw.kind]}{8 * raw.itemsize}" if raw.kind in NUMBER_KINDS else others,
        tuple(raw.shape[0 : raw.axes]) if raw.axes >= 0 else None,
        bool(raw.uploaded),
    )
