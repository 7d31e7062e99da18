"""Find the root causes in a compute-sanitizer log or a Python traceback."""

import argparse
import contextlib
import io
import json
import os
import sys
from typing import Any

from ..._report.errors import UsageError
from ..._report.report import write_json
from .progress import ReaderWithProgress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="the log; - or none reads stdin")
    parser.add_argument(
        "--json", metavar="FILE", help="write the report to this file; - prints it, and no text"
    )


def _source(path: str | None) -> str | int:
    """The file's name, or the descriptor of standard input."""
    return 0 if path is None or path == "-" else path


def _refuse_to_overwrite(log: str | None, report: str) -> None:
    """`explain --json run.log`, with the report's name left out, must not destroy the log."""
    if report == "-" or not os.path.isfile(report):
        return
    if log is None and not report.endswith(".json"):
        raise UsageError(f"--json would overwrite {report!r}; to explain it, use --json - {report}")
    with contextlib.suppress(OSError):  # reading will say what is wrong with the log
        if os.path.samestat(os.stat(_source(log)), os.stat(report)):
            raise UsageError(f"--json would overwrite the log {report!r}")


def _explained(path: str | None) -> dict[str, Any]:
    from ..explain.explanation import explain

    if path is None and os.isatty(0):
        raise UsageError("explain needs a file, or a log on standard input; use - to paste one")
    source = _source(path)
    try:
        with ReaderWithProgress(io.FileIO(source, closefd=source != 0)) as stream:
            return explain(stream)
    except OSError as error:
        name = "standard input" if source == 0 else repr(path)
        raise UsageError(f"cannot read {name}: {error.strerror}") from None


def _show(text: str) -> None:
    """Escape what the terminal cannot encode. A closed pipe does not change the exit status."""
    encoding = getattr(sys.stdout, "encoding", None) or "ascii"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except OSError as error:
        # Python would otherwise try the unwritten text again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise UsageError(f"cannot write to standard output: {error.strerror}") from None


def execute(arguments: argparse.Namespace) -> int:
    from ..explain.explanation import as_text, has_errors

    if arguments.json is not None:
        _refuse_to_overwrite(arguments.file, arguments.json)
    explanation = _explained(arguments.file)
    _show(json.dumps(explanation, indent=2) if arguments.json == "-" else as_text(explanation))
    if arguments.json not in (None, "-"):
        try:
            write_json(arguments.json, explanation)
        except OSError as error:
            raise UsageError(f"cannot write {arguments.json!r}: {error.strerror}") from None
    return int(has_errors(explanation))
