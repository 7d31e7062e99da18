"""What a framework's kernels, and those of the user's that have no PTX, are taken to use."""

from ctypes import c_float, c_int, c_uint64

import pytest
from array_support import CUPY, PINNED
from stream_support import (
    BYTES,
    DEFAULT,
    FLOATS,
    Kernel,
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
from support import run_code

pytestmark = pytest.mark.simulator

ALL, HALF = c_int(FLOATS), c_int(FLOATS // 2)
scale = Kernel("_Z5scalePKfPfi")  # (const float *, float *, int)
sloppy = Kernel("_Z6sloppyPfS_i")  # (float *, float *, int)
bump = Kernel("_Z4bumpPfii")  # (float *, int first, int count)
ELEMENTWISE = "_ZN2at6native29vectorized_elementwise_kernelILi4EEEviT0_T1_"


def elementwise(*addresses, on, count=FLOATS):
    """As torch's takes them: the output first."""
    return by_framework(ELEMENTWISE, c_int(count), c_float(), (c_uint64 * 2)(*addresses), on=on)


@pytest.mark.parametrize("other", [read, write])
@pytest.mark.parametrize("parameter", [1, 2])
def test_whether_or_not_it_is_const_a_parameter_races_only_with_a_write(parameter, other):
    arrays = array(), array()
    with race_if(other is write, f"scale uses parameter {parameter}"):
        other(arrays[parameter - 1], stream())
        scale(*arrays, ALL, on=stream())


@pytest.mark.parametrize("whole", [False, True])
def test_and_only_with_a_write_of_its_whole_array(whole):
    x = array()
    with race_if(whole):
        write(x, stream(), BYTES if whole else BYTES // 2)
        scale(x, array(), ALL, on=stream())


def test_a_pointer_into_an_array_is_not_judged():
    x = array()
    with silence():
        write(x, stream())
        scale(x + BYTES // 2, array(), HALF, on=stream())


def test_two_such_kernels_never_race():
    x, y = array(), array()
    with silence():
        scale(x, y, ALL, on=stream())
        scale(x, y, ALL, on=stream())
        scale(y, x, ALL, on=stream())


def test_a_row_that_torch_broadcasts_is_not_its_whole_array():
    pool, strided = Pool(), (c_uint64 * 65)()
    x, y = pool.take(0), pool.take(1)
    strided[63:] = y, x
    name = "_ZN2at6native18elementwise_kernelILi128ELi2EZNS0_22gpu_kernel_impl_nocastEEviT1_"
    with silence():
        bump(x, HALF, HALF, on=stream())
        by_framework(name, ALL, strided, on=DEFAULT)
    with only("stream-race"):
        bump(y, HALF, HALF, on=stream())
        by_framework(name, ALL, strided, on=DEFAULT)


def test_the_result_of_a_frameworks_graph_can_race():
    x, side = Pool().take(), stream()
    with only("stream-race", "a graph's vectorized_elementwise_kernel writes"):
        with capture(side) as graph:
            elementwise(x, x, on=side)
        must("cuGraphLaunch", graph, side)
        scale(x, array(), ALL, on=DEFAULT)


def test_an_input_without_const_is_not_certain_to_be_written_by_the_graph():
    shared, a, b, side = array(), array(), array(), stream()
    with only("capture-escape"), capture(side):
        sloppy(shared, a, ALL, on=side)
        assert sloppy(shared, b, ALL, on=DEFAULT) == 0


def test_an_untyped_kernel_is_not_judged():
    x = array()
    with silence():
        write(x, stream())
        Kernel("untyped")(x, on=stream())


@pytest.mark.parametrize("same_stream", [False, True])
def test_the_library_reads_what_torch_has_just_written(same_stream):
    pool, side = Pool(), stream()
    x, y = pool.take(0), pool.take(1)
    words = ("vectorized_elementwise_kernel writes", "torch.cuda.current_stream().cuda_stream")
    with race_if(not same_stream, *words, "right.wait_stream(left)"):
        elementwise(x, y, on=side)
        scale(x, array(), ALL, on=side if same_stream else DEFAULT)


def test_torch_and_the_library_may_both_read():
    pool = Pool()
    x, y = pool.take(0), pool.take(1)
    with silence():
        elementwise(y, x, on=stream())
        scale(x, array(), ALL, on=stream())
        elementwise(pool.take(2), x, on=stream())


def test_a_frameworks_own_streams_are_not_judged():
    x = Pool().take()
    with silence():
        write(array(), stream())
        elementwise(x, x, on=stream())
        elementwise(x, x, on=stream())


@pytest.mark.parametrize("new", [False, True])
def test_an_unknown_kernel_writes_only_an_array_that_nothing_can_have_filled(new):
    pool, side = Pool(), stream()
    with race_if(new):
        write(array(), side)
        x = pool.take()
        if not new:
            write(array(), side)
        by_framework("triton_fused", x, ALL, on=side)
        scale(x, array(), ALL, on=DEFAULT)


def test_an_old_address_in_a_structures_padding_is_no_use():
    x = Pool().take()
    with silence():
        write(x, stream())
        by_framework("_ZN2at6native5otherEv", (c_uint64 * 3)(0, x, x), on=stream())


@pytest.mark.parametrize("is_output", [False, True])
def test_cupys_last_array_is_the_output(is_output):
    pool = Pool(CUPY)
    arrays = [pool.take(0), pool.take(1)]
    with race_if(is_output, "cupy.cuda.get_current_stream().ptr", "wait_event(left.record())"):
        described = ((c_uint64 * 4)(x, FLOATS, FLOATS, 4) for x in arrays)
        by_framework("cupy_negative__float32", *described, (c_uint64 * 3)(FLOATS), on=stream())
        scale(arrays[is_output], array(), ALL, on=DEFAULT)


@pytest.mark.parametrize("how", ["unordered", "same stream", "event", "framework's"])
def test_a_block_is_reused_while_work_on_the_old_array_is_queued(how):
    pool, side = Pool(), stream()
    x = pool.take()
    with only("use-after-free", "record_stream") if how == "unordered" else silence():
        if how == "framework's":
            elementwise(x, x, on=side)
        else:
            scale(x, array(), ALL, on=side)
        pool.give_back(x)
        if how == "event":
            follow(DEFAULT, side)
        y = pool.take()
        elementwise(y, y, on=side if how == "same stream" else DEFAULT)
        if how == "framework's":
            write(y, DEFAULT)


@pytest.mark.parametrize("waits", [False, True])
def test_pinned_memory_is_filled_again_while_its_upload_is_queued(cuda, waits):
    pool, side = Pool(PINNED, cuda.pinned(BYTES)), stream()
    with silence() if waits else only("use-after-free", "pinned memory of a freed array"):
        for _ in range(2):
            must("cuMemcpyHtoDAsync_v2", array(), staging := pool.take(), BYTES, side)
            if waits:
                must("cuStreamSynchronize", side)
            pool.give_back(staging)


@pytest.mark.parametrize("same_stream", [False, True])
def test_a_free_in_a_stream_must_follow_the_work_and_is_never_refused(cuda, same_stream):
    left, right = stream(), stream()
    wrong = only("use-after-free", "frees dptr", strict=True)
    with silence() if same_stream else wrong:
        x = cuda.made("cuMemAllocAsync", c_uint64(BYTES), c_uint64(left))
        write(x, left)
        assert call("cuMemFreeAsync", x, left if same_stream else right) == 0
        write(cuda.made("cuMemAllocAsync", c_uint64(BYTES), c_uint64(right)), right)


@pytest.mark.parametrize("kernels", [0, 1, 2])
def test_unread_kernels_may_signal_from_one_stream_to_the_other(kernels):
    x, flag, first, second = array(), array(), stream(), stream()
    with race_if(kernels < 2):
        write(x, first)
        for on in (first, second)[:kernels]:
            bump(flag, c_int(), c_int(1), on=on)
        read(x, second)


@pytest.mark.parametrize("pinned", [False, True])
def test_or_to_the_host_through_pinned_memory(cuda, pinned):
    x, flag, first = array(), cuda.pinned(64) if pinned else array(), stream()
    with race_if(not pinned):
        write(x, first)
        bump(flag, c_int(), c_int(1), on=first)
        read(x, stream())


@pytest.mark.parametrize("then", ["reads", "reads another", "waits", "loops"])
def test_a_frameworks_kernel_is_kept_for_the_users_very_first_work(then):
    run_code(f"""
        from streams.test_kernel_races import *
        then, pool, side = {then!r}, Pool(), stream()
        x, y = pool.take(0), pool.take(1)
        with race_if(then in ("reads", "loops"), "vectorized_elementwise_kernel writes"):
            elementwise(x, y, on=side)
            for _ in range(1000 * (then == "loops")):
                elementwise(y, y, on=side)
            if then == "waits":
                follow(DEFAULT, side)
            scale(array() if then == "reads another" else x, array(), ALL, on=DEFAULT)
    """)
