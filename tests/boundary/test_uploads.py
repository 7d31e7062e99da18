"""A whole upload carries an array's note to its destination, until something else writes there."""

import ctypes
from ctypes import byref, c_float, c_size_t, c_void_p

import natives
import numpy as np
import pytest
from boundary_support import RAN, TO_DEVICE, Array, f32, probable, ptr, scale, silent, user_library
from launch_support import kernel, launch
from support import refused

import cublas_safe as cs

pytestmark = pytest.mark.usefixtures("cuda")


@pytest.fixture
def block(cuda):
    natives.handle()
    with cs.guard():
        return c_void_p(cuda.alloc(256))


def upload(to, host, nbytes=None, spell=ptr):
    size = c_size_t(nbytes or memoryview(host).nbytes)
    assert natives.cudart().cudaMemcpy(to, spell(host), size, TO_DEVICE) == 0


@pytest.mark.parametrize(
    ("host", "spell"),
    [(np.ones(8), ptr), ((ctypes.c_double * 8)(), lambda x: x)],
    ids=["numpy", "ctypes"],
)
def test_uploaded_doubles_are_not_floats(block, host, spell):
    with probable("wrong-dtype", "an upload of", "float64 (8,)"):
        upload(block, host, spell=spell)
        scale(block, 8)


def test_a_library_that_uploads_for_itself():
    total, call = c_float(), user_library().sum_on_host
    with silent():
        assert call(natives.handle(), np.ones(8, "f4").ctypes, 8, byref(total)) == RAN
    assert total.value == 8
    with probable("wrong-dtype", "an upload of numpy float64 (8,)"):
        call(natives.handle(), np.ones(8).ctypes, 8, byref(total))


def test_the_layout_is_carried_too(block):
    x, y = Array(np.ones(4, "f4")), Array(np.ones(6, "f4"))
    with probable("wrong-layout", "row-major 6x4"):
        upload(block, np.ones((6, 4), "f4"))
        matrix = (0, 6, 4, f32(1), block, 6)
        natives.cublas().cublasSgemv_v2(natives.handle(), *matrix, ptr(x), 1, f32(0), ptr(y), 1)


def test_each_part_of_an_allocation_has_its_own_upload(block):
    with probable("wrong-dtype", "int32"):
        upload(block, np.ones(8, "f4"))
        upload(second := c_void_p(block.value + 32), np.ones(8, "i4"))
        scale(block, 8)
        scale(second, 8)


def test_an_upload_whose_size_was_worked_out_for_floats(block):
    with probable("wrong-dtype", "an upload of numpy float64 (8,)"):
        upload(block, np.ones(8), 32)
        scale(block, 8)


STAGED = {
    "a part": lambda block: upload(block, np.ones(16, "i4"), 32),
    "zeros of any type": lambda block: upload(block, np.zeros(4)),
    "floats as words": lambda block: upload(block, np.ones(8, "f4").view("u4")),
}


@pytest.mark.parametrize("staged", STAGED)
def test_data_that_was_staged_in_another_type(block, staged):
    with silent():
        STAGED[staged](block)
        scale(block, 8)


def test_managed_memory_may_be_rewritten_by_the_host(cuda):
    with silent():
        upload(managed := c_void_p(cuda.managed(32)), np.ones(8, "i4"))
        ctypes.memset(managed, 0, 32)
        scale(managed, 8)


def test_a_result_keeps_its_type_through_a_download(block):
    with probable("wrong-dtype", "an upload of numpy float64 (8,)"):
        result = np.empty(8)
        assert natives.cudart().cudaMemcpy(ptr(result), block, c_size_t(64), 2) == 0
        upload(block, result)
        scale(block, 8)


def test_a_reversed_view_is_not_uploaded_in_its_order(block):
    with probable("wrong-layout"):
        upload(block, np.ones(16, "f4")[7::-1], 32)


def fill(block):
    assert natives.cudart().cudaMemset(block, 0, c_size_t(32)) == 0


def copy_on_the_device(block):
    source = cs.to_device(np.ones(8, "f4"))
    assert natives.cudart().cudaMemcpy(block, c_void_p(source.ptr), c_size_t(32), 3) == 0


WRITES = {
    "another upload": lambda block: upload(block, np.ones(8, "f4")),
    "an upload of bytes": lambda block: upload(block, bytes(32), spell=bytes),
    "our own copy": lambda block: cs.memcpy(block, np.ones(8, "f4")),
    "a fill": fill,
    "a copy": copy_on_the_device,
}


@pytest.mark.parametrize("write", WRITES)
def test_whatever_writes_there_ends_it(block, write):
    with silent():
        upload(block, np.ones(8, "i4"))
        WRITES[write](block)
        scale(block, 8)


@pytest.mark.simulator
@pytest.mark.parametrize("name", ["untyped", "_Z1kPv", "_Z1k6Params"])
def test_so_does_a_kernel_that_may_write_anything(block, name):
    with silent():
        upload(block, np.ones(8, "i4"))
        assert launch(kernel(name, sizes=(8,)), 1, 1, block.value) == 0
        scale(block, 8)


def test_so_does_work_outside_every_guard(block):
    with silent():
        upload(block, np.ones(8, "i4"))
    copy_on_the_device(block)
    with silent():
        scale(block, 8)


@pytest.mark.simulator
def test_memory_whose_upload_has_been_used_may_be_given_another_job(block):
    reads_doubles, writes_floats = kernel("_Z1kPKd", sizes=(8,)), kernel("_Z1kPf", sizes=(8,))
    with probable("wrong-dtype", "parameter 1 of k"):
        upload(block, np.ones(8, "f8"))
        launch(writes_floats, 1, 8, block.value)
    with silent():
        upload(block, np.ones(8, "f8"))
        launch(reads_doubles, 1, 1, block.value)
        launch(writes_floats, 1, 8, block.value)
        scale(block, 8)


@pytest.mark.simulator
def test_the_first_chunk_of_an_array_has_no_gaps(block):
    with silent():
        upload(block, np.ones(64, "f4"), 32)
        assert launch(kernel("_Z1kPKf", sizes=(8,)), 1, 1, block.value) == 0


def test_an_uploaded_matrix_is_no_table_of_pointers(block):
    pivots, batched = Array(np.zeros(8, "i4")), natives.cublas().cublasDgetrfBatched
    with refused("wrong-dtype", None, "is taken as pointers"), cs.guard(strict=True):
        upload(block, np.ones((4, 4)))
        batched(natives.handle(), 4, block, 4, ptr(pivots), c_void_p(pivots.address + 16), 1)
