"""Parses the command line. Only here do exceptions become exit statuses."""

import argparse
import os
import sys
from collections.abc import Sequence

from ... import __version__
from ..._native import simulator
from ..._report.errors import CheckError, CudaError, UsageError
from ..._report.text import printable
from . import audit, demo, doctor, explain, rules, run

_COMMANDS = {
    "demo": demo,
    "run": run,
    "audit": audit,
    "explain": explain,
    "doctor": doctor,
    "rules": rules,
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cublas-safe",
        description="A validation layer for cuBLAS and other CUDA calls made from Python.",
        epilog="Exit status: 0 clean or warnings only, 1 errors, 2 misuse.",
    )
    parser.add_argument("--version", action="version", version=f"cublas-safe {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        summary = (module.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        module.add_arguments(command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    try:
        simulator.asked()  # refuses a bad value
        return int(_COMMANDS[arguments.command].execute(arguments))
    except UsageError as error:
        print(f"cublas-safe: {printable(str(error))}", file=sys.stderr)
        return 2
    except (CheckError, CudaError) as error:
        print("cublas-safe:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        return 1
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:  # such as a limit on open files, or a full disk
        print(f"cublas-safe: {arguments.command} failed: {printable(str(error))}", file=sys.stderr)
        return 1
