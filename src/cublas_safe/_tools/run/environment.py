"""How the guard gets into a Python process, and what keeps it out."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence

from ..._report.messages import gaps

VARIABLE = "CUBLAS_SAFE_RUN"
_STARTUP = os.path.join("cublas_safe", "_tools", "run", "startup")
_PYTHON = re.compile(r"(python|pypy)[\d.]*[dmt]*")
# Options with no value, and then perhaps one that takes the rest of the word or the next word.
_OPTIONS = re.compile(r"-([^cmWX]*)([cmWX]?)(.*)", re.DOTALL)


def guarding_environment(run_file: str) -> dict[str, str]:
    paths = [os.path.join(os.path.dirname(__file__), "startup"), os.environ.get("PYTHONPATH")]
    return {**os.environ, VARIABLE: run_file, "PYTHONPATH": os.pathsep.join(filter(None, paths))}


def parse_environment(entries: Sequence[bytes]) -> dict[str, str]:
    return {name: value for name, _, value in (os.fsdecode(x).partition("=") for x in entries)}


def is_python(program: str) -> bool:
    return bool(_PYTHON.fullmatch(os.path.basename(program)))


def python_gaps(words: Sequence[str], environment: Mapping[str, str], cwd: str) -> Iterator[str]:
    """The coverage gap, if a Python with this command line will run without the guard."""
    letters, program = _read_options(iter(words[1:]))
    if set(letters) & set("Vh?"):  # it only prints its version or its help
        return
    option = next((letter for letter in letters if letter in "IES"), None)
    if reason := gaps.CHILD_OPTION.format(option) if option else _obstacle(environment, cwd):
        yield gaps.UNGUARDED_CHILD.format(program, reason)


def _read_options(words: Iterator[str]) -> tuple[str, str]:
    """The letters of the interpreter's own options, and what it runs."""
    letters = ""
    for word in words:
        if word == "--":
            return letters, next(words, "-")
        if word == "--check-hash-based-pycs":
            next(words, None)
        elif word.startswith("--"):
            letters += "h"  # the other long options are --version and the kinds of --help
        elif word != "-" and (options := _OPTIONS.fullmatch(word)):
            letters += options[1]
            value = options[2] and (options[3] or next(words, ""))
            if options[2] in ("c", "m"):
                return letters, "-c" if options[2] == "c" else f"-m {value}"
        else:
            return letters, os.path.basename(word)
    return letters, "-"


def _obstacle(environment: Mapping[str, str], cwd: str) -> str | None:
    if not environment.get(VARIABLE):
        return gaps.CHILD_LACKS_VARIABLE.format(VARIABLE)
    for folder in environment.get("PYTHONPATH", "").split(os.pathsep):
        if os.path.normpath(folder).endswith(_STARTUP):
            return None
        module = os.path.join(cwd, folder, "sitecustomize")
        if folder and any(os.path.isfile(module + end) for end in (".py", "/__init__.py")):
            return gaps.CHILD_HAS_SITECUSTOMIZE.format(folder)
    return gaps.CHILD_LACKS_PATH
