"""The description of NCCL. RANK and RANKS are the communicator's, and NCCL is asked for them.

Calls by the profiling names, such as pncclAllReduce, are not seen.
"""

from typing import Any

from . import failures
from .library import HandleKind, Library, by_pattern, plain
from .model import STREAM, Data, Effect, Family, Value

# fmt: off
_COMM = Value("ncclComm_t", role="handle")
_COUNT, _DATA_TYPE, _RANK = Value("size_t"), Value("ncclDataType_t"), Value("int")
_OPERATOR = Value("ncclRedOp_t")
_ITEMSIZE = "itemsize(nccl_type(datatype))"
_AT_ROOT = "RANK == root"
_NEW, _CONFIG, _TEXT = "ncclComm_t *", "ncclConfig_t *", "const char *"


def _reduced(count: str, **more: Any) -> Data:
    return Data(count, type="nccl_type(datatype)", **more)


def _moved(count: str, **more: Any) -> Data:
    """What is only copied may be of any type, at any address."""
    return Data(count, itemsize=_ITEMSIZE, **more)


def _own_part(part: str, whole: str, count: str) -> str:
    return f"{part} == {whole} + RANK * {count} * {_ITEMSIZE}"


def _transfer(name: str, buffers: dict[str, Data], count: str = "count", **more: Value) -> Family:
    return Family(f"nccl{name}", "", wide=False, idle="not RANKS", arguments={
        **buffers, count: _COUNT, "datatype": _DATA_TYPE, **more, "comm": _COMM, "stream": STREAM,
    })


def _collective(name: str, send: Data, receive: Data, count: str, **more: Value) -> Family:
    return _transfer(name, dict(sendbuff=send, recvbuff=receive), count, **more)


_OUT: dict[str, Any] = dict(access="writes")
_SAME: dict[str, Any] = dict(access="writes", may_be=("sendbuff",))

_FAMILIES = (
    _collective("AllReduce", _reduced("count"), _reduced("count", **_SAME), "count", op=_OPERATOR),
    _collective("Reduce", _reduced("count"), _reduced("count", when=_AT_ROOT, **_SAME), "count",
                op=_OPERATOR, root=_RANK),
    _collective("ReduceScatter", _reduced("recvcount * RANKS"),
                _reduced("recvcount", in_place=_own_part("recvbuff", "sendbuff", "recvcount"),
                         **_OUT),
                "recvcount", op=_OPERATOR),
    _collective("Broadcast", _moved("count", when=_AT_ROOT), _moved("count", **_SAME), "count",
                root=_RANK),
    _transfer("Bcast", dict(buff=_moved("count", read_only_if=_AT_ROOT, **_OUT)), root=_RANK),
    _collective("AllGather",
                _moved("sendcount", in_place=_own_part("sendbuff", "recvbuff", "sendcount")),
                _moved("sendcount * RANKS", **_OUT), "sendcount"),
    # The manual has no in-place form of this one, but NVIDIA's own tests run it so.
    _collective("AlltoAll", _moved("count * RANKS"), _moved("count * RANKS", **_SAME), "count"),
    _collective("Gather", _moved("count", in_place=_own_part("sendbuff", "recvbuff", "count")),
                _moved("count * RANKS", when=_AT_ROOT, **_OUT), "count", root=_RANK),
    _collective("Scatter", _moved("count * RANKS", when=_AT_ROOT),
                _moved("count", in_place=_own_part("recvbuff", "sendbuff", "count"), **_OUT),
                "count", root=_RANK),
    _transfer("Send", dict(sendbuff=_moved("count")), peer=_RANK),
    _transfer("Recv", dict(recvbuff=_moved("count", **_OUT)), peer=_RANK),

    *(plain(f"ncclComm{name}", dict(comm=Value("ncclComm_t", role="handle", optional=True)),
            effect=Effect("destroys", "comm")) for name in ("Destroy", "Abort")),
    plain("ncclGroupStart", {}, effect=Effect("begins_group")),
    plain("ncclGroupEnd", {}, effect=Effect("ends_group")),
    plain("ncclGroupSimulateEnd", dict(simInfo="ncclSimInfo_t *"), effect=Effect("drops_group")),
)


