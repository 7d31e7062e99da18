"""An array whose address was taken is compared with the contract, for a probable mistake."""

import collections
import ctypes
import dataclasses
import types
from ctypes import POINTER, c_float, c_int, c_void_p

import natives
import numpy as np
import pytest
from boundary_support import (
    RAN,
    Array,
    address,
    download,
    f32,
    probable,
    ptr,
    scale,
    sevens,
    silent,
    user_library,
    user_path,
)
from support import View, refused

import cublas_safe as cs

pytestmark = pytest.mark.usefixtures("cuda")


def test_a_wrong_dtype_goes_on_and_under_strict_is_refused():
    doubles = Array(np.ones(8))
    with refused("wrong-dtype", "x") as caught, cs.guard(strict=True):
        assert {scale(ptr(doubles), 8) for _ in range(20)} == {7}
    assert caught.value.finding.count == 20
    assert (doubles.get() == 1).all()
    with probable("wrong-dtype", "doubles, Array float64 (8,)", "taken as float32"):
        assert scale(ptr(doubles), 8) == RAN


@dataclasses.dataclass(slots=True)
class Slotted:
    weights: object
    unset: object = dataclasses.field(init=False)


HOLDERS = {
    "holder.weights": lambda x: types.SimpleNamespace(weights=x),
    "holder.weights, ": Slotted,
    "holder[1]": lambda x: [None, x],
    "holder[0]": collections.namedtuple("Pair", "first"),
    "holder['w']": lambda x: collections.OrderedDict(w=x),
}


@pytest.mark.parametrize("name", HOLDERS)
def test_attributes_and_items_are_found_and_named(name):
    holder = HOLDERS[name](x := Array(np.ones(8)))
    bare = ptr(x)
    del x
    with probable("wrong-dtype", name):
        scale(bare, 8)
    del holder


def test_a_method_s_arrays_are_found_one_level_deeper():
    class Model:
        def __init__(self):
            self.layers = [Array(np.ones(8))]

        def step(self):
            scale(ptr(self.layers[0]), 8)

    with probable("wrong-dtype", "self.layers[0], Array"):
        Model().step()


def test_pytest_s_own_variables_lend_no_name():
    with probable("wrong-dtype", ": numpy float64 (8,)") as report:
        assert scale(ptr(Array(np.ones(8))), 8) == RAN
    assert "py_assert" not in str(report)


def test_a_row_major_matrix_that_is_described_as_column_major():
    a, x, y = Array(np.ones((6, 4), "f4")), Array(np.ones(6, "f4")), Array(np.ones(6, "f4"))

    def gemv(trans, m, n):
        matrix = (trans, m, n, f32(1), ptr(a), m)
        natives.cublas().cublasSgemv_v2(natives.handle(), *matrix, ptr(x), 1, f32(0), ptr(y), 1)

    with probable("wrong-layout", "row-major 6x4", "CUBLAS_OP_T"):
        gemv(0, 6, 4)
    with silent():
        gemv(1, 4, 6)


def test_a_strided_view_that_is_passed_without_its_stride():
    column = View(cs.empty(32, "f4"), (8,), strides=(16,))
    with probable("wrong-layout", "column, View", "gaps"):
        scale(ptr(column), 8)
    with silent():
        scale(ptr(column), 8, step=4)


def read_only():
    made = np.zeros(16, "f4")
    made.flags.writeable = False
    return made


@pytest.mark.parametrize(
    ("declared", "spell"),
    [
        (np.ctypeslib.ndpointer("f4"), lambda x: x),
        (c_void_p, lambda x: x.ctypes),
        (POINTER(c_float), lambda x: x.ctypes.data_as(POINTER(c_float))),
    ],
    ids=["ndpointer", "ctypes", "data_as"],
)
def test_an_array_that_only_an_argument_holds(declared, spell):
    function = user_library().download
    function.argtypes = [declared, c_void_p, c_int]
    with probable("read-only", "numpy float32 (16,)"):
        function(spell(read_only()), sevens(), 64)
    with probable("wrong-layout", "numpy float32 (16,)"):
        function(spell(np.zeros(32, "f4")[::2]), sevens(), 64)
    with silent():
        function(spell(np.zeros(16, "f4")), sevens(), 64)


def test_a_read_only_array_may_be_read():
    constants = read_only()
    with silent():
        assert natives.cudart().cudaMemcpy(sevens(), ptr(constants), 64, 1) == 0
    with refused("read-only", "dst", "constants"), cs.guard(strict=True):
        download(ptr(constants), 64)
    assert not constants.any()


def test_a_host_scalar_in_a_ctypes_array_has_a_type_too():
    x, alpha = Array(np.ones(4, "f4")), (ctypes.c_double * 1)(2)
    with probable("wrong-dtype", "alpha"):
        natives.cublas().cublasSscal_v2(natives.handle(), 4, alpha, ptr(x), 1)


@pytest.mark.parametrize("function", ["twice", "twice_on_worker"])
@pytest.mark.parametrize("wrap", [lambda library: library, cs.wrap], ids=["plain", "wrapped"])
def test_the_calls_inside_the_user_s_library_are_compared_too(wrap, function):
    twice = getattr(wrap(user_library()), function)
    floats, doubles = Array(np.ones(8, "f4")), Array(np.ones(8))
    with silent():
        assert twice(natives.handle(), ptr(floats), 8) == RAN
    with probable("wrong-dtype", "in libuser.so"):
        assert twice(natives.handle(), ptr(doubles), 8) == RAN


def test_an_object_that_has_outlived_its_memory_describes_nothing(cuda):
    with silent():
        stale = View(cuda.alloc(128), (16,), "i8")
        cuda.free(address(stale))
        ones, out = np.ones((4, 4), "f4"), np.zeros((4, 4), "f4")
        natives.load("host_pointer").run_repaired(ptr(ones), ptr(ones), ptr(out), 4)
    assert (out == 4).all()


@pytest.mark.parametrize("name", ["libtorch_cuda.so", "libcusparse.so.0", "libcudnn_ops.so"])
def test_a_framework_s_own_calls_get_only_the_certain_checks(name):
    library, doubles = (
        ctypes.CDLL(user_path("-fno-optimize-sibling-calls", name=name)),
        Array([1.0]),
    )
    source = sevens()
    with silent():
        assert library.twice(natives.handle(), ptr(doubles), 2) == RAN
        assert library.download(c_void_p(np.ones(37, "f4").ctypes.data), source, 8) == 0
    with refused("out-of-bounds", "dst"), cs.guard():
        out = np.zeros(4, "f4")
        library.download(ptr(out), source, 17)
