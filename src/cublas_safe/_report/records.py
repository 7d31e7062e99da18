"""Turns the shim's records into findings."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from .._forks import setting_up
from .._native import ffi, lib
from .finding import Finding, as_refused, fold_arguments

Owners = Callable[[int | None, int], str | None]
"""Describes the Python argument at a position, or for None the array that holds an address."""


def findings_of(raw: Any, owners: Owners | None = None) -> list[Finding]:
    # These bring in the contract table, which a clean run never needs.
    with setting_up:
        from .faults import decode
        from .messages.wording import word_faults

    record = decode(raw)
    findings = [
        replace(record.site.mark(finding), count=record.count)
        for finding in fold_arguments(word_faults(record, owners))
    ]
    return as_refused(findings) if raw.refused else findings


def records_of(scope: int) -> Iterator[tuple[int, Any]]:
    """Each with its place in the ledger, where it stays until it is settled."""
    record, index = ffi.new("cs_record *"), -1
    while (index := lib.cs_read_record(scope, index + 1, record)) >= 0:
        yield index, record
