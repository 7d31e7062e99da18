"""The address of an array that has gone, where another array has its memory by now."""

from ctypes import POINTER, c_float, c_size_t, c_void_p, cast

import natives
import numpy as np
import pytest
from boundary_support import TO_DEVICE, probable, ptr, sevens, silent, user_library
from support import View

import cublas_safe as cs
from cublas_safe._native import lib

pytestmark = [pytest.mark.usefixtures("cuda"), pytest.mark.no_sanitizer]


def upload(source):
    return natives.cudart().cudaMemcpy(upload.target, source, c_size_t(148), TO_DEVICE)


@pytest.fixture(autouse=True)
def target(cuda):
    upload.target = sevens()


def new_array():
    return np.ones(37, "f4")


def test_a_temporary_whose_block_the_next_array_has_taken():
    with probable("use-after-free", "another array has its memory"):
        source = ptr(new_array())
        successor = new_array()
        upload(source)
    assert successor.ctypes.data == source.value


def test_the_successors_own_address_is_right():
    with silent():
        old, successor = ptr(new_array()), new_array()
        upload(new := ptr(successor))
    assert new.value == old.value


def test_an_address_that_was_used_in_time_leaves_nothing_behind():
    with silent():
        first = new_array()
        upload(old := ptr(first))
        del first
        successor = new_array()
        upload(old)
    assert successor.ctypes.data == old.value


def test_the_very_integer_of_an_array_that_has_gone_however_long_ago():
    copy = natives.cudart().cudaMemcpy
    copy.argtypes = [c_void_p, c_void_p, c_size_t, c_size_t]
    with probable("use-after-free", "another array has its memory"):
        first = new_array()
        copy(upload.target, old := first.ctypes.data, 148, TO_DEVICE)
        del first
        successor = new_array()
        copy(upload.target, old, 148, TO_DEVICE)
    with silent():  # as a cache does that goes by the address
        copy(upload.target, {old: old}[successor.ctypes.data], 148, TO_DEVICE)


def test_an_address_from_classify_is_the_successors():
    with silent():
        old, successor = ptr(new_array()), new_array()
        upload(new := c_void_p(cs.classify(successor).address))
    assert new.value == old.value


class Pool:
    """Device arrays that all get the same block, as a pool gives it out."""

    def __init__(self):
        self._memory = cs.to_device(np.ones(128, "f4"))
        self.place = self._memory._memory.address

    def take(self):
        lib.cs_array_died(lib.CS_BY_TORCH, self.place, 0)
        lib.cs_array_born(lib.CS_BY_TORCH, self.place, 512, 0)
        return View(self.place, (128,))


@pytest.fixture
def pool():
    natives.handle()
    return Pool()


def add(x, y):
    return user_library().add(natives.handle(), x, y, 128)


def test_two_arguments_with_an_address_that_the_new_array_gave_out_once(pool):
    with probable("use-after-free", "x points into an array that has been freed"):
        source = ptr(pool.take())
        add(source, ptr(pool.take()))


IN_PLACE = {
    "taken twice": lambda y: add(ptr(y), ptr(y)),
    "one integer": lambda y: add(c_void_p(address := y.address), c_void_p(address)),
    "a cast": lambda y: add(pointer := ptr(y), cast(pointer, POINTER(c_float))),
    "one object": lambda y: add(*[ptr(y)] * 2),
    "doubled by the library": lambda y: user_library().add_to_itself(natives.handle(), ptr(y), 128),
}


@pytest.mark.parametrize("call", IN_PLACE)
def test_work_in_place_after_a_temporarys_address_was_only_looked_at(pool, call):
    with silent():
        assert pool.take().address % 16 == 0
        IN_PLACE[call](pool.take())


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_a_real_pools_temporary(name):
    library = pytest.importorskip(name)
    make = (
        (lambda: library.ones(128, device="cuda"))
        if name == "torch"
        else lambda: library.ones(128, "f4")
    )
    take = (lambda x: x.data_ptr()) if name == "torch" else lambda x: x.data.ptr
    with probable("use-after-free", "another array has its memory"):
        source, y = c_void_p(take(make())), make()
        add(source, c_void_p(take(y)))
    del y
    with silent():
        old, y = take(make()) + 0, make()
        address = take(y)
        add(c_void_p(address), c_void_p(address))
    assert address == old


def new_plan(library):
    library.new_plan.restype = c_void_p
    return c_void_p(library.new_plan())


def test_a_plan_that_has_kept_the_address(pool):
    library = user_library()
    with probable("use-after-free", "set_points() in libuser.so was given its address"):
        library.set_points(plan := new_plan(library), ptr(pool.take()), 128)
        library.add_points(natives.handle(), plan, ptr(pool.take()))


def test_a_plan_that_was_given_a_dead_temporary(pool):
    library = user_library()
    with probable("use-after-free", "set_points()"):
        plan, points = new_plan(library), ptr(pool.take())
        lib.cs_array_died(lib.CS_BY_TORCH, pool.place, 0)
        library.set_points(plan, points, 128)
        library.add_points(natives.handle(), plan, ptr(pool.take()))


def test_a_plan_that_was_given_the_new_array_too(pool):
    library = user_library()
    with silent():
        library.set_points(plan := new_plan(library), ptr(pool.take()), 128)
        y = pool.take()
        library.set_points(plan, ptr(y), 128)
        library.add_points(natives.handle(), plan, ptr(y))


def test_a_library_that_only_looked_at_the_old_address(pool):
    library = user_library()
    with silent():
        assert library.is_aligned(ptr(pool.take()))
        library.add_to_itself(natives.handle(), ptr(pool.take()), 128)
