"""Prints the findings of a process that ends before it has raised them.

Such a process can run no more Python. So the shim starts a new one on `main`, and waits for it.
"""

import contextlib
import json
import os
import signal
import sys
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

from .._native import ffi, lib
from .._report import front_end
from .._report.causes import causes_of
from .._report.evidence import Evidence, finding_from_json
from .._report.finding import Finding, headline
from .._report.messages import gaps
from .._report.records import findings_of
from .._report.report import Report, try_write_json
from .._report.text import PACKAGE, printable

_MOST_SECONDS = 15
_reports: dict[str, bool] = {}
"""The JSON files that are yet to be written, and whether each holds a draft."""


def install() -> None:
    lib.cs_exit_report_to(2)
    # In a frozen or embedding program, the executable is no interpreter.
    if os.path.basename(sys.executable or "").startswith("python"):
        folder = str(Path(PACKAGE).parent)
        code = f"import sys; sys.path.insert(0, {folder!a}); from {__name__} import main; main()"
        lib.cs_exit_report_by(os.fsencode(sys.executable), code.encode())


def expect_json(path: str, has_draft: bool = False) -> None:
    _reports[path] = has_draft
    lib.cs_exit_report_note(json.dumps([*_reports.items()]).encode())


def forget_json(path: str) -> None:
    _reports.pop(path, None)
    lib.cs_exit_report_note(json.dumps([*_reports.items()]).encode())


def name_test(name: str) -> None:
    """Record the running test's name, in a process whose end would also end the run."""
    room = lib.cs_current_ledger().test
    text = name.encode(errors="backslashreplace")[: len(room) - 1] + b"\0"
    room[0 : len(text)] = text


def hold(scope: int, finding: Finding) -> None:
    """For an error that has left the shim's ledger, and has not been raised."""
    summary = headline(finding).encode(errors="backslashreplace")
    lib.cs_keep_error(scope, summary + b"\n" + json.dumps(asdict(finding)).encode())


def _findings(descriptor: int, held: list[str]) -> Iterator[Finding]:
    yield from (finding_from_json(json.loads(x.partition("\n")[2])) for x in held)
    with open(descriptor, "rb") as file:
        file.seek(0)
        while record := file.read(ffi.sizeof("cs_record")):
            yield from findings_of(ffi.from_buffer("cs_record *", record))


def _write(path: str, has_draft: bool, evidence: Evidence) -> list[str]:
    total, draft = Evidence(), {}
    with contextlib.suppress(OSError, ValueError):
        if has_draft:
            total.absorb(draft := json.loads(Path(path).read_bytes()))
    total.absorb(Report(evidence).to_json())
    return try_write_json(path, {**draft, **Report(total).to_json()})


def main() -> None:
    signal.alarm(_MOST_SECONDS)
    records, destination, test, reports, *held = sys.argv[1:]
    evidence, front_end.current = Evidence(), "pytest" if test else "python"
    evidence.add(replace(f, test=test or None) for f in _findings(int(records), held))
    evidence.note(ending := gaps.ENDED_IN_TEST.format(test) if test else gaps.CUT_SHORT)
    lines = [cause.in_full() for cause in causes_of(evidence)]
    lines += [printable(ending)] if test or not lines else []
    for path, has_draft in json.loads(reports):
        lines += _write(path, has_draft, evidence)
    with open(int(destination), "w", errors="backslashreplace") as file:
        file.write("\n" * bool(test) + "".join(f"cublas_safe: {line}\n" for line in lines))
