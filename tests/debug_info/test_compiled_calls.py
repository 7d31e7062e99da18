"""Calls are held to the prototypes in the debug information, in a guard and under wrap."""

import contextlib
import ctypes
from ctypes import POINTER, byref, c_double, c_float, c_int, c_int64, c_size_t, c_uint, c_void_p

import natives
import numpy as np
import pytest
from debug_support import build, calls, ptr
from support import View, refused, run_code, verdict

import cublas_safe as cs

BIG = (1 << 32) + 64


class Span(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("count", ctypes.c_long))


class Large(ctypes.Structure):
    _fields_ = (("values", c_double * 4),)


@pytest.fixture(params=["guard", "wrap"])
def checked(request):
    """Gives a context in which there is a library, and a list that receives the findings."""

    @contextlib.contextmanager
    def enter(**settings):
        library, findings = ctypes.CDLL(build()), []
        with contextlib.suppress(cs.CheckError), cs.guard(**settings) as outer:
            library = cs.wrap(library, **settings) if request.param == "wrap" else library
            yield library, findings
        findings += (cs.report_of(library) if request.param == "wrap" else outer).findings

    return enter


def declared(function, *argtypes):
    function.argtypes = argtypes
    return function


def typed(array, element):
    return array.ctypes.data_as(POINTER(element))


DTYPE, PROTOTYPE, CUT = "wrong-dtype", "wrong-prototype", "truncated-argument"
CERTAIN, PROBABLE = ("error", True), ("error", False)
"""The severity, and whether the call is refused."""
WRONG = {
    "a bare address": (lambda c, f, d: declared(c.run, c_void_p, c_int)(d.ctypes.data, 1), "a"),
    "a c_void_p": (lambda c, f, d: c.run(ptr(d), 1), "a"),
    "a cast": (lambda c, f, d: c.run(typed(d, c_float), 1), "a"),
    "NumPy's stand-in": (lambda c, f, d: c.run(d.ctypes, 1), "a"),
    "ndpointer": (lambda c, f, d: declared(c.run, np.ctypeslib.ndpointer(), c_int)(d, 1), "a"),
    "a ctypes array": (lambda c, f, d: c.run((c_double * 4)(), 1), "a"),
    "a scalar": (lambda c, f, d: c.run(byref(c_double(1)), 1), "a"),
    "an output": (lambda c, f, d: c.twin_of_floats(ptr(d[:1])), "f"),
    "a typedef": (lambda c, f, d: c.aliased(ptr(d), 1, 0, True), "a"),
    "pairs": (lambda c, f, d: c.vectors(None, None, ptr(d.reshape(4, 2))), "pairs"),
    "halves": (lambda c, f, d: c.vectors(None, ptr(f.reshape(4, 2)), None), "halves"),
    "a table": (lambda c, f, d: c.indices(None, None, ptr(f.reshape(4, 2))), "table"),
    "after a structure": (lambda c, f, d: c.by_value(Span(), 1, ptr(f)), "d"),
    "variadic": (lambda c, f, d: c.sum(ptr(d), 1, c_double(2)), "a"),
}
MISMATCHED = {
    "too few": (lambda c: c.run(None), PROTOTYPE, CERTAIN, None),
    "too few of the fixed": (lambda c: c.sum(None), PROTOTYPE, CERTAIN, None),
    "too many": (lambda c: c.run(None, 1, 2), PROTOTYPE, PROBABLE, None),
    "float for double": (lambda c: c.scalars(c_float(), 1, c_float()), PROTOTYPE, CERTAIN, "alpha"),
    "int for float": (lambda c: c.scalars(c_double(), 1, 2), PROTOTYPE, CERTAIN, "beta"),
    "reordered": (lambda c: c.scalars(1, c_double(), c_float()), PROTOTYPE, PROBABLE, "alpha"),
    "address for int": (lambda c: c.run(None, byref(c_int())), PROTOTYPE, CERTAIN, "n"),
    "text for char": (lambda c: c.takes_address(0, b"N"), PROTOTYPE, CERTAIN, "letter"),
    "no byref": (lambda c: c.by_address(Large()), PROTOTYPE, PROBABLE, "l"),
    "on the stack": (lambda c: c.seventh(*range(7)), PROTOTYPE, PROBABLE, "g"),
    "undeclared": (lambda c: c.run(BIG, 1), CUT, CERTAIN, "a"),
    "cut by C": (lambda c: declared(c.run, c_void_p, c_int64)(0, BIG), CUT, CERTAIN, "n"),
    "an instance": (lambda c: c.run(None, c_size_t(BIG)), CUT, CERTAIN, "n"),
    "C's is wider": (
        lambda c: declared(c.aliased, c_void_p, c_uint)(0, BIG, 0, 0),
        CUT,
        CERTAIN,
        "n",
    ),
    "C's is narrower": (lambda c: declared(c.run, c_void_p, c_size_t)(0, BIG), CUT, CERTAIN, "n"),
    "taken for a sign": (lambda c: c.aliased(None, 1 << 31, 0, 0), CUT, CERTAIN, "n"),
}
RIGHT = {
    "floats": lambda c, f, d: c.run(ptr(f), 1),
    "null": lambda c, f, d: c.run(None, -1),
    "a loose pointer type": lambda c, f, d: c.run(typed(f, c_double), 1),
    "a wide integer": lambda c, f, d: declared(c.run, c_size_t, c_int64)(f.ctypes.data, -1),
    "a narrow integer": lambda c, f, d: c.aliased(ptr(f), 8, 1, True),
    "a masked seed": lambda c, f, d: declared(c.run, c_void_p, c_uint)(None, 0xABCDEF << 40),
    "a wide instance": lambda c, f, d: c.run(None, c_size_t(8)),
    "a work array": lambda c, f, d: c.twin_of_floats(ptr(d)),
    "a part of a work array": lambda c, f, d: c.run(ptr(d, 8), 1),
    "data moved as float4": lambda c, f, d: c.vectors(ptr(d), None, None),
    "floats hashed as integers": lambda c, f, d: c.indices(ptr(f), None, None),
    "a passing view": lambda c, f, d: c.run(ptr(d.view("f4")), 1),
    "bytes": lambda c, f, d: c.run(ptr(storage := np.zeros(8, "u1")), storage.size),
    "untyped": lambda c, f, d: c.anything(*[ptr(d)] * 5),
    "vectors": lambda c, f, d: c.vectors(ptr(f), ptr(h := np.zeros(4, "u2")), ptr(h, 8)),
    "complex": lambda c, f, d: c.vectors(ptr(z := np.zeros(4, "c8")), None, ptr(z)),
    "signs": lambda c, f, d: c.indices(ptr(i := np.zeros(4, "i4")), ptr(f), ptr(i, 16)),
    "a table": lambda c, f, d: c.indices(byref(c_int64()), None, (c_void_p * 2)()),
    "a scalar": lambda c, f, d: c.run(byref(c_float(1)), 1),
    "a uintptr_t": lambda c, f, d: c.takes_address(byref(c_int()), ctypes.c_char(b"N")),
    "a structure": lambda c, f, d: c.by_value(Span(0, 2), 1, ptr(d)),
    "its members": lambda c, f, d: c.by_value(ptr(f), c_int64(2), 1, ptr(d)),
    "a structure for two": lambda c, f, d: c.run(Span(f.ctypes.data, 2)),
    "the hidden result": lambda c, f, d: c.returns_large(byref(Large()), 3),
    "variadic": lambda c, f, d: c.sum(ptr(f), 2, c_double(1), c_double(2)),
    "a whole word on the stack": lambda c, f, d: c.seventh(*range(6), c_size_t(7)),
    "the old style": lambda c, f, d: c.old_style(c_double(1)),
}


