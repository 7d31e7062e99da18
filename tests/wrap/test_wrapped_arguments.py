"""What wrap does for a binding that declares nothing, or declares it wrongly."""

import ctypes
import weakref
from ctypes import POINTER, byref, c_double, c_float, c_int, c_size_t, c_uint, c_void_p

import cffi
import natives
import numpy as np
import pytest
from support import View, assert_close, mirror, random, refused, went_on, wide

import cublas_safe as cs


@pytest.fixture
def library():
    wrapped = cs.wrap(natives.build("binding"))
    wrapped.echo.restype = c_size_t
    return wrapped


@pytest.fixture
def blas():
    return cs.wrap(natives.cublas())


@pytest.mark.parametrize("first", [None, c_void_p, POINTER(c_float), c_size_t, ctypes.c_char_p])
def test_arrays_are_accepted_where_a_pointer_is_due(library, first):
    library.echo.argtypes = first and [first, c_int, c_int]
    for x in (cs.empty(3, "f4"), np.zeros((4, 4), "f4")[::2, 1], np.zeros(2, "c8")):
        assert library.echo(x, 0, 0) == cs.classify(x).address


def test_a_typed_pointer_refuses_another_element_type(library):
    library.echo.argtypes = [POINTER(c_float), c_int, c_int]
    with refused("wrong-dtype", "argument 1", "float64", "POINTER(c_float)"):
        library.echo(np.zeros(2), 0, 0)


def test_a_bare_address_is_refused_before_ctypes_cuts_it(library):
    before = c_int.in_dll(library, "calls").value
    with refused("truncated-argument", "argument 1", "0x7f12a4000200", "0xa4000200", "c_void_p"):
        library.echo(0x7F12A4000200, 0, 0)
    assert c_int.in_dll(library, "calls").value == before
    library.echo.argtypes = [c_void_p, c_int, c_int]
    assert library.echo(0x7F12A4000200, 0, 0) == 0x7F12A4000200


@pytest.mark.parametrize("declared", [None, c_int, ctypes.c_int8, ctypes.c_ssize_t])
@pytest.mark.parametrize("spell", [int, np.int64])
def test_an_integer_must_fit_the_signed_or_the_unsigned_type(library, declared, spell):
    library.echo.argtypes = declared and [c_void_p, c_int, declared]
    bits = 8 * ctypes.sizeof(declared or c_int)
    spell = spell if bits < 64 else int
    for fits in (-1, -(1 << bits - 1), (1 << bits) - 1):
        assert not library.echo(None, 0, spell(fits))
    for too_large in (1 << bits, -(1 << bits - 1) - 1):
        with refused("truncated-argument", "argument 3", f"{bits} bits"):
            library.echo(None, 0, spell(too_large))


def test_cublas_gets_its_prototypes_and_takes_arrays(blas):
    a, c, one = random((4, 4)), cs.empty((4, 4), "f4"), byref(c_float(1))
    x, zero = cs.to_device(a), np.zeros(1, "f4")
    handle = natives.handle().value
    assert not blas.cublasSgemm_v2(handle, c_uint(0), 0, 4, 4, 4, one, x, 4, x.ptr, 4, zero, c, 4)
    assert_close(c, wide(a) @ a, 4)
    assert len(blas.cublasSgemm_v2.argtypes) == 14
    assert blas.cublasSgemm_v2_64.argtypes[3] is ctypes.c_int64


def test_cublas_refuses_calls_that_do_not_match_its_prototypes(blas):
    x = cs.empty((4, 4), "f4")
    good = natives.sgemm_arguments(natives.handle(), x, cs.empty((4, 4), "f4"))
    order = "cublasSgemm_v2(handle, transa, transb, m, n, k, alpha, A, lda, B, ldb, beta, C, ldc)"

    def call(index, value):
        return blas.cublasSgemm_v2(*good[:index], value, *good[index + 1 :])

    with refused("wrong-prototype", None, "takes 14 arguments, but the call has 13", order):
        blas.cublasSgemm_v2(*good[:-1])
    for scalar in (1.0, c_float(1), np.float32(1)):
        with refused("wrong-prototype", "alpha", "takes a pointer", order):
            call(6, scalar)
    with refused("invalid-pointer", "alpha", "looks like a value", order):
        call(6, 1)
    with refused("wrong-prototype", "lda", order):
        call(8, c_void_p(x.ptr))
    with refused("truncated-argument", "m", "_64"):
        call(3, 5 << 30)
    with refused("wrong-prototype", "handle", "legacy", "cublasSgemm_v2"):
        blas.cublasSgemm(*good)
    assert call(3, 4) == 0


