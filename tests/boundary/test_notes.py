"""An array is noted when its address is taken, and the note lasts as long as its block."""

import array
import ctypes
import mmap
import zlib
from ctypes import byref, c_double, c_float, c_size_t, c_void_p

import cffi
import natives
import numpy as np
import pytest
from array_support import find
from boundary_support import (
    RAN,
    TO_DEVICE,
    Array,
    download,
    f32,
    probable,
    ptr,
    scale,
    sevens,
    silent,
    user_library,
)
from support import View, refused, run_code

import cublas_safe as cs
from cublas_safe._native import lib

pytestmark = pytest.mark.usefixtures("cuda")
FFI = cffi.FFI()


def as_alpha(address):
    """cuBLAS computes with one float from there."""
    x = Array(np.ones(4, "f4"))
    return natives.cublas().cublasSscal_v2(natives.handle(), 4, c_void_p(address), ptr(x), 1)


NUMPY_ROUTES = {
    "ctypes": lambda x: x.ctypes.data,
    "interface": lambda x: x.__array_interface__["data"][0],
    "as_ctypes": lambda x: ctypes.addressof(np.ctypeslib.as_ctypes(x)),
    "cffi's from_buffer": lambda x: int(FFI.cast("uintptr_t", FFI.from_buffer(x))),
}
TORCH_ROUTES = {
    "data_ptr": lambda torch, x: x.data_ptr(),
    "Parameter": lambda torch, x: torch.nn.Parameter(x).data_ptr(),
    "a flattened view": lambda torch, x: x.view(-1).data_ptr(),
    "a subclass": lambda torch, x: x.as_subclass(type("Mine", (torch.Tensor,), {})).data_ptr(),
    "through NumPy": lambda torch, x: x.numpy().ctypes.data,
}


@pytest.mark.parametrize("route", NUMPY_ROUTES)
def test_each_way_to_a_numpy_arrays_address(route):
    with silent():
        as_alpha(NUMPY_ROUTES[route](floats := np.ones(2, "f4")))
    with probable("wrong-dtype", "its array holds float64"):
        as_alpha(NUMPY_ROUTES[route](doubles := np.ones(2)))
    assert floats.all() and doubles.all()


@pytest.mark.parametrize("route", TORCH_ROUTES)
def test_each_way_to_a_tensors_address(route, torch):
    floats, doubles = torch.ones(2, 2), torch.ones(2, 2, dtype=torch.float64)
    with silent():
        as_alpha(TORCH_ROUTES[route](torch, floats))
    with probable("wrong-dtype", "its array holds float64"):
        as_alpha(TORCH_ROUTES[route](torch, doubles))


@pytest.mark.parametrize(
    "spell", [lambda x: x.ptr, lambda x: x.__cuda_array_interface__["data"][0]]
)
def test_our_own_arrays(spell):
    floats, doubles = cs.to_device(np.ones(8, "f4")), cs.to_device(np.ones(8))
    with silent():
        scale(c_void_p(spell(floats)), 8)
    with probable("wrong-dtype", "doubles, cublas_safe float64 (8,)"):
        scale(c_void_p(spell(doubles)), 8)


DEVICE_ROUTES = {
    "cupy": lambda cupy, dtype: (x := cupy.ones(8, dtype), x.data.ptr),
    "cupy's interface": lambda cupy, dtype: (
        x := cupy.ones(8, dtype),
        x.__cuda_array_interface__["data"][0],
    ),
    "torch": lambda torch, dtype: (x := torch.from_numpy(np.ones(8, dtype)).cuda(), x.data_ptr()),
    "jax": lambda jax, dtype: (x := jax.numpy.ones(8, dtype), x.unsafe_buffer_pointer()),
    "jax's interface": lambda jax, dtype: (
        x := jax.numpy.ones(8, dtype),
        x.__cuda_array_interface__["data"][0],
    ),
}


