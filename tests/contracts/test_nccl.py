"""NCCL under the guard. The prover tries every extent; these are the other mistakes."""

import ctypes
import os
import select
import subprocess
import sys
import textwrap
from ctypes import POINTER, byref, c_int, c_size_t, c_void_p

import numpy as np
import pytest
from nccl_support import (
    FLOAT32,
    INVALID_ARGUMENT,
    SUM,
    UniqueId,
    call,
    nccl,
    new_communicator,
    unique_id,
)
from support import SUPPORT, refused, went_on

import cublas_safe as cs

COUNT, PART, INT8 = 8, 32, 0


@pytest.fixture
def comm(cuda):
    made = new_communicator()
    yield made
    cuda.cuCtxSynchronize()
    nccl().ncclCommDestroy(made)


def guarded(function, *arguments):
    with cs.guard() as report:
        status = function(*arguments)
        findings = [report.expect(finding.rule) for finding in report.findings]
    return status, findings


def assert_silent(*arguments):
    assert guarded(call, *arguments) == (0, [])


def refusal(rule, argument, *arguments, function=call):
    status, (finding,) = guarded(function, *arguments)
    assert (finding.rule, finding.argument, status) == (rule, argument, INVALID_ARGUMENT)
    return finding


def test_a_count_in_bytes_is_refused(cuda, comm):
    x = cuda.alloc(PART)
    finding = refusal("out-of-bounds", "buff", "ncclBcast", comm, [x], PART)
    assert "the count is not in bytes" in finding.hint
    assert_silent("ncclBcast", comm, [x], PART, INT8)


def test_no_buffer_is_needed_for_no_elements(cuda, comm):
    assert_silent("ncclAllReduce", comm, [0, 0], 0)
    refusal("invalid-pointer", "sendbuff", "ncclAllReduce", comm, [0, cuda.alloc(4)], 1)


def test_only_numbers_that_are_reduced_need_alignment(cuda, comm):
    odd, even = cuda.alloc(2 * PART) + 1, cuda.alloc(PART)
    assert_silent("ncclAllGather", comm, [odd, even], COUNT)
    refusal("misaligned", "sendbuff", "ncclAllReduce", comm, [odd, even], COUNT)


@pytest.mark.parametrize("name", ["ncclAllReduce", "ncclReduce", "ncclBroadcast", "ncclAlltoAll"])
def test_buffers_may_be_the_same_or_apart_but_not_shifted(cuda, comm, name):
    x = cuda.alloc(2 * PART)
    assert_silent(name, comm, [x, x], COUNT)
    assert_silent(name, comm, [x, x + PART], COUNT)
    assert "the same address" in refusal("overlap", "recvbuff", name, comm, [x, x + 4], COUNT).hint


@pytest.mark.simulator
@pytest.mark.parametrize(
    "name", ["ncclAllGather", "ncclReduceScatter", "ncclGather", "ncclScatter"]
)
def test_a_rank_works_in_place_only_in_its_own_part(cuda, name):
    def buffers(rank, part):
        pair = [wholes[rank] + part * PART, wholes[rank]]
        return pair if "Gather" in name else pair[::-1]

    def every_rank():
        statuses = [nccl().ncclGroupStart()]
        statuses += [call(name, comms[x], buffers(x, x), COUNT, root=1) for x in range(3)]
        return max(*statuses, nccl().ncclGroupEnd())

    shared_id, wholes = unique_id(), [cuda.alloc(3 * PART) for _ in range(3)]
    comms = [new_communicator(rank, 3, shared_id) for rank in range(3)]
    assert guarded(every_rank) == (0, [])
    finding = refusal("overlap", "recvbuff", name, comms[1], buffers(1, 0), COUNT, FLOAT32, 1)
    assert "+ rank * " in finding.hint
    assert "on rank 1 of 3" in str(finding)


@pytest.mark.simulator
def test_a_buffer_must_be_on_its_communicators_gpu_whichever_is_current(cuda):
    def both(buffers):
        nccl().ncclGroupStart()
        statuses = [
            call("ncclBcast", c_void_p(c), [x], COUNT) for c, x in zip(comms, buffers, strict=True)
        ]
        return max(*statuses, nccl().ncclGroupEnd())

    comms, first = (c_void_p * 2)(), cuda.alloc(PART)
    assert nccl().ncclCommInitAll(comms, 2, None) == 0
    cuda.use(1)
    second = cuda.alloc(PART)
    cuda.use(0)
    assert guarded(both, (first, second)) == (0, [])
    finding = refusal("wrong-device", "buff", "ncclBcast", c_void_p(comms[1]), [first], COUNT)
    assert "the communicator" in str(finding)


@pytest.mark.parametrize("ending", ["ncclCommDestroy", "ncclCommAbort"])
def test_a_communicator_is_refused_after_its_end(cuda, ending):
    made, x, end = new_communicator(), cuda.alloc(PART), getattr(nccl(), ending)
    assert guarded(end, made) == (0, [])
    finding = refusal("invalid-handle", "comm", "ncclAllReduce", made, [x, x], COUNT)
    assert "destroyed from" in str(finding)
    refusal("invalid-handle", "comm", made, function=end)


def test_a_null_communicator_may_only_be_destroyed(cuda):
    assert guarded(nccl().ncclCommDestroy, None) == (0, [])
    refusal("invalid-handle", "comm", "ncclBcast", None, [cuda.alloc(PART)], COUNT)


