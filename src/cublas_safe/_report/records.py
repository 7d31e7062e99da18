"""Turns the shim's records into findings."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from .._forks import setting_up
from .._native import ffi, lib
from .array_notes import Namer
from .finding import Finding, as_refused, fold_arguments


def findings_of(raw: Any, namer: Namer | None = None) -> list[Finding]:
    # These bring in the contract table, which a clean run never needs.
    with setting_up:
        from .faults import decode
        from .messages.wording import word_faults

    record = decode(raw)
    findings = [
        replace(record.site.mark(finding), count=record.count)
        for finding in fold_arguments(word_faults(record, namer))
    ]
    return as_refused(findings) if raw.refused else findings


def records_of(scope: int) -> Iterator[tuple[int, Any]]:
    """Each with its place in the ledger, where it stays until it is settled."""
    record, index = ffi.new("cs_record *"), -1
    while (index := lib.cs_read_record(scope, index + 1, record)) >= 0:
        yield index, record
