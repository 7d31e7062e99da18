"""An sdist and a git URL each install and run away from the checkout, without nvcc.

Of a wheel only the contents are tested here, because scripts/other-pythons installs and runs one.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
import toy_library

pytestmark = pytest.mark.packaging

CHECKOUT = Path(__file__).resolve().parents[2]
STRAY_FILES = (
    ".venv/stray.py",
    "build/stray.o",
    "dist/stray.whl",
    "src/cublas_safe/__pycache__/stray.pyc",
    "src/cublas_safe/_native/stray.so",
)
QUICKEST = "-Ccmake.build-type=Debug"
DEVELOPER_SETTINGS = ("CUBLAS_SAFE_", "CUDA_HOME", "CUDA_PATH", "GIT_", "PYTHONPATH", "VIRTUAL_ENV")


def without_nvcc(directory, stand_in):
    """Dropping the whole directory from PATH could take the C compiler along."""
    if not Path(directory, "nvcc").exists():
        return directory
    stand_in.mkdir()
    for program in Path(directory).absolute().iterdir():
        if program.name != "nvcc":
            (stand_in / program.name).symlink_to(program)
    return str(stand_in)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Run a command as a user with no CUDA toolkit would, and return what it printed."""
    home = tmp_path_factory.mktemp("elsewhere")
    env = {k: v for k, v in os.environ.items() if not k.startswith(DEVELOPER_SETTINGS)}
    env["PATH"] = os.pathsep.join(
        without_nvcc(directory, home / f"bin{index}")
        for index, directory in enumerate(os.get_exec_path())
    )
    assert shutil.which("nvcc", path=env["PATH"]) is None

    def run(*command, statuses=(0,), **settings):
        done = subprocess.run(command, cwd=home, env=env | settings, capture_output=True, text=True)
        printed = done.stdout + done.stderr
        assert done.returncode in statuses, printed
        return printed

    return run


@pytest.fixture(scope="module")
def repository(tmp_path_factory, run):
    """The working tree, committed afresh, then littered as a developer's would be."""
    root = tmp_path_factory.mktemp("repository") / "with space"
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=CHECKOUT, text=True).split("\0"):
        if (CHECKOUT / name).is_file():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, root / name)
    git = ("git", "-C", root, "-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--message", "Working tree")
    for name in STRAY_FILES:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("left over")
    return root


def build(kind, repository, run):
    output = repository.parent / kind
    run(sys.executable, "-m", "build", f"--{kind}", QUICKEST, "--outdir", output, repository)
    [built] = output.iterdir()
    return built


@pytest.fixture(scope="module")
def wheel(repository, run):
    return build("wheel", repository, run)


@pytest.fixture(scope="module")
def sdist(repository, run):
    return build("sdist", repository, run)


@pytest.fixture(scope="module")
def git_url(repository):
    return f"git+{repository.as_uri()}"


