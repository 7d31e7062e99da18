"""Options and pyproject.toml."""

import pytest
from run_support import RUN, guarded, report, write
from support import run, totals


@pytest.mark.parametrize(
    ("entry", "status"),
    [
        ("bad-dimension", 0),
        ("bad-dimension:cublasSgemm", 0),
        ("bad-dimension:libmine.so", 0),
        ("bad-dimension:cublasDgemm", 1),
        ("overlap", 1),
    ],
)
def test_ignore_takes_a_rule_and_a_routine_or_library(entry, status):
    done = guarded("lib.short_lda()", "--ignore", "leak", "--ignore", entry, status=status)
    assert ("[bad-dimension]" in done.stderr) == bool(status)


def test_warn_only_reports_and_lets_the_call_through():
    code = "print(lib.bad())"
    refused = guarded(code, status=1)
    assert refused.stdout == "" and "cublas_safe.CheckError: [host-pointer]" in refused.stderr
    done = guarded(code, "--warn-only")
    assert done.stdout == "0\n"
    assert "warning: [host-pointer]" in done.stderr


def test_allow_pageable_accepts_host_memory():
    assert totals(guarded("lib.bad()", "--allow-pageable").stderr) == (0, 0, 1)


def test_deep_reaches_the_shim():
    code = "from cublas_safe._native import lib; print(lib.cs_current_flags() & lib.CS_DEEP)"
    assert (guarded(code).stdout, guarded(code, "--deep").stdout) == ("0\n", "1\n")


def test_silence_is_a_gap_and_fails_under_require_calls():
    assert "no call was checked" in guarded("").stderr
    assert "despite --require-calls" in guarded("", "--require-calls", status=1).stderr
    assert "not checked:" not in guarded("lib.good()", "--require-calls").stderr


def test_forgotten_handles_are_a_warning():
    errors = guarded("for _ in range(5): lib.leak()").stderr
    assert "warning: [leak] cublasCreate_v2: 5 handles" in errors


@pytest.mark.parametrize(
    ("options", "variable", "configured", "simulated"),
    [
        (["--simulate"], "0", "false", True),
        (["--no-simulate"], "1", "true", False),
        ([], "", "true", True),
        ([], "0", "true", False),
        ([], "1", "false", True),
    ],
)
def test_simulate_comes_from_the_option_then_the_variable_then_the_file(
    tmp_path, options, variable, configured, simulated
):
    (tmp_path / "pyproject.toml").write_text(f"[tool.cublas-safe]\nsimulate = {configured}")
    code = "print('safe_simulator' in open('/proc/self/maps').read())"
    done = run(*RUN, *options, "-c", code, CUBLAS_SAFE_SIMULATE=variable)
    assert done.stdout == f"{simulated}\n"
    assert ("on the simulator" in done.stderr) == simulated


def test_pyproject_settings_apply_and_options_override_them(tmp_path):
    (tmp_path / "pyproject.toml").write_text(
        '[tool.cublas-safe]\nwarn-only = true\nignore = ["bad-dimension"]\njson = "report.json"'
    )
    guarded("lib.short_lda(); lib.bad()")
    assert (report()["errors"], report()["warnings"]) == (0, 1)
    guarded("lib.short_lda(); lib.bad()", "--no-warn-only", "--ignore", "leak", status=1)
    assert (report()["errors"], report()["warnings"]) == (1, 0)


def test_a_script_elsewhere_brings_its_own_projects_settings(tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "pyproject.toml").write_text("[tool.cublas-safe]\nwarn-only = true")
    assert "1 warning" in run(*RUN, write("lib.bad()", "other/script.py")).stderr


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "run needs a script"),
        (["-m"], "run needs a script"),
        (["missing.py"], "there is no Python script or command 'missing.py'"),
        (["python", "script.py"], "leave out `python`"),
        (["/usr/bin/python3", "script.py"], "leave out `python`"),
        (["--ignore", "host-pointr", "script.py"], "'host-pointr'; did you mean 'host-pointer'?"),
        (["--json", "no/report.json", "script.py"], "there is no folder"),
        (["--json", "script.py", "script.py"], "would overwrite a Python file"),
        (["--json", "script.py"], "run needs a script"),
        (["--warn", "script.py"], "--warn"),
    ],
)
def test_misuse_exits_with_2_before_the_program_starts(words, complaint):
    write("print('started')")
    done = run(*RUN, *words, status=2)
    assert complaint in done.stderr
    assert not done.stdout


def test_an_unknown_key_in_pyproject_is_named(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.cublas-safe]\nwarnonly = true")
    assert "pyproject.toml: unknown setting 'warnonly'" in guarded("", status=2).stderr