@pytest.mark.gpu
@pytest.mark.parametrize("route", DEVICE_ROUTES)
def test_each_way_to_a_device_arrays_address(route):
    library = pytest.importorskip(name := route.partition("'")[0])
    with silent() as report:
        _floats, address = DEVICE_ROUTES[route](library, "f4")
        scale(c_void_p(address), 8)
    assert not [gap for gap in report.gaps if "types and layouts" in gap]
    with probable("wrong-dtype", f"{name} int32 (8,)"):
        _words, address = DEVICE_ROUTES[route](library, "i4")
        scale(c_void_p(address), 8)


def test_a_view_that_was_only_hashed_says_nothing_against_its_base():
    with silent():
        floats = np.ones(4, "f4")
        assert zlib.crc32(floats.view("u4")) and zlib.crc32(np.broadcast_to(floats, 4))
        as_alpha(address := cs.classify(floats).address)
        assert download(c_void_p(address), 16) == 0


def test_every_call_is_checked():
    with probable("wrong-dtype") as report:
        for turn in range(40):
            x = cs.to_device(np.ones(8, "f8" if turn in (19, 37) else "f4"))
            scale(c_void_p(x.ptr), 8)
    assert report.findings[0].count == 2


def test_a_base_in_a_variable_does_not_excuse_its_column():
    target, copy = sevens(), natives.cudart().cudaMemcpy
    with probable("wrong-layout", "numpy float32 (8,)"):
        matrix = np.ones((8, 3), "f4")
        copy(target, ptr(matrix[:, 0]), c_size_t(32), TO_DEVICE)


@pytest.mark.no_sanitizer
def test_a_note_ends_with_its_block():
    with silent():
        as_alpha(old := (floats := np.ones(37, "f4")).ctypes.data)
    with probable("wrong-dtype", "int32"):
        del floats
        words = np.ones(37, "i4")
        assert words.ctypes.data == old
        as_alpha(old)


def test_a_block_keeps_few_notes_and_forgets_no_view_that_fits():
    with silent():
        arena = np.zeros(4000, "i4")
        floats = arena[:2].view("f4").ctypes.data
        entries = lib.cs_array_count()
        for start in range(2000):
            assert arena[start % 2 : start + 2].ctypes.data
        assert lib.cs_array_count() == entries
        as_alpha(floats)


def test_many_views_of_one_type_still_have_that_type():
    with probable("wrong-dtype", "float64"):
        rows = np.ones((50, 2))
        as_alpha([row.ctypes.data for row in rows][0])  # noqa: RUF015


def test_a_tensor_on_the_cpu_is_in_the_map_until_its_storage_is_freed(torch):
    with silent():
        x = torch.ones(100)
        view, address = x[50:], x[50:].data_ptr()
        assert find(address) == (lib.CS_BY_TORCH_CPU, address - 200, 400, True)
        del x
        assert find(address).alive
        view.untyped_storage().resize_(0)
        assert not find(address) or not find(address).alive


def test_a_tensor_over_lent_memory_stands_for_all_of_it(torch):
    with silent():
        whole = np.zeros(100, "f4")
        assert download(ptr(torch.from_numpy(whole[:10])), 400) == 0


@pytest.mark.parametrize("spell", [byref, ctypes.pointer, lambda x: c_void_p(ctypes.addressof(x))])
def test_a_ctypes_number_has_bounds(spell):
    source, copy = sevens(), natives.cudart().cudaMemcpy
    with refused("out-of-bounds", "dst", "8 bytes", "only 4"), cs.guard():
        copy(spell(small := c_float()), source, c_size_t(8), 2)
    with silent():
        assert copy(spell(large := c_double()), source, c_size_t(8), 2) == 0
    assert large.value and not small.value


def test_a_field_or_a_part_stands_for_the_object_that_it_lies_in():
    class Record(ctypes.Structure):
        _fields_ = (("head", c_float * 1), ("rest", c_float * 3))

    record, mapped, numbers = Record(), mmap.mmap(-1, 4096), array.array("f", bytes(16))
    parts = [record.head, c_float.from_buffer(mapped), c_float.from_buffer(numbers)]
    for part, size in zip(parts, (16, 4096, 16), strict=True):
        with silent():
            assert download(byref(part), size) == 0
        with refused("out-of-bounds", "dst"), cs.guard():
            download(byref(part), size + 1)