def test_argtypes_of_the_user_are_kept_but_held_to_the_prototype(blas):
    function = blas.cublasSetPointerMode_v2
    function.argtypes = [c_int, c_int]
    with refused("wrong-prototype", "handle", "c_int", "a pointer"):
        function(natives.handle().value, 0)
    function.argtypes = [c_size_t, c_uint]
    assert function(natives.handle().value, 0) == 0
    function.argtypes = [c_void_p, c_double]
    with refused("wrong-prototype", "mode"):
        function(natives.handle(), 0)


def test_a_seed_is_masked_to_an_unsigned_but_an_array_is_not(library):
    library.echo.argtypes = [c_uint]
    assert library.echo(0xABCDEF << 40 | 7, 0, 0) == 7
    x = cs.empty(4, "f4")
    for _ in range(3):
        with refused("truncated-argument", "argument 1", "c_uint"):
            library.echo(x, 0, 0)


class StandIn:
    def __init__(self, value):
        self._as_parameter_ = value


class Boxed(ctypes.Structure):
    _fields_ = (("handle", c_void_p),)


def test_an_integer_is_held_to_its_width_in_any_disguise(library):
    library.echo.argtypes = [c_int]
    for disguise in (np.array, StandIn, lambda x: StandIn(StandIn(x))):
        assert library.echo(disguise(5), 0, 0) == 5
        with refused("truncated-argument", "argument 1", "0x10000000000"):
            library.echo(disguise(1 << 40), 0, 0)


@pytest.mark.parametrize("argtypes", [None, [c_void_p]])
def test_a_numpy_integer_is_an_integer(library, argtypes):
    library.echo.argtypes = argtypes
    assert library.echo(np.uint64(77), 0, 0) == 77


@pytest.mark.parametrize("base", [c_int, c_void_p, POINTER(c_float)])
def test_a_converter_of_the_users_gets_the_value_as_it_was_given(library, base):
    class Length(base):
        _type_ = base._type_
        from_param = classmethod(lambda _, x: c_size_t(x if isinstance(x, int) else len(x)))

    library.echo.argtypes = [Length]
    assert library.echo(np.zeros(3), 0, 0) == 3
    assert library.echo(1 << 40, 0, 0) == 1 << 40


def test_an_array_that_stands_for_something_else_is_passed_as_that(library):
    described = View(cs.empty(4, "f4"), (4,))
    described._as_parameter_ = c_void_p(77)
    assert library.echo(described, 0, 0) == 77


def test_an_array_that_we_cannot_read_still_reaches_a_converter(library):
    library.echo.argtypes = [ctypes.py_object]
    masked = View(256, (4,), mask=object())
    assert library.echo(masked, 0, 0) == id(masked)


def test_cffi_gets_an_array_as_a_pointer_only_where_it_takes_one():
    ffi = cffi.FFI()
    ffi.cdef("size_t echo(void *, int, int);")
    x = np.array(3)
    assert cs.wrap(ffi.dlopen(natives.build("binding"))).echo(x, x, 0) == x.ctypes.data


def test_an_output_of_paramflags_takes_no_position(library):
    prototype = ctypes.CFUNCTYPE(c_size_t, POINTER(c_int), c_int, c_size_t)
    library.flagged = prototype(("echo", library), ((2, "out"), (1, "narrow"), (1, "wide")))
    assert library.flagged(0, 1 << 40) == 0
    with refused("truncated-argument", "argument 1"):
        library.flagged(1 << 40, 0)


def test_a_wrapped_function_can_be_referred_to_weakly(library):
    assert weakref.ref(library.echo)() is library.echo


def test_the_argtypes_that_wrap_sets_refuse_nothing_that_worked_without_them(blas):
    a, c = cs.to_device(np.ones((4, 4), "f4")), cs.empty((4, 4), "f4")
    arguments = list(natives.sgemm_arguments(Boxed(natives.handle()), a, c))
    arguments[1:5] = None, ctypes.c_char(b"\0"), c_size_t(4), StandIn(ctypes.c_long(4))
    arguments[7] = StandIn(ctypes.c_uint64(a.ptr))
    assert blas.cublasSgemm_v2(*arguments) == 0
    assert (cs.to_host(c) == 4).all()


def test_argtypes_of_the_user_may_differ_where_c_cannot_tell(blas):
    class ByReference:
        from_param = classmethod(lambda _, x: byref(c_float(x)))

    a, c, size = cs.to_device(np.ones((4, 4), "f4")), cs.empty((4, 4), "f4"), ctypes.c_long
    matrix = [c_void_p, size]
    gemm = blas.cublasSgemm_v2
    gemm.argtypes = [Boxed, *[size] * 5, ByReference, *matrix * 2, ByReference, *matrix]
    assert gemm(Boxed(natives.handle()), 0, 0, 4, 4, 4, 2, a, 4, a, 4, 0.0, c, 4) == 0
    assert (cs.to_host(c) == 8).all()
    for k in (1 << 32, size(1 << 32)):
        with refused("truncated-argument", "k", "32 bits"):
            gemm(Boxed(natives.handle()), 0, 0, 4, 4, k, 2, a, 4, a, 4, 0.0, c, 4)


