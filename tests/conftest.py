"""The suite runs on a GPU where there is one, and on the simulator otherwise."""

import os
import subprocess
import sys
import textwrap

import pytest

if "CUBLAS_SAFE_SIMULATE" not in os.environ:
    probe = "import ctypes; raise SystemExit(ctypes.CDLL('libcuda.so.1').cuInit(0))"
    no_gpu = subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode
    os.environ["CUBLAS_SAFE_SIMULATE"] = "1" if no_gpu else "0"
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# The tests start thousands of Pythons. Each would compile our modules anew, and start a BLAS
# thread for every core.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# They compare whole outputs, which these would colour or add to.
os.environ.pop("FORCE_COLOR", None)
os.environ.pop("NO_COLOR", None)
os.environ.pop("VIRTUAL_ENV", None)
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import natives
import support

from cublas_safe._native import simulator

# Our own pytest plugin imported the package before the variable was set.
simulator.load_if_asked()

pytest_plugins = ["pytester"]
pytest.register_assert_rewrite("kernel_support")


def pytest_report_header():
    return f"cublas_safe runs on: {'the simulator' if support.SIMULATED else 'a GPU'}"


def pytest_collection_modifyitems(config, items):
    if "packaging" not in config.option.markexpr:
        slow = [item for item in items if item.get_closest_marker("packaging")]
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if item not in slow]
    absent = "gpu" if support.SIMULATED else "simulator"
    for item in items:
        if item.get_closest_marker(absent):
            item.add_marker(pytest.mark.skip(f"needs the {absent}"))
        if natives.SANITIZED and item.get_closest_marker("no_sanitizer"):
            item.add_marker(pytest.mark.skip("the sanitizer's runtime forbids this"))


@pytest.fixture
def cuda():
    """The driver, with device 0's primary context current."""
    return support.driver()


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def suite(pytester, monkeypatch):
    """Writes a test file that can use plugin_support, and runs it on the simulator."""
    monkeypatch.setenv("PYTHONPATH", str(support.SUPPORT), prepend=os.pathsep)
    monkeypatch.setenv("CUBLAS_SAFE_SIMULATE", "0")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def run(source, *options, simulate=True, xdist=True):
        header = "import pytest, cublas_safe as cs\nfrom plugin_support import *\n"
        pytester.makepyfile(test_it=header + textwrap.dedent(source))
        plugins = ["-p", "cublas_safe._pytest.plugin", *["-p", "xdist.plugin"] * xdist]
        flags = ["--cublas-safe-simulate"] * simulate
        return pytester.runpytest_subprocess(*plugins, *flags, *options, timeout=240)

    return run
