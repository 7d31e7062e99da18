"""A crash inside a foreign call is a finding, and the process still dies as it would have."""

import signal

import pytest
from failure_support import failing, found, script, under_run
from support import run

pytestmark = pytest.mark.no_sanitizer
SEGV = -signal.SIGSEGV
CRASH = "lib.first(c_void_p(16), -4, 1 << 30, c_float(1.5), None, byref(c_int()), b'')"
CALL = "first(c_void_p(0x10), -4, 1073741824, c_float(1.5), None, byref(...), <bytes>)"


def test_a_run_reports_the_function_its_arguments_and_the_line(tmp_path):
    report, text = under_run(tmp_path, CRASH, status=SEGV)
    assert found(report) == [("native-crash", "error", "first")]
    assert report["findings"][0]["location"].endswith("script.py:2")
    for words in (f"{CALL} of libfailing.so", "SIGSEGV", "is 0x10", "1 error"):
        assert words in text


@pytest.mark.parametrize(
    ("code", "status", "routine"),
    [
        ("lib.give_up()", -signal.SIGABRT, "give_up"),
        ("lib.recurse(0)", SEGV, "recurse"),
        ("cs.wrap(lib).first(None)", SEGV, "first"),
        ("lib.first(None, *[c_double(1 / 3)] * 200)", SEGV, "first"),
        (
            "import threading; threading.Thread(target=lib.first, args=[None]).start()",
            SEGV,
            "first",
        ),
    ],
    ids=["abort", "stack overflow", "wrapped", "many arguments", "thread"],
)
def test_other_crashes(tmp_path, code, status, routine):
    report, _ = under_run(tmp_path, code, status=status)
    assert found(report) == [("native-crash", "error", routine)]


@pytest.mark.parametrize("early", ["faulthandler.enable()", "pass"])
def test_a_guard_has_an_exit_report_and_faulthandler_still_prints(tmp_path, early):
    code = f"""
        {early}
        with cs.guard():
            lib.allocate(c_size_t(64))
            faulthandler.enable()
            {CRASH}
    """
    text = run(script(tmp_path, code), status=SEGV).stderr
    assert text.count("[native-crash]") == 1
    assert f"the call was {CALL}" in text
    assert "script.py:6\n" in text
    assert text.count("Fatal Python error: Segmentation fault") == 1


def test_an_earlier_finding_is_the_likely_cause(tmp_path):
    code = f"support.driver().lib.cuStreamCreate(byref(c_void_p()), 0x7000)\n{CRASH}"
    _, text = under_run(tmp_path, code, status=SEGV)
    assert "likely cause: the [call-failed] finding, from script.py:2" in text


@pytest.mark.parametrize(
    ("code", "early"),
    [
        ("lib.handle_faults()", {}),
        ("pass", {"HANDLE_EARLY": "1"}),
        ("faulthandler.enable()", {"HANDLE_EARLY": "1"}),
    ],
    ids=["later", "earlier", "beneath faulthandler"],
)
def test_a_handler_that_recovers_gives_no_finding(tmp_path, code, early):
    code += "; assert lib.fault_and_recover() and lib.fault_and_recover()"
    report, text = under_run(tmp_path, code, **early)
    assert found(report) == []
    assert "native-crash" not in text


@pytest.mark.parametrize(
    ("code", "options", "status"),
    [
        ("lib.allocate(c_size_t(64)); string_at(8)", (), SEGV),
        ("lib.pass_on(signal.SIGTERM)", (), -signal.SIGTERM),
        (CRASH, ("--ignore", "native-crash:first"), SEGV),
    ],
    ids=["outside a foreign call", "no crash", "ignored"],
)
def test_other_deaths_are_no_finding(tmp_path, code, options, status):
    assert found(under_run(tmp_path, code, *options, status=status)[0]) == []


@pytest.mark.parametrize("isolate", [False, True])
def test_under_pytest(suite, isolate):
    result = suite(
        f"""
        import ctypes, resource
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

        def test_it():
            ctypes.CDLL({failing()!r}).first(None)

        def test_next():
            good()
        """,
        "--cublas-safe",
        *["--cublas-safe-isolate"] * isolate,
    )
    if isolate:
        result.assert_outcomes(passed=1, failed=1)
    text = str(result.stdout if isolate else result.stderr)
    assert "[native-crash]" in text
    assert "first(None) of libfailing.so" in text


@pytest.mark.simulator
def test_a_run_does_not_wait_for_an_endless_kernel(tmp_path):
    code = "from launch_support import *; launch(kernel(milliseconds=3_000_000))"
    report, _ = under_run(tmp_path, code)
    assert found(report) == []
    assert any("still running when the program ended" in gap for gap in report["gaps"])


@pytest.mark.gpu
@pytest.mark.parametrize(("end", "rules"), [("trap;", ["kernel-fault"]), ("", [])])
def test_a_kernel_that_is_still_queued_at_the_end_is_waited_for(tmp_path, end, rules):
    ptx = f"""
        .version 7.0 .target sm_75 .address_size 64
        .visible .entry late() {{
            .reg .u64 now, until; .reg .pred early;
            mov.u64 until, %globaltimer; add.u64 until, until, 300000000;
            again: mov.u64 now, %globaltimer; setp.lt.u64 early, now, until; @early bra again;
            {end} ret;
        }}""".replace(" .target", "\n.target").replace(" .address", "\n.address")
    code = f"""
        from launch_support import launch
        cuda = support.driver()
        module = c_void_p(cuda.made("cuModuleLoadData", {ptx.encode()!r}))
        function = c_void_p(cuda.made("cuModuleGetFunction", module, b"late"))
        assert launch(function, stream=cuda.stream()) == 0
    """
    report, _ = under_run(tmp_path, code, status=len(rules))
    assert [x["rule"] for x in report["findings"]] == rules
    assert not any("still running" in gap for gap in report["gaps"])