def test_byref_of_the_wrong_type_is_refused(blas):
    h, x = natives.handle(), cs.empty(4, "f8")
    with refused("wrong-dtype", "alpha", "byref(c_float)", "const double *", "make it a c_double"):
        blas.cublasDscal_v2(h, 4, byref(c_float(1)), x, 1)
    with refused("wrong-prototype", "handle", "byref(c_int)", "make it a c_void_p"):
        blas.cublasCreate_v2(byref(c_int()))
    with refused("wrong-prototype", "handle", "without byref()"):
        blas.cublasDscal_v2(byref(h), 4, byref(c_double(1)), x, 1)
    with refused("wrong-prototype", "x", "without byref()"):
        blas.cublasDscal_v2(h, 4, byref(c_double(1)), byref(c_void_p(x.ptr)), 1)
    assert cs.wrap(natives.cudart()).cudaMemcpy(x, byref(h), 8, 1) == 0


def test_a_letter_or_an_array_where_cublas_takes_a_number(blas):
    x = cs.empty((4, 4), "f4")
    good = natives.sgemm_arguments(natives.handle(), x, cs.empty((4, 4), "f4"))
    with refused("wrong-prototype", "transa", "legacy"):
        blas.cublasSgemm_v2(good[0], b"N", *good[2:])
    with refused("wrong-prototype", "ldc", "(4, 4)", "32-bit integer"):
        blas.cublasSgemm_v2(*good[:-1], x)


@pytest.mark.parametrize("letter", [b"N", "n", ord("N")])
def test_the_legacy_api_takes_letters_and_complex_numbers_in_any_spelling(blas, letter):
    class Complex(ctypes.Structure):
        _fields_ = (("real", c_float), ("imag", c_float))

    host, x = np.ones(4, "c8"), cs.empty(4, "c8")
    with refused("host-pointer", "A"):  # its check has read the letters, and so the scalars' places
        blas.cublasCgemm(
            letter, letter, 2, 2, 2, 1j, host, 2, x, 2, Complex(), cs.empty(4, "c8"), 2
        )


def test_a_function_without_a_contract_still_gets_its_prototype(blas):
    assert blas.cublasGetStatusName(0) == b"CUBLAS_STATUS_SUCCESS"
    unwrapped = natives.cublas()
    unwrapped.cublasGetStatusString.argtypes = [c_int]
    assert "c_char_p" in cs.audit(unwrapped).expect("wrong-prototype").hint


def test_a_renamed_function_is_explained(blas):
    with pytest.raises(AttributeError) as caught:
        _ = blas.cublasCreate
    assert "cublasCreate_v2" in caught.value.__notes__[0]


class TestInsideAPool:
    """Views of one allocation, as a memory pool hands them out."""

    @pytest.fixture
    def pool(self):
        memory = cs.to_device(np.zeros(4096, "f4"))
        return lambda at, shape, dtype="f4", **more: View(memory, shape, dtype, offset=at, **more)

    @pytest.fixture
    def product(self, library):
        return lambda a, c, m=4, n=4, k=4, lda=4, offset=0: library.product(
            natives.handle(), a, c, m, n, k, lda, offset
        )

    def test_the_array_bounds_the_call_and_is_named(self, pool, product):
        a, c = pool(0, (32,)), pool(1024, (4, 4))
        assert product(a, c) == 0
        with refused("out-of-bounds", "C", "its array", "argument 3 of product()", "(4, 4)"):
            product(a, c, n=5)
        with refused("out-of-bounds", "C"):
            product(a, c, offset=1)
        assert product(a, c_void_p(c.address), n=5) == 0

    def test_the_dtype_must_agree_unless_it_is_storage(self, pool, product):
        c = pool(1024, (16,))
        with refused("wrong-dtype", "A", "float32", "float64"):
            product(pool(0, (16,), "f8"), c)
        with refused("wrong-dtype", "A"):
            product(pool(0, (16,), "c16"), c)
        assert product(pool(0, (64,), "u1"), c) == product(pool(0, (8,), "c8"), c) == 0

    def test_a_read_only_array_is_not_written(self, pool, product):
        assert product(pool(0, (16,), readonly=True), pool(1024, (16,))) == 0
        with refused("read-only", "C"):
            product(pool(0, (16,)), pool(1024, (16,), readonly=True))

    def test_gaps_of_a_strided_view_are_a_probable_mistake(self, pool, blas):
        a, b = mirror(random((4, 8))[:, :4]), pool(0, (16,))
        arguments = list(natives.sgemm_arguments(natives.handle(), b, pool(1024, (16,))))
        arguments[7:9] = a, 8
        assert blas.cublasSgemm_v2(*arguments) == 0
        arguments[8] = 4
        with went_on("wrong-layout", "gaps"):
            blas.cublasSgemm_v2(*arguments)
