"""Writes findings as the workflow commands from which GitHub Actions makes annotations."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from .baseline_entries import INSTALLED
from .finding import Finding
from .text import file_and_line, printable

# What the runner undoes, in src/Runner.Common/ActionCommand.cs of actions/runner.
_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotation_lines(
    settings: Mapping[str, Any], findings: Iterable[Finding], failures: Iterable[str]
) -> list[str]:
    """Each must be printed at the start of a line. Errors come first, and each place only once."""
    if settings.get("output_format") != "github":
        return []
    commands: dict[object, str] = {
        failure: _command("error", {"title": "cublas-safe"}, printable(failure))
        for failure in failures
    }
    for finding in sorted(findings, key=lambda finding: finding.severity != "error"):
        properties = {**_position(finding), "title": f"cublas-safe: {finding.rule}"}
        fault = (finding.routine, finding.argument, finding.also, finding.caller)
        command = _command(finding.severity, properties, str(finding))
        commands.setdefault((*properties.values(), *fault), command)
    return list(commands.values())


def _command(name: str, properties: Mapping[str, str], message: str) -> str:
    pairs = ",".join(f"{key}={text.translate(_IN_PROPERTY)}" for key, text in properties.items())
    return f"::{name} {printable(pairs)}::{message.translate(_IN_MESSAGE)}"


def _position(finding: Finding) -> dict[str, str]:
    """The innermost line in the checkout, since GitHub can show no other file."""
    places = (*finding.lines, finding.source, finding.location, *finding.stack)
    for file, line in map(file_and_line, places):
        if line and os.path.isabs(file) and not INSTALLED.match(file):
            path = Path(os.path.realpath(file))
            checkout = os.path.realpath(os.environ.get("GITHUB_WORKSPACE") or os.curdir)
            if path.is_relative_to(checkout):
                return {"file": str(path.relative_to(checkout)), "line": line}
    return {}
