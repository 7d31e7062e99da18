"""A binding that nobody has wrapped: only a value that would reach C changed is an error."""

import contextlib
import ctypes
import mmap
import os
import shutil
import subprocess
import types
from ctypes import POINTER, byref, c_double, c_float, c_int, c_int64, c_size_t, c_void_p

import natives
import numpy as np
import pytest
from boundary_support import (
    BIG,
    RAN,
    Array,
    f32,
    probable,
    ptr,
    silent,
    user_library,
    user_path,
    warned,
)
from support import refused, run_code

import cublas_safe as cs

pytestmark = pytest.mark.usefixtures("cuda")


def declared(function, *argtypes):
    function.argtypes = argtypes
    return function


@pytest.mark.parametrize("argtypes", [None, (c_void_p, c_int), (c_void_p, ctypes.c_uint)])
def test_lost_bits_refuse_a_routine_with_its_own_status(argtypes):
    malloc, block = natives.cudart().cudaMalloc, c_void_p()
    malloc.argtypes = argtypes
    with refused("truncated-argument", "size", "0x100000040", "0x40") as caught, cs.guard():
        assert {malloc(byref(block), BIG) for _ in range(20)} == {1}
    assert (block.value, caught.value.finding.count) == (None, 20)


@pytest.mark.parametrize("unsigned", [ctypes.c_uint, ctypes.c_uint16, ctypes.c_uint64])
def test_a_value_may_be_masked_to_a_declared_unsigned(unsigned):
    echo = declared(user_library().echo, unsigned)
    with silent():
        for seed in (0x9E3779B97F4A7C15, 1 << 70, -(1 << 63) - 1, np.uint64(67280421310721 << 16)):
            echo(seed)


def test_an_address_is_not_masked_to_an_unsigned():
    echo, host = declared(user_library().echo, ctypes.c_uint), np.frombuffer(mmap.mmap(-1, 4096))
    device = Array(host)  # the heap may lie so low that its addresses fit
    for where in (host.ctypes.data, ptr(device).value):
        with refused("truncated-argument", "argument 1", "c_uint"), cs.guard():
            echo(where)


def test_a_value_that_stops_fitting_is_seen_however_late():
    echo = user_library().echo
    with refused("truncated-argument", "argument 1") as caught, cs.guard():
        for value in range((1 << 32) - 100, (1 << 32) + 1):
            echo(value)
    assert caught.value.finding.count == 1


def test_argtypes_that_change_are_followed():
    echo = declared(user_library().echo, c_size_t)
    with silent():
        echo(BIG)
    with refused("truncated-argument", "argument 1", "c_int"), cs.guard():
        declared(echo, c_int)(BIG)


def test_an_integer_behind_as_parameter_loses_its_bits_too():
    echo = user_library().echo
    with refused("truncated-argument", "argument 1"), cs.guard():
        echo(types.SimpleNamespace(_as_parameter_=BIG))
    with silent():
        echo(types.SimpleNamespace(_as_parameter_=c_size_t(BIG)))
        declared(echo, c_void_p)(types.SimpleNamespace(_as_parameter_=BIG))


@pytest.mark.parametrize("strict", [False, True])
def test_with_no_refusal_value_the_error_is_raised_in_place_of_the_call(strict):
    library = user_library()
    calls = c_int.in_dll(library, "calls")
    before = calls.value
    with refused("truncated-argument") as outer, cs.guard(strict=strict):
        with refused("truncated-argument", "argument 1", "no argtypes"):
            library.echo(BIG)
        assert calls.value == before
    assert [finding.count for finding in outer.value.findings] == [1]


def test_warn_only_and_ignore_let_the_call_through():
    runtime, block = natives.cudart(), c_void_p()
    with warned("truncated-argument", warn_only=True, strict=True):
        assert runtime.cudaMalloc(byref(block), BIG) == 0
    for where in ("", ":cudaMalloc", ":libcudart"):
        with silent(ignore=[f"truncated-argument{where}"]):
            assert runtime.cudaMalloc(byref(block), BIG) == 0
    with silent(ignore=["truncated-argument:libuser.so"]):
        assert user_library().echo(BIG) == 64
    with refused("truncated-argument"), cs.guard(ignore=["truncated-argument:libuser.so"]):
        runtime.cudaMalloc(byref(block), BIG)


