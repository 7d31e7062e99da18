"""The same kernels run on the simulator and on a GPU, and both must give these results.

Integers and the correctly rounded instructions agree exactly, and the rest within CUDA's bounds.
The checks before a launch are on, so they are proved silent on the same code.
"""

import ctypes
import math
from fractions import Fraction

import ml_dtypes
import natives
import numpy as np
import nvcc_support
import pytest
from machine_support import BUILDS, Running
from numpy.testing import assert_array_equal

COUNT, BLOCK = 256, 128


@pytest.fixture(params=BUILDS)
def kernels(request):
    with np.errstate(all="ignore"):
        yield Running("conformance", request.param)


def integers(dtype):
    """Three rows. They start with every triple of the values at the edges."""
    limits = np.iinfo(dtype)
    values = np.random.default_rng(0).integers(limits.min, limits.max, (3, COUNT), dtype)
    edges = np.array([limits.min, limits.max, limits.max - 1, 0, 1], dtype)
    values[:, :125] = np.reshape(np.meshgrid(edges, edges, edges), (3, -1))
    return values


def floats(dtype, with_edges=True):
    generator, limits = np.random.default_rng(1), ml_dtypes.finfo(dtype)
    values = (generator.normal(size=(3, COUNT)) * 2.0 ** generator.integers(-6, 6, COUNT)).astype(
        dtype
    )
    edges = np.array([0, -np.inf, np.nan, limits.max, limits.smallest_subnormal], dtype)
    if with_edges:
        values[:, :125] = np.reshape(np.meshgrid(edges, edges, edges), (3, -1))
    return values


