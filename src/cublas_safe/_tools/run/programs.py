"""Finds the program that `run` is given, and notices if it belongs to another environment."""

import importlib.util
import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path

from ..._report.errors import UsageError
from .environment import is_python

# pip and uv start a script through sh if the path of its Python is long, or has a space.
_INTERPRETER = re.compile(rb"""#!(?:/bin/sh\n'''exec')? *["']?(.*python[\d.]*)""")
_INSTALL_THERE = "install cublas-safe in that one, and start it from there"


def python_arguments(words: list[str]) -> list[str]:
    rest = words[1:] if words[:1] == ["--"] else words
    if not rest or words in (["-m"], ["-c"]):
        raise UsageError("run needs a script, a command, -m MODULE or -c CODE")
    if words[0].startswith(("-m", "-c")):
        return words
    name = rest[0]
    if name.lower().endswith(".ipynb"):
        raise UsageError(f"{name} is a notebook; put `%load_ext cublas_safe` in its first cell")
    if is_python(name) and not os.path.isdir(name):
        raise UsageError(f"run takes the place of {name}; leave out `python`")
    is_bare_folder = os.path.isdir(name) and not any(Path(name).glob("__main__.*"))
    if name != "-" and (is_bare_folder or not os.path.exists(name)):
        if script := _console_script(name):
            return [script, *rest[1:]]
        if not is_bare_folder:
            raise UsageError(f"there is no Python script or command {name!r}{_advice(name)}")
    return ["--", *rest] if name.startswith("-") and name != "-" else rest


def _advice(name: str) -> str:
    if name.isidentifier() and importlib.util.find_spec(name):
        return f"; for the module, write -m {name}"
    return "".join(f"; {words}" for words in other_environment())


def _console_script(name: str) -> str | None:
    """This environment's comes first, whether or not it has been activated."""
    from importlib.metadata import entry_points  # slow to import

    folders = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    if not (script := shutil.which(name, path=folders)):
        return None
    with open(script, "rb") as file:
        if not (start := _INTERPRETER.match(file.read(4096))):
            return None
    python = Path(os.fsdecode(start[1]))
    is_ours = not python.exists() or python.parent.samefile(Path(sys.executable).parent)
    if not (is_ours or entry_points(group="console_scripts", name=name)):
        raise UsageError(
            f"{name} belongs to the environment {python.parent.parent}, but cublas-safe was "
            f"started from {sys.prefix}; {_INSTALL_THERE}"
        )
    return script


def other_environment() -> list[str]:
    """A sentence, if the program cannot import from the environment that it was meant for."""
    named = (os.environ.get("VIRTUAL_ENV"), ".venv", os.environ.get("CONDA_PREFIX"))
    meant = next((os.path.realpath(x) for x in named if x and os.path.isdir(x)), None)
    ours = f"programs run in cublas-safe's own environment, {sys.prefix}"
    if not meant:
        prefix = Path(sys.prefix)
        is_a_tools = prefix.parent.name.startswith("archive-v") or any(
            (prefix / x).exists() for x in ("uv-receipt.toml", "pipx_metadata.json")
        )
        return [f"{ours}, which uv or pipx has made; install it beside your packages"] * is_a_tools
    if any(Path(os.path.realpath(x)).is_relative_to(meant) for x in sys.path):
        return []
    return [f"{ours}, and not in {meant}; {_INSTALL_THERE}"]
