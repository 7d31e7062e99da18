"""What audit learns from a binding's source, from cffi, and from debug information."""

import ctypes
import importlib
import re
import sys
from pathlib import Path

import natives
import pytest
from nvidia_headers import include_dirs
from support import run, totals

import cublas_safe as cs
from cublas_safe._tools.audit.audit import audit_namespace
from cublas_safe._tools.audit.header import Prototypes
from cublas_safe._tools.audit.old_symbols import SUCCESSORS
from cublas_safe._tools.audit.runtime_structures import SIZES
from cublas_safe._tools.audit.structures import structure_behind

LIBRARY = """#include <stddef.h>
typedef struct { int kind; void *base; long spare[9]; } info;
typedef struct { float x, y; } pair;
int describe(info *out) { return 0; }
info *make(void) { static info one; return &one; }
long add(void *base, size_t n, unsigned k) { return (long)base + n + k; }
int scale(float *x, float a) { return a; }
int length(size_t *n) { *n = 3; return 0; }
int sum(pair p, long n) { return p.x + p.y + n; }
int letter(int c) { return c; }
int other(int c) { return c; }
char initial(void) { return 'N'; }
void *nothing(void) { return 0; }
const char *no_text(void) { return 0; }
double half(void) { return 0.5; }
void rest(void) { }
int say(const char *format, ...) { return 0; }
int cuMemAlloc(unsigned *address, unsigned size) { return 0; }
int cuMemAlloc_v2(size_t *address, size_t size) { return 0; }
"""
SMALL = 'class Info(Structure): _fields_ = [("kind", c_int), ("base", c_void_p)]\n'
WHOLE = SMALL.replace("]", ', ("spare", c_char * 72)]')
NO_RESULT = "lib.letter.restype = None\n"


class Binding:
    """Its first line loads the library, so a test's own text starts at line 2."""

    def __init__(self, folder, from_header):
        self.folder, self.header = folder, folder / "mine.h" if from_header else None
        (folder / "mine.h").write_text(re.sub(r"\) \{.*", ");", LIBRARY))
        (folder / "mine.c").write_text(LIBRARY)
        self.path = natives.build(folder / "mine.c", "-g0" if from_header else "-g", cuda=False)
        self.head = f"from ctypes import *; lib = CDLL({self.path!r})\n"

    def forget(self):
        for name in [x for x in sys.modules if x.partition(".")[0] == "bound"]:
            del sys.modules[name]
        importlib.invalidate_caches()

    def audit(self, text=None):
        if text is not None:
            (self.folder / "bound.py").write_text(self.head + text + "\n")
        self.forget()
        self.module = importlib.import_module("bound")
        return audit_namespace(vars(self.module), Prototypes(self.header, (), ()))


