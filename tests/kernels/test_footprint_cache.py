"""What is kept of one launch never decides another that differs from it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from kernel_support import Kernels, device, readings
from nvcc_support import launches_succeed
from support import driver

import cublas_safe as cs

kernels = Kernels("bounds")


def test_the_same_launch_with_other_addresses():
    x, y, short, host = device(64), device(64), device(63), np.ones(64, "f4")
    for _ in range(2):
        kernels.twice(x, y, 64, block=64).assert_silent()
        kernels.twice(x, short, 64, block=64).assert_refused("out-of-bounds")
        kernels.twice(y, x, 64, block=64).assert_silent()
        kernels.twice(host, y, 64, block=64).assert_refused("host-pointer")


def test_with_another_alignment():
    x, y = device(64), device(64)
    for offset in (0, 4, 16, 8, 32, 20, 0):
        launch = kernels.copy_wide(x.address + offset, y, block=8)
        launch.assert_refused("misaligned") if offset % 16 else launch.assert_silent()


def test_with_null_in_place_of_an_address():
    y, short = device(48), device(47)
    for _ in range(2):
        kernels.add_bias(y, None, block=48).assert_silent()
        kernels.add_bias(y, short, block=48).assert_refused("out-of-bounds")
        kernels.add_bias(y, y, block=48).assert_silent()
        kernels.add_bias(None, y, block=48).assert_refused("invalid-pointer")


def test_with_another_distance_between_two_pointers():
    y = device(64)
    for floats in (64, 65, 10, 200, 64):
        launch = kernels.fill_range(y, y.address + 4 * floats, block=32)
        launch.assert_refused("out-of-bounds") if floats > 64 else launch.assert_silent()


def test_with_another_count_grid_block_or_shared_size():
    x, y = device(256), device(64)
    for _ in range(2):
        kernels.twice(x, y, 65, grid=2, block=32).assert_silent()
        kernels.twice(x, y, 65, grid=3, block=32).assert_refused("out-of-bounds")
        kernels.twice(x, y, 64, grid=3, block=32).assert_silent()
        kernels.twice(x, y, 65, grid=2, block=33).assert_refused("out-of-bounds")
        kernels.reverse_dynamic(y, block=32, shared=128).assert_silent()
        kernels.reverse_dynamic(y, block=32, shared=124).assert_refused("out-of-bounds")


def test_after_more_sizes_than_are_kept():
    y = device(3000)
    with launches_succeed(), cs.guard(strict=True) as report:
        assert not any(kernels.fill_by_grid(y.place, n, block=32).go() for n in range(3001))
    assert readings(report) == {"whole": 3001}
    kernels.fill_by_grid(y, 3001, block=32).assert_refused("out-of-bounds")
    kernels.fill_by_grid(y, 1, block=32).assert_silent()


def test_each_of_several_threads_gets_its_own_verdicts():
    fresh, sizes = Kernels("bounds"), (100, 200, 300, 400)
    arrays = [device(size) for size in sizes]
    assert fresh.module

    def refusals(size, y):
        driver()
        counts = range(size - 50, size + 3)
        return [n for n in counts if fresh.fill_by_grid(y.place, n, block=32).go()]

    with launches_succeed(), cs.guard() as report, ThreadPoolExecutor(len(sizes)) as pool:
        refused = list(pool.map(refusals, sizes, arrays))
        report.expect("out-of-bounds")
    assert refused == [[size + 1, size + 2] for size in sizes]
    assert readings(report) == {"whole": 4 * 53}
