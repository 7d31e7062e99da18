"""A CheckError counts for the run if the program does not catch it."""

import pytest
from run_support import guarded, report
from support import run, totals


def test_an_error_that_the_program_catches_is_its_own_affair():
    code = """
        import cublas_safe as cs
        try: cs.wrap(lib).bad()
        except cs.CheckError: pass
    """
    assert totals(guarded(code).stderr) == (0, 0, 1)


def test_an_error_that_ends_the_program_is_counted_and_not_shown_twice():
    errors = guarded("import cublas_safe as cs; cs.wrap(lib).bad()", status=1).stderr
    assert errors.count("[host-pointer]") == 1
    assert totals(errors)[:2] == (1, 0)


WORKERS = ["thread", "fork", "spawn", "forkserver"]


def in_worker(kind, body, first="pass"):
    return f"""
        import multiprocessing, threading, cublas_safe as cs
        def bad(): cs.wrap(lib).bad()
        def caught():
            try: bad()
            except cs.CheckError as error: return error
        def work(): {body}
        if __name__ == "__main__":
            {first}
            if {kind == "thread"}: worker = threading.Thread(target=work)
            else: worker = multiprocessing.get_context({kind!r}).Process(target=work)
            worker.start(), worker.join()
    """


@pytest.mark.parametrize("kind", WORKERS)
def test_an_error_that_ends_a_worker_fails_the_run_and_is_shown_once(kind):
    errors = guarded(in_worker(kind, "bad()"), "--json", "report.json", status=1).stderr
    assert errors.count("[host-pointer]") == 1
    assert [(f["rule"], f["count"]) for f in report()["findings"]] == [("host-pointer", 1)]


@pytest.mark.parametrize("kind", WORKERS)
def test_a_worker_that_catches_it_and_then_fails_otherwise_is_as_under_python(kind):
    errors = guarded(in_worker(kind, "caught(); 1 / 0")).stderr
    plain = run("script.py").stderr
    assert "ZeroDivisionError" in plain
    assert errors.startswith(plain)
    assert totals(errors) == (0, 0, 1)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("raise RuntimeError from caught()", 1),
        ("raise ExceptionGroup('tasks', [ValueError(), caught()])", 1),
        ("raise SystemExit from caught()", 0),
    ],
)
def test_so_does_an_error_that_the_last_exception_carries(body, status):
    guarded(in_worker("thread", body), "--json", "report.json", status=status)
    assert report()["errors"] == status


def test_the_programs_own_excepthook_runs_and_does_not_hide_it():
    first = "threading.excepthook = lambda failure: print(failure.exc_type.__name__)"
    assert guarded(in_worker("thread", "bad()", first), status=1).stdout == "CheckError\n"


def test_it_counts_though_the_process_then_ends_by_os_exit():
    code = """
        import threading, cublas_safe as cs
        def work(): cs.wrap(lib).bad()
        for _ in range(3):
            thread = threading.Thread(target=work)
            thread.start(), thread.join()
        os._exit(0)
    """
    assert "\n    seen 3 times\ncublas-safe: failed: 1 error;" in guarded(code, status=1).stderr


def test_an_error_in_a_destructor_counts():
    code = """
        import cublas_safe as cs
        class Model:
            def __del__(self): cs.wrap(lib).bad()
        Model()
    """
    errors = guarded(code, status=1).stderr
    assert errors.count("[host-pointer]") == 1


def test_another_error_in_a_destructor_at_shutdown_is_printed_as_under_python():
    code = """
        class Model:
            def __del__(self): 1 / 0
        model = Model()
    """
    errors = guarded(code).stderr
    assert errors.count("Exception ignored") == errors.count("ZeroDivisionError") == 1


def test_an_error_that_a_pool_hands_to_the_program_is_its_own_affair():
    code = """
        import multiprocessing, cublas_safe as cs
        def work(): cs.wrap(lib).bad()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            try: pool.apply(work)
            except cs.CheckError: print("caught")
    """
    assert guarded(code).stdout == "caught\n"


def test_an_error_that_a_test_runner_leaves_in_sys_last_value_was_caught():
    code = """
        import cublas_safe as cs
        def runner():
            try: cs.wrap(lib).bad()
            except cs.CheckError as error: sys.last_value = error
        runner()
    """
    assert "no findings;" in guarded(code).stderr
