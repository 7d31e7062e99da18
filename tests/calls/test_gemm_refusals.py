import pickle

import numpy as np
import pytest
from support import View, assert_close, mirror, random, refused, run_code, simulator, wide

import cublas_safe as cs

HOST = random((4, 4))


def dev(*shape, dtype="f4"):
    return cs.to_device(random(shape, dtype))


CASES = {
    "numpy": ("host-pointer", "a", lambda: {"a": HOST}),
    "lying interface": ("host-pointer", "b", lambda: {"b": View(HOST, (4, 4))}),
    "host out": ("host-pointer", "out", lambda: {"out": HOST.copy()}),
    "null": ("invalid-pointer", "a", lambda: {"a": View(0, (4, 4))}),
    "short": ("out-of-bounds", "a", lambda: {"a": View(dev(15), (4, 4))}),
    "huge": ("out-of-bounds", "a", lambda: {"a": View(dev(16), (4, 4), strides=(1 << 70, 4))}),
    "odd address": ("misaligned", "a", lambda: {"a": View(dev(17), (4, 4), offset=2)}),
    "odd stride": ("misaligned", "a", lambda: {"a": View(dev(20), (4, 4), strides=(18, 4))}),
    "read-only": ("read-only", "out", lambda: {"out": View(dev(16), (4, 4), readonly=True)}),
    "broadcast out": ("overlap", "out", lambda: {"out": View(dev(4), (4, 4), strides=(0, 4))}),
    "stacked out": (
        "overlap",
        "out",
        lambda: {"a": dev(2, 4, 4), "out": View(dev(32), (2, 4, 4), strides=(60, 16, 4))},
    ),
    "inner sizes": ("bad-dimension", "b", lambda: {"b": dev(5, 4)}),
    "out shape": ("bad-dimension", "out", lambda: {"a": dev(3, 4)}),
    "stacks": ("bad-dimension", "b", lambda: {"a": dev(2, 4, 4), "b": dev(3, 4, 4)}),
    "4-D": ("bad-dimension", "a", lambda: {"a": dev(1, 1, 4, 4)}),
    "trans": ("bad-dimension", "trans_a", lambda: {"trans_a": "X"}),
    "trans list": ("bad-dimension", "trans_b", lambda: {"trans_b": [1]}),
    "float64": ("wrong-dtype", "b", lambda: {"b": dev(4, 4, dtype="f8")}),
    "big-endian": ("wrong-dtype", "b", lambda: {"b": dev(4, 4, dtype=">f4")}),
    "complex alpha": ("wrong-dtype", "alpha", lambda: {"alpha": 1j}),
    "device alpha": ("pointer-mode", "alpha", lambda: {"alpha": dev(1)}),
    "both strided": ("wrong-layout", "a", lambda: {"a": mirror(random((8, 8))[::2, ::2])}),
    "reversed": ("wrong-layout", "a", lambda: {"a": mirror(HOST[::-1])}),
    "bad stream": ("invalid-handle", "stream", lambda: {"stream": 12345}),
}


@pytest.mark.parametrize(("rule", "argument", "change"), CASES.values(), ids=CASES)
def test_a_refusal_leaves_out_alone_and_the_next_call_works(rule, argument, change):
    good = {"a": cs.to_device(HOST), "b": cs.to_device(HOST), "out": dev(4, 4)}
    cs.sgemm(**good)
    before = cs.to_host(good["out"])
    with refused(rule, argument):
        cs.sgemm(**{"alpha": 3, **good, **change()})
    assert np.array_equal(cs.to_host(good["out"]), before)
    assert_close(cs.sgemm(**good, alpha=2), 2 * wide(HOST) @ wide(HOST), 4)


def test_the_finding_names_argument_owner_place_and_repair():
    with refused("host-pointer", "a") as caught:
        cs.sgemm(HOST, HOST, HOST.copy())
    lines = str(pickle.loads(pickle.dumps(caught.value))).splitlines()
    assert lines[0] == "[host-pointer] sgemm: a is host memory, but the GPU reads it"
    assert lines[1] == f"  a = {HOST.ctypes.data:#x}   pageable host memory: numpy float32 (4, 4)"
    assert "  b and out have the same fault" in lines
    assert "test_gemm_refusals.py:" in lines[-4]
    assert "to_device" in lines[-1]


def test_pinned_and_freed_memory_are_refused(cuda):
    b = dev(4, 4)
    with refused("host-pointer", "a", "pinned"):
        cs.sgemm(View(cuda.pinned(64), (4, 4)), b)
    with refused("invalid-pointer", "a", "freed"):
        cs.sgemm(View(cuda.freed(), (4, 4)), b)


def test_a_call_seen_before_still_has_its_pointers_checked():
    a, b, out = dev(4, 4), dev(4, 4), dev(4, 4)
    cs.sgemm(a, b, out)
    with refused("overlap", "out", "with a"):
        cs.sgemm(a, b, a)


def test_a_conjugate_that_cublas_lacks_names_the_remedy():
    a, out = mirror(random((4, 4), "c8").T), dev(4, 4, dtype="c8")
    with refused("wrong-layout", "a", "conjugated copy"):
        cs.cgemm(a, a, out, trans_a="C")


def test_wrong_dtype_suggests_the_routine_that_fits():
    with refused("wrong-dtype", "a", "call dgemm"):
        cs.sgemm(dev(2, 2, dtype="f8"), dev(2, 2, dtype="f8"))
    with refused("wrong-dtype", "a", "int32"):
        cs.gemm(dev(2, 2, dtype="i4"), dev(2, 2, dtype="i4"))


