"""Strict, the counts and require_calls_from mean the same under guard, wrap, run and pytest."""

import ctypes
import json
import os
import textwrap
from ctypes import byref, c_void_p

import natives
import numpy as np
import pytest
from boundary_support import (
    SOURCE,
    Array,
    probable,
    ptr,
    scale,
    sevens,
    silent,
    user_library,
    user_path,
    warned,
)
from support import SUPPORT, refused, run, run_code

import cublas_safe as cs
from cublas_safe._report.report import merged

pytestmark = pytest.mark.usefixtures("cuda")
PROGRAMS = {
    "right": "user_library().download(ptr(out := np.zeros(4, 'f4')), sevens(), 16)",
    "overrun": "user_library().download(ptr(out := np.zeros(4, 'f4')), sevens(), 17)",
    "dtype": "user_library().twice(natives.handle(), ptr(doubles := Array(np.ones(8))), 8)",
    "dead": "user_library().download(c_void_p(np.zeros(37, 'f4').ctypes.data), sevens(), 4)",
    "lost bits": "user_library().echo(BIG)",
    "refused": "natives.cudart().cudaMalloc(byref(c_void_p()), BIG)",
    "elsewhere": "download(ptr(out := np.zeros(4, 'f4')), 16)",
}


@pytest.fixture
def front_end(tmp_path):
    """Runs one of PROGRAMS; gives the finished process and its report."""

    def start(name, program, *options, marker="", table="", ini=""):
        lines = ["import pytest", "from boundary_support import *", marker, "def test_it():"]
        lines += [f"    {PROGRAMS[program]}", "if __name__ == '__main__': test_it()"]
        (tmp_path / "test_it.py").write_text("\n".join(lines))
        (tmp_path / "pytest.ini").write_text(f"[pytest]\n{ini}")
        (tmp_path / "pyproject.toml").write_text(f"[tool.cublas-safe]\n{table}")
        flags = [f"--{'cublas-safe-' * (name == 'pytest')}{x}" for x in (*options, "json=out.json")]
        command = ["pytest", "-pcublas_safe._pytest.plugin"]
        command = command if name == "pytest" else ["cublas_safe", "run"]
        path = os.pathsep.join(map(str, (SOURCE.parent, SUPPORT)))
        variables = {"PYTHONPATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        done = run("-m", *command, *flags, "test_it.py", cwd=tmp_path, status=None, **variables)
        return done, json.loads((tmp_path / "out.json").read_text())

    return start


def found(report):
    return [(x["rule"], x["severity"], x["refused"], x["count"]) for x in report["findings"]]


@pytest.mark.parametrize("name", ["run", "pytest"])
@pytest.mark.parametrize(
    ("program", "options", "rule", "is_refused", "words"),
    [
        ("overrun", [], "out-of-bounds", True, "out, numpy float32 (4,)"),
        ("dtype", [], "wrong-dtype", False, "doubles, Array float64 (8,)"),
        ("dtype", ["strict"], "wrong-dtype", True, "doubles, Array float64 (8,)"),
        ("dead", ["strict", "deep"], "use-after-free", True, "it was freed from test_it.py:5"),
        ("lost bits", [], "truncated-argument", True, "test_it.py:5"),
        ("lost bits", ["strict"], "truncated-argument", True, "test_it.py:5"),
        ("refused", ["strict"], "truncated-argument", True, "test_it.py:5"),
    ],
)
def test_a_mistake_is_counted_once(front_end, name, program, options, rule, is_refused, words):
    done, report = front_end(name, program, *options)
    assert found(report) == [(rule, "error", is_refused, 1)], done.stdout + done.stderr
    assert done.returncode == 1
    assert words in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("run", {"table": "strict = true"}),
        ("pytest", {"table": "strict = true"}),
        ("pytest", {"ini": "cublas_safe_strict = true"}),
        ("pytest", {"marker": "@pytest.mark.cublas_safe(strict=True)"}),
    ],
)
def test_strict_from_a_file_or_a_marker(front_end, name, source):
    done, report = front_end(name, "dtype", **source)
    assert (done.returncode, found(report)) == (1, [("wrong-dtype", "error", True, 1)])


def test_strict_is_inherited_and_can_be_turned_off_inside():
    doubles = Array(np.ones(8))
    arguments = (natives.handle(), ptr(doubles), 8)
    with refused("wrong-dtype", "x"):
        cs.wrap(user_library(), strict=True).twice(*arguments)
    with silent(), refused("wrong-dtype", "x"):
        cs.wrap(user_library()).twice(*arguments)
    with probable("wrong-dtype", strict=True), cs.guard(strict=False):
        scale(ptr(doubles), 8)


def test_strict_leaves_advice_as_a_warning(cuda):
    with warned("pinned-pointer", strict=True):
        scale(c_void_p(cuda.pinned(64)), 16)