@pytest.fixture(params=["header", "debug information"])
def binding(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield (made := Binding(tmp_path, request.param == "header"))
    made.forget()


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("\nlib.scale.argtypes = [c_int, c_float]", 3, "x is declared c_int"),
        ("lib.make.argtypes = []\nlib.make.restype = c_uint", 3, "C returns a pointer"),
        ("for x in ['scale']:\n getattr(lib, x).argtypes = []", 2, "argtypes lists 0"),
        (
            "lib.scale.argtypes = [c_void_p, c_float]\ndef f(x): lib.scale(x)",
            3,
            "it takes 2 arguments, but the call has 1",
        ),
        ("lib.say.argtypes = [c_char_p]\ndef f(): lib.say()", 3, "at least 1 argument"),
        ("def f(x): lib.describe(int(x))", 2, "the address given as out is cut"),
        ("def f(x): lib.describe(x[0].ctypes.data + 8)", 2, "is cut to 32 bits"),
        ("def f(x):\n g, p = 1, 2\n h = lib.describe\n q = x.data_ptr()\n h(q)", 6, "is cut"),
        ("lib.make.restype = c_void_p\ndef f(): lib.describe(lib.make())", 3, "is cut"),
        (
            "class A:\n def __init__(self, x): self.lib, self.n = lib, 1; self.p = x.data.ptr\n"
            " def f(self): self.lib.describe(self.p)\nONE = A.__new__(A); ONE.lib = lib",
            4,
            "is cut",
        ),
        ("def f(): return lib.make()", 2, "restype is the default c_int"),
        ("def f(x): lib.scale(c_void_p(x), c_double(1))", 2, "a is given c_double"),
        ("def f(x): lib.scale(c_void_p(x), 1.5)", 2, "refuses a Python float"),
        ("def f(x): lib.scale(c_void_p(x), 1)", 2, "passes an int for a float"),
        (
            "lib.length.argtypes = [c_void_p]\ndef f():\n n = c_int()\n lib.length(byref(n))",
            5,
            "64",
        ),
        (SMALL + "lib.describe.argtypes = [POINTER(Info)]", 3, "16 bytes, but C's info has 88"),
        (
            SMALL + "lib.describe.argtypes = [POINTER(Info)]\ndef f(): lib.describe(byref(Info()))",
            3,
            "16 bytes",
        ),
        (
            SMALL + "lib.describe.argtypes = [c_void_p]\ndef f(): lib.describe(byref(Info()))",
            4,
            "16 bytes",
        ),
        (
            WHOLE.replace("c_void_p", "c_int").replace("72", "80")
            + "lib.describe.argtypes = [POINTER(Info)]",
            3,
            "base lies at byte 4, but C has it at byte 8",
        ),
        ("lib.cuMemAlloc.argtypes = [c_void_p, c_size_t]", 2, "the driver's old cuMemAlloc"),
        ("def f(x):\n n, (p, q) = 1, (x.data_ptr(), 2)\n lib.describe(p)", 4, "is cut"),
        ("def f(x):\n for p in [x.data_ptr(), id(x)]: lib.describe(p)", 3, "is cut"),
        ("def f(x): lib.describe(x.data_ptr() if x else None)", 2, "is cut"),
        ("def f(x): lib.describe(x.__cuda_array_interface__['data'][0])", 2, "is cut"),
        ("def f(x):\n d = x.__array_interface__\n p, _ = d['data']\n lib.describe(p)", 5, "is cut"),
        ("def new(n):\n p = c_void_p()\n return p.value\ndef f(): lib.describe(new(4))", 5, "cut"),
        ("def two(x): return 1, id(x)\ndef f(x):\n _, p = two(x)\n lib.describe(p)", 5, "is cut"),
        ("class A:\n def p(self): return id(self)\n def f(self): lib.describe(self.p())", 4, "cut"),
        ("p = 0\ndef g(x): global p; p = x\ndef f(): lib.describe(int(p))", 4, "is cut"),
        ("def f(): lib.describe(int(0x80000000))", 2, "is cut"),
        ("def setup(x): x.restype = None\ndef f(x): lib.describe(int(x))", 3, "is cut"),
        (NO_RESULT + "def f(): assert lib.letter(1) == 0", 2, "restype is None"),
        (NO_RESULT + "def f(check):\n status = lib.letter(1)\n check(status)", 2, "is None"),
        (NO_RESULT + "def f():\n if status := lib.letter(1): return status", 2, "is None"),
    ],
)
def test_a_mistake_is_one_error_at_its_line(binding, text, line, words):
    (finding,) = binding.audit(text).findings
    assert (finding.severity, finding.location) == ("error", f"bound.py:{line}")
    assert words in finding.message


