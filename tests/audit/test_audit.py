"""What audit looks at, what it reports, and the correction that it prints."""

import ctypes
import json
from ctypes import CFUNCTYPE, POINTER, c_double, c_float, c_int, c_size_t, c_uint64, c_void_p

import natives
import numpy as np
import pytest
from support import run

import cublas_safe as cs

P = c_void_p
SGEMM = [P, *[c_int] * 5, P, P, c_int, P, c_int, P, P, c_int]
HEADER = "int f(float *x, size_t n, double a); void *g(void); long lambda(void);"


@pytest.fixture
def lib():
    return natives.load("audited", cuda=False)


@pytest.fixture
def header(tmp_path):
    (tmp_path / "lib.h").write_text(HEADER)
    return tmp_path / "lib.h"


def mended(lib, header=None, **names):
    """The report, after its correction has been seen to leave nothing to find."""
    report = cs.audit(lib, header)
    assert report.correction in str(report)
    exec(report.correction, {"lib": lib, **names})
    assert cs.audit(lib, header).findings == []
    return report


@pytest.mark.parametrize(
    ("argtypes", "argument", "words"),
    [
        ([P, c_size_t], None, "it takes 3 arguments, but argtypes lists 2"),
        ([P, c_int, c_double], "n", "a 32-bit integer, but C takes a 64-bit integer"),
        ([P, c_double, c_double], "n", "a 64-bit float, but C takes a 64-bit integer"),
        ([P, c_size_t, c_float], "a", "a 32-bit float, but C takes a 64-bit float"),
        ([c_float, c_size_t, c_double], "x", "but C takes a pointer"),
        ([P, c_size_t, POINTER(c_double)], "a", "POINTER(c_double), a pointer, but"),
    ],
)
def test_each_kind_of_mismatch_is_an_error(lib, header, argtypes, argument, words):
    lib.f.argtypes = argtypes
    (finding,) = mended(lib, header).errors
    assert (finding.rule, finding.routine, finding.argument) == ("wrong-prototype", "f", argument)
    assert words in finding.message


@pytest.mark.parametrize(
    "pointer", [P, c_uint64, POINTER(c_double), cs.DevicePtr(), np.ctypeslib.ndpointer()]
)
def test_types_that_travel_alike_are_no_finding(lib, header, pointer):
    lib.f.argtypes, lib.f.restype = [pointer, ctypes.c_longlong, c_double], ctypes.c_uint
    assert str(cs.audit(lib, header)) == "no findings; checked 1 function"


@pytest.mark.parametrize(
    "pointer", [POINTER(c_float), cs.DevicePtr("f4", ndim=0), np.ctypeslib.ndpointer("f4")]
)
def test_the_correction_keeps_what_was_right(lib, header, pointer):
    lib.f.argtypes = [pointer, c_int, c_double]
    mended(lib, header)
    assert repr(lib.f.argtypes[0]) == repr(pointer)
    assert getattr(lib.f.argtypes[0], "ndim", 0) == 0


@pytest.mark.parametrize(("restype", "errors"), [(c_int, 2), (None, 0), (P, 0)])
def test_a_wide_result_may_be_ignored_but_not_cut(lib, header, restype, errors):
    lib.g.restype = getattr(lib, "lambda").restype = restype
    assert [finding.argument for finding in mended(lib, header)] == ["return"] * errors


def test_a_restype_that_is_a_function_is_cut_too_but_not_replaced(lib, header):
    lib.g.restype = bool
    (finding,) = report = cs.audit(lib, header)
    assert (finding.severity, finding.argument) == ("error", "return")
    assert f"another type of result: {finding.hint}" in report.correction
    exec(report.correction, {"lib": lib})
    assert lib.g.restype is bool


def test_missing_argtypes_is_a_warning_only_where_an_int_will_not_do(lib, header):
    header.write_text("void f(float *x, int n, double a); void g(int n, char c);")
    assert lib.f and lib.g
    report = mended(lib, header)
    assert [(finding.routine, finding.severity) for finding in report] == [("f", "warning")]
    assert str(report).startswith("warning: [wrong-prototype] f:")
    assert "x or a" in report.findings[0].message


def test_only_touched_functions_count_and_nothing_changes(lib, header):
    lib.f.argtypes = argtypes = [c_int]
    before = dict(vars(lib))
    assert cs.audit(lib, header).checked == {"f": 1}
    assert vars(lib) == before
    assert lib.f.argtypes is argtypes


def test_an_audit_that_compared_nothing_says_so(lib):
    assert "NOTHING WAS COMPARED" in str(cs.audit(lib))
    lib.f.argtypes = []
    report = cs.audit(lib)
    assert report.unchecked == {"f": 1}
    assert "no header was given" in report.gaps[0]
    assert "NOTHING WAS COMPARED" in report.gaps[1]


@pytest.mark.parametrize(
    "obtain",
    [
        lambda lib: lib["g"],
        lambda lib: CFUNCTYPE(c_int)(("g", lib)),
        lambda lib: ctypes.cast(lib["g"], CFUNCTYPE(c_int)),
    ],
)
def test_functions_that_the_library_does_not_cache_are_found(lib, header, obtain):
    function = obtain(lib)
    report = cs.audit(lib, header)
    assert "function.restype = ctypes.c_void_p" in report.correction
    assert len(report.errors) == 1
    del function
    assert not cs.audit(lib, header).checked


