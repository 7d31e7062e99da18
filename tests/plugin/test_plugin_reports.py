"""The findings reach the terminal and the JSON report, however the run ends."""

import json
import signal

import pytest
from support import run, totals

pytestmark = pytest.mark.simulator

PLUGINS = ("-pcublas_safe._pytest.plugin", "-pxdist.plugin")
NOT_ENFORCED = "cublas-safe: require-calls is set, but was not enforced*add --cublas-safe"


def read(pytester):
    return json.loads((pytester.path / "r.json").read_text())


def found(report):
    return [
        (f["rule"], f["severity"], (f["test"] or "").partition("::")[2], f["count"])
        for f in report["findings"]
    ]


@pytest.fixture
def under_run(suite, pytester):
    def start(source, *options, status):
        suite(source, "--collect-only")
        words = ("--simulate", "--json=r.json", "-m", "pytest", *PLUGINS, *options)
        return run("-m", "cublas_safe", "run", *words, cwd=pytester.path, status=status)

    return start


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_a_runs_report_holds_each_tests_finding_once(under_run, pytester, workers):
    source = "def test_ignores(): bad()\ndef test_raises(): cs.require_device(HOST)"
    done = under_run(source, "--cublas-safe", workers, status=1)
    assert found(read(pytester)) == [
        ("host-pointer", "error", "test_ignores", 1),
        ("host-pointer", "error", "test_raises", 1),
    ]
    assert totals(done.stderr) == (2, 0, 1)
    assert "A is host memory" not in done.stderr, "pytest has shown it"


def test_what_xfail_excuses_does_not_fail_a_run(under_run, pytester):
    under_run("@pytest.mark.xfail\ndef test_known(): bad()", "--cublas-safe", status=0)
    assert found(read(pytester)) == [("host-pointer", "warning", "test_known", 1)]


def test_a_run_counts_what_a_dead_worker_left_once(under_run, pytester):
    source = """
        from launch_support import kernel, launch, synchronize
        def test_crashes(): bad(); segfault()
        def test_spins():
            launch(kernel("spin", milliseconds=200_000))
            synchronize()
    """
    under_run(source, "--cublas-safe-isolate", "--cublas-safe-kernel-timeout=0.2", status=1)
    assert sorted(rule for rule, *_ in found(read(pytester))) == ["host-pointer", "kernel-timeout"]


@pytest.mark.parametrize("death", ["segfault()", "os._exit(0)", "os.kill(os.getpid(), 9)"])
def test_a_dead_workers_findings_are_in_the_report(suite, pytester, death):
    source = f"""
        import os
        def test_fails(): bad()
        def test_dies(): bad(); {death}
        def test_next(): good()
    """
    result = suite(source, "--cublas-safe-isolate", "--cublas-safe-json=r.json")
    result.assert_outcomes(passed=1, failed=2)
    report = read(pytester)
    assert found(report) == [("host-pointer", "error", t, 1) for t in ("test_fails", "test_dies")]
    assert [gap for gap in report["gaps"] if gap.startswith("a worker crashed")]


def test_so_are_those_of_a_worker_that_cannot_be_replaced(suite, pytester):
    source = "def test_dies(): bad(); segfault()"
    result = suite(source, "-n1", "--dist=loadfile", "--cublas-safe-json=r.json")
    assert result.ret == 1
    assert found(read(pytester)) == [("host-pointer", "error", "test_dies", 1)]


def test_a_worker_that_is_replaced_in_good_order_is_no_gap(suite, pytester):
    source = "def test_kills(): poison()\ndef test_next(): good()"
    suite(source, "--cublas-safe-isolate", "--cublas-safe-json=r.json")
    report = read(pytester)
    assert found(report) == [("kernel-fault", "error", "test_kills", 1)]
    assert not [gap for gap in report["gaps"] if "crashed" in gap or "not finished" in gap]


UNWRITTEN = "*error: the report could not be written to /dev/full: No space left on device"


@pytest.mark.parametrize("where", ["flag", "marker"])
def test_an_unwritable_report_hides_nothing(suite, where):
    marker = "@pytest.mark.cublas_safe(json='/dev/full')\n" * (where == "marker")
    flags = ["--cublas-safe-json=/dev/full"] * (where == "flag")
    result = suite(f"{marker}def test_it(): bad()\ndef test_next(): good()", *flags)
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["error: *A is host memory*", UNWRITTEN, "*failed: 1 error;*"])
    assert result.errlines == []


