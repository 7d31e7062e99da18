"""Converts a call's arrays quickly, where arrays just like them were accepted before."""

import operator
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..._arrays.quick_read import PLACE_SIZE, quick_read
from ..._cache import remember
from ..._native import ffi, lib, reader
from ..._signatures.argument_checks import ArgumentChecks
from .convert import Conversion, Converted

_MOST_LAYOUTS = 256


class _Accepted(NamedTuple):
    pointers: list[tuple[int, Callable[[int], object]]]
    notes: bytes | None
    demands: Any


class Repeats:
    """For one function and one combination of types."""

    def __init__(self, checks: ArgumentChecks) -> None:
        self._positions = positions = checks.special
        needs = {name for x in checks.declared for name in getattr(x, "needs", ())}
        self._counts = [index for index, name in enumerate(checks.names) if name in needs]
        """The arguments on which the size of a declared pointer depends."""
        first = positions[0]
        self._arrays_in = operator.itemgetter(
            *(positions if len(positions) > 1 else [slice(first, first + 1)])
        )
        self._addresses_in = struct.Struct(f"Q{PLACE_SIZE - 8}x" * len(positions)).unpack
        self._accepted: dict[object, _Accepted] = {}

    def convert(self, arguments: Sequence[Any]) -> Conversion | None:
        """None unless it is a repeat, and the driver's answers suit the declared pointers."""
        if not self._accepted:  # the counts may be of a type that no key can hold
            return None
        key, places, kept = quick_read(*self._arrays_in(arguments))
        known = self._accepted.get(self._with_counts(key, arguments) if self._counts else key)
        if known is None or kept:
            return None
        pointers, notes, demands = known
        if demands and not lib.cs_meets_demands(places, demands, len(demands)):
            return None
        passed = list(arguments)
        for (index, pointer), address in zip(pointers, self._addresses_in(places)):  # noqa: B905
            if hasattr(passed[index], "_as_parameter_"):
                return None
            passed[index] = pointer(address)
        return tuple(passed), reader.moved_notes(notes, places), None

    def learn(self, arguments: Sequence[Any], converted: Converted) -> None:
        key, _, kept = quick_read(*self._arrays_in(arguments))
        if key is None or kept or any(type(arguments[at]) is not int for at in self._counts):
            return
        demands = [
            (*demand, number)
            for number, index in enumerate(self._positions)
            if (demand := converted.demand(index))
        ]
        accepted = _Accepted(
            list(converted.pointers.items()),
            converted.notes,
            ffi.new("cs_demand[]", demands) if demands else None,
        )
        whole = self._with_counts(key, arguments) if self._counts else key
        remember(self._accepted, whole, accepted, _MOST_LAYOUTS)

    def _with_counts(self, key: bytes | None, arguments: Sequence[Any]) -> object:
        return key, *[arguments[index] for index in self._counts]