@pytest.mark.parametrize("program", ["right", "elsewhere"])
@pytest.mark.parametrize(
    ("name", "options", "source"),
    [
        ("run", ["require-calls-from=libuser.so"], {}),
        ("run", [], {"table": "require-calls-from = ['user']"}),
        ("pytest", ["require-calls-from=libuser"], {}),
        ("pytest", [], {"table": "require_calls_from = 'build/libuser.so'"}),
        ("pytest", [], {"ini": "cublas_safe_require_calls_from = libuser.so"}),
        ("pytest", [], {"marker": "@pytest.mark.cublas_safe(require_calls_from=['user'])"}),
    ],
)
def test_require_calls_from(front_end, name, options, source, program):
    done, report = front_end(name, program, *options, **source)
    output = done.stdout + done.stderr
    assert done.returncode == (program != "right"), output
    assert ("calls came only from ctypes" in output) == (program != "right")
    assert report["checked_by_library"].get("libuser.so", 0) == (program == "right")


def test_require_calls_from_in_guard_and_wrap():
    out, source = np.zeros(4, "f4"), sevens()
    with cs.guard(require_calls_from="user"):
        user_library().download(ptr(out), source, 16)
    with (
        pytest.raises(cs.NothingCheckedError, match=r"no call from use .* only from libuser\.so"),
        cs.guard(require_calls_from=["user", "use"]),
    ):
        user_library().download(ptr(out), source, 16)
    library = cs.wrap(user_path(), require_calls_from=["libuser.so"])
    assert library.download(out, source, 16) == 0
    with pytest.raises(cs.NothingCheckedError, match=r"in echo\(\), no call from libuser\.so"):
        library.echo(1)


def test_the_counts_by_library_and_of_exact_operands():
    library, unseen = cs.wrap(user_library()), ctypes.CDLL(None).malloc
    unseen.restype = c_void_p
    with silent():
        out, source, block = np.zeros(4, "f4"), sevens(), c_void_p(unseen(16))
    with silent() as report:
        library.download(ptr(out), source, 16)
        library.download(block, source, 16)
        natives.cudart().cudaMemcpy(ptr(out), source, 16, 2)
        natives.cudart().cudaMalloc(byref(c_void_p()), 16)
    assert report.checked_by_library == {"libuser.so": 2, "ctypes": 1}
    assert report.operands == {"exact": 5, "inexact": 1}
    assert "checked 2 calls from libuser.so and 1 call from ctypes" in report.summary()
    assert cs.report_of(library).checked_by_library == {"libuser.so": 2}
    assert cs.report_of(library).operands == {"exact": 3, "inexact": 1}


@pytest.mark.parametrize("module", ["jax", "cupy"])
def test_the_gap_names_only_a_pool_that_the_map_cannot_see_into(module):
    done = run_code(f"""
        import ctypes, sys, types, natives, support, cublas_safe as cs
        older, out = ctypes.c_void_p(support.driver().alloc(64)), (ctypes.c_char * 8)()
        sys.modules["{module}"] = types.ModuleType("{module}")
        with cs.guard() as report:
            natives.cudart().cudaMemcpy(out, older, 8, 2)
        print(report.gaps)
    """)
    assert ("many arrays in one allocation" in done.stdout) == (module == "jax")


def test_a_report_of_the_first_release_is_read_whole():
    old = json.loads("""{
        "version": 1, "errors": 1, "warnings": 0, "checked": {"cublasSgemm_v2": 2},
        "unchecked": {"cublasNew": 1}, "no_contract": ["cublasNew"], "gaps": ["a gap"],
        "findings": [{
            "rule": "host-pointer", "routine": "cublasSgemm_v2", "argument": "A", "message": "A is",
            "hint": null, "severity": "error", "details": ["A = 0x10"], "also": ["B"],
            "caller": null, "location": "x.py:1", "count": 2, "test": null
        }]
    }""")
    new = merged([old]).to_json()
    added = {"stack": [], "refused": False, "source": None, "lines": []}
    assert new.pop("findings") == [{**old["findings"][0], **added}]
    assert all(new[name] == value for name, value in old.items() if name != "findings")


def test_a_table_of_the_first_release_is_read_whole(front_end):
    table = """
        deep = true
        ignore = ["leak", "overlap:cublasSgemm_v2"]
        warn-only = true
        allow_pageable = false
        poison = true
        kernel_timeout = 30
        require_calls = true
        exact = false
    """
    done, report = front_end("run", "dtype", table=textwrap.dedent(table))
    assert (done.returncode, found(report)) == (0, [("wrong-dtype", "warning", False, 1)])
    assert "overlap:cublasSgemm_v2" in report["ignores"]
