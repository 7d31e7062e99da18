"""Ordinary headers are read as they are, and what cannot be read is never a finding."""

import ctypes
import os
import re
from ctypes import c_bool, c_char, c_double, c_float, c_int, c_int64, c_size_t, c_void_p

import natives
import pytest
from nvidia_headers import include_dirs

import cublas_safe as cs
from cublas_safe._contracts.abi import cuComplex, cuDoubleComplex, interchangeable
from cublas_safe._contracts.table import ROUTINES
from cublas_safe._signatures.description import from_table
from cublas_safe._tools.audit import preprocess
from cublas_safe._tools.audit.header import Prototypes

P, USUAL = c_void_p, "int f(float *x, size_t n);"

# Each of these declares f(pointer, 64-bit integer), and returns an int or nothing.
SPELLINGS = [
    f"#ifndef H\n#define H\n#include <stddef.h>\n{USUAL}\n#endif",
    f'#pragma once\n#ifdef __cplusplus\nextern "C" {{\n#endif\n{USUAL}\n',
    f'extern "C" {{ {USUAL} }}',
    f'extern "C" {USUAL}',
    "".join(f"#include <{x}.h>\n" for x in ("stdio", "stdlib", "complex", "math")) + USUAL,
    "#include <stdint.h>\ntypedef int64_t index_t; typedef index_t n_t; int f(char **, n_t);",
    "#include <cstdint>\n#include <vector>\nint f(float &x, std::int64_t n = (1 << 3)) noexcept;",
    "#include <cuda_runtime.h>\n#include <cublas_v2.h>\ncudaError_t f(cublasHandle_t h, size_t);",
    '#define API __attribute__((visibility("default")))\nAPI int f(float *__restrict__ x, long n);',
    "__declspec(dllexport) int __cdecl f(const float *restrict const x, unsigned __int64 n);",
    "BEGIN_DECLS MY_API int MY_CALL f(IN float *RESTRICT x, _In_ size_t n) NOTHROW; END_DECLS",
    "int f(mystery_t *x, long long int n) __attribute__((nonnull(1), warn_unused_result));",
    "typedef struct context *context; int f(context context, long unsigned n);",
    "typedef enum { A = 1 << 2, B = sizeof(x) } status; status f(struct opaque *, size_t n);",
    "int f(void (*callback)(int, mystery_t), size_t n);",
    "typedef void (CALL *callback_t)(int); int f(callback_t callback, size_t n);",
    "int f(float x[static SIZE][4], size_t n);",
    "typedef float row[4]; int f(row x, size_t n);",
    "typedef int function(float *, size_t); function f;",
    f"static inline int g(int x) {{ if (x) {{ return '}}'; }} return ({{ 1; }}); }}\n{USUAL}",
    "template <class T> T twice(T x) { return x; }\nclass A : B { public: A() {} };\n"
    f'namespace n {{ int f(int); extern "C" {{ {USUAL} }} }} void f(double);',
    'using index = long; extern "C" int f(float *x, index n);',
    "__global__ void __launch_bounds__(256) f(float *x, size_t n) { x[threadIdx.x] = n; }",
    "[[nodiscard]] __host__ __device__ int f(float *x, size_t n);",
    f"int broken(int a, ;\nint g(]);\n}}\n{USUAL}",
    '#include <complex>\nextern "C" int f(std::complex<float> *x, long n);',
    'extern "C" int f(const std::vector<std::pair<int, float>> &x, long n);',
    'namespace a { using n_t = long; } extern "C" int f(a::thing *x, a::n_t n);',
    f'#ifdef __cplusplus\nextern "C" {USUAL}\n#endif',
    f'#if defined(__CUDACC__)\nextern "C" {USUAL}\n#endif',
    f"#ifdef __CUDACC__\n#define HD __host__ __device__\n#else\n#define HD\n#endif\nHD {USUAL}",
    "struct C { C(int); int a, b; };\nC::C(int x) : a{x}, b{x} { }\nint C::f(int) { return 0; }\n"
    'extern "C" int f(C *x, long n);',
    'extern "C" auto f(float *x, long n) noexcept -> int;',
    'int other(float *x, size_t n) __asm__("" "f");',
    "int f(float *template, size_t new);",
    "typedef long bool; int f(float class[], bool this);",
    "int f(float *x, std::vector<int> n); int f(c10::complex<float> *x, ::std::size_t n);",
    "struct V { HD V(); HD V operator*(float) const; mutable long n = 1; }; int f(V *x, V n);",
    "int f(); int f(float *x, // the data\n size_t n /* élément */);",
]


