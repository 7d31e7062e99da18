"""Each check of the typed pointers of a kernel with no PTX, beside the nearest right programs."""

import ctypes
from ctypes import c_double, c_float, c_int

import numpy as np
import pytest
from array_support import TORCH
from kernel_support import device
from launch_support import FORMS, launch, pack
from parameter_support import SCALE, findings, launch_named, rules, scale
from support import View, driver, refused, trace
from wrong_addresses import freed, host, truncated

import cublas_safe as cs
from cublas_safe._native import lib

pytestmark = pytest.mark.simulator
N = c_int(100)


def dead_block():
    with cs.guard():
        slab = driver().alloc(4096)
        lib.cs_array_born(TORCH, slab, 512, 0)
        lib.cs_array_died(TORCH, slab, 0)
    return None, slab


def doubles():
    x = device((100,), "f8")
    return x, x.address


MISTAKES = {
    host: ("host-pointer", "is a host array"),
    freed: ("use-after-free", "has been freed"),
    dead_block: ("use-after-free", "has been freed"),
    truncated: ("invalid-pointer", "probably truncated"),
    doubles: ("wrong-dtype", "float64"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_an_error_that_names_the_kernel_and_the_parameter(mistake):
    out = device((100,))
    _array, address = mistake()
    rule, words = MISTAKES[mistake]
    (finding,) = findings(SCALE, address, out.address, N)
    assert (finding.rule, finding.argument) == (rule, "parameter 1 of scale")
    assert words in str(finding)
    assert "it is declared float const*" in str(finding)


@pytest.mark.parametrize("mistake", MISTAKES)
def test_under_strict_it_is_refused_and_the_next_launch_works(mistake):
    good = device((100,))
    _array, address = mistake()
    rule, words = MISTAKES[mistake]
    with refused(rule, "parameter 2 of scale", words), cs.guard(strict=True), trace() as operations:
        assert launch(scale(), 1, 1, good.address, address, N) != 0
        assert launch(scale(), 1, 1, good.address, good.address, N) == 0
    assert operations == [("launch", 1)]


@pytest.mark.parametrize("form", FORMS)
def test_every_launch_function_is_checked(form):
    x, y = device((100,)), device((100,), "f8")
    assert rules(SCALE, x.address, y.address, N, form=form) == ["wrong-dtype"]
    assert rules(SCALE, x.address, x.address, N, form=form) == []


@pytest.mark.parametrize("form", ["plain", "extended"])
def test_so_are_the_pointers_in_a_packed_buffer(form):
    x, y = device((100,)), device((100,), "f8")
    with refused("wrong-dtype", "parameter 2 of scale"), cs.guard(strict=True):
        assert launch(scale(), packed=pack(x.address, x.address, N), form=form) == 0
        assert launch(scale(), packed=pack(x.address, y.address, N), form=form) != 0


def test_each_wrong_parameter_has_its_finding():
    x, y = np.ones(100, "f4"), device((100,), "f8")
    assert sorted(rules(SCALE, x.ctypes.data, y.address, N)) == ["host-pointer", "wrong-dtype"]


@pytest.mark.parametrize("value", [None, 1, 3, 256, 2**64 - 1, 2**32 - 1, 0xDEADBEEF, 0xBAD << 48])
def test_null_and_sentinels_are_silent(value):
    assert rules(SCALE, value, None, N) == []


def test_low_bits_that_merely_fall_inside_an_allocation_are_no_truncation():
    x = device((100,))
    assert rules(SCALE, (x.address + 64) % (1 << 32), None, N) == []


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("_Z1kPKf", "f4"), ("_Z1kPKd", "f8"), ("_Z1kPKSt7complexIfE", "c8"), ("_Z1kPKv", "c16")],
)
def test_a_host_scalar_may_be_unused_but_two_numbers_are_an_array(name, dtype):
    one, two, plain = np.ones(1, dtype), np.ones(2, dtype), c_double(1)
    assert rules(name, one.ctypes.data) == rules(name, ctypes.addressof(plain)) == []
    assert rules(name, two.ctypes.data) == ["host-pointer"]


def test_a_ctypes_array_is_a_host_array_too():
    x, function = (c_float * 100)(), scale()
    with refused("host-pointer", "parameter 1 of scale"), cs.guard(strict=True):
        launch(function, 1, 1, ctypes.addressof(x), None, N)


def test_host_memory_that_the_gpu_can_reach_is_silent(cuda):
    pinned = np.ctypeslib.as_array((c_float * 100).from_address(cuda.pinned(400)))
    assert rules(SCALE, pinned.ctypes.data, cuda.managed(400), N) == []
    pageable = np.ones(100, "f4")
    with cs.guard(allow_pageable=True) as report:
        launch(scale(), 1, 1, pageable.ctypes.data, None, N)
    assert not report.findings


