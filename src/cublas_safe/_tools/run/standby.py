"""A process that sleeps beside the supervisor, and prints the findings if the supervisor dies."""

import contextlib
import os
import signal
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def standby(report_death: Callable[[], None]) -> Iterator[None]:
    """Call `report_death` in a fork of this process, unless the block reaches its end."""
    reading, writing = os.pipe()
    if not (pid := os.fork()):
        try:
            os.close(writing)
            os.read(reading, 1)
            report_death()
        finally:
            os._exit(0)
    os.close(reading)
    try:
        yield
        os.kill(pid, signal.SIGKILL)
    finally:
        os.close(writing)
        os.waitpid(pid, 0)