@pytest.mark.parametrize(
    "text",
    [
        "lib.scale.argtypes = [c_void_p, c_float]\ndef f(x): lib.scale(int(x), 1.5)",
        "lib.scale.argtypes = [c_void_p, c_float]\ndef f(x): lib.scale(*x)",
        NO_RESULT + "def f(): lib.letter(1); _ = lib.letter(2); return lib.letter(3)",
        NO_RESULT + "def f(): x = lib.letter(1)\ndef g(x): print(x)",
        NO_RESULT + "lib.letter.errcheck = lambda *_: 0\ndef f(): assert lib.letter(1) == 0",
        "lib.rest.restype = None\ndef f(): assert lib.rest() is None",
        "def f(x): lib.say(b'%d %d', 1, int(x))",
        "def f(x): lib.scale(None, c_float(x)); lib.make(); lib.letter(int(x))",
        "def f(lib): lib.scale(1)\ndef g(): lib.letter(1)",
        "def f(x, int): lib.scale(int(x), c_float(1))",
        "def f(x):\n p = int(x)\n p = c_void_p(p)\n lib.scale(p, c_float(1))",
        "f = lib.letter\nf(1)\nf = lib.make\nf.restype = c_void_p\nf()",
        "def f(x):\n lib.scale.argtypes = [c_void_p, c_float]\n lib.scale(int(x), 1.5)",
        "def f():\n lib.make.restype = c_void_p\n return lib.make()",
        "def f():\n n = c_size_t()\n lib.length(byref(n))",
        "class A:\n a = None\n def __init__(self): self.a = 0\n def f(self, x):\n"
        "  lib.scale(c_void_p(x), self.a)",
        "f = CFUNCTYPE(c_int, POINTER(c_size_t))(('length', lib), ((2, 'n'),))\nf()",
        WHOLE + "lib.describe.argtypes = [POINTER(Info)]",
        WHOLE.replace("72", "900") + "def f(): lib.describe(byref(Info()))",
        SMALL + "lib.describe.argtypes = [POINTER(Info)]; lib.make.restype = POINTER(Info)",
        "class Info(Structure): pass\nlib.describe.argtypes = [POINTER(Info)]",
        "def f(): lib.describe(int(0)); lib.describe(int()); lib.describe(int(-1))",
        "NULL = 0\ndef f():\n p = 0\n lib.scale(int(p), c_float()); lib.describe(int(NULL))",
        "def f(x):\n n, p = id(x), c_void_p(x)\n lib.describe(p)",
        "def f(x):\n *_, p = 1, id(x), c_void_p(x)\n lib.scale(p, c_float())",
        "def f(x):\n d = {0: id(x)}\n d[0] = c_void_p(d[0])\n lib.scale(d[0], c_float())",
        "def f(x): lib.describe(c_void_p(x.__cuda_array_interface__['data'][0]))",
        "def f(x): lib.scale(x.record['data'][0], c_float())",
        "def f(): lib.scale(create_string_buffer(4).value, c_float())",
        "def new(x): return c_void_p(id(x))\ndef f(x): lib.describe(new(x))",
        "def new(x): return int(x)\ndef f(): lib.scale(new(0), c_float())",
        "def new(x): return new(x)\ndef f(x): lib.scale(new(x), c_float())",
        "def wrapping(g): return lambda x: c_void_p(g(x))\n@wrapping\ndef new(x): return id(x)\n"
        "def f(x): lib.scale(new(x), c_float())",
        "def f(x):\n setattr(lib.describe, 'argtypes', [c_void_p])\n lib.describe(int(x))",
        "def f():\n setattr(lib.make, 'restype', c_void_p)\n return lib.make()",
        "lib.cuMemAlloc = lib.cuMemAlloc_v2\nlib.cuMemAlloc.argtypes = [c_void_p, c_size_t]",
    ],
)
def test_right_code_has_no_finding(binding, text):
    report = binding.audit(text)
    assert (report.findings, bool(report.checked)) == ([], True), str(report)


@pytest.mark.parametrize(
    "text",
    [
        "def f(): lib.letter(1, 2)",
        "def f(old): return lib.letter() if old else lib.letter(1)",
        "def f(x): lib.describe(x)",
        "lib.cuMemAlloc_v2.argtypes = [c_void_p, c_size_t]\n"
        "def f(p, old): return lib.cuMemAlloc(p, 4) if old else lib.cuMemAlloc_v2(p, 4)",
        "def f(x): lib.add(None, len(x), 1)",
        "def setup(name, x): getattr(lib, name).argtypes = x\ndef f(x): lib.describe(int(x))",
        "def setup(g, x): setattr(g, 'argtypes', x)\ndef f(x): lib.describe(int(x))",
        "g = lib.describe\ndef setup(g, x): g.argtypes = x\ndef f(x): g(int(x))",
        "def setup(name, x): getattr(lib, name).restype = x\ndef f(): return lib.make()",
    ],
)
def test_what_may_well_work_is_a_warning(binding, text):
    assert [finding.severity for finding in binding.audit(text)] == ["warning"]