@pytest.fixture
def audit(tmp_path):
    def audit(text, argtypes=(P, c_size_t), restype=c_int, name="lib.h", **options):
        (header := tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        lib = natives.load("audited", cuda=False)
        lib.f.argtypes, lib.f.restype = argtypes, restype
        report = cs.audit(lib, header, **options)
        if report.findings:
            exec(report.correction, {"lib": lib})
            assert cs.audit(lib, header, **options).findings == [], report.correction
        return report

    return audit


def assert_clean(report):
    assert (report.findings, report.gaps, report.checked) == ([], [], {"f": 1}), str(report)


def structure(*members):
    fields = [(f"m{index}", member) for index, member in enumerate(members)]
    return type("Mine", (ctypes.Structure,), {"_fields_": fields})


@pytest.mark.parametrize("text", SPELLINGS)
def test_a_right_binding_is_clean_and_a_wrong_one_is_found(audit, text):
    assert_clean(audit(text))
    assert len(audit(text, [c_int, c_float]).errors) == 2


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("#include <stdbool.h>\nvoid f(bool x);", [c_bool], [c_float]),
        ("void f(signed char x);", [c_char], [P]),
        ("enum mode { A }; void f(enum mode x);", [ctypes.c_uint], [c_int64]),
        ("#include <complex.h>\nvoid f(double complex z);", [cuDoubleComplex], [cuComplex]),
        ("void f(cuComplex z);", [structure(c_float * 2)], [structure(c_int, c_int)]),
        ("typedef struct s s; struct s { s *next; int n; }; void f(s);", [structure(P, P)], [P]),
        ("typedef struct { void *p; } handle; void f(handle h);", [P], [c_double]),
        ("struct a { int n[2]; }; struct lib { struct a in; }; void f(lib);", [c_int64], [c_int]),
        ("typedef union { double d; long n; } u; void f(u x);", [c_int64], [c_double]),
        ("void f(const char *format, ...);", [P, c_int, c_double], []),
        ("void f(void);", [], [c_int]),
        ("void f(void **handle);", [ctypes.POINTER(P)], [ctypes.POINTER(c_int)]),
    ],
)
def test_types_are_told_apart_as_the_calling_convention_does(audit, text, right, wrong):
    assert_clean(audit(text, right))
    assert len(audit(text, wrong).errors) == 1


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("int f(float *x, mystery_t n);", "n has the type mystery_t"),
        ("mystery_t f(float *x, size_t n);", "its result has the type mystery_t"),
        ("int f(float *x, std::vector<int> n);", "could not be read"),
        ("int f(float *x, unsigned WORD n);", "could not be read"),
        ("int f(float *x, INDEX(wide) n);", "could not be read"),
        ("struct t { long X ALIGN(16); }; int f(float *x, t n);", "type t"),
        ("struct t { long x; long; }; int f(float *x, t n);", "type t"),
        ("struct t { long x; ~ t(); }; int f(float *x, t n);", "type t"),
        ("int f();", "says nothing of its parameters"),
        ("int g(void);", "not declared in"),
        ("int f(int); int f(double);", "disagree"),
        ("typedef int t __attribute__((mode(DI))); int f(float *x, t n);", "type t"),
        ("typedef enum { BIG = 1UL << 40 } t; int f(float *x, t n);", "type t"),
        ("enum class t : long { A }; int f(float *x, enum t n);", "type t"),
        ("#pragma pack(1)\nstruct t { char a; int b; short c; }; int f(char *, struct t);", "t,"),
        ("struct t { long a : 3; }; int f(float *x, struct t n);", "type t"),
        ("namespace a { typedef int t; } typedef long t; int f(float *x, t n);", "type t"),
    ],
)
def test_what_cannot_be_decided_is_unchecked_with_its_reason(audit, text, reason):
    report = audit(text)
    assert (report.findings, report.unchecked) == ([], {"f": 1})
    assert reason in report.gaps[0]


