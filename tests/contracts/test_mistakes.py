"""Mistakes that people make with cuBLAS, each with its repair, and calls that only look wrong."""

import ctypes
from ctypes import byref, c_double, c_float, c_int, c_longlong, c_void_p

import natives
import numpy as np
import pytest
from natives import pointer
from support import View, refused, run_code, went_on

import cublas_safe as cs

pytestmark = pytest.mark.filterwarnings("error::cublas_safe.CheckWarning")
N, T, HOST_MODE, DEVICE_MODE = 0, 1, 0, 1
ONE, ZERO, ONE_D = byref(c_float(1)), byref(c_float(0)), byref(c_double(1))


def dev(count, dtype="f4"):
    return cs.to_device(np.ones(count, dtype))


def table(*arrays):
    on_device = cs.to_device(np.array([x.ptr for x in arrays], "u8"))
    result = pointer(on_device)
    result.entries = arrays
    return result


@pytest.fixture
def h(cuda):
    handle = natives.new_handle()
    yield handle
    cuda.cuCtxSynchronize()
    natives.cublas().cublasDestroy_v2(handle)


class Blas:
    """Waits after each call, so that the temporaries of a test outlive their kernels."""

    def __init__(self, cuda, **settings):
        self.library, self.cuda = cs.wrap(natives.cublas(), **settings), cuda

    def __getattr__(self, name):
        def call(*arguments):
            status = getattr(self.library, f"cublas{name}")(*arguments)
            self.cuda.cuCtxSynchronize()
            assert status == 0

        return call


@pytest.fixture
def blas(cuda):
    return Blas(cuda)


def test_device_scalars_on_a_handle_in_host_mode(blas, h):
    arguments = (h, N, N, 2, 2, 2, dev(1), dev(4), 2, dev(4), 2, dev(1), dev(4), 2)
    with refused("pointer-mode", "alpha", "beta has the same fault", "POINTER_MODE_DEVICE"):
        blas.Sgemm_v2(*arguments)
    blas.SetPointerMode_v2(h, DEVICE_MODE)
    blas.Sgemm_v2(*arguments)


def test_a_dot_product_leaves_the_handle_in_device_mode(blas, h):
    blas.library.cublasSetPointerMode_v2(h, DEVICE_MODE)
    blas.Sdot_v2(h, 4, dev(4), 1, dev(4), 1, dev(1))
    with refused("pointer-mode", "alpha", "the mode was set from", "test_mistakes.py:"):
        blas.Saxpy_v2(h, 4, ONE, dev(4), 1, dev(4), 1)
    blas.SetPointerMode_v2(h, HOST_MODE)
    blas.Saxpy_v2(h, 4, ONE, dev(4), 1, dev(4), 1)


def test_a_value_in_place_of_its_address(blas, h):
    a, b = dev(4, "f8"), dev(4, "f8")
    with refused("invalid-pointer", "alpha", "looks like a value"), cs.guard():
        natives.cublas().cublasDtrsm_v2(
            h, 0, 0, N, 0, 2, 2, c_void_p(1), pointer(a), 2, pointer(b), 2
        )
    blas.Dtrsm_v2(h, 0, 0, N, 0, 2, 2, ONE_D, a, 2, b, 2)


def test_a_pointer_table_in_host_memory(blas, h):
    a, c = dev(4), dev(4)
    on_host = (c_void_p * 1)(a.ptr)
    with refused("host-pointer", "Aarray", "the pointer table"):
        blas.SgemmBatched(h, N, N, 2, 2, 2, ONE, on_host, 2, table(a), 2, ZERO, table(c), 2, 1)
    with refused("out-of-bounds", "Aarray"):
        blas.SgemmBatched(
            h, N, N, 2, 2, 2, ONE, table(a), 2, table(a, a), 2, ZERO, table(c, c), 2, 2
        )
    before = cs.report_of(blas.library).unchecked.total()
    blas.SgemmBatched(h, N, N, 2, 2, 2, ONE, table(a), 2, table(a), 2, ZERO, table(c), 2, 1)
    assert cs.report_of(blas.library).unchecked.total() == before + 1  # the entries


def test_a_matrix_in_place_of_the_table(cuda, h):
    deep, matrix = Blas(cuda, deep=True), cs.to_device(np.eye(10) + 0.5)
    with refused("invalid-pointer", None, "entry 0", "not a matrix"):
        deep.DgetrfBatched(h, 10, pointer(matrix), 10, dev(10, "i4"), dev(1, "i4"), 1)
    deep.DgetrfBatched(h, 10, table(matrix), 10, dev(10, "i4"), dev(1, "i4"), 1)
    assert not cs.report_of(deep.library).unchecked


