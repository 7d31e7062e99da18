import ctypes
import mmap

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices
from support import View, mirror, random, refused

import cublas_safe as cs


@pytest.mark.parametrize("direction", ["h2d", "d2h", "d2d", "h2h"])
def test_the_direction_is_inferred_and_a_stated_one_is_verified(direction):
    place = {"h": np.copy, "d": cs.to_device}
    values = random((3, 4))
    for stated in (None, "h2d", "d2h", "d2d", "h2h"):
        src, dst = place[direction[0]](values), place[direction[2]](np.zeros_like(values))
        if stated in (None, direction):
            cs.memcpy(dst, src, direction=stated)
            assert np.array_equal(cs.to_host(dst), values)
        else:
            with refused("copy-direction", None, stated, f"make it {direction}"):
                cs.memcpy(dst, src, direction=stated)
            assert not cs.to_host(dst).any()


def test_an_unknown_direction_is_refused():
    with refused("copy-direction", "direction", "direction is 'up'", "h2d, d2h, d2d, h2h"):
        cs.memcpy(np.zeros(1), np.ones(1), direction="up")


def test_managed_memory_suits_any_direction(cuda):
    managed, back = cuda.managed(32), np.zeros(4)
    cs.memcpy(managed, np.arange(4.0), direction="h2h")
    cs.memcpy(back, managed, direction="d2h")
    assert back.tolist() == [0, 1, 2, 3]


def test_both_ends_are_held_to_their_bounds():
    device, host = cs.to_device(np.zeros(4, "f4")), np.ones(8, "f4")
    cs.memcpy(device.ptr, host, 16)
    with refused("out-of-bounds", "dst", "17 bytes", "16 bytes"):
        cs.memcpy(device.ptr, host, 17)
    with refused("out-of-bounds", "src", "array"):
        cs.memcpy(device, host[:3], 16)
    with refused("out-of-bounds", "dst"):
        cs.memcpy(ctypes.byref(ctypes.c_float()), device, 8)
    with refused("out-of-bounds", "dst"):
        cs.memcpy(device, host)
    with refused("out-of-bounds", "dst", "unmapped"):
        cs.memcpy(ctypes.addressof(bare := ctypes.c_float()), device.ptr, 1 << 46)
    assert not bare.value
    with refused("bad-dimension", "dst", "nbytes"):
        cs.memcpy(host, device)
    with refused("bad-dimension", "nbytes"):
        cs.memcpy(host, device, -1)
    with pytest.raises(ValueError, match="needs nbytes"):
        cs.memcpy(host.ctypes.data, device.ptr)


def test_read_only_and_overlapping_destinations_are_refused():
    device = cs.to_device(np.arange(8, dtype="u1"))
    with refused("read-only", "dst"):
        cs.memcpy(bytes(8), device)
    with refused("overlap", "dst"):
        cs.memcpy(device.ptr + 3, device.ptr, 4)
    cs.memcpy(device.ptr + 4, device.ptr, 4)
    assert cs.to_host(device).tolist() == [0, 1, 2, 3] * 2


@pytest.mark.parametrize(
    ("rule", "src"),
    [
        ("wrong-layout", random((3, 2)).T),
        ("wrong-layout", random((3, 2))),
        ("wrong-layout", random((2, 6))[:, ::2]),
        ("wrong-layout", random((2, 3))[::-1]),
        ("wrong-dtype", np.zeros((2, 3), "i4")),
    ],
)
def test_a_copy_that_would_scramble_is_refused(rule, src):
    with refused(rule):
        cs.memcpy(cs.empty((2, 3), "f4"), src)


def test_equal_layouts_flat_arrays_and_raw_bytes_are_accepted():
    values = random((2, 3))
    for dst, src in [
        (cs.empty((2, 3), "f4").T, values.T),
        (cs.empty(6, "f4"), values),
        (cs.empty((2, 3), "f4"), values.tobytes()),
    ]:
        cs.memcpy(dst, src)
        assert cs.to_host(View(dst, (2, 3))).tobytes() == values.tobytes()
    cs.memcpy(0, 0, 0)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_any_strided_array_makes_the_round_trip(data):
    shape = data.draw(st.sampled_from([(7,), (5, 6), (3, 4, 5), (4, 5, 9000), (3, 2, 3, 9000)]))
    base = random(shape, data.draw(st.sampled_from(["f2", "f8", "c16"])))
    view = base[
        (*data.draw(basic_indices(shape, allow_ellipsis=False).map(np.index_exp.__getitem__)), ...)
    ]
    view = view.transpose(data.draw(st.permutations(range(view.ndim))))
    for copy in (cs.to_host(mirror(view)), cs.to_host(cs.to_device(view))):
        assert copy.dtype == view.dtype
        assert copy.flags.c_contiguous
        assert np.array_equal(copy, view)


