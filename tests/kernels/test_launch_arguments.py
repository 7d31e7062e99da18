"""What is certain to be wrong with a launch: its table, its packed buffer, or its stream."""

import ctypes
import mmap
from ctypes import addressof, c_int, c_void_p

import pytest
from kernel_support import device
from launch_support import FORMS, kernel, launch, pack
from parameter_support import scale
from support import refused, trace

import cublas_safe as cs

pytestmark = pytest.mark.simulator
NULL, N = c_void_p(), c_int(100)
TABLE = (addressof(NULL), addressof(NULL), addressof(N))
each_form = pytest.mark.parametrize("form", FORMS)


def assert_refused(rule, *words, function=None, **options):
    with refused(rule, None, *words), cs.guard(), trace() as operations:
        assert launch(function or scale(), **options) != 0
    assert operations == []


def assert_silent(**options):
    with cs.guard(strict=True) as report:
        assert launch(scale(), **options) == 0
    assert not report.findings


@each_form
def test_a_table_needs_an_entry_for_each_parameter(form):
    words = "scale takes 3 parameters, but the table has 2"
    assert_refused("launch-arguments", words, table=TABLE[:2], form=form)
    assert_silent(table=TABLE, form=form)
    assert_silent(table=(*TABLE, None), form=form)


def test_also_without_types():
    function = kernel("plain", sizes=(8, 8, 4))
    assert_refused("launch-arguments", "plain takes 3", function=function, table=TABLE[:2])


@each_form
def test_an_entry_is_the_address_of_a_value_and_not_the_value(form):
    for at, value in ((0, device((4,)).address), (1, 0), (2, 100)):
        table = (*TABLE[:at], value, *TABLE[at + 1 :])
        words = f"entry {at} of the table for scale is {value:#x}"
        assert_refused("launch-arguments", words, table=table, form=form)


@pytest.fixture
def edge():
    """Where readable memory ends."""
    pages = mmap.mmap(-1, 2 * mmap.PAGESIZE)
    end = addressof(ctypes.c_char.from_buffer(pages)) + mmap.PAGESIZE
    assert ctypes.CDLL(None).mprotect(c_void_p(end), mmap.PAGESIZE, 0) == 0
    yield end
    pages.close()


def test_the_whole_of_a_value_must_be_readable(edge):
    assert_silent(table=(edge - 8, edge - 8, edge - 4))
    assert_refused("launch-arguments", "entry 1", table=(edge - 8, edge - 4, edge - 4))


def test_so_must_a_table_that_python_knows_nothing_of(edge):
    def launch_with(count):
        ctypes.memmove(edge - 8 * count, (c_void_p * 3)(*TABLE), 8 * count)
        table = c_void_p(edge - 8 * count)
        return ctypes.CDLL("libcuda.so.1").cuLaunchKernel(scale(), *[1] * 6, 0, NULL, table, NULL)

    with refused("launch-arguments", "kernelParams", "the table has 2"), cs.guard():
        assert launch_with(3) == 0
        assert launch_with(2) != 0


@pytest.mark.parametrize("form", ["plain", "extended"])
def test_a_packed_buffer_must_end_with_the_last_parameter(form):
    whole = pack(None, None, N)
    words = "the packed buffer has 19 bytes, but scale takes 20"
    assert_refused("launch-arguments", words, packed=whole[:-1], form=form)
    assert_silent(packed=whole, form=form)
    assert_refused("launch-arguments", "has 24 bytes", packed=whole + bytes(4), form=form)


def test_and_so_must_leave_room_for_padding():
    function = kernel("_Z1kiPf", sizes=(4, 8))
    assert_refused("launch-arguments", "takes 16", function=function, packed=bytes(12))


def test_a_kernel_without_parameters_needs_no_table():
    with cs.guard(strict=True) as report:
        assert launch(kernel("_Z1kv"), table=()) == 0
    assert report.launches == {"total": 1, "foreign": 1, "typed": 1}


@each_form
def test_a_stream_is_a_handle_or_one_of_the_three_default_streams(form, cuda):
    for stream in (None, 1, 2, cuda.stream()):
        assert_silent(table=TABLE, stream=stream, form=form)
    for stream in (3, 35, 0xFFFFFFFFA4000200):
        assert_refused(
            "invalid-handle", "not a valid stream", table=TABLE, stream=stream, form=form
        )
