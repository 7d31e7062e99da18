"""Finds the handles and generators that were never destroyed."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .._native import ffi, lib
from .._report.finding import Finding
from .._report.messages.leftovers import leaked_handles
from .._report.sites import Site, read_site, routine_name

_CACHING_LIBRARIES = re.compile(
    r"/(cupy|cupy_backends|torch|jaxlib|jax_\w+|nvmath|tensorflow|onnxruntime)/"
    r"|/lib(torch|cusolver|cudnn|cutensor|cusparse|cublas|curand)[^/]*$"
)


class Handle(NamedTuple):
    serial: int
    created_by: str
    site: Site

    @property
    def library(self) -> str:
        return self.site.library

    @property
    def maker(self) -> tuple[str, str | None, str]:
        """Handles with one maker came from one place: a native function, or a line of Python."""
        return self.library, self.site.caller or self.site.location, self.created_by


def live_handles(after: int = 0) -> Iterator[Handle]:
    """Those created since the serial number `after`."""
    facts = ffi.new("cs_handle_facts *")
    while lib.cs_next_handle(after, facts):
        after = facts.serial
        yield Handle(after, routine_name(facts.created_by), read_site(facts.created))


def leaks(handles: Iterator[Handle], at_least: int) -> Iterator[tuple[Finding, str]]:
    """A warning, and the library to blame, for each place that left so many handles."""
    by_maker: dict[object, list[Handle]] = {}
    for handle in handles:
        if not _CACHING_LIBRARIES.search(handle.library):
            by_maker.setdefault(handle.maker, []).append(handle)
    for made in by_maker.values():
        if len(made) >= at_least:
            yield made[0].site.mark(leaked_handles(made[0].created_by, len(made))), made[0].library
