"""The plugin beside pytest's other features, none of which may hide a finding or repeat one."""

import json

import pytest
from support import run

pytestmark = pytest.mark.simulator


def test_unittest_outcomes_do_not_displace_a_finding(suite):
    result = suite(
        """
        import unittest
        class Case(unittest.TestCase):
            def test_fails(self):
                bad()
                self.fail("the answer is wrong")
            def test_passes(self): good()
            def test_raises(self): cs.require_device(HOST)
            def test_skips(self):
                bad()
                self.skipTest("no reason")
        """
    )
    result.assert_outcomes(passed=1, failed=3)
    result.stdout.fnmatch_lines(
        [
            "*A is host memory*",
            "*the answer is wrong",
            "    seen 2 times in 2 tests*",
            "*failed: 2 errors;*",
        ]
    )


def test_doctests_are_guarded_and_xfail_is_accounted_for(suite):
    result = suite(
        """
        def documented():
            '''
            >>> bad()
            '''
        @pytest.mark.xfail
        def test_known(): bad()
        """,
        "--doctest-modules",
    )
    result.assert_outcomes(failed=1, xfailed=1)
    result.stdout.fnmatch_lines(["xfail excused 1 error", "*failed: 1 error;*"])


@pytest.mark.skipif(not hasattr(pytest, "Subtests"), reason="needs pytest 9")
def test_subtests_are_counted_and_end_no_phase(suite):
    result = suite(
        """
        def test_raises(subtests):
            with subtests.test():
                cs.require_device(HOST)
        def test_crashes(subtests):
            with subtests.test():
                pass
            segfault()
        """,
        "--cublas-safe-isolate",
    )
    result.stdout.fnmatch_lines_random(["*failed: 1 error;*", "FAILED*test_crashes*"])


@pytest.mark.parametrize("workers", ["0", "1"])
def test_an_error_outside_any_test_fails_the_run(suite, pytester, workers):
    pytester.makeconftest(
        "from plugin_support import *\ndef pytest_collection_modifyitems(): bad()"
    )
    result = suite("def test_it(): pass", "-n", workers)
    assert result.ret == 1
    result.stdout.fnmatch_lines(["error outside any test: ?host-pointer?*", "*failed: 1 error;*"])


def test_ending_the_run_from_a_test_hides_nothing(suite):
    result = suite("def test_it(): bad(); pytest.exit('enough', 0)")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["error in test_it.py::test_it: ?host-pointer?*"])


def test_warnings_can_be_made_errors_everywhere(suite, pytester):
    pytester.makepyfile(test_import="import plugin_support; plugin_support.small_ld()")
    result = suite(
        """
        def test_warned(): small_ld()
        def test_leak(): [Binding() for _ in range(3)]
        """,
        *("-Werror", "--cublas-safe-warn-only", "--continue-on-collection-errors"),
    )
    result.assert_outcomes(passed=2, errors=2)
    result.stdout.fnmatch_lines(
        [
            "*ERROR collecting test_import.py*",
            "*ERROR at teardown of test_warned*",
            "error in test_it.py::test_leak: ?leak?*",
        ]
    )


def test_a_marker_writes_the_report_of_its_own_test(suite, pytester):
    source = """
        def test_other(): good()
        @pytest.mark.cublas_safe(json="one.json")
        def test_it(): bad()
    """
    suite(source).assert_outcomes(passed=1, failed=1)
    report = json.loads((pytester.path / "one.json").read_text())
    assert (report["errors"], report["checked"]) == (1, {"cublasSgemm_v2": 1})


@pytest.mark.parametrize("where", ["test", "conftest"])
def test_the_exit_report_gets_past_the_capture(suite, pytester, where):
    if where == "conftest":
        pytester.makeconftest("from plugin_support import *\nbad(); segfault()")
    result = suite("def test_it(): bad(); segfault()")
    result.stderr.fnmatch_lines(["cublas_safe: error: ?host-pointer? cublasSgemm_v2: A*"])


