"""A probable mistake fails a run or a test, unless the settings or a baseline accept it."""

import json

import pytest
from ci_support import USE, WRITE, through

HEAD = """import ctypes as C, pathlib
runtime, x, side = C.CDLL("libcudart.so.13"), C.c_void_p(), C.c_void_p()
runtime.cudaMalloc(C.byref(x), 64)
runtime.cudaStreamCreateWithFlags(C.byref(side), 1)
def work():
    host = C.create_string_buffer(64)
    runtime.cudaMemset(x, 1, 64), runtime.cudaDeviceSynchronize()
"""
TAIL = """
    assert runtime.cudaDeviceSynchronize() == runtime.cudaMemcpy(host, x, 64, 2) == 0
    assert host.raw[0] == 7
    pathlib.Path("finished").touch()
"""
# The shim finds the first, and Python the second, before the call.
MISTAKES = {
    "stream-race": "    runtime.cudaMemsetAsync(x, 7, 8, side), runtime.cudaMemset(x, 7, 64)",
    "wrong-prototype": "    runtime.cudaMemset(x, 7, 64, 0)",
}
pytestmark = through("run", "pytest")


@pytest.fixture(params=MISTAKES)
def rule(request, project):
    project.write("mine/blas.py", HEAD + MISTAKES[request.param] + TAIL)
    project.write("test_it.py", "from mine.blas import work\ndef test_it(): work()\n")
    return request.param


def outcome(project, *options, status):
    """The findings, and whether the program came to its end with the call's result."""
    (finished := project.folder / "finished").unlink(missing_ok=True)
    project.check(*options, "--json=report.json", status=status)
    found = project.read("report.json")["findings"]
    return [(x["rule"], x["severity"], x["refused"]) for x in found], finished.exists()


def test_it_fails_though_its_call_and_the_later_ones_succeed(project, rule):
    assert outcome(project, status=1) == ([(rule, "error", False)], True)


def test_strict_also_refuses_the_call(project, rule):
    found, finished = outcome(project, "--strict", status=1)
    assert (found[0], finished) == ((rule, "error", True), False)


def test_warn_only_makes_it_a_warning(project, rule):
    assert outcome(project, "--warn-only", status=0) == ([(rule, "warning", False)], True)


def test_a_new_baseline_lists_it_as_an_error_and_accepts_it(project, rule):
    assert outcome(project, WRITE, status=0) == ([], True)
    assert [(x["rule"], x["severity"]) for x in project.read()["runtime"]] == [(rule, "error")]
    assert outcome(project, USE, status=0) == ([], True)


@pytest.mark.parametrize(("dropped", "options"), [("", []), ("via", []), ("", ["--strict"])])
def test_an_old_baseline_that_lists_it_as_a_warning_accepts_it(project, rule, dropped, options):
    project.check(WRITE, status=0)
    known = project.read()
    (entry,) = known["runtime"]
    entry["severity"] = "warning"
    entry.pop(dropped, None)
    project.write("known.json", json.dumps(known))
    assert outcome(project, USE, *options, status=0) == ([], True)
    baseline = project.read("report.json")["baseline"]
    assert ([x["rule"] for x in baseline["accepted"]], baseline["stale"]) == ([rule], [])
