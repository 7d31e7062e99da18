"""CuPy, torch, JAX and Numba on a real GPU."""

import numpy as np
import pytest
from support import View, assert_close, random, refused, wide

import cublas_safe as cs
from cublas_safe._arrays import libraries, quick_read
from cublas_safe._calls import gemm

pytestmark = pytest.mark.gpu
A, B = random((6, 5), seed=1), random((5, 4), seed=2)
PRODUCT = wide(A) @ wide(B)


@pytest.fixture(params=["cupy", "torch", "jax", "numba"])
def upload(request):
    module = pytest.importorskip(
        {"jax": "jax.numpy", "numba": "numba.cuda"}.get(request.param, request.param)
    )
    if request.param == "torch":
        return lambda x: module.tensor(x, device="cuda")
    return module.to_device if request.param == "numba" else module.asarray


@pytest.fixture(params=["exchange table", "attributes"])
def torch(request, torch, monkeypatch):
    """Repeated calls read tensors in either way; an older torch has only the second."""
    reader = libraries._Torch(torch)
    if request.param == "attributes":
        reader._table = None
    monkeypatch.setitem(libraries.LIBRARIES, torch.Tensor, reader)
    quick_read._readers.clear()
    yield torch
    quick_read._readers.clear()


def test_the_result_is_of_the_library_of_a_where_it_can_be(upload):
    a, b = upload(A), upload(B)
    assert cs.classify(a).kind is cs.Kind.DEVICE
    native = type(a).__module__.partition(".")[0] in ("cupy", "torch")
    for other in (b, b, cs.to_device(B)):
        product = cs.sgemm(a, other)
        assert type(product) is (type(a) if native else cs.DeviceArray)
        assert_close(product, PRODUCT, 5)


def test_no_librarys_repeated_product_is_described_again(upload, cupy, monkeypatch):
    out = cupy.empty((6, 4), "f4")
    for factor in (1, 2, 3):
        cs.sgemm(upload(factor * A), upload(B), out)
        assert_close(out, factor * PRODUCT, 5 * factor)
        monkeypatch.setattr(gemm, "_multiply", None)


def test_cupy_and_torch_take_our_array_without_a_copy(cupy, torch):
    x = cs.to_device(A)
    shared = [
        cupy.asarray(x),
        cupy.from_dlpack(x),
        torch.from_dlpack(x),
        torch.as_tensor(x, device="cuda"),
    ]
    assert [cs.classify(y).address for y in shared] == [x.ptr] * 4
    assert np.array_equal(torch.from_dlpack(x.T).cpu(), A.T)
    del x
    assert all(np.array_equal(y.tolist(), A) for y in shared)
    for dtype in (torch.bfloat16, torch.complex128, torch.bool):
        assert torch.from_dlpack(cs.empty((2, 0), dtype)).dtype is dtype


def test_jax_arrays_are_immutable_and_may_be_bfloat16():
    jnp = pytest.importorskip("jax.numpy")
    a, b = jnp.asarray(A, "bfloat16"), jnp.asarray(B, "bfloat16")
    assert_close(cs.gemm(a, b), wide(np.asarray(a)) @ wide(np.asarray(b)))
    for dtype in ("float32", "bfloat16"):
        with refused("read-only", "out"):
            cs.gemm(a.astype(dtype), b.astype(dtype), jnp.zeros((6, 4), dtype))


def test_torch_bfloat16_and_lazy_conjugates(torch):
    a = torch.tensor(A, device="cuda").bfloat16()
    assert_close(cs.gemm(a, a.T), (a.double() @ a.double().T).cpu().numpy())
    z = torch.tensor(random((4, 4), "c8"), device="cuda")
    for left in (z, z.conj(), z.mH, z.conj()):
        assert_close(cs.cgemm(left, z), (left.cdouble() @ z.cdouble()).cpu().numpy(), 4)
    assert np.array_equal(cs.to_host(z.conj()), z.conj().resolve_conj().cpu())


