"""Settings in the form that the shim reads. The shim decides what they make of a finding."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from .._native import ffi, lib
from .._report.finding import Finding
from .._report.rules import VERDICTS
from .._report.sites import here, is_ignored_by_comment
from .nesting import current_guard

_FLAGS = {
    "deep": lib.CS_DEEP,
    "strict": lib.CS_STRICT,
    "warn_only": lib.CS_WARN_ONLY,
    "allow_pageable": lib.CS_ALLOW_PAGEABLE,
    "poison": lib.CS_POISON,
}


class Policy:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        ignored = settings.get("ignore", ())
        entries = [entry.partition(":") for entry in ignored]
        self._named = {entry: False for entry in ignored if ":" in entry}
        self._ignores = ffi.new(
            "cs_ignore[]", [(VERDICTS.index(rule), os.fsencode(name)) for rule, _, name in entries]
        )
        self.native = ffi.new("cs_policy *")
        self.native.ignores, self.native.ignore_count = self._ignores, len(entries)
        self.native.timeout = settings.get("kernel_timeout", 0)
        for name in _FLAGS.keys() & settings.keys():
            self.native.stated |= _FLAGS[name]
            self.native.flags |= _FLAGS[name] * settings[name]

    def ignore_matches(self) -> dict[str, bool]:
        """For each entry of `ignore` with a name: whether any routine or library has had it."""
        for entry, matched in self._named.items():
            name = os.fsencode(entry.partition(":")[2])
            self._named[entry] = matched or bool(lib.cs_names_anything(name))
        return self._named

    def apply(
        self, findings: Iterable[Finding], library: str = "", before_call: bool = False
    ) -> list[Finding]:
        """For findings that Python made. Before a call, their warnings are probable mistakes,
        and they are given its place."""
        kept, enclosing = [], current_guard()
        lesser = lib.CS_PROBABLE if before_call else lib.CS_ADVICE
        for finding in findings:
            severity = lib.cs_severity_under(
                self.native,
                enclosing,
                VERDICTS.index(finding.rule),
                lib.CS_CERTAIN if finding.severity == "error" else lesser,
                os.fsencode(finding.routine),
                os.fsencode(library),
            )
            if severity != lib.CS_IGNORED:
                error, refused = (
                    severity >= lib.CS_ERROR,
                    before_call and severity == lib.CS_REFUSAL,
                )
                kept.append(
                    replace(finding, severity="error" if error else "warning", refused=refused)
                )
        marked = map(here().mark, kept) if before_call and kept else kept
        return [finding for finding in marked if not is_ignored_by_comment(finding)]
