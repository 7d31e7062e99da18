"""The driver is asked once for a pool's slab, and its answer must not outlive the slab."""

import pytest
from stream_support import BYTES, DEFAULT, Pool, must, only, silence, write
from support import run_code

from cublas_safe._native import lib


@pytest.fixture
def pool():
    with silence():
        pool = Pool()
        assert write(pool.take(), DEFAULT) == 0
    yield pool
    lib.cs_forget_arrays(pool.slab, 16 * BYTES)


def test_each_block_of_a_known_slab_keeps_its_own_bounds_and_life(pool):
    block = pool.take(3)
    with silence():
        assert write(block, DEFAULT) == 0
    with only("out-of-bounds", refused=True):
        assert write(block, DEFAULT, BYTES + 1) != 0
    with only("use-after-free"):
        pool.give_back(block)
        write(block, DEFAULT)


def test_a_slab_that_is_freed_under_its_pool_is_gone(pool):
    must("cuMemFree_v2", pool.slab)
    with only("invalid-pointer", refused=True):
        assert write(pool.take(), DEFAULT) != 0


def test_an_allocation_that_is_no_pools_and_is_freed_unseen_is_gone():
    run_code("""
        from stream_support import *
        unhooked = ctypes.cast(driver().lib["cuMemFree_v2"], c_void_p).value
        with only("invalid-pointer", refused=True):
            Pool().take()
            assert write(address := array(), DEFAULT) == 0
            assert ctypes.CFUNCTYPE(ctypes.c_int, c_uint64)(unhooked)(address) == 0
            assert write(address, DEFAULT) != 0
    """)