def test_torch_gradients_are_never_lost_silently(torch):
    a, b = torch.tensor(A, device="cuda", requires_grad=True), torch.tensor(B, device="cuda")
    with torch.no_grad():
        assert_close(cs.sgemm(a, b), PRODUCT, 5)
    with refused("wrong-dtype", "a", "requires grad", "detach"):
        cs.sgemm(a, b)
    saved = torch.ones(6, 4, device="cuda")
    loss = (a[:, :4] * saved).sum()
    cs.sgemm(a.detach(), b, saved)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()
    with torch.inference_mode():
        assert_close(cs.sgemm(b.T + 0, b), wide(B.T) @ wide(B), 5)


@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_a_repeated_call_takes_the_short_cut_for_its_own_layout(library, cupy, torch, monkeypatch):
    x = cupy.asarray(random((8, 8)))
    views = [x[:4, :4], x[4:, :4].T, x[::2, 1:5], x[:4, :4].copy(), x[:4, :4].copy().T]
    adopt = torch.from_dlpack if library == "torch" else cupy.asarray
    outs = [cupy.empty((4, 4), "f4", order) for order in "CF"]
    calls = [(a, b, out) for a in views for b in views for out in outs]
    libraries.library_of(x)
    for _ in range(2):
        for a, b, out in calls:
            out.fill(0)
            cs.sgemm(adopt(a), adopt(b), adopt(out))
            assert_close(out, wide(a.get()) @ wide(b.get()), 4)
        monkeypatch.setattr(gemm, "_multiply", None)


@pytest.mark.parametrize("name", ["a", "b", "out"])
def test_a_repeated_call_still_looks_at_each_tensors_flags(torch, name):
    z = {key: torch.ones(4, 4, dtype=torch.cfloat, device="cuda") for key in ("a", "b", "out")}
    for _ in range(2):
        version = z["out"]._version
        cs.cgemm(**z)
        assert z["out"]._version > version
    tracked = {**z, name: z[name].clone().requires_grad_()}
    with torch.no_grad():
        cs.cgemm(**tracked)
    with refused("wrong-dtype", name, "requires grad"):
        cs.cgemm(**tracked)
    with refused("wrong-layout", name, "negated"):
        cs.cgemm(**{**z, name: torch._neg_view(z[name])})
    with refused("wrong-layout", name, "conjugat"):
        cs.cgemm(**{**z, name: z[name].conj()})
    with refused("host-pointer", name):
        cs.cgemm(**{**z, name: z[name].cpu()})


def test_torch_tensors_that_are_not_dense_device_memory(torch):
    a, b = torch.tensor(A, device="cuda"), torch.tensor(B, device="cuda")
    cs.sgemm(a, b)
    for host in (a.cpu(), a.cpu().pin_memory()):
        with refused("host-pointer", "a", "torch"):
            cs.sgemm(host, b)
    with pytest.raises(TypeError, match="sparse"):
        cs.sgemm(a.to_sparse(), b)


@pytest.mark.parametrize("spelling", ["current", "given", "interface"])
def test_work_waits_for_a_busy_producer(torch, spelling):
    side, other = torch.cuda.Stream(), torch.cuda.Stream()
    a, b, out = (torch.zeros(4, 4, device="cuda") for _ in range(3))
    cs.sgemm(a, b, out)
    b += 1
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        torch.cuda._sleep(50_000_000)
        a += 2
        if spelling == "interface":
            views = [View(x, (4, 4), stream=side.cuda_stream) for x in (a, b, out)]
            cs.sgemm(*views, stream=other)
        else:
            cs.sgemm(a, b, out, stream=other if spelling == "given" else None)
        assert not side.query(), "the host must not wait"
        assert out.sum().item() == 8 * 16


def test_torch_graph_capture(torch):
    a, b = torch.zeros(7, 3000, device="cuda"), torch.ones(3000, 9, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        product = cs.sgemm(a, b)
    a += 1
    graph.replay()
    assert (product == 3000).all()


def test_cupy_graph_capture_and_streams(cupy):
    a, b, out = cupy.asarray(A), cupy.asarray(B), cupy.zeros((6, 4), "f4")
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        cs.sgemm(a, b, out)
        graph = stream.end_capture()
        assert not out.get().any()
        graph.launch()
        assert_close(out, PRODUCT, 5)
    assert_close(cs.sgemm(a, b, stream=stream), PRODUCT, 5)
