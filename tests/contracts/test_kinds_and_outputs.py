"""Handles of another kind, unloaded kernels, parameters that the CPU stores in, and lent memory."""

from ctypes import byref, c_float, c_size_t, c_void_p

import natives
import numpy as np
import nvcc_support
import pytest
from kernel_support import Kernels, device
from launch_support import launch
from solver_support import cusolver
from stream_support import Pool, array, call, event, must, only, silence, stream

from cublas_safe._contracts.parameters import outputs_of
from cublas_safe._contracts.table import ROUTINES

SHORT = np.zeros(1, "i4")


def test_an_event_is_no_stream_and_a_stream_no_event():
    with silence():
        mark, side = event(), stream()
        must("cuEventRecord", mark, side)
    with only("invalid-handle", "hStream", "is an event", refused=True):
        assert call("cuStreamSynchronize", mark)
    with only("invalid-handle", "hEvent", "is a stream", refused=True):
        assert call("cuEventSynchronize", side)


def test_one_librarys_handle_is_not_anothers(cuda):
    x, solver = c_void_p(array()), c_void_p()
    with only("invalid-handle", "cuSOLVER", refused=True):
        assert cusolver().cusolverDnCreate(byref(solver)) == 0
        assert natives.cublas().cublasSscal_v2(solver, 4, byref(c_float(2)), x, 1)
        assert cusolver().cusolverDnDestroy(solver) == 0


def test_an_address_may_be_reused_for_a_handle_of_another_kind():
    with silence():
        for _ in range(50):
            must("cuEventDestroy_v2", event())
            must("cuStreamSynchronize", side := stream())
            must("cuStreamDestroy_v2", side)


def test_a_kernel_of_an_unloaded_module_is_refused():
    y, module = device(32), nvcc_support.Module(Kernels("bounds").ptx)
    function = module["fill_unchecked"]
    with nvcc_support.launches_succeed():
        with silence():
            assert launch(function, 1, 32, y.address) == 0
        with only("invalid-handle", "no kernel that is loaded", refused=True):
            must("cuModuleUnload", module.handle)
            assert launch(function, 1, 32, y.address)


@pytest.mark.parametrize(
    ("slot", "rule", "words"),
    [
        (lambda: None, "invalid-pointer", "the CPU stores 8 bytes"),
        (lambda: c_void_p(SHORT.ctypes.data), "out-of-bounds", "has room for 4 bytes"),
        (lambda: c_void_p(array()), "device-pointer", "the CPU stores 8 bytes"),
    ],
    ids=["null", "short", "on the GPU"],
)
def test_an_output_needs_room_on_the_host(slot, rule, words):
    with only(rule, "dptr", words, refused=True):
        assert call("cuMemAlloc_v2", slot(), c_size_t(64))


def test_an_output_may_be_a_field_or_an_element():
    slots = (c_void_p * 3)()
    with silence():
        must("cuMemAlloc_v2", byref(slots, 16), c_size_t(64))
        must("cuMemFree_v2", slots[2])


@pytest.mark.parametrize(
    ("name", "sizes", "required"),
    [
        ("cublasCreate_v2", [8], True),
        ("cudaEventElapsedTime", [4], True),
        ("cusolverDnSgetrf_bufferSize", [4], True),
        ("cudaMallocPitch", [8, 8], False),
        ("cublasSgemm_v2", [], False),
    ],
)
def test_outputs_are_found_from_the_table(name, sizes, required):
    found = outputs_of(ROUTINES[name].family)
    assert [(x.size, x.is_required) for x in found] == [(size, required) for size in sizes]


def test_memory_that_a_pool_has_lent_cannot_be_freed(cuda):
    with only("invalid-pointer", "torch", "pool", refused=True):
        pool = Pool()
        assert call("cuMemFree_v2", pool.take())
    pool.give_back(pool.slab)
