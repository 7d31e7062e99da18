"""Launch checks, fault blame and timeouts, on the simulator's kernels."""

import ctypes
import json
import subprocess
import sys
import textwrap

import natives
import pytest
from launch_support import FORMS, kernel, launch
from support import SUPPORT, refused, run, run_code, trace, went_on

import cublas_safe as cs

pytestmark = pytest.mark.simulator
PRELUDE = """
import ctypes, numpy as np, natives, cublas_safe as cs
from launch_support import *
from support import refused
"""


def alone(code):
    """A fault ends the context, so each has a process of its own."""
    return run_code(PRELUDE + textwrap.dedent(code))


def rejection(*arguments, function=None, **options):
    with went_on("launch-config") as caught, cs.guard():
        launch(function or kernel(), *arguments, **options)
    return str(caught.value)


@pytest.mark.parametrize("form", FORMS)
def test_swapped_grid_and_block_get_a_hint(form):
    text = rejection(8, 4096, form=form)
    assert "fill cannot be launched: a block has 4,096 threads, but the device allows 1,024" in text
    assert "grid (4096, 1, 1) with block (8, 1, 1) is valid" in text
    assert "swapped" not in rejection(2048, 4096, form=form)


def test_each_limit_is_named_with_its_value():
    assert "block.z is 65, but must be from 1 to 64" in rejection(1, (1, 1, 65))
    assert "grid.y is 65,536, but must be from 1 to 65,535" in rejection((1, 65536), 1)
    assert "grid.x is 0" in rejection(0, 32)
    assert "launch bounds allow 256" in rejection(300, 257, function=kernel(threads=256))
    assert "the kernel allows 49,152" in rejection(1, 1, shared=49153)
    assert "the device allows 232,448" in rejection(1, 1, shared=1 << 20)
    for form in ("cooperative", "extended cooperative"):
        assert "33 blocks, but at most 32 can be resident" in rejection(33, 64, form=form)


def test_launches_at_the_limits_are_silent_and_wait_for_nothing():
    with cs.guard() as report, trace() as operations:
        assert not launch(kernel(), (7, 65535), (4, 4, 64), shared=49152)
        assert not launch(kernel(), 32, 1024, form="cooperative")
    assert not report.findings
    assert operations == [("launch", 1)] * 2


def test_a_rejection_whose_status_is_used_is_an_error_only_if_it_escapes():
    with refused("launch-config", "fill", "2,048") as caught, cs.guard():
        assert launch(kernel(), 1, 4096)
        raise RuntimeError(f"status {launch(kernel(), 1, 2048)}")
    assert isinstance(caught.value.__cause__, RuntimeError)
    for recover, error in ((True, RuntimeError("later")), (False, KeyError("unrelated"))):
        with (
            pytest.warns(cs.CheckWarning, match="launch-config"),
            pytest.raises(type(error)),
            cs.guard(),
        ):
            assert launch(kernel(), 1, 2048)
            assert not recover or not launch(kernel(), 1, 1024)
            raise error


def test_a_launch_that_a_framework_tries_is_its_own_affair():
    framework = natives.load("launcher", name="libtorch_cuda.so")
    with cs.guard(strict=True) as report:
        framework.launch_on(kernel(threads=16), None, None)
    assert not report.findings


def test_a_wrapped_launch_raises_only_if_its_status_is_dropped():
    driver = cs.wrap(ctypes.CDLL("libcuda.so.1"))
    assert launch(kernel(), 1, 2048, driver=driver) == 1
    with went_on("launch-config"):
        launch(kernel(), 1, 2048, driver=driver)

    def errcheck(status, function, arguments):
        raise OSError(status)

    driver.cuLaunchKernel.errcheck = errcheck
    with pytest.raises(OSError, match="1") as caught:
        launch(kernel(), 1, 2048, driver=driver)
    assert "[launch-config] cuLaunchKernel: fill cannot be launched" in caught.value.__notes__[0]


def test_deep_waits_for_each_launch_but_never_in_a_capture(cuda):
    stream = cuda.stream()
    with cs.guard(deep=True), trace() as operations:
        launch(kernel(), stream=stream)
        with cuda.capture(stream):
            launch(kernel(), stream=stream)
    assert [name for name, _ in operations] == ["launch", "sync", "launch"]