def test_a_binding_that_wraps_its_arguments_gets_one_line(binding):
    text = "lib.length.restype = c_int\ndef f(x, a): lib.scale(x.p, c_float(a)); lib.describe(x.p)"
    report = binding.audit(text)
    (gap,) = report.gaps
    assert (report.findings, report.correction) == ([], "")
    assert "3 functions with no argtypes" in gap


@pytest.mark.parametrize(
    ("argument", "ending"),
    [
        ("c_void_p(x)", "as all that were seen do: scale and describe"),
        ("x", "which could not be confirmed for describe"),
    ],
)
def test_an_unknown_argument_is_not_called_wrapped(binding, argument, ending):
    report = binding.audit(f"def f(x): lib.scale(None, c_float(x)); lib.describe({argument})")
    (gap,) = report.gaps
    assert (report.findings, gap.partition("each argument, ")[2]) == ([], ending)


DECLARED = """lib.letter.argtypes = lib.other.argtypes = [c_int]
lib.scale.argtypes = [c_void_p, c_float]
"""


@pytest.mark.parametrize(
    ("text", "reached"),
    [
        ("def f(x): (lib.letter if x else lib.other)(ARGS)", 2),
        ("def f(x):\n g = None\n if x: g = lib.letter\n else: g = lib.other\n g(ARGS)", 2),
        ("def f(x):\n for g in lib.letter, lib.other: g(ARGS)", 2),
        ("def f(x): {'a': lib.letter, 'b': lib.other}[x](ARGS)", 2),
        ("ALL = {'a': lib.letter, 'b': lib.other}\ndef f(x): ALL[x](ARGS)", 2),
        (
            "ALL = {x: getattr(lib, x) for x in ['letter', 'scale']}\ndef f(): ALL['letter'](ARGS)",
            1,
        ),
        (
            "class A:\n def __init__(self): self.all = {}; self.all['a'] = lib.letter\n"
            " def f(self): self.all['a'](ARGS)\nONE = A()",
            1,
        ),
        ("def get(): return lib\ndef f(): get().letter(ARGS)", 1),
        ("def check(name, g, *rest): assert not g(*rest)\ndef f(): check('', lib.letter, ARGS)", 1),
        ("class A:\n def check(self, g, *a): g(*a)\n def f(self): self.check(lib.letter, ARGS)", 1),
    ],
)
def test_an_indirect_call_is_counted(binding, text, reached):
    right = binding.audit(DECLARED + text.replace("ARGS", "1"))
    assert (right.findings, right.gaps) == ([], [])
    wrong = binding.audit(DECLARED + text.replace("ARGS", ""))
    assert [x.routine for x in wrong.errors] == ["letter", "other"][:reached]
    assert {x.message for x in wrong} == {"it takes 1 argument, but the call has 0"}


@pytest.mark.parametrize(
    "text",
    [
        "def f(x): g = lib.letter; g(1); g = lib.scale; g(None, 1)",
        "def f(x): (print if x else lib.letter)()",
        "def f(x): (lib.other if x else lib.letter)(*x)",
        "CACHE = {}; CACHE['letter'] = lib.letter\ndef f(x): CACHE[x](None, 1)",
        "ALL = {'letter': lib.letter}\ndef f(x): ALL[x] = x; ALL[x](None, 1)",
        "def check(g, *a): g(1, *a)\ndef f(): check(lib.letter)",
        "def check(g, *a): a = (1, *a); g(*a)\ndef f(): check(lib.letter)",
    ],
)
def test_an_indirect_call_that_cannot_be_judged_is_a_gap(binding, text):
    report = binding.audit(DECLARED + text)
    line = 4 + text.count("\n")
    assert (report.findings, "letter" in report.unchecked) == ([], True)
    assert f"the call at bound.py:{line} may reach it, but was not compared" in report.gaps[0]


@pytest.mark.parametrize(
    "text",
    [
        "def declare(g, *a): g.argtypes = a\ndef init(): declare(lib.letter, c_int)\ninit()",
        "def init():\n for g in lib.letter, lib.other: g.argtypes = [c_int]\ninit()",
        "ALL = {'a': lib.letter, 'b': lib.scale}\ndef f(x): return ALL[x].argtypes",
        "def f(x): (lib.letter if x else lib.other)(c_int(1) if x else 1)",
    ],
)
def test_handling_a_function_is_no_gap(binding, text):
    report = binding.audit(DECLARED + text)
    assert (report.findings, report.gaps) == ([], [])


