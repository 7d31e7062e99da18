"""What NumPy and torch tell the map of arrays, and how the routes go in."""

import ctypes
import shutil
import sysconfig
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import natives
import numpy as np
import pytest
from array_support import NUMPY, Found, find, is_dead, watch
from support import run_code

from cublas_safe._native import lib

SIZES = [1, 40, 1023, 1024, 6000, 100_000, 1 << 20, 40 << 20]
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p


@pytest.fixture(autouse=True)
def _watched():
    watch()


def whole(array):
    return Found(NUMPY, array.ctypes.data, array.nbytes)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("make", [np.empty, np.zeros])
def test_a_numpy_array_is_known_to_the_byte(make, size):
    array = make(size, "u1")
    assert find(array.ctypes.data) == find(array[-1:].ctypes.data) == whole(array)
    assert find(array.ctypes.data + size) != whole(array)


def test_numpy_arrays_of_other_threads_are_known():
    with ThreadPoolExecutor(4) as pool:
        arrays = list(pool.map(lambda n: np.zeros(n) + 1, range(1, 2000, 7)))
    assert [find(array.ctypes.data) for array in arrays] == [*map(whole, arrays)]


def test_a_resized_array_has_its_new_bounds():
    array = np.zeros(10)
    for count in (100_000, 50, 3000, 1):
        array.resize(count, refcheck=False)
        assert find(array.ctypes.data) == whole(array)


def test_arrays_that_grow_while_they_are_read_have_their_final_bounds():
    """np.fromstring reallocates without the GIL."""
    for array in (np.fromiter(iter(range(9999)), "i8"), np.fromstring("1 " * 9999, sep=" ")):
        assert find(array.ctypes.data) == whole(array)


def test_tracemalloc_still_sees_numpy():
    tracemalloc.start()
    try:
        array = np.zeros(12345)
        only_numpy = [tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)]
        traces = tracemalloc.take_snapshot().filter_traces(only_numpy).traces
    finally:
        tracemalloc.stop()
    assert [trace.size for trace in traces] == [array.nbytes]
    assert find(array.ctypes.data) == whole(array)


@pytest.mark.no_sanitizer
@pytest.mark.parametrize("size", SIZES)
def test_the_address_of_a_numpy_temporary_is_dead(size):
    run_code(f"""
        import numpy as np
        from array_support import *
        watch()
        address = np.zeros({size}, "u1").ctypes.data
        assert find(address) == find(address) == Found(NUMPY, address, {size}, False)
    """)


@pytest.mark.no_sanitizer
@pytest.mark.parametrize("size", [1024, 6000, 100_000, 1 << 20, 40 << 20])
def test_a_dead_numpy_block_that_malloc_has_handed_on_is_unknown(size):
    """In a process of its own, since in a well-used heap malloc may prefer other blocks."""
    code = f"""
        import ctypes, numpy as np
        from array_support import *
        watch()
        malloc, size = ctypes.CDLL(None).malloc, {size}
        malloc.restype = ctypes.c_void_p
        addresses = [array.ctypes.data for array in [np.empty(size, "u1") for _ in range(8)]]
        blocks = [malloc(ctypes.c_size_t(size)) for _ in range(24)]
        reused = [a for a in addresses if any(block <= a < block + size for block in blocks)]
        assert set(map(find, reused)) == {{None}}
    """
    # Otherwise glibc raises this at the first free, and takes the next large blocks elsewhere.
    run_code(code, MALLOC_MMAP_THRESHOLD_="131072")


def test_a_cached_block_that_numpy_has_given_to_a_scalar_is_unknown():
    address = np.zeros(77, "u1").ctypes.data
    assert is_dead(address)
    scalar = np.void(77)
    assert ctypes.string_at(address, 77) == bytes(scalar)
    assert np.frombuffer(scalar, "u1").ctypes.data == address
    assert find(address) is None


def test_the_map_does_not_grow_with_arrays_that_have_gone():
    before = lib.cs_array_count()
    arrays = [np.empty(n % 300 + 1) for n in range(50_000)]
    assert lib.cs_array_count() >= len(arrays)
    del arrays
    assert lib.cs_array_count() - before <= 4096


def test_installing_imports_nothing_and_a_later_import_is_watched():
    run_code("""
        import sys
        from array_support import *
        watch()
        finders = [*sys.meta_path]
        watch()
        assert sys.meta_path == finders
        assert not {"numpy", "cupy", "torch"} & set(sys.modules)
        import numpy
        array = numpy.ones(5)
        assert find(array.ctypes.data) == Found(NUMPY, array.ctypes.data, 40)
        assert allocators.gaps() == []
    """)


def test_an_older_numpy_array_is_unknown_and_its_free_does_no_harm():
    run_code("""
        import numpy
        from array_support import *
        old = numpy.ones(5)
        address = old.ctypes.data
        watch()
        assert find(address) is None
        del old
        assert find(address) is None
    """)


