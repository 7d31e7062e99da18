"""docs/getting-started.md, followed word for word from the end of its installation."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from support import ROOT, SIMULATED

from cublas_safe._native import simulator

PAGE = (ROOT / "docs" / "getting-started.md").read_text()
# A block, and the name of the file that the sentence before it ends with.
STEPS = re.findall(r"(?ms)(?:`([\w.]+)`:\n\n)?^```(\w+)\n(.*?)^```$", PAGE)
SIMULATE = "export CUBLAS_SAFE_SIMULATE=1"
WHAT_VARIES = r"0x[0-9a-f]+|in [\d.]+s$" + "|, on the simulator" * (not SIMULATED)


def shell_environment(folder):
    """The commands run this very Python, wherever its scripts were installed."""
    folder.mkdir()
    for name in ("cublas-safe", "pytest"):
        command = shlex.join([sys.executable, "-m", name.replace("-", "_")])
        (folder / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (folder / name).chmod(0o755)
    environment = {name: x for name, x in os.environ.items() if name != "CUBLAS_SAFE_SIMULATE"}
    if SIMULATED:  # where nvcc may have come without cuBLAS
        environment["LIBRARY_PATH"] = str(simulator.FOLDER)
    return environment | {
        "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_PLUGINS": "cublas_safe._pytest.plugin",
    }


def apply(diff, path):
    old, new = ("".join(re.findall(rf"(?m)^[{sign}](.*\n)", diff)) for sign in "-+")
    assert path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))


def check(command, shown, folder, environment):
    """Each line that the page shows was printed, and the command fails if they tell of an error."""
    done = subprocess.run(
        command, shell=True, cwd=folder, env=environment, capture_output=True, text=True
    )
    output = done.stdout + done.stderr
    printed, wanted = (re.sub(f"(?m){WHAT_VARIES}", "", x).splitlines() for x in (output, shown))
    assert [line for line in wanted if line not in (*printed, "...")] == [], output
    assert done.returncode == bool(re.search("error: |failed: ", shown)), output


@pytest.mark.no_sanitizer
@pytest.mark.parametrize("compiler", ["nvcc", pytest.param("cc", marks=pytest.mark.simulator)])
def test_the_walk_prints_what_the_page_shows_and_ends_green(compiler, tmp_path):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    environment = shell_environment(tmp_path / "bin")
    (folder := tmp_path / "walk").mkdir()
    installation, *steps = STEPS
    assert "pip install" in installation[2]
    for name, language, text in steps:
        if language == "diff":
            apply(text, folder / name)
        elif language != "console":
            if name != "build.sh" or compiler in text.split():
                (folder / name).write_text(text)
        elif text == f"$ {SIMULATE}\n":
            environment |= {"CUBLAS_SAFE_SIMULATE": "1"} if SIMULATED else {}
        else:
            for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", text):
                check(command, shown, folder, environment)
    assert shown.endswith("1 passed in 0.19s\n")
