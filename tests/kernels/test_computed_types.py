"""An array or a scalar must have the type that the kernel computes with."""

from ctypes import c_double, c_float, c_int, c_longlong, c_uint

import numpy as np
import pytest
from kernel_support import Kernels, device
from launch_support import pack
from support import View

kernels = Kernels("types")
N = 64


@pytest.mark.parametrize("dtype", ["f8", "i4", "i8"])
def test_an_input_of_another_type_is_probable(dtype):
    kernels.scale(device(N), device(N), 2.0, block=N).assert_silent()
    launch = kernels.scale(device(N, dtype), device(N), 2.0, block=N)
    finding = launch.assert_probable("wrong-dtype", "reads float32 from", np.dtype(dtype).name)
    assert finding.argument == "parameter 1 of scale"


@pytest.mark.parametrize("dtype", ["f8", "i4"])
def test_so_is_an_output(dtype):
    launch = kernels.scale(device(N), device(N, dtype), 2.0, block=N)
    launch.assert_probable("wrong-dtype", "writes float32 to", np.dtype(dtype).name)


def test_floats_that_are_too_short_for_doubles_are_refused():
    y = device(N, "f8")
    kernels.scale_doubles(device(N, "f8"), y, c_double(2), block=N).assert_silent()
    status, found, _ = kernels.scale_doubles(device(N), y, c_double(2), block=N).outcome()
    assert status
    assert "float32" in str(found[0])


def test_int64_indices_are_not_ints():
    x, y = device(N), device(N)
    kernels.gather(x, device(N, "i4"), y, block=N).assert_silent(read="part")
    kernels.gather(x, device(N, "u4"), y, block=N).assert_silent(read="part")
    kernels.gather(x, device(N, "i8"), y, block=N).assert_probable("wrong-dtype", "int64")


