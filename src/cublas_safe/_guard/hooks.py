"""Puts the thunks, the ctypes boundary and the allocators' feeds in place, once, and says what they
may miss."""

import atexit
import os
import sys
from pathlib import Path
from typing import Any

from .._forks import setting_up
from .._native import SHIM_PATH, boundary, ffi, lib, notes
from .._report.evidence import Evidence
from .._report.messages.gaps import LOADS_UNSEEN, NOT_HOOKED, STARTED_EARLY
from .._report.records import findings_of
from .._signatures.debug_info import debug_info_gaps
from . import allocators, compilers, exit_report, stacks
from .after_import import AfterImport
from .boundary import calls
from .boundary.libraries import repair_functions
from .nesting import current_guard

_gaps: list[str] | None = None


def install(deliver: calls.Deliver) -> None:
    global _gaps
    with setting_up:
        if _gaps is None:
            gaps = [STARTED_EARLY] if lib.cs_started() else []
            exit_report.install()
            os.register_at_fork(after_in_child=stacks.offer)
            atexit.register(_stand_down)
            boundary.watch_images()
            probe = Path(SHIM_PATH).with_name("libloader_probe.so")
            gaps += [] if lib.cs_hooks_enable(os.fsencode(probe)) else [LOADS_UNSEEN]
            if lib.cs_hooked_any():
                repair_functions()
            calls.install(deliver, findings_of, current_guard)
            follow = AfterImport({"greenlet._greenlet"}, lambda *_: boundary.follow_greenlets())
            sys.meta_path.insert(0, follow)
            _gaps = gaps
        elif lib.cs_hooks_rescan():
            repair_functions()
        if not lib.cs_has_stack_pipe():  # a daemon closes every descriptor
            stacks.offer()
        allocators.install()
        compilers.install()


def hook_gaps(ledger: Any) -> list[str]:
    """For this process's ledger, or for the one that another process shares."""
    library = os.fsdecode(ffi.string(ledger.unhooked))
    return [NOT_HOOKED.format(library)] if library else []


def process_gaps() -> list[str]:
    return [
        *(_gaps or ()),
        *hook_gaps(lib.cs_current_ledger()),
        *debug_info_gaps(),
        *compilers.gaps,
    ]


def allocator_gaps(evidence: Evidence) -> list[str]:
    return allocators.gaps(bool(evidence.operands["inexact"]))


def _stand_down() -> None:
    """Destructors and native threads may call cuBLAS after this. A run goes on checking them."""
    lib.cs_stop_watchdog()
    stacks.withdraw()
    boundary.stand_down()
    notes.stand_down()
    lib.cs_leave_inner_scopes()
