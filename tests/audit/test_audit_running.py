"""The audit of whatever a running program has bound."""

import json
import textwrap

import natives
import pytest
from support import run

START = """import atexit, json, runpy, sys
from cublas_safe._tools.audit.running import Watch
watch = Watch()
def finish():
    with open("report.json", "w") as file:
        json.dump({**watch.report(sys.argv[1:]).to_json(), "modules": list(sys.modules)}, file)
atexit.register(finish)
"""
HEAD = 'import ctypes, gc; from ctypes import *; RT = "libcudart.so.13"\n'
WRONG = "argtypes = [c_void_p, c_int]"
CDEF = 'import cffi; ffi = cffi.FFI(); ffi.cdef("int cudaMalloc(void **, int);")'


@pytest.fixture
def watched(tmp_path):
    """Runs the text, which starts at line 2 of main.py, and gives the report."""

    def watched(text, *ignore):
        (tmp_path / "starter.py").write_text(START)
        (tmp_path / "main.py").write_text(f"import starter; {HEAD}{textwrap.dedent(text)}")
        done = run("main.py", *ignore, cwd=tmp_path, CUBLAS_SAFE_SIMULATE="1")
        assert done.stderr == ""
        return json.loads((tmp_path / "report.json").read_text())

    return watched


def places(report):
    return [(x["routine"], x["location"]) for x in report["findings"]]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (f"lib = CDLL(RT)\nlib.cudaMalloc.{WRONG}", 3),
        (f"def f():\n CDLL(RT)['cudaMalloc'].{WRONG}\nfor _ in range(50): f()", 3),
        (
            "class A:\n def __init__(self):\n  self.lib = cdll.LoadLibrary(RT)\n"
            f"  self.lib.cudaMalloc.{WRONG}\nA(); gc.collect(); kept = A(), A()",
            5,
        ),
        ("CFUNCTYPE(c_int, c_void_p, c_int)(('cudaMalloc', CDLL(RT))); gc.collect()", 2),
        (f"T = ['cudaMalloc']\ndef f(x): getattr(CDLL(RT), x).{WRONG}\nf(T[0])", 2),
        (f"import cublas_safe\ncublas_safe.wrap(RT).cudaMalloc.{WRONG}; gc.collect()", 3),
        (f"def f():\n {CDEF}\n ffi.dlopen(RT).cudaMalloc\nf(); f(); gc.collect()", 3),
        (f"{CDEF}\nlib = ffi.dlopen(RT)", 2),
        (
            f"{CDEF}; ffi.set_source('made', None); ffi.compile()\n"
            "from made import ffi\nheld = [ffi.dlopen(RT)]",
            2,
        ),
        (f"other = starter.Watch()\nCDLL(RT).cudaMalloc.{WRONG}\nassert other.report().errors", 3),
    ],
)
def test_a_wrong_declaration_is_found_once_at_its_line(watched, text, line):
    report = watched(text)
    assert places(report) == [("cudaMalloc", f"main.py:{line}")]
    assert (report["checked"], report["unchecked"]) == ({"cudaMalloc": 1}, {})


def test_a_declaration_that_is_mended_or_ignored_is_no_finding(watched):
    text = f"def f():\n g = CDLL(RT).cudaMalloc\n g.{WRONG}\n %s\nf(); gc.collect()"
    mended = watched(text % "g.argtypes = [c_void_p, c_size_t]")
    assert (places(mended), mended["checked"]) == ([], {"cudaMalloc": 1})
    assert places(watched(text % "", "wrong-prototype:libcudart")) == []


def test_a_function_that_was_only_looked_up_is_unchecked(watched):
    report = watched("lib = CDLL(RT); hasattr(lib, 'cudaGetErrorString'); CDLL(RT).cudaMalloc")
    assert (places(report), set(report["unchecked"])) == ([], {"cudaGetErrorString", "cudaMalloc"})


@pytest.mark.parametrize("name", ["cupy", "numba.cuda", "cuda.pathfinder", "uuid"])
def test_what_a_framework_binds_is_not_counted(watched, name):
    theirs = f"from ctypes import *; lib = CDLL('libcudart.so.13'); lib.cudaMalloc.{WRONG}"
    text = f"exec({theirs!r}, held := {{'__name__': {name!r}}})\n"
    report = watched(text + "held['lib'].cudaFree.argtypes = [c_void_p]")
    assert (places(report), report["checked"], report["unchecked"]) == ([], {"cudaFree": 1}, {})


def test_a_library_counts_if_it_has_prototypes_or_uses_cuda(watched, tmp_path):
    def built(name, *flags, cuda):
        (source := tmp_path / f"{name}.c").write_text(f"int {name}(long n) {{ return n; }}")
        return f"CDLL({natives.build(source, *flags, cuda=cuda)!r}).{name}.argtypes = [c_int]\n"

    text = built("known", "-g", cuda=False) + built("unrelated", "-g0", cuda=False)
    text += "CDLL(None).strlen.argtypes = CDLL('libm.so.6').cos.argtypes = [c_double]\n"
    report = watched(text + built("unknown", "-g0", "-Wl,--no-as-needed", cuda=True))
    assert (places(report), report["unchecked"]) == ([("known", "main.py:2")], {"unknown": 1})


def test_a_library_that_was_closed_is_not_touched(watched, tmp_path):
    (source := tmp_path / "closed.c").write_text("void f(void) {} void g(void) {}")
    text = f"""
        import _ctypes; lib = CDLL({natives.build(source, cuda=False)!r}); lib.f.argtypes = []
        def never(): lib.g()
        _ctypes.dlclose(lib._handle)"""
    assert watched(text)["unchecked"] == {"f": 1}


def test_nothing_of_the_program_is_kept_alive_or_changed(watched):
    text = """
        import traceback, weakref
        class A:
            def __init__(self):
                self.lib = CDLL(RT)
                f = self.lib.cudaFree
                f.argtypes, f.restype, f.errcheck = [self], self.check, self.check
                assert vars(f) == {"__name__": "cudaFree"}
            check = from_param = lambda *_: 0
        a = A(); gone = weakref.ref(a), weakref.ref(a.lib); del a; gc.collect()
        assert [x() for x in gone] == [None, None]
        try: CDLL(RT).cudaFree.argtypes = 1
        except TypeError as error: assert len(traceback.extract_tb(error.__traceback__)) == 1
        assert CFUNCTYPE(c_int, c_int)(abs)(-1) == 1"""
    assert watched(text)["checked"] == {"cudaFree": 1}


def test_a_program_that_binds_nothing_does_not_load_the_auditor(watched):
    report = watched("")
    assert (report["findings"], report["checked"], report["unchecked"]) == ([], {}, {})
    assert "cublas_safe._tools.audit.auditor" not in report["modules"]
