"""The short ways through the checks give the verdicts of the long one."""

from ctypes import CFUNCTYPE, c_float, c_long, c_void_p

import natives
import numpy as np
import pytest
from stream_support import BYTES, Pool, array, only, silence, stream, write
from support import assert_close, driver, random, run_code, wide

import cublas_safe as cs
from cublas_safe._native import lib

TIMES, SIDE = 6, 32
"""A matrix of that side fills one of a Pool's blocks."""


def products(
    a, c, *, change=(None, 0, 0), alphas=(1, 1), last_n=SIDE, static=False, name=None, handle=None
):
    loop = natives.load("products", "-O0", name=name).products
    function, first, second = change
    operands = (handle or natives.handle(), c_void_p(a), c_void_p(c), SIDE, c_float(alphas[0]))
    last = (function, c_void_p(first), c_long(second), c_float(alphas[1]), last_n)
    return loop(*operands, TIMES, *last, static)


def by_torch(a, c, **options):
    return products(a, c, name="libtorch_cuda.so", **options)


@pytest.fixture
def pool():
    yield (pool := Pool())
    lib.cs_forget_arrays(pool.slab, 16 * BYTES)


def test_each_repeat_is_made_and_counted():
    values = random((SIDE, SIDE))
    with cs.guard() as report:
        a, c = cs.to_device(values), cs.empty(values.shape, "f4")
        assert products(a.ptr, c.ptr, alphas=(1, 2)) == 0
    assert (report.checked["cublasSgemm_v2"], report.unchecked) == (TIMES, {})
    assert_close(cs.to_host(c), 2 * wide(values) @ values, SIDE)


def test_a_size_that_changes_is_judged_anew():
    with only("out-of-bounds", refused=True):
        products(array(), array(2 * BYTES), last_n=SIDE + 1)


@pytest.mark.parametrize("last_alpha", [0, -0.0, 1])
@pytest.mark.parametrize("static", [False, True])
def test_an_operand_counts_once_its_scalar_is_no_longer_zero(last_alpha, static):
    with only("invalid-pointer", refused=True) if last_alpha else silence():
        products(0, array(), alphas=(0, last_alpha), static=static)


def test_a_table_of_pointers_is_read_each_time():
    operands = map(c_void_p, (array(), array(), array(), array(16)))
    with only("out-of-bounds", "yarray[0]", refused=True, deep=True):
        natives.load("products", "-O0").batches(natives.handle(), *operands, SIDE, TIMES)


def test_a_block_that_its_pool_takes_back_between_two_repeats_is_seen(pool):
    give_back = CFUNCTYPE(None, c_void_p)(pool.give_back)
    with only("use-after-free"):
        products(a := pool.take(0), pool.take(1), change=(give_back, a, 0))


def test_a_free_between_two_repeats_is_seen():
    with only("invalid-pointer", refused=True):
        products(a := array(), array(), change=(driver().lib.cuMemFree_v2, a, 0))


def test_and_so_is_one_that_no_hook_sees():
    run_code("""
        from guard.test_short_paths import *
        import ctypes
        unhooked = ctypes.cast(driver().lib["cuMemFree_v2"], c_void_p).value
        with only("invalid-pointer", refused=True):
            products(a := array(), array(), change=(c_void_p(unhooked), a, 0))
    """)


def test_a_change_of_pointer_mode_between_two_repeats_is_seen():
    blas, handle = natives.cublas(), natives.new_handle()
    with only("pointer-mode", refused=True):
        change = blas.cublasSetPointerMode_v2, handle.value, 1
        products(array(), array(), change=change, handle=handle)
    blas.cublasDestroy_v2(handle)


def test_a_repeat_in_another_stream_races_with_the_one_before():
    blas, handle = natives.cublas(), natives.new_handle()
    with only("stream-race"):
        change = blas.cublasSetStream_v2, handle.value, stream()
        products(array(), array(), change=change, handle=handle)
    blas.cublasDestroy_v2(handle)


def test_a_repeat_is_queued_like_any_call():
    with only("stream-race"):
        products(array(), c := array(), change=(driver().lib.cuCtxSynchronize, 0, 0))
        write(c, stream())


def test_a_frameworks_operands_are_held_to_their_blocks(pool):
    host = np.ones(BYTES)
    with silence(ignore=["leak"]):
        handle = natives.new_handle()
        a, c = pool.take(0), pool.take(2, 2 * BYTES)
        assert by_torch(a, c, handle=handle) == 0
    for rule, operands, last_n in [
        ("out-of-bounds", (a, c), SIDE + 1),
        ("out-of-bounds", (a + 4, c), SIDE),
        ("misaligned", (a, c + 2), SIDE),
        ("overlap", (c, c + BYTES - 4), SIDE),
        ("host-pointer", (host.ctypes.data, c), SIDE),
    ]:
        with only(rule, refused=True):
            assert by_torch(*operands, last_n=last_n, handle=handle) != 0
    with silence():
        assert by_torch(c, c + BYTES, handle=handle) == 0
    scalar_on_gpu = handle, SIDE, c_void_p(a), c_void_p(c)
    with only("pointer-mode", refused=True):
        natives.load("products", "-O0", name="libtorch_cuda.so").scale(*scalar_on_gpu)
    with only("invalid-pointer", refused=True):
        by_torch(a, c, change=(driver().lib.cuMemFree_v2, pool.slab, 0), handle=handle)
    natives.cublas().cublasDestroy_v2(handle)


@pytest.mark.simulator
def test_a_block_on_another_gpu_is_refused_to_a_framework_too(cuda):
    with silence(ignore=["leak"]):
        handle = natives.new_handle()
    cuda.use(1)
    pool = Pool(slab=cuda.alloc(16 * BYTES))
    cuda.use(0)
    with only("wrong-device", refused=True):
        by_torch(pool.take(0), pool.take(1), handle=handle)
    natives.cublas().cublasDestroy_v2(handle)
    cuda.free(pool.slab)
