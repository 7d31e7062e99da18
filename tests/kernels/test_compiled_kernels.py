"""Kernels that a framework compiles from the user's source are the user's, also from its cache."""

from importlib.util import find_spec
from pathlib import Path

import pytest
from support import run

PROGRAMS = Path(__file__).with_name("compiled_programs.py")
pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(
    ("program", "package"),
    [
        ("raw_kernel", "cupy"),
        ("raw_arguments", "cupy"),
        ("nvrtc_cubin", "cuda"),
        ("triton_kernel", "triton"),
        ("numba_kernel", "numba_cuda"),
    ],
)
def test_it_is_read_when_it_is_compiled_and_when_it_is_cached(tmp_path, program, package):
    if not find_spec(package):
        pytest.skip(f"needs {package}")
    caches = dict.fromkeys(("CUPY_CACHE_DIR", "TRITON_CACHE_DIR", "NUMBA_CACHE_DIR"), str(tmp_path))
    for _ in range(2):
        done = run(PROGRAMS, program, status=None, **caches)
        if "Numba needs NumPy" in done.stderr:
            pytest.skip("Numba needs an older NumPy")
        assert done.returncode == 0, done.stderr
