"""A call like an earlier one skips Python's checks, but none of those that its memory needs."""

from ctypes import c_size_t, c_void_p

import numpy as np
import pytest
from support import View, assert_close, random, refused, trace, wide

import cublas_safe as cs
from cublas_safe._arrays import libraries, require
from cublas_safe._calls import copy, gemm

A, B = random((4, 4), seed=1), random((4, 4), seed=2)
pytestmark = pytest.mark.filterwarnings("error")


class Lender:
    """Like JAX, it has an interface that names no stream, and DLPack."""

    def __init__(self, array):
        self.array, self.streams = array, []
        self.__dlpack_device__ = lambda: (2, 0)
        self.__cuda_array_interface__ = View(array, (4, 4)).__cuda_array_interface__
        del self.__cuda_array_interface__["stream"]

    def __dlpack__(self, stream=None, max_version=None):
        self.streams.append(stream)
        return self.array.__dlpack__(stream=stream)


def matrix(stream=None):
    return View(cs.empty((4, 4), "f4"), (4, 4), stream=stream)


def test_mixed_operands_on_another_stream_give_the_product_of_the_new_values(cuda, monkeypatch):
    stream, out = cuda.stream(), matrix(1)
    for factor in (1, 2, 3):
        a, b = cs.to_device(factor * A), Lender(cs.to_device(B))
        cs.sgemm(a, b, out, trans_b=True, stream=stream)
        assert b.streams == [stream]
        assert_close(out, factor * wide(A) @ wide(B).T, 4 * factor)
        monkeypatch.setattr(gemm, "_multiply", None)


def test_a_lender_is_asked_for_nothing_if_the_repeat_is_refused():
    a, out = Lender(cs.to_device(A)), matrix()
    cs.sgemm(a, matrix(), out)
    with refused("host-pointer", "b"):
        cs.sgemm(a, View(B, (4, 4)), out)
    assert a.streams == [1]


@pytest.mark.simulator
@pytest.mark.parametrize("call", [lambda a, b, **on: cs.sgemm(a, a, b, **on), cs.memcpy])
def test_a_repeat_orders_each_owners_stream_once_before_and_after(cuda, call):
    first, second, ours = (cuda.stream() for _ in range(3))
    a, b = matrix(first), matrix(second)
    call(a, b, stream=ours)
    with trace() as operations:
        call(a, b, stream=ours)
    before = [("record", first), ("wait", ours), ("record", second), ("wait", ours)]
    after = [("record", ours), ("wait", first), ("record", ours), ("wait", second)]
    assert operations == [*before, (operations[4][0], ours), *after]


@pytest.mark.simulator
def test_a_repeat_on_a_stream_of_another_gpu_is_refused(cuda):
    a, out, near = matrix(), matrix(), cuda.stream()
    cuda.use(1)
    far = cuda.stream()
    cuda.use(0)
    cs.sgemm(a, a, out, stream=near)
    with refused("wrong-device", "stream", "GPU 1"):
        cs.sgemm(a, a, out, stream=far)


@pytest.mark.simulator
def test_a_repeat_on_a_current_stream_of_another_gpu_is_refused(cuda, torch, monkeypatch):
    """Neither torch nor CuPy asks which GPU an external stream is of."""

    class Tensor(torch.Tensor):
        """Its memory lies on the simulated GPU."""

        is_cuda = True

        def __new__(cls):
            x, memory = torch.from_numpy(A).as_subclass(cls), cs.to_device(A)
            x.data_ptr, x.get_device = lambda: memory.ptr, lambda: memory.device
            return x

    cuda.use(1)
    far, library = cuda.stream(), libraries._Torch(torch)
    library._current_stream = lambda device: far
    monkeypatch.setitem(libraries.LIBRARIES, Tensor, library)
    cs.sgemm(Tensor(), Tensor(), Tensor())
    cuda.use(0)
    with refused("wrong-device", "stream", "GPU 1"):
        cs.sgemm(Tensor(), Tensor(), Tensor())


@pytest.mark.simulator
def test_a_repeated_copy_into_managed_memory_runs_on_the_same_gpu(cuda):
    cuda.use(1)
    managed = cuda.managed(64)
    cuda.use(0)
    a = matrix(1)
    for _ in range(2):
        with trace() as operations:
            cs.memcpy(managed, a, 60)
        assert [name for name, _ in operations[:3]] == ["record", "wait", "copy"]