def test_deep_names_the_kernel_its_line_and_its_host_pointers():
    alone("""
        host, device = np.zeros(4), cs.empty(4, "f8")
        guilty = kernel("_ZN4demo7scatterIfEEvPT_S2_", pointers=3, fault=700)
        words = ("demo::scatter faulted", "ILLEGAL_ADDRESS", "grid (2, 1, 1), block (32, 1, 1)",
                 "launch_support.py:", "sanitizer --tool memcheck --kernel-name kns=scatter",
                 f"parameter 2 of demo::scatter held {host.ctypes.data:#x}", "seen 3 times")
        with refused("kernel-fault", "demo::scatter", *words) as caught, cs.guard(deep=True):
            launch(kernel("innocent", pointers=1), 1, 1, host.ctypes.data)
            launch(guilty, 2, 32, device.ptr, host.ctypes.data, 1000)
            assert launch(kernel("later")) == launch(kernel("last")) == 700
        assert len(caught.value.findings) == 1
        assert str(caught.value).count("likely cause") == 1
        with refused("context-poisoned"), cs.guard():
            launch(kernel("in the next guard"))
    """)


def test_without_deep_the_last_launches_are_suspects():
    alone("""
        words = ("suspect 1: k6, grid (6, 1, 1)", "suspect 4: k3", "rerun with deep=True")
        with refused("kernel-fault", None, *words) as caught, cs.guard():
            for n in range(1, 7):
                launch(kernel(f"k{n}", fault=719 * (n == 6)), n)
        assert "k2" not in str(caught.value)
    """)


def test_a_wrapped_call_raises_its_fault_and_the_guard_does_not_repeat_it():
    alone("""
        driver = cs.wrap(ctypes.CDLL("libcuda.so.1"))
        with refused("kernel-fault", None, "suspect 1: fill") as caught, cs.guard():
            try:
                launch(kernel(fault=700), driver=driver)
            finally:
                launch(kernel("cleanup"))
        assert caught.value.__cause__ is None
    """)


def test_run_blames_a_fault_that_nothing_noticed(tmp_path):
    report = tmp_path / "report.json"
    code = PRELUDE + "launch(kernel(fault=710))"
    done = run("-m", "cublas_safe", "run", "--json", report, "-c", code, status=1)
    assert "CUDA_ERROR_ASSERT" in done.stderr
    assert [f["rule"] for f in json.loads(report.read_text())["findings"]] == ["kernel-fault"]


def test_only_the_kernel_that_runs_long_times_out():
    done = alone("""
        words = ("0.2 seconds", "synccheck", "launch_support.py:")
        with refused("kernel-timeout", "spin", *words) as caught:
            with cs.guard(kernel_timeout=0.2):
                launch(kernel("quick"))
                launch(kernel("spin", milliseconds=1500))
                launch(kernel("waiting"))
                synchronize()
        assert len(caught.value.findings) == 1
    """)
    assert "[kernel-timeout] cuLaunchKernel: spin is still running, File" in done.stderr


@pytest.mark.parametrize("scope", ["contextlib.nullcontext()", "cs.guard()"])
def test_run_reports_a_timeout_while_the_kernel_is_running(scope, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(SUPPORT), prepend=":")
    body = "launch(kernel('spin', milliseconds=60_000)); synchronize()"
    code = f"{PRELUDE}import contextlib\nwith {scope}: {body}"
    command = [sys.executable, "-m", "cublas_safe", "run", "--kernel-timeout", "0.1", "-c", code]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        first = process.stderr.readline()
        assert process.poll() is None
        process.terminate()
    assert "spin is still running after 0.1 seconds" in first


def test_under_pytest_each_kind_fails_its_own_test_and_the_run_goes_on(suite):
    result = suite(
        """
        from launch_support import *
        def test_hangs():
            launch(kernel("spin", milliseconds=200_000))
        def test_faults():
            launch(kernel("scatter", fault=700))
        def test_rejected():
            assert launch(kernel(), 1, 2048) == 0
        def test_autotunes():
            assert any(launch(kernel(), 1, block) == 0 for block in (2048, 1024))
        """,
        *("--cublas-safe-isolate", "--cublas-safe-kernel-timeout=0.2"),
    )
    result.assert_outcomes(failed=3, passed=1, warnings=0)
    result.stdout.fnmatch_lines_random(
        [
            "*[[]kernel-timeout] cuLaunchKernel: spin is still running*",
            "*suspect 1: scatter*",
            "error: [[]launch-config]*",
            "*failed: 3 errors;*",
        ]
    )


def test_the_watchdog_lets_go_of_its_events_before_a_context_can_end():
    alone("""
        import support
        cuda, live = support.driver(), support.simulator().cublas_safe_sim_live_objects
        before = live()
        with cs.guard(kernel_timeout=60):
            launch(kernel(milliseconds=60_000))
        assert live() == before + 2
        ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxRelease_v2(0)
        assert live() == before
    """)


def test_a_kernel_that_is_being_timed_does_not_hold_up_the_exit():
    done = alone("with cs.guard(kernel_timeout=60): launch(kernel(milliseconds=600_000))")
    assert done.stderr == ""
