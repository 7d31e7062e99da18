"""Looks at each command that a guarded process starts, for Pythons that will escape the guard."""

import _posixsubprocess
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from .commands import find_program, first_program, program_gaps, shell_gaps
from .environment import parse_environment
from .observe import observe


def watch_children(note: Callable[[Iterator[str]], None]) -> None:
    """The observers' parameters have the names that the functions' own keywords have."""

    def starts(program: str | None, argv: Sequence[Any], env: Any, cwd: str = "") -> None:
        environment: Mapping[str, str] = os.environ
        if env is not None:
            environment = {os.fsdecode(name): os.fsdecode(env[name]) for name in env}
        note(program_gaps(program, [os.fsdecode(word) for word in argv], environment, cwd))

    def by_path(path: Any, argv: Sequence[Any], env: Any = None, **_: object) -> None:
        starts(first_program([os.fsdecode(path)], ""), argv, env)

    def by_name(path: Any, argv: Sequence[Any], env: Any, **_: object) -> None:
        starts(find_program(os.fsdecode(path), os.environ, ""), argv, env)

    def fork_exec(
        argv: Sequence[Any], paths: Any, _close: bool, _keep: Any, cwd: Any, env: Any, *_: object
    ) -> None:
        """Both subprocess and multiprocessing come through here."""
        folder = os.fsdecode(cwd or "")
        environment = None if env is None else parse_environment(env)
        starts(first_program(map(os.fsdecode, paths), folder), argv, environment, folder)

    for function in (os.execv, os.execve, os.posix_spawn):
        observe(function, by_path)
    observe(os.posix_spawnp, by_name)
    observe(_posixsubprocess.fork_exec, fork_exec)
    observe(os.system, lambda command: note(shell_gaps(os.fsdecode(command), os.environ, "")))
