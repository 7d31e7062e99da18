"""Programs with several streams, for a GPU. Each has a wrong form and a right one.

python real_streams.py LIBRARY GROUP      prints a line of JSON for each form
"""

import ctypes
import json
import os
import sys
import tempfile
import threading
from contextlib import suppress
from ctypes import c_void_p

import numpy as np

import cublas_safe as cs

N = 4096
PER_THREAD = c_void_p(2)
GROUPS = {"torch": {}, "cupy": {}, "ddp": {}, "compile": {}, "jax": {}}
"""Each program, with the rule that its wrong form breaks. Each group has a process of its own."""


def program(group, rule=None):
    return lambda function: GROUPS[group].__setitem__(function, rule) or function


def ptr(x):
    return c_void_p(x.data_ptr() if hasattr(x, "data_ptr") else x.data.ptr)


def handle(stream):
    return c_void_p(stream.cuda_stream if hasattr(stream, "cuda_stream") else stream.ptr)


def tensors(torch, count=2):
    made = [torch.ones(64, 64, device="cuda") for _ in range(count)]
    torch.cuda.synchronize()
    return made


def made_by(name, produce):
    """The library reads, on the default stream, what torch has just made on another."""

    def reads(lib, torch, wrong):
        (x, y), side = tensors(torch), torch.cuda.Stream()
        with torch.cuda.stream(side):
            made = produce(torch, x)
            lib.triple(ptr(made), ptr(y), made.numel(), None if wrong else handle(side))
        torch.cuda.synchronize()

    reads.__name__ = f"reads_after_{name}"
    program("torch", "stream-race")(reads)


made_by("fill", lambda torch, x: x.fill_(2))
made_by("in_place", lambda torch, x: x.mul_(2))
made_by("add", lambda torch, x: x + x)
made_by("broadcast", lambda torch, x: x + x[0])
made_by("transpose", lambda torch, x: x.T.contiguous())
made_by("randn", lambda torch, x: torch.randn(N, device="cuda"))
made_by("matmul", lambda torch, x: x @ x)
made_by("softmax", lambda torch, x: x.softmax(1))
made_by("sum", lambda torch, x: x.sum(0))
made_by("cast", lambda torch, x: x.half().float())
made_by("upload", lambda torch, x: torch.ones(N).pin_memory().to("cuda", non_blocking=True))


def used_by(name, consume, whole=False):
    """torch reads, on the default stream, what the library writes on another."""

    def writes(lib, torch, wrong):
        (x, y), side = tensors(torch), torch.cuda.Stream()
        if whole:
            lib.triple(ptr(x), ptr(y), N, handle(side))
        else:
            lib.product(ptr(x), ptr(x), ptr(y), 64, 64, 64, handle(side))
        if not wrong:
            torch.cuda.current_stream().wait_stream(side)
        consume(torch, y)
        torch.cuda.synchronize()

    def shares(lib, torch, wrong):
        (x, y), side = tensors(torch), torch.cuda.Stream()
        lib.triple(ptr(x), ptr(y), N, handle(side))
        consume(torch, x)
        lib.triple(ptr(x), ptr(y), N, handle(side))
        torch.cuda.synchronize()

    writes.__name__, shares.__name__ = f"writes_before_{name}", f"reads_beside_{name}"
    program("torch", "stream-race")(writes)
    program("torch")(shares)


used_by("add", lambda torch, y: y + 1)
used_by("download", lambda torch, y: y.cpu())
used_by("matmul", lambda torch, y: y @ y)
used_by("sum", lambda torch, y: y.sum(), whole=True)
used_by("transpose", lambda torch, y: y.T.contiguous(), whole=True)


