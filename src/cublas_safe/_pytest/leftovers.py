"""Warns of what a test leaves behind: handles, device memory, and changed pointer modes."""

import gc
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

import pytest

from .._guard.handles import Handle, leaks, live_handles
from .._guard.policy import Policy
from .._guard.scope import LEAK_AT_LEAST, Scope
from .._native import ffi, lib
from .._report.finding import Finding
from .._report.messages.leftovers import changed_mode
from .._report.sites import read_site
from .growth import Place, add_new_blocks


def _alive(serials: range) -> Iterator[Handle]:
    return takewhile(lambda handle: handle.serial in serials, live_handles(serials.start - 1))


def _changed_modes() -> Iterator[tuple[Finding, str]]:
    facts = ffi.new("cs_handle_facts *")
    while lib.cs_take_changed_mode(facts):
        finding = changed_mode(bool(facts.mode), str(read_site(facts.changed)))
        yield finding, read_site(facts.created).library


class Leftovers:
    def __init__(self) -> None:
        self._makers: list[tuple[pytest.Item, Policy, range]] = []
        """Each test that a handle outlived, and the serial numbers of those that it made."""
        self._places: dict[object, Place] = {}
        self._has_started = False

    def test_starts(self) -> None:
        """After the fixtures, which may choose a mode on purpose."""
        lib.cs_mark_modes()
        lib.cs_list_new_blocks(True)
        self._has_started = True

    def test_ended(self, item: pytest.Item, scope: Scope, failed: bool) -> None:
        made = range(scope.first_handle + 1, lib.cs_last_handle_serial() + 1)
        # A failure skips the test's own tidying, and pytest keeps its variables alive.
        if made and not failed and any(_alive(made)):
            self._makers.append((item, scope.policy, made))
        if self._has_started:
            self._has_started = False
            lib.cs_list_new_blocks(False)
            add_new_blocks(self._places, (item, scope.policy), failed)
            for finding, library in _changed_modes():
                scope.receive(scope.policy.apply([finding], library))

    def leaked(self) -> Iterator[tuple[pytest.Item, list[Finding]]]:
        """For the end of the run: until then a fixture or a finalizer may yet destroy a handle."""
        if self._makers or self._places:
            gc.collect()
        left = [(item, policy, list(_alive(made))) for item, policy, made in self._makers]
        counts = Counter(handle.maker for *_, made in left for handle in made)
        for item, policy, made in left:
            # A few from one place may be a binding's cache, which the first test has filled.
            for finding, library in leaks((h for h in made if counts[h.maker] >= LEAK_AT_LEAST), 1):
                yield item, policy.apply([finding], library)
        for place in self._places.values():
            yield from place.leak()
