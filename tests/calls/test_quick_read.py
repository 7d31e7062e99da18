"""The quick reader: its key must change with all that Python's reader sees, but for the address."""

import ctypes
import gc
import sys
import weakref
from ctypes import POINTER, PYFUNCTYPE, c_char_p, c_int, c_int32, c_int64, c_uint32, c_void_p
from types import SimpleNamespace

import numpy as np
import pytest
from support import View

import cublas_safe as cs
from cublas_safe._arrays import libraries
from cublas_safe._arrays import quick_read as surveying
from cublas_safe._arrays.dlpack import _Tensor
from cublas_safe._arrays.operand import layout_of
from cublas_safe._arrays.quick_read import quick_read
from cublas_safe._arrays.read import read
from cublas_safe._native import ffi, reader

NAME, DEVICE, OFFSET = b"dlpack_exchange_api", 3, 16
new_capsule = PYFUNCTYPE(ctypes.py_object, c_void_p, c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
KEPT = []


class Table(ctypes.Structure):
    _fields_ = (
        ("version", c_uint32 * 2),
        ("unused", c_void_p * 4),
        ("describe", c_void_p),
        ("current_stream", c_void_p),
    )


@PYFUNCTYPE(c_int, ctypes.py_object, POINTER(_Tensor))
def describe(tensor, described):
    x = tensor.source
    axes = c_int64 * x.ndim
    strides = None if x.flags.c_contiguous else axes(*np.floor_divide(x.strides, x.itemsize))
    element = ("iuf..c".index(x.dtype.kind), x.itemsize * 8, 1)
    place = (x.ctypes.data - OFFSET, 2, DEVICE)
    KEPT.append(_Tensor(*place, x.ndim, *element, axes(*x.shape), strides, OFFSET))
    described[0] = KEPT[-1]
    return 0


@PYFUNCTYPE(c_int, c_int32, c_int32, POINTER(c_void_p))
def current_stream(device_type, device, stream):
    stream[0] = device_type << 40 | device
    return 0


def capsule(major=1, describe=describe, name=NAME):
    functions = (ctypes.cast(function, c_void_p) for function in (describe, current_stream))
    KEPT.append(Table((major, 3), (), *functions))
    return new_capsule(ctypes.addressof(KEPT[-1]), name, None)


def places(*operands):
    found = quick_read(*operands)[1]
    return [(x.address, x.stream) for x in ffi.from_buffer("cs_place[]", found)]


def views():
    x, stack = np.zeros((4, 4), "f4"), np.zeros((4, 4, 4), "f4")
    flat = [x, x.T, x[:2], x[:, :2], x[::2], x[0], x[None], x.view("i4"), x.astype("f8")]
    return [*flat, stack, stack.T, stack[None], np.zeros((), "f4")]


def assert_told_apart(operands):
    """Any two of them differ in more than their addresses."""
    keys = [quick_read(x)[0] for x in operands]
    assert None not in keys
    assert len(set(keys)) == len(keys)
    assert keys == [quick_read(x)[0] for x in operands]


def assert_placed_as_python_does(operands):
    described = [read(x, "x") for x in operands]
    assert places(*operands) == [(x.address, x.stream or 0) for x in described]


@pytest.fixture
def tensor_type(torch, monkeypatch):
    """Makes a type of torch's tensors that are read through the given exchange table."""

    def make(table):
        class Tensor(torch.Tensor):
            def __new__(cls, values, conjugated=False, negated=False):
                x = torch.from_numpy(values)
                x = (x.conj() if conjugated else torch._neg_view(x) if negated else x).as_subclass(
                    cls
                )
                x.source = values
                return x

        library = libraries._Torch(torch)
        library._plain_types, library._table = (Tensor,), table
        monkeypatch.setitem(libraries.LIBRARIES, Tensor, library)
        return Tensor

    return make


def test_a_table_gives_the_addresses_and_the_stream_of_the_operands_device(tensor_type):
    values = np.zeros((3, 2, 2), "f4")
    a, b, out = map(tensor_type(capsule()), values)
    expected = [(x.ctypes.data, 2 << 40 | DEVICE) for x in values]
    assert places(a, b, out) == expected
    assert places(a, b, None) == [*expected[:2], (0, 0)]


@pytest.mark.parametrize("table", [capsule(), None], ids=["table", "attributes"])
def test_the_key_changes_with_each_tensors_layout_but_not_with_its_address(tensor_type, table):
    tensor = tensor_type(table)
    layouts = list(map(tensor, views()))
    calls = [(a, b, out) for a in layouts for b in layouts for out in (None, *layouts)]
    assert len({quick_read(*call)[0] for call in calls}) == len(calls)
    assert (
        quick_read(*[layouts[0]] * 3)[0] == quick_read(*map(tensor, np.zeros((3, 4, 4), "f4")))[0]
    )
    z = np.zeros(2, "c8")
    assert_told_apart([tensor(z), tensor(z, conjugated=True), tensor(z, negated=True)])


def test_a_subclass_of_tensor_is_read_as_python_reads_it(tensor_type, monkeypatch):
    base = tensor_type(capsule())
    padded = type("Padded", (base,), {"shape": (4, 4)})
    monkeypatch.setitem(libraries.LIBRARIES, padded, libraries.LIBRARIES[base])
    whole, part = (padded(np.zeros((4, 4), "f4")) for _ in range(2))
    part.shape = (2, 2)
    assert_told_apart([whole, part])


def test_what_a_producer_cannot_describe_is_left_to_python(tensor_type):
    # Like a failing producer, this sets an exception and returns -1.
    x = tensor_type(capsule(describe=ctypes.pythonapi.PyObject_Size))(np.ones(()))
    assert quick_read(x) == (None, None, None)
    assert cs.classify(x).address == x.data_ptr()


def test_a_table_that_we_cannot_use_is_declined():
    assert reader.is_usable_table(capsule())
    for table in (None, 7, capsule(major=2), capsule(describe=None), capsule(name=b"dltensor")):
        assert not reader.is_usable_table(table)


@pytest.mark.parametrize("finds_flags", [True, False])
def test_torchs_own_tensors(torch, finds_flags, monkeypatch):
    assert libraries.find_flags(torch)
    if not finds_flags:
        monkeypatch.setattr(libraries, "find_flags", lambda torch: None)
    monkeypatch.delitem(surveying._readers, torch.Tensor, raising=False)
    x, z = torch.zeros(4, 4), torch.zeros(4, 4, dtype=torch.cfloat)
    tracked = x.clone().requires_grad_()
    tensors = [*map(torch.from_numpy, views()), z, z.conj(), torch._neg_view(x), tracked]
    tensors += [x.to(dtype) for dtype in (torch.half, torch.bfloat16, torch.uint8, torch.bool)]
    tensors += [x[1:, 1:], x.to(torch.uint8).view(torch.uint4)]
    assert_told_apart(tensors)
    assert_placed_as_python_does(tensors)
    with torch.no_grad():
        assert quick_read(tracked)[0] == quick_read(x)[0]
    assert quick_read(z.conj().imag)[0] != quick_read(z.imag)[0]
    with torch.inference_mode():
        assert quick_read(torch.zeros(4, 4))[0] == quick_read(x)[0]
    assert quick_read(x.to("meta"))[0] is quick_read(x.to_sparse())[0] is None


@pytest.mark.gpu
def test_cupys_and_torchs_arrays_on_their_current_streams(cupy, torch):
    arrays = [cupy.asarray(x) for x in views() if x.flags.c_contiguous]
    arrays += [arrays[0].T, arrays[0][::2], arrays[0][1:, 1:]]
    mixed = [x for array in arrays for x in (array, torch.from_dlpack(array))]
    assert_told_apart(mixed)
    assert_placed_as_python_does(mixed)
    with cupy.cuda.Stream(), torch.cuda.stream(torch.cuda.Stream()):
        assert_placed_as_python_does(mixed)


def test_numpy_arrays():
    frozen = np.zeros((4, 4), "f4")
    frozen.flags.writeable = False
    arrays = [
        *views(),
        frozen,
        frozen[::-1],
        *(np.zeros(2, x) for x in (">f4", "<f4", "O", "f4,i4")),
    ]
    assert_told_apart(arrays)
    assert_placed_as_python_does(arrays)


def test_each_entry_of_an_interface_is_in_the_key():
    at, records = 1 << 40, ([("a", "<f4")], [("b", "<f4")], [("a", "<i2", (2,))])
    changes = [{}, {"strides": (4, 8)}, {"dtype": "i4"}, {"readonly": True}, {"stream": 1}]
    changes += [{"stream": 77}, *({"dtype": "V4", "descr": fields} for fields in records)]
    given = [View(at, (2, 2), **change) for change in changes]
    given += [View(at, (4,)), View(at, (2, np.int64(3))), View(at, [2, 5], stream=0)]
    assert_told_apart(given)
    assert_placed_as_python_does(given)
    assert quick_read(View(at, (2, 2)))[0] == quick_read(View(at + 16, (2, 2)))[0]
    assert quick_read(View(at, (2, 2), mask=given[0]))[0] is None


def test_every_other_spelling():
    device = cs.empty((2, 3), "f4")
    given = [device, device.T, cs.empty((2, 3), "i4"), device.ptr, c_void_p(8), b"ab", b"abc"]
    given += [bytearray(2), ctypes.byref(c_int()), ctypes.byref(c_int64()), np.ma.ones(2), None]
    assert_told_apart(given)
    assert_placed_as_python_does(given)
    assert (
        quick_read(-1)[0]
        is quick_read(1 << 64)[0]
        is quick_read("text")[0]
        is quick_read(*[0] * 99)[0]
        is None
    )


def test_more_dtypes_than_are_remembered_never_share_a_key():
    arrays = [np.ndarray(0, f"S{size}", strides=(1,)) for size in range(1, 2500)]
    assert len({layout_of(read(x, "x")) for x in arrays}) == len(arrays)
    assert len({quick_read(x)[0] for x in arrays}) == len(arrays)


def test_what_python_has_read_is_kept_and_nothing_else_is():
    class Producer:
        def __dlpack__(self, **options):
            self.temporary = weakref.ref(array := np.ones(2))
            return array.__dlpack__()

    producer, plain, view = Producer(), np.zeros(2, "i2"), View(8, (2,))
    quick_read(plain, producer, view)
    watched = (plain, view, view.__cuda_array_interface__, plain.dtype)
    counts = list(map(sys.getrefcount, watched))
    kept = quick_read(plain, producer, view)[2]
    assert [x.label for x in kept] == ["Producer"]
    assert producer.temporary() is not None
    del kept
    gc.collect()
    assert producer.temporary() is None
    assert list(map(sys.getrefcount, watched)) == counts


def test_an_interrupt_is_not_taken_for_a_failure_to_read():
    class Interrupted:
        @property
        def __cuda_array_interface__(self):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        quick_read(Interrupted())


@pytest.mark.gpu
def test_cupys_arrays_are_read_from_their_structures(cupy, monkeypatch):
    def array(like, address, device=0):
        memory = cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(address, 4096, None, device), 0)
        return cupy.ndarray(like.shape, like.dtype, memory, like.strides)

    streams = [SimpleNamespace(ptr=0), SimpleNamespace(ptr=99)]
    monkeypatch.setattr(cupy.cuda, "get_current_stream", streams.__getitem__)
    monkeypatch.setitem(libraries.LIBRARIES, cupy.ndarray, libraries._CuPy(cupy))
    surveying._readers.clear()
    try:
        arrays = [array(x, 4096 + 16 * number) for number, x in enumerate(views())]
        arrays.append(array(views()[0], 8192, device=1))
        assert_told_apart(arrays)
        assert_placed_as_python_does(arrays)
        assert surveying._readers[cupy.ndarray][1] is libraries.Way.AS_CUPY
        assert quick_read(arrays[0])[0] == quick_read(array(views()[0], 8192))[0]
        assert quick_read(cupy.ndarray.__new__(cupy.ndarray, _no_init=True))[0] is None
    finally:
        surveying._readers.clear()


