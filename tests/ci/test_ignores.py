"""`ignore` means the same in run, audit and pytest."""

from ci_support import each_command, through


@each_command
def test_flags_and_pyproject_add_up(project):
    project.make_mistakes("SD")
    rule = project.rule
    entries = ["call-failed", f"{rule}:cublasSscal"]
    project.write("pyproject.toml", f"[tool.cublas-safe]\nignore = {entries}")
    text = project.check(status=1)
    assert "] cublasDscal_v2" in text and "] cublasSscal_v2" not in text
    assert "no findings;" in project.check(f"--ignore={rule}:cublasDscal_v2", status=0)


@each_command
def test_an_entry_that_matches_nothing_is_a_gap(project):
    project.make_mistakes("S")
    entry = f"{project.rule}:cublasSscall"
    assert f"{entry} matches no routine" in project.check(f"--ignore={entry}", status=1)


@through("audit")
def test_for_audit_a_library_stands_for_its_functions(project):
    project.make_mistakes("SD")
    project.check("--ignore=wrong-prototype:libcublas", status=0)
    project.check("--ignore=wrong-prototype:libc.so.6", "--ignore=leak", status=1)
    assert "wrong-prototype" in project.check("--ignore=wrong-prototipe", status=2)


@through("audit")
def test_audit_leaves_the_tables_other_settings_to_run(project):
    project.make_mistakes("S")
    project.write("pyproject.toml", '[tool.cublas-safe]\nwarn-only = true\njson = "no/report.json"')
    assert "1 error" in project.check(status=1)
    project.write("pyproject.toml", '[tool.cublas-safe]\nbasline = "known.json"')
    assert "basline" in project.check(status=2)
