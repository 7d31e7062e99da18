"""Greenlets share a thread and its stack, but each has its own guard and its own open calls."""

import pytest
from support import run_code

pytest.importorskip("greenlet")
pytestmark = pytest.mark.no_sanitizer

PRELUDE = """
        import ctypes, greenlet, cublas_safe as cs, natives
        square, library, main = natives.Square(), natives.load("square"), greenlet.getcurrent()
        def take_turns(*functions):
            waiting = list(map(greenlet.greenlet, functions))
            while waiting := [x for x in waiting if x.switch() or not x.dead]: pass
"""


@pytest.mark.parametrize("checker", ["cs.guard()", "__import__('contextlib').nullcontext()"])
def test_a_switch_inside_a_callback_does_no_harm(checker):
    run_code(f"""{PRELUDE}
        pause = ctypes.CFUNCTYPE(None)(main.switch)
        library = library if "guard" in {checker!r} else cs.wrap(library)
        def nested(depth):
            if depth: return list(map(nested, [depth - 1]))[0]
            return library.square_after(*square.good, pause)
        statuses = []
        with {checker}:
            take_turns(*(lambda n=n: statuses.extend(map(nested, [n] * 20)) for n in range(4)))
        assert statuses == [0] * 80
        square.assert_squared()
    """)


@pytest.mark.parametrize("guilty", [0, 1])
@pytest.mark.parametrize("front_end", ["ctypes", "cffi"])
def test_only_the_guilty_greenlets_guard_raises(guilty, front_end):
    run_code(f"""{PRELUDE}
        import cffi
        (ffi := cffi.FFI()).cdef("int square(size_t, size_t, size_t);")
        def multiply(arguments):
            if {front_end == "ctypes"}: return library.square(*arguments)
            ffi.dlopen(library._name).square(*(x.value for x in arguments))
        raised = []
        def job(number):
            try:
                with cs.guard():
                    main.switch()
                    multiply(square.bad if number == {guilty} else square.good)
                    main.switch()
            except cs.CheckError: raised.append(number)
        take_turns(lambda: job(0), lambda: job(1))
        assert raised == [{guilty}], raised
    """)


def test_a_guard_covers_the_greenlets_that_run_inside_it():
    run_code(f"""{PRELUDE}
        with cs.guard() as report:
            take_turns(lambda: library.square(*square.bad))
            report.expect("host-pointer")
    """)


def test_the_programs_own_trace_function_still_runs():
    run_code(f"""{PRELUDE}
        events = []
        greenlet.settrace(lambda event, pair: events.append(event))
        with cs.guard():
            take_turns(lambda: library.square(*square.good))
        assert events == ["switch"] * 2, events
    """)