@pytest.mark.parametrize(
    ("pointee", "right", "wrong"),
    [
        ("f", "f4 c8 u1 i4 u8", "f8 f2"),
        ("d", "f8 c16 i1 i8", "f4 c8"),
        *((x, "i2 i4 i8 f2 f4 f8", "") for x in "ijxy"),
        ("6__half", "f2 u2 i2", "f4"),
        ("6float2", "f4 c8", "c16"),
        ("7double2", "f8 c16", "c8"),
        ("Pf", "u8 i8", "f4"),
        *((x, "f2 f4 f8 i4 c8", "") for x in ("v", "c", "h", "t", "4int4", "6float4", "5Point")),
    ],
)
def test_which_arrays_a_type_takes(pointee, right, wrong):
    for dtype in (*right.split(), *wrong.split()):
        x = device((64,), dtype)
        assert rules(f"_Z1kP{pointee}", x.address, block=64) == ["wrong-dtype"] * (
            dtype in wrong.split()
        )


def test_of_two_views_of_a_buffer_the_one_that_fits_counts():
    x = device((100,), "f8")
    floats = View(x.address, (200,))
    assert rules(SCALE, floats.address, None, N) == []


def test_a_work_array_may_be_cut_into_parts_of_other_types():
    work, other = device((100,)), device((100,))
    (finding,) = findings("_Z1kPKdPKd", other.address, other.address + 200)
    assert (finding.rule, finding.argument) == ("wrong-dtype", "parameter 1 of k")
    assert rules("_Z1kPfPd", work.address, work.address + 200) == []
    assert rules("_Z1kPKfPKd", work.address, work.address + 200) == []


def test_an_output_has_the_length_that_the_kernel_is_told_and_a_workspace_need_not():
    flat, matrix = device((100,), "f8"), device((20, 10), "f8")
    assert rules("_Z1kPfi", flat.address, c_int(100)) == ["wrong-dtype"]
    assert rules("_Z1kPfii", flat.address, c_int(4), c_int(25)) == ["wrong-dtype"]
    assert rules("_Z1kPf", flat.address, grid=2, block=50) == ["wrong-dtype"]
    assert rules("_Z1kPfi", matrix.address, c_int(7)) == ["wrong-dtype"]
    assert rules("_Z1kPfi", flat.address, c_int(200)) == rules("_Z1kPKf", flat.address) == []


def test_a_pointer_that_was_moved_says_nothing_of_the_array_that_it_lands_in():
    """A one-based pointer lies in the array before its own."""
    keys = device((50,), "f8")
    assert rules("_Z1kPKf", keys.address + 396) == []
    assert rules("_Z1kPKf", keys.address) == ["wrong-dtype"]


def test_what_a_kernel_has_filled_through_a_void_pointer_has_no_type_left():
    scratch, kept = device((100,), "f8"), device((100,), "f8")
    assert rules("_Z1kPvPKv", scratch.address, kept.address) == []
    assert rules("_Z1kPKf", scratch.address) == []
    assert rules("_Z1kPKf", kept.address) == ["wrong-dtype"]


def test_an_end_pointer_may_be_the_start_of_another_array(cuda):
    x = device((100,), room=1200)
    neighbour = View(x.address + 400, (100,), "f8")
    assert rules("_Z1kPKfS0_", x.address, neighbour.address) == []
    assert rules("_Z1kPKfPf", x.address, neighbour.address, block=100) == ["wrong-dtype"]
    assert rules("_Z1kPKfS0_", cuda.alloc(400), neighbour.address) == ["wrong-dtype"]


def test_or_of_a_dead_block_or_of_nothing(cuda):
    with cs.guard():
        slab = cuda.alloc(4096)
        for block in (slab, slab + 512):
            lib.cs_array_born(TORCH, block, 512, 0)
        lib.cs_array_died(TORCH, slab + 512, 0)
    assert rules("_Z1kPKfS0_", slab, slab + 512) == rules("_Z1kPKfS0_", slab, slab + 4096) == []
    assert rules("_Z1kPKfS0_", None, slab + 512) == ["use-after-free"]


def test_its_alignment_its_strides_and_its_length_are_not_judged():
    column = device((100,), strides=(12,), room=1200)
    assert rules(SCALE, column.address, device((101,)).address + 2, c_int(4096), grid=128) == []


def test_a_rule_can_be_ignored():
    x = device((100,), "f8")
    with cs.guard(strict=True, ignore=["wrong-dtype"]) as report:
        assert launch_named(SCALE, x.address, None, N) == 0
    assert not report.findings
