"""Audits whatever a running program has bound."""

import ctypes
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..._native import ffi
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
