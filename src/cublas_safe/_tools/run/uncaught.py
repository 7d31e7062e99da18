"""Notices a CheckError that the program did not catch, and that Python therefore only prints."""

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from ..._native import boundary, lib
from ..._report.errors import CheckError
from ..._report.finding import Finding
from .observe import hide_this_frame

Receive = Callable[[BaseException | None], None]
"""It takes an exception that Python is about to print."""


def _check_errors(error: BaseException | None) -> Iterator[CheckError]:
    """Among the exception, and the others that its traceback shows."""
    waiting, seen = [error], set()
    while waiting:
        error = waiting.pop()
        if error is None or isinstance(error, SystemExit) or id(error) in seen:
            continue
        seen.add(id(error))
        if isinstance(error, CheckError):
            yield error
        if isinstance(error, BaseExceptionGroup):
            waiting += error.exceptions
        waiting.append(error.__cause__ if error.__suppress_context__ else error.__context__)


def _findings_in(error: BaseException | None) -> Iterator[Finding]:
    return (finding for x in _check_errors(error) if not x.is_in_report for finding in x.findings)


def _pass_on(error: BaseException | None) -> None:
    """The rest of the program goes on, so a refusal must still stop it from using the results."""
    if isinstance(error, CheckError) and any(finding.refused for finding in error.findings):
        boundary.raise_again(CheckError(error.findings, is_in_report=True))


def findings_that_ended_the_program() -> Iterator[Finding]:
    error = getattr(sys, "last_value", None)
    traceback = getattr(error, "__traceback__", None)
    # pytest leaves a failed test's exception there too, but a frame further out has caught it.
    return _findings_in(error if traceback and not traceback.tb_frame.f_back else None)


def watch_for_uncaught(add: Callable[[Iterator[Finding]], None], show: Callable[[], bool]) -> None:
    """`show` says whether the findings in the run's report have been printed."""

    def shorten(error: BaseException | None) -> None:
        errors = [x for x in _check_errors(error) if x.is_in_report]
        # Any other exception may be the effect of a refusal.
        if (errors or lib.cs_current_ledger().used) and show():
            for x in errors:
                x._is_shown = True

    def receive(error: BaseException | None) -> None:
        add(_findings_in(error))
        shorten(error)

    _watch_main_thread(shorten)
    _watch_threads(receive)
    _watch_unraisable(receive)

    # Importing multiprocessing is slow, so only a process that may be its child is watched.
    watch_once = functools.cache(lambda: _watch_multiprocessing(receive))
    os.register_at_fork(after_in_child=lambda: "multiprocessing" in sys.modules and watch_once())
    if "--multiprocessing-fork" in sys.orig_argv:
        watch_once()


def _watch_main_thread(receive: Receive) -> None:
    hook = sys.excepthook

    def watched(kind: type[BaseException], error: BaseException, traceback: Any) -> None:
        receive(error)
        hook(kind, error, traceback)

    sys.excepthook = watched


def _watch_threads(receive: Receive) -> None:
    """Programs replace threading.excepthook, so watch the function that calls it."""
    make = threading._make_invoke_excepthook  # type: ignore[attr-defined]

    def make_watched() -> Callable[[threading.Thread], None]:
        invoke = make()

        def watched(thread: threading.Thread) -> None:
            receive(sys.exception())
            _pass_on(sys.exception())
            invoke(thread)

        return watched

    threading._make_invoke_excepthook = make_watched  # type: ignore[attr-defined]


def _watch_unraisable(receive: Receive) -> None:
    """Errors in __del__, in callbacks, and in threads that `threading` did not start."""
    hook = sys.unraisablehook

    def watched(unraisable: Any) -> None:
        receive(unraisable.exc_value)
        hook(unraisable)
        _pass_on(unraisable.exc_value)

    sys.unraisablehook = watched


def _watch_multiprocessing(receive: Receive) -> None:
    """It has no hook: it catches whatever a Process's `run` raises, and prints it."""
    from multiprocessing.process import BaseProcess

    bootstrap = BaseProcess._bootstrap  # type: ignore[attr-defined]

    def watched_bootstrap(process: Any, *arguments: Any, **keywords: Any) -> Any:
        run, own_run = process.run, vars(process).get("run")

        def watched_run() -> None:
            del process.run  # the program may pickle its Process
            if own_run:
                process.run = own_run
            try:
                run()
            except BaseException as error:
                receive(error)
                hide_this_frame(error)
                raise

        process.run = watched_run
        return bootstrap(process, *arguments, **keywords)

    BaseProcess._bootstrap = watched_bootstrap  # type: ignore[attr-defined]
