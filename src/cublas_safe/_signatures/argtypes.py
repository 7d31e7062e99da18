"""The argtypes that wrap sets, from a written signature or from the contract table."""

import ctypes
from collections.abc import Mapping
from typing import Any

from .._contracts.abi import ctypes_type, slot_of
from .._report.errors import UsageError
from .description import UNKNOWN, Parameter, Prototype, from_table


def from_signature(name: str, given: object) -> Prototype:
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
    parameters = tuple(Parameter(*item) for item in types.items())
    return Prototype(parameters, Parameter("return", given.get("return", UNKNOWN)), "signatures")


def _is_bare_declaration(value: object) -> bool:
    return isinstance(value, type) and hasattr(value, "without_count")


def impose_signature(function: Any, signature: Prototype) -> None:
    """A count may need the other arguments, which ctypes cannot see; wrap checks it."""
    function.argtypes = [
        x.type.without_count() if getattr(x.type, "needs", None) else x.type
        for x in signature.parameters
    ]
    if signature.result.type is not UNKNOWN:
        function.restype = signature.result.type


def complete_from_table(function: Any, name: str) -> Prototype | None:
    """Sets the argtypes and restype of one of NVIDIA's functions, where they are missing."""
    if prototype := from_table(name):
        if function.argtypes is None:
            function.argtypes = [ctypes_type(x.spelling) for x in prototype.parameters]
        if function.restype is ctypes.c_int:
            function.restype = ctypes_type(prototype.result.spelling)
    return prototype