@pytest.mark.parametrize("case", WRONG)
def test_other_elements_than_c_takes_are_a_probable_mistake(case, checked):
    call, parameter = WRONG[case]
    with checked() as (library, findings):
        call(library, np.zeros(8, "f4"), np.zeros(8, "f8"))
    assert [(*verdict(x), x.argument) for x in findings] == [(DTYPE, *PROBABLE, parameter)]


@pytest.mark.parametrize("case", MISMATCHED)
def test_only_a_value_that_would_arrive_changed_is_refused(case, checked):
    call, *expected = MISMATCHED[case]
    with checked() as (library, findings):
        call(library)
    assert [[x.rule, (x.severity, x.refused), x.argument] for x in findings] == [expected]


@pytest.mark.parametrize("case", RIGHT)
def test_a_right_call_is_silent(case, checked):
    with checked(strict=True) as (library, findings):
        RIGHT[case](library, np.zeros(8, "f4"), np.zeros(8, "f8"))
    assert findings == []


@pytest.mark.parametrize(("strict", "made"), [(False, 1), (True, 0)])
def test_the_finding_names_the_parameter_and_the_array_and_strict_refuses(strict, made, checked):
    weights, before = np.zeros(8), calls(ctypes.CDLL(build()))
    with checked(strict=strict) as (library, findings):
        library.run(ptr(weights), 8)
    assert calls(ctypes.CDLL(build())) - before == made
    (finding,) = findings
    assert (finding.severity, finding.refused) == ("error", strict)
    assert finding.message.startswith("a points at weights, ")
    assert "float64" in finding.message
    assert finding.message.endswith("but C takes a pointer to float32")
    assert finding.details == ("the order is run(a, n)",)


