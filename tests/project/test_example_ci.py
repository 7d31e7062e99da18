"""examples/ci: the workflow's commands pass on the binding, and each fails on a planted mistake."""

import os
import re
import shlex
import shutil
import subprocess

import natives
import nvcc_support
import pytest
from support import ROOT, run, totals

pytestmark = pytest.mark.simulator
EXAMPLE = ROOT / "examples" / "ci"
_, GET_NVCC, LINK, BUILD, AUDIT, TESTS = re.findall(
    r"- run: (.*)", (EXAMPLE / "ci.yml").read_text()
)


@pytest.fixture
def project(tmp_path):
    return build(shutil.copytree(EXAMPLE, tmp_path / "project"))


def build(project):
    """The packages that the workflow installs are here already."""
    installed, toolkit = ROOT / ".venv/nvcc/nvidia/cu13", project / "cuda/nvidia/cu13"
    if installed / "bin/nvcc" != nvcc_support.NVCC:
        pytest.skip("needs the nvcc that `make test` installs")
    shutil.rmtree(toolkit, ignore_errors=True)
    shutil.copytree(installed, toolkit, copy_function=_link, ignore=lambda *_: ["lib64", "include"])
    (toolkit / "include").symlink_to(installed / "include")
    environment = natives.compiler_environment()
    subprocess.run(f"{LINK} && {BUILD}", shell=True, check=True, cwd=project, env=environment)
    return project


def _link(source, target):
    """nvcc finds the rest by its own real path."""
    (shutil.copy if source.endswith("/nvcc") else os.symlink)(source, target)


def step(command, project, status):
    program, *arguments = shlex.split(command)
    plain = {"CUBLAS_SAFE_SIMULATE": "", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    plain["PYTEST_PLUGINS"] = "cublas_safe._pytest.plugin"
    return run(
        "-m", program.replace("-", "_"), *arguments, cwd=project, status=status, **plain
    ).stdout


def plant(project, right, wrong, name="smallblas.py"):
    binding = project / name
    assert right in binding.read_text()
    binding.write_text(binding.read_text().replace(right, wrong))


def test_the_binding_passes_with_real_results_and_nothing_unchecked(project):
    assert totals(step(AUDIT, project, 0)) == (0, 0, 9)
    text = step(TESTS, project, 0)
    assert "6 passed" in text and "not checked:" not in text
    assert "does not support" not in text


def test_the_audit_fails_on_a_size_that_is_declared_too_narrow(project):
    plant(project, "[POINTER(c_void_p), c_size_t]", "[POINTER(c_void_p), c_int]")
    assert "cudaMalloc: size is declared c_int" in step(AUDIT, project, 1)


def test_the_tests_fail_on_a_leading_dimension_of_a_row_major_matrix(project):
    plant(project, "one, a, m, x", "one, a, n, x")
    text = step(TESTS, project, 1)
    assert "2 failed, 4 passed" in text
    assert "[bad-dimension] cublasDgemv_v2" in text and "[out-of-bounds] cublasDgemv_v2" in text


def test_the_tests_fail_on_a_kernel_that_lacks_its_barrier(project):
    plant(project, "__syncthreads();", "", "largest.cu")
    text = step(TESTS, build(project), 1)
    assert "1 failed, 5 passed" in text
    assert "[kernel-race]" in text and "at largest.cu:13" in text


def test_doctor_gives_the_workflows_commands_for_nvcc():
    printed = run("-m", "cublas_safe", "doctor").stdout
    assert GET_NVCC in printed and LINK in printed