@pytest.fixture(scope="module")
def wheel_files(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {entry.filename for entry in archive.infolist() if not entry.is_dir()}


@pytest.fixture(scope="module", params=["sdist", "git_url"])
def installed(request, tmp_path_factory, run):
    """The bin directory of a fresh environment that holds only the package and its needs."""
    venv = tmp_path_factory.mktemp(request.param + "_venv")
    run(sys.executable, "-m", "venv", venv)
    source = request.getfixturevalue(request.param)
    run(venv / "bin/python", "-m", "pip", "install", QUICKEST, source)
    return venv / "bin"


def test_one_wheel_serves_python_3_11_and_later(wheel, wheel_files):
    assert "-cp311-abi3-linux_" in wheel.name
    assert "cublas_safe/_native/_shim.abi3.so" in wheel_files


def test_wheel_holds_the_type_marker_and_the_licence(wheel_files):
    assert "cublas_safe/py.typed" in wheel_files
    assert any(name.endswith(".dist-info/licenses/LICENSE") for name in wheel_files)


def test_wheel_holds_the_simulator(wheel_files):
    assert {"libcuda.so.1", "libcublas.so.13", "libcudart.so.13"} <= {
        Path(name).name for name in wheel_files if "simulator" in name
    }


def test_wheel_holds_no_build_output(wheel_files):
    wanted = (
        r"cublas_safe/.*\.(py|pyi|typed|so[.\d]*)|cublas_safe/_tools/demo/\w+\.(c|cu|ptx)"
        r"|cublas_safe-[^/]*\.dist-info/.*"
    )
    assert not [name for name in wheel_files if "stray" in name or not re.fullmatch(wanted, name)]


def test_sdist_holds_no_build_output(sdist):
    with tarfile.open(sdist) as archive:
        names = archive.getnames()
    assert any(name.endswith("/csrc/core/core.h") for name in names)
    assert not [name for name in names if "stray" in name or "/.git/" in name]


def test_import_finds_the_installed_copy(installed, run):
    location = run(installed / "python", "-c", "import cublas_safe; print(cublas_safe.__file__)")
    assert Path(location.strip()).is_relative_to(installed.parent)


def test_demo_shows_a_refusal_and_says_where_it_ran(installed, run):
    printed = run(installed / "cublas-safe", "demo")
    assert "[host-pointer]" in printed and "| cublasSgemm_v2(handle" in printed
    assert re.search("Running on (the simulator|a GPU)", printed)


def test_doctor_reports_on_this_machine(installed, run):
    # Status 1 is the doctor's answer on a machine with no driver or no cuBLAS.
    printed = run(installed / "python", "-m", "cublas_safe", "doctor", statuses=(0, 1))
    assert "driver: " in printed
    assert "Traceback" not in printed


def test_doctor_finds_the_packaged_simulator(installed, run):
    printed = run(installed / "python", "-m", "cublas_safe", "doctor", CUBLAS_SAFE_SIMULATE="1")
    assert "driver: the simulator" in printed


TOY_PROGRAM = """
import natives, cublas_safe as cs
with cs.guard() as report:
    square, toy = natives.Square(), natives.load("toy")
    handle, a, c = square.good
    host = square.bad[1]
    for arguments in ((handle, a, host), (handle, host, c), square.good):
        status = toy.toySquare(*arguments)
        found = [report.expect("host-pointer") for _ in report.findings]
        print(status, *(f"{x.routine}.{x.argument}" for x in found))
square.assert_squared()
print(sorted(report.checked.items()))
"""


def test_a_description_alone_adds_a_library_and_the_calls_inside_it_stay_checked(
    repository, run, tmp_path
):
    tree, site = shutil.copytree(repository, tmp_path / "tree"), tmp_path / "site"
    toy_library.add_to(tree)
    options = ("--no-deps", "--target", site, QUICKEST)
    run(sys.executable, "-m", "pip", "install", *options, tree)
    path = os.pathsep.join(map(str, (site, CHECKOUT / "tests/support")))
    printed = run(sys.executable, "-c", TOY_PROGRAM, PYTHONPATH=path, CUBLAS_SAFE_SIMULATE="1")
    assert printed.splitlines() == [
        "42 toySquare.c",
        "-1 cublasSgemm_v2.A",
        "0",
        "[('cublasSgemm_v2', 2), ('toySquare', 3)]",
    ]


def test_free_threaded_python_is_refused_before_anything_is_compiled(repository, run, tmp_path):
    """CMake is given a Python that says it has no GIL."""
    (tmp_path / "sitecustomize.py").write_text(
        "import sysconfig; sysconfig.get_config_vars()['Py_GIL_DISABLED'] = 1"
    )
    python = tmp_path / "python"
    command = shlex.join(["env", f"PYTHONPATH={tmp_path}", sys.executable])
    python.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    python.chmod(0o755)
    options = ("--wheel", "--outdir", tmp_path, f"-Ccmake.define.Python_EXECUTABLE={python}")
    printed = run(sys.executable, "-m", "build", *options, repository, statuses=(1,))
    assert "cublas_safe does not support free-threaded Python" in " ".join(printed.split())
    assert "Building C object" not in printed