@pytest.mark.simulator
def test_a_new_communicator_may_have_a_destroyed_ones_address(cuda):
    x, library, shared_id, addresses = cuda.alloc(PART), nccl(), unique_id(), []
    with cs.guard() as report:
        for _ in range(200):
            made = c_void_p()
            assert library.ncclCommInitRank(byref(made), 1, shared_id, 0) == 0
            assert call("ncclAllReduce", made, [x, x], COUNT) == 0
            assert library.ncclCommDestroy(made) == 0
            addresses.append(made.value)
    assert report.findings == []
    if len(set(addresses)) == len(addresses):
        pytest.skip("this allocator gave no address out twice")


def test_a_bad_root_is_left_to_nccl_and_named(cuda, comm):
    x = cuda.alloc(PART)
    with went_on("call-failed", "ncclInvalidArgument"), cs.guard():
        call("ncclBcast", comm, [x], COUNT, FLOAT32, 5)


def test_only_a_reduction_minds_the_arrays_type(comm):
    library, doubles = cs.wrap(nccl()._name), cs.to_device(np.ones(COUNT))
    pairs = cs.to_device(np.ones(COUNT, "c8"))
    assert library.ncclBroadcast(doubles, doubles, 2 * COUNT, FLOAT32, 0, comm, None) == 0
    assert library.ncclAllReduce(pairs, pairs, 2 * COUNT, FLOAT32, SUM, comm, None) == 0
    assert cs.report_of(library).findings == []
    with refused("wrong-dtype", "sendbuff", "float32"):
        library.ncclAllReduce(doubles, doubles, COUNT, FLOAT32, SUM, comm, None)


def test_a_wrapped_library_takes_the_bindings_own_kind_of_id(cuda):
    library, made = cs.wrap(nccl()._name), c_void_p()
    with pytest.raises((cs.CheckError, ctypes.ArgumentError), match=r"commId|ncclUniqueId"):
        library.ncclCommInitRank(byref(made), 1, byref(unique_id()), 0)
    assert library.ncclCommInitRank(byref(made), 1, unique_id(), 0) == 0
    assert library.ncclCommDestroy(made) == 0


def test_audit_knows_that_an_id_goes_by_value_and_that_a_count_is_wide():
    library = nccl()
    library.ncclCommInitRank.argtypes = [POINTER(c_void_p), c_int, UniqueId, c_int]
    library.ncclSend.argtypes = [c_void_p, c_size_t, c_int, c_int, c_void_p, c_void_p]
    assert cs.audit(library).findings == []
    library.ncclCommInitRank.argtypes = [POINTER(c_void_p), c_int, POINTER(UniqueId), c_int]
    library.ncclSend.argtypes = [c_void_p, c_int, c_int, c_int, c_void_p, c_void_p]
    report = cs.audit(library)
    assert {x.argument for x in report.findings} == {"commId", "count"}
    exec(report.correction, {"lib": library})
    assert cs.audit(library).findings == []


RANK = """
    import sys, numpy as np, cublas_safe as cs
    from nccl_support import *
    rank, ranks = int(sys.argv[1]), int(sys.argv[2])
    comm = new_communicator(rank, ranks, UniqueId.from_buffer_copy(bytes.fromhex(sys.argv[3])))
    mine = cs.to_device(np.full(2, rank, "f4"))
    short, result = cs.empty(1, "f4"), cs.empty(2 * ranks, "f4")
    with cs.guard() as report:
        if sys.argv[4] == "slips":
            assert call("ncclAllGather", comm, [mine.ptr, short.ptr], 2) == INVALID_ARGUMENT
            sys.stdin.readline()
            report.expect("out-of-bounds")
        if sys.argv[4] == "truncates":
            status = nccl().ncclAllGather(mine.ptr, result.ptr, 2, FLOAT32, comm, None)
            assert status == INVALID_ARGUMENT
            sys.stdin.readline()
            while report.findings:
                report.expect("truncated-argument")
        assert call("ncclAllGather", comm, [mine.ptr, result.ptr], 2) == 0
    print(cs.to_host(result).tolist())
"""
SKIPS = {
    "slips": "rank 1 of 3 skipped ncclAllGather, for [out-of-bounds] recvbuff",
    "truncates": "this rank skipped ncclAllGather, for a fault in its binding",
}


@pytest.fixture
def start_rank(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(SUPPORT), prepend=os.pathsep)
    shared_id, started = bytes(unique_id()).hex(), []

    def start(rank, ranks, conduct="right", launcher=()):
        code = ("-c", textwrap.dedent(RANK), str(rank), str(ranks), shared_id, conduct)
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        started.append(subprocess.Popen([sys.executable, *launcher, *code], text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            process.terminate()
            process.communicate()


@pytest.mark.simulator
@pytest.mark.parametrize("launcher", [(), ("-m", "cublas_safe", "run")], ids=["guard", "run"])
@pytest.mark.parametrize("conduct", SKIPS)
def test_a_rank_that_skips_a_call_says_so_and_may_catch_up(start_rank, conduct, launcher):
    ranks = [start_rank(0, 3), start_rank(1, 3, conduct, launcher), start_rank(2, 3)]
    assert select.select([ranks[1].stderr], [], [], 240)[0], "it said nothing"
    line = ranks[1].stderr.readline()
    assert SKIPS[conduct] in line
    assert "other ranks wait" in line
    assert [process.poll() for process in ranks] == [None] * 3
    ranks[1].stdin.write("\n")
    ranks[1].stdin.flush()
    for process in ranks:
        output, errors = process.communicate(timeout=240)
        assert (process.returncode, output) == (0, "[0.0, 0.0, 1.0, 1.0, 2.0, 2.0]\n"), errors


@pytest.mark.simulator
def test_a_lone_rank_keeps_nobody_waiting_and_says_nothing(start_rank):
    assert start_rank(0, 1, "slips").communicate("\n", timeout=240) == ("[0.0, 0.0]\n", "")
