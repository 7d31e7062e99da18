"""Arrays like those of an earlier call are converted quickly, and are checked no less."""

from ctypes import POINTER, c_float, c_int, c_size_t, c_void_p

import natives
import numpy as np
import pytest
from support import View, refused

import cublas_safe as cs
from cublas_safe._guard.wrap import convert

pytestmark = pytest.mark.filterwarnings("error")


def echo(pointer):
    signature = {"x": pointer, "lda": c_int, "n": c_int, "return": c_size_t}
    return cs.wrap(natives.build("binding"), signatures={"echo": signature}).echo


class Floats(POINTER(c_float)):
    _type_ = c_float

    def __new__(cls, owner):
        raise AssertionError("making a pointer runs none of the program's code")


@pytest.mark.parametrize(
    "pointer", [c_void_p, POINTER(c_float), Floats, cs.DevicePtr("f4", count="n")]
)
def test_each_call_passes_its_own_address(pointer, monkeypatch):
    function = echo(pointer)
    for x in [cs.empty(4, "f4") for _ in range(3)]:
        assert function(x, 0, 4) == x.ptr
        monkeypatch.setattr(convert, "Converted", None)


def test_a_function_that_is_fetched_again_keeps_what_was_accepted(monkeypatch):
    library, x = cs.wrap(natives.build("binding")), cs.empty(4, "f4")
    for _ in range(2):
        assert library["echo"](x, 0, 0) == c_int(x.ptr).value
        monkeypatch.setattr(convert, "Converted", None)


def test_a_converter_gets_each_array_itself(monkeypatch):
    function = echo(np.ctypeslib.ndpointer("f4"))
    for x in [np.zeros(4, "f4") for _ in range(3)]:
        assert function(x, 0, 4) == x.ctypes.data
        monkeypatch.setattr(convert, "Converted", None)


def test_a_declared_pointer_is_held_to_each_calls_memory_and_count(cuda):
    function, memory = echo(cs.DevicePtr("f4", count="n", writable=True)), cs.empty(4, "f4")
    function(View(memory, (4,)), 0, 4)
    for rule, x, count in (
        ("host-pointer", View(np.zeros(4, "f4"), (4,)), 4),
        ("misaligned", View(cs.empty(8, "f4"), (4,), offset=2), 4),
        ("out-of-bounds", View(memory, (4,), offset=4), 4),
        ("out-of-bounds", View(cs.empty(8, "f4"), (4,)), 5),
        ("read-only", View(memory, (4,), readonly=True), 4),
        ("wrong-dtype", View(memory, (4,), "i4"), 4),
        ("invalid-pointer", View(cuda.freed(), (4,)), 4),  # last, or another would take its place
    ):
        with refused(rule, "x"):
            function(x, 0, count)


def test_a_count_may_be_a_ctypes_integer_each_time():
    function, x = echo(cs.DevicePtr("f4", count="n")), cs.empty(4, "f4")
    assert [function(x, 0, c_int(4)) for _ in range(2)] == [x.ptr] * 2
    with refused("out-of-bounds", "x"):
        function(x, 0, c_int(5))


def test_elements_of_no_size_can_be_passed_again():
    function, no_fields = echo(c_void_p), np.ndarray(2, [], np.zeros(2, "f4"), strides=(4,))
    assert [function(no_fields, 0, 0) for _ in range(2)] == [no_fields.ctypes.data] * 2


def test_the_other_arguments_are_still_checked():
    function, x = echo(c_void_p), cs.empty(4, "f4")
    function(x, 0, 0)
    with refused("truncated-argument", "lda"):
        function(x, 1 << 40, 0)


def test_a_stand_in_that_a_later_array_has_is_respected():
    function, x = echo(c_void_p), View(cs.empty(4, "f4"), (4,))
    assert function(x, 0, 0) == x.address
    x._as_parameter_ = c_void_p(4096)
    assert function(x, 0, 0) == 4096


def test_the_calls_inside_are_held_to_the_arrays_where_they_now_lie():
    product, memory = cs.wrap(natives.build("binding")).product, cs.empty(64, "f4")
    handle = natives.handle()
    for start in (0, 64, 128):
        a, c = (View(memory, (2, 2), offset=start + at) for at in (0, 32))
        assert product(handle, a, c, 2, 2, 2, 2, 0) == 0
        with refused("out-of-bounds"):
            product(handle, a, c, 2, 2, 2, 2, 1)
