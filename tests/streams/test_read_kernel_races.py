"""Races between the bytes that kernels are shown to touch, and such kernels in graphs."""

from ctypes import c_float, c_int, c_uint64

import pytest
from kernel_support import Kernels
from nvcc_support import launches_succeed
from stream_support import (
    BYTES,
    DEFAULT,
    FLOATS,
    Pool,
    array,
    by_framework,
    call,
    capture,
    follow,
    must,
    only,
    race_if,
    read,
    silence,
    stream,
    write,
)

kernels = Kernels("races")
HALF = FLOATS // 2


@pytest.fixture(autouse=True)
def loaded():
    """The driver may wait for the whole GPU as it loads a kernel."""
    for name in kernels.names:
        kernels.function(name)
    with launches_succeed():
        yield


def queue(name, *arguments, on=None, count=FLOATS):
    """With a thread for each of `count` elements, and unless told, on a stream of its own."""
    on = stream() if on is None else on
    assert getattr(kernels, name)(*arguments, block=count, stream=on).go() == 0


def zeros():
    must("cuMemsetD8_v2", x := array(), 0, BYTES)
    return x


@pytest.mark.parametrize("other", [read, write])
@pytest.mark.parametrize("parameter", [1, 2])
def test_the_ptx_says_which_parameter_is_written(parameter, other):
    arrays, verb = (array(), array()), "writes" if parameter == 2 else "reads"
    with race_if(parameter == 2 or other is write, f"twice {verb} parameter {parameter}"):
        queue("twice", *arrays)
        other(arrays[parameter - 1], stream())


@pytest.mark.parametrize("same_output", [False, True])
def test_two_launches_may_share_an_input_that_is_not_const(same_output):
    x, y, other = array(), array(), array()
    with race_if(same_output, "parameter 2 of twice is written"):
        queue("twice", x, y)
        queue("twice", x, y if same_output else other)


@pytest.mark.parametrize("waits", [False, True])
def test_a_consumer_must_wait_for_its_producer(waits):
    x, y, z, first, second = array(), array(), array(), stream(), stream()
    with race_if(not waits, "twice writes parameter 2", "twice reads parameter 1"):
        queue("twice", x, y, on=first)
        if waits:
            follow(second, first)
        queue("twice", y, z, on=second)


@pytest.mark.parametrize("first", [HALF - 1, HALF])
@pytest.mark.parametrize("by", ["index", "address"])
def test_halves_race_if_they_share_one_element(by, first):
    y = array()
    with race_if(first < HALF):
        queue("bump", y, 0, 1, count=HALF)
        queue("bump", *((y, first) if by == "index" else (y + 4 * first, 0)), 1, count=HALF)


@pytest.mark.parametrize("offset", [399, 400])
def test_or_one_byte_with_a_copy(offset):
    y = array()
    with race_if(offset < 400):
        queue("bump", y, 0, 1, count=100)
        read(y + offset, stream(), 1)


@pytest.mark.parametrize("first", [1, 2])
def test_even_and_odd_elements_are_apart(first):
    y = array()
    with race_if(first == 2):
        queue("bump", y, 0, 2, count=100)
        queue("bump", y, first, 2, count=100)


@pytest.mark.parametrize("column", [15, 16])
def test_so_are_the_left_and_the_right_of_a_matrix(column):
    y = array()
    with race_if(column < 16):
        for first in (0, column):
            assert kernels.fill_tile(y, first, 32, grid=32, block=16, stream=stream()).go() == 0


def test_addresses_that_depend_on_data_may_divide_an_array():
    indices, y = zeros(), array()
    with silence():
        queue("scatter", indices, y, count=1)
        queue("bump", y, HALF, 1, count=HALF)


def test_atomics_do_not_race_with_each_other():
    total = array()
    with silence():
        queue("count", total)
        queue("count", total)


@pytest.mark.parametrize("other", [read, write, lambda x, on: queue("bump", x, 0, 1, on=on)])
def test_but_they_do_with_a_plain_use(other):
    total = array()
    with only("stream-race", "count writes parameter 1"):
        queue("count", total)
        other(total, stream())


