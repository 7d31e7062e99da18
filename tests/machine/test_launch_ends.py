"""How a simulated launch can end, and what it prints on the way."""

import ctypes
import os
import pty
import signal
import subprocess
import sys
from ctypes import byref, c_int, c_uint, c_void_p
from pathlib import Path

import natives
import numpy as np
import nvcc_support
import pytest
import support
from kernel_support import Launch, device
from launch_support import launch, synchronize
from machine_support import Running

import cublas_safe as cs

kernels = Running("threads")
PRELUDE = f"""import sys; sys.path[:0] = [{str(Path(__file__).parent)!r}, {str(support.SUPPORT)!r}]
import numpy as np, ctypes, launch_support, machine_support
kernels = machine_support.Running("threads")
"""
NOT_SUPPORTED = 801


def test_printf(capfd):
    assert kernels.say(np.frombuffer(b"it\0", "u1").copy(), 3, block=2) == []
    lines = [f"{n}% of it is  1.50, {-5 << 32}" for n in (3, 4)]
    assert capfd.readouterr().out.splitlines() == lines


def test_a_failed_assertion_is_printed_and_ends_the_context():
    assert kernels.insist(4, block=4) == []
    code = "launch_support.launch(kernels.function('insist'), 1, 4, ctypes.c_int(3))\n"
    done = support.run_code(PRELUDE + code + "print(launch_support.synchronize())")
    assert done.stdout == "710\n"
    assert kernels.line_of("assert(T") in done.stderr
    assert "block: [0,0,0], thread: [3,0,0] Assertion `" in done.stderr


@pytest.mark.simulator
def test_a_trap_is_placed():
    code = "launch_support.launch(kernels.function('give_up'), 1, 4, ctypes.c_int(3))\n"
    done = support.run_code(PRELUDE + code + "print(launch_support.synchronize())")
    assert done.stdout == "719\n"
    assert f"(3,0,0) of block (0,0,0) came to a trap at {kernels.line_of('__trap')}" in done.stderr


@pytest.mark.simulator
def test_with_no_guard_a_stray_access_faults_as_on_a_gpu():
    code = "launch_support.launch(kernels.function('scatter'), 1, 1, None, None)\n"
    assert (
        support.run_code(PRELUDE + code + "print(launch_support.synchronize())").stdout == "700\n"
    )


@pytest.mark.simulator
def test_the_timeout_ends_an_endless_kernel():
    (found,) = kernels.endless(np.zeros(1, "i4"), settings={"kernel_timeout": 0.05})
    assert support.verdict(found) == ("kernel-timeout", "error", True)
    assert "endless was ended after 0.05 seconds" in found.message
    assert kernels.endless(np.ones(1, "i4"), settings={"kernel_timeout": 60}) == []


@pytest.mark.simulator
def test_a_long_kernel_shows_progress_on_a_terminal_and_ctrl_c_ends_it():
    code = """import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
flag = machine_support.cs.to_device(np.zeros(1, "i4"))
try:
    launch_support.launch(kernels.function("endless"), 3, 1, flag.ptr)
except KeyboardInterrupt:
    print("interrupted", kernels.endless(np.ones(1, "i4")))"""
    screen, terminal = pty.openpty()
    command = [sys.executable, "-c", PRELUDE + code]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, text=True) as child:
        os.close(terminal)
        try:
            shown = os.read(screen, 200)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == "interrupted []\n"
        finally:
            child.kill()
            os.close(screen)
    assert b"simulating endless, block 1 of 3" in shown


@pytest.mark.simulator
def test_an_instruction_that_is_not_supported_fails_the_launch_that_comes_to_it():
    function, y = kernels.function("tensor_cores"), device(256)
    with cs.guard() as report:
        assert Launch(function, y, 0, block=32).go() == 0
        assert Launch(function, y, 1, block=32).go() == NOT_SUPPORTED
    (gap,) = (gap for gap in report.gaps if "simulator" in gap)
    assert "the instruction wmma.store" in gap and "in the kernel tensor_cores" in gap
    assert synchronize() == 0


@pytest.mark.simulator
@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("add.rs.f32 x, x, x;", "add.rs.f32"),
        ("mov.u32 x, %clusterid.x;", "mov.u32 x, %clusterid.x"),
        ("prmt.b32.f4e x, x, x, x;", "prmt.b32.f4e"),
        ("cvt.rna.tf32.f32 x, x;", "cvt.rna.tf32.f32"),
        ("call elsewhere;", "a call of elsewhere"),
    ],
)
def test_nothing_is_guessed_of_an_unknown_modifier_operand_or_function(body, words):
    text = f".version 8.0 .target sm_90 .address_size 64 .entry k() {{ .reg .b32 x; {body} }}"
    function = nvcc_support.Module(text.encode())["k"]
    with cs.guard() as report:
        assert launch(function) == NOT_SUPPORTED
    assert any(words in gap for gap in report.gaps), report.gaps


