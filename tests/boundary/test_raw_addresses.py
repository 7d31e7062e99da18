"""A bare address is held to the bounds and the lifetime of its own array."""

import array
import ctypes
import sys
from ctypes import c_char, c_size_t, c_void_p

import cffi
import natives
import numpy as np
import pytest
from boundary_support import (
    SOURCE,
    TO_DEVICE,
    Array,
    address,
    download,
    probable,
    ptr,
    sevens,
    silent,
    user_library,
    user_path,
)
from support import refused, run_code

import cublas_safe as cs

pytestmark = pytest.mark.usefixtures("cuda")


def lent(buffer):
    return (c_char * memoryview(buffer).nbytes).from_buffer(buffer)


def torch_on_cpu():
    return pytest.importorskip("torch").zeros(100)


HOST_ARRAYS = {
    "numpy": (lambda: np.zeros(100, "f4"), ptr),
    "numpy's ctypes": (lambda: np.zeros((10, 10), "f4"), lambda x: x.ctypes),
    "numpy over a bytearray": (lambda: bytearray(400), lambda x: np.frombuffer(x).ctypes),
    "ctypes": (lambda: (ctypes.c_float * 100)(), lambda x: x),
    "ctypes by reference": (lambda: ctypes.create_string_buffer(400), ctypes.byref),
    "ctypes by number": (lambda: (ctypes.c_int * 100)(), lambda x: c_void_p(ctypes.addressof(x))),
    "bytearray": (lambda: bytearray(400), lent),
    "array": (lambda: array.array("d", bytes(400)), lambda x: c_void_p(x.buffer_info()[0])),
    "torch": (torch_on_cpu, ptr),
}


def content(x):
    return bytes(x.numpy() if hasattr(x, "numpy") else x)


@pytest.mark.parametrize("through", ["cudart", "own library", "wrap"])
@pytest.mark.parametrize("kind", HOST_ARRAYS)
def test_a_copy_may_fill_a_host_array_and_no_more(kind, through):
    make, spell = HOST_ARRAYS[kind]
    library = cs.wrap(user_library()) if through == "wrap" else user_library()
    copy = download if through == "cudart" else lambda to, n: library.download(to, sevens(), n)
    out = make()
    with refused("out-of-bounds", "dst", "401 bytes", "400"), cs.guard():
        copy(spell(out), 401)
    with silent() as report:
        assert copy(spell(out), 400) == 0
    assert content(out) == b"\7" * 400
    assert report.operands["inexact"] == 0


def test_an_overrun_is_refused_every_time_and_names_its_array():
    out, statuses, copy = bytearray(400), set(), natives.cudart().cudaMemcpy
    with refused("out-of-bounds", "dst", "out, bytearray") as caught, cs.guard():
        for _ in range(40):
            statuses.add(copy(lent(out), sevens(), 404, 2))
    assert (statuses, caught.value.finding.count, any(out)) == ({1}, 40, False)


def test_a_view_is_held_to_the_end_of_its_base():
    with silent():
        download(ptr(tail := np.zeros(100, "f4")[90:92]), 40)
    with refused("out-of-bounds", "dst", "tail, numpy float32 (2,)"), cs.guard():
        download(ptr(tail), 41)


def test_a_numpy_array_that_no_variable_holds_is_known_all_the_same():
    with refused("out-of-bounds", "src", "numpy float32 (100,)"), cs.guard():
        deep_down = [[[np.zeros(100, "f4")]]]
        natives.cudart().cudaMemcpy(sevens(), ptr(deep_down[0][0][0]), c_size_t(404), TO_DEVICE)


def test_a_numpy_array_older_than_every_guard_is_known_once_its_address_is_taken():
    run_code("""
        import ctypes, natives, numpy, support, cublas_safe as cs
        old, source = numpy.zeros(100, "f4"), ctypes.c_void_p(support.driver().alloc(800))
        copy = lambda n: natives.cudart().cudaMemcpy(old[50:].ctypes, source, n, 2)
        with cs.guard():
            assert copy(200) == 0
        with support.refused("out-of-bounds", "dst"), cs.guard():
            copy(201)
    """)


def test_a_jax_array_on_the_host_is_read_to_its_end_and_no_further():
    jax = pytest.importorskip("jax")
    with jax.default_device(jax.devices("cpu")[0]):
        values = jax.numpy.ones(100).block_until_ready()
    source, copy = c_void_p(values.unsafe_buffer_pointer()), natives.cudart().cudaMemcpy
    with silent():
        assert copy(sevens(), source, c_size_t(400), TO_DEVICE) == 0
    with refused("out-of-bounds", "src", "jax float32 (100,)"), cs.guard():
        copy(sevens(), source, c_size_t(404), TO_DEVICE)


def test_a_callback_may_resize_the_array_that_it_hands_out():
    room = bytearray(2000)
    del room[1200:]  # it keeps its address, and has the space to grow again

    @ctypes.CFUNCTYPE(c_void_p, ctypes.c_int)
    def make_room(nbytes):
        room.extend(bytes(nbytes - len(room)))
        return ctypes.addressof(lent(room))

    with silent():
        assert user_library().download_into(make_room, sevens(), 1800) == 0
    assert room == b"\7" * 1800