def test_misuse_that_is_no_finding():
    a = dev(2, 2)
    cs.sgemm(a, a)
    with pytest.raises(ValueError, match="needs out"):
        cs.sgemm(a, a, beta=1)
    with pytest.raises(TypeError, match="to_device"):
        cs.sgemm([[1.0]], a)
    with pytest.raises(TypeError, match="bare pointer"):
        cs.sgemm(a.ptr, a)
    with pytest.raises(TypeError, match="alpha must be a number"):
        cs.sgemm(a, a, alpha="2")
    with pytest.raises(TypeError, match="beta must be a number"):
        cs.sgemm(a, a, beta=None)


@pytest.mark.simulator
def test_work_runs_on_the_operands_device_and_the_context_is_restored(cuda):
    there, here = cs.to_device(HOST, device=1), cs.to_device(HOST)
    product = cs.sgemm(there, there)
    assert cs.classify(product).device == 1
    assert_close(product, wide(HOST) @ wide(HOST), 4)
    assert cuda.made("cuCtxGetCurrent") == cuda.contexts[0]
    with refused("wrong-device", "b", "GPU 0", "GPU 1"):
        cs.sgemm(there, here)
    with refused("wrong-device", "stream"):
        cs.sgemm(there, there, stream=cuda.stream())


@pytest.mark.simulator
def test_empty_operands_and_a_stream_on_another_device(cuda):
    a, b = cs.empty((3, 0), "f4", device=1), cs.empty((0, 3), "f4", device=1)
    with refused("wrong-device", "stream"):
        cs.sgemm(a, b, stream=cuda.stream())
    assert_close(cs.sgemm(a, b), np.zeros((3, 3)))


@pytest.mark.simulator
def test_a_gpu_that_reaches_pageable_memory_is_mentioned():
    a = dev(4, 4)
    simulator().cublas_safe_sim_set_pageable_access(1)
    try:
        with refused("host-pointer", "a", "allow_pageable"):
            cs.sgemm(HOST, a)
    finally:
        simulator().cublas_safe_sim_set_pageable_access(0)


def test_a_forked_child_is_told_to_use_spawn():
    run_code("""
        import os, numpy as np, cublas_safe as cs
        from support import refused
        a = cs.to_device(np.eye(2, dtype="f4"))
        cs.sgemm(a, a, cs.empty((2, 2), "f4"))
        if not os.fork():
            assert cs.classify(a).kind is cs.Kind.UNKNOWN
            for call in (lambda: cs.sgemm(a, a), lambda: cs.empty(1, "f4"), lambda: cs.to_host(a)):
                with refused("forked-context", None, "spawn"):
                    call()
            os._exit(0)
        assert os.wait()[1] == 0
        assert cs.to_host(cs.sgemm(a, a))[0, 0] == 1
    """)


def test_an_earlier_fault_is_reported_as_a_poisoned_context():
    run_code("""
        import ctypes as C, numpy as np, cublas_safe as cs
        from support import driver, refused
        cuda, host = driver(), np.eye(4, dtype="f4")
        a, out = cs.to_device(host), cs.to_device(host)
        cs.sgemm(a, a, out)
        blas, handle, one = C.CDLL("libcublas.so.13"), C.c_void_p(), C.byref(C.c_float(1))
        blas.cublasCreate_v2(C.byref(handle))
        bad = C.c_void_p(8)
        blas.cublasSgemm_v2(handle, 0, 0, 4, 4, 4, one, bad, 4, bad, 4, one, C.c_void_p(out.ptr), 4)
        assert cuda.lib.cuCtxSynchronize() == 700
        for call in (lambda: cs.sgemm(a, a, out), lambda: cs.to_host(a), lambda: cs.empty(1, "f4")):
            with refused("context-poisoned", None, "ILLEGAL_ADDRESS", "new process"):
                call()
    """)


def test_out_of_memory_says_how_much_and_what_to_do():
    for size in (1 << 45, 1 << 70):
        with pytest.raises(cs.CudaError, match=rf"out of memory.*{size:,} bytes.*empty_cache"):
            cs.empty(size, "u1")
    assert cs.empty(4, "u1").ptr


def test_without_a_gpu_the_error_names_the_remedy():
    done = run_code(
        "import cublas_safe as cs; cs.empty(1, 'f4')",
        status=1,
        CUBLAS_SAFE_SIMULATE="0",
        CUDA_VISIBLE_DEVICES="",
    )
    assert "cublas_safe.NoDeviceError" in done.stderr
    assert "CUBLAS_SAFE_SIMULATE=1" in done.stderr


def test_without_cublas_the_error_names_the_extra():
    done = run_code(
        """
        import ctypes, cuda.pathfinder, cublas_safe as cs
        from cublas_safe._native import simulator
        def absent(name):
            raise cuda.pathfinder.DynamicLibNotFoundError(name)
        cuda.pathfinder.load_nvidia_dynamic_lib = absent
        ctypes.CDLL(str(simulator.FOLDER / "libcuda.so.1"))
        a = cs.empty((1, 1), "f4")
        cs.sgemm(a, a)
        """,
        status=1,
        CUBLAS_SAFE_SIMULATE="0",
    )
    assert "cuBLAS was not found. Install cublas_safe with its cuda13 extra" in done.stderr
