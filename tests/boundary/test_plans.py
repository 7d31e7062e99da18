"""A plan keeps nothing alive, and checking a call runs none of the program's code."""

import ctypes
import gc
import mmap
import numbers
import weakref
from ctypes import c_int, c_size_t

import natives
import numpy as np
import pytest
from boundary_support import BIG, silent, user_library, user_path
from support import refused

import cublas_safe as cs

pytestmark = pytest.mark.usefixtures("cuda")


@pytest.fixture(params=["guard", "wrap"])
def checked(request):
    return cs.wrap if request.param == "wrap" else ctypes.CDLL


def test_the_classes_of_arguments_and_of_argtypes_are_not_kept(checked):
    echo = checked(user_path()).echo

    def call():
        kinds = [
            type("StandIn", (), {"_as_parameter_": 1}),
            type("Number", (c_size_t,), {}),
            type("Converter", (), {"from_param": c_size_t}),
        ]
        echo(kinds[0]())
        echo(ctypes.byref(kinds[1]()))
        for declared in kinds[1:]:
            echo.argtypes = [declared]
            echo(1)
        echo.argtypes = None
        return list(map(weakref.ref, kinds))

    with silent():
        references = call()
    gc.collect()
    assert [x() for x in references] == [None] * 3


def test_a_class_at_a_freed_ones_address_gets_its_own_plan(checked):
    echo, seen = checked(user_path()).echo, set()

    def is_refused(base):
        echo.argtypes = [type("Number", (base,), {})]
        seen.add((id(echo.argtypes[0]), base))
        try:
            with cs.guard():
                echo(BIG)
        except cs.CheckError:
            return True
        finally:
            echo.argtypes = None
        return False

    gc.collect()
    for base in [c_size_t, c_size_t, c_int] * 10:
        assert is_refused(base) == (base is c_int)
        gc.collect(1)
    if len(dict(seen)) == len(seen):
        pytest.skip("this allocator gave no address to both kinds of class")


def test_a_ctypes_array_lets_go_of_its_buffer_at_once(checked):
    library = checked(user_path("-g"))
    gc.disable()
    try:
        with silent(), mmap.mmap(-1, 64) as memory:
            library.twice(natives.handle(), (ctypes.c_float * 4).from_buffer(memory), 0)
        assert memory.closed
    finally:
        gc.enable()


def test_the_programs_own_number_is_asked_for_its_value_once():
    class Number:
        def __index__(self):
            asked.append(self)
            return 1

    numbers.Integral.register(Number)
    echo, asked = user_library().echo, []
    echo.argtypes = [c_int, c_int]
    with silent():
        echo(Number(), np.int64(1))
    assert len(asked) == 1
    with refused("truncated-argument"), cs.guard():
        echo(Number(), BIG)
    assert len(asked) == 1


def test_a_class_need_not_have_a_module(checked):
    kind = eval("type('StandIn', (), {'_as_parameter_': 7})", {})
    with silent():
        assert checked(user_path()).echo(kind()) == 7