def test_a_wrapped_library_is_audited_and_mended_through_its_stand_in(lib, header):
    wrapped = cs.wrap(lib, signatures={"f": {"x": cs.DevicePtr(), "n": c_int, "a": c_double}})
    assert mended(wrapped, header).expect("wrong-prototype", routine="f", argument="n")


def test_a_from_param_of_the_users_own_is_unchecked(lib, header):
    lib.f.argtypes = [type("Own", (), {"from_param": id}), c_size_t, c_double]
    assert "from_param of x" in cs.audit(lib, header).gaps[0]


def test_a_path_is_refused():
    with pytest.raises(TypeError, match="not a str"):
        cs.audit("libmine.so")


def test_cublas_needs_no_header():
    cublas = natives.cublas()
    cublas.cublasSgemm_v2.argtypes = [c_int, *SGEMM[1:]]
    cublas.cublasCreate_v2.argtypes = [POINTER(c_int)]
    assert [finding.argument for finding in mended(cublas).errors] == ["handle", "handle"]
    assert cublas.cublasSgemm_v2.argtypes == SGEMM


def test_the_legacy_symbol_with_the_v2_prototype_is_explained():
    cublas = natives.cublas()
    cublas.cublasSgemm.argtypes, cublas.cublasSgemm.errcheck = SGEMM, max
    (finding,) = mended(cublas)
    assert "the legacy cublasSgemm" in finding.message
    assert cublas.cublasSgemm is cublas.cublasSgemm_v2
    assert cublas.cublasSgemm.errcheck is max


def test_the_legacy_symbol_with_its_own_prototype_is_judged_by_that():
    cublas = natives.cublas()
    cublas.cublasSdot.argtypes = [c_int, P, c_int, P, c_int]
    assert [finding.argument for finding in mended(cublas)] == ["return"]


MODULE = """
from ctypes import *
_lib = CDLL({path!r})
TABLE = {{"g": _lib["g"]}}
CALLBACK = CFUNCTYPE(c_int)(lambda: 0)
class Api:
    f = staticmethod(CFUNCTYPE(c_int, c_int)(("f", _lib)))
    other = CDLL({path!r})
    getattr(other, "lambda")
"""


def command(folder, *words, status):
    return run("-m", "cublas_safe", "audit", *words, cwd=folder, status=status)


@pytest.mark.parametrize("target", ["package.binding", "package/binding.py"])
def test_the_command_mends_a_module_in_its_own_names(lib, header, tmp_path, target):
    (tmp_path / "package").mkdir()
    (tmp_path / "package" / "__init__.py").write_text("X = 1")
    source = "from . import X" + MODULE.format(path=lib._name)
    (module := tmp_path / "package" / "binding.py").write_text(source)
    text = command(tmp_path, target, "--header", header, "--json", "out.json", status=1).stdout
    report = json.loads((tmp_path / "out.json").read_text())
    assert (report["errors"], report["checked"]) == (3, {"f": 1, "g": 1, "lambda": 1})
    assert report["correction"] in text
    module.write_text(source + report["correction"])
    text = command(tmp_path, target, "--header", header, status=0).stdout
    assert text == "no findings; checked 3 functions\n"


def test_simulate_lets_a_cublas_binding_be_imported(tmp_path):
    source = "import ctypes\nblas = ctypes.CDLL('libcublas.so.13')\nend = blas.cublasDestroy_v2"
    (tmp_path / "mine.py").write_text(source)
    words = ("-m", "cublas_safe", "audit", "mine.py", "--simulate")
    text = run(*words, cwd=tmp_path, CUBLAS_SAFE_SIMULATE="0").stdout
    assert "blas.cublasDestroy_v2.argtypes = [ctypes.c_void_p]" in text


@pytest.mark.parametrize(
    ("source", "words", "message"),
    [
        ("\n1 / 0", ["mine"], "cannot import mine: ZeroDivisionError at mine.py:2"),
        ("raise SystemExit(0)", ["mine.py"], "cannot import mine.py: SystemExit"),
        ("", ["absent"], "No module named 'absent'"),
        ("", ["absent.py"], "there is no file 'absent.py'"),
        ("", ["mine", "--header", "absent.h"], "cannot read the header 'absent.h'"),
        ("x = 1", ["mine", "--json", "mine.py"], "would overwrite a Python file"),
        ("", ["mine", "--header", "mine.h", "--json", "./mine.h"], "would overwrite the header"),
        ("", ["libmine.so"], "audit takes the Python module"),
        ("from ctypes import *", ["mine"], "holds no ctypes function"),
    ],
)
def test_misuse_exits_with_2_and_names_the_cause(tmp_path, source, words, message):
    files = {"mine.py": source, "mine.h": "int f(void);", "libmine.so": ""}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert message in command(tmp_path, *words, status=2).stderr
    assert {name: (tmp_path / name).read_text() for name in files} == files


def test_require_calls_fails_an_audit_that_compared_nothing(tmp_path):
    source = "import ctypes\nf = ctypes.CDLL('libc.so.6').abs\nf.argtypes = [ctypes.c_int]"
    (tmp_path / "mine.py").write_text(source)
    (tmp_path / "mine.h").write_text("int abs(int x);")
    command(tmp_path, "mine", status=0)
    assert "NOTHING WAS COMPARED" in command(tmp_path, "mine", "--require-calls", status=1).stdout
    command(tmp_path, "mine", "--require-calls", "--header", "mine.h", status=0)