def rows_of(kernels, name, values, count, dtype):
    out = np.zeros((count, COUNT), dtype)
    assert getattr(kernels, name)(*values, out, grid=COUNT // BLOCK, block=BLOCK) == []
    return out


@pytest.mark.parametrize(
    "name", ["int8", "uint16", "int32", "uint32", "int64", "uint64", "functions"]
)
def test_cpp_means_what_it_does_on_the_host(kernels, name):
    flags = ("-shared", "-Xcompiler", "-fPIC", "-cudart", "none")
    host = nvcc_support.compiled(natives.SOURCES / "conformance_host.cpp", *flags, name="host.so")
    values, expected = integers("u4" if name == "functions" else name), np.zeros((20, COUNT), "i8")
    ctypes.CDLL(host)[name](*(x.ctypes for x in (*values, expected)), COUNT)
    assert expected[:8].any(axis=1).all()
    assert_array_equal(rows_of(kernels, name, values, 20, "i8"), expected)


def test_integer_intrinsics(kernels):
    def signed(x, bits=32):
        return (x + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)

    def expected(a, b, c):
        both, low = b << 32 | a, (1 << 24) - 1
        yield from (a.bit_count(), 32 - a.bit_length(), (a & -a).bit_length())
        yield int(f"{a:032b}"[::-1], 2)
        yield sum((both >> 8 * (c >> 4 * i & 7) & 255) << 8 * i for i in range(4))
        yield from (a * b >> 32, signed(a) * signed(b) >> 32, (a & low) * (b & low), abs(a - b) + c)
        yield from (both << c % 32 >> 32, both >> min(c % 40, 32))
        yield c + sum(signed(a >> i, 8) * signed(b >> i, 8) for i in range(0, 32, 8))

    values = integers("u4")
    wanted = [[x % 2**32 for x in expected(*column)] for column in values.T.tolist()]
    assert rows_of(kernels, "intrinsics", values, 12, "u4").T.tolist() == wanted


@pytest.mark.parametrize(("name", "dtype"), [("singles", "f4"), ("doubles", "f8")])
def test_arithmetic_is_rounded_to_the_nearest(kernels, name, dtype):
    a, b, _ = values = floats(dtype)
    found = rows_of(kernels, name, values, 5, dtype)
    assert_array_equal(found[[0, 1, 2, 4]], [a + b, a * b, a / b, np.sqrt(a)])


@pytest.mark.parametrize(("name", "dtype"), [("singles", "f4"), ("doubles", "f8")])
def test_rounding_down_and_up_gives_the_neighbours_of_the_exact_value(kernels, name, dtype):
    values = floats(dtype, with_edges=False)
    values[0] = abs(values[0])
    found = [rows_of(kernels, name + way, values, 5, dtype) for way in ("_down", "", "_up")]
    assert (found[2] <= np.nextafter(found[0], np.array(np.inf, dtype))).all()
    exact = np.vectorize(lambda x: Fraction(float(x)))
    (a, b, c), (low, near, high) = exact(values), map(exact, found)
    wanted = np.array([a + b, a * b, a / b, a * b + c])
    assert ((low[:4] <= wanted) & (wanted <= high[:4])).all()
    assert (abs(near[:4] - wanted) == np.minimum(wanted - low[:4], high[:4] - wanted)).all()
    assert ((low[4] ** 2 <= a) & (a <= high[4] ** 2)).all()


@pytest.mark.parametrize(("name", "dtype"), [("halves", "f2"), ("bfloats", ml_dtypes.bfloat16)])
def test_floats_of_sixteen_bits(kernels, name, dtype):
    a, b, c = (values := floats(dtype)).astype("f8")
    wanted = np.array([a + b, a * b, np.fmax(a, b), np.where(a < b, c, a), a + c, b + c])
    found = rows_of(kernels, name, values, 6, dtype)
    assert_array_equal(found.astype("f8"), wanted.astype(dtype).astype("f8"))


def test_conversions_and_comparisons(kernels):
    a, b, _ = values = floats("f4")
    a[-4:] = 0.5, 2.5, -3e9, 65520
    whole, bits = np.nan_to_num(a.astype("f8")), a.view("i4")
    wanted = [
        *(np.clip(way(whole), -(2**31), 2**31 - 1) for way in (np.rint, np.trunc, np.floor)),
        np.clip(np.ceil(whole), 0, 2**32 - 1),
        *(a.astype(dtype) for dtype in ("f2", ml_dtypes.bfloat16)),
        *((bits & -65536).view("f4"), bits.astype("f4"), np.clip(whole, 0, 1), np.fmin(a, b)),
        *(np.floor(a), np.rint(a), a < b, ~(a >= b)),
    ]
    found = rows_of(kernels, "conversions", values, 14, "f8")
    assert_array_equal(found, [x.astype("f8") for x in wanted])


@pytest.mark.parametrize(("name", "dtype"), [("library_single", "f4"), ("library_double", "f8")])
def test_the_mathematical_library_is_within_its_bounds(kernels, name, dtype):
    values = np.random.default_rng(2).uniform([[-5], [0.01], [-3]], [[5], [50], [3]], (3, COUNT))
    values[2, ::2] *= 1e12  # which takes the slow way to reduce an angle
    a, b, c = (values := values.astype(dtype)).astype(np.longdouble)
    wanted = [
        np.exp(a),
        np.log(b),
        np.sin(c),
        np.cos(c),
        np.tanh(a),
        b**a,
        np.arctan2(a, b),
        b**-0.5,
    ]
    found = rows_of(kernels, name, values, 8, dtype)
    np.testing.assert_array_max_ulp(found, np.array(wanted, dtype), 4)


def test_shuffles_and_votes(kernels):
    a, b, _ = (values := integers("i4")[:, ::-1].copy()).reshape(3, -1, 32)
    lanes = np.arange(32)

    def each(x, width=32):
        return np.repeat(x, width)

    wanted = [
        np.take_along_axis(a, b % 32, 1),
        a[:, np.where(lanes < 3, lanes, lanes - 3)],
        a[:, np.where(lanes % 8 > 4, lanes, lanes + 3)],
        a[:, lanes ^ 5],
        each((a < b) @ (1 << lanes)),
        *(each((a % 32 == 0).any(1)), each((a % 32).all(1))),
        ((a[:, :, None] & 3) == (a[:, None] & 3)) @ (1 << lanes),
        each(a.reshape(-1, 8).max(1), 8),
        each((a < b).reshape(-1, BLOCK).sum(1), BLOCK),
        np.where(lanes % 2, b[:, lanes ^ 1] ^ 1, a[:, lanes ^ 1]),
    ]
    found = rows_of(kernels, "warps", values, 11, "i4")
    assert_array_equal(found, [x.ravel().astype("i4") for x in wanted])


def test_a_tile_of_two_warps_and_pairs_of_shorts():
    a, b, _ = values = integers("i4")
    found = rows_of(Running("conformance"), "wide_tiles", values, 3, "i4")
    assert_array_equal(found[0], np.repeat(a.reshape(-1, 64).max(1), 64))
    x, y = a.view("i2"), b.view("i2")
    assert_array_equal(found[1:].view("i2"), [np.maximum(x, y), x + y])


def test_atomics(kernels):
    x = integers("u4")[0]
    out, total, small = np.zeros(7, "u4"), np.zeros(1), np.zeros(2, "f2")
    assert kernels.atomics(x, out, total, small, grid=COUNT // BLOCK, block=BLOCK) == []
    wanted = [x.sum(), x.max(), x.view("i4").min(), np.bitwise_or.reduce(1 << x % 20)]
    wanted += [np.bitwise_xor.reduce(x), COUNT % 100, 3 * COUNT]
    assert out.tolist() == [int(x) % 2**32 for x in wanted]
    assert (total[0], small.tolist()) == (math.fsum(x), [COUNT, 0])


def test_a_modules_variables_start_as_written_and_last(kernels):
    first, second = np.zeros((2, 4, 4), "i4")
    assert kernels.variables(first, block=4) == kernels.variables(second, block=4) == []
    assert first.T[:3].tolist() == [[2, -3, 5, 7], [10, 20, 30, 10], [30] * 4]
    assert (first[0, 3] % 2, second[0, 3] - first[0, 3]) == (1, 2)


def test_a_cooperative_grid_waits_for_all_its_blocks(kernels):
    x, y = np.zeros((2, 6 * 48), "i4")
    assert kernels.across_the_grid(x, y, grid=6, block=48, form="cooperative") == []
    assert y.tolist() == list(range(6 * 48))[::-1]


def test_an_asynchronous_copy_has_arrived_after_its_wait(kernels):
    x, y = np.arange(64, dtype="i4"), np.zeros(64, "i4")
    assert kernels.staged(x, y, block=64) == []
    assert_array_equal(y, x[::-1])