def test_a_function_that_is_only_handed_on_is_unchecked(binding):
    report = binding.audit("def f(check, x): lib.letter(1); check(lib.describe, int(x), lib._name)")
    assert (report.findings, report.checked) == ([], {"letter": 1})
    assert report.gaps == ["describe: it is named by code that has not run, but no call was seen"]
    assert report.unchecked == {"describe": 1}


def test_calls_are_found_without_touching_the_library(binding):
    binding.audit("def f(x): lib.describe(int(x)); lib.absent()")
    report = cs.audit(binding.module.lib, binding.header)
    assert [x.location for x in report.errors] == ["bound.py:2"]
    assert "at bound.py:2" in str(report)
    assert report.gaps == ["absent: the library that was loaded does not export it"]
    assert "describe" not in vars(binding.module.lib)


@pytest.mark.parametrize(
    "text",
    [
        "lib.add.restype = c_long\ndef f(n=2): return lib.add(int('1'), n, c_int(4))",
        "lib.add.restype = c_long\ndef f(n=c_int(2)): return lib.add(int('1'), n, c_uint(4))",
        "lib.add.argtypes = [c_int] * 3\ndef f(): return lib.add(c_int(1), c_int(2), c_int(4))",
        "lib.add.argtypes = [c_uint64]\ndef f(): return lib.add(c_uint64(1), c_long(2), 4)",
        "lib.letter.argtypes = [c_char]\ndef f(): return lib.letter(b'\\7')",
        "class P(Structure): _fields_ = [('a', c_float * 2)]\n"
        "def f(n=[4]): return lib.sum(P((1, 2)), int(n[0]))",
        "class B:\n def __init__(self, x): self._as_parameter_ = x\n"
        "def f(): return lib.add(B(B(c_uint64(1))), len('ab'), B(c_uint(4)))",
        "class B: _as_parameter_ = c_int(2)\nlib.add.argtypes = [c_int] * 3\n"
        "def f(): return lib.add(1, B(), 4)",
        "def f(n=None): return lib.add(int('3'), n, 4)",
        "def f(): return lib.add(int('7'), 0, None)",
        "def f(p=c_char_p()): return lib.add(int('3'), p, 4)",
        "lib.add.argtypes = [c_int] * 3\ndef check(g, *a): return g(*a)\n"
        "def f(): return lib.add(0, 1, 0) + check(lib.add, 0, c_int(2), 4)",
    ],
)
def test_the_correction_leaves_a_working_binding_working(binding, text):
    report = binding.audit(text)
    assert (binding.module.f(), "argtypes" in report.correction) == (7, True)
    assert binding.audit(f"{text}\n{report.correction}").findings == []
    assert binding.module.f() == 7


@pytest.mark.parametrize(
    ("result", "value"),
    [("chr(lib.initial())", "N"), ("lib.nothing()", 0), ("lib.no_text()", 0)],
)
def test_a_corrected_restype_gives_what_callers_got(binding, result, value):
    text = f"def f(): return {result}"
    report = binding.audit(text)
    assert (binding.module.f(), len(report.errors)) == (value, 1)
    assert binding.audit(f"{text}\n{report.correction}").findings == []
    assert binding.module.f() == value


def test_a_result_that_never_arrived_is_corrected(binding):
    text = "def f(): return lib.half()"
    assert binding.audit(f"{text}\n{binding.audit(text).correction}").findings == []
    assert binding.module.f() == 0.5


@pytest.mark.parametrize(
    "text",
    [
        "lib.letter.restype = c_void_p\ndef f(): return lib.letter(0) is None",
        "lib.letter.restype = c_char\ndef f(): return lib.letter(65) == b'A'",
        "lib.rest.restype = c_long\ndef f(): return lib.rest() is not None",
        "lib.letter.restype = c_void_p; lib.letter.errcheck = lambda x, *_: x is None or 1 / 0\n"
        "def f(): lib.letter(0); return True",
        "def f(): return lib.describe(c_int(0)) == 0",
    ],
)
def test_a_line_that_would_change_what_callers_do_is_a_comment(binding, text):
    (finding,) = report = binding.audit(text)
    assert re.search(f"^# once its callers .*: {re.escape(finding.hint)}", report.correction, re.M)
    binding.audit(f"{text}\n{report.correction}")
    assert binding.module.f() is True