def test_a_number_behind_a_pointer_says_nothing_of_its_memory():
    row = (c_float * 4)()
    first = ctypes.cast(row, ctypes.POINTER(c_float)).contents
    with silent():
        assert download(byref(first), 16) == 0


def test_a_view_of_a_librarys_memory_is_noted_for_one_call(cuda):
    block, _ = cuda.alloc(64), natives.handle()
    words = View(block, (16,), "i4")
    with probable("wrong-dtype", "words"):
        scale(ptr(words), 16)
    with silent():
        scale(c_void_p(block), 16)


@pytest.mark.parametrize("name", ["cublasScopy_v2", "cublasSswap_v2"])
def test_a_routine_that_only_moves_bits_has_no_type(name):
    x, y = Array(np.arange(8, dtype="i4")), Array(np.zeros(8, "i4"))
    with silent():
        assert getattr(natives.cublas(), name)(natives.handle(), 8, ptr(x), 1, ptr(y), 1) == RAN
    assert (y.get() == x.host).all()


def through_scratch(scratch, out, wrap=lambda library: library):
    a, b = Array(np.ones((6, 4), "f4", order="F")), Array(np.eye(4, dtype="f4"))
    call = wrap(user_library()).through_scratch
    assert call(natives.handle(), *map(ptr, (a, b, scratch, out))) == RAN


@pytest.mark.parametrize("wrap", [lambda library: library, cs.wrap], ids=["plain", "wrapped"])
@pytest.mark.parametrize(("shape", "dtype"), [((6, 4), "f4"), (100, "i4"), (12, "f8")])
def test_scratch_may_have_any_type_and_order(shape, dtype, wrap):
    scratch, out = Array(np.zeros(shape, dtype)), Array(np.zeros(24, "f4"))
    with silent():
        for _ in range(2):
            through_scratch(scratch, out, wrap)
    assert (out.get() == 1).all()


def test_an_output_has_just_the_elements_that_are_written():
    with probable("wrong-dtype", "C is taken as float32", "float64 (24,)"):
        through_scratch(Array(np.zeros(24, "f4")), Array(np.zeros(24)))


def test_a_row_major_output_that_python_passes_itself_is_no_scratch():
    a, b = Array(np.ones((6, 4), "f4", order="F")), Array(np.eye(4, dtype="f4"))
    c, gemm = Array(np.zeros((6, 4), "f4")), natives.cublas().cublasSgemm_v2
    with probable("wrong-layout", "row-major 6x4"):
        gemm(natives.handle(), 0, 0, 6, 4, 4, f32(1), ptr(a), 6, ptr(b), 4, f32(0), ptr(c), 6)


@pytest.mark.usefixtures("torch")
def test_a_torch_with_no_exchange_table_is_read_in_python():
    run_code("""
        import ctypes, natives, support, torch, cublas_safe as cs
        torch.Tensor.__dlpack_c_exchange_api__ = None
        x, handle, scale = cs.empty(4, "f4"), natives.handle(), natives.cublas().cublasSscal_v2
        with support.refused("wrong-dtype", "alpha", "torch float64 (2,)"), cs.guard(strict=True):
            for alpha in (torch.ones(2), torch.ones(2).double()):
                scale(handle, 4, ctypes.c_void_p(alpha.data_ptr()), ctypes.c_void_p(x.ptr), 1)
    """)


def test_a_release_that_lacks_a_route_is_a_named_gap(tmp_path):
    (tmp_path / "torch.py").write_text("class Tensor: pass\nUntypedStorage = Tensor")
    code = "import cublas_safe as cs\nwith cs.guard() as report:\n import torch\nprint(report.gaps)"
    assert "types and layouts of torch's tensors" in run_code(code, cwd=tmp_path).stdout
