"""What a library's description can say. With its rows, that is all the shim knows of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from .model import Argument, Family, Value


@dataclass(frozen=True)
class HandleKind:
    """The object that a library's routines take first."""

    noun: str
    create: str
    destroy: str
    """As the manual spells these two. If they have no rows, each takes just the handle."""
    numbered: bool = False
    """It is an int, and no address."""
    made_unseen: bool = False
    """No row creates it, so the `pending_error` getter says whether its address is in use again."""
    can_leak: bool = True
    """False where a right program makes many in one place."""


@dataclass(frozen=True)
class Failures:
    """Texts are patterns for the names of routines, with spaces between."""

    misuse: tuple[int, ...] = ()
    """The statuses that no right program gets, from a routine that has a row."""
    also: str = ""
    """The routines with no row of which that holds too. Programs probe with the others."""
    queries: str = ""
    """Whatever these routines return is an answer, and never misuse."""
    tried: Mapping[int, str] = field(default_factory=dict)
    """For a status, the routines where it only says that an attempt went past some limit."""
    pending: int = 0
    """The status of a call that goes on in the background, which is no failure."""
    runtime_probes: str = ""
    runtime_retries: tuple[int, ...] = ()
    """The routines that CUDA's runtime calls for its own ends, and the statuses on which it sets
    itself up and calls again. In its calls, neither stands for a failure of the user's."""


@dataclass(frozen=True, eq=False)
class Library:
    name: str
    files: tuple[str, ...]
    """Patterns for the names of its shared objects. Wheels add a hash to a name."""
    prefix: str
    status: str
    refusal: int
    """The status that a refused call returns. It cannot be 0, which is success."""
    inner_calls: Literal["covered", "checked"]
    """Whether its rows already cover the calls that its routines make to other libraries."""
    families: tuple[Family, ...]
    enums: str = ""
    opaque: str = ""
    """The C types of its own that travel as an int, and as a pointer. Spaces separate them."""
    handle: HandleKind | None = None
    attributes: Mapping[int, str] = field(default_factory=dict)
    """The names of the pointers that its descriptors or plans hold, by the readers' numbers."""
    getters: Mapping[str, str] = field(default_factory=dict)
    """By their field in the shim's cs_getters, the exported functions that the checks may call."""
    exempt: Mapping[str, str] | None = None
    """Patterns for the functions that need no row, each with its reason.

    Calls of any other function with the prefix are counted as unchecked. None says that the rows
    do not aim to be complete, or that `unfollowed` is given.
    """
    unfollowed: str | None = None
    """In place of `exempt`, where most exports need no row: patterns for the known ones that may
    touch data or order work. Those, and any export that the build does not know, are counted."""
    declared: tuple[Family, ...] = ()
    """Exempt functions have no row, but a binding can still cut their pointers and sizes."""
    failures: Failures = Failures()
    column_major: bool = False
    """Its matrices have leading dimensions, in elements, where a copy has pitches in bytes."""
    moves_bits: str = ""
    """Patterns for the routines that only move or produce bits, so that any type will do."""
    unaligned_scalars: str = ""
    """Patterns for the routines that survive a misaligned 16-byte scalar in host memory."""


def by_pattern(reasons: Mapping[str, str]) -> dict[str, str]:
    """For `exempt`, from each reason and its patterns."""
    return {pattern: reason for reason, text in reasons.items() for pattern in text.split()}


def plain(name: str, arguments: Mapping[str, str | Argument], **more: Any) -> Family:
    """The row of a function with no precisions and no _64 form. A string is a C type."""
    values = {key: Value(x) if isinstance(x, str) else x for key, x in arguments.items()}
    return Family(name, "", values, wide=False, **more)
