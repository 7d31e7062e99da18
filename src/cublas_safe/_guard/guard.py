"""The public guard: a context manager and a decorator."""

import functools
import inspect
import sys
import threading
import types
from collections.abc import Callable, Generator
from types import TracebackType
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, cast

from .._native import boundary, lib
from .._report.errors import CheckError
from .._report.report import Report, not_written, write_json
from .._report.requirements import misspellings
from . import exit_report, nesting
from .scope import Scope, innermost, pass_on_warnings, warn_of_misspellings
from .settings import Settings, validate

Function = TypeVar("Function", bound=Callable[..., Any])
_INTERRUPTIONS = (KeyboardInterrupt, GeneratorExit)
"""A CheckError must not hide a Ctrl-C, and Python ignores one that ends a closing generator."""


class _Uninterruptible:
    """A method that has `recover` run if it fails. Ctrl-C can stop a Python function before its
    first line, and so before any `try`; boundary.attempt is C."""

    def __init__(self, body: Callable[..., None], recover: Callable[..., None]) -> None:
        self._call = functools.partial(boundary.attempt, body, recover)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self._call if instance is None else types.MethodType(self._call, instance)


class Guard:
    def __init__(self, settings: dict[str, Any], is_function: bool = False) -> None:
        self._settings, self._is_function = settings, is_function
        self._scopes: dict[int, tuple[int, Scope]] = {}
        """Those that are open, by their numbers, each with its thread."""

    def __enter__(self) -> Report:
        frame = nesting.frame_of_block(sys._getframe(1))
        kind = lib.CS_PAUSABLE_GUARD if nesting.can_pause(frame) else lib.CS_GUARD
        scope = Scope(self._settings, kind)
        entry = (threading.get_ident(), scope)
        try:
            scope.open()
            nesting.begin_block(scope.id, scope.enclosing, frame, self._is_function)
            self._scopes[scope.id] = entry
            if path := self._settings.get("json"):
                exit_report.expect_json(path)
        except BaseException:
            scope.close()
            self._forget(scope)
            raise
        return scope.report

    def _scope_that_ends(self) -> Scope:
        """One guard may be open in several threads and tasks at once."""
        current, thread = nesting.current_guard(), threading.get_ident()
        entries = [x] if (x := self._scopes.get(current)) else [*self._scopes.values()]
        return max(reversed(entries), key=lambda entry: entry[0] == thread)[1]

    def _forget(self, scope: Scope) -> None:
        self._scopes.pop(scope.id, None)
        if path := self._settings.get("json"):
            exit_report.forget_json(path)

    def _end(self, scope: Scope, error: BaseException | None) -> Exception | None:
        """Closes it, and returns the exception to raise."""
        report = scope.close()
        self._forget(scope)
        if not (enclosing := innermost()):  # otherwise the outer guard looks, as it ends later
            scope.look_for_leaks()
        scope.reconcile(error)
        errors, findings = report.errors, report.findings
        if isinstance(error, CheckError) and not error.is_in_report:
            scope.receive(f for f in error.findings if f not in findings)
        unwritten = None
        if path := self._settings.get("json"):
            try:
                write_json(path, report.to_json())
            except OSError as failure:
                unwritten, why_unwritten = failure, not_written(path, failure)
        if errors and enclosing and isinstance(error, _INTERRUPTIONS):
            enclosing.receive(scope.give_errors())
        elif errors and isinstance(error, KeyboardInterrupt):
            error.add_note(str(CheckError(errors)))
        elif errors:
            refusal = CheckError(findings)
            refusal.__cause__ = error
            if unwritten:
                refusal.add_note(why_unwritten)
            for note in misspellings(scope.evidence.ignores):
                refusal.add_note(note)
            return refusal
        pass_on_warnings(findings)
        warn_of_misspellings(scope.evidence.ignores)
        if unwritten and isinstance(error, Exception | KeyboardInterrupt):
            error.add_note(why_unwritten)  # the program's own exception stays the one that it gets
            return None
        return unwritten

    @staticmethod
    def _exit(
        progress: list[Scope | None], self: "Guard", _: object, error: Any, __: object
    ) -> None:
        __tracebackhide__ = True
        progress += [scope := self._scope_that_ends()]
        failure = self._end(scope, error)
        progress += [None]  # from here on, _recover must not pass the findings on again
        if failure:
            raise failure
        if error is None:
            scope.check_required_calls()

    @staticmethod
    def _recover(
        progress: list[Scope | None], error: BaseException, given: tuple[Any, ...]
    ) -> None:
        self, scope = given[0], progress[-1] if progress else given[0]._scope_that_ends()
        if scope:
            errors = scope.close().errors
            self._forget(scope)
            if errors and (enclosing := innermost()):
                enclosing.receive(scope.give_errors())
            elif errors:
                error.add_note(str(CheckError(errors)))

    if TYPE_CHECKING:

        def __exit__(
            self,
            kind: type[BaseException] | None,
            error: BaseException | None,
            traceback: TracebackType | None,
        ) -> None: ...

    else:
        __exit__ = _Uninterruptible(_exit, _recover)

    def __call__(self, function: Function) -> Function:
        if inspect.isclass(function) or inspect.isasyncgenfunction(function):
            raise TypeError(
                "guard cannot decorate a class or an async generator; use `with` inside"
            )

        # The body of a coroutine or generator runs after the call, so the guard must go inside.
        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            with (own := Guard(self._settings, is_function=True)):
                return await _Steps(function(*args, **kwargs), *own._scopes)

        def generator(*args: Any, **kwargs: Any) -> Any:
            with (own := Guard(self._settings, is_function=True)):
                return (yield from _Steps(function(*args, **kwargs), *own._scopes))

        def plain(*args: Any, **kwargs: Any) -> Any:
            with Guard(self._settings):
                return function(*args, **kwargs)

        chosen = generator if inspect.isgeneratorfunction(function) else plain
        guarded = coroutine if inspect.iscoroutinefunction(function) else chosen
        return cast(Function, functools.wraps(function)(guarded))


class _Steps(Generator[Any, Any, Any]):
    """Tells the shim when a guarded body runs, for the calls that do not come through ctypes."""

    def __init__(self, body: Any, scope: int) -> None:
        self._body, self._scope = body, scope

    def _step(self, method: Callable[..., Any], *arguments: Any) -> Any:
        lib.cs_scope_pause(self._scope, False)
        yielded = method(*arguments)
        lib.cs_scope_pause(self._scope, True)  # not when it ends, since its guard ends next
        return yielded

    def send(self, value: Any) -> Any:
        return self._step(self._body.send, value)

    def throw(self, *error: Any) -> Any:
        return self._step(self._body.throw, *error)

    def close(self) -> None:
        self._step(self._body.close)

    def __await__(self) -> "_Steps":
        return self


def guard(**settings: Unpack[Settings]) -> Guard:
    """Check the process's CUDA calls, on every thread, while the block or function runs.

    Errors are raised as CheckError when the block ends. Until then, or until `expect` takes its
    finding, a refused call makes the next wait or download fail.
    `with guard() as report` gives the Report.
    """
    return Guard(validate(settings))