def test_a_look_before_an_atomic_update_is_part_of_it():
    most = array()
    with silence():
        queue("raise_to", most, 1)
        queue("raise_to", most, 2)


def test_a_loop_that_retries_an_update_waits_for_nobody():
    product, y = zeros(), array()
    with only("stream-race", "multiply_into writes parameter 2"):
        queue("multiply_into", product, y, count=32)
        read(y, stream())


def test_a_volatile_flag_is_meant_to_be_shared():
    flag, seen = array(), array()
    with silence():
        queue("copy_flag", flag, seen, count=1)
        queue("raise_flag", flag, count=1)
        write(flag, stream(), 4)


def test_kernels_may_order_themselves_by_a_flag():
    x, y, flag = array(), array(), zeros()
    with silence():
        queue("fill_and_signal", x, flag, count=32)
        queue("wait_and_copy", x, y, flag, count=32)


def test_a_kernel_may_wait_for_a_flag_that_a_memset_raises():
    x, y, flag, side = array(), array(), zeros(), stream()
    with silence():
        write(x, side)
        write(flag, side, 4)
        queue("wait_and_copy", x, y, flag, count=32)


def test_what_follows_a_kernel_that_signals_may_have_waited_for_it():
    x, flag = array(), zeros()
    with silence():
        queue("fill_and_signal", x, flag, count=32)
        read(x, stream(), 128)


@pytest.mark.simulator
@pytest.mark.parametrize("order", [1, -1], ids=["after", "before"])
@pytest.mark.parametrize("whole", [False, True])
def test_torch_reads_all_or_the_other_half_of_what_a_kernel_writes(whole, order):
    pool, name = Pool(), "_ZN2at6native29vectorized_elementwise_kernelILi4EEEviT0_T1_"
    x, y = pool.take(0), pool.take(1)
    count = c_int(FLOATS if whole else HALF)
    steps = (
        lambda: queue("bump", x, HALF, 1, count=HALF),
        lambda: by_framework(name, count, c_float(), (c_uint64 * 2)(y, x), on=DEFAULT),
    )
    with race_if(whole):
        for step in steps[::order]:
            step()


@pytest.mark.parametrize("used", ["input", "output"])
def test_a_graph_writes_only_what_its_kernels_do(used):
    x, y, side = array(), array(), stream()
    with race_if(used == "output", "a graph's twice writes parameter 2"):
        with capture(side) as graph:
            queue("twice", x, y, on=side)
        must("cuGraphLaunch", graph, side)
        read(x if used == "input" else y, DEFAULT)


@pytest.mark.parametrize("needs_result", [False, True])
def test_a_launch_that_escapes_a_capture_is_refused_if_it_needs_the_graphs_result(needs_result):
    x, y, z, side = array(), array(), array(), stream()
    with only("capture-escape", refused=needs_result), capture(side):
        queue("twice", x, y, on=side)
        status = kernels.twice(y if needs_result else x, z, block=32, stream=DEFAULT).go()
    assert bool(status) == needs_result


def test_an_overrun_is_refused_as_it_is_captured():
    x, y, side = array(), array(BYTES - 4), stream()
    with only("out-of-bounds", refused=True), capture(side) as graph:
        assert kernels.twice(x, y, block=FLOATS, stream=side).go() != 0
    assert graph, "the refused launch has not broken the capture"


def test_a_replay_is_refused_once_a_kernels_array_has_gone(cuda):
    x, y, side = array(1 << 24), array(), stream()
    with only("use-after-free", "parameter 1 of a graph's twice", refused=True):
        with capture(side) as graph:
            queue("twice", x, y, on=side)
        must("cuGraphLaunch", graph, side)
        cuda.free(x)
        assert call("cuGraphLaunch", graph, side) != 0


def test_a_pointer_that_the_kernel_may_leave_unused_does_not_race():
    side, a, b, y = array(), array(), array(), array()
    must("cuMemsetD8_v2", side, 0, BYTES)
    with silence():
        write(a, stream())
        queue("pick", side, a, b, y)
    with race_if(True, "parameter 2 of scatter"):
        write(y, stream())
        queue("scatter", side, y)
