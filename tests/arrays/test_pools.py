"""What the real pools of CuPy and torch tell the map of arrays."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from array_support import CUDA, CUPY, PINNED, TORCH, Found, find, is_dead, watch
from support import SIMULATED, run_code

from cublas_safe._guard import allocators

pytestmark = pytest.mark.gpu

# At collection, since CuPy's static runtime is heard only if the hooks precede its first use.
if not SIMULATED:
    watch()


@pytest.fixture
def pool(cupy):
    """A pool of the test's own, with one allocation of 4096 bytes."""
    made = cupy.cuda.MemoryPool()
    made.malloc(4096)
    with cupy.cuda.using_allocator(made.malloc):
        yield made
    made.free_all_blocks()


def test_a_cupy_array_is_exact_until_it_dies(cupy, pool):
    array = cupy.empty(100, "f4")
    address, view = array.data.ptr, array[50:]
    del array
    assert find(view.data.ptr) == Found(CUPY, address, 400)
    assert find(address + 400).allocator == CUDA
    del view
    assert find(address) == Found(CUPY, address, 400, False)
    assert pool.used_bytes() == 0
    assert allocators.gaps() == []


def test_a_block_that_another_thread_takes_from_the_pool_lives_again(pool):
    address = pool.malloc(400).ptr
    with ThreadPoolExecutor() as threads:
        kept = threads.submit(pool.malloc, 24).result()
    assert find(kept.ptr) == Found(CUPY, address, 24)
    assert not is_dead(address + 24)


def test_a_program_that_asks_for_the_block_s_size_may_use_all_of_it(cupy, pool):
    array = cupy.empty(100, "f4")
    assert array.data.mem.size == 512
    assert find(array.data.ptr + 511) == Found(CUPY, array.data.ptr, 512)


def test_a_block_freed_by_hand_does_not_take_its_successor_along(pool):
    first = pool.malloc(400)
    first.mem.free()
    second = pool.malloc(100)
    assert second.ptr == first.ptr
    del first
    assert find(second.ptr) == Found(CUPY, second.ptr, 100)


def test_a_pool_on_top_of_another_has_no_dead_blocks(cupy, pool):
    upper = cupy.cuda.MemoryPool(pool.malloc)
    block = upper.malloc(400)
    address = block.ptr
    assert find(address) == Found(CUPY, address, 400)
    del block
    assert not is_dead(address)
    upper.free_all_blocks()


def test_a_pool_s_refusals_are_its_own(cupy, pool):
    pool.set_limit(4096)
    with pytest.raises(cupy.cuda.memory.OutOfMemoryError):
        pool.malloc(8192)
    with pytest.raises(TypeError):
        pool.malloc()
    assert pool.malloc(0).ptr == 0
    assert find(pool.malloc(np.int64(8)).ptr).size == 8


def test_pinned_memory_is_exact_only_where_the_rest_of_its_block_is_out_of_reach(cupy):
    import cupyx

    array, memory = cupyx.empty_pinned(300, "f4"), cupy.cuda.alloc_pinned_memory(1200)
    assert find(array.ctypes.data) == Found(PINNED, array.ctypes.data, 1200)
    assert find(memory.ptr) == Found(PINNED, memory.ptr, len(memoryview(memory)))


def test_a_pinned_block_is_dead_while_its_pool_holds_it(cupy):
    pinned = cupy.cuda.PinnedMemoryPool()
    address = pinned.malloc(1024).ptr
    assert pinned.malloc(1000).ptr == address
    assert find(address) == Found(PINNED, address, 1024, False)


def test_older_cupy_arrays_are_seeded_and_the_allocator_is_the_same():
    run_code("""
        import cupy, cupyx
        from array_support import *
        old, pinned = cupy.empty(100, "f4"), cupyx.empty_pinned(100, "f4")
        allocator, address = cupy.cuda.get_allocator(), old.data.ptr
        watch()
        assert cupy.cuda.get_allocator() is allocator
        assert allocator == cupy.get_default_memory_pool().malloc
        assert find(address) == Found(CUPY, address, 512)
        assert find(pinned.ctypes.data) == Found(PINNED, pinned.ctypes.data, 512)
        del old
        assert find(address) is None
        new = cupy.empty(7, "f4")
        assert find(new.data.ptr) == Found(CUPY, new.data.ptr, 28)
    """)


def test_tensors_old_and_new_are_known_and_then_dead(torch):
    run_code("""
        import torch
        from array_support import *
        old = torch.empty(100, device="cuda")
        watch()
        assert allocators.gaps() == []
        new = torch.empty(200, device="cuda")
        blocks = [Found(TORCH, old.data_ptr(), 400), Found(TORCH, new.data_ptr(), 800)]
        assert [find(block.address) for block in blocks] == blocks
        del old, new
        assert [find(b.address) for b in blocks] == [b._replace(alive=False) for b in blocks]
        with torch.profiler.profile(profile_memory=True) as profile:
            kept = torch.empty(1000, device="cuda")
        assert any(event.device_memory_usage == 4096 for event in profile.events())
    """)


def test_a_block_in_an_expandable_segment_is_known_only_while_it_lives(torch):
    code = """
        from array_support import *
        watch()
        import torch
        assert allocators.gaps() == [] and not torch.cuda.is_initialized()
        tensor = torch.empty(100, device="cuda")
        address = tensor.data_ptr()
        assert find(address) == Found(TORCH, address, 400)
        del tensor
        torch.cuda.empty_cache()
        assert not is_dead(address)
    """
    run_code(code, PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True")


def test_a_graph_s_private_tensors_are_never_dead(torch):
    source, graph = torch.ones(100, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        temporary = source * 2
        result = temporary + 1
        addresses = temporary.data_ptr(), result.data_ptr()
        del temporary
    graph.replay()
    assert result.sum() == 300
    assert find(addresses[1]) == Found(TORCH, addresses[1], 400)
    del result
    assert not any(map(is_dead, addresses))