def dead_address():
    return np.ones(37, "f4").ctypes.data


def test_a_dead_array_is_a_probable_mistake_and_the_call_goes_on():
    target, copy = sevens(), natives.cudart().cudaMemcpy
    with probable("use-after-free", "numpy array of 148 bytes", "deep=True shows where"):
        assert copy(target, c_void_p(dead_address()), c_size_t(148), TO_DEVICE) == 0
    with refused("use-after-free", "src"), cs.guard(strict=True):
        assert copy(target, c_void_p(dead_address()), c_size_t(148), TO_DEVICE) == 1


def test_a_temporary_as_alpha_is_dead_before_the_call():
    x, handle, scal = Array(np.ones(4, "f4")), natives.handle(), natives.cublas().cublasSscal_v2
    with probable("use-after-free", "alpha"):
        scal(handle, 4, c_void_p(np.array([2], "f4").ctypes.data), ptr(x), 1)
    with silent():
        scal(handle, 4, np.array([2], "f4").ctypes, ptr(x), 1)


def test_deep_says_where_an_array_was_allocated_and_freed():
    target, copy = sevens(), natives.cudart().cudaMemcpy
    line = sys._getframe().f_lineno
    with probable("use-after-free", deep=True) as report:
        values = np.empty(37, "f4")
        source = ptr(values)
        del values
        copy(target, source, c_size_t(148), TO_DEVICE)
    born, died = report.findings[0].details[-2:]
    assert born.startswith("it was allocated from") and born.endswith(f".py:{line + 2}")
    assert died.startswith("it was freed from") and died.endswith(f".py:{line + 4}")


def test_deep_says_where_an_overrun_array_was_allocated():
    line = sys._getframe().f_lineno
    with refused("out-of-bounds", "dst", "allocated from", f".py:{line + 2}"), cs.guard(deep=True):
        out = np.empty(37, "f4")
        download(ptr(out), 149)


def cffi_library():
    ffi = cffi.FFI()
    ffi.cdef("int download(uintptr_t, uintptr_t, int); int twice(uintptr_t, uintptr_t, int);")
    return ffi.dlopen(user_path())


def test_cffi_gets_what_the_map_knows():
    library, source = cffi_library(), sevens().value
    with silent():
        out = np.zeros(100, "f4")
        assert library.download(address(out), source, 400) == 0
    with refused("out-of-bounds", "dst", "numpy float32 (100,)"), cs.guard():
        library.download(address(out), source, 401)
    with refused("use-after-free", "dst"), cs.guard(strict=True):
        library.download(dead_address(), source, 148)


def test_cffi_gets_the_notes_too():
    doubles, handle = Array(np.ones(8)), natives.handle().value
    with probable("wrong-dtype", "numpy float64 (8,)"):
        cffi_library().twice(handle, address(doubles), 8)
    with probable("wrong-dtype", "doubles, Array float64 (8,)"):
        cs.wrap(cffi_library()).twice(handle, address(doubles), 8)


DEVICE_ARRAYS = {
    "cupy": lambda cupy, n: cupy.ones(n, "f4"),
    "torch": lambda torch, n: torch.ones(n, device="cuda"),
    "jax": lambda jax, n: jax.numpy.ones(n).block_until_ready(),
}


def total(x, n):
    result = ctypes.c_float()
    natives.cublas().cublasSasum_v2(natives.handle(), n, x, 1, ctypes.byref(result))
    return result.value


@pytest.mark.gpu
@pytest.mark.parametrize("n", [100, 128], ids=["into the padding", "past the block"])
@pytest.mark.parametrize("name", DEVICE_ARRAYS)
def test_a_pool_s_array_is_read_to_its_end_and_no_further(name, n):
    library = pytest.importorskip(name)
    with silent() as report:
        ones = DEVICE_ARRAYS[name](library, n)
        assert total(ptr(ones), n) == n
    assert report.checked_by_library["ctypes"] == 1
    variable = "" if name == "jax" else "ones, "  # to read a JAX array might wait for it
    with refused("out-of-bounds", "x", f"{variable}{name} float32 ({n},)"), cs.guard():
        total(ptr(ones), n + 1)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["cupy", "torch"])
def test_a_pool_s_dead_array_is_a_probable_mistake(name):
    pytest.importorskip(name)
    # Only in a fresh process is it certain that no graph has used the pool's allocation.
    run_code(f"""
        import sys; sys.path.insert(0, {str(SOURCE.parent)!r})
        from boundary_support import *
        from test_raw_addresses import DEVICE_ARRAYS
        with probable("use-after-free", "a {name} array"):
            import {name}
            kept, gone = DEVICE_ARRAYS["{name}"]({name}, 9), ptr(DEVICE_ARRAYS["{name}"]({name}, 9))
            assert scale(ptr(kept), 9) == scale(gone, 9) == RAN
    """)
