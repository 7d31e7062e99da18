"""The public guard: a context manager and a decorator."""

import functools
import inspect
import threading
from collections.abc import Callable
from types import TracebackType
from typing import Any, TypeVar, Unpack, cast

from .._findings.errors import CheckError
from .._findings.report import Report, write_json
from .scope import Scope, innermost, pass_on_warnings
from .settings import Settings, validate

Function = TypeVar("Function", bound=Callable[..., Any])


class Guard:
    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings
        self._scopes: list[tuple[int, Scope]] = []

    def __enter__(self) -> Report:
        scope = Scope(self._settings)
        self._scopes.append((threading.get_ident(), scope))
        return scope.report

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        __tracebackhide__ = True
        ours = [entry for entry in self._scopes if entry[0] == threading.get_ident()]
        self._scopes.remove(entry := (ours or self._scopes)[-1])
        scope = entry[1]
        report = scope.close()
        if not innermost():  # otherwise the enclosing guard looks, when more is known
            scope.look_for_leaks()
        scope.reconcile(error)
        errors, findings = report.errors, report.findings
        if isinstance(error, CheckError):  # raised once already, but it belongs in the report
            scope.receive(f for f in error.findings if f not in findings)
        if path := self._settings.get("json"):
            write_json(path, report.to_json())
        if errors and isinstance(error, KeyboardInterrupt):
            error.add_note(str(CheckError(errors)))
        elif errors:
            raise CheckError(findings) from error
        pass_on_warnings(findings)
        if error is None:
            scope.insist_on_calls()

    def __call__(self, function: Function) -> Function:
        if inspect.isclass(function) or inspect.isasyncgenfunction(function):
            raise TypeError(
                "guard cannot decorate a class or an async generator; use `with` inside"
            )

        # The body of a coroutine or generator runs after the call, so the guard must go inside.
        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            with Guard(self._settings):
                return await function(*args, **kwargs)

        def generator(*args: Any, **kwargs: Any) -> Any:
            with Guard(self._settings):
                return (yield from function(*args, **kwargs))

        def plain(*args: Any, **kwargs: Any) -> Any:
            with Guard(self._settings):
                return function(*args, **kwargs)

        chosen = generator if inspect.isgeneratorfunction(function) else plain
        guarded = coroutine if inspect.iscoroutinefunction(function) else chosen
        return cast(Function, functools.wraps(function)(guarded))


def guard(**settings: Unpack[Settings]) -> Guard:
    """Check every cuBLAS call in the process, on any thread, while the block or function runs.

    A refused call is skipped, and raised as CheckError when the block ends. `with guard() as
    report` gives the Report.
    """
    return Guard(validate(settings))