def test_overlap_is_refused_in_memory_that_a_capture_has_allocated(cuda):
    stream = cuda.stream()
    with cuda.capture(stream):
        address = cuda.made("cuMemAllocAsync", c_size_t(512), c_void_p(stream))
        a, b, out = (View(address + at, (2, 2, 2), stream=stream) for at in (0, 128, 256))
        for _ in range(2):
            for shared in (a, b, View(out.address, (2, 2, 2), strides=(4, 8, 4), stream=stream)):
                with refused("overlap", "out"):
                    cs.sgemm(a, b, shared)
            cs.sgemm(a, b, out)


def test_a_refused_repeat_is_worded_from_the_shims_faults_alone(cuda, monkeypatch):
    a, out = matrix(), matrix()
    cs.sgemm(a, a, out)
    cs.memcpy(out, a, direction="d2d")
    monkeypatch.setattr(gemm, "_multiply", None)
    monkeypatch.setattr(copy, "_copy_slowly", None)
    with refused("host-pointer", "b", "pageable host memory: View float32 (4, 4)"):
        cs.sgemm(a, View(B, (4, 4)), out)
    with refused("out-of-bounds", "a", "needs 64 bytes (16 elements)", "only 60 bytes"):
        cs.sgemm(View(cs.empty(15, "f4"), (4, 4)), a, out)
    with refused("overlap", "out", "shares memory with b"):
        cs.sgemm(a, out, out)
    with refused("copy-direction", "src", "labelled d2d", "make it h2d"):
        cs.memcpy(out, View(cuda.pinned(64), (4, 4)), direction="d2d")
    with refused("overlap", "dst", "shares memory with src"):
        cs.memcpy(a, a, direction="d2d")
    with refused("invalid-pointer", "dst", "freed"):
        cs.memcpy(View(cuda.freed(), (4, 4)), a, direction="d2d")


def test_the_matrix_beside_an_empty_stack_is_checked_each_time():
    stack = cs.empty((0, 4, 4), "f4")
    assert cs.sgemm(matrix(), stack).shape == (0, 4, 4)
    cs.sgemm(matrix(), stack, stack)
    for out in (None, stack):
        with refused("host-pointer", "a"):
            cs.sgemm(View(A, (4, 4)), stack, out)


@pytest.mark.parametrize("handle", [35, -1, 1 << 64])
def test_a_repeat_on_what_is_no_stream_is_refused(handle):
    a, out = matrix(), matrix()
    cs.sgemm(a, a, out)
    cs.memcpy(out, a)
    with refused("invalid-handle", "stream"):
        cs.sgemm(a, a, out, stream=handle)
    with refused("invalid-handle", "stream"):
        cs.memcpy(out, a, stream=handle)


def test_a_repeated_copy_brings_the_new_values(monkeypatch):
    host = np.zeros_like(A)
    for values in (A, B):
        cs.memcpy(host, cs.to_device(values))
        assert np.array_equal(host, values)
        monkeypatch.setattr(copy, "_copy_slowly", None)
    with pytest.raises(TypeError, match="integer"):
        cs.memcpy(host, cs.to_device(A), 64.0)


def test_classify_asks_the_driver_each_time(cuda):
    x = View(address := cuda.alloc(64), (4, 4))
    assert (
        cs.classify(x) == cs.classify(x) == cs.PointerInfo(cs.Kind.DEVICE, address, 0, address, 64)
    )
    cuda.free(address)
    assert cs.classify(x).kind is cs.Kind.INVALID


class Exported:
    def __init__(self, *arguments, **options):
        self.view = View(*arguments, **options)

    __cuda_array_interface__ = property(lambda self: self.view.__cuda_array_interface__)


def test_a_repeated_requirement_still_checks_the_memory(cuda, monkeypatch):
    memory = cs.empty(16, "f4")
    for _ in range(2):
        cs.require_device(Exported(memory, (4, 4)))
    with monkeypatch.context() as patched:
        patched.setattr(require, "require_each", None)
        cs.require_device(Exported(cs.empty(16, "f4"), (4, 4)))
    for rule, wrong in (("host-pointer", A), ("invalid-pointer", cuda.freed())):
        with refused(rule):
            cs.require_device(Exported(wrong, (4, 4)))
    with refused("out-of-bounds"):
        cs.require_device(Exported(memory, (4, 4), offset=4))
    with refused("device-pointer"):
        cs.require_host(Exported(memory, (4, 4)))
