"""A failed call is an error unless the program handles it, in any of the usual ways."""

import ctypes
import json
import threading
from ctypes import byref, c_int, c_size_t, c_void_p

import extension_support
import natives
import pytest
from extension_support import RUNTIMES, TOO_MANY
from launch_support import kernel
from support import run, run_code, went_on

import cublas_safe as cs

REJECTED = ("launch-config", "fill cannot be launched", "2,048 threads", "libextension.so")
on_shared_runtime = pytest.mark.parametrize("extension", ["shared"], indirect=True)


@pytest.fixture(params=RUNTIMES)
def extension(request, cuda):
    with extension_support.loaded(request.param) as module:
        yield module


@pytest.fixture
def y(cuda):
    return cuda.alloc(4 * TOO_MANY)


def library_that_reads_the_error(folder, name):
    source = folder / "reader.c"
    source.write_text(
        "int cudaGetLastError(); int take() { volatile int x = cudaGetLastError(); return x; }"
    )
    return natives.load(source, name=name)


def assert_handled(report):
    assert report.failed_calls
    assert not report.findings


def test_an_extensions_launch_that_nobody_checks_is_an_error(extension, y):
    with went_on(*REJECTED, "test_unhandled_failures.py"), cs.guard():
        extension.unchecked(y, TOO_MANY)


def test_a_later_launch_of_the_kernel_is_no_second_try(extension, y):
    with went_on(*REJECTED), cs.guard():
        extension.unchecked(y, TOO_MANY)
        extension.unchecked(y, 32)


@on_shared_runtime
def test_an_older_compilers_chevrons_give_no_status_either(extension, y):
    with went_on(*REJECTED), cs.guard():
        extension.as_in_cuda_12(y, TOO_MANY)


@on_shared_runtime
def test_threads_that_fail_at_once_are_all_counted(extension, y):
    arguments = {"target": extension.lib.unchecked, "args": (c_void_p(y), TOO_MANY)}
    with went_on(*REJECTED, "seen 4 times"), cs.guard():
        threads = [threading.Thread(**arguments) for _ in range(4)]
        for step in (threading.Thread.start, threading.Thread.join):
            list(map(step, threads))


@on_shared_runtime
def test_a_thread_that_has_ended_is_judged_too(extension, y):
    with went_on(*REJECTED), cs.guard():
        extension.in_a_thread(y, TOO_MANY)


@on_shared_runtime
@pytest.mark.parametrize("later", ["tunes", "probes"])
def test_a_later_call_that_handles_its_own_failure_does_not_excuse_it(extension, y, later):
    with cs.guard() as report:
        extension.unchecked(y, TOO_MANY)
        getattr(extension, later)(y, 2 * TOO_MANY)
        assert "2,048 threads" in report.expect("launch-config").message
    assert not report.findings


@pytest.mark.parametrize("way", ["tunes", "tunes_by_status", "falls_back", "throws_and_catches"])
def test_native_code_may_handle_it(extension, y, way):
    with cs.guard(strict=True) as report:
        getattr(extension, way)(y, TOO_MANY)
    assert_handled(report)


def test_an_extension_may_raise_for_it(extension, y):
    with cs.guard(strict=True) as report, pytest.raises(ValueError, match="status"):
        extension.raises(y, TOO_MANY)
    assert_handled(report)


@pytest.mark.parametrize("name", ["gives_count", "gives_wait"])
def test_a_result_that_does_not_tell_of_the_failure_handles_nothing(extension, y, name):
    with went_on(*REJECTED), cs.guard():
        assert extension.lib[name](c_void_p(y), TOO_MANY) in (0, TOO_MANY)


@pytest.mark.parametrize("name", ["gives_last_error", "gives_minus_one", "gives_bool"])
def test_a_result_that_does_is_handled_only_if_python_uses_it(extension, y, name):
    function = getattr(extension.lib, name)
    with cs.guard(strict=True) as report:
        assert function(c_void_p(y), TOO_MANY) != function(c_void_p(y), 32)
    assert_handled(report)
    with went_on(*REJECTED), cs.guard():
        function(c_void_p(y), TOO_MANY)


@pytest.mark.parametrize("field", ["errcheck", "restype"])
def test_a_function_of_ctypes_may_see_the_status(extension, y, field):
    seen = []
    setattr(extension.lib.gives_minus_one, field, lambda status, *_: seen.append(status))
    with cs.guard(strict=True) as report:
        extension.lib.gives_minus_one(c_void_p(y), TOO_MANY)
    assert seen == [-1]
    assert_handled(report)


def test_python_may_ask_for_the_last_error_afterwards(extension, y):
    with cs.guard(strict=True) as report:
        extension.lib.unchecked(c_void_p(y), TOO_MANY)
        assert extension.lib.last_error()
    assert_handled(report)


