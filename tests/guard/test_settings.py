import re
from pathlib import Path

import pytest
from support import ROOT, run

import cublas_safe as cs
from cublas_safe._guard.settings import (
    OPTIONS,
    Settings,
    combine,
    for_each_test,
    from_pyproject,
    validate,
)
from cublas_safe._report.errors import UsageError

TABLE = '# café\n[tool.cublas-safe]\nwarn-only = true\nignore = ["leak:libmine.so"]\n'


def test_guard_and_wrap_are_typed_with_every_option_that_they_take():
    taken = {name for name, x in OPTIONS.items() if not (x.at_start or x.whole_run)}
    assert set(Settings.__annotations__) == taken


def test_settings_come_out_in_one_spelling(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    given = {"warn-only": True, "deep": None, "ignore": "leak", "json": Path("out.json")}
    assert validate(given) == {
        "warn_only": True,
        "ignore": ["leak"],
        "json": f"{tmp_path}/out.json",
    }


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"depe": True}, "unknown setting 'depe'; did you mean 'deep'?"),
        ({"isolate": True}, "isolate is a pytest option"),
        ({"deep": "false"}, "deep must be true or false, not 'false'"),
        ({"ignore": ["host_pointer"]}, "unknown rule 'host_pointer'; did you mean 'host-pointer'?"),
        ({"ignore": True}, "ignore must be a list of rules"),
        ({"ignore": {"leak": False}}, "ignore must be a list of rules"),
        ({"ignore": [3]}, "ignore takes strings"),
        ({"ignore": ["leak:"]}, "1 to 127 bytes"),
        ({"ignore": ["leak:\0"]}, "1 to 127 bytes"),
        ({"ignore": ["leak:" + "é" * 64]}, "1 to 127 bytes"),
        ({"json": "/"}, "it is a folder"),
        ({"json": "a\0b"}, "json must be a path"),
        ({"json": "script.py"}, "would overwrite a Python file"),
        ({"warn-only": True, "warn_only": False}, "given twice"),
        ({"simulate": True}, "cublas-safe run --simulate"),
    ],
)
def test_guard_and_wrap_name_what_is_wrong_with_a_setting(given, complaint):
    for take in (cs.guard, lambda **settings: cs.wrap("libc.so.6", **settings)):
        with pytest.raises(UsageError, match=re.escape(complaint)):
            take(**given)


def test_inner_settings_win_and_ignored_rules_add_up():
    outer = {"deep": True, "ignore": ["leak"], "json": "a", "require_calls": True}
    inner = {"deep": False, "ignore": ["overlap"]}
    inherited = {"deep": False, "ignore": ["leak", "overlap"]}
    assert combine(for_each_test(outer), inner) == inherited
    assert combine(outer, inner) == {**outer, **inherited}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_pyproject_is_read_as_editors_save_it(tmp_path, encoding, newline):
    (tmp_path / "pyproject.toml").write_text(TABLE, encoding, newline=newline)
    assert from_pyproject(tmp_path) == {"warn_only": True, "ignore": ["leak:libmine.so"]}