def test_a_cupy_with_other_structures_is_read_by_its_attributes(monkeypatch):
    class Array:
        def __init__(self, shape, dtype, data):
            self.shape, self.strides, self.dtype, self.data = shape, (12, 4), np.dtype(dtype), data

    runtime, stream = SimpleNamespace(getDevice=int), SimpleNamespace(ptr=99)
    cuda = SimpleNamespace(Device=None, get_current_stream=lambda _: stream, runtime=runtime)
    cupy = libraries._CuPy(SimpleNamespace(ndarray=Array, cuda=cuda))
    monkeypatch.setitem(libraries.LIBRARIES, Array, cupy)
    x = Array((1, 3), "f4", SimpleNamespace(ptr=8, device_id=0, mem=None))
    assert places(x) == [(8, 99)]


def test_the_types_that_are_remembered_are_bounded():
    for number in range(600):
        quick_read(type(f"View{number}", (View,), {})(8, (2,)))
    assert len(surveying._readers) <= surveying._MOST_TYPES


def test_a_torch_whose_tensors_are_laid_out_otherwise_is_asked_for_their_flags(torch, monkeypatch):
    keys = torch._C._dispatch_keys(torch.zeros(1))
    monkeypatch.setattr(torch._C, "_dispatch_keys", lambda tensor: keys)
    assert libraries.find_flags.__wrapped__(torch) is None