def _of_comm(name: str, **more: str) -> Family:
    return plain(f"ncclComm{name}", dict(comm="ncclComm_t", **more))


_INIT_RANK = dict(comm=_NEW, nranks="int", commId="ncclUniqueId", rank="int")

NCCL = Library(
    "NCCL", files=("libnccl[.-]*",), prefix="nccl", status="ncclResult_t",
    refusal=4,  # ncclInvalidArgument
    inner_calls="covered", families=_FAMILIES, failures=failures.NCCL,
    enums="ncclDataType_t ncclRedOp_t ncclScalarResidence_t", opaque="ncclComm_t ncclWindow_t",
    # A communicator may be stored long after the call that asked for it has returned.
    handle=HandleKind("communicator", "ncclCommInitRank", "ncclCommDestroy", made_unseen=True,
                      can_leak=False),
    getters=dict(ranks="ncclCommCount", rank="ncclCommUserRank", device="ncclCommCuDevice",
                 pending_error="ncclCommGetAsyncError"),
    exempt=by_pattern({
        "describes the library or a status": "ncclGetVersion ncclGetErrorString ncclGetLastError",
        "configures logging": "ncclResetDebugInit*",
        "sets up, describes or winds down a communicator": """
            ncclGetUniqueId ncclCommInit* ncclCommSplit ncclCommShrink ncclCommRevoke
            ncclCommFinalize ncclCommCount ncclCommCuDevice ncclCommUserRank
            ncclCommGetAsyncError""",
        "makes or frees an operator": "ncclRedOpCreatePreMulSum ncclRedOpDestroy",
        "allocates, registers or frees memory, and does not touch it": """
            ncclMemAlloc ncclMemFree ncclCommRegister ncclCommDeregister ncclCommWindowRegister
            ncclCommWindowDeregister""",
        "prepares for NCCL's device API, which runs inside kernels": """
            ncclDevComm* ncclTeam* nccl*CreateRequirement ncclLLA2ACalcSlots""",
    }),
    declared=(
        plain("ncclGetVersion", dict(version="int *")),
        plain("ncclGetErrorString", dict(result="ncclResult_t"), returns=_TEXT),
        plain("ncclGetLastError", dict(comm="ncclComm_t"), returns=_TEXT),
        plain("ncclGetUniqueId", dict(uniqueId="ncclUniqueId *")),
        plain("ncclCommInitRank", _INIT_RANK),
        plain("ncclCommInitRankConfig", dict(**_INIT_RANK, config=_CONFIG)),
        plain("ncclCommInitRankScalable", dict(
            newcomm=_NEW, nranks="int", myrank="int", nId="int", commIds="ncclUniqueId *",
            config=_CONFIG)),
        plain("ncclCommInitAll", dict(comm=_NEW, ndev="int", devlist="const int *")),
        _of_comm("Split", color="int", key="int", newcomm=_NEW, config=_CONFIG),
        _of_comm("Shrink", excludeRanksList="int *", excludeRanksCount="int", newcomm=_NEW,
                 config=_CONFIG, shrinkFlags="int"),
        _of_comm("Revoke", revokeFlags="int"),
        _of_comm("Finalize"),
        _of_comm("Count", count="int *"),
        _of_comm("CuDevice", device="int *"),
        _of_comm("UserRank", rank="int *"),
        _of_comm("GetAsyncError", asyncError="ncclResult_t *"),
        _of_comm("Register", buff="void *", size="size_t", handle="void **"),
        _of_comm("Deregister", handle="void *"),
        _of_comm("WindowRegister", buff="void *", size="size_t", win="ncclWindow_t *",
                 winFlags="int"),
        _of_comm("WindowDeregister", win="ncclWindow_t"),
        plain("ncclRedOpCreatePreMulSum", dict(
            op="ncclRedOp_t *", scalar="void *", datatype="ncclDataType_t",
            residence="ncclScalarResidence_t", comm="ncclComm_t")),
        plain("ncclRedOpDestroy", dict(op="ncclRedOp_t", comm="ncclComm_t")),
        plain("ncclMemAlloc", dict(ptr="void **", size="size_t")),
        plain("ncclMemFree", dict(ptr="void *")),
    ),
)