@pytest.mark.parametrize("order", ["import cupy; watch()", "watch(); import cupy"])
def test_a_cupy_of_unknown_form_is_imported_and_is_a_gap(order, tmp_path):
    (tmp_path / "cupy/cuda").mkdir(parents=True)
    (tmp_path / "cupy/__init__.py").write_text("import cupy.cuda.memory")
    (tmp_path / "cupy/cuda/memory.py").write_text("class BaseMemory: size = 0")
    code = f"from array_support import *; {order}; print(*allocators.gaps(), sep='\\n')"
    device, pinned, types = run_code(code, cwd=tmp_path).stdout.splitlines()
    assert "CuPy's arrays" in device and "has no built-in attribute size" in device
    assert "CuPy's pinned arrays" in pinned
    assert "types and layouts of CuPy's arrays" in types


def test_blocks_of_a_cupy_before_13_5_are_known_and_then_dead(tmp_path):
    source, headers = Path(__file__).with_name("old_cupy.c"), sysconfig.get_path("include")
    (tmp_path / "cupy/cuda").mkdir(parents=True)
    shutil.copy(natives.build(source, f"-I{headers}"), tmp_path / "cupy/cuda/memory.so")
    (tmp_path / "cupy/__init__.py").touch()
    code = """
        import ctypes, support
        from array_support import *
        watch()
        import cupy.cuda.memory as memory
        (new_slab := ctypes.CDLL(memory.__file__).new_slab).restype = ctypes.c_void_p
        for address, is_cupys in ((new_slab(), True), (support.driver().alloc(512), False)):
            memory.slab = address
            block = memory.MemoryPool().malloc(400)
            assert not hasattr(block, "__dict__") and find(address) == Found(CUPY, address, 400)
            del block
            assert is_dead(address) == is_cupys
    """
    run_code(code, cwd=tmp_path)


def torch_stand_in(*flags):
    """Python that loads libraries with torch's names, as `profiler` and `allocator`."""
    profiler = natives.build("c10", cuda=False)
    links = ("-DALLOCATOR", "-Wl,--no-as-needed", profiler)
    allocator = natives.build("c10", *links, *flags, name="libc10_cuda.so", cuda=False)
    return f"allocator, profiler = map(ctypes.CDLL, {(allocator, profiler)})"


@pytest.mark.parametrize("flag", ["-Wl,-z,lazy", "-Wl,-z,now", "-fno-plt"])
@pytest.mark.parametrize("order", ["{}; watch()", "watch(); {}"])
def test_torch_s_reports_reach_both_the_map_and_its_profiler(flag, order):
    run_code(f"""
        import ctypes
        from array_support import *
        {order.format(torch_stand_in(flag))}
        allocator.announce.argtypes = [ctypes.c_int64] * 2
        own, borrowed = 1 << 40, 2 << 40
        inside = ctypes.cast(allocator.announce, ctypes.c_void_p).value
        lib.cs_array_born(CUDA, own, 4096, inside)
        lib.cs_array_born(CUDA, borrowed, 4096, id(None))
        for block in (own, borrowed):
            allocator.announce(block, 512)
            assert find(block) == Found(TORCH, block, 512)
            allocator.announce(block, -512)
            assert [*(ctypes.c_int64 * 5).in_dll(profiler, "heard")] == [block, -512, 11, 22, 33]
        assert find(own) == Found(TORCH, own, 512, False)
        assert find(borrowed) == Found(CUDA, borrowed, 4096)
    """)


TORCH_IN_USE = """
        import ctypes, sys, types
        from array_support import *
        blocks = [dict(size=512, state="inactive"), dict(size=1024, state="active_allocated")]
        segments = [
            dict(address=n << 40, total_size=1536, blocks=blocks, segment_pool_id=(0, n == 2),
                 is_expandable=n == 3)
            for n in (1, 2, 3)
        ]
        sys.modules["torch.cuda"] = types.SimpleNamespace(
            is_initialized=lambda: True,
            get_allocator_backend=lambda: "native",
            memory_snapshot=lambda: segments,
        )
"""


def test_older_tensors_are_seeded_and_only_ordinary_segments_with_them():
    run_code(f"""{TORCH_IN_USE}
        {torch_stand_in()}
        watch()
        starts = [n << 40 for n in (1, 2, 3)]
        assert [find(a + 512) for a in starts] == [Found(TORCH, a + 512, 1024) for a in starts]
        assert [find(a) for a in starts] == [Found(CUDA, 1 << 40, 1536), None, None]
        assert allocators.gaps() == []
    """)


def test_a_torch_without_the_route_is_a_gap_and_is_not_seeded():
    run_code(f"""{TORCH_IN_USE}
        watch()
        assert find((1 << 40) + 512) is None
        [gap] = allocators.gaps()
        assert "torch's tensors" in gap
    """)
