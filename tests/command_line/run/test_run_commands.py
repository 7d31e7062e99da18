"""Which command lines start a Python that the guard does not reach."""

import os
import sys

import pytest

from cublas_safe._tools.run.commands import shell_gaps
from cublas_safe._tools.run.environment import guarding_environment


@pytest.fixture
def gaps(tmp_path):
    os.mkdir("bin"), os.mkdir("custom")
    os.symlink(sys.executable, "bin/python")
    (tmp_path / "custom/sitecustomize.py").touch()
    scripts = {"tool": "/usr/bin/env python", "isolated": f"{sys.executable} -I", "job": "/bin/sh"}
    for name, interpreter in scripts.items():
        (tmp_path / "bin" / name).write_text(f"#!{interpreter}\n")
        os.chmod(f"bin/{name}", 0o755)
    environment = {**guarding_environment("run"), "PATH": f"{tmp_path}/bin:{os.defpath}"}
    return lambda command: list(shell_gaps(command, environment, ""))


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("python -uEc pass", "(-c) ran unguarded: it was started with -E"),
        ("python -W error -X dev -I -m a.b", "(-m a.b) ran unguarded: it was started with -I"),
        ("python --check-hash-based-pycs never -S a.py", "-S"),
        ("PYTHONPATH=$PWD python a.py", "(a.py) ran unguarded: its PYTHONPATH was replaced"),
        ("export PYTHONPATH=.; cd . && python a.py > log 2>&1", "replaced"),
        ("unset PYTHONPATH\npython a.py", "replaced"),
        ("env -u PYTHONPATH A=1 python a.py", "replaced"),
        ("env -i bin/python a.py", "lacks CUBLAS_SAFE_RUN"),
        ("echo | timeout 5 nice -n 3 python -I", "-I"),
        ("sh -ec 'exec python -I a.py'", "-I"),
        ("PYTHONPATH= tool", "(tool) ran unguarded"),
        ("isolated", "(isolated) ran unguarded: it was started with -I"),
    ],
)
def test_these_escape_the_guard(gaps, command, words):
    [gap] = gaps(command)
    assert words in gap


@pytest.mark.parametrize(
    "command",
    [
        "python -us a.py -I",
        "python -Wignore::ImportWarning -X -I -c 'pass' -E",
        "python -mSimpleServer -S",
        "python -I --version; PYTHONPATH= python -V",
        'PYTHONPATH="src:${PYTHONPATH}" python a.py',
        "PYTHONPATH=src true; python a.py",
        "env A=1 tool -I",
        "env -i grep python -I a.py",
        "echo 'python -I a.py' # python -I",
        "cat < bin/isolated",
        "cat <<END\npython -I\nEND",
        "job -c 'python -I'",
        "python9.9 -I a.py",
    ],
)
def test_these_do_not(gaps, command):
    assert gaps(command) == []


def test_another_sitecustomize_keeps_the_guard_out_only_if_it_comes_first(gaps):
    path = guarding_environment("run")["PYTHONPATH"]
    assert gaps(f"PYTHONPATH={path}:custom python a.py") == []
    [gap] = gaps(f"PYTHONPATH=custom:{path} python a.py")
    assert "the sitecustomize in custom comes before" in gap