MISTAKES = {
    "too few": ("wrong-prototype", lambda h, x: (h, 4, f32(2), x)),
    "alpha by value": ("wrong-prototype", lambda h, x: (h, 4, c_float(2), x, 1)),
    "alpha before n": ("wrong-prototype", lambda h, x: (h, f32(2), 4, x, 1)),
    "a double for alpha": ("wrong-dtype", lambda h, x: (h, 4, byref(c_double(2)), x, 1)),
    "the handle's address": ("wrong-prototype", lambda h, x: (byref(h), 4, f32(2), x, 1)),
    "a bare address": ("truncated-argument", lambda h, x: (h, 4, f32(2), x.value, 1)),
    "n too wide": ("truncated-argument", lambda h, x: (h, c_int64(BIG), f32(2), x, 1)),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_call_that_disagrees_with_the_contract_is_always_refused(name):
    (rule, arguments), x = MISTAKES[name], Array(np.ones(4, "f4"))
    scal = natives.cublas().cublasSscal_v2
    with refused(rule) as caught, cs.guard():
        assert {scal(*arguments(natives.handle(), ptr(x))) for _ in range(20)} == {7}
    assert caught.value.finding.count == 20


def test_an_extra_argument_is_a_probable_mistake():
    with probable("wrong-prototype", "takes 1 argument, but the call has 2"):
        assert natives.cudart().cudaFree(None, 0) == 0


@pytest.mark.parametrize(
    "argtypes",
    [
        None,
        (c_void_p,),
        (c_void_p, c_size_t, c_void_p, c_void_p, ctypes.c_long),
        (c_void_p, ctypes.c_uint, POINTER(c_float), c_void_p, ctypes.c_short),
    ],
)
def test_a_loose_declaration_that_works_is_silent(argtypes):
    scal, x = natives.cublas().cublasSscal_v2, Array(np.ones(4, "f4"))
    scal.argtypes = argtypes
    with silent():
        assert scal(natives.handle(), 4, f32(2), ptr(x), 1) == RAN
        assert declared(natives.cudart().cudaMalloc, c_void_p, c_int)(byref(c_void_p()), 64) == 0
        assert user_library().echo(0xFFFFFFFF) == user_library().echo(-1) == -1


@pytest.mark.parametrize(
    ("argtypes", "arguments"),
    [
        (None, (BIG, 1.5)),
        (None, (BIG, [])),
        (None, (BIG, np.int64(1))),
        (None, (BIG, np.ones(1))),
        ((c_int, c_int), (BIG,)),
        ((c_int, c_int), (BIG, "text")),
        ((c_int, c_double), (BIG, 10**400)),
        ((c_int, POINTER(c_int)), (BIG, 8)),
    ],
)
def test_an_error_of_ctypes_itself_stays_as_it_is(argtypes, arguments):
    echo, errors = user_library().echo, []
    echo.argtypes = argtypes
    for within in (contextlib.nullcontext, silent):
        with within(), pytest.raises((TypeError, ctypes.ArgumentError)) as caught:
            echo(*arguments)
        errors.append(repr(caught.value))
    assert errors[0] == errors[1]


def test_errcheck_gets_the_refusal_and_the_function_itself():
    malloc, seen = natives.cudart().cudaMalloc, []
    malloc.errcheck = lambda *given: seen.append(given) or "checked"
    arguments = (byref(c_void_p()), BIG)
    with refused("truncated-argument"), cs.guard():
        assert malloc(*arguments) == "checked"
    assert seen == [(1, malloc, arguments)]


def test_a_converter_runs_once_a_call():
    class Counting:
        @staticmethod
        def from_param(value):
            seen.append(value)
            return c_size_t(value)

    seen = []
    with silent():
        declared(user_library().echo, Counting)(BIG)
    assert seen == [BIG]


def test_errno_comes_through():
    library, _nearby = ctypes.CDLL(user_path(), use_errno=True), np.ones(4)
    with silent():
        library.set_errno(42)
        assert ctypes.get_errno() == 42


def test_paramflags_and_keywords_work():
    prototype = ctypes.CFUNCTYPE(c_int, POINTER(c_void_p), c_size_t)
    with silent():
        malloc = prototype(("cudaMalloc", natives.cudart()), ((2, "block"), (1, "size", 64)))
        blocks = [malloc(), malloc(size=128), malloc(256)]
    assert [cs.classify(block).size for block in blocks] == [64, 128, 256]


def test_a_callback_s_own_calls_are_checked():
    library = user_library()

    @ctypes.CFUNCTYPE(c_int, c_int)
    def callback(n):
        try:
            return library.echo(BIG + n)
        except cs.CheckError:
            return -1

    with refused("truncated-argument") as caught, cs.guard():
        result = library.apply(callback, 1)
    assert result == -1
    assert caught.value.finding.routine == "echo"


def test_the_library_and_its_functions_stay_the_objects_that_they_were():
    with silent():
        library = user_library()
        assert type(library) is ctypes.CDLL and type(library.echo) is library._FuncPtr
        assert library.echo is library.echo and library.echo.argtypes is None
        assert vars(library).keys() == vars(ctypes.CDLL("libm.so.6")).keys() | {"echo"}


def test_a_library_without_cuda_is_left_alone():
    with silent():
        for library in (natives.load("plain", cuda=False), ctypes.CDLL("libm.so.6")):
            assert "__call__" not in vars(library._FuncPtr)
        assert natives.load("plain", cuda=False).add(BIG, 1) == 65


def test_so_is_one_whose_imports_only_look_like_cudas(tmp_path):
    text = (
        "int cuda_enabled(void) __attribute__((weak)); int f(int x) { return x + !cuda_enabled; }"
    )
    (source := tmp_path / "lookalike.c").write_text(text)
    with silent():
        assert natives.load(source, cuda=False).f(BIG) == 65


@pytest.mark.parametrize("early", [True, False], ids=["before the guard", "inside it"])
def test_a_subclass_keeps_its_own_call_and_is_watched(early):
    run_code(f"""
        import ctypes, natives, support, cublas_safe as cs
        class Logged(ctypes.PyDLL):
            def __init__(self, path):
                super().__init__(path)
                class Function(self._FuncPtr):
                    _flags_, _restype_ = self._FuncPtr._flags_, ctypes.c_int
                    def __call__(self, *arguments):
                        log.append(arguments)
                        return super().__call__(*arguments)
                self._FuncPtr = Function
        log, load = [], lambda: Logged({user_path()!r}).echo
        natives.cublas()
        echo = load() if {early} else None
        with support.refused("truncated-argument"), cs.guard():
            (echo or load())({BIG})
        assert log == [({BIG},)]
    """)


def test_a_handle_that_is_closed_or_special_is_not_followed():
    run_code(f"""
        import _ctypes, ctypes, natives, cublas_safe as cs
        natives.cublas()
        closed = ctypes.CDLL({user_path()!r})
        _ctypes.dlclose(closed._handle)
        with cs.guard():
            assert ctypes.CDLL("the next one", handle=-1).abs(-3) == 3
        assert "__call__" not in vars(closed._FuncPtr)
    """)


def test_a_library_that_reaches_cuda_through_another_is_watched():
    with refused("truncated-argument"), cs.guard():
        natives.load("plain", "-Wl,--no-as-needed", user_path(), cuda=False).add(BIG, 1)


def test_a_library_that_loads_the_driver_by_name_is_watched():
    host = np.ones(4, "f4")
    with refused("truncated-argument", "argument 3"), cs.guard():
        natives.load("static_runtime", cuda=False).upload(
            ptr(Array(np.ones(8))), ptr(host), 1 << 32
        )


def test_a_library_with_nvidia_s_static_runtime_is_watched(tmp_path):
    if not (nvcc := shutil.which("nvcc", path=f"{os.environ['PATH']}:/usr/local/cuda/bin")):
        pytest.skip("needs nvcc")
    source, built = tmp_path / "static.c", tmp_path / "libstatic.so"
    source.write_text("int cudaFree(void *); int echo(int x) { return x ? x : cudaFree(0); }")
    command = [nvcc, "-cudart=static", "-shared", "-Xcompiler", "-fPIC", source, "-o", built]
    subprocess.run(command, check=True, env=natives.compiler_environment())
    with refused("truncated-argument"), cs.guard():
        assert ctypes.CDLL(built).echo(BIG) == 64
