"""The simulator judges a launch's clusters. Each status here is the one that an H100 gives."""

from ctypes import byref, pointer

import pytest
import support
from launch_support import Attribute, Config, kernel, launch, synchronize

pytestmark = pytest.mark.simulator
CLUSTER_DIMENSION, ALLOW_LARGE_CLUSTERS, INVALID_CLUSTER_SIZE = 4, 14, 912


def launch_in_clusters(function, grid, cluster):
    grid, cluster = ((*sizes, 1, 1)[:3] for sizes in (grid, cluster))
    config = Config((*grid, 32, 1, 1, 0), None, pointer(Attribute(CLUSTER_DIMENSION, cluster)), 1)
    return support.driver().lib.cuLaunchKernelEx(byref(config), function, None, None)


@pytest.mark.parametrize(
    ("grid", "cluster"), [([4], [2]), ([3], [3]), ([8], [8]), ([4], [0, 0, 0])], ids=str
)
def test_a_grid_of_whole_clusters_is_launched(cuda, grid, cluster):
    assert launch_in_clusters(kernel(), grid, cluster) == 0


@pytest.mark.parametrize(
    ("grid", "cluster"),
    [([3], [2]), ([4, 3], [2, 2]), ([9], [9]), ([4, 4], [4, 4]), ([4], [0])],
    ids=str,
)
def test_an_uneven_large_or_empty_cluster_is_rejected_and_harms_nothing(cuda, grid, cluster):
    assert launch_in_clusters(kernel(), grid, cluster) == INVALID_CLUSTER_SIZE
    assert synchronize() == 0


def test_a_kernel_may_allow_clusters_of_sixteen(cuda):
    function = kernel()
    cuda.cuFuncSetAttribute(function, ALLOW_LARGE_CLUSTERS, 1)
    assert launch_in_clusters(function, [16], [16]) == 0
    assert launch_in_clusters(function, [17], [17]) == INVALID_CLUSTER_SIZE


def test_a_compiled_cluster_size_binds_every_launch(cuda):
    function = kernel(cluster=[2])
    assert [cuda.made("cuFuncGetAttribute", x, function) for x in range(10, 14)] == [1, 2, 1, 1]
    assert [launch(function, grid) for grid in (4, 3)] == [0, INVALID_CLUSTER_SIZE]
    assert [launch_in_clusters(function, [4], [x]) for x in (2, 4)] == [0, INVALID_CLUSTER_SIZE]