def test_the_known_arguments_beside_an_unknown_one_are_still_compared(audit):
    assert audit("int f(float *x, mystery_t n);", [c_int, c_int]).errors[0].argument == "x"


@pytest.mark.parametrize(
    "encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be", "latin-1"]
)
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_encodings_and_line_ends(audit, encoding, end):
    text = f"#define API \\\n extern\n// é\nAPI {USUAL}".replace("\n", end)
    assert_clean(audit(text.encode(encoding)))


@pytest.mark.parametrize("name", ["my lib.h", "-E", "@a", "a;$(b)'\".hpp", "é\n.cuh"])
def test_odd_file_names(audit, name):
    assert_clean(audit(USUAL, name=name))


def test_includes_are_found_beside_the_header_and_in_include_dirs(audit, tmp_path):
    (tmp_path / "far").mkdir()
    (tmp_path / "far" / "far.h").write_text("#if WIDE\ntypedef long n_t;\n#endif")
    (tmp_path / "near.h").write_text("#include <far.h>")
    text = '#include "near.h"\nint f(float *, n_t);'
    assert_clean(audit(text, include_dirs=[tmp_path / "far"], defines=["WIDE=1"]))


@pytest.mark.parametrize(
    ("line", "gap"),
    [
        ('#include "my/config.h"', "without my/config.h"),
        ('#include "../up/config.h"', "without ../up/config.h"),
        ("#error define PRECISION", "define PRECISION"),
    ],
)
def test_a_missing_include_or_an_error_directive_is_a_gap(audit, line, gap):
    report = audit(f"{line}\n{USUAL}")
    assert (report.findings, report.checked) == ([], {"f": 1})
    assert gap in report.gaps[0]


def either(condition):
    return f"#if {condition}\ntypedef long t;\n#else\ntypedef int t;\n#endif\nint f(float *, t n);"


@pytest.mark.parametrize(
    ("condition", "macro"),
    [
        ("CUDA_VERSION >= 12000", "CUDA_VERSION=13000"),
        ("defined(CUBLAS_VER_MAJOR)", "CUBLAS_VER_MAJOR=13"),
        ("defined __CUDACC__", "__CUDACC__"),
        ("1 && \\\n defined(__cplusplus)", "__cplusplus"),
    ],
)
def test_a_declaration_that_depends_on_an_unseen_macro_is_unchecked(
    audit, tmp_path, condition, macro
):
    (tmp_path / "inner.h").write_text(either(condition))
    for text in (either(condition), '#include "inner.h"'):
        report = audit(text)
        assert (report.findings, report.unchecked) == ([], {"f": 1})
        assert f"depends on {macro.partition('=')[0]}" in report.gaps[0]
        assert_clean(audit(text, defines=macro))


@pytest.mark.parametrize(
    ("name", "condition"),
    [("a.cu", "__CUDACC__"), ("a.hpp", "__cplusplus"), ("a.c", "!defined __cplusplus")],
)
def test_a_files_name_says_which_compiler_reads_it(audit, name, condition):
    assert_clean(audit(either(condition), name=name))


def test_any_macro_that_is_taken_for_zero_is_a_gap(audit):
    (gap,) = audit(either("BITS != 32")).gaps
    assert "tests BITS, which nothing defines" in gap
    assert_clean(audit(either("!defined(BITS) || BITS != 32")))


@pytest.mark.parametrize("macro", ["_MYLIB_ILP64", "__ILP64__", "_OPENMP"])
def test_an_underscore_does_not_make_a_macro_the_compilers(audit, macro):
    (gap,) = audit(either(f"!{macro}")).gaps
    assert f"tests {macro}, which nothing defines" in gap


@pytest.mark.parametrize("macro", ["_WIN32", "_MSC_VER", "__APPLE__", "__CUDA_ARCH__"])
def test_the_macros_of_other_targets_are_zero(audit, macro):
    assert_clean(audit(either(f"!{macro}")))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("inner.h", "\ufeff" + either("defined __CUDACC__")),
        ("inner.h", "\ufeff" + either("defined __CUDACC__").replace("\n", "\r\n")),
        ("inner.h", "/* a\n b */ " + either("/* nvcc */ defined __CUDACC__")),
        ("inner.h", 'char *all = "/*";\n' + either("defined __CUDACC__")),
        ("inner.h", "#define ON_GPU __CUDACC__\n" + either("ON_GPU")),
        *(
            (name, either("CUDA_VERSION >= 12000"))
            for name in ("cuda_config.h", "cuda.h", "nv/config.h", "cub/config.h")
        ),
        ("cuda_config.h", "// Copyright NVIDIA\n" + either("CUDA_VERSION >= 12000")),
    ],
)
def test_a_condition_in_any_of_the_projects_includes_is_seen(audit, tmp_path, name, text):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(text.encode())
    report = audit(f'#include "{name}"')
    assert (report.findings, report.unchecked) == ([], {"f": 1})
    assert "depends on" in report.gaps[0]