@program("torch", "stream-race")
def halves(lib, torch, wrong):
    (x, y), side = tensors(torch), torch.cuda.Stream()
    y[: 64 if wrong else 32].fill_(5)
    lib.bump(ptr(y), N // 2, N // 2, handle(side))
    lib.triple(ptr(x), ptr(y[32:]), N // 2, handle(side))
    torch.cuda.synchronize()


@program("torch")
def pipeline_with_offsets(lib, torch, wrong):
    (x,), host, quarter = tensors(torch, 1), torch.ones(N).pin_memory(), N // 4
    for first, stream in zip(range(0, N, quarter), iter(torch.cuda.Stream, None), strict=False):
        with torch.cuda.stream(stream):
            part = slice(first, first + quarter)
            x.view(-1)[part].copy_(host[part], non_blocking=True)
            lib.bump(ptr(x), first, quarter, handle(stream))
            host[part].copy_(x.view(-1)[part], non_blocking=True)
    torch.cuda.synchronize()
    assert (host == 2).all()


@program("torch", "stream-race")
def polling(lib, torch, wrong):
    (x, y), side = tensors(torch), torch.cuda.Stream()
    lib.triple(ptr(x), ptr(y), N, handle(side))
    done = side.record_event()
    while not wrong and not done.query():
        pass
    y.add_(1)
    torch.cuda.synchronize()


@program("torch", "stream-race")
def own_streams_of_two_threads(lib, torch, wrong):
    x, y = tensors(torch)

    def work():
        lib.triple(ptr(x), ptr(y), N, PER_THREAD)
        wrong or lib.finish(PER_THREAD)

    for thread in [threading.Thread(target=work) for _ in range(2)]:
        thread.start()
        thread.join()
    lib.finish_all()


@program("torch", "use-after-free")
def temporary_on_a_side_stream(lib, torch, wrong):
    (x, y), side = tensors(torch), torch.cuda.Stream()
    lib.triple(ptr(x), ptr(y), N, handle(side))
    address = x.data_ptr()
    wrong or x.record_stream(side)
    del x
    later = [torch.zeros(64, 64, device="cuda") for _ in range(64)]
    assert not wrong or address in [z.data_ptr() for z in later]
    torch.cuda.synchronize()


@program("torch", "capture-escape")
def captured(lib, torch, wrong):
    (x, y), graph = tensors(torch), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        temporary = x + 1
        stream = None if wrong else handle(torch.cuda.current_stream())
        lib.triple(ptr(temporary), ptr(y), N, stream)
        del temporary
    graph.replay()
    assert wrong or (y == 6).all()


@program("torch", "use-after-free")
def replayed(lib, torch, wrong):
    (x, y), graph = tensors(torch), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        lib.triple(ptr(x), ptr(y), N, handle(torch.cuda.current_stream()))
    if wrong:
        x = torch.zeros_like(x)
    graph.replay()
    torch.cuda.synchronize()


@program("torch")
def forked_capture(lib, torch, wrong):
    (x, y), graph, side = tensors(torch), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.graph(graph):
        side.wait_stream(torch.cuda.current_stream())
        lib.triple(ptr(x), ptr(y), N, handle(side))
        torch.cuda.current_stream().wait_stream(side)
        z = y + 1
    graph.replay()
    assert (z == 4).all()


@program("torch", "stream-race")
def our_own_product(lib, torch, wrong):
    (x, y), side = tensors(torch), torch.cuda.Stream()
    cs.sgemm(x, x, x2 := torch.empty_like(x), stream=side)  # orders both ways with the current one
    lib.triple(ptr(x2), ptr(y), N, handle(torch.cuda.Stream()) if wrong else None)
    torch.cuda.synchronize()


@program("cupy", "stream-race")
def reads_after_cupy(lib, cupy, wrong):
    x, y = cupy.ones((2, 64, 64), "f4")[0].copy(), cupy.ones(N, "f4")
    cupy.cuda.runtime.deviceSynchronize()
    with cupy.cuda.Stream(non_blocking=True) as side:
        x += x[0].copy()
        lib.triple(ptr(x), ptr(y), N, None if wrong else handle(side))
    lib.finish_all()


@program("cupy", "stream-race")
def writes_before_cupy(lib, cupy, wrong):
    x, y, side = cupy.ones(N, "f4"), cupy.ones(N, "f4"), cupy.cuda.Stream(non_blocking=True)
    lib.finish_all()
    lib.triple(ptr(x), ptr(y), N, handle(side))
    x + 1
    wrong or cupy.cuda.get_current_stream().wait_event(side.record())
    y + 1
    lib.finish_all()


@program("cupy")
def blocking_stream(lib, cupy, wrong):
    x, y, side = cupy.ones(N, "f4"), cupy.ones(N, "f4"), cupy.cuda.Stream()
    lib.triple(ptr(x), ptr(y), N, handle(side))
    assert (y.get() == 3).all()


@program("cupy")
def host_function(lib, cupy, wrong):
    x, y, side = cupy.ones(N, "f4"), cupy.ones(N, "f4"), cupy.cuda.Stream(non_blocking=True)
    done = threading.Event()
    lib.finish_all()
    lib.triple(ptr(x), ptr(y), N, handle(side))
    side.launch_host_func(lambda _: done.set(), None)
    done.wait(30)
    assert (y.get() == 3).all()
    lib.finish_all()


@program("cupy", "use-after-free")
def pinned_temporary(lib, cupy, wrong):
    import cupyx

    out, side, kept = cupy.ones((2, N), "f4"), cupy.cuda.Stream(non_blocking=True), []
    lib.finish_all()
    for row in out:
        staging = cupyx.empty_pinned(N, "f4")
        lib.upload(ptr(row), c_void_p(staging.ctypes.data), 4 * N, handle(side))
        wrong or kept.append(staging)
        del staging
    lib.finish_all()


@program("cupy", "capture-escape")
def captured_by_cupy(lib, cupy, wrong):
    x, y, side = cupy.ones(N, "f4"), cupy.ones(N, "f4"), cupy.cuda.Stream(non_blocking=True)
    lib.finish_all()
    side.begin_capture()
    lib.triple(ptr(x), ptr(y), N, None if wrong else handle(side))
    side.end_capture().launch(side)
    lib.finish_all()


def with_foreign_step(lib, torch, x):
    out = torch.empty_like(x)
    assert not lib.triple(ptr(x), ptr(out), x.numel(), handle(torch.cuda.current_stream()))
    return out


@program("ddp")
def ddp(lib, torch, wrong):
    store = torch.distributed.FileStore(os.path.join(tempfile.mkdtemp(), "store"), 1)
    torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=1)
    layers = [torch.nn.Linear(256, 256), torch.nn.LayerNorm(256), torch.nn.Linear(256, 8)]
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers).cuda())
    optimizer, loading = torch.optim.AdamW(model.parameters()), torch.cuda.Stream()
    for _ in range(8):
        with torch.cuda.stream(loading):
            batch = torch.randn(32, 256).pin_memory().to("cuda", non_blocking=True)
            batch = with_foreign_step(lib, torch, batch)
        torch.cuda.current_stream().wait_stream(loading)
        batch.record_stream(torch.cuda.current_stream())
        model(batch).square().mean().backward()
        for parameter in model.parameters():
            parameter.grad.copy_(with_foreign_step(lib, torch, parameter.grad))
        optimizer.step()
        optimizer.zero_grad()
    torch.cuda.synchronize()
    torch.distributed.destroy_process_group()


