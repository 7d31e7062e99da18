"""Failed calls are counted, and one that was handled is named only if its scope fails."""

import contextlib
import ctypes
import sys
import threading
import unittest
from ctypes import byref, c_size_t, c_void_p

import natives
import pytest
from failure_support import HERE, failing, found, under_run
from support import went_on

import cublas_safe as cs

TOO_MUCH = c_size_t(1 << 50)
BAD_FLAGS = 0x7000
pytestmark = pytest.mark.usefixtures("cuda")


@pytest.fixture
def runtime():
    library = natives.cudart()
    yield library
    library.cudaGetLastError()


def here(lines=0):
    return f"test_failed_calls.py:{sys._getframe(1).f_lineno + lines}"


def misuse(runtime):
    runtime.cudaStreamCreateWithFlags(byref(c_void_p()), BAD_FLAGS)


def probe(runtime):
    assert runtime.cudaMalloc(byref(c_void_p()), TOO_MUCH) == 2


def in_a_new_thread(function):
    (thread := threading.Thread(target=function)).start()
    thread.join()


def test_a_handled_failure_is_counted_with_its_place_and_is_silent(runtime):
    library = ctypes.CDLL(failing())
    with cs.guard(strict=True) as report:
        for _ in range(3):
            assert library.allocate(TOO_MUCH) == 2
        assert library.allocate(c_size_t(64)) == 0
    (call,) = report.to_json()["failed_calls"]
    assert call.pop("location").endswith(here(-3))
    del call["reason"]
    assert call == {
        "routine": "cudaMalloc",
        "status": 2,
        "name": "cudaErrorMemoryAllocation",
        "caller": "allocate() in libfailing.so",
        "count": 3,
        "unreported": True,
    }
    assert not report.findings
    assert "cudaMalloc" not in str(report)


def test_a_wrapped_library_counts_its_own(runtime):
    library = cs.wrap(failing())
    assert library.allocate(TOO_MUCH) == 2
    assert [(x["status"], x["count"]) for x in cs.report_of(library).failed_calls] == [(2, 1)]


def test_misuse_whose_status_is_dropped_is_an_error_with_the_arguments(runtime):
    words = ("cudaStreamCreateWithFlags", "cudaErrorInvalidValue", f"flags={BAD_FLAGS}")
    with went_on("call-failed", *words), cs.guard() as report:
        misuse(runtime)
    assert [x["unreported"] for x in report.failed_calls] == [False]


def test_a_thread_with_no_context_is_told_so():
    def allocate():
        ctypes.CDLL("libcuda.so.1").cuMemAlloc_v2(byref(c_void_p()), c_size_t(64))

    with went_on("call-failed", "no usable context"), cs.guard() as report:
        in_a_new_thread(allocate)
    assert [(x["routine"], x["status"]) for x in report.failed_calls] == [("cuMemAlloc_v2", 201)]


def test_queries_and_attempts_are_no_misuse(runtime):
    driver = ctypes.CDLL("libcuda.so.1")
    with cs.guard(strict=True) as report:
        assert runtime.cudaSetDevice(99) == 101
        assert driver.cuMemAlloc_v2(byref(c_void_p()), c_size_t(0)) == 1
        in_a_new_thread(lambda: driver.cuStreamQuery(None))
    assert [x["status"] for x in report.failed_calls] == [101, 1, 201]
    assert not report.findings


@pytest.mark.parametrize("error", [ValueError(), SystemExit(3), pytest.fail.Exception()])
def test_it_is_a_warning_once_if_an_exception_leaves_the_guards(runtime, error):
    warned, raised = pytest.warns(cs.CheckWarning), pytest.raises(type(error))
    with warned as told, raised, cs.guard(strict=True) as report, cs.guard():
        probe(runtime)
        raise error
    (finding,) = report.findings
    assert (finding.rule, finding.severity, finding.count) == ("call-failed", "warning", 1)
    assert len(told) == 1
    assert "not enough free memory" in finding.message