@pytest.mark.parametrize("inner", ["[project]\ndependencies = ['cublas-safe']", "[not toml"])
def test_the_nearest_pyproject_with_our_table_decides(tmp_path, inner):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "pyproject.toml").write_text(inner)
    (tmp_path / "pyproject.toml").write_text("[tool.cublas_safe]\njson = 'out.json'")
    assert from_pyproject(tmp_path / "inner") == {"json": str(tmp_path / "out.json")}


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"[tool.cublas-safe]\ndeep = True", "line 2"),
        (b"[tool.cuBLAS safe]\ndeep = true", "line 1"),
        (b"[tool]\ncublas-safe = 1", "must be a table"),
        (b"[tool.cublas-safe]\nignore = ['leek']", "unknown rule 'leek'"),
        (TABLE.encode("latin-1"), "save the file as UTF-8"),
    ],
)
def test_a_faulty_pyproject_is_named_with_its_fault(tmp_path, content, complaint):
    (tmp_path / "pyproject.toml").write_bytes(content)
    with pytest.raises(UsageError, match=f"pyproject.toml: .*{complaint}"):
        from_pyproject(tmp_path)


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("cublas-safe", "deep = true"),
        ("tools.cublas-safe", "deep = true"),
        ("tool.cublassafe", "depe = true"),
        ("tool.cuBLAS-safe", "deep = true"),
        ("tool.cublas.safe", "deep = true"),
        ('"tool.cublas-safe"', "deep = true"),
        ("tool.cublas-saef", "ignore = ['leak']"),
        ("tool.cubals-safe", "require-calls = true\ndepe = true"),
        ("tool.cublas", "deep = true"),
        ("tool.safe-cublas", "deep = true"),
        ("tool.cublas-checks", "require_calls = true"),
        ("toll.cublas-safe", "deep = true"),
        ("tool.pytest.ini_options.cublas-safe", "deep = true"),
    ],
)
def test_a_misnamed_table_is_named_once_and_not_read(tmp_path, capsys, name, body):
    path = tmp_path / "pyproject.toml"
    path.write_text(f"[{name}]\n{body}")
    assert from_pyproject(tmp_path) == from_pyproject(tmp_path) == {}
    assert capsys.readouterr().err == (
        f"cublas-safe: warning: {path}: [{name}] is not read; "
        "its settings belong in [tool.cublas-safe]\n"
    )


@pytest.mark.parametrize("name", ["tool.cublas_safe", "tools.cublas-safe"])
def test_a_misnamed_table_is_named_beside_the_right_one(tmp_path, capsys, name):
    (tmp_path / "pyproject.toml").write_text(f"[{name}]\npoison = true\n{TABLE}", "utf-8")
    assert from_pyproject(tmp_path) == {"warn_only": True, "ignore": ["leak:libmine.so"]}
    assert f"[{name}] is not read" in capsys.readouterr().err


@pytest.mark.parametrize(
    "content",
    [
        "[tool.ruff.lint]\nignore = ['E501']",
        "[tool.cuda-safe]\nignore = ['x']",
        "[tool.safety]\njson = 'out.json'",
        "[tool.cublas]\nversion = 13",
        "[tool.cublas-bench]\njson = 'out.json'",
        "[tool.cublas-safer]\nlevel = 3",
        "[tool.poetry.dependencies.cublas-safe]\nversion = '*'",
        "[tool.uv.sources]\ncublas-safe = { path = '..' }",
        "[project.entry-points.pytest11]\ncublas_safe = 'x'",
        "[[tool.mypy.overrides]]\nmodule = 'cublas_safe.*'",
        "[tool.cublas-safe]",
        "# caf\xe9 is not UTF-8 here",
        pytest.param("x = " + "[" * 5000, id="deep nesting"),
    ],
)
def test_another_tools_table_is_left_in_peace(tmp_path, capsys, content):
    (tmp_path / "pyproject.toml").write_text(content, "latin-1")
    assert from_pyproject(tmp_path) == {}
    assert capsys.readouterr() == ("", "")


def test_our_own_pyproject_gives_no_warning(capsys):
    from_pyproject(ROOT)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    "command",
    [
        ("cublas_safe", "run", "-c", "pass"),
        ("pytest", "-p", "cublas_safe._pytest.plugin", "-W", "error", "--cublas-safe"),
    ],
)
def test_both_front_ends_show_the_warning_and_go_on(tmp_path, command):
    (tmp_path / "pyproject.toml").write_text("[tools.cublas-safe]\nrequire-calls = true")
    (tmp_path / "test_it.py").write_text("def test_it(): pass")
    done = run("-m", *command, cwd=tmp_path, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert done.stderr.count("[tools.cublas-safe] is not read") == 1
