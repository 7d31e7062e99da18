"""`guard`: its scope, its settings and its report."""

import asyncio
import copy
import inspect
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_long

import natives
import numpy as np
import pytest
from support import driver, refused, run_code, totals

import cublas_safe as cs

REFUSED, NOT_INITIALIZED = 7, 1

pytestmark = pytest.mark.filterwarnings("error::cublas_safe.CheckWarning")


@pytest.fixture
def square():
    return natives.Square()


@pytest.fixture
def library():
    return natives.load("square")


@pytest.fixture
def bad(library, square):
    return lambda: library.square(*square.bad)


@pytest.fixture
def good(library, square):
    return lambda: library.square(*square.good)


@pytest.fixture
def harmless(library, square):
    """A bad call that may be let through: cuBLAS itself answers NOT_INITIALIZED."""
    return lambda: library.square(None, *square.good[1:])


def test_a_bad_call_is_skipped_and_raised_when_the_block_ends(library, square):
    with refused("host-pointer", "A") as caught, cs.guard() as report:
        status, line = library.square(*square.bad), inspect.currentframe().f_lineno
    assert status == REFUSED
    square.assert_untouched()
    assert list(report) == report.findings == list(caught.value.findings)
    assert caught.value.finding.caller == "square() in libsquare.so"
    assert caught.value.finding.location.endswith(f"test_guard.py:{line}")


def test_a_good_call_runs_and_is_counted_only_while_the_guard_is_open(good, square):
    with cs.guard() as report:
        assert good() == 0
        assert report.checked == {"cublasSgemm_v2": 1}
    with cs.guard():
        good()
    square.assert_squared()
    assert (report.checked.total(), report.unchecked, report.findings) == (1, {}, [])
    assert totals(str(report)) == (0, 0, 1)


def test_calls_pass_straight_through_once_the_guard_has_ended(harmless):
    with refused("invalid-handle"), cs.guard():
        assert harmless() == REFUSED
    assert harmless() == NOT_INITIALIZED


def test_a_guard_that_saw_no_call_says_so(good):
    with cs.guard() as report:
        assert "no call was checked" in report.summary()
        good()
    assert "no cuBLAS call" not in report.summary()


def test_the_innermost_guard_raises_and_both_count(bad, good):
    with cs.guard() as outer:
        good()
        with refused("host-pointer"), cs.guard() as inner:
            bad()
    assert (outer.findings, outer.checked.total(), inner.checked.total()) == ([], 2, 1)


def test_an_outer_finding_waits_for_the_outer_guard(bad, good):
    with refused("host-pointer"), cs.guard():
        bad()
        with cs.guard() as inner:
            good()
    assert not inner.findings


def test_an_error_passing_through_an_outer_guard_is_not_raised_anew(bad):
    with refused("host-pointer") as caught, cs.guard() as outer, cs.guard():
        bad()
    assert caught.value.__context__ is None
    assert [finding.count for finding in outer] == [1]


def test_one_guard_object_can_be_entered_within_itself(bad):
    guard = cs.guard()
    with guard as outer, refused("host-pointer"), guard:
        bad()
    assert not outer.findings


def test_an_exception_under_way_is_chained(bad, good):
    with refused("host-pointer") as caught, cs.guard():
        raise RuntimeError(bad())
    assert caught.value.__cause__.args == (REFUSED,)
    with pytest.raises(RuntimeError), cs.guard():
        raise RuntimeError(good())


def test_an_interrupt_stays_an_interrupt_and_carries_the_findings(bad):
    with pytest.raises(KeyboardInterrupt) as caught, cs.guard():
        bad()
        raise KeyboardInterrupt
    assert "[host-pointer]" in caught.value.__notes__[0]


def test_the_decorator_guards_each_call_of_functions_generators_and_coroutines(bad, good):
    @cs.guard()
    def function(call):
        return call()

    @cs.guard()
    def generator(call):
        yield call()

    @cs.guard()
    async def coroutine(call):
        return call()

    for run in (function, lambda x: sum(generator(x)), lambda x: asyncio.run(coroutine(x))):
        with refused("host-pointer"):
            run(bad)
        assert run(good) == 0
    assert (function.__name__, str(inspect.signature(function))) == ("function", "(call)")
    with pytest.raises(TypeError, match="cannot decorate a class"):
        cs.guard()(dict)


def test_a_guard_covers_other_python_threads(bad):
    with refused("host-pointer", "A", "test_guard.py"), cs.guard(), ThreadPoolExecutor() as pool:
        status = pool.submit(bad).result()
    assert status == REFUSED


def test_threads_with_guards_of_their_own_keep_their_findings_apart(bad, good):
    meet = threading.Barrier(2).wait

    @cs.guard()
    def work(call):
        driver()
        meet()
        status = call()
        meet()
        return status

    with ThreadPoolExecutor(2) as pool:
        failing, passing = pool.submit(work, bad), pool.submit(work, good)
    assert (failing.exception().finding.rule, passing.result()) == ("host-pointer", 0)


def test_guards_may_end_in_any_order(bad):
    first, second = cs.guard(), cs.guard()
    first.__enter__()
    with refused("host-pointer"), second:
        first.__exit__(None, None, None)
        bad()


