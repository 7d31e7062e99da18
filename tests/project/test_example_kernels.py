"""The programs of examples/kernels, with real kernels. Each fault has a process of its own."""

import importlib.util
import re
import shutil
import subprocess

import pytest
from support import ROOT, run, run_code, totals

pytestmark = pytest.mark.gpu
FOLDER = ROOT / "examples/kernels"
numba = pytest.mark.skipif(not importlib.util.find_spec("numba"), reason="needs Numba")


def shown(done):
    print(done.stdout, done.stderr)
    return done.stdout + done.stderr


def run_pytest(name, *options, status=1):
    plugins = ("-pcublas_safe._pytest.plugin", "-pxdist.plugin", "-pno:cacheprovider")
    command = ("-m", "pytest", "-q", "--tb=short", *plugins, "--disable-warnings")
    return shown(
        run(*command, FOLDER / name, *options, status=status, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    )


@numba
def test_a_swapped_numba_launch():
    command = ("-m", "cublas_safe", "run", FOLDER / "swapped_launch.py")
    text = shown(run(*command, status=1))
    assert "double cannot be launched: a block has 4,096 threads" in text
    assert "grid (4096, 1, 1) with block (256, 1, 1) is valid" in text
    assert "swapped_launch.py:" in text
    assert totals(shown(run(*command, "repaired")))[:2] == (0, 0)


@numba
def test_a_numba_kernel_that_does_not_finish():
    text = run_pytest(
        "test_slow_kernel.py", "--cublas-safe-isolate", "--cublas-safe-kernel-timeout=0.5"
    )
    assert "wait_for_flag is still running after 0.5 seconds" in text
    assert re.search(r"called from .*test_slow_kernel.py:\d+", text)
    assert "1 failed, 1 passed" in text


@numba
@pytest.mark.parametrize("deep", [False, True])
def test_a_numba_kernel_that_faults_in_a_passing_test(deep):
    text = run_pytest(
        "test_faulting_kernel.py", "--cublas-safe-isolate", *["--cublas-safe-deep"] * deep
    )
    assert re.search("FAILED .*test_a_link_to_nowhere", text)
    assert "1 failed, 2 passed" in text
    assert "propagate, grid (1, 1, 1), block (4, 1, 1)" in text
    assert ("propagate faulted with CUDA_ERROR_ILLEGAL_ADDRESS" in text) == deep
    assert not deep or re.search(r"called from .*test_faulting_kernel.py:\d+", text)


@numba
@pytest.mark.parametrize(
    ("options", "outcome"),
    [
        (["-k", "test_count"], "1 passed"),
        ([], "1 failed, 2 passed"),
        (["-k", "test_count or repaired", "--cublas-safe-poison"], "1 failed, 1 passed"),
    ],
    ids=["alone", "in company", "alone and poisoned"],
)
def test_a_numba_kernel_that_reads_uninitialised_memory(options, outcome):
    assert outcome in run_pytest("test_uninitialised.py", *options, status=int("failed" in outcome))


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize("default_stream", ["legacy", "per-thread"])
def test_the_kernels_of_a_library_with_a_static_runtime(tmp_path, default_stream):
    library = tmp_path / "liblaunches.so"
    build = ["nvcc", "-arch=native", "-lineinfo", "-shared", "-Xcompiler", "-fPIC", "-o", library]
    subprocess.run([*build, "--default-stream", default_stream, FOLDER / "launches.cu"], check=True)
    for options, blame in (((), "suspect 1: gather, grid"), (("deep",), "gather faulted")):
        text = shown(run(FOLDER / "launches.py", library, *options))
        assert re.search(r"1,000,000 blocks, but at most [\d,]+ can be resident", text)
        assert "add cannot be launched: a block has 2,048 threads" in text
        assert "add writes 4 bytes past the end of" in text
        assert "add reads host memory through parameter 2" in text
        assert text.count("succeeded") == 2
        assert blame in text
        assert re.findall(r"likely cause: parameter \d of \w+", text) == [
            "likely cause: parameter 1 of gather"
        ]


def test_a_cupy_kernel_is_named_with_its_host_pointer(cupy):
    run_code("""
        import numpy as np, cupy, cublas_safe as cs
        from support import refused
        source = 'extern "C" __global__ void poke(int n, float *x) { x[n] = 1; }'
        poke = cupy.RawKernel(source, "poke")
        host, device = np.zeros(4, "f4"), cupy.zeros(4, "f4")
        with refused("launch-config", "poke", "shared memory"), cs.guard():
            poke((1,), (1,), (np.int32(0), device), shared_mem=100_000)
        words = ("parameter 2 of poke", "<string>:11")
        with refused("host-pointer", None, *words), cs.guard():
            poke((1,), (1,), (np.int32(0), np.uint64(host.ctypes.data)))
    """)