@pytest.mark.simulator
def test_a_kernel_with_no_ptx_fails_with_its_name():
    cubin = nvcc_support.fatbin(
        natives.SOURCES / "threads.cu", "-gencode=arch=compute_90,code=sm_90"
    )
    function = nvcc_support.Module(cubin)["insist"]
    with cs.guard() as report:
        assert launch(function, 1, 1, c_int(1)) == NOT_SUPPORTED
    assert any("no PTX" in gap and "in the kernel insist" in gap for gap in report.gaps)


def test_a_graph_runs_the_parameters_that_each_executable_was_given(cuda):
    class Node(ctypes.Structure):
        _fields_ = (("function", c_void_p), ("sizes", c_uint * 7), ("rest", c_void_p * 4))

    x, places = cs.to_device(np.zeros(3, "i4")), cs.to_device(np.arange(3, dtype="i4"))
    values = (c_void_p * 2)(x.ptr, places.ptr)
    table = (c_void_p * 2)(ctypes.addressof(values), ctypes.addressof(values) + 8)
    node = Node(kernels.function("scatter"), (1, 1, 1, 1, 1, 1, 0), (ctypes.addressof(table),))
    graph, handle, first, second = (c_void_p() for _ in range(4))
    cuda.cuGraphCreate(byref(graph), 0)
    cuda.cuGraphAddKernelNode_v2(byref(handle), graph, None, ctypes.c_size_t(0), byref(node))
    for executable in (first, second):
        cuda.cuGraphInstantiateWithFlags(byref(executable), graph, ctypes.c_uint64(0))
    values[1] += 8
    cuda.cuGraphExecKernelNodeSetParams_v2(second, handle, byref(node))
    cuda.cuGraphDestroy(graph)
    for executable, wanted in ((first, [1, 0, 0]), (second, [1, 0, 1])):
        cuda.cuGraphLaunch(executable, None)
        cuda.cuCtxSynchronize()
        assert cs.to_host(x).tolist() == wanted
        cuda.cuGraphExecDestroy(executable)


@pytest.mark.simulator
def test_a_static_runtime_is_told_what_to_do(tmp_path):
    (source := tmp_path / "static.cu").write_text('extern "C" int go() { return cudaFree(0); }')
    library = nvcc_support.compiled(source, "-shared", "-Xcompiler", "-fPIC", name="libstatic.so")
    done = support.run_code(f"import cublas_safe, ctypes; ctypes.CDLL({str(library)!r}).go()")
    (line,) = done.stderr.splitlines()
    assert "a static cudart" in line and "-cudart shared" in line


@pytest.mark.simulator
def test_a_program_cannot_pass_over_a_kernel_that_did_not_run(tmp_path):
    (source := tmp_path / "unrun.cu").write_text(
        '__global__ void k() { asm("brkpt;"); }\n'
        'extern "C" int go() { k<<<1, 1>>>(); return cudaDeviceSynchronize(); }'
    )
    with support.went_on("call-failed", "NotSupported", "the instruction brkpt"), cs.guard():
        ctypes.CDLL(nvcc_support.library(source)).go()


ANOTHER_GPU = """
__global__ void k() {}
extern "C" {
void drops() { k<<<1, 1>>>(); }
int takes() { k<<<1, 1>>>(); return cudaGetLastError(); }
int probes() { cudaFuncAttributes x; return cudaFuncGetAttributes(&x, k); }
}
"""


@pytest.mark.parametrize(("name", "fails"), [("drops", True), ("takes", False), ("probes", False)])
def test_a_launch_with_no_code_for_this_gpu_fails_unless_it_is_handled(tmp_path, name, fails):
    """On a GPU the library has a static runtime. No later GPU runs code for sm_100a."""
    (source := tmp_path / "another.cu").write_text(ANOTHER_GPU)
    library = nvcc_support.library(source, "-gencode=arch=compute_100a,code=sm_100a")
    call = "f.restype = None; f()" if fails else "assert f()"
    code = f"import ctypes; f = ctypes.CDLL({library!r}).{name}; {call}"
    printed = support.run("-m", "cublas_safe", "run", "-c", code, status=int(fails)).stderr
    cause = "build it with -arch=sm_90" if support.SIMULATED else "no code for this GPU"
    assert ("error: [call-failed]" in printed and cause in printed) == fails