def test_but_a_compiler_may_load_only_their_lower_halves():
    launch = kernels.gather_narrowed(device(N), device(N, "i8"), device(N), block=N)
    launch.assert_silent(read="part")


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i8", "c8"])
def test_any_data_may_be_moved_as_words_or_hashed(dtype):
    x, y = (device(4 * N // np.dtype(dtype).itemsize, dtype) for _ in range(2))
    kernels.move_words(x, y, block=N).assert_silent()
    kernels.move_vectors(x, y, block=N // 4).assert_silent()
    kernels.hash(x, device(N, "u4"), block=N).assert_silent()


def test_complex_numbers_are_pairs_of_floats_and_bytes_are_anything():
    kernels.scale(device(N // 2, "c8"), device(4 * N, "u1"), 2.0, block=N).assert_silent()


def test_a_workspace_may_have_any_type():
    work = device(100, "f8")
    kernels.through_workspace(device(N), work, device(N), block=N).assert_silent()


@pytest.mark.parametrize(("dtype", "count"), [("f2", 2 * N), ("u2", 2 * N), ("i4", N)])
def test_halves_may_be_packed_and_kept_as_integers(dtype, count):
    kernels.square_halves(device(count, dtype), device(count, dtype), block=N).assert_silent()


def test_but_floats_are_not_halves():
    kernels.widen_halves(device(N, "f2"), device(N), block=N).assert_silent()
    launch = kernels.widen_halves(device(N), device(N), block=N)
    launch.assert_probable("wrong-dtype", "reads float16 from", "float32")


def test_a_kernel_may_cast_bits_on_purpose():
    kernels.clear_signs(device(N), device(N), block=N).assert_silent()
    kernels.next_float(device(N), device(N), block=N).assert_silent()
    kernels.twice_bits(device(N, "i4"), device(N), block=N).assert_silent()


def test_of_two_views_of_a_buffer_the_one_that_fits_counts():
    doubles = device(N // 2, "f8")
    kernels.scale(View(doubles.address, (N,)), device(N), 2.0, block=N).assert_silent()


def test_what_goes_through_shared_memory_has_only_its_declared_type():
    kernels.typed_through_shared(device(N), device(N), block=N).assert_silent()
    launch = kernels.typed_through_shared(device(N, "f8"), device(N), block=N)
    launch.assert_probable("wrong-dtype", "float64")
    kernels.through_shared(device(N, "f8"), device(N), block=N).assert_silent()


@pytest.mark.parametrize("move", [kernels.typed_copy, kernels.typed_reverse], ids=["copy", "tile"])
def test_other_data_may_be_moved_as_floats_if_the_launch_counts_its_bytes(move):
    for dtype, count in (("i4", N), ("f2", 2 * N), ("f8", N // 2)):
        move(device(count, dtype), device(count, dtype), block=N).assert_silent()
    move(device(N, "f8"), device(N), block=N).assert_probable("wrong-dtype", "float64")


def test_a_fill_must_not_count_wider_elements():
    kernels.typed_clear(device(N // 2, "f8"), block=N).assert_silent()
    kernels.typed_clear(device(N, "f8"), block=N).assert_probable("wrong-dtype", "float64")


def test_what_is_gathered_has_a_type_only_if_the_kernel_computes_with_it():
    indices, y = device(N, "i4"), device(N)
    kernels.typed_gather(device(N, "f2"), indices, y, block=N).assert_silent(read="part")
    kernels.gather_twice(device(N), indices, y, block=N).assert_silent(read="part")
    launch = kernels.gather_twice(device(N, "f8"), indices, y, block=N)
    launch.assert_probable("wrong-dtype", "float64")


def test_a_kernel_may_choose_its_format_as_it_runs():
    kernels.widen_either(device(N, "f2"), device(N), 0, block=N).assert_silent()


def arrays_for(name):
    return [device(N, "f8" if "doubles" in name else "f4") for _ in range(1 + ("scale" in name))]


def by_ctypes(name, value):
    return getattr(kernels, name)(*arrays_for(name), value, block=N)


def by_numpy(name, value):
    """As cuda-python's samples make a table: of arrays that hold one element each."""
    arrays = arrays_for(name)
    scalar = np.array([value.value, 0], type(value))[:1]  # a wider parameter reads on past it
    values = [*(np.array([x.address], "u8") for x in arrays), scalar]
    launch = getattr(kernels, name)(table=[x.ctypes.data for x in values], block=N)
    launch.keeps = arrays, values
    return launch


@pytest.mark.parametrize("make", [by_ctypes, by_numpy])
@pytest.mark.parametrize(
    ("name", "right", "wrong", "words"),
    [
        ("scale", c_float, c_double, "takes parameter 3 as float32, but is given float64"),
        ("scale", c_float, c_int, "takes parameter 3 as float32, but is given int32"),
        ("scale_doubles", c_double, c_float, "takes parameter 3 as float64, but is given float32"),
        ("fill_first", c_int, c_float, "takes parameter 2 as int32, but is given float32"),
    ],
)
def test_a_scalar_of_another_type_is_probable(name, right, wrong, words, make):
    make(name, right(2)).assert_silent()
    make(name, wrong(2)).assert_probable("wrong-dtype", words)


@pytest.mark.parametrize("make", [by_ctypes, by_numpy])
@pytest.mark.parametrize("kind", [c_uint, c_longlong])
def test_an_int_may_be_given_unsigned_or_wider(kind, make):
    make("fill_first", kind(2)).assert_silent()


def test_a_narrower_integer_is_padded_with_zeros_by_ctypes_and_not_at_all_by_numpy():
    by_ctypes("fill_first_wide", c_int(2)).assert_silent()
    by_ctypes("fill_first_wide", c_int(-1)).assert_probable("wrong-dtype", "is given int32")
    launch = by_numpy("fill_first_wide", c_int(2))
    launch.assert_probable("wrong-dtype", "as int64, but is given int32")


@pytest.mark.parametrize("form", ["plain", "extended"])
def test_a_packed_buffer_has_just_the_parameters_length(form):
    x, y = device(N), device(N)
    whole = pack(x.address, y.address, c_float(2))
    kernels.scale(packed=whole, block=N, form=form).assert_silent()
    for wrong in (whole[:-1], pack(x.address, y.address, c_double(2))):
        words = f"the packed buffer has {len(wrong)} bytes, but scale takes 20"
        kernels.scale(packed=wrong, block=N, form=form).assert_refused("launch-arguments", words)


def test_the_pointers_in_a_packed_buffer_are_checked():
    x, y = device(N), device(N - 1)
    launch = kernels.scale(packed=pack(x.address, y.address, c_float(2)), block=N)
    launch.assert_refused("out-of-bounds", "writes 4 bytes past the end")
