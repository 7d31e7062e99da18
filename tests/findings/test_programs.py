"""What `run` takes as a program, and `run --audit`."""

import json
import os
import sys
from pathlib import Path

import pytest
from findings_support import guarded, write
from support import run

pytestmark = pytest.mark.usefixtures("project")


def command(name, first_lines):
    path = Path(write(f"tools/{name}", f"{first_lines}\nimport sys; sys.path.append('.')\n"))
    path.write_text(f"{path.read_text()}import binding; binding.fill(int(sys.argv[1]))\n")
    path.chmod(0o755)
    return {"PATH": f"{path.parent.absolute()}{os.pathsep}{os.environ['PATH']}"}


@pytest.fixture
def elsewhere(project):
    python = project / "other" / "bin" / "python3"
    python.parent.mkdir(parents=True)
    python.symlink_to(sys.executable)
    return python


@pytest.mark.parametrize(
    "start",
    [
        f"#!{sys.executable}",
        "#!/usr/bin/env python3",
        f"#!/bin/sh\n'''exec' \"{sys.executable}\" \"$0\" \"$@\"\n' '''",
    ],
)
def test_a_console_script_is_run_and_checked(start):
    Path("train").mkdir()  # as a checkout often has a folder with its command's name
    path = command("train", start)
    assert "error out-of-bounds:" in guarded("train", "65", **path)
    assert "no findings; checked 1 call" in guarded("train", "64", status=0, **path)


def test_this_environments_script_needs_no_activation():
    done = run("-m", "cublas_safe", "run", "pytest", "--version", PATH="/nowhere")
    assert f"pytest {pytest.__version__}" in done.stdout + done.stderr


def test_another_environments_script_is_refused(elsewhere, project):
    output = guarded("train", "64", status=2, **command("train", f"#!{elsewhere}"))
    assert f"train belongs to the environment {project / 'other'}, but cublas-safe" in output


@pytest.mark.parametrize("name", ["sh", "no-such-thing"])
def test_so_is_what_is_no_python(name):
    assert f"there is no Python script or command '{name}'" in guarded(name, status=2)


@pytest.mark.parametrize("name", ["cells.ipynb", "CELLS.IPYNB"])
def test_a_notebook_is_refused_with_a_pointer_to_the_magic(name):
    assert "`%load_ext cublas_safe`" in guarded(write(name, '{"cells": []}'), status=2)


def test_a_run_says_that_it_is_not_in_the_active_environment(elsewhere, project):
    words = f"cublas-safe's own environment, {sys.prefix}, and not in {project / 'other'};"
    assert words in guarded("-c", "pass", status=0, VIRTUAL_ENV=str(project / "other"))
    assert "environment" not in guarded("-c", "exit(1)", VIRTUAL_ENV=sys.prefix)


def test_of_one_that_is_not_active_it_says_so_only_if_the_program_fails(project):
    Path(".venv").mkdir()
    assert f"and not in {project / '.venv'};" in guarded("-c", "import absent")
    assert "environment" not in guarded("-c", "pass", status=0)


LAZY = """
    import ctypes
    class Runtime:
        def __init__(self):
            self.lib = ctypes.CDLL("libcudart.so")
            self.lib.cudaMalloc.argtypes = [ctypes.c_void_p, ctypes.{}]
    """


def test_audit_compares_what_the_program_has_bound():
    script = write("job.py", LAZY.format("c_int") + "Runtime()")
    assert "no findings" in guarded(script, status=0)
    output = guarded("--audit", "--json", "report.json", script)
    assert "error: [wrong-prototype] cudaMalloc: size is declared c_int" in output
    assert "\n  at job.py:5\n      5 | self.lib.cudaMalloc.argtypes = " in output
    assert output.endswith("failed: 1 error; checked 1 declaration, on the simulator\n")
    assert json.loads(Path("report.json").read_text())["audited"] == {"cudaMalloc": 1}
    assert "1 warning" in guarded("--audit", "--warn-only", script, status=0)
    guarded("--audit", "--ignore", "wrong-prototype:cudaMalloc", script, status=0)


def test_a_right_binding_passes_in_one_line():
    output = guarded("--audit", write("job.py", LAZY.format("c_size_t") + "Runtime()"), status=0)
    assert output == "cublas-safe: no findings; checked 1 declaration, on the simulator\n"


def test_a_worker_process_is_audited_too():
    start = "import multiprocessing as m; p = m.get_context('fork').Process(target=Runtime); "
    script = write("job.py", LAZY.format("c_int") + f"{start}p.start(); p.join()")
    assert "error wrong-prototype: cudaMalloc(size)" in guarded("--audit", script)


def test_an_audit_of_nothing_says_so():
    assert "the audit compared nothing" in guarded("--audit", "-c", "pass", status=0)


def test_so_does_one_that_a_worker_did_not_live_to_make():
    script = "import binding, multiprocessing as m\nwith m.get_context('fork').Pool(1) as p: "
    words = "ended before its bindings could be audited"
    script += "p.apply(binding.fill, [1])"
    assert words in guarded("--audit", write("job.py", script), status=0)
    joined = write("job.py", f"{script}; p.close(); p.join()")
    assert words not in guarded("--audit", joined, status=0)
