"""`restype = None` hides C's status. That is a mistake where the program looks at the result."""

import contextlib
import ctypes
import weakref
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_size_t, c_void_p

import natives
import pytest
from boundary_support import probable, silent, user_path

import cublas_safe as cs

pytestmark = pytest.mark.usefixtures("cuda")


def check(status):
    if status:
        raise RuntimeError(status)


def passes_on(function):
    with contextlib.nullcontext():
        result = function()
        return result


def compared(wait):
    assert wait() != 0


def through_a_variable(wait):
    status = wait()
    check(status)


def from_a_branch(wait):
    if wait:
        status = wait()
        wait()
    else:
        status = 0
    check(status)


def through_a_wrapper(wait):
    check(passes_on(wait))


def annotated_and_looked_up(wait):
    status: int = wait()
    {None: "lost", 0: "fine"}[status]


def by_errcheck(wait):
    wait.errcheck = lambda status, *_: check(status)
    wait()


def as_a_statement(wait):
    wait()
    passes_on(wait)


def never_read(wait):
    _status = wait()
    [wait() for _ in range(2)]


def overwritten(wait):
    status = wait()
    status = 0
    check(status)


def replaced_by_errcheck(wait):
    wait.errcheck = lambda *_: 0
    assert wait() == 0


def by_the_standard_library(wait):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(wait).result()
    weakref.finalize(holder := set(), wait)
    del holder


def without_result(library, name):
    function = library[name]
    function.restype = None
    return function


@pytest.mark.parametrize("wrap", [lambda x: x, cs.wrap], ids=["guard", "wrap"])
@pytest.mark.parametrize(
    "use",
    [
        compared,
        through_a_variable,
        from_a_branch,
        through_a_wrapper,
        annotated_and_looked_up,
        by_errcheck,
    ],
)
def test_a_status_that_the_program_examines_is_lost(use, wrap):
    wait = without_result(wrap(natives.cudart()), "cudaDeviceSynchronize")
    with probable("wrong-prototype", "restype is None", "a status, cudaError_t", "c_int"):
        as_a_statement(wait)
        use(wait)


@pytest.mark.parametrize(
    "use", [as_a_statement, never_read, overwritten, replaced_by_errcheck, by_the_standard_library]
)
def test_a_status_may_be_ignored(use):
    with silent():
        use(without_result(natives.cudart(), "cudaDeviceSynchronize"))


def test_a_release_may_hide_its_status_from_a_helper_that_checks_every_call():
    runtime, block = natives.cudart(), c_void_p()
    with silent():
        check(runtime.cudaMalloc(byref(block), c_size_t(64)))
        check(without_result(runtime, "cudaFree")(block))


def test_a_restype_that_changes_is_followed():
    wait = natives.cudart()["cudaDeviceSynchronize"]
    with probable("wrong-prototype") as report:
        check(wait())
        assert not report.findings
        wait.restype = None
        check(wait())


def test_debug_information_tells_a_void_function_from_one_with_a_result():
    library = ctypes.CDLL(user_path("-g"))
    with silent():
        check(without_result(library, "set_errno")(0))
        check(without_result(ctypes.CDLL(user_path()), "echo")(1))
    with probable("wrong-prototype", "C returns a 64-bit integer"):
        check(without_result(library, "echo")(1))
