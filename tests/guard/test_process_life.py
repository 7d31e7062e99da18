"""A guard through the life of its process: Ctrl-C, forks, closed descriptors, SIGTERM and exit."""

import signal
import textwrap

import pytest
from support import run_code

PRELUDE = """
import os, signal, sys, threading, cublas_safe as cs, natives, support
square, library = natives.Square(), natives.load("square")
def bad(): return library.square(*square.bad)
"""


def alone(code, **options):
    return run_code(PRELUDE + textwrap.dedent(code), **options)


def test_ctrl_c_ends_the_program_as_usual_and_shows_the_finding_once():
    code = """
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with cs.guard(), cs.guard():
            bad()
            signal.raise_signal(signal.SIGINT)
    """
    said = alone(code, status=-signal.SIGINT).stderr
    assert said.count("[host-pointer]") == 1
    assert said.index("KeyboardInterrupt") < said.index("[host-pointer]")


@pytest.mark.parametrize("held", ["hooks.setting_up", "scope._refreshing"])
def test_a_fork_while_another_thread_is_in_a_guards_own_code_leaves_no_lock_held(held):
    """The other thread lets go only once the fork has begun, or has ended."""
    code = f"""
        from cublas_safe._guard import hooks
        from cublas_safe._guard.scope import innermost
        holding, may_go = threading.Event(), threading.Event()
        def hold():
            with {held}:
                holding.set()
                may_go.wait()
        with cs.guard() as report:
            scope = innermost()
            when = "before" if {held} is hooks.setting_up else "after_in_parent"
            os.register_at_fork(**{{when: may_go.set}})
            threading.Thread(target=hold).start()
            holding.wait()
            if not (pid := os.fork()):
                signal.alarm(60)
                with cs.guard():
                    os._exit(len(report.findings))
        assert os.waitpid(pid, 0)[1] == 0
    """
    alone(code)


def test_a_fork_waits_for_the_imports_of_another_threads_first_guard():
    run_code("""
        import os, signal, sys, threading, cublas_safe as cs
        importing, may_go = threading.Event(), threading.Event()
        def wait(event, arguments):
            if event == "exec" and arguments[0].co_filename.endswith("/nesting.py"):
                importing.set()
                may_go.wait()
        sys.addaudithook(wait)
        os.register_at_fork(before=may_go.set)
        threading.Thread(target=lambda: cs.guard).start()
        importing.wait()
        if not (pid := os.fork()):
            signal.alarm(20)
            with cs.guard():
                os._exit(0)
        assert os.waitpid(pid, 0)[1] == 0
    """)


def test_children_forked_while_a_thread_enters_guards_can_enter_their_own():
    alone("""
        stop = threading.Event()
        def serve():
            while not stop.is_set():
                with cs.guard():
                    pass
        with cs.guard():  # the first guard's imports are another matter
            sys.setswitchinterval(1e-5)
        (thread := threading.Thread(target=serve)).start()
        try:
            for _ in range(60):
                if not (pid := os.fork()):
                    signal.alarm(60)
                    with cs.guard():
                        pass
                    os._exit(0)
                assert os.waitpid(pid, 0)[1] == 0
        finally:
            stop.set()
    """)


@pytest.mark.simulator  # the real driver needs its own descriptors
@pytest.mark.no_sanitizer
def test_a_daemon_that_closes_its_descriptors_gets_nothing_written_into_its_files(tmp_path):
    code = """
        with cs.guard():
            os.closerange(3, 256)
            files = [open(f"data{n}", "w") for n in range(32)]
            bad()
            with support.refused("host-pointer") as caught, cs.guard():
                bad()
            assert caught.value.finding.location == "<string>:4"
            for file in files:
                print("mine", file=file, flush=True)
            signal.raise_signal(signal.SIGTERM)
    """
    assert "[host-pointer]" in alone(code, cwd=tmp_path, status=-signal.SIGTERM).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine\n"] * 32


ENDINGS = {
    "os.kill(os.getpid(), signal.SIGTERM)": -signal.SIGTERM,
    "__import__('ctypes').CDLL(None).exit(3)": 3,
}


@pytest.mark.parametrize("ending", ENDINGS, ids=["sigterm", "exit"])
@pytest.mark.parametrize("reading", ["pass", "assert report.errors"], ids=["unread", "read"])
def test_the_exit_report_names_each_finding_once(ending, reading):
    code = f"""
        with cs.guard() as report:
            library.square(None, *square.good[1:])
            {reading}
            for _ in range(50):
                library.square(*square.good[:2], square.bad[1])
                {reading}
            {ending}
    """
    lines = alone(code, status=ENDINGS[ending]).stderr.splitlines()
    assert [line.split()[:4] for line in lines if not line.startswith(" ")] == [
        ["cublas_safe:", "error:", f"[{rule}]", "cublasSgemm_v2:"]
        for rule in ("invalid-handle", "host-pointer")
    ]


def test_sigterm_after_the_guard_has_raised_says_nothing():
    code = """
        with support.refused("host-pointer"), cs.guard() as report:
            bad()
            assert report.errors
        os.kill(os.getpid(), signal.SIGTERM)
    """
    assert alone(code, status=-signal.SIGTERM).stderr == ""


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_programs_own_sigterm_handler_is_untouched(when):
    code = f"""
        heard = []
        def before(): signal.signal(signal.SIGTERM, lambda *_: heard.append(1))
        def after(): pass
        if "{when}" == "after":
            before, after = after, before
        before()
        with support.refused("host-pointer"), cs.guard():
            bad()
            after()
            bad()
            signal.raise_signal(signal.SIGTERM)
            signal.raise_signal(signal.SIGTERM)
        assert heard == [1, 1]
    """
    assert alone(code).stderr == ""
