"""Builds real kernels with nvcc, for the simulator or for a GPU, and loads them."""

import contextlib
import ctypes
import fcntl
import hashlib
import os
import shutil
import subprocess
from ctypes import byref, c_void_p
from pathlib import Path

import natives
import pytest
import support

from cublas_safe._native import simulator

_FROM_PYPI = support.ROOT / ".venv/nvcc/nvidia/cu13/bin/nvcc"
NVCC = _FROM_PYPI if _FROM_PYPI.exists() else shutil.which("nvcc")
ARCH = "sm_90"
"""The simulator's. Any later GPU compiles this PTX for itself."""


def compiled(source, *flags, name="kernels.fatbin"):
    """The path of what nvcc makes of a file. `name` and the flags say what that is."""
    if not NVCC:
        pytest.skip("needs nvcc, which `make test` installs")
    key = hashlib.sha256(Path(source).read_bytes() + repr(flags).encode()).hexdigest()[:12]
    target = natives.folder() / key / name
    target.parent.mkdir(exist_ok=True)
    with open(f"{target}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not target.exists():
            command = [NVCC, *flags, source, "-o", target]
            environment = natives.compiler_environment()
            done = subprocess.run(command, capture_output=True, text=True, env=environment)
            assert done.returncode == 0, done.stderr
    return target


def fatbin(source, *flags):
    return compiled(source, "-fatbin", *(flags or (f"-arch={ARCH}", "-lineinfo"))).read_bytes()


def library(source, *flags):
    """The path of a shared library. On a GPU it has nvcc's default, a static runtime."""
    linking = ["-shared", "-Xcompiler", "-fPIC"]
    if support.SIMULATED:
        words = (flag.removeprefix("-Wl,") for flag in simulator.link_flags())
        linking += ["-cudart", "none", *(x for word in words for x in ("-Xlinker", word))]
    flags = flags or (f"-arch={native_arch()}",)
    return os.fspath(compiled(source, *flags, *linking, name=f"lib{Path(source).stem}.so"))


class Module:
    """Loads a fatbin, a cubin or PTX. The checks see only what is loaded after the first guard."""

    def __init__(self, binary):
        import cublas_safe as cs

        support.driver()
        with cs.guard():
            self.driver, self.handle = ctypes.CDLL("libcuda.so.1"), c_void_p()
        assert self.driver.cuModuleLoadData(byref(self.handle), binary) == 0

    def __getitem__(self, name):
        function = c_void_p()
        assert self.driver.cuModuleGetFunction(byref(function), self.handle, name.encode()) == 0
        return function


@contextlib.contextmanager
def launches_succeed():
    """The simulator runs nothing meanwhile, so a launch may be huge, wrong or without PTX."""
    skip = support.simulator().cublas_safe_sim_skip_kernels if support.SIMULATED else bool
    skip(True)
    try:
        yield
    finally:
        skip(False)


def native_arch():
    """The architecture of the cubins that device 0 runs."""
    major, minor = (support.driver().made("cuDeviceGetAttribute", x, 0) for x in (75, 76))
    return f"sm_{major}{minor}"
