"""A run goes on checking while the interpreter shuts down, and lets the program clean up."""

import pytest
from run_support import REFUSAL, guarded, report

LATE = {
    "__del__": """
        class Model:
            def __del__(self, call=lib.{0}, write=os.write):
                write(1, b"%d" % call())
        model = Model()
    """,
    "atexit": "import atexit; atexit.register(lambda: print(lib.{0}(), end=''))",
    "weakref": "import weakref; weakref.finalize(lib, lambda: print(lib.{0}(), end=''))",
}


@pytest.mark.parametrize("way", LATE)
def test_a_bad_call_at_shutdown_is_refused_and_fails_the_run(way):
    done = guarded(LATE[way].format("bad"), "--json", "report.json", status=1)
    assert (done.stderr.count(REFUSAL), report()["errors"]) == (1, 1)
    # Once Python takes its modules apart, nothing can be raised, and the status has to do.
    assert done.stdout == "7" if way == "__del__" else "CheckError" in done.stderr


@pytest.mark.parametrize("way", LATE)
def test_a_good_call_at_shutdown_runs_and_is_counted(way):
    assert guarded(LATE[way].format("good"), "--json", "report.json").stdout == "0"
    assert (report()["findings"], report()["checked"]) == ([], {"cublasSgemm_v2": 1})


def test_an_object_that_was_passed_to_a_library_is_still_finalized():
    code = """
        class Handle:
            _as_parameter_ = 0
            def __del__(self, write=os.write):
                write(1, b"closed")
        lib.good(handle := Handle())
        log = open("log", "w")
        log.write("never flushed")
    """
    assert guarded(code).stdout == "closed"
    with open("log") as log:
        assert log.read() == "never flushed"
