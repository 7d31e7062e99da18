"""The names and types of a function's parameters, from the user or from the contract table."""

import ctypes
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .._contracts.abi import ctypes_type, slot_of
from .._report.errors import UsageError
from .._report.finding import Finding
from .._report.text import counted

if TYPE_CHECKING:
    from .._contracts.routine import Routine


@dataclass(frozen=True)
class Signature:
    types: Mapping[str, Any]
    routine: "Routine | None" = None
    """Set when the types are those of NVIDIA's declaration."""

    def spelt(self, function: str) -> str:
        return f"{function}({', '.join(self.types)})"

    def order(self, function: str) -> str:
        return f"the order is {self.spelt(function)}"

    def count_faults(self, function: str, count: int) -> Iterator[Finding]:
        if count != len(self.types):
            message = f"it takes {counted(len(self.types), 'argument')}, but the call has {count}"
            yield Finding("wrong-prototype", function, None, message, self.order(function))


def declare(name: str, given: object) -> Signature:
    """Check one entry of wrap's `signatures`. Nothing is changed yet."""
    if not isinstance(given, Mapping) or not all(isinstance(key, str) for key in given):
        raise UsageError(f"the signature of {name} must be a dict from argument names to types")
    types = {key: value for key, value in given.items() if key != "return"}
    integers = {key for key, value in types.items() if slot_of(value).kind == "integer"}
    for key, value in types.items():
        if not hasattr(value, "from_param") or _is_bare_declaration(value):
            raise UsageError(
                f"{name}: {key} must be a ctypes type, DevicePtr() or HostPtr(), not {value!r}"
            )
        for needed in sorted(getattr(value, "needs", set()) - integers):
            cause = "is not an integer" if needed in types else "is not one of its arguments"
            raise UsageError(f"{name}: the count of {key} uses {needed}, which {cause}")
    result = given.get("return")
    if result is not None and not (isinstance(result, type) and slot_of(result).kind != "unknown"):
        raise UsageError(f"{name}: return must be a ctypes type or None, not {result!r}")
    return Signature(types)


def _is_bare_declaration(value: object) -> bool:
    return isinstance(value, type) and hasattr(value, "without_count")


def impose(function: Any, given: Mapping[str, Any]) -> None:
    """A count may need the other arguments, which ctypes cannot see; wrap checks it."""
    function.argtypes = [
        value.without_count() if getattr(value, "needs", None) else value
        for key, value in given.items()
        if key != "return"
    ]
    if "return" in given:
        function.restype = given["return"]


def table_signature(name: str) -> Signature | None:
    """For one of NVIDIA's functions."""
    if not name.startswith(("cu", "nccl")):
        return None
    from .._contracts.table import PROTOTYPES

    if (routine := PROTOTYPES.get(name)) is None:
        return None
    return Signature({key: ctypes_type(x) for key, x in routine.parameters.items()}, routine)


def from_table(function: Any, name: str) -> Signature | None:
    """Sets the argtypes and restype of one of NVIDIA's functions, where they are missing."""
    if (signature := table_signature(name)) and signature.routine:
        if function.argtypes is None:
            function.argtypes = list(signature.types.values())
        if function.restype is ctypes.c_int:
            function.restype = ctypes_type(signature.routine.returns)
    return signature