@pytest.mark.parametrize("clears", [False, True])
def test_a_handled_failure_is_named_if_a_framework_trips_over_it(cuda, tmp_path, clears):
    runtime, framework = (
        natives.cudart(),
        library_that_reads_the_error(tmp_path, "libtorch_cuda.so"),
    )
    with cs.guard() as report:
        assert runtime.cudaMalloc(byref(c_void_p()), c_size_t(1 << 50))
        assert not clears or runtime.cudaGetLastError()
        assert framework.take() == 2 * (not clears)
        if not clears:
            assert "torch took it for its own" in str(report.expect("call-failed"))
    assert not report.findings


def test_a_framework_may_clear_it_during_the_same_call(cuda, tmp_path):
    checker = library_that_reads_the_error(tmp_path, "libc10_cuda.so")
    (source := tmp_path / "checks.c").write_text(
        "int cudaSetDevice(int); int go(int (*take)(void)) { return cudaSetDevice(99) && take(); }"
    )
    with cs.guard(strict=True) as report:
        assert natives.load(source).go(checker.take)
    assert_handled(report)


@pytest.mark.simulator
def test_native_code_may_start_a_context_and_try_again(cuda, tmp_path):
    (source := tmp_path / "lazy.c").write_text("""
        int cuCtxSynchronize(void), cudaFree(void *);
        void wait(void) { while (cuCtxSynchronize()) cudaFree(0); }
    """)
    library = natives.load(source)
    with cs.guard(strict=True) as report:
        (thread := threading.Thread(target=library.wait)).start()
        thread.join()
    assert_handled(report)


@pytest.mark.simulator
def test_a_function_with_no_contract_is_seen_to_fail_with_cudas_reason(cuda):
    name, reason = (
        "cuOccupancyMaxActiveBlocksPerMultiprocessor",
        "The block size must be above zero",
    )
    ask = cuda.lib[name]
    with went_on("call-failed", name, f"CUDA says: {reason}"), cs.guard() as report:
        ask(byref(c_int()), kernel(), 0, c_size_t())
    assert [x["reason"] for x in report.failed_calls] == [reason]
    with cs.guard() as report:
        assert cuda.lib.cuDeviceGet(byref(c_int()), 99)
    assert [x["reason"] for x in report.failed_calls] == [None]


@pytest.mark.gpu
def test_the_real_driver_gives_its_reason(extension, y):
    with went_on("launch-config", "CUDA says:", "(2048,1,1)"), cs.guard():
        extension.unchecked(y, TOO_MANY)


@pytest.mark.gpu
def test_a_real_library_with_no_contracts_is_seen_to_fail(cuda):
    from cuda import pathfinder

    sparse = ctypes.CDLL(pathfinder.load_nvidia_dynamic_lib("cusparse").abs_path)
    with went_on("call-failed", "cusparseCreateDnVec"), cs.guard():
        sparse.cusparseCreateDnVec(
            byref(c_void_p()), ctypes.c_int64(-1), c_void_p(cuda.alloc(4)), 0
        )


@pytest.mark.simulator
def test_what_the_simulator_cannot_do_is_a_gap_and_no_mistake(cuda):
    with cs.guard(strict=True) as report:
        cuda.lib.cuGraphicsMapResources(0, None, None)
    assert_handled(report)
    assert any("cuGraphicsMapResources" in gap for gap in report.gaps)


@pytest.mark.parametrize(("options", "severity"), [((), "error"), (("--warn-only",), "warning")])
def test_a_worker_that_is_ended_loses_no_failure(tmp_path, options, severity):
    (script := tmp_path / "pool.py").write_text(f"""if True:
        import extension_support, multiprocessing, support, time

        def work(done):
            y = support.driver().alloc(64)
            extension_support.module_at({extension_support.path_of("shared")!r}).unchecked(y, 2048)
            done.set(), time.sleep(60)

        if __name__ == "__main__":
            spawn = multiprocessing.get_context("spawn")
            spawn.Process(target=work, args=(done := spawn.Event(),), daemon=True).start()
            done.wait()
    """)
    command = ("-m", "cublas_safe", "run", *options, "--json", "report.json", script)
    run(*command, cwd=tmp_path, status=int(severity == "error"))
    (finding,) = json.loads((tmp_path / "report.json").read_text())["findings"]
    assert (finding["rule"], finding["severity"]) == ("launch-config", severity)


def test_an_exception_of_a_signals_handler_is_not_lost_while_a_failure_is_judged():
    run_code("""
        import ctypes, signal, time, pytest, support, cublas_safe as cs
        signal.signal(signal.SIGALRM, lambda *_: 1 / 0)
        ask = support.driver().lib.cuStreamCreate
        with cs.guard():
            for _ in range(20):
                with pytest.raises(ZeroDivisionError):
                    signal.setitimer(signal.ITIMER_REAL, 0.003)
                    end = time.monotonic() + 5
                    while time.monotonic() < end:
                        assert ask(ctypes.byref(ctypes.c_void_p()), 0x7000)
    """)
