"""Notices the tests' child processes, which the plugin's guard does not reach."""

import os
import resource

from .._report.messages.gaps import TEST_HAD_CHILDREN
from .._tools.run.process import VARIABLE


def _page_faults() -> int:
    """The page faults of the children that have ended. Unlike CPU time, this is never zero."""
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt


def _any_left() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)  # reaps nothing
    except ChildProcessError:
        return False
    return True


class Children:
    def __init__(self) -> None:
        # A shell can leave pytest a child, as in `exec > >(tee log); exec pytest`.
        self._inherited, self._before = _any_left(), _page_faults()

    def test_starts(self) -> None:
        self._before = _page_faults()

    def gaps(self) -> list[str]:
        seen = _page_faults() > self._before or (not self._inherited and _any_left())
        return [TEST_HAD_CHILDREN] if seen and VARIABLE not in os.environ else []