def test_an_unwritable_report_fails_a_clean_run_even_with_no_terminal(suite):
    result = suite("def test_it(): good()", "--cublas-safe-json=/dev/full", "-pno:terminal")
    assert result.ret == 1
    result.stderr.fnmatch_lines([UNWRITTEN])


def test_standard_output_gets_one_report(suite, pytester):
    suite("def test_it(): bad()", "--collect-only")
    words = (*PLUGINS, "--cublas-safe-simulate", "--cublas-safe-json=/dev/stdout")
    assert run("-m", "pytest", *words, cwd=pytester.path, status=1).stdout.count('"version"') == 1


@pytest.mark.parametrize("earlier", ["bad()", "good()"])
def test_sigterm_hides_no_earlier_finding_and_leaves_no_stale_report(suite, pytester, earlier):
    (pytester.path / "r.json").write_text("from an earlier run")
    source = f"import os\ndef test_first(): {earlier}\ndef test_last(): os.kill(os.getpid(), 15)"
    result = suite(source, "-q", "--cublas-safe-json=r.json")
    assert result.ret == -signal.SIGTERM
    report, errors = read(pytester), int(earlier == "bad()")
    shown = "error in test_it.py::test_first: [host-pointer] cublasSgemm_v2: A is host memory"
    assert sum(line.startswith(shown) for line in result.outlines) == report["errors"] == errors
    assert report["gaps"][-1].startswith("pytest had not finished")


def test_a_marker_alone_fails_a_run_that_its_test_ends(suite, monkeypatch):
    monkeypatch.setenv("CUBLAS_SAFE_SIMULATE", "1")
    source = "@pytest.mark.cublas_safe\ndef test_it(): bad(); pytest.exit('enough', 0)"
    assert suite(source, simulate=False).ret == 1


def test_a_later_attempt_that_passes_does_not_excuse_an_error(suite):
    pytest.importorskip("pytest_rerunfailures")
    source = "attempts = [good, bad]\ndef test_it(): attempts.pop()()"
    result = suite(source, "-ppytest_rerunfailures", "--reruns=1")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*= cublas-safe =*", "error in *test_it: ?host-pointer*"])


def test_whoever_runs_the_culprit_again_does_not_get_a_skip(suite, pytester):
    pytester.makeconftest(
        """
        from _pytest.runner import runtestprotocol
        def pytest_runtest_protocol(item, nextitem):
            runtestprotocol(item, log=False, nextitem=nextitem)
        """
    )
    result = suite("def test_kills(): poison()")
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines(["this test has killed the CUDA context"])


REQUIRING = {
    "pytest.ini": "[pytest]\ncublas_safe_require_calls = true",
    "pyproject.toml": "[tool.cublas-safe]\nrequire-calls = true",
}


@pytest.mark.parametrize("name", REQUIRING)
def test_require_calls_is_enforced_or_is_said_not_to_be(suite, pytester, name):
    (pytester.path / name).write_text(REQUIRING[name])
    source = "def test_plain(): pass\n@pytest.mark.cublas_safe\ndef test_marked(): pass"
    unguarded = suite(source, "-kplain", "-q", "-Werror", simulate=False)
    assert unguarded.ret == 0
    unguarded.stdout.fnmatch_lines([NOT_ENFORCED])
    guarded = suite(source, "-kmarked", simulate=False)
    assert guarded.ret == 1
    guarded.stdout.fnmatch_lines(["error: no data pointer was checked*"])
    guarded.stdout.no_fnmatch_line(NOT_ENFORCED)
    off = suite(source, "-kplain", "-q", "-ocublas_safe_require_calls=false", simulate=False)
    off.stdout.no_fnmatch_line("*cublas-safe*")


@pytest.mark.parametrize("name", REQUIRING)
def test_a_run_enforces_the_table_but_not_the_ini_file(under_run, pytester, name):
    (pytester.path / name).write_text(REQUIRING[name])
    done = under_run("def test_it(): good()", status=0)
    assert ("not enforced" in done.stdout) == (name == "pytest.ini")


def test_a_faulty_table_is_named_but_does_not_stop_an_unguarded_run(suite, pytester):
    pytester.makepyprojecttoml("[tool.cublas-safe]\nrequire-call = true")
    result = suite("def test_it(): pass", simulate=False)
    assert result.ret == 0
    result.stdout.fnmatch_lines(["cublas-safe: *unknown setting 'require-call'*"])