def test_row_major_leading_dimensions(blas, h):
    a, b, c = (pointer(dev(size)) for size in (256 * 64, 64 * 128, 256 * 128))
    with refused("bad-dimension", "ldc", "row-major", "ldc=256"):
        blas.Sgemm_v2(h, T, N, 256, 128, 64, ONE, a, 64, b, 64, ZERO, c, 128)
    with refused("out-of-bounds", "A", "65,344 elements", "16,384 elements", "row-major", "lda=64"):
        blas.Sgemm_v2(h, T, N, 256, 128, 64, ONE, a, 256, b, 64, ZERO, c, 256)
    blas.Sgemm_v2(h, T, N, 256, 128, 64, ONE, a, 64, b, 64, ZERO, c, 256)


def test_a_c_ordered_array_read_as_column_major(blas, h):
    a, x, y = dev((1024, 512), "f8"), dev(512, "f8"), dev(1024, "f8")
    advice = "trans=CUBLAS_OP_T, lda=512, m=512, n=1024"
    with went_on("wrong-layout", advice):
        blas.Dgemv_v2(h, N, 1024, 512, ONE_D, a, 1024, x, 1, ONE_D, y, 1)
    blas.Dgemv_v2(h, T, 512, 1024, ONE_D, a, 512, x, 1, ONE_D, y, 1)


def test_a_float64_array_in_a_float32_routine(blas, h):
    with refused("wrong-dtype", "B", "float32", "float64"):
        blas.Sgemm_v2(h, N, N, 2, 2, 2, ONE, dev(4), 2, dev(4, "f8"), 2, ZERO, dev(4), 2)
    blas.Sscal_v2(h, 8, ONE, dev(4, "c8"), 1)
    blas.Sscal_v2(h, 4, ONE, dev(16, "u1"), 1)


def test_an_allocation_without_the_element_size(blas, h, cuda):
    with refused("out-of-bounds", "y", "element size seems to be missing"):
        blas.Daxpy_v2(h, 64, ONE_D, dev(64, "f8"), 1, cuda.alloc(64), 1)
    blas.Daxpy_v2(h, 64, ONE_D, dev(64, "f8"), 1, cuda.alloc(64 * 8), 1)


def test_a_reversed_view_is_not_blamed_on_the_element_size(blas, h):
    x = dev(4)
    with refused("out-of-bounds", "x", "reversed view", "lowest address"):
        blas.Saxpy_v2(h, 4, ONE, View(x, (4,), strides=(-4,), offset=12), -1, dev(4), 1)
    blas.Saxpy_v2(h, 4, ONE, x, -1, dev(4), 1)


@pytest.mark.parametrize(("option", "cause"), [(112, "CBLAS"), (ord("T"), "letter 'T'")])
def test_an_option_in_the_spelling_of_another_api(blas, h, option, cause):
    with refused("bad-dimension", "transa", cause):
        blas.Sgemm_v2(h, option, N, 2, 2, 2, ONE, dev(4), 2, dev(4), 2, ZERO, dev(4), 2)


def test_a_transfer_is_called_swapped_only_if_both_ends_are_wrong(blas):
    host = np.ones(4, "f4")
    with refused("device-pointer", "x", "swapped"):
        blas.SetVector(4, 4, dev(4), 1, host, 1)
    with refused("host-pointer", "y", "pass device memory"):
        blas.SetVector(4, 4, host, 1, host.copy(), 1)


def test_a_batch_stride_that_wrapped(blas, h):
    def product(stride):
        blas.SgemmStridedBatched(
            h, N, N, 2, 2, 2, ONE, dev(8), 2, stride, dev(4), 2, 0, ZERO, dev(8), 2, 4, 2
        )

    with refused("out-of-bounds", "A", "wrapped"):
        product(c_int(1 << 31).value)
    with refused("out-of-bounds", "A"):
        product(1 << 62)  # times four bytes, this is 0 modulo 2^64
    product(4)


def test_a_truncated_address_is_matched_to_its_allocation(blas, h):
    x = dev(4)
    with refused("invalid-pointer", "x", f"{x.ptr:#x}", "truncated"):
        blas.Sscal_v2(h, 4, ONE, c_void_p(c_int(x.ptr).value), 1)


