"""A baseline accepts the findings that it lists, and no others, in run, audit and pytest."""

import shutil

import pytest
from ci_support import DSCAL, HEAD, SSCAL, USE, WRITE, each_command, each_way, through


def accept(project, precisions):
    project.make_mistakes(precisions)
    return project.check(WRITE, status=0)


@each_way
def test_only_a_new_finding_fails(project):
    assert "with 1 known fault: 1 added, 0 removed" in accept(project, "S")
    entry = {"file": "mine/blas.py", "rule": project.rule, "routine": SSCAL, "severity": "error"}
    entry["places"] = 1
    if project.section == "runtime":
        entry["argument"] = "handle"
        entry["via"] = ["main.py" if project.front_end == "run" else "test_it.py"]
    assert project.read() == {"version": 1, "audit": [], "runtime": [], project.section: [entry]}

    project.make_mistakes("S", above="\n\n")
    project.folder = shutil.move(project.folder, project.folder.with_name("elsewhere"))
    text = project.check(USE, status=0)
    assert "accepted 1 known fault" in text and SSCAL not in text and "stale" not in text

    project.make_mistakes("SD")
    text = project.check(USE, "--json=report.json", status=1)
    assert f"[{project.rule}] {DSCAL}" in text and f"] {SSCAL}" not in text
    report = project.read("report.json")
    assert {x["routine"] for x in report["findings"]} == {DSCAL}
    assert {x["routine"] for x in report["baseline"]["accepted"]} == {SSCAL}


@through("run", "audit", "xdist", "run-pytest")
def test_a_known_mistake_at_one_more_place_fails(project):
    accept(project, "S")
    project.make_mistakes("SS")
    text = project.check(USE, status=1)
    assert "accepts this at 1 place, but it is now at 2" in text
    assert "blas.py:8" in text and "blas.py:9" in text


@through("run", "audit", "xdist")
def test_a_stale_entry_is_named_and_then_removed(project):
    accept(project, "SDD")
    assert project.entries() == [(DSCAL, 2), (SSCAL, 1)]
    project.make_mistakes("DD")
    text = project.check(USE, status=0)
    assert f"stale in the baseline: error [{project.rule}] {SSCAL}" in text and DSCAL not in text
    assert "0 added, 1 removed" in project.check(WRITE, status=0)
    assert project.entries() == [(DSCAL, 2)]


@through("audit")
def test_an_ignored_finding_is_not_said_to_have_gone(project):
    accept(project, "SD")
    text = project.check(USE, f"--ignore={project.rule}:cublasSscal", status=0)
    assert f"stale in the baseline: error [{project.rule}] {SSCAL}" in text
    assert "what is stale did not occur or was ignored" in text


@each_command
def test_pyproject_names_the_baseline_but_cannot_write_it(project):
    accept(project, "S")
    project.write("pyproject.toml", '[tool.cublas-safe]\nbaseline = "known.json"')
    project.check(status=0)
    project.make_mistakes("SD")
    project.check(status=1)
    project.check(WRITE, status=0)
    project.write("pyproject.toml", '[tool.cublas-safe]\nwrite-baseline = "known.json"')
    assert "give it as a flag" in project.check(status=4 if project.front_end == "pytest" else 2)


@through("run")
def test_the_commands_share_one_file(project):
    accept(project, "S")
    project.check(USE, status=0)
    project.front_end = "audit"
    accept(project, "D")
    known = project.read()
    assert [[x["routine"] for x in known[name]] for name in ("audit", "runtime")] == [
        [DSCAL],
        [SSCAL],
    ]


@through("run", "pytest")
def test_a_change_of_folder_does_not_rename_the_file(project):
    """The shim finds the first mistake, and Python the second."""
    calls = "    lib.cublasSscal_v2(None, 4, HOST, HOST, 1)\n"
    calls += "    lib.cublasGetVersion_v2(1 << 40, HOST)\n"
    project.write("mine/blas.py", HEAD + calls)
    project.check(WRITE, status=0)
    assert {x["rule"] for x in project.read()["runtime"]} >= {project.rule, "truncated-argument"}
    project.write("mine/blas.py", f"import os; os.chdir(os.path.dirname(__file__))\n{HEAD}{calls}")
    assert "stale" not in project.check(USE, status=0)