def test_a_correction_that_needs_other_callers_is_a_comment(binding):
    text = "lib.length.argtypes = [POINTER(c_int)]\ndef f(): return lib.length(byref(c_int()))"
    (finding,) = report = binding.audit(text)
    assert f"# once its callers are changed to match: {finding.hint}" in report.correction


CFFI = '''import cffi
ffi = cffi.FFI()
ffi.cdef("""
    typedef struct { int kind; void *base; long spare[%s]; } info;
    int describe(info *out);
    %s add(void *base, size_t n, unsigned k);
    int scale(float *x, %s a);
    int say(const char *, ...);
""")
lib = ffi.dlopen(lib._name)
def f(x): lib.scale(x, 1.5)%s'''


def test_cffi_declarations_and_calls_are_compared(binding):
    assert str(binding.audit(CFFI % (9, "long", "float", ""))).endswith(
        "no findings; checked 4 functions"
    )
    report = binding.audit(CFFI % (1, "int", "double", "; lib.say()"))
    assert {x.routine: x.location for x in report.errors} == {
        "describe": "bound.py:6",
        "add": "bound.py:7",
        "scale": "bound.py:8",
        "say": "bound.py:12",
    }
    assert report.correction == ""
    assert cs.audit(binding.module.lib, binding.header).findings == report.findings
    finding = report.expect("wrong-prototype", routine="scale")
    assert finding.message == "a is declared a 64-bit float, but C takes a 32-bit float"
    assert finding.hint == "in the cdef, declare it as int scale(void *x, float a);"


def test_a_cdef_that_two_libraries_share_has_each_finding_once(binding):
    text = "import cffi; ffi = cffi.FFI(); ffi.cdef('int scale(float *, double);')\n"
    report = binding.audit(text + "a, b = ffi.dlopen(lib._name), ffi.dlopen(lib._name)")
    assert [x.location for x in report] == ["bound.py:2"]


def test_a_folder_with_no_init_is_compared_if_it_is_imported_and_else_a_gap(binding):
    wrong = binding.head + "lib.letter.argtypes = []"
    files = {"used/a.py": wrong, "scripts/b.py": wrong, "data/c.txt": "", "tests/d.py": wrong}
    for name, text in {**files, "__init__.py": "from .used import a"}.items():
        Path("bound", name).parent.mkdir(parents=True, exist_ok=True)
        Path("bound", name).write_text(text)
    report = binding.audit()
    assert [x.location for x in report] == ["bound/used/a.py:2"]
    assert report.gaps == [
        "bound.scripts has no __init__.py and nothing imports it, so it was not compared"
    ]


def test_the_working_directory_may_be_the_package(binding):
    Path("bound").mkdir()
    Path("bound/__init__.py").write_text(binding.head + "lib.letter.argtypes = []")
    header = [f"--header={binding.header}"] * bool(binding.header)
    done = run("-m", "cublas_safe", "audit", ".", *header, cwd="bound", status=1)
    assert totals(done.stdout) == (1, 0, 1)


def test_a_module_that_skips_itself_cannot_be_imported(tmp_path):
    (tmp_path / "bound").mkdir()
    (tmp_path / "bound/__init__.py").write_text("")
    (tmp_path / "bound/testing.py").write_text("import pytest; pytest.importorskip('absent')")
    whole, alone = (
        run("-m", "cublas_safe", "audit", name, cwd=tmp_path, status=2)
        for name in ("bound", "bound.testing")
    )
    assert "gap: bound.testing cannot be imported" in whole.stdout
    assert alone.stderr.startswith("cublas-safe: cannot import bound.testing: Skipped")


