"""Under `run`, a program does not go on past a refused call as if it had worked."""

import os

import natives
import pytest
from run_support import REFUSAL, RUN, guarded, report, write
from support import run

SAVES = """
import numpy as np
a, c = np.ones((2, 2), "f4"), np.zeros((2, 2), "f4")
pointers = [ctypes.c_void_p(x.ctypes.data) for x in (a, a, c)]
ctypes.CDLL({!r}).{}(*pointers, 2)
open("result", "w").write(str(c.sum()))
"""
CFFI = """
import cffi
ffi = cffi.FFI()
ffi.cdef("int bad(void), cudaDeviceSynchronize(void);")
mine = ffi.dlopen(os.environ["LIBRARY"])
"""


@pytest.mark.parametrize(
    ("function", "status", "content"), [("run", 1, "good"), ("run_repaired", 0, "8.0")]
)
def test_a_good_file_is_not_overwritten_with_missing_results(tmp_path, function, status, content):
    (tmp_path / "result").write_text("good")
    guarded(SAVES.format(natives.build("host_pointer"), function), status=status)
    assert (tmp_path / "result").read_text() == content


def test_nor_by_a_library_that_finds_cuda_among_the_global_symbols(tmp_path):
    library = natives.build("host_pointer", cuda=False)
    code = "ctypes.CDLL(lib._name, os.RTLD_GLOBAL)" + SAVES.format(library, "run")
    assert "CheckError: [host-pointer]" in guarded(code, status=1).stderr
    assert not (tmp_path / "result").exists()


def test_the_error_is_raised_at_the_call_and_reported_once():
    done = guarded("lib.good()\nlib.bad()\nprint('on')", "--json", "report.json", status=1)
    assert done.stdout == "" and done.stderr.count(REFUSAL) == 1
    assert 'script.py", line 3' in done.stderr
    assert [(x["rule"], x["refused"]) for x in report()["findings"]] == [("host-pointer", True)]


def test_a_program_that_catches_it_can_go_on_and_the_run_still_fails():
    code = """
        try: lib.bad()
        except cublas_safe.CheckError as error: print(error.finding.rule, error.finding.argument)
        print(lib.good(), lib.cudaDeviceSynchronize(), lib.cudaGetLastError())
    """
    assert guarded(code, status=1).stdout == "host-pointer A\n0 0 0\n"


def test_each_repeat_of_the_mistake_raises():
    code = "for _ in range(300):\n    with caught: print(lib.bad())"
    assert guarded(code, status=1).stdout == ""


def test_a_refusal_on_the_librarys_own_threads_is_raised_by_the_call_that_waited_for_them():
    code = f"""
        host = (ctypes.c_float * 16)()
        ctypes.CDLL({natives.build("workers")!r}).square_on_workers(host, host, ctypes.c_long(2))
        print("on")
    """
    done = guarded(code, status=1)
    assert done.stdout == "" and "CheckError: [host-pointer]" in done.stderr


@pytest.mark.parametrize(
    "loses",
    [
        "lib.call(ctypes.CFUNCTYPE(None)(lambda: lib.bad()))",
        "type('Buffer', (), {'__del__': lambda _: lib.bad()})(); lib.cudaDeviceSynchronize()",
        "(t := threading.Thread(target=lib.bad)).start(), t.join(), lib.cudaDeviceSynchronize()",
    ],
    ids=["callback", "finalizer", "thread"],
)
def test_a_refusal_that_python_only_prints_still_stops_the_program(loses):
    done = guarded(f"import threading\n{loses}\nprint('on')", status=1)
    assert done.stdout == "" and done.stderr.count(REFUSAL) == 1


def test_one_that_a_callback_catches_does_not():
    code = """
        def callback():
            with caught: lib.bad()
        lib.call(ctypes.CFUNCTYPE(None)(callback))
        print(lib.cudaDeviceSynchronize())
    """
    assert guarded(code, status=1).stdout == "0\n"


@pytest.mark.no_sanitizer
def test_another_greenlets_wait_does_not_use_the_failure_up():
    pytest.importorskip("greenlet")
    code = f"""{CFFI}
import greenlet
mine.bad()
print(greenlet.greenlet(mine.cudaDeviceSynchronize).switch(), mine.cudaDeviceSynchronize())
"""
    assert guarded(code, status=1).stdout == "1 1\n"


def test_another_threads_right_calls_do_not_raise():
    code = """
        import threading
        def wrong():
            for _ in range(200):
                with caught: lib.bad()
        lib.good()
        (thread := threading.Thread(target=wrong)).start()
        while thread.is_alive(): assert lib.good() == lib.cudaDeviceSynchronize() == 0
        print("silent")
    """
    assert guarded(code, status=1).stdout == "silent\n"


def test_with_no_ctypes_call_to_raise_from_the_next_wait_fails():
    code = f"{CFFI}print(mine.bad(), mine.cudaDeviceSynchronize(), mine.cudaDeviceSynchronize())"
    assert guarded(code, status=1).stdout == "7 1 0\n"


def test_and_if_that_wait_is_a_ctypes_call_it_raises_the_refusal():
    done = guarded(f"{CFFI}mine.bad()\nlib.cudaDeviceSynchronize()\nprint('on')", status=1)
    assert done.stdout == "" and "CheckError: [host-pointer]" in done.stderr


def test_a_cut_address_never_reaches_the_users_function():
    code = """
        import numpy as np
        x = np.frombuffer(bytearray(1 << 20), "f4")
        lib.first(x.ctypes.data)
    """
    errors = guarded(code, status=1).stderr
    assert "CheckError: [truncated-argument] first" in errors and "SIGSEGV" not in errors


@pytest.mark.parametrize(
    "command", [(*RUN, "--simulate", "script.py"), ("-m", "cublas_safe", "demo")]
)
def test_it_starts_on_a_python_without_memfd_create(tmp_path, command):
    (tmp_path / "sitecustomize.py").write_text("import os; vars(os).pop('memfd_create', 0)")
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ["PYTHONPATH"]]))
    write("assert not hasattr(os, 'memfd_create'); lib.good()")
    done = run(*command, PYTHONPATH=path)
    assert "checked 1 call" in done.stdout + done.stderr or "[host-pointer]" in done.stdout
