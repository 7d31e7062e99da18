"""A library built by nvcc, with each kind of cudart, called with torch's and CuPy's arrays."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import natives
import pytest
import real_programs
from real_programs import RIGHT, TYPED, WRONG
from support import run

RUNTIMES = ("static", "shared")
pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(
        not (shutil.which("nvcc") and find_spec("torch") and find_spec("cupy")),
        reason="needs nvcc, torch and CuPy",
    ),
    pytest.mark.parametrize("cudart", RUNTIMES),
    pytest.mark.parametrize("package", ["Torch", "CuPy"]),
]


def nvcc(*arguments):
    subprocess.run(["nvcc", "-arch=native", "-lineinfo", *arguments], check=True)


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    """One compilation, and one process for each runtime."""
    folder = tmp_path_factory.mktemp("kernels")
    nvcc("-c", "-Xcompiler", "-fPIC", natives.SOURCES / "kernels.cu", "-o", folder / "kernels.o")

    def link_and_run(cudart):
        library = folder / f"lib{cudart}.so"
        rpath = f"-rpath={Path(shutil.which('nvcc')).resolve().parents[1] / 'lib64'}"
        nvcc("-shared", "-cudart", cudart, "-Xlinker", rpath, folder / "kernels.o", "-o", library)
        return run(real_programs.__file__, library, status=None)

    with ThreadPoolExecutor() as pool:
        processes = dict(zip(RUNTIMES, pool.map(link_and_run, RUNTIMES), strict=True))

    def of(program, package, cudart):
        done, key = processes[cudart], f"{program.__name__} {package}"
        lines = [line for line in done.stdout.splitlines() if line.startswith(f'{{"{key}"')]
        assert lines, f"it ended early, with status {done.returncode}:\n{done.stderr[-2000:]}"
        return json.loads(lines[0])[key]

    return of


@pytest.mark.parametrize("program", RIGHT)
def test_a_right_program_is_silent_and_gets_its_result(program, package, cudart, outcome):
    got = outcome(program, package, cudart)
    assert (got["text"], got["status"], got["correct"]) == ("", 0, True)
    if program in TYPED:
        assert (got["launches"]["foreign"], got["launches"]["typed"]) == (1, 1)
        assert list(got["kernels"].values()) == [{"whole": 1, "part": 0, "unread": 0}]
    if program is real_programs.cub:
        assert got["launches"]["total"] > got["launches"]["foreign"] == 0


@pytest.mark.parametrize("program", WRONG)
def test_a_wrong_one_is_refused_and_the_context_lives(program, package, cudart, outcome):
    got, (rule, words) = outcome(program, package, cudart), WRONG[program]
    assert got["rules"] == [rule], got
    assert words in got["text"]
    assert got["status"] != 0
    assert got["untouched"]