@pytest.mark.parametrize(("name", "status"), [("libcudart.so", 1), ("libcudart.so.12", 0)])
def test_the_simulated_runtime_is_cuda_13_unless_its_name_says_otherwise(tmp_path, name, status):
    text = f"from ctypes import *; lib = CDLL({name!r})\n{SMALL.replace('c_int', 'c_int * 4')}"
    text += "lib.cudaPointerGetAttributes.argtypes = [POINTER(Info), c_void_p]"
    (tmp_path / "bound.py").write_text(text)
    done = run("-m", "cublas_safe", "audit", "--simulate", "bound", cwd=tmp_path, status=status)
    assert "checked 1 function" in done.stdout and "not checked:" not in done.stdout
    assert ("has 24 bytes, but C's cudaPointerAttributes has 88" in done.stdout) == bool(status)


def test_a_cdef_that_has_not_run_is_a_gap_beside_another_modules_library(binding):
    Path("bound").mkdir()
    Path("bound/__init__.py").write_text("")
    Path("bound/base.py").write_text(binding.head + "lib.letter.argtypes = [c_int]")
    lazy = f"""import cffi; from . import base
def load(): global own; ffi = cffi.FFI(); ffi.cdef("int letter(int);"); own = ffi.dlopen(PATH)
PATH = {binding.path!r}
"""
    Path("bound/lazy.py").write_text(lazy)
    assert binding.audit().gaps == [
        "the declarations at bound/lazy.py:2 have not run, so they were not compared"
    ]
    Path("bound/lazy.py").write_text(lazy + "load()")
    assert binding.audit().gaps == []


def test_a_package_is_audited_whole_and_each_finding_comes_once(binding):
    files = {
        "__init__.py": "from .base import lib",
        "base.py": binding.head,
        "deep/__init__.py": "",
        "deep/level.py": "from ..base import c_int, lib as own\nown.letter.argtypes = [c_int] * 2",
        "user.py": "from . import base\ndef f(x): base.lib.describe(int(x))",
        "optional.py": "import absent_module",
        "lazy.py": "def load(library): library.scale.argtypes = []",
        "__main__.py": "raise SystemExit",
        "libown.so": "",
    }
    for name, text in files.items():
        Path("bound", name).parent.mkdir(exist_ok=True)
        Path("bound", name).write_text(text)
    report = binding.audit()
    assert sorted(x.location for x in report) == ["bound/deep/level.py:2", "bound/user.py:2"]
    optional, lazy = report.gaps
    assert "bound.optional cannot be imported" in optional
    assert "bound/lazy.py:1 have not run" in lazy
    for file, text in re.findall(r"# In (.*):\n((?:(?!# In).*\n)*)", report.correction):
        Path(file).write_text(f"{Path(file).read_text()}\n{text}")
    assert binding.audit().findings == []


def test_the_correction_calls_a_size_c_size_t(binding):
    report = binding.audit("lib.add.argtypes = [c_void_p]")
    assert "[ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]" in report.correction


@pytest.mark.parametrize(("version", "errors"), [(12, 0), (13, 1)])
def test_the_runtimes_name_gives_the_size_of_its_structures(tmp_path, version, errors):
    (source := tmp_path / "runtime.c").write_text("void cudaPointerGetAttributes(void) {}")
    lib = natives.load(source, name=f"libcudart-own.so.{version}", cuda=False)
    old = type("Old", (ctypes.Structure,), {"_fields_": [("words", ctypes.c_void_p * 3)]})
    lib.cudaPointerGetAttributes.argtypes = [ctypes.POINTER(old), ctypes.c_void_p]
    report = cs.audit(lib)
    assert (len(report.errors), report.gaps) == (errors, [])


def test_nvidias_header_has_those_sizes(tmp_path):
    (header := tmp_path / "runtime.c").write_text("#include <cuda_runtime_api.h>")
    prototypes = Prototypes(header, include_dirs(), ())
    version = 12 if "cudaGetDeviceProperties_v2" in prototypes.names() else 13
    for (name, major), (_, size) in SIZES.items():
        if major == version:
            assert ctypes.sizeof(structure_behind(prototypes.find(name).parameters[0].type)) == size


def test_nvidias_header_renames_each_old_symbol():
    text = next(x / "cuda.h" for x in include_dirs() if (x / "cuda.h").exists()).read_text()
    for name, successor in SUCCESSORS.items():
        renamed = re.search(rf"#define {name}\s+(?:\w+\()?({name}_v\d)", text)[1]
        assert renamed == successor or name == "cuCtxCreate"  # its later forms take more arguments