@pytest.mark.parametrize(
    "error",
    [SystemExit(0), KeyboardInterrupt(), unittest.SkipTest(), pytest.skip.Exception()],
    ids=lambda error: type(error).__name__,
)
def test_not_every_exception_is_a_failure(runtime, error):
    with pytest.raises(type(error)), cs.guard() as report:
        probe(runtime)
        raise error
    assert report.failed_calls
    assert not report.findings


@pytest.mark.parametrize("fail", [misuse, probe])
def test_an_ignored_failure_is_only_counted(runtime, fail):
    with contextlib.suppress(ValueError), cs.guard(ignore=["call-failed"]) as report:
        fail(runtime)
        raise ValueError
    assert len(report.failed_calls) == 1
    assert not report.findings


def test_a_call_that_had_a_finding_gets_no_second_one():
    square = natives.Square()
    arguments = list(natives.sgemm_arguments(*square.good))
    arguments[8] = 3  # lda
    warned = pytest.warns(cs.CheckWarning)
    with warned, contextlib.suppress(ValueError), cs.guard(warn_only=True) as report:
        assert natives.cublas().cublasSgemm_v2(*arguments) == 7
        raise ValueError
    assert [x.rule for x in report] == ["bad-dimension"]
    assert [x["name"] for x in report.failed_calls] == ["CUBLAS_STATUS_INVALID_VALUE"]


def test_a_frameworks_failures_are_its_own(runtime):
    library = natives.load(HERE / "failing.c", name="libtorch_failing.so")
    with cs.guard() as report:
        assert library.allocate(TOO_MUCH) == 2
    assert report.failed_calls == []


def test_with_no_room_for_more_places_the_counts_stay_right(tmp_path):
    report, _ = under_run(tmp_path, "lib.allocate(c_size_t(1 << 50))\n" * 1100)
    assert sum(x["count"] for x in report["failed_calls"]) == 1100
    assert sum(x["location"] is not None for x in report["failed_calls"]) == 960
    assert report["failed_calls"][-1]["location"] is None


@pytest.mark.parametrize(
    ("end", "status"), [("pass", 0), ("os._exit(4)", 4), ("os.kill(os.getpid(), 9)", -9)]
)
def test_a_run_warns_only_if_it_fails(tmp_path, end, status):
    report, text = under_run(tmp_path, f"lib.allocate(c_size_t(1 << 50)); {end}", status=status)
    assert found(report) == [("call-failed", "warning", "cudaMalloc")] * bool(status)
    assert ("script.py:2" in text) == bool(status)
    assert len(report["failed_calls"]) == 1


@pytest.mark.parametrize(
    ("call", "wanted"),
    [
        ("lib.allocate(c_size_t(64))", [("forked-context", "error", "cudaMalloc")]),
        ("runtime.cudaGetDeviceCount(byref(c_int())); runtime.cudaFree(None)", []),
    ],
    ids=["allocates", "asks and tidies"],
)
def test_a_forked_child(tmp_path, call, wanted):
    code = f"""
        assert lib.allocate(c_size_t(64)) == 0
        if not os.fork():
            {call}
            os._exit(0)
        os.wait()
    """
    assert found(under_run(tmp_path, code, status=len(wanted))[0]) == wanted


def test_only_a_test_that_fails_is_warned(suite):
    result = suite(
        """
        import ctypes

        @pytest.mark.parametrize("end", [lambda: None, pytest.skip, pytest.fail], ids="abc")
        def test_it(end):
            runtime = ctypes.CDLL("libcudart.so.13")
            runtime.cudaMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(1 << 50))
            end()
        """,
        "--cublas-safe",
    )
    result.assert_outcomes(passed=1, skipped=1, failed=1, warnings=1)
    result.stdout.fnmatch_lines(["*test_it[[]c]", "*[[]call-failed] cudaMalloc: failed with*"])
