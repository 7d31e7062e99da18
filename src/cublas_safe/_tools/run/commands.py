"""Finds the Pythons that a command will start: itself, by a #! line, or through env or a shell."""

import itertools
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence

from .environment import is_python, python_gaps

_SHELLS = ("sh", "bash", "dash", "ksh", "zsh")
_LAUNCHERS = ("nice", "nohup", "numactl", "setsid", "stdbuf", "taskset", "time", "timeout")
_BEFORE_A_COMMAND = ("!", "{", "do", "elif", "else", "exec", "export", "if", "then", "time")
_PUNCTUATION = "();<>|&\n"
_ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.DOTALL)
_LONGEST_FIRST_LINE = 256


def first_program(paths: Iterable[str], cwd: str) -> str | None:
    """The first of these that can be executed."""
    found = (os.path.join(cwd, path) for path in paths)
    return next((x for x in found if os.path.isfile(x) and os.access(x, os.X_OK)), None)


def find_program(name: str, environment: Mapping[str, str], cwd: str) -> str | None:
    folders = [""] if os.sep in name else os.get_exec_path(environment)
    return first_program((os.path.join(folder, name) for folder in folders), cwd)


def program_gaps(
    program: str | None, words: Sequence[str], environment: Mapping[str, str], cwd: str
) -> Iterator[str]:
    """A coverage gap for each Python that this program is seen to start without the guard."""
    if program is None:
        return
    name, arguments = os.path.basename(program), words[1:]
    if is_python(program) or is_python(os.path.realpath(program)):
        yield from python_gaps(words, environment, cwd)
    elif name == "env":
        yield from _env_gaps(arguments, dict(environment), cwd)
    elif name in _SHELLS:
        options = list(itertools.takewhile(lambda word: word.startswith("-"), arguments))
        if any(re.fullmatch(r"-\w*c\w*", option) for option in options):
            yield from shell_gaps("".join(arguments[len(options) :][:1]), environment, cwd)
    elif name in _LAUNCHERS:
        command = itertools.dropwhile(lambda x: not find_program(x, environment, cwd), arguments)
        yield from _command_gaps(list(command), environment, cwd)
    elif interpreter := _interpreter_of(program):
        yield from _command_gaps([*interpreter, program, *arguments], environment, cwd)


def _command_gaps(words: Sequence[str], environment: Mapping[str, str], cwd: str) -> Iterator[str]:
    if words:
        yield from program_gaps(find_program(words[0], environment, cwd), words, environment, cwd)


def _interpreter_of(script: str) -> list[str]:
    with open(script, "rb") as file:
        line = file.readline(_LONGEST_FIRST_LINE)
    return os.fsdecode(line[2:]).split() if line.startswith(b"#!") else []


def _env_gaps(arguments: Sequence[str], environment: dict[str, str], cwd: str) -> Iterator[str]:
    words = iter(arguments)
    for word in words:
        if word in ("-", "-i", "--ignore-environment"):
            environment.clear()
        elif unset := re.fullmatch(r"(?:-u|--unset=?)(.*)", word):
            environment.pop(unset[1] or next(words, ""), None)
        elif not word.startswith("-") and not _assign(word, environment):
            yield from _command_gaps([word, *words], environment, cwd)


def _assign(word: str, environment: dict[str, str]) -> bool:
    """A value such as src:$PYTHONPATH keeps what the guard needs, so it counts as no change."""
    assignment = _ASSIGNMENT.fullmatch(word)
    if assignment and not re.search(rf"\$\{{?{assignment[1]}\b", assignment[2]):
        environment[assignment[1]] = assignment[2]
    return bool(assignment)


def shell_gaps(script: str, environment: Mapping[str, str], cwd: str) -> Iterator[str]:
    """Reads plain commands only. What a variable or another script hides is not seen here."""
    environment = dict(environment)
    for words in _simple_commands(script):
        own = dict(environment)
        while words and (words[0] in _BEFORE_A_COMMAND or _assign(words[0], own)):
            del words[0]
        if not words:
            environment = own
        elif words[0] == "unset":
            environment = {name: x for name, x in environment.items() if name not in words}
        else:
            yield from _command_gaps(words, own, cwd)


def _simple_commands(script: str) -> Iterator[list[str]]:
    tokens = shlex.shlex(script, posix=True, punctuation_chars=_PUNCTUATION)
    tokens.whitespace, tokens.whitespace_split = " \t", True
    words: list[str] = []
    for token in tokens:
        if not token or token.strip(_PUNCTUATION):
            words.append(token)
        elif token == "<<":  # the lines that follow are text, not commands
            break
        elif "<" in token or ">" in token:
            next(tokens, None)  # the file of a redirection
        else:
            yield words
            words = []
    yield words
