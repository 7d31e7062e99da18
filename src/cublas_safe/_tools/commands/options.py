"""The command-line and pyproject.toml forms of the settings, for run and audit."""

import argparse
import contextlib
import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from ..._guard.settings import LISTS, METAVARS, OPTIONS, from_pyproject


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def declare(parser: argparse.ArgumentParser, names: Iterable[str]) -> None:
    for name in names:
        flag, option = flag_of(name), OPTIONS[name]
        if option.kind == "flag":
            parser.add_argument(flag, action=argparse.BooleanOptionalAction, help=option.help)
        else:
            parser.add_argument(
                flag,
                action="append" if option.kind in LISTS else "store",
                type=float if option.kind == "seconds" else str,
                metavar=METAVARS[option.kind],
                help=option.help,
            )


def configured(target: str, names: Collection[str] = OPTIONS) -> dict[str, Any]:
    """The working directory's settings, or else those of the target file's own project."""
    starts = []
    with contextlib.suppress(FileNotFoundError):  # the working directory was removed
        starts.append(Path.cwd())
    if os.path.exists(target):
        starts.append(Path(os.path.abspath(target)))
    return next(filter(None, (from_pyproject(start, names) for start in starts)), {})
