"""`cublas-safe explain` as a command."""

import json
import os
import subprocess
import sys

import pytest
from explain_support import LOGS, explained, log
from support import ROOT, run, run_code

from cublas_safe._tools.explain.explanation import as_text


def explain(*arguments, **options):
    return run("-m", "cublas_safe", "explain", *arguments, **options)


@pytest.mark.parametrize(("name", "status"), [("cpp-clean", 0), ("cpp-cublas", 1)])
def test_the_status_says_whether_the_log_shows_errors(name, status):
    done = explain(LOGS / f"{name}.log", status=status)
    assert done.stdout == as_text(explained(log(name))) + "\n"


@pytest.mark.parametrize("arguments", [["-"], []])
def test_standard_input_is_read(arguments):
    assert "[null-pointer]" in explain(*arguments, input=log("cpp-null"), status=1).stdout


def test_json_replaces_the_text_only_on_standard_output(tmp_path):
    printed = json.loads(explain("--json", "-", LOGS / "cpp-null.log", status=1).stdout)
    done = explain("--json", tmp_path / "out.json", LOGS / "cpp-null.log", status=1)
    assert printed == json.loads((tmp_path / "out.json").read_text()) == explained(log("cpp-null"))
    assert printed["version"] == 1
    assert "[null-pointer]" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["missing.log"], "cannot read 'missing.log': No such file"),
        (["."], "Is a directory"),
        (["-"], "nothing recognisable"),
        (["--json", "run.log"], "would overwrite"),
        (["--json", "run.log", "./run.log"], "would overwrite"),
        (["--json", "missing/out.json", "run.log"], "cannot write"),
    ],
)
def test_misuse_is_named_and_spares_the_log(arguments, words, tmp_path):
    (tmp_path / "run.log").write_text(log("cpp-null"))
    assert words in explain(*arguments, cwd=tmp_path, input="hello", status=2).stderr
    assert (tmp_path / "run.log").read_text() == log("cpp-null")


def redirected(*arguments, **streams):
    command = [sys.executable, "-m", "cublas_safe", "explain", *map(str, arguments)]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False, **streams)


@pytest.mark.parametrize("arguments", [["-"], []])
def test_a_log_on_standard_input_is_spared_too(arguments, tmp_path):
    (path := tmp_path / "run.json").write_text(log("cpp-null"))
    with path.open() as file:
        assert redirected("--json", path, *arguments, stdin=file).returncode == 2
    assert path.read_text() == log("cpp-null")


@pytest.mark.parametrize("closed", ["pipe", "descriptor"])
def test_output_that_nobody_reads_changes_neither_status_nor_report(closed, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        how = {"stdout": pipe} if closed == "pipe" else {"preexec_fn": lambda: os.close(1)}
        done = redirected("--json", tmp_path / "out.json", LOGS / "cpp-clean.log", **how)
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads((tmp_path / "out.json").read_text())["causes"] == []


def test_a_full_disk_is_named():
    with open("/dev/full", "w") as full:
        done = redirected(LOGS / "cpp-null.log", stdout=full)
    assert done.returncode == 2
    assert done.stderr == "cublas-safe: cannot write to standard output: No space left on device\n"


def test_an_ascii_terminal_gets_escapes(tmp_path):
    (path := tmp_path / "run.log").write_bytes(log("cpp-null").replace("total", "\u03c3").encode())
    assert r"kernel \u03c3 read" in explain(path, status=1, PYTHONIOENCODING="ascii").stdout


def test_reading_a_log_needs_neither_the_shim_nor_numpy():
    code = "import sys, cublas_safe._tools.explain.explanation; print(*sys.modules)"
    modules = run_code(code, CUBLAS_SAFE_SIMULATE="0").stdout.split()
    assert not {"numpy", "cublas_safe._native"} & set(modules)


def test_the_page_shows_real_output_and_every_json_field():
    page, result = (ROOT / "docs/reference.md").read_text(), explained(log("cpp-cublas"))
    assert as_text(result) in (ROOT / "docs/find-a-crash.md").read_text()
    assert [name for name in (*result, *result["causes"][0]) if f"`{name}`" not in page] == []


def test_a_long_log_shows_progress_only_on_a_terminal(tmp_path):
    (path := tmp_path / "long.log").write_text(log("cpp-clean") + ("x" * 999 + "\n") * 11_000)
    assert explain(path).stderr == ""
    shown = {}
    for file in (path, LOGS / "cpp-clean.log"):
        screen, terminal = os.openpty()
        with open(screen, "rb", buffering=0) as reader, open(terminal, "wb", buffering=0) as writer:
            command = [sys.executable, "-m", "cublas_safe", "explain", file]
            subprocess.run(command, stdout=subprocess.DEVNULL, stderr=writer, check=True)
            writer.write(b"\n")
            shown[file] = reader.readline().decode().removesuffix("\r\n").split("\x1b[K")
    steps = [f"\rcublas-safe: read {done} of 11 MB" for done in (5, 10)]
    assert shown == {path: [*steps, "\r", ""], LOGS / "cpp-clean.log": [""]}
