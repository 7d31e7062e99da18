"""Guards each cell of IPython or Jupyter, and fails the one in which something was found."""

import ast
import linecache
import os
import re
import sys
from pathlib import Path
from types import TracebackType
from typing import Any

from .._guard import hooks
from .._guard.pools import use_exact_allocators
from .._guard.scope import Scope
from .._guard.settings import OPTIONS, for_each_test, from_pyproject
from .._native import lib, simulator
from .._native.loader import advice_for_no_gpu
from .._report import front_end, text
from .._report.causes import cause_of, causes_of
from .._report.colour import Paint, coloured, paint_for
from .._report.errors import CheckError
from .._report.finding import Finding, headline
from .._report.rules import DEAD_CONTEXT_RULES
from .._report.summary import Summary
from .run.process import add_to_run, say

_SETTINGS = [name for name, x in OPTIONS.items() if x.inherited or name in ("simulate", "exact")]
_loaded: dict[int, "Notebook"] = {}


def _hide_our_frames(error: BaseException | None, seen: set[int]) -> None:
    if error is None or id(error) in seen:
        return
    seen.add(id(error))
    kept, traceback = [], error.__traceback__
    while traceback:
        kept += [traceback] * (not traceback.tb_frame.f_code.co_filename.startswith(text.PACKAGE))
        traceback = traceback.tb_next
    for x in reversed(kept):
        traceback = TracebackType(traceback, x.tb_frame, x.tb_lasti, x.tb_lineno)
    BaseException.with_traceback(error, traceback)
    _hide_our_frames(error.__cause__, seen)
    _hide_our_frames(error.__context__, seen)