def test_runs_in_one_process_keep_their_findings_apart(suite):
    result = suite(
        """
        def test_it(pytester):
            pytester.makepyfile(test_inner="import plugin_support as s\\ndef test(): s.bad()")
            for _ in range(2):
                inner = pytester.runpytest("-pcublas_safe._pytest.plugin", "--cublas-safe")
                inner.assert_outcomes(failed=1)
                inner.stdout.fnmatch_lines(["*failed: 1 error; checked 1 call *"])
        """,
        "-ppytester",
    )
    assert result.ret == 0


def test_pytest_does_not_warn_that_the_package_was_imported_before_it(suite, pytester):
    """As it is under `cublas-safe run`. Pytest asks this for every installed plugin."""
    pytester.makeconftest("import pytest; pytest.register_assert_rewrite('cublas_safe')")
    suite("def test_it(): pass", "-Werror").assert_outcomes(passed=1)


CHILD = """
    import subprocess, sys
    COMMAND = [sys.executable, "-c", "import cublas_safe, plugin_support; plugin_support.bad()"]
    def test_it():
        good()
        {}
"""


@pytest.mark.parametrize(
    "body",
    ["subprocess.run(['true'])", "global kept; kept = subprocess.Popen(['true'])", "pass"],
    ids=["ended", "left", "none"],
)
def test_a_tests_child_processes_are_a_gap(suite, body):
    result = suite(CHILD.format(body))
    assert result.ret == 0
    assert ("gap: a test had child processes" in str(result.stdout)) == (body != "pass")


def test_under_run_the_children_are_checked_and_are_no_gap(suite, pytester):
    suite(CHILD.format("subprocess.run(COMMAND)"), "--collect-only")
    words = ("--simulate", "-m", "pytest", "-pcublas_safe._pytest.plugin", "--cublas-safe")
    done = run("-m", "cublas_safe", "run", *words, cwd=pytester.path, status=1)
    assert "A is host memory" in done.stderr
    assert "1 passed" in done.stdout
    assert "child processes" not in done.stdout


@pytest.mark.parametrize("calls", [True, False])
def test_under_run_a_childs_calls_meet_the_projects_requirement(suite, pytester, calls):
    code = "import plugin_support" + "; plugin_support.good()" * calls
    body = f"subprocess.run([sys.executable, '-c', {code!r}], check=True)"
    suite(f"import subprocess, sys\ndef test_it(): {body}", "--collect-only")
    pytester.makepyprojecttoml(
        "[tool.cublas-safe]\nrequire-calls = true\nrequire-calls-from = ['ctypes']"
    )
    words = ("--simulate", "-m", "pytest", "-pcublas_safe._pytest.plugin", "--cublas-safe")
    done = run("-m", "cublas_safe", "run", *words, cwd=pytester.path, status=0 if calls else 1)
    assert "1 passed" in done.stdout
    assert ("no data pointer was checked" in done.stderr) != calls


def test_the_summary_and_the_json_say_that_it_was_the_simulator(suite, pytester):
    for simulate in (True, False):
        result = suite("def test_it(): pass", "--cublas-safe-json=out.json", simulate=simulate)
        assert (", on the simulator" in str(result.stdout)) == simulate
        assert json.loads((pytester.path / "out.json").read_text())["simulated"] is simulate


def test_a_simulator_that_only_the_worker_or_the_program_chose_is_named_too(suite, pytester):
    choose = "import os, cublas_safe as cs; os.environ['CUBLAS_SAFE_SIMULATE'] = '1'; cs.sgemm"
    suite(f"{choose}\ndef test_it(): pass", "--cublas-safe-json=a.json", "-n1", simulate=False)
    run("-m", "cublas_safe", "run", "--json=b.json", "-c", choose, cwd=pytester.path)
    for name in ("a.json", "b.json"):
        assert json.loads((pytester.path / name).read_text())["simulated"] is True


def test_a_child_from_before_pytest_is_no_gap(suite, pytester):
    suite("def test_it(): good()", "--collect-only")
    words = ["-pcublas_safe._pytest.plugin", "--cublas-safe-simulate"]
    code = f"import subprocess, pytest; kept = subprocess.Popen('true'); pytest.main({words})"
    text = run("-c", code, cwd=pytester.path).stdout
    assert "1 passed" in text
    assert "child processes" not in text
