"""What depends on the versions of pytest and its plugins. `make old-pytest` tries the oldest."""

import json
import os

import pytest

pytestmark = pytest.mark.simulator


def plugin(name):
    return f"-p{pytest.importorskip(name).__name__}"


def test_an_installed_plugin_leaves_a_plain_run_alone(pytester):
    pytester.makepyfile("def test_it(): pass")
    result = pytester.runpytest_subprocess("-Werror")
    result.assert_outcomes(passed=1, warnings=0)
    result.stdout.fnmatch_lines(["plugins:*cublas?safe-*"])
    assert result.ret == 0


def test_each_phase_fails_and_the_wrappers_around_ours_still_finish(suite, pytester):
    pytester.makeini("[pytest]\ncublas_safe_kernel_timeout = 60.5\ncublas_safe_json = r.json")
    result = suite(
        """
        @pytest.fixture
        def before(): bad()
        @pytest.fixture
        def after():
            yield
            bad()
        def test_setup(before): pass
        def test_call():
            print("was captured")
            bad()
        def test_teardown(after): pass
        def test_own_failure(): assert 1 == 2
        def test_skips(): pytest.skip()
        @pytest.mark.xfail
        def test_known(): bad()
        @pytest.mark.cublas_safe(depe=True)
        def test_typo(): pass
        def test_fixtures(cublas_guard, residency):
            bad()
            cublas_guard.expect("host-pointer")
            residency.assert_host(HOST)
        """,
        "--junitxml=r.xml",
    )
    result.assert_outcomes(passed=2, failed=2, errors=3, skipped=1, xfailed=1, warnings=0)
    result.stdout.fnmatch_lines(["*Captured stdout call*", "was captured", "*assert 1 == 2"])
    assert json.loads((pytester.path / "r.json").read_text())["errors"] == 4
    assert 'name="cublas_safe.errors" value="4"' in (pytester.path / "r.xml").read_text()


@pytest.mark.parametrize("body", ["poison()", "request.addfinalizer(poison)"])
def test_a_session_fixture_that_needs_the_dead_context_does_not_crash_pytest(suite, body):
    result = suite(
        f"""
        @pytest.fixture(scope="session")
        def resource():
            yield
            good()
        def test_kills(resource, request): {body}
        def test_next(resource): pass
        """
    )
    assert (result.ret, result.errlines) == (1, [])
    result.stdout.fnmatch_lines(["*failed: 1 error;*", "*1 test did not run*"])


@pytest.mark.parametrize("option", ["--cublas-safe-isolate", "-n1"])
def test_replaced_workers_keep_their_coverage(suite, pytester, option):
    pytester.makepyfile(
        measured="def first():\n    return 1\ndef second():\n    return 2\n"
        "def unused():\n    return 3"
    )
    result = suite(
        """
        import measured
        def test_kills(): measured.first(); poison()
        def test_next(): measured.second()
        """,
        *(plugin("pytest_cov.plugin"), option, "--cov=measured", "--cov-report=json"),
    )
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.no_fnmatch_line("*failed to return coverage*")
    files = json.loads((pytester.path / "coverage.json").read_text())["files"]
    assert files["measured.py"]["missing_lines"] == [6]


@pytest.mark.parametrize("isolate", [False, True])
def test_the_test_that_killed_the_context_is_not_run_again(suite, pytester, isolate):
    result = suite(
        """
        @pytest.fixture(scope="session")
        def resource():
            yield
            open("ended", "a").write("x")
        attempts = []
        def test_flaky():
            attempts.append(1)
            assert len(attempts) == 2
        def test_kills(resource): poison()
        def test_next(resource): good()
        """,
        *(plugin("pytest_rerunfailures"), "--reruns=2", *["--cublas-safe-isolate"] * isolate),
    )
    assert result.parseoutcomes() == {"failed": 1, "passed": 1 + isolate, "rerun": 1}
    result.stdout.fnmatch_lines(["FAILED*test_kills*"])
    assert ("; 1 test did not run" in str(result.stdout)) == (not isolate)
    assert (pytester.path / "ended").read_text() == "x" * (1 + isolate)


def test_a_crash_in_a_second_attempt_is_reported(suite):
    result = suite(
        """
        import os
        def test_it():
            if os.path.exists("tried"):
                bad(); segfault()
            open("tried", "w").close()
            assert False
        def test_next(): pass
        """,
        *(plugin("pytest_rerunfailures"), "--reruns=1", "--cublas-safe-isolate"),
    )
    assert result.ret == 1
    result.stdout.fnmatch_lines(["  error host-pointer: *", "*::test_it*", "*1 passed*"])


@pytest.mark.skipif("UNSUPPORTED_PYTEST" not in os.environ, reason="needs make old-pytest")
def test_an_unsupported_pytest_runs_until_it_is_asked_for_the_guard(suite, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.environ["UNSUPPORTED_PYTEST"], prepend=os.pathsep)
    source = """
        def test_plain(): assert pytest.__version__.startswith("6.")
        @pytest.mark.cublas_safe
        def test_marked(): pass
    """
    suite(source, "-kplain", simulate=False, xdist=False).assert_outcomes(passed=1, deselected=1)
    for options in (["-kplain", "--cublas-safe"], ["-kmarked"]):
        result = suite(source, *options, simulate=False, xdist=False)
        assert result.ret == pytest.ExitCode.USAGE_ERROR
        result.stderr.fnmatch_lines(["ERROR: cublas-safe needs pytest 7 or later, not 6.*"])