@program("compile")
def compiled_with_graphs(lib, torch, wrong):
    step = torch.compile(lambda x, w: (x @ w).relu() + 1, backend="cudagraphs")
    x, w = tensors(torch)
    for _ in range(5):
        torch.compiler.cudagraph_mark_step_begin()
        got = with_foreign_step(lib, torch, step(with_foreign_step(lib, torch, x), w))
    assert (got == 3 * (3 * 64 + 1)).all()


@program("compile")
def foreign_operator_inside_a_compiled_graph(lib, torch, wrong):
    @torch.library.custom_op("streams::triple", mutates_args=())
    def triple(x: torch.Tensor) -> torch.Tensor:
        return with_foreign_step(lib, torch, x)

    triple.register_fake(torch.empty_like)
    step = torch.compile(lambda x: triple(triple(x) + 1), mode="reduce-overhead")
    for value in range(6):
        torch.compiler.cudagraph_mark_step_begin()
        got = step(torch.full((N,), float(value), device="cuda"))
        assert (got == 9 * value + 3).all()


@program("jax")
def jax_arrays(lib, jax, wrong):
    step = jax.jit(lambda x: x @ x.T + 1)
    for _ in range(5):
        x, y = jax.block_until_ready((step(jax.numpy.ones((64, 64))), jax.numpy.zeros(N)))
        addresses = (c_void_p(z.unsafe_buffer_pointer()) for z in (x, y))
        assert not (lib.triple(*addresses, N, None) or lib.finish(None))
        assert np.asarray(y + 0)[0] == 3 * 65


def main(path, group):
    with cs.guard():
        package = __import__(group if group in ("cupy", "jax") else "torch")
        lib = ctypes.CDLL(path)
    for function, rule in GROUPS[group].items():
        for wrong in [False, *[True] * bool(rule)]:
            with suppress(cs.CheckError), cs.guard() as report:
                function(lib, package, wrong)
            found = {"rules": sorted({x.rule for x in report}), "text": "\n".join(map(str, report))}
            found["went on"] = all(x.severity == "error" and not x.refused for x in report)
            print(json.dumps({f"{function.__name__} {wrong}": found}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