@through("run", "pytest", "run-pytest")
def test_a_run_that_fails_removes_nothing(project):
    accept(project, "S")
    project.write("mine/blas.py", f"{HEAD}    1 / 0\n")
    project.write("main.py", "raise SystemExit(1)")
    assert "did not report 1 known fault, perhaps only because" in project.check(USE, status=1)
    assert "none was removed" in project.check(WRITE, status=1)
    assert project.entries() == [(SSCAL, 1)]


@through("pytest")
@pytest.mark.parametrize(
    "choice", ["-kone", "-mnot slow", "--deselect=test_it.py::test_two", "test_it.py"]
)
def test_nor_does_a_choice_of_tests(project, choice):
    accept(project, "S")
    project.make_mistakes("")
    text = project.check(WRITE, status=0, PYTEST_ADDOPTS=repr(choice))
    assert "only some of the tests were chosen" in text
    assert project.entries() == [(SSCAL, 1)]


@through("run", "pytest", "xdist", "run-pytest")
def test_nor_does_a_run_that_checks_nothing(project):
    accept(project, "S")
    project.write("main.py", "")
    project.write("test_it.py", "import pytest\ndef test_it(): pytest.skip('there is no GPU')")
    assert "none was removed, because no call was checked" in project.check(WRITE, status=0)
    assert project.entries() == [(SSCAL, 1)]


@through("audit")
def test_nor_does_an_audit_that_cannot_import_the_module(project):
    accept(project, "S")
    project.write("mine/other.py", HEAD.replace("lib.cublasSscal_v2.argtypes = ", "") + "    pass")
    project.make_mistakes("S", above="import absent\n")
    assert f"none was removed, because {SSCAL} was not compared" in project.check(WRITE, status=0)
    assert project.entries() == [(SSCAL, 1)]

    (project.folder / "mine/other.py").replace(project.folder / "mine/blas.py")
    project.write("mine/optional.py", "import absent")
    assert "0 added, 1 removed" in project.check(WRITE, status=0)


@through("isolate", "run-pytest")
def test_a_dead_context_is_never_accepted(project):
    project.make_mistakes("S")
    with open(project.folder / "mine/blas.py", "a") as file:
        file.write('    C.CDLL("libcublas_safe_simulator.so").cublas_safe_sim_inject_fault(700)\n')
    assert "a kernel or a process died" in project.check(WRITE, status=1)
    assert project.entries() == [(SSCAL, 1)]
    project.check(USE, status=1)


@through("isolate")
def test_a_worker_that_crashes_has_its_findings_sorted_too(project):
    accept(project, "S")
    project.make_mistakes("SD")
    project.write(
        "test_it.py", "import os, mine.blas\ndef test_it(): mine.blas.work(); os._exit(3)"
    )
    project.check(USE, "--json=report.json", status=1)
    report = project.read("report.json")
    assert [x["routine"] for x in report["findings"]] == [DSCAL]
    assert [x["routine"] for x in report["baseline"]["accepted"]] == [SSCAL]


@through("pytest")
def test_a_strict_xfail_test_goes_on_failing(project):
    accept(project, "S")
    test = "@pytest.mark.xfail(strict=True)\ndef test_it(): mine.blas.work()"
    project.write("test_it.py", f"import pytest, mine.blas\n{test}")
    text = project.check(USE, status=0)
    assert "1 xfailed" in text and "stale" not in text


@through("audit")
def test_the_correction_leaves_out_what_is_accepted_or_ignored(project):
    wrong = HEAD + "    pass\nlib.cublas{}scal_v2.argtypes = [P] * 5\n"
    project.write("mine/blas.py", wrong.format("S"))
    project.check(WRITE, status=0)
    project.write("mine/blas.py", wrong.format("S") + "lib.cublasDscal_v2.argtypes = [P] * 5\n")
    for option in (USE, "--ignore=wrong-prototype:cublasSscal"):
        project.check(option, "--json=report.json", status=1)
        correction = project.read("report.json")["correction"]
        assert DSCAL in correction and SSCAL not in correction