def test_a_device_array_is_compared_too(checked, cuda):
    doubles = View(cuda.alloc(64), (8,), "f8")
    with checked() as (library, findings):
        library.run(c_void_p(doubles.address), 8)
    assert [(x.rule, x.argument) for x in findings] == [(DTYPE, "a")]


@pytest.mark.parametrize(("start", "wrong"), [(0, []), (32, [("first", ("last",))])])
def test_an_end_pointer_may_be_the_start_of_another_array(start, wrong, checked, cuda):
    block = cuda.alloc(64)
    floats, doubles = View(block, (8,), "f4"), View(block + 32, (4,), "f8")
    with checked() as (library, findings):
        library.range(c_void_p(floats.address + start), c_void_p(doubles.address))
    assert [(x.argument, x.also) for x in findings] == wrong


@pytest.mark.parametrize("through", ["pointer", "address"])
def test_an_old_view_of_memory_that_c_has_put_to_another_use(checked, through):
    libc = ctypes.CDLL(None)
    libc.calloc.restype = c_void_p
    block = c_void_p(libc.calloc(8, 8))
    if through == "pointer":
        _view = np.ctypeslib.as_array(ctypes.cast(block, POINTER(c_double)), (8,))
    else:
        _view = np.asarray((c_double * 8).from_address(block.value))
    with checked() as (library, findings):
        library.run(block, 1)
    libc.free(block)
    assert findings == []


def test_a_rule_can_be_ignored_for_one_function(checked):
    doubles = np.zeros(8)
    with checked(ignore=["wrong-dtype:run"]) as (library, findings):
        library.run(ptr(doubles), 8)
        library.aliased(ptr(doubles), 8, 0, 0)
    assert [x.routine for x in findings] == ["aliased"]


def test_wrap_compares_an_array_that_it_is_given_at_every_call():
    library = cs.wrap(build(), strict=True)
    with refused(DTYPE, "a", "float64"):
        for dtype in ["f4"] * 20 + ["f8"]:
            assert library.run(np.zeros(8, dtype), np.int64(8)) == 8


def test_a_strict_guard_goes_on_refusing_an_address():
    library, doubles = ctypes.CDLL(build()), np.zeros(8)
    before = calls(library)
    with refused(DTYPE, "a"), cs.guard(strict=True):
        for _ in range(20):
            with contextlib.suppress(cs.CheckError):
                library.run(ptr(doubles), 8)
    assert calls(library) == before


def test_audit_sees_through_the_wrapped_function():
    from cublas_safe._tools.audit.objects import unwrapped

    library = ctypes.CDLL(build())
    assert unwrapped(cs.wrap(library).run) is library.run


def test_wrap_goes_on_refusing_an_address():
    library, doubles = cs.wrap(build(), strict=True), np.zeros(8)
    for _ in range(20):
        with refused(DTYPE, "a"):
            library.run(ptr(doubles), 8)


def test_wrap_leaves_the_argtypes_alone_and_prefers_a_written_signature():
    library = cs.wrap(build(), strict=True, signatures={"run": {"x": c_void_p, "count": c_int}})
    assert library.run(np.zeros(8), count=3) == 3
    assert library.aliased(None, 1, 1, True) == 2
    assert library.aliased.argtypes is None


def test_a_signatures_unsigned_masks_a_value_unless_cs_parameter_is_wider():
    masked = {"a": c_void_p, "n": c_uint}
    signatures = {"run": masked, "aliased": {**masked, "how": c_int, "fast": c_int}}
    library = cs.wrap(build(), strict=True, signatures=signatures)
    assert library.run(None, 1 << 60 | 64) == 64
    with refused(CUT, "n"):
        library.aliased(None, 1 << 60 | 64, 0, 0)


def test_a_library_at_an_unloaded_ones_address_has_its_own_prototypes(tmp_path):
    paths = {}
    for kind in ("int", "long"):
        (source := tmp_path / "same.c").write_text(f"long same({kind} n) {{ return n; }}")
        paths[kind] = natives.build(source, "-g")
    run_code(f"""
        import _ctypes, ctypes, cublas_safe as cs, support
        def call(kind, n):
            library = ctypes.CDLL({paths}[kind])
            same = library.same
            same.argtypes, same.restype = [ctypes.c_long], ctypes.c_long
            try: return same(n)
            finally: _ctypes.dlclose(library._handle)
        with cs.guard() as report:
            assert [call("int", 1), call("int", 1), call("long", 1 << 40)] == [1, 1, 1 << 40]
            with support.refused("truncated-argument"): call("int", 1 << 40)
            report.expect("truncated-argument")
    """)
