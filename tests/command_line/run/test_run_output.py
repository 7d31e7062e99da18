"""What a run prints, and its JSON report."""

import json

import pytest
from run_support import REFUSAL, RUN, guarded, report, start, write
from support import run, totals


def test_a_finding_is_shown_while_the_program_still_runs():
    with start("lib.good()\nwith caught: lib.bad()\ninput()") as process:
        shown = [process.stderr.readline() for _ in range(3)]
        assert process.poll() is None
        process.stdin.write("\n")
        process.stdin.close()
        rest = process.stderr.read()
    assert REFUSAL in shown[0]
    assert shown[2] == "  called from bad() in libmine.so, from script.py:3\n"
    assert REFUSAL not in rest
    assert totals(rest) == (1, 0, 2)


def test_repeats_are_shown_once_and_counted():
    errors = guarded("for _ in range(5000):\n    with caught: lib.bad()", status=1).stderr
    assert errors.count(REFUSAL) == 1
    assert "from script.py:3\n    seen 5,000 times\n" in errors


def test_json_can_go_to_standard_output():
    code = "os.wait() if os.fork() else lib.bad()"
    fields = json.loads(guarded(code, "--json", "/dev/stdout", status=1).stdout)
    assert (fields["version"], fields["errors"], fields["children"]) == (1, 1, [])


def test_json_is_written_where_it_was_asked_for_though_the_program_moves():
    guarded("os.mkdir('away'); os.chdir('away'); lib.good()", "--json", "report.json")
    assert report()["checked"] == {"cublasSgemm_v2": 1}


def test_a_report_that_cannot_be_written_fails_the_run(tmp_path):
    (tmp_path / "out").mkdir()
    errors = guarded("os.rmdir('out')", "--json", "out/report.json", status=1).stderr
    assert "error: the report could not be written" in errors


def test_control_characters_in_paths_are_escaped(tmp_path, library):
    name = "é \x1b[2J\n\udcff"
    copy = tmp_path / f"lib{name}.so"
    copy.write_bytes(library.read_bytes())
    script = write("lib.bad()", f"{name}.py")
    errors = run(*RUN, "--json", "report.json", script, status=1, LIBRARY=str(copy)).stderr
    assert r"in libé \x1b[2J\n\udcff.so, from é \x1b[2J\n\udcff.py:2" in errors
    assert report()["findings"][0]["location"] == f"{name}.py:2"


def test_the_summary_says_that_calls_were_refused():
    code = "for _ in range(3):\n    with caught: lib.bad()\nlib.short_lda()"
    assert (
        "cublas-safe: refused 4 calls; --warn-only lets such calls through\n"
        "cublas-safe: failed: 2 errors"
    ) in guarded(code, status=1).stderr


@pytest.mark.parametrize(
    ("code", "options"),
    [("lib.good()", []), ("lib.bad()", ["--warn-only"]), ("lib.bad()", ["--ignore=host-pointer"])],
)
def test_it_does_not_when_every_call_went_through(code, options):
    assert "refused" not in guarded(code, *options).stderr


def test_a_full_disk_under_the_report_does_not_hide_the_findings():
    errors = guarded("lib.bad()", "--json", "/dev/full", status=1).stderr
    assert REFUSAL in errors
    assert totals(errors)[:2] == (1, 0)
    assert "the report could not be written to /dev/full: No space left on device" in errors


def test_a_childs_report_that_cannot_be_written_does_not_stop_the_runs():
    code = "os.wait() if os.fork() else (os.mkdir(f'report.{os.getpid()}.json'), lib.bad())"
    assert "Is a directory" in guarded(code, "--json", "report.json", status=1).stderr
    assert report()["errors"] == 1


def test_nor_for_a_kernel_that_ran_and_faulted():
    code = "from launch_support import kernel, launch; launch(kernel(fault=700))"
    errors = guarded(code, status=1).stderr
    assert "error kernel-fault: " in errors and "failed: 1 error;" in errors
    assert "refused" not in errors