@pytest.mark.parametrize("loss", ["freed", "overwritten"])
def test_a_device_copy_that_is_gone_is_not_recommended(blas, h, cuda, loss):
    x, copy = np.ones(4, "f4"), cuda.alloc(16)
    blas.SetVector(4, 4, x, 1, copy, 1)
    with refused("host-pointer", "x", f"was copied to {copy:#x}"):
        blas.Sscal_v2(h, 4, ONE, x, 1)
    if loss == "freed":
        cuda.free(copy)
    else:
        blas.SetVector(4, 4, np.zeros(4, "f4"), 1, copy, 1)
    with refused("host-pointer", "x") as caught:
        blas.Sscal_v2(h, 4, ONE, x, 1)
    assert f"{copy:#x}" not in caught.value.finding.hint


@pytest.mark.parametrize(
    ("path", "caller"),
    [("libmine.so", "product() in libmine.so"), ("libcudart-1a2b.so", None)],
)
def test_a_library_that_only_passes_calls_on_is_not_named_as_the_caller(h, path, caller):
    library = cs.wrap(natives.build("binding", name=path))
    with refused("host-pointer", "A") as caught:
        library.product(h, np.ones(16, "f4"), dev(16), 4, 4, 4, 4, 0)
    assert caught.value.finding.caller == caller


def test_handles_used_after_their_end_or_never_ended(blas):
    handle = natives.new_handle()
    blas.Destroy_v2(handle)
    with refused("invalid-handle", "handle", "destroyed"):
        blas.Sscal_v2(handle, 1, ONE, dev(1), 1)
    with refused("invalid-handle", "handle", "destroyed"):
        blas.Destroy_v2(handle)
    with pytest.warns(cs.CheckWarning, match="leak.*3 handles"), cs.guard():
        leaked = [natives.new_handle() for _ in range(3)]
    for handle in leaked:
        blas.Destroy_v2(handle)


@pytest.mark.simulator
def test_data_on_another_gpu_needs_peer_access():
    run_code("""
        import ctypes, natives, support, cublas_safe as cs
        blas, cuda = cs.wrap(natives.cublas()), support.driver()
        h, x = natives.new_handle(), cs.empty(4, "f4", device=1)
        scale = lambda: blas.cublasSscal_v2(h, 4, ctypes.byref(ctypes.c_float(2)), x, 1)
        for current in (1, 0):
            cuda.use(current)
            with support.refused("wrong-device", "x", "GPU 1", "the handle is on GPU 0"):
                scale()
        cuda.cuCtxEnablePeerAccess(ctypes.c_void_p(cuda.contexts[1]), 0)
        assert scale() == 0
    """)


@pytest.mark.gpu
def test_a_product_that_overwrites_the_next_torch_tensor(blas, h, torch):
    a, b = torch.ones(64, 64, device="cuda"), torch.ones(128, 64, device="cuda")
    out, neighbour = torch.zeros(64, 64, device="cuda"), torch.zeros(64, 64, device="cuda")
    with refused("out-of-bounds", "C", "torch float32 (64, 64)"):
        blas.Sgemm_v2(h, N, N, 64, 128, 64, ONE, a, 64, b, 64, ZERO, out, 64)
    assert not neighbour.any()
    blas.Sgemm_v2(h, N, N, 64, 64, 64, ONE, a, 64, b, 64, ZERO, out, 64)
    assert (out == 64).all()
    blas.Sscal_v2(h, 1, ONE, out.data_ptr(), 1)
    with refused("out-of-bounds", "x"):
        blas.Sscal_v2(h, 64 * 64 + 1, ONE, out.data_ptr(), 1)


def test_pinned_memory_is_legal_and_a_warning(blas, h, cuda):
    with pytest.warns(cs.CheckWarning, match="pinned-pointer"):
        blas.Sscal_v2(h, 4, ONE, cuda.pinned(16), 1)


