"""A launch that the driver rejects for its clusters gets a finding that says why."""

from ctypes import byref, pointer

import pytest
import support
from launch_support import Attribute, Config, kernel, launch

import cublas_safe as cs

pytestmark = pytest.mark.simulator
CLUSTER_DIMENSION, ALLOW_LARGE_CLUSTERS, INVALID_CLUSTER_SIZE = 4, 14, 912


def findings_of_launch(grid, cluster=None, compiled=None, large=False):
    cuda, function = support.driver(), kernel(cluster=compiled or ())
    cuda.cuFuncSetAttribute(function, ALLOW_LARGE_CLUSTERS, large)
    with cs.guard() as report:
        if cluster:
            attribute = pointer(Attribute(CLUSTER_DIMENSION, cluster))
            config = Config((grid, 1, 1, 32, 1, 1, 0), None, attribute, 1)
            cuda.lib.cuLaunchKernelEx(byref(config), function, None, None)
        else:
            launch(function, grid)
        found = [report.expect(finding.rule) for finding in report.findings]
    assert [x["status"] for x in report.failed_calls] == [INVALID_CLUSTER_SIZE] * len(found)
    return found


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ((3, (2, 1, 1)), "grid (3, 1, 1) is not a multiple of its cluster (2, 1, 1)"),
        ((9, (9, 1, 1)), "a cluster has 9 blocks, but this kernel allows 8"),
        ((17, (17, 1, 1), None, True), "a cluster has 17 blocks, but this kernel allows 16"),
        ((4, (2, 0, 1)), "give 1, not 0"),
        ((3, None, (2, 1, 1)), "grid (3, 1, 1) is not a multiple of its cluster (2, 1, 1)"),
        ((4, (4, 1, 1), (2, 1, 1)), "the kernel was compiled for (2, 1, 1)"),
    ],
)
def test_the_reason_is_named(given, reason):
    [finding] = findings_of_launch(*given)
    assert (finding.rule, finding.severity) == ("launch-config", "error")
    assert reason in str(finding)


@pytest.mark.parametrize(
    "given",
    [(3, (3, 1, 1)), (8, (8, 1, 1)), (16, (16, 1, 1), None, True), (4, (0, 0, 0))],
    ids=str,
)
def test_whole_clusters_are_silent(given):
    assert findings_of_launch(*given) == []
