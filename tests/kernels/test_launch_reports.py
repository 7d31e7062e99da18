"""What a report says of launches: their counts, and the finding that came before a fault."""

import json

import natives
import pytest
from launch_support import kernel
from parameter_support import scale
from support import TESTS, run, run_code

import cublas_safe as cs

pytestmark = pytest.mark.simulator
PRELUDE = """
import numpy as np, cublas_safe as cs
from ctypes import c_int
from kernel_support import device
from launch_support import *
from kernels.parameter_support import *
"""
THREE_LAUNCHES = (
    "launch_named('_Z1kPf', None); launch_named('plain', None); launch_named('_ZN3cub1kEPf', None)"
)
COUNTS = "checked 2 launches of your kernels"


def test_a_guard_counts_launches_apart_from_checked_calls():
    library, functions = natives.load("launcher"), (scale(), scale(), kernel("plain", pointers=2))
    with cs.guard() as report:
        for function in functions:
            library.launch(function, None, None, 0)
    assert report.launches == report.to_json()["launches"] == {"total": 3, "foreign": 3, "typed": 2}
    assert not report.checked


def test_run_counts_them(tmp_path):
    file = tmp_path / "report.json"
    done = run("-m", "cublas_safe", "run", "--json", file, "-c", PRELUDE + THREE_LAUNCHES)
    assert COUNTS in done.stderr
    assert json.loads(file.read_text())["launches"] == {"total": 3, "foreign": 2, "typed": 1}


@pytest.mark.parametrize("flags", [[], ["--strict"]])
def test_run_fails_for_a_probable_mistake_and_refuses_it_only_under_strict(flags):
    code = PRELUDE + "x = np.ones(9, 'f4'); launch_named('_Z1kPf', x.ctypes.data)"
    done = run("-m", "cublas_safe", "run", *flags, "-c", code, status=1)
    assert ("refused 1 call" in done.stderr) == bool(flags)
    assert "parameter 1 of k is a host array" in done.stderr
    assert "1 launch of your kernels" in done.stderr


def test_pytest_adds_up_its_tests_and_fails_the_wrong_one(suite, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(TESTS / "kernels"), prepend=":")
    result = suite(
        f"""
        from kernel_support import device
        from parameter_support import *
        def test_right():
            {THREE_LAUNCHES}
        def test_wrong():
            x = device((9,), "f8")
            launch_named("_Z1kPKf", x.address)
        """,
        xdist=False,
    )
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines_random(
        [
            "*parameter 1 of k is given an array of another type*",
            "*3 launches of your kernels*",
        ]
    )


@pytest.mark.parametrize(("dtype", "named"), [("f8", True), ("f4", False)])
def test_a_fault_names_the_finding_before_it_as_its_likely_cause(dtype, named):
    code = f"x = device((9,), {dtype!r})\nlaunch(scale(fault=700), 1, 1, x.address, None, c_int(9))"
    errors = run("-m", "cublas_safe", "run", "-c", PRELUDE + code, status=1).stderr
    assert "[kernel-fault]" in errors
    assert ("likely cause: the [wrong-dtype] finding, from" in errors) == named


def test_a_refused_launch_leaves_the_context_alive():
    code = """
x = np.ones(9, "f4")
with cs.guard(strict=True) as report:
    launch(scale(fault=700), 1, 1, x.ctypes.data, None, c_int(9))
    report.expect("host-pointer")
print(synchronize())
"""
    assert run_code(PRELUDE + code).stdout == "0\n"
