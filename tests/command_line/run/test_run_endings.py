"""Findings get out however the program or the supervisor ends."""

import json
import os
import signal

import pytest
from run_support import REFUSAL, guarded, report, start
from support import totals


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGKILL"])
def test_a_signal_ends_the_program_and_then_the_run(name):
    code = """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        print(lib.good(), flush=True)
        import time
        for _ in range(1200): time.sleep(0.1)
    """
    with start(code) as process:
        process.stdout.readline()
        process.send_signal(signal.Signals[name])
        _, errors = process.communicate(timeout=100)  # returns when the program has gone too
    assert process.returncode == -signal.Signals[name]
    assert ("checked 1 call" in errors) == (name != "SIGKILL")


def test_the_program_can_handle_a_signal():
    code = """
        import signal
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
        print(flush=True)
        sys.exit(signal.sigwait({signal.SIGTERM}))
    """
    with start(code) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait() == signal.SIGTERM


@pytest.mark.parametrize("inside", ["lib", "cs.wrap(lib)"])
@pytest.mark.parametrize(
    ("ending", "status"),
    [("exit", 1), ("quick_exit", 1), ("abort", -signal.SIGABRT), ("crash", -signal.SIGSEGV)],
)
def test_the_finding_gets_out_however_the_library_ends_the_process(inside, ending, status):
    code = f"import cublas_safe as cs; {inside}.bad_then_{ending}()"
    errors = guarded(code, "--json", "report.json", status=status).stderr
    assert errors.count("[host-pointer]") == 1
    assert totals(errors) == (1, 0, 1)
    assert report()["findings"][0]["location"] == "script.py:2"
    assert ("the program crashed with SIG" in errors) == (status < 0)


@pytest.mark.parametrize("inside", ["contextlib.nullcontext()", "cs.guard()"])
def test_sigterm_loses_no_finding(inside):
    code = f"""
        import contextlib, signal, cublas_safe as cs
        with {inside}:
            with caught: lib.bad()
            os.kill(os.getpid(), signal.SIGTERM)
    """
    errors = guarded(code, "--json", "report.json", status=-signal.SIGTERM).stderr
    assert errors.count(REFUSAL) == 1
    assert report()["errors"] == 1


def test_sigterm_while_the_report_is_written_does_not_cut_it_short():
    os.mkfifo("report.json")
    with start("lib.bad()", "--json", "report.json") as process:
        next(line for line in process.stderr if "refused 1 call" in line)
        process.terminate()
        reading = os.open("report.json", os.O_RDONLY | os.O_NONBLOCK)
        assert process.wait() == 1
    with open(reading) as file:
        assert json.load(file)["errors"] == 1


def test_a_killed_supervisor_does_not_hide_what_it_had_not_shown():
    code = """
        import cublas_safe as cs
        with cs.guard():
            print(lib.bad(), flush=True)
            input()
    """
    with start(code) as process:
        assert process.stdout.readline() == "7\n"
        process.kill()
        errors = process.stderr.read()
    assert "the run was cut short" in errors
    assert REFUSAL in errors


def test_a_killed_supervisor_of_a_clean_program_says_nothing():
    with start("print(lib.good(), flush=True); input()") as process:
        process.stdout.readline()
        process.kill()
        assert process.stderr.read() == ""


@pytest.mark.parametrize("ending", ["sys.exit(0)", "os._exit(0)"])
def test_a_child_that_survives_a_killed_supervisor_shows_its_own_findings(ending):
    code = f"""
        if os.fork(): os.wait()
        print(flush=True), input(), lib.bad(), {ending}
    """
    with start(code) as process:
        process.stdout.readline()
        process.kill(), process.wait()
        assert REFUSAL in process.communicate("\n")[1]


def test_the_shared_memory_stays_mapped_after_the_interpreter_has_gone():
    maps = guarded("lib.print_maps_at_exit()").stdout
    assert maps.count("/memfd:cublas-safe-run") == 2  # the table and the slot


@pytest.mark.parametrize(
    ("name", "words"), [("SIGABRT", "crashed with"), ("SIGKILL", "was ended by")]
)
def test_a_program_that_dies_with_no_finding_is_said_to_have_died(name, words):
    number = signal.Signals[name]
    done = guarded(f"lib.good(); os.kill(os.getpid(), {number.value})", status=-number)
    assert f"the program {words} {name}" in done.stderr.splitlines()[-2]
