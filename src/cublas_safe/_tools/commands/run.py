"""Run a Python program with its calls to CUDA and cuBLAS checked."""

import argparse
import os
import re
import resource
import signal
from collections.abc import Sequence

from ..._guard.settings import OPTIONS, combine, validate
from ..._native import simulator
from ..._report import front_end
from .options import configured, declare, flag_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] (SCRIPT | COMMAND | -m MODULE | -c CODE) [arguments ...]"
    declare(parser, OPTIONS)
    parser.add_argument("-m", metavar="MODULE", help="run a module, as python -m does")
    parser.add_argument("-c", metavar="CODE", help="run code, as python -c does")
    parse = parser.parse_known_args

    # Left to itself, argparse would take "--" and our own options out of the program's words.
    def parse_our_options(words: Sequence[str], namespace: None) -> object:
        start = _start_of_program(words)
        return parse(words[:start], argparse.Namespace(program=list(words[start:])))

    parser.parse_known_args = parse_our_options  # type: ignore[method-assign, assignment]


def _start_of_program(words: Sequence[str]) -> int:
    with_value = {flag_of(name) for name, option in OPTIONS.items() if option.kind != "flag"}
    at = 0
    while at < len(words) and re.match(r"--.|-[^-mc]", words[at]):
        at += 2 if words[at] in with_value else 1
    return at


def execute(arguments: argparse.Namespace) -> int:
    from ..run.programs import python_arguments
    from ..run.supervisor import supervise

    front_end.current = "run"
    program = python_arguments(arguments.program)
    given = validate({name: getattr(arguments, name) for name in OPTIONS}, at_start=True)
    table = configured(program[0] if program[0] in arguments.program else "")
    if os.environ.get(simulator.VARIABLE):
        table.pop("simulate", None)
    status = supervise(program, combine(table, given))
    if status < 0:  # end as the program did, but leave its core file alone
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
        return 128 - status  # the signal is blocked, or this is a container's first process
    return status
