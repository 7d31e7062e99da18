"""What each front end says of the kernels that were read, and how their findings are set aside."""

import ctypes
import json
import os

import natives
import pytest
from kernel_support import Kernels, device
from nvcc_support import compiled, launches_succeed, library, native_arch
from support import SIMULATED, View, refused, run

import cublas_safe as cs

kernels = Kernels("bounds")
LOADED = natives.SOURCES / "loaded.cu"
COUNTS = {"whole": 2, "part": 1, "unread": 1}
GAP = "they have no PTX for this GPU's code; build them with -lineinfo"


def four_launches():
    """Code for another process, which uses what this one has compiled."""
    cubin = compiled(LOADED, "-cubin", f"-arch={native_arch()}", name="loaded.cubin")
    assert kernels.ptx
    return f"""
from kernel_support import Kernels, Launch, device
from nvcc_support import Module, launches_succeed
def launch_all():
    kernels, x, y = Kernels("bounds"), device(8, "i4"), device(8)
    with launches_succeed(), open({os.fspath(cubin)!r}, "rb") as cubin:
        kernels.fill_unchecked(y, block=8).go()
        kernels.fill_unchecked(y, block=4).go()
        kernels.fill_where(x, y, block=8).go()
        Launch(Module(cubin.read())["fill"], y).go()
"""


def test_a_guard_counts_the_launches_by_how_they_were_read():
    exec(four_launches(), names := {})
    with cs.guard() as report:
        names["launch_all"]()
    assert list(report.kernels.values()) == [COUNTS]
    assert [gap for gap in report.gaps if GAP in gap]
    assert "and 4 launches of your kernels" in report.summary()


def test_so_does_run(tmp_path):
    file = tmp_path / "report.json"
    done = run("-m", "cublas_safe", "run", "--json", file, "-c", four_launches() + "launch_all()")
    ((name, counts),) = json.loads(file.read_text())["kernels"].items()
    assert counts == COUNTS
    assert f"\n  the kernels of 1 launch from {name}: {GAP}\n" in done.stderr
    # The simulator checks every access as it runs.
    in_part = (
        f"some accesses of 1 launch from {name}, which show only when the kernel runs; --sanitize"
    )
    assert (in_part in done.stderr) != SIMULATED


@pytest.mark.simulator
@pytest.mark.parametrize("workers", [[], ["-n", "2"]], ids=["alone", "xdist"])
def test_pytest_adds_up_its_tests(suite, workers):
    tests = "def test_one(): launch_all()\ndef test_two(): launch_all()"
    source = "import support\nsupport.SIMULATED = True" + four_launches() + tests
    result = suite(source, "--cublas-safe", *workers)
    result.assert_outcomes(passed=2)
    result.stdout.fnmatch_lines_random(
        ["*of 2 launches from*-lineinfo", "*8 launches of your kernels*"]
    )


def test_a_kernel_that_is_read_in_part_is_no_gap():
    with launches_succeed(), cs.guard() as report:
        assert kernels.fill_where(device(8, "i4"), device(8), block=8).go() == 0
    assert not [gap for gap in report.gaps if "not read" in gap]


def test_a_wrapped_library_raises_at_the_call_and_knows_a_slices_own_end():
    whole = device(64)
    half = View(whole.owner, (32,))
    wrapped = cs.wrap(ctypes.CDLL(library(LOADED)))
    with launches_succeed():
        assert wrapped.fill_first(half, 32) == 0
        with refused("out-of-bounds", "parameter 1 of fill", "4 bytes past the end"):
            wrapped.fill_first(half, 33)
        assert wrapped.fill_first(whole, 33) == 0


@pytest.mark.simulator
def test_an_ignored_rule_lets_the_launch_go_on():
    launch = kernels.fill_unchecked(device(8), block=9)
    launch.assert_silent(ignore=["out-of-bounds"])
    status, found, _ = launch.outcome(ignore=["index-overflow"])
    assert (bool(status), [finding.rule for finding in found]) == (True, ["out-of-bounds"])


@pytest.mark.simulator
def test_a_baseline_accepts_a_known_overrun_and_not_that_of_another_parameter(tmp_path):
    assert kernels.ptx
    (tmp_path / "program.py").write_text("""
import sys
from kernel_support import Kernels, device
from nvcc_support import launches_succeed
x, y = (device(int(size)) for size in sys.argv[1:])
with launches_succeed():
    print(Kernels("bounds").twice(x, y, 32, block=32).go())
""")

    def program(option, *sizes, status=0):
        command = ("-m", "cublas_safe", "run", option, "known.json", "program.py", *sizes)
        return run(*command, cwd=tmp_path, status=status)

    program("--write-baseline", 32, 31)
    (entry,) = json.loads((tmp_path / "known.json").read_text())["runtime"]
    assert (entry["rule"], entry["argument"]) == ("out-of-bounds", "parameter 2 of twice")
    assert program("--baseline", 32, 16).stdout == "0\n"
    refusal = program("--baseline", 31, 32, status=1)
    assert refusal.stdout != "0\n"
    assert "twice reads 4 bytes past the end" in refusal.stderr
