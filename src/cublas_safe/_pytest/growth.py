"""Notices a place in the code whose live blocks of device memory keep growing, test after test."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import pytest

from .._guard.policy import Policy
from .._guard.scope import LEAK_AT_LEAST
from .._native import ffi, lib
from .._report.finding import Finding
from .._report.messages.leftovers import growing_memory
from .._report.sites import Site, read_site, routine_name

Test = tuple[pytest.Item, Policy]
_LONG = 256


class _Block(NamedTuple):
    address: int
    generation: int
    size: int

    def is_alive(self) -> bool:
        found = ffi.new("cs_array *")
        known = lib.cs_find_allocation(self.address, found)
        return bool(known and found.alive and found.generation == self.generation)


@dataclass
class Place:
    routine: str
    site: Site
    left: list[tuple[Test, _Block]] = field(default_factory=list)
    """The blocks that outlived their tests, the oldest first."""
    counted: int = 0
    """How many were alive when they were last counted."""
    is_growing: bool = True
    """Whether that count was higher than the one before it. A full cache stops growing."""

    def add(self, test: Test, blocks: list[_Block]) -> None:
        self.left += [(test, block) for block in blocks]
        # A long list is counted only when it has doubled, or the time would grow with its square.
        if self.counted < _LONG or len(self.left) >= 2 * self.counted:
            self.left = [x for x in self.left if x[1].is_alive()]
            self.is_growing, self.counted = len(self.left) > self.counted, len(self.left)

    def leak(self) -> Iterator[tuple[pytest.Item, list[Finding]]]:
        """A warning if it keeps growing, for the last test that added to it."""
        left = [(test, block) for test, block in self.left if block.is_alive()]
        tests = len({id(test) for test, _ in left})
        if self.is_growing and tests >= LEAK_AT_LEAST:
            finding = growing_memory(self.routine, tests, [block.size for _, block in left])
            (item, policy), _ = left[-1]
            yield item, policy.apply([self.site.mark(finding)], self.site.library)


def add_new_blocks(places: dict[object, Place], test: Test, failed: bool) -> None:
    """Empty the shim's list of new blocks. Those of a test that failed do not count."""
    raw, new = ffi.new("cs_block *"), dict[object, list[_Block]]()
    while lib.cs_take_new_block(raw):
        site = read_site(raw.site)
        if not failed and (site.caller or site.location):
            key = raw.site.address if site.caller else site.location
            places.setdefault(key, Place(routine_name(raw.routine), site))
            new.setdefault(key, []).append(_Block(raw.address, raw.generation, raw.size))
    for key, blocks in new.items():
        places[key].add(test, blocks)