def test_conditions_in_nvidias_headers_and_in_comments_are_no_gap(audit, tmp_path):
    (tmp_path / "cuda.h").write_text("/* Copyright NVIDIA Corporation */\n#if CUDA_VERSION\n#endif")
    assert_clean(audit(f"#include <cuda.h>\n/*\n#if CUDA_VERSION\n*/\n{USUAL}"))


@pytest.mark.parametrize(
    "name", ["cuda_build_config.h", "cublas_utils.h", "cuda/config.h", "nv/config.h", "config"]
)
def test_a_missing_include_of_the_projects_own_is_a_gap(audit, name):
    (gap,) = audit(f'#include "{name}"\n{USUAL}').gaps
    assert f"without {name}" in gap


def test_nvidias_includes_may_be_missing(audit):
    names = "cuda_fp16.h cuda_runtime_api.h cusolverDn.h cuda/std/complex thrust/sort.h string_view"
    lines = [f"#include <{name}>" for name in names.split()]
    assert_clean(audit("\n".join([*lines, '#include "cublas_v2.h"', USUAL])))


def chain(length):
    steps = "".join(f"typedef t{i} t{i + 1};" for i in range(length))
    return f"typedef long t0; {steps} int f(float *x, t{length} n);"


def doubling(depth):
    steps = "".join(f"struct t{i + 1} {{ struct t{i} x, y; }};" for i in range(depth))
    return f"struct t0 {{ long x; }}; {steps} int f(struct t{depth} *x, long n);"


@pytest.mark.parametrize(
    ("make", "within", "past", "words"),
    [
        (chain, 55, 2000, "by way of more than 60 others"),
        (doubling, 14, 40, "more than 20,000 members"),
        (lambda n: f"int g(int {'(' * n}x{')' * n}); {USUAL}", 199, 200, "more than 200 deep"),
        (lambda n: f"//{' ' * (n << 20)}\n{USUAL}", 15, 16, "larger than 16 MiB"),
    ],
)
def test_a_header_past_a_limit_is_refused(audit, make, within, past, words):
    assert_clean(audit(make(within)))
    with pytest.raises(ValueError, match=words):
        audit(make(past))


def test_an_include_that_never_ends_is_refused(audit, tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="never ends"):
        audit('#include "lib.h"\n' * 2)
    os.mkfifo(tmp_path / "pipe.h")
    monkeypatch.setattr(preprocess, "SECONDS", 0.2)
    with pytest.raises(ValueError, match="never ends"):
        audit('#include "pipe.h"')


def test_bad_input_names_its_cause(audit, monkeypatch):
    with pytest.raises(ValueError, match="not a text file"):
        audit(b"\x7fELF\0\0\1")
    with pytest.raises(ValueError, match="no include folder 'nowhere'"):
        audit(USUAL, include_dirs="nowhere")
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(ValueError, match="needs a C preprocessor: CC names no-such-compiler"):
        audit(USUAL)


def test_nvidia_headers_read_as_the_contract_table_has_them(tmp_path):
    folders = include_dirs()
    (tmp_path / "new.h").write_text("#include <cublasLt.h>\n#include <cublas_api.h>")
    prototypes = Prototypes(tmp_path / "new.h", folders, "CUBLASAPI=")
    names = [name for name in ROUTINES if re.match(r"cublas(Lt|I?[SDCZsdcz].*_v2)", name)]
    assert len(names) > 300
    for name in names:
        read, known = prototypes.find(name), from_table(name)
        assert read.source.endswith("new.h"), name
        for a, b in zip(read.parameters, known.parameters, strict=True):
            assert interchangeable(a.type, b.type), (name, a, b)