def test_legal_calls_stay_silent(blas, h, cuda):
    m, managed = dev(64), cuda.managed(64)
    pooled = cuda.made("cuMemAllocAsync", ctypes.c_size_t(64), None)
    at = lambda offset: m.ptr + 4 * offset  # noqa: E731
    blas.Sgemm_v2(h, N, N, 4, 4, 4, ONE, managed, 4, at(48), 4, ZERO, pooled, 4)
    blas.Sgemm_v2(h, N, N, 2, 2, 2, ONE, at(0), 8, at(2), 8, ONE, at(4), 8)  # interleaved blocks
    blas.Sgemm_v2(h, N, N, 0, 4, 4, ONE, None, 1, None, 4, ONE, None, 1)
    blas.Sgemm_v2(h, N, N, 4, 4, 4, ZERO, None, 4, None, 4, ONE, m, 4)
    blas.Sgemm_v2(h, N, N, 4, 4, 0, ONE, None, 4, None, 1, ONE, m, 4)
    zero = c_longlong(0)
    blas.SgemmStridedBatched(
        h, N, N, 2, 2, 2, ONE, dev(4), 2, zero, dev(4), 2, zero, ONE, m, 2, 4, 16
    )
    blas.Saxpy_v2(h, 4, ONE, dev(7), -2, dev(4), -1)
    blas.Sscal_v2(h, -1, ONE, None, 1)
    blas.Sgeam(h, N, N, 4, 4, ONE, m, 4, ONE, dev(16), 4, m, 4)
    blas.Sgeam(h, T, N, 4, 4, ONE, dev(16), 4, ZERO, None, 4, m, 4)
    blas.Sgeam(h, N, N, 4, 4, ONE, dev(16), 4, None, None, 4, m, 4)
    blas.Sdgmm(h, 0, 4, 4, m, 4, dev(4), 1, m, 4)
    blas.Strmm_v2(h, 0, 0, N, 0, 4, 4, ONE, dev(16), 4, m, 4, m, 4)
    assert not cs.report_of(blas.library).findings


def test_a_null_operand_is_unchecked_when_alpha_cannot_be_read(cuda, h):
    blas = Blas(cuda, ignore=["call-failed"])
    blas.SetPointerMode_v2(h, DEVICE_MODE)
    zero = cs.to_device(np.zeros(1, "f4"))
    # What cuBLAS then makes of the call is its own business.
    blas.library.cublasSgemm_v2(h, N, N, 4, 4, 4, zero, None, 4, None, 4, zero, dev(16), 4)
    assert cs.report_of(blas.library).unchecked == {"cublasSgemm_v2": 1}


def test_graph_capture_stays_silent_even_when_deep(cuda, h):
    library, stream, a, c = cs.wrap(natives.cublas(), deep=True), cuda.stream(), dev(4), dev(4)
    tables = table(a), table(c)
    library.cublasSetStream_v2(h, stream)
    with cuda.capture(stream) as replay:
        fresh = cuda.made("cuMemAllocAsync", ctypes.c_size_t(16), c_void_p(stream))
        library.cublasSgemm_v2(h, N, N, 2, 2, 2, ONE, a, 2, a, 2, ZERO, View(fresh, (4,)), 2)
        library.cublasSgemmBatched(
            h, N, N, 2, 2, 2, ONE, tables[0], 2, tables[0], 2, ZERO, tables[1], 2, 1
        )
    replay()
    assert cs.to_host(c).tolist() == [2] * 4
    assert cs.report_of(library).unchecked.total() == 2


@pytest.mark.gpu
def test_cublasxt_takes_host_matrices(cuda):
    library, handle, size = cs.wrap(natives.cublas()), c_void_p(), ctypes.c_size_t(64)
    a, c = np.ones((64, 64), "f4"), np.zeros((64, 64), "f4")
    assert not library.cublasXtCreate(byref(handle))
    assert not library.cublasXtDeviceSelect(handle, 1, (c_int * 1)(0))
    assert not library.cublasXtSgemm(
        handle, N, N, size, size, size, ONE, a, size, a, size, ZERO, c, size
    )
    library.cublasXtDestroy(handle)
    assert (c == 64).all()
    assert not cs.report_of(library).findings


def test_nvidias_own_libraries_are_held_only_to_addresses_and_extents(h):
    solver = cs.wrap(natives.build("binding", name="libcusolver.so.99"))
    a, c = pointer(dev(16)), pointer(dev(16))
    solver.product(h, a, c, 4, 4, 4, 3, 0)  # lda is too small
    assert cs.report_of(solver).unchecked == {"cublasSgemm_v2": 1}
    with refused("host-pointer", "A"):
        solver.product(h, np.ones(16, "f4"), c, 4, 4, 4, 4, 0)


def test_a_handle_that_reaches_the_legacy_symbol_under_a_guard(h):
    arguments = natives.sgemm_arguments(h, pointer(dev(16)), pointer(dev(16)))
    with refused("wrong-prototype", "transa", "cublasSgemm_v2") as caught, cs.guard():
        natives.cublas().cublasSgemm(*arguments)
    assert len(caught.value.findings) == 1
