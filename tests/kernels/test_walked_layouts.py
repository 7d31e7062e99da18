"""A kernel must walk an array as its strides say, however it learns of them."""

from ctypes import c_longlong, c_size_t

import numpy as np
import pytest
from kernel_support import Kernels, device
from support import View

import cublas_safe as cs

kernels = Kernels("layouts")
SHAPE = (7, 5)
ROWS = {"grid": 7, "block": 5}


def window():
    """base[:, :5], of a base with 7 rows of 24 floats."""
    return device(SHAPE, strides=(96, 4), room=7 * 96)


def by_columns(shape=SHAPE):
    return device(shape, strides=(4, 4 * shape[0]))


def test_a_flat_walk_of_a_window_touches_its_gaps():
    words = ("reads up to byte 140 with no regard to the strides", "(7, 5)")
    finding = kernels.twice(window(), device(35), **ROWS).assert_probable("wrong-layout", *words)
    assert finding.argument == "parameter 1 of twice"
    kernels.twice(device(35), window(), **ROWS).assert_probable("wrong-layout", "writes up to")


def test_so_does_that_of_a_column():
    column, y = device(7, strides=(96,), room=7 * 96), device(7)
    kernels.by_elements(column, y, 24, 0, grid=7).assert_silent()
    kernels.twice(column, y, block=7).assert_probable("wrong-layout")


def test_a_broadcast_row_has_fewer_elements_than_its_shape():
    row, y = device(SHAPE, strides=(0, 4), room=4096), device(35)
    kernels.by_elements(row, y, 0, 1, **ROWS).assert_silent()
    kernels.twice(row, y, **ROWS).assert_probable("wrong-layout")


def test_a_reversed_view_lies_before_its_address():
    x, y = View(cs.empty(4096, "u1"), (35,), strides=(-4,), offset=136), device(35)
    kernels.by_elements(x, y, 0, -1, block=35).assert_silent()
    kernels.twice(x, y, block=35).assert_probable("wrong-layout")


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("by_elements", (24, 1)),
        ("by_bytes", (c_size_t(96),)),
        ("by_padding", (19,)),
        ("by_constant", ()),
        ("by_structure", ((c_longlong * 2)(24, 1),)),
    ],
)
def test_the_strides_may_be_given_in_any_way(name, told):
    getattr(kernels, name)(window(), device(35), *told, **ROWS).assert_silent()


def test_also_in_device_memory():
    strides = cs.to_device(np.array([24, 1], "i8"))
    launch = kernels.by_memory(window(), device(35), cs.classify(strides).address, **ROWS)
    launch.assert_silent(read="part")


def test_the_width_is_not_the_stride():
    kernels.by_elements(window(), device(35), 5, 1, **ROWS).assert_probable("wrong-layout")


def test_a_view_may_stand_for_its_base():
    kernels.twice(window(), device(7 * 24), grid=7, block=24).assert_silent()


def test_a_base_may_be_walked_after_its_view_has_given_the_same_address():
    base = View(x := window().owner, (7, 24))
    assert View(x, SHAPE, strides=(96, 4)).address == base.address
    kernels.twice(base, device(35), **ROWS).assert_silent()


def test_the_host_may_launch_a_kernel_for_each_row():
    x, y = window(), device(5)
    for row in range(2):
        kernels.twice(x.address + 96 * row, y, block=5).assert_silent()


def test_a_stencil_may_read_the_halo_of_an_interior():
    interior = View(device((9, 7)).owner, SHAPE, strides=(28, 4), offset=32)
    kernels.smooth(interior, device(35), 7, **ROWS).assert_silent()


def test_arrays_in_different_orders_cannot_be_walked_in_step():
    words = "walks parameter 1 in step with parameter 2"
    kernels.twice(by_columns(), device(SHAPE), **ROWS).assert_probable("wrong-layout", words)
    words = "walks parameter 2 in step with parameter 1"
    kernels.twice(device(SHAPE), by_columns(), **ROWS).assert_probable("wrong-layout", words)


def test_the_one_input_in_another_order_is_named():
    launch = kernels.add(device(SHAPE), by_columns(), device(SHAPE), **ROWS)
    assert launch.assert_probable("wrong-layout").argument == "parameter 2 of add"


def test_arrays_that_share_an_order_can():
    kernels.twice(device(SHAPE), device(SHAPE), **ROWS).assert_silent()
    kernels.add(by_columns(), by_columns(), by_columns(), **ROWS).assert_silent()


def test_a_sum_or_a_flat_output_has_no_order():
    kernels.total(by_columns(), device(1), **ROWS).assert_silent()
    kernels.twice(by_columns(), device(35), **ROWS).assert_silent()


def test_a_kernel_may_change_the_order():
    kernels.transpose(device(SHAPE), by_columns(), **ROWS).assert_silent()
    kernels.by_elements(by_columns(), device(SHAPE), 1, 7, **ROWS).assert_silent()


def test_also_with_one_tile_of_shared_memory():
    launch = kernels.transpose_tile(device((16, 16)), by_columns((16, 16)), block=(16, 16))
    launch.assert_silent()


def test_an_optimisers_state_may_have_an_order_of_its_own_but_not_its_gradient():
    kernels.step(by_columns(), by_columns(), device(SHAPE), **ROWS).assert_silent()
    kernels.step(by_columns(), device(SHAPE), device(SHAPE), **ROWS).assert_probable("wrong-layout")
