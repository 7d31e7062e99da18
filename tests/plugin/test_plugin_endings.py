"""Many libraries end the process when a call fails. What the test found must still get out."""

import json
import signal

import pytest
from support import run

SOURCE = """
import ctypes, os
def test_before(): good()
def test_dies():
    bad()
    ctypes.CDLL(None).{}
def test_after(): good()
"""
ENDINGS = {"exit(1)": 1, "exit(0)": 1, "abort()": -signal.SIGABRT}


def assert_told(text, report):
    assert text.count("[host-pointer] cublasSgemm_v2: A is host memory") == 1
    assert "hint: " in text and "test_it.py::test_dies" in text
    assert "--cublas-safe-isolate" in text
    [finding] = json.loads(report.read_text())["findings"]
    assert (finding["rule"], finding["test"]) == ("host-pointer", "test_it.py::test_dies")


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_finding_its_test_and_the_report_get_out(suite, pytester, ending):
    result = suite(SOURCE.format(ending), "--cublas-safe", "--cublas-safe-json=report.json")
    assert result.ret == ENDINGS[ending]
    assert_told(f"{result.stdout}\n{result.stderr}", pytester.path / "report.json")


def test_they_do_under_run_too(suite, pytester):
    suite(SOURCE.format("exit(1)"), "--collect-only")
    command = ("-m", "cublas_safe", "run", "--simulate", "--json=report.json", "-m", "pytest")
    options = ("-p", "cublas_safe._pytest.plugin", "--cublas-safe")
    done = run(*command, *options, cwd=pytester.path, status=1)
    assert_told(done.stdout + done.stderr, pytester.path / "report.json")


def test_with_isolation_the_later_tests_run(suite):
    result = suite(SOURCE.format("exit(1)"), "--cublas-safe-isolate")
    result.assert_outcomes(passed=2, failed=1)
    assert "[host-pointer]" in str(result.stdout)


def test_a_wait_fails_in_the_test_that_made_the_mistake_and_in_no_other(suite):
    source = """
        def wait(): return Binding().runtime.cudaDeviceSynchronize()
        def test_unheard(): bad(); print("status", wait())
        def test_never_waits(): bad()
        def test_next(): assert wait() == 0
        def test_expected(cublas_guard):
            bad()
            cublas_guard.expect("host-pointer")
            assert wait() == 0
    """
    result = suite(source, "--cublas-safe")
    result.assert_outcomes(passed=2, failed=2)
    assert "status 1" in str(result.stdout)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def test_fails(): bad()\ndef test_dies(): {}", "inside test_it.py::test_dies"),
        ("{}", "the process ended while it was guarded"),
    ],
)
def test_an_early_exit_is_never_green_though_no_finding_is_pending(suite, source, words):
    result = suite(source.format("ctypes.CDLL(None).exit(0)"), "--cublas-safe")
    assert result.ret == 1 and words in str(result.stderr)


def test_a_forked_childs_exit_is_its_own(suite):
    source = """
        import os
        def test_it():
            if not (child := os.fork()): ctypes.CDLL(None).exit(0)
            assert os.waitpid(child, 0)[1] == 0
    """
    result = suite(source, "--cublas-safe")
    assert (result.ret, result.errlines) == (0, [])
