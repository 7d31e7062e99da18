"""Gives the shim faulthandler's dump, the only way to read a Python stack without the GIL."""

import faulthandler
import signal

from .._native import lib
from .._report.text import PACKAGE, STANDARD_LIBRARY

_signal = 0


def offer() -> None:
    """Without a free signal or descriptor, findings just go without their Python lines."""
    global _signal
    numbers = range(signal.SIGRTMAX - 2, signal.SIGRTMIN, -1)
    _signal = _signal or next((n for n in numbers if signal.getsignal(n) is signal.SIG_DFL), 0)
    if _signal and (pipe := lib.cs_open_stack_pipe()) >= 0:
        faulthandler.register(_signal, pipe, all_threads=False)
        folders = (PACKAGE, STANDARD_LIBRARY)
        lib.cs_stacks_from(_signal, *(x.encode("ascii", "backslashreplace") for x in folders))


def withdraw() -> None:
    lib.cs_stacks_from(0, b"", b"")