@pytest.mark.parametrize(
    "values",
    [
        np.broadcast_to(np.arange(3), (4, 3)),
        np.array([(1, 2.5)], dtype=[("n", "i2"), ("x", "f4")]),
        np.array(7.5),
        np.zeros((0, 3)),
        np.array([True, False]),
    ],
    ids=["broadcast", "structured", "0-d", "empty", "bool"],
)
def test_unusual_arrays_make_the_round_trip(values):
    back = cs.to_host(cs.to_device(values))
    assert (back.dtype, back.shape, back.tolist()) == (values.dtype, values.shape, values.tolist())


def test_a_column_of_a_huge_matrix_comes_back_without_the_rest():
    buffer = cs.empty(3 << 31, "u1")
    for row in range(3):
        cs.memcpy(buffer.ptr + (row << 31), bytes([row + 1]))
    assert cs.to_host(View(buffer, (3,), "u1", (1 << 31,))).tolist() == [1, 2, 3]


def test_empty_refuses_what_cannot_exist():
    with refused("bad-dimension", "shape"):
        cs.empty((2, -1), "f4")
    with refused("wrong-dtype", "dtype"):
        cs.empty(2, object)
    with refused("wrong-device", "device"):
        cs.empty(2, "f4", device=99)
    with refused("wrong-device", "device", "to_device: there is no GPU 99"):
        cs.to_device([1], device=99)
    with pytest.raises(TypeError, match="number of a GPU, not 'cuda:0'"):
        cs.empty(2, "f4", device="cuda:0")
    with pytest.raises(TypeError, match="to_host"):
        np.asarray(cs.empty(2, "f4"))


def test_an_array_lives_as_long_as_its_dlpack_capsule():
    x = cs.empty(4, "f4")
    address, capsule = x.ptr, x.__dlpack__()
    del x
    assert cs.classify(address).kind is cs.Kind.DEVICE
    del capsule
    assert cs.classify(address).kind is cs.Kind.INVALID


def test_a_char_pointer_into_bytes_is_read_only_and_bounded():
    text, device = bytes(range(1, 9)), cs.to_device(np.zeros(16, "u1"))
    with refused("read-only", "dst"):
        cs.memcpy(ctypes.c_char_p(text), device, 8)
    with refused("out-of-bounds", "src"):
        cs.memcpy(device, ctypes.c_char_p(text), 10)
    cs.memcpy(device, ctypes.c_char_p(text), 9)
    assert cs.to_host(device)[:9].tolist() == [*range(1, 9), 0]


def test_padding_in_an_interface_is_no_field():
    values = np.array([(1, 2.5)], np.dtype([("n", "u1"), ("x", "f8")], align=True))
    view = View(cs.to_device(values), (1,), values.dtype, descr=values.dtype.descr)
    assert cs.to_host(view).tolist() == values.tolist()
    back = np.zeros_like(values)
    cs.memcpy(back, view)
    assert back.tolist() == values.tolist()


def test_a_copy_seen_before_still_has_its_stream_and_pointers_checked(cuda):
    a, b = cs.empty(4, "f4"), cs.empty(4, "f4")
    cs.memcpy(View(a, (4,), stream=1), View(b, (4,)))
    with refused("invalid-handle", "stream"):
        cs.memcpy(View(a, (4,), stream=12345), View(b, (4,)))
    cs.memcpy(a.ptr, b.ptr, 16)
    with refused("invalid-pointer", "src"):
        cs.memcpy(a.ptr, cuda.freed(), 16)


def test_a_bare_pointer_into_a_write_protected_page_is_refused():
    device, writable = cs.empty(8, "u1"), np.zeros(8, "u1")
    page = mmap.mmap(-1, 4096, prot=mmap.PROT_READ)
    cs.memcpy(writable.ctypes.data, device)
    with refused("read-only", "dst"):
        cs.memcpy(cs.classify(page).address, device)


def test_a_destination_whose_end_is_write_protected_is_refused():
    size = mmap.PAGESIZE
    host, device = np.frombuffer(mmap.mmap(-1, 2 * size), "u1"), cs.empty(2 * size, "u1")
    cs.memcpy(host, device)  # so that the next call tries the short cut
    libc, second = ctypes.CDLL(None), ctypes.c_void_p(host.ctypes.data + size)
    assert libc.mprotect(second, size, mmap.PROT_READ) == 0
    with refused("read-only", "dst"):
        cs.memcpy(host, device)
    cs.memcpy(host, device, size)


def test_a_bare_address_is_held_to_its_array_once_a_guard_has_seen_it_born():
    with cs.guard():
        host, device = np.ones(4, "f4"), cs.empty(64, "u1")
        for _ in range(2):  # the second takes the short cut
            cs.memcpy(device.ptr, host.ctypes.data, 16)
        larger = np.ones(5, "f4")
        cs.memcpy(device.ptr, larger.ctypes.data, 20)
        with refused("out-of-bounds", "src", "16 bytes"):
            cs.memcpy(device.ptr, host.ctypes.data, 20)
