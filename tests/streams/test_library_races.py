"""cuFFT's and NCCL's work is queued on its own stream, and reads and writes what it should."""

from ctypes import c_void_p

import nccl_support
import pytest
from fft_support import Transform, cufft, execute, made_plan, new_plan
from stream_support import array, follow, race_if, read, stream, write
from support import SIMULATED

import cublas_safe as cs

N = 64


@pytest.fixture(autouse=True)
def _hooks(cuda):
    with cs.guard():
        pass


def on_stream(plan, on):
    assert cufft().cufftSetStream(plan, c_void_p(on)) == 0
    return plan


@pytest.mark.parametrize("order", ["same stream", "event", "none"])
def test_a_transform_runs_on_its_plans_stream(order):
    x, y, own = array(), array(), stream()
    other = own if order == "same stream" else stream()
    plan = on_stream(new_plan(Transform("C2C", (N,)), "1d"), own)
    with race_if(order == "none", "cufftExecC2C writes odata"):
        assert execute("C2C", plan, x, y) == 0
        if order == "event":
            follow(other, own)
        read(y, other)


@pytest.mark.parametrize("kind", ["C2C", "R2C", "C2R"])
def test_only_a_transform_to_reals_races_with_a_reader_of_its_input(kind):
    x, y, other = array(), array(), stream()
    plan = on_stream(new_plan(Transform(kind, (N,)), "1d"), stream())
    with race_if(kind == "C2R"):
        assert execute(kind, plan, x, y) == 0
        read(x, other)


@pytest.mark.parametrize("apart", [False, True])
def test_plans_may_share_a_work_area_on_one_stream(apart):
    transform, first = Transform("C2C", (N if SIMULATED else 20011,)), stream()
    (plan, size), (twin, _) = (made_plan(transform, own_work_area=True) for _ in range(2))
    area, (x, y) = c_void_p(array(size)), (array(transform.extent(0)) for _ in range(2))
    for each, on in ((plan, first), (twin, stream() if apart else first)):
        assert cufft().cufftSetWorkArea(on_stream(each, on), area) == 0
    with race_if(apart):
        assert execute("C2C", plan, x, x) == 0
        assert execute("C2C", twin, y, y) == 0


@pytest.fixture
def comm():
    made = nccl_support.new_communicator()
    yield made
    assert nccl_support.nccl().ncclCommDestroy(made) == 0


@pytest.mark.parametrize("apart", [False, True])
def test_a_collective_runs_on_the_stream_that_it_is_given(comm, apart):
    x, y, first = array(), array(), stream()
    second = stream() if apart else first
    with race_if(apart, "ncclAllReduce reads sendbuff"):
        write(x, first)
        assert nccl_support.call("ncclAllReduce", comm, [x, y], N, stream=second) == 0


def test_the_root_of_a_broadcast_only_reads(comm):
    x, own, other = array(), stream(), stream()
    with race_if(False):
        assert nccl_support.call("ncclBcast", comm, [x], N, stream=own) == 0
        read(x, other)


def exchange(comm, x, y, sender, receiver):
    assert nccl_support.nccl().ncclGroupStart() == 0
    assert nccl_support.call("ncclSend", comm, [x], N, stream=sender) == 0
    assert nccl_support.call("ncclRecv", comm, [y], N, stream=receiver) == 0
    assert nccl_support.nccl().ncclGroupEnd() == 0


@pytest.mark.parametrize("outsider", [None, "before", "after"])
def test_a_group_joins_its_own_streams_and_no_other(comm, outsider):
    x, y, sender, receiver, other = array(), array(), stream(), stream(), stream()
    with race_if(outsider):
        write(x, other if outsider == "before" else receiver)
        exchange(comm, x, y, sender, receiver)
        read(y, other if outsider == "after" else sender)