def test_expect_consumes_one_finding_and_fails_without_one(bad, harmless):
    with refused("invalid-handle") as caught, cs.guard() as report:
        bad()
        harmless()
        with pytest.raises(AssertionError, match="expected a host-pointer finding"):
            report.expect("host-pointer", argument="C")
        assert report.expect("host-pointer", routine="cublasSgemm_v2", argument="B").also == ("B",)
        with pytest.raises(AssertionError, match="there is none"):
            report.expect("host-pointer")
        with pytest.raises(ValueError, match="did you mean 'host-pointer'"):
            report.expect("host_pointer")
    assert len(caught.value.findings) == 1


@pytest.mark.parametrize("where", ["", ":cublasSgemm", ":cublasSgemm_v2", ":libsquare.so"])
def test_an_ignored_rule_lets_the_call_through_even_in_an_inner_guard(harmless, where):
    with cs.guard(ignore=[f"invalid-handle{where}"]), cs.guard(ignore=["leak"]):
        assert harmless() == NOT_INITIALIZED


@pytest.mark.parametrize("entry", ["leak", "invalid-handle:cublasS", "invalid-handle:libsq"])
def test_ignore_matches_whole_names_only(harmless, entry):
    with refused("invalid-handle"), cs.guard(ignore=[entry]):
        harmless()


def test_warn_only_reports_and_lets_the_call_through(harmless):
    with pytest.warns(cs.CheckWarning, match="invalid-handle"), cs.guard(warn_only=True) as report:
        assert harmless() == NOT_INITIALIZED
    assert (len(report.warnings), report.errors) == (1, [])


def test_allow_pageable_accepts_host_matrices():
    # In its own process, since a GPU that cannot reach pageable memory faults.
    run_code("""
        import cublas_safe as cs, natives
        square, library = natives.Square(), natives.load("square")
        with cs.guard(allow_pageable=True) as report:
            assert library.square(*square.bad) != 7
        assert report.checked.total() == 1 and not report.findings
    """)


def test_require_calls_fails_only_if_nothing_was_checked(good):
    with pytest.raises(cs.NothingCheckedError), cs.guard(require_calls=True):
        pass
    with cs.guard(require_calls=True, deep=True):
        with cs.guard():
            pass
        good()


def test_the_json_report_is_written_even_when_the_guard_raises(bad, tmp_path):
    with refused("host-pointer"), cs.guard(json=tmp_path / "report.json"):
        bad()
    fields = json.loads((tmp_path / "report.json").read_text())
    assert (fields["version"], fields["checked"]) == (1, {"cublasSgemm_v2": 1})
    assert [finding["rule"] for finding in fields["findings"]] == ["host-pointer"]


@pytest.mark.parametrize("start", [cs.guard, lambda **settings: cs.wrap("libm.so.6", **settings)])
@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"warnonly": True}, "unknown setting 'warnonly'; did you mean 'warn_only'"),
        ({"ignore": ["host-ptr"]}, "unknown rule 'host-ptr'"),
        ({"ignore": ["leak:"]}, "needs a name"),
        ({"ignore": [3]}, "not 3"),
        ({"deep": "no"}, "deep must be true or false"),
        ({"simulate": True}, "before CUDA starts"),
        ({"json": "no/such/folder/report.json"}, "there is no folder"),
    ],
)
def test_a_bad_setting_is_named(start, settings, words):
    with pytest.raises(ValueError, match=words):
        start(**settings)


def test_repeats_from_one_place_fold_and_other_places_do_not(library, square):
    with refused("host-pointer") as caught, cs.guard() as report:
        library.square_many(*square.bad, c_long(1000))
        for _ in range(3):
            library.square(*square.bad)
        library.square(*square.bad)
    assert [finding.count for finding in caught.value.findings] == [1000, 3, 1]
    assert "\n    seen 4 times, also from 1 other place: " in report.summary()
    assert totals(report.summary()) == (2, 0, 1004)


def test_errors_beyond_the_ledgers_room_are_still_refused_and_owned_up_to(library, square):
    with refused("host-pointer"), cs.guard() as report:
        statuses = eval(compile("{" + "library.square(*square.bad),\n" * 300 + "}", "x.py", "eval"))
    assert statuses == {REFUSED}
    assert len(report.findings) == 256
    assert "44 further findings did not fit in the report" in report.summary()


@pytest.mark.simulator
@pytest.mark.no_sanitizer
def test_memory_stays_flat_over_ten_million_bad_calls():
    run_code("""
        import ctypes, resource, cublas_safe as cs, natives
        square, library = natives.Square(), natives.load("square")
        peaks = []
        with cs.guard() as report:
            for times in (1000, 10**7):
                failed = library.square_many(None, *square.good[1:], ctypes.c_long(times))
                assert failed == report.expect("invalid-handle").count == times
                peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
        assert peaks[1] - peaks[0] < 1024, peaks
    """)


def test_a_finished_report_is_plain_data():
    with cs.guard() as report:
        cs.sgemm(*[cs.to_device(np.eye(2, dtype="f4"))] * 2)
    assert copy.deepcopy(report).checked == report.checked == {"cublasLtMatmul": 1}
