"""Builds the C callers in native/ on demand, and gives tests cuBLAS through plain ctypes."""

import atexit
import ctypes
import fcntl
import functools
import hashlib
import os
import shlex
import shutil
import subprocess
import tempfile
from ctypes import byref, c_void_p
from pathlib import Path

import numpy as np
import support

import cublas_safe as cs
from cublas_safe._native import simulator

SOURCES = support.SUPPORT / "native"
SANITIZED = "san.so" in os.environ.get("LD_PRELOAD", "")
_FOLDER = "CUBLAS_SAFE_TEST_NATIVES"

# The process that makes the folder removes it; the processes that it starts share it.
if _FOLDER not in os.environ:
    os.environ[_FOLDER] = tempfile.mkdtemp(prefix="cublas-safe-natives-")

    @atexit.register
    def _remove(owner=os.getpid(), folder=os.environ[_FOLDER]):  # noqa: B008
        if os.getpid() == owner:
            shutil.rmtree(folder, ignore_errors=True)


def folder():
    return Path(os.environ[_FOLDER])


@functools.cache
def _nvidia_folders():
    """Where the real libraries lie, which need not be on the loader's path. Loads them."""
    if support.SIMULATED:
        return ()
    from cuda import pathfinder

    found = (pathfinder.load_nvidia_dynamic_lib(name) for name in ("cudart", "cublas"))
    return tuple(os.path.dirname(library.abs_path) for library in found)


def compiler_environment():
    """A sanitizer's runtime is preloaded for Python, and is not meant for the compiler."""
    return {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}


def build(source, *flags, name=None, cuda=True):
    """The path of native/SOURCE.c, or of the C file at a Path, as the library libSOURCE.so.

    It names NVIDIA's libraries as any caller does, and gets the simulator or the real ones.
    Other flags or another `name` give another file, which the loader takes for a new library.
    """
    source = source if isinstance(source, Path) else SOURCES / f"{source}.c"
    key = hashlib.sha256(source.read_bytes() + repr((flags, cuda)).encode()).hexdigest()[:12]
    target = folder() / key / (name or f"lib{source.stem}.so")
    target.parent.mkdir(exist_ok=True)
    with open(f"{target}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not target.exists():
            _compile(source, target, flags, cuda)
    return str(target)


def _compile(source, target, flags, cuda):
    command = [*shlex.split(os.environ.get("CC", "cc")), "-shared", "-fPIC", "-pthread", "-O1"]
    command += ["-Wall", "-Werror", f"-I{SOURCES}", source, "-o", target, *flags, "-ldl"]
    if cuda:
        command += simulator.link_flags()
        command += [f"-Wl,-rpath,{folder}" for folder in _nvidia_folders()]
    done = subprocess.run(command, capture_output=True, text=True, env=compiler_environment())
    assert done.returncode == 0, done.stderr


def load(source, *flags, **options):
    return ctypes.CDLL(build(source, *flags, **options))


def cublas():
    """A new ctypes object each time, so that no test sees another's argtypes."""
    _nvidia_folders()
    return ctypes.CDLL("libcublas.so.13")


def cudart():
    _nvidia_folders()
    return ctypes.CDLL("libcudart.so.13")


def new_handle():
    support.driver()
    made = c_void_p()
    assert cublas().cublasCreate_v2(byref(made)) == 0
    return made


handle = functools.cache(new_handle)
"""One handle for the process. Leave it in host pointer mode, on the default stream."""


def pointer(array, offset=0):
    """A c_void_p that keeps its array alive."""
    result = c_void_p(cs.classify(array).address + offset)
    result.array = array
    return result


class Square:
    """Arguments for the callers that square a 4x4 matrix: `good`, and `bad` with a host input."""

    def __init__(self):
        self.a = support.random((4, 4))
        self.c = cs.to_device(np.zeros((4, 4), "f4"))
        self.good = (handle(), pointer(cs.to_device(self.a)), pointer(self.c))
        self.bad = (handle(), pointer(self.a), pointer(self.c))

    def result(self):
        support.driver().cuCtxSynchronize()
        return cs.to_host(self.c)

    def assert_untouched(self):
        assert not self.result().any()

    def assert_squared(self):
        support.assert_close(self.result(), support.wide(self.a) @ self.a, 4)


def sgemm_arguments(handle, a, c):
    """What the C callers pass to cublasSgemm_v2, for a call straight from Python."""
    one, zero = byref(ctypes.c_float(1)), byref(ctypes.c_float(0))
    return (handle, 0, 0, 4, 4, 4, one, a, 4, a, 4, zero, c, 4)
