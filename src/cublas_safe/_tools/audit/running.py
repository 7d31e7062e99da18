"""Audits whatever a running program has bound."""

import ctypes
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ..._guard.policy import Policy
from ..._native import ffi
from ..._report.evidence import Evidence
from ..._report.report import evidence_of
from .lookups import Lookups

if TYPE_CHECKING:
    from .report import AuditReport


class Watch:
    """Create it once, before the program binds anything."""

    def __init__(self) -> None:
        self._lookups = Lookups()

    def report(self, ignore: Sequence[str] = ()) -> "AuditReport":
        from .objects import attributes, is_library, unwrapped
        from .packages import is_users
        from .report import AuditReport

        files, modules = self._lookups.files.copy(), []
        for name in filter(is_users, {**sys.modules, **files}):
            held = attributes(sys.modules.get(name))
            # The libraries of cffi's out-of-line mode cannot be watched, but its ffi leads to them.
            if name in files or any(
                type(x) is type(ffi) or (is_library(unwrapped(x)) and x is not ctypes.pythonapi)
                for x in held.values()
            ):
                # At exit, __main__ has lost its __file__.
                file = files.get(name) or attributes(held.get("__loader__")).get("path")
                modules.append({"__name__": name, "__file__": file, **held})
        if not modules:
            return AuditReport()
        from .audit import audit_program

        return audit_program(modules, self._lookups, ignore)

    def evidence(self, settings: Mapping[str, Any]) -> Evidence:
        """In the form in which a run adds it to that of its calls."""
        found = evidence_of(self.report(settings.get("ignore", ())))
        evidence = Evidence(audited=found.checked, gaps=found.gaps, ignores=found.ignores)
        evidence.add(Policy(settings).apply(found))
        return evidence
