"""The bound on what the checked calls remember."""

from collections.abc import Hashable
from typing import TypeVar

MOST_ENTRIES = 1024
_Value = TypeVar("_Value")


def remember(cache: dict[Hashable, _Value], key: Hashable, value: _Value) -> None:
    """A full cache starts again, so that a hit needs neither bookkeeping nor a lock."""
    if len(cache) >= MOST_ENTRIES:
        cache.clear()
    cache[key] = value
