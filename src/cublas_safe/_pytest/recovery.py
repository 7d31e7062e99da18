"""No reset revives a dead CUDA context, so this moves to a fresh process or stops the run."""

import contextlib
import os
import sys

import pytest

from .._report.text import counted, printable
from . import crashes
from .options import Choice

WORKER_INPUT = "cublas_safe_recovery"
"""What the controller tells a worker: whether it will be replaced, and where its files go."""
DEATH = "cublas_safe_death"
"""What a worker tells the controller as it ends: what killed its context."""


def stop_line(cause: str, not_run: int, remedy: str) -> str:
    return printable(f"cublas-safe: {cause}; {counted(not_run, 'test')} did not run. {remedy}")


def died_in(item: pytest.Item, not_run: int, choice: Choice) -> None:
    cause = f"{item.nodeid} killed the CUDA context"
    if hasattr(item, "execution_count"):  # pytest-rerunfailures would try again in this process
        item.add_marker(pytest.mark.flaky(reruns=0, condition=False), append=False)
    if hasattr(item.config, "workerinput"):
        item.config.workeroutput[DEATH] = cause  # type: ignore[attr-defined]
        item.session.shouldfail = "a CUDA context is dead"
    elif not_run:
        remedy = "Add --cublas-safe-isolate" if not choice.isolate else "Leave out the debugger"
        item.session.shouldfail = stop_line(cause, not_run, f"{remedy} to run them.")


def end_fixtures(session: pytest.Session) -> None:
    """Left to the end of the session, a finalizer that uses the context would crash pytest."""
    with contextlib.suppress(Exception, BaseExceptionGroup, pytest.fail.Exception):
        session._setupstate.teardown_exact(None)


def died_in_collection(session: pytest.Session) -> None:
    """A fresh process would only die the same way."""
    cause, remedy = "the CUDA context died during collection", "Fix the error above."
    session.shouldfail = stop_line(cause, len(session.items), remedy)


class Worker:
    def __init__(self, files: str, replaceable: bool) -> None:
        self._replaceable = replaceable
        crashes.prepare(files, replaceable)

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self, config: pytest.Config) -> None:
        """A worker otherwise lives until the run ends, and would hold on to the GPU's memory."""
        if self._replaceable and DEATH in config.workeroutput:  # type: ignore[attr-defined]
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(0)
