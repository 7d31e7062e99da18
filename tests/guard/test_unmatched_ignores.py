"""An entry of `ignore` that names nothing is a coverage gap, and a misspelt routine is told."""

import json

import natives
import pytest
from support import refused, run

import cublas_safe as cs
from cublas_safe._report.requirements import misspellings

pytestmark = pytest.mark.filterwarnings("error::cublas_safe.CheckWarning")
GAP = "the ignore entry {} matches no routine, and no library that was loaded"


def unmatched(gaps):
    return [gap for gap in gaps if "ignore entry" in gap]


@pytest.mark.parametrize("name", ["libabsent", "libcublasSgemm", "cublas_helpers"])
def test_what_may_be_a_library_is_a_gap_and_no_warning(name):
    entry = f"overlap:{name}"
    with cs.guard(ignore=[entry]) as report:
        pass
    assert unmatched(report.gaps) == [GAP.format(entry)]
    wrapped = cs.wrap(natives.build("square"), ignore=[entry])
    assert unmatched(cs.report_of(wrapped).gaps) == [GAP.format(entry)]


def test_an_exempt_function_of_a_library_that_is_not_loaded_is_no_misspelling():
    assert list(misspellings({"overlap:cublasLtCreate": False})) == []
    assert len(list(misspellings({"overlap:cublasXtCreata": False}))) == 1


@pytest.mark.parametrize("name", ["cublasZher2k", "cublasSgemm_v2", "liblate", "square_many"])
def test_a_routine_that_is_never_called_or_a_library_that_loads_later_is_no_gap(name):
    with cs.guard(ignore=[f"overlap:{name}", "leak"]) as report:
        library = natives.build("square", name="liblate.so")
        wrapped = cs.wrap(library, ignore=[f"overlap:{name}"])
    assert unmatched([*report.gaps, *cs.report_of(wrapped).gaps]) == []


@pytest.mark.parametrize("name", ["cublasSgem", "cublassgemm", "cublasSgemmm"])
def test_a_guard_warns_of_a_misspelt_routine_at_the_users_line(name):
    with (
        pytest.warns(cs.CheckWarning, match=f"'overlap:{name}'.*did you mean cublas") as caught,
        cs.guard(ignore=[f"overlap:{name}"]),
    ):
        pass
    assert [warning.filename for warning in caught] == [__file__]


def test_wrap_warns_of_a_misspelt_routine():
    with pytest.warns(cs.CheckWarning, match="did you mean cublasSgemm"):
        cs.wrap(natives.build("square"), ignore=["overlap:cublasSgemmm"])


def test_the_refusal_that_a_misspelt_entry_was_meant_to_prevent_says_so():
    with refused("host-pointer") as caught, cs.guard(ignore=["host-pointer:cublasSgemmm"]):
        natives.load("square").square(*natives.Square().bad)
    assert "did you mean cublasSgemm?" in caught.value.__notes__[0]


ENTRIES = ("overlap:libloaded", "overlap:libabsent")


def test_under_run_one_process_that_loads_the_library_speaks_for_all(tmp_path):
    library = natives.build("plain", name="libloaded.so", cuda=False)
    child = f"import ctypes; ctypes.CDLL({library!r})"
    script, report = tmp_path / "script.py", tmp_path / "report.json"
    script.write_text(f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])")
    options = ("--simulate", "--json", report, *(f"--ignore={entry}" for entry in ENTRIES))
    said = run("-m", "cublas_safe", "run", *options, script).stderr
    assert unmatched(json.loads(report.read_text())["gaps"]) == [GAP.format(ENTRIES[1])]
    assert unmatched(said.splitlines()) == [f"cublas-safe: {GAP.format(ENTRIES[1])}"]


@pytest.mark.parametrize("workers", ["0", "2"])
def test_under_pytest_one_test_that_loads_the_library_speaks_for_all(suite, workers):
    source = f"""
        def test_before(): good()
        def test_loads(): ctypes.CDLL({natives.build("plain", name="libloaded.so", cuda=False)!r})
    """
    options = (f"--cublas-safe-ignore={entry}" for entry in ENTRIES)
    result = suite(source, "--cublas-safe", "-n", workers, *options)
    result.assert_outcomes(passed=2)
    assert [line.strip() for line in unmatched(result.outlines)] == [GAP.format(ENTRIES[1])]