class Notebook:
    """One guard stays open throughout, since threads and streams work on between cells."""

    def __init__(self, shell: Any) -> None:
        settings = from_pyproject(Path.cwd(), _SETTINGS)
        if settings.get("exact"):
            use_exact_allocators()
        if simulator.asked() if os.getenv(simulator.VARIABLE) else settings.get("simulate"):
            simulator.load()
        self._shell, self._show_traceback = shell, shell.showtraceback
        self._scope = Scope(for_each_test(settings), lib.CS_WHOLE_PROCESS)
        self._scope.policy.native.flags |= lib.CS_RAISES
        self._given: set[str] = set()
        self._said: set[str] = set()
        self._shown: dict[object, Finding] = {}
        self._is_dead, self._depth = False, 0
        self._before = front_end.current, text.name_cell
        front_end.current, text.name_cell = "notebook", self._name_cell
        self._scope.open()
        shell.showtraceback = self._show_failure
        shell.ast_transformers.append(self)
        shell.events.register("pre_execute", self._begin_cell)
        shell.events.register("post_execute", self._end_cell)

    def close(self) -> None:
        self._shell.events.unregister("pre_execute", self._begin_cell)
        self._shell.events.unregister("post_execute", self._end_cell)
        self._shell.ast_transformers.remove(self)
        self._shell.showtraceback = self._show_traceback
        self._scope.close()
        self._show(self._take(None))
        front_end.current, text.name_cell = self._before

    def _name_cell(self, file: str) -> str | None:
        return " ".join(self._shell.compile.format_code_name(file) or ()) or None

    def visit(self, cell: ast.AST) -> ast.AST:
        """IPython calls this before a cell runs. The shim cannot find its comments in any file.

        IPython keeps no source of the code under %%time or %%timeit, so comments there go unread.
        """
        for file in linecache.cache.keys() - self._given:
            self._given.add(file)
            source = "".join(linecache.getlines(file)) if self._name_cell(file) else ""
            if "cublas-safe:" in source.lower():
                lib.cs_give_source(os.fsencode(file), source.encode(errors="replace"))
        return cell

    @property
    def _paint(self) -> Paint:
        """A notebook shows colours, though its kernel's output is no terminal."""
        in_kernel = hasattr(self._shell, "kernel") and not os.getenv("NO_COLOR")
        return coloured if in_kernel else paint_for(sys.stdout)

    def _take(self, failure: BaseException | None) -> list[Finding]:
        scope = self._scope
        if failure is None:
            scope.look_for_failed_start()
        scope.adopt_from_paused()
        scope.look_for_fault(wait=False)
        scope.reconcile(failure)
        found = scope.take("error") + scope.take("warning")
        scope.evidence.failed_calls.clear()
        if self._is_dead:  # every later cell would report it again
            found = [finding for finding in found if finding.rule not in DEAD_CONTEXT_RULES]
        self._is_dead |= any(finding.rule in DEAD_CONTEXT_RULES for finding in found)
        add_to_run(found)
        return found

    def _new_causes(self, findings: list[Finding]) -> list[str]:
        """Those that this cell has not shown yet, in words."""
        new = [x for x in causes_of(findings) if cause_of(x.first) not in self._shown]
        self._shown |= {cause_of(x.first): x.first for x in new}
        return [cause.in_full(self._paint) for cause in new]

    def _show(self, findings: list[Finding]) -> None:
        for words in self._new_causes(findings):
            say(words)

    def _raise(self, error: CheckError, findings: list[Finding]) -> None:
        """Its lines say where it came from, so it needs no traceback."""
        lines = self._new_causes(findings) or [f"CheckError: {headline(error.finding)}"]
        vars(error)["_render_traceback_"] = lambda: lines
        try:
            self._show_traceback((type(error), error, error.__traceback__))
        finally:
            del vars(error)["_render_traceback_"]

    def _show_failure(self, failure: Any = None, *arguments: Any, **named: Any) -> None:
        """Takes the place of the shell's showtraceback, so that a finding precedes its effect."""
        if (error := failure[1] if failure else sys.exception()) is None:
            self._show_traceback(failure, *arguments, **named)  # as for %tb
            return
        _hide_our_frames(error, set())
        found = self._take(error)
        if isinstance(error, CheckError):
            add_to_run([] if error.is_in_report else error.findings)
            self._raise(error, found if error.is_in_report and found else [*found, *error.findings])
            error = error.__cause__  # what the program raised inside a guard of its own
        else:
            self._show(found)
            if isinstance(earlier := error.__cause__ or error.__context__, CheckError):
                earlier._is_shown = earlier.is_in_report
            if isinstance(error, OSError | ImportError) and "libcu" in str(error):
                self._say(*advice_for_no_gpu())
        if error:
            self._show_traceback((type(error), error, error.__traceback__), *arguments, **named)

    def _begin_cell(self) -> None:
        self._depth += 1

    def _end_cell(self) -> None:
        """A magic such as %%capture runs one cell inside another, and only the outer can fail."""
        self._depth = max(self._depth - 1, 0)
        if self._depth:
            return
        result = self._shell.last_execution_result
        found = self._take(result and result.error_in_exec)
        # A magic such as %run shows an exception, and then goes on.
        errors = [x for x in (*found, *self._shown.values()) if x.severity == "error"]
        if result and result.success and errors:
            result.error_in_exec = error = CheckError(errors, is_in_report=True)
            self._shell.last_execution_succeeded = False
            self._raise(error, found)
        else:
            self._show(found)
        self._shown = {}
        evidence = self._scope.evidence
        gaps = [*evidence.gaps, *hooks.allocator_gaps(evidence)]
        missed = Summary(evidence, gaps, simulator.active()).not_checked()
        self._say(*(f"not checked: {words.removeprefix('gap: ')}" for words in missed))

    def _say(self, *sentences: str) -> None:
        """Each is said once, and not again when its counts have risen."""
        for words in sentences:
            if (key := re.sub(r"\d[\d,]*|(?<=launch)es", "", words)) not in self._said:
                self._said.add(key)
                say(words)


def load(shell: Any) -> None:
    if id(shell) not in _loaded:
        _loaded[id(shell)] = Notebook(shell)
        print(f"cublas-safe: checking each cell{', on the simulator' * simulator.active()}")


def unload(shell: Any) -> None:
    if notebook := _loaded.pop(id(shell), None):
        notebook.close()
