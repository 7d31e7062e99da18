"""Lets a run see the calls of a few built-in functions, without changing what they do.

An audit hook would slow every id() and sys._getframe() of the program, and sees neither os._exit
nor how multiprocessing starts a child.
"""

import contextlib
import functools
import os
import sys
from collections.abc import Callable
from typing import Any

_HOMES = ("os", "posix", "_posixsubprocess", "subprocess")


def hide_this_frame(error: BaseException) -> None:
    """For a handler that goes on to a bare `raise`: the traceback stays the program's own."""
    if error.__traceback__:
        error.__traceback__ = error.__traceback__.tb_next


class _Observed:
    """Like a built-in function, it does not become a method, and it is pickled by name."""

    def __init__(self, function: Callable[..., Any], observer: Callable[..., None]) -> None:
        functools.update_wrapper(self, function)
        self._function, self._observer = function, observer

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        try:
            with contextlib.suppress(Exception):  # wrong arguments are the function's to refuse
                self._observer(*arguments, **keywords)
            return self._function(*arguments, **keywords)
        except BaseException as error:
            hide_this_frame(error)
            raise

    def __reduce__(self) -> str:
        return self._function.__name__

    def __repr__(self) -> str:
        return repr(self._function)


def observe(function: Callable[..., Any], observer: Callable[..., None]) -> None:
    """From now on the observer is called first, with the same arguments."""
    observed = _Observed(function, observer)
    for module in filter(None, map(sys.modules.get, _HOMES)):
        for name in [name for name, value in vars(module).items() if value is function]:
            setattr(module, name, observed)
    if function in os.supports_fd:
        os.supports_fd.add(observed)
