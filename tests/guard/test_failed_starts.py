"""A run in which the user's library could not start CUDA has checked nothing, and is no pass."""

import os
import shutil
import subprocess

import natives
import pytest
from support import run

NO_GPU = {"CUBLAS_SAFE_SIMULATE": "0", "CUDA_VISIBLE_DEVICES": ""}
RUN = ("-m", "cublas_safe", "run", "--no-simulate")
FAILED = "[call-failed] cuInit: libmine.so could not start CUDA"
SOURCE = """
extern "C" int on_host() { return 0; }
extern "C" int on_device() { void *block; return cudaMalloc(&block, 64) || cudaFree(block); }
"""
pytestmark = pytest.mark.no_sanitizer


@pytest.fixture(scope="module", params=["static", "shared"])
def library(request, tmp_path_factory):
    if not (nvcc := shutil.which("nvcc")):
        pytest.skip("needs nvcc")
    folder = tmp_path_factory.mktemp("starts")
    (folder / "mine.cu").write_text(SOURCE)
    toolkit = os.path.dirname(os.path.dirname(os.path.realpath(nvcc)))
    command = [nvcc, "-shared", "-Xcompiler", "-fPIC", "-cudart", request.param, "mine.cu"]
    command += ["-Xlinker", f"-rpath={toolkit}/lib64:{toolkit}/lib", "-o", "libmine.so"]
    subprocess.run(command, cwd=folder, check=True)
    return f"__import__('ctypes').CDLL({str(folder / 'libmine.so')!r})"


def test_it_fails_the_run_though_the_status_is_dropped(library):
    assert FAILED in run(*RUN, "-c", f"{library}.on_device()", status=1, **NO_GPU).stderr


def test_a_library_with_a_fallback_can_have_it_ignored(library):
    run(*RUN, "--ignore=call-failed:libmine", "-c", f"{library}.on_device()", **NO_GPU)


def test_a_call_that_needs_no_cuda_is_silent(library):
    assert "no findings;" in run(*RUN, "-c", f"{library}.on_host()", **NO_GPU).stderr


@pytest.mark.gpu
def test_so_is_a_start_that_works(library):
    assert "no findings;" in run(*RUN, "-c", f"assert {library}.on_device() == 0").stderr


@pytest.fixture
def without_gpu(suite, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    return lambda source, *options: suite(source, "--cublas-safe", *options, simulate=False)


def test_the_test_that_would_have_passed_fails(library, without_gpu):
    result = without_gpu(f"""
        def test_nothing(): pass
        def test_device(): {library}.on_device()
        def test_host(): {library}.on_host()
    """)
    result.assert_outcomes(passed=2, failed=1)
    assert FAILED in str(result.stdout)


def test_so_does_a_suite_whose_library_tried_at_import(library, without_gpu):
    source = f"{library}.on_device()\ndef test_it(): {library}.on_host()"
    result = without_gpu(source)
    assert result.ret == 1 and FAILED in str(result.stdout)
    assert without_gpu(source, "-m", "not gpu").ret == 0


@pytest.mark.parametrize(
    "skips",
    [
        "@pytest.mark.skipif({}.on_device(), reason='no GPU')\ndef test_device(): pass",
        "def test_device(): {}.on_device() and pytest.skip('no GPU')",
    ],
)
def test_a_suite_that_asks_and_then_skips_passes(library, without_gpu, pytester, skips):
    source = f"{skips.format(library)}\ndef test_host(): {library}.on_host()"
    assert without_gpu(source).ret == 0
    plugin = ("-p", "cublas_safe._pytest.plugin", "--cublas-safe")
    assert "1 passed, 1 skipped" in run(*RUN, "-m", "pytest", *plugin, cwd=pytester.path).stdout


def test_pythons_own_question_whether_there_is_a_gpu_is_silent():
    code = "import ctypes, contextlib\nwith contextlib.suppress(OSError): "
    code += "ctypes.CDLL('libcuda.so.1').cuInit(0)"
    assert "no findings;" in run(*RUN, "-c", code, **NO_GPU).stderr


LIKE_STATIC = """
#define _GNU_SOURCE
#include <dlfcn.h>
void *elsewhere(const char *name) { return dlmopen(LM_ID_NEWLM, name, RTLD_NOW); }
int opens(const char *name) { return dlopen(name, RTLD_NOW) != 0; }
"""


@pytest.fixture
def like_static(tmp_path):
    """It looks for libraries as a static runtime does, and has a folder of its own for them."""
    (tmp_path / "mine.c").write_text(LIKE_STATIC)
    shutil.copy(natives.build("plain", cuda=False), tmp_path / "libbeside.so")
    search = f"-Wl,--enable-new-dtags,-rpath,{tmp_path}"

    def code(name=None):
        path = natives.build(tmp_path / "mine.c", search, name=name, cuda=False)
        return f"import ctypes; assert ctypes.CDLL({path!r}).opens"

    return code


def test_the_drivers_own_search_is_not_the_users(like_static):
    code = like_static("libnvidia-part.so") + "(b'libcuda.so.1')"
    assert "no findings;" in run(*RUN[:-1], "--simulate", "-c", code).stderr


@pytest.mark.simulator
def test_the_simulator_says_that_it_cannot_serve_a_static_runtime(like_static):
    errors = run(*RUN[:-1], "-c", f"{like_static()}(b'libcuda.so.1')", status=1).stderr
    assert FAILED in errors and "-cudart shared" in errors


def test_such_a_library_still_finds_others_by_its_own_search_path(like_static):
    assert "no findings;" in run(*RUN[:-1], "-c", f"{like_static()}(b'libbeside.so')").stderr


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_a_framework_that_finds_no_gpu_is_silent(name):
    pytest.importorskip(name)
    code = f"import {name}; assert not {name}.cuda.is_available()"
    assert "no findings;" in run(*RUN, "-c", code, **NO_GPU).stderr
