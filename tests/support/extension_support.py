"""Builds native/extension.cu, and gives it both as a module and through ctypes."""

import contextlib
import ctypes
import importlib.util
import sysconfig

import natives
import nvcc_support
import pytest
import support

RUNTIMES = ("shared", pytest.param("static", marks=pytest.mark.gpu))
TOO_MANY = 2048


def path_of(cudart):
    flags = [f"-arch={nvcc_support.native_arch()}", f"-I{sysconfig.get_path('include')}"]
    flags += [] if support.SIMULATED else ["-cudart", cudart]
    return nvcc_support.library(natives.SOURCES / "extension.cu", *flags)


def module_at(path):
    natives.cudart()
    return importlib.util.module_from_spec(
        importlib.util.spec_from_file_location("extension", path)
    )


@contextlib.contextmanager
def loaded(cudart):
    """The module, with the library as its `lib`. No error stays behind in its runtime."""
    module = module_at(path := path_of(cudart))
    module.lib = ctypes.CDLL(path)
    module.lib.unchecked.restype = None
    module.lib.gives_bool.restype = ctypes.c_bool
    module.lib.last_error()
    with nvcc_support.launches_succeed():
        yield module
    module.lib.last_error()
