"""What the command finds in a package, how it prints it, and how its work grows."""

import cProfile
import importlib
import json
import sys

import natives
import pytest
from support import run, totals

from cublas_safe._tools.audit.audit import audit_namespace
from cublas_safe._tools.audit.header import Prototypes

HEAD = 'import functools, os, sys; from ctypes import *; RT = "libcudart.so.13"\n'
WRONG = "lib.cudaMalloc.argtypes = [c_void_p, c_int]"


@pytest.fixture
def audited(tmp_path):
    """Each module's text starts at its line 2."""

    def audited(status=1, target="mine", **modules):
        (tmp_path / "mine").mkdir(exist_ok=True)
        for name, text in {"__init__": "", **modules}.items():
            folder = tmp_path if name == "other" else tmp_path / "mine"
            (folder / f"{name}.py").write_text(HEAD + text)
        words = ("-m", "cublas_safe", "audit", target, "--simulate", "--json=report.json")
        done = run(*words, cwd=tmp_path, status=status, PYTHONDONTWRITEBYTECODE="1")
        return done.stdout + done.stderr

    return audited


OTHER = f"""def load():
    lib = CDLL(RT); {WRONG}; return lib
class Plain:
    def __init__(self): self.lib = load()
class Slots:
    __slots__ = ("lib",); __init__ = Plain.__init__
def closure(lib): return lambda: lib
cached = functools.cache(load)
"""


@pytest.mark.parametrize(
    "held",
    [
        "other.Plain()",
        "(other.Slots(),)",
        "other.closure(other.load())",
        "other.cached; x()",
        "functools.partial(print, other.load())",
    ],
)
def test_a_library_is_found_however_it_is_held(audited, held):
    text = audited(other=OTHER, user=f"import other; x = {held}")
    assert totals(text) == (1, 0, 1)
    assert "# where cudaMalloc is declared, at other.py:3: cudaMalloc.argtypes = [" in text


def test_another_packages_library_is_left_out_unless_it_is_held(audited):
    text = audited(2, other=OTHER + "lib = load()", user="import other; from other import load")
    assert "holds no ctypes function" in text and "run --audit" in text


def test_a_library_that_is_dropped_during_the_import_is_compared(audited):
    text = audited(lazy=OTHER + "Plain()")
    assert "at mine/lazy.py:3" in text and "have not run" not in text


def test_the_correction_goes_where_the_declaration_is(audited):
    text = audited(base="lib = CDLL(RT)", user=f"import mine.base\nmine.base.{WRONG}")
    assert "# In mine/user.py:\nimport ctypes\n\nmine.base.lib.cudaMalloc.argtypes = [" in text


DECLARED = f"""lib = CDLL(RT); {WRONG}
alias = lib.cudaMalloc
for name in ["cudaMemset", "cudaFree"]:
    f = getattr(lib, name); f.argtypes = []
def free(): lib.cudaFree()
"""


def test_declarations_that_nothing_calls_get_one_line(audited, tmp_path):
    text = audited(base=DECLARED, user="from .base import *\ndef g(f, lib): return f is lib")
    line = "error: [wrong-prototype] 2 findings in 2 functions that nothing calls: cudaMalloc and "
    assert line in text and "[wrong-prototype] cudaFree: " in text
    assert (text.count("cudaMalloc"), "failed: 3 errors;" in text) == (1, True)
    report = json.loads((tmp_path / "report.json").read_text())
    assert {x["routine"] for x in report["findings"]} == {"cudaMalloc", "cudaMemset", "cudaFree"}
    assert "cudaMemset.argtypes" in report["correction"]


@pytest.mark.parametrize(
    "text",
    [
        "def g(*x): base.lib.cudaMalloc(*x)",
        "def g(x): x.cudaMalloc(0, 0)",
        "def g(x): x['cudaMalloc'](0, 0)",
        "def g():\n from .base import alias as a\n a(0, 0)",
        "def g(name):\n h = getattr(base.lib, name)\n return h(0, 0)",
        "def g(name): getattr(base, name)(0, 0)",
        "def g(check): check(base.alias)",
        "def g(): return base.lib",
        "def broken(:",
    ],
)
def test_a_declaration_that_something_may_call_is_printed_in_full(audited, text):
    printed = audited(base=DECLARED, __main__=f"from . import base\n{text}")
    assert "[wrong-prototype] cudaMalloc: " in printed


def test_a_binding_that_calls_nothing_has_its_callers_elsewhere(audited):
    assert "[wrong-prototype] cudaMalloc: " in audited(base=f"lib = CDLL(RT); {WRONG}")


ENDINGS = [
    "os._exit(0)",
    "os.execv(sys.executable, [sys.executable, '-c', ''])",
    "os.fork() and os._exit(0)",
    "import signal; os.kill(os.getpid(), signal.SIGKILL)",
]


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_module_that_ends_the_process_is_named_and_the_rest_is_compared(audited, ending):
    text = audited(a=ending, b="lib = CDLL(RT); lib.cudaFree.argtypes = [c_void_p]", c=ending)
    assert text.count("failed, with no findings; checked 1 function") == 1
    for name in "ac":
        assert f"error: cannot import mine.{name}: it ended or replaced the process" in text
    assert "cannot import mine.a: " in audited(2, "mine.a")


@pytest.mark.parametrize("text", ["os.fork()", "import atexit; atexit.register(os._exit, 0)"])
def test_a_module_cannot_repeat_the_report_or_change_the_status(audited, text):
    assert audited(a=text, b=f"lib = CDLL(RT); {WRONG}").count("failed: 1 error;") == 1


@pytest.mark.parametrize("holder", ["from . import lib", "import {0}; lib = {0}.lib"])
def test_the_work_grows_as_the_package_does(tmp_path, monkeypatch, holder):
    monkeypatch.syspath_prepend(tmp_path)
    (source := tmp_path / "many.c").write_text("".join(f"void f{i}() {{}}" for i in range(400)))
    path = natives.build(source, "-g0", cuda=False)

    def calls(modules):
        (folder := tmp_path / f"grown{modules}").mkdir()
        (folder / "__init__.py").write_text(f"import ctypes; lib = ctypes.CDLL({path!r})")
        for i in range(modules):
            lines = [f"g{x} = lib.f{x}; g{x}.argtypes = []" for x in range(5 * i, 5 * i + 5)]
            (folder / f"m{i}.py").write_text("\n".join([holder.format(folder.name), *lines]))
        importlib.invalidate_caches()
        for i in range(modules):
            importlib.import_module(f"{folder.name}.m{i}")
        with cProfile.Profile() as profile:
            report = audit_namespace(vars(sys.modules[folder.name]), Prototypes(None, (), ()))
        for name in [x for x in sys.modules if x.startswith("grown")]:
            del sys.modules[name]
        assert len(report.unchecked) == 5 * modules
        return sum(x.callcount for x in profile.getstats())

    small, middle, large = map(calls, (20, 40, 80))
    assert large - middle < 2.2 * (middle - small)
