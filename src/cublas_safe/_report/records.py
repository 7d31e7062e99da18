"""Turns the shim's records into findings."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from .._forks import setting_up
from .._native import ffi, lib
from .array_notes import Namer
from .finding import Finding, fold_arguments
from .sites import site_of


def findings_of(raw: Any, namer: Namer | None = None) -> list[Finding]:
    """From a pointer to a cs_record."""
    record = ffi.new("cs_record *", raw[0])  # a copy, since another process may still write to it
    with setting_up:  # this brings in the contract table, which a clean run never needs
        from .messages.wording import word_faults

    site, folded = site_of(record), fold_arguments(word_faults(record, namer))
    return [replace(site.mark(finding), count=record.count) for finding in folded]


def records_of(scope: int) -> Iterator[tuple[int, Any]]:
    """Each with its place in the ledger, where it stays until it is settled."""
    record, index = ffi.new("cs_record *"), -1
    while (index := lib.cs_read_record(scope, index + 1, record)) >= 0:
        yield index, record
