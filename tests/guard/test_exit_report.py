"""A finding reaches the user even if the process dies before Python can raise it."""

import json
import signal

import natives
import pytest
from support import run_code

STATUS = {"exit": 3, "abort": -signal.SIGABRT, "crash": -signal.SIGSEGV}
PRELUDE = """
        import faulthandler, os, resource, cublas_safe as cs, natives, support
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        square, library = natives.Square(), cs.wrap(natives.build("dying"))
"""


@pytest.mark.parametrize("end", STATUS)
def test_the_finding_is_told_once_and_the_process_ends_as_it_would_have(end):
    done = run_code(
        f"""{PRELUDE}
        library.square_or_{end}(*square.good)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # as pytest's capture does
        library.square_or_{end}(*square.bad)
        """,
        status=STATUS[end],
    )
    first, address, also, place, hint = done.stderr.splitlines()
    assert first.startswith("cublas_safe: error: [host-pointer] cublasSgemm_v2: A is host memory")
    assert "pageable host memory" in address and also == "  B has the same fault"
    assert place == f"  called from square_or_{end}() in libdying.so, from <string>:8"
    assert hint.startswith("  hint: ")


def test_where_no_python_can_be_started_each_fault_still_gets_a_line():
    code = f"""
        import sys; sys.executable = "/nowhere/python"{PRELUDE}
        library.square_or_exit(*square.bad)
    """
    assert run_code(code, status=STATUS["exit"]).stderr.splitlines() == [
        f"cublas_safe: [host-pointer] cublasSgemm_v2: {name}, called from {natives.build('dying')}"
        for name in "AB"
    ]


def test_a_guards_report_is_still_written_and_lacks_what_was_expected(tmp_path):
    code = f"""{PRELUDE}
        with cs.guard(json="report.json") as report:
            natives.load("square").square(None, *square.good[1:])
            report.expect("invalid-handle")
            natives.load("dying").square_or_exit(*square.bad)
    """
    assert "invalid-handle" not in run_code(code, status=STATUS["exit"], cwd=tmp_path).stderr
    report = json.loads((tmp_path / "report.json").read_text())
    assert [finding["rule"] for finding in report["findings"]] == ["host-pointer"]
    assert "the process ended while it was guarded" in report["gaps"][0]


def test_an_earlier_signal_handler_still_runs():
    code = f"""{PRELUDE}
        faulthandler.enable()
        library.square_or_crash(*square.bad)
    """
    done = run_code(code, status=STATUS["crash"])
    assert done.stderr.index("[host-pointer]") < done.stderr.index("Fatal Python error")


def test_a_finding_that_was_raised_is_not_told_again():
    code = f"""{PRELUDE}
        with support.refused("host-pointer"):
            cs.wrap(natives.build("square")).square(*square.bad)
        os.abort()
    """
    assert run_code(code, status=STATUS["abort"]).stderr == ""


def test_the_exit_report_outlasts_a_handler_that_was_removed_since_the_first_finding():
    code = f"""{PRELUDE}
        faulthandler.enable()
        with support.refused("host-pointer"):
            cs.wrap(natives.build("square")).square(*square.bad)
        faulthandler.disable()
        library.square_or_abort(*square.bad)
    """
    assert "[host-pointer]" in run_code(code, status=STATUS["abort"]).stderr
