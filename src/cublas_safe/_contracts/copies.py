"""CUDA's own copies. A static runtime has no symbols to hook, but it calls the driver's.

So does the runtime for what has no row here: its batch copies, whose parameters differ between
CUDA 12 and 13, and the functions that take a structure by value.
"""

from collections.abc import Iterator, Mapping

from .library import plain
from .model import STREAM, Argument, Data, Family, Value
from .vocabulary import COPY_KINDS

_Arguments = dict[str, Argument]

COPY_FIELDS = ("src", "srcPitch", "srcHeight", "dst", "dstPitch", "dstHeight")
"""What a finding calls the parts of a structure that describes a copy, by the reader's number."""


def both_forms(
    name: str, arguments: Mapping[str, Argument], *, version: str = "", **more: object
) -> Iterator[Family]:
    """The rows of a function and of its Async form, which takes a stream last.

    "{}" in the name stands where Async goes. `version` is a suffix that only the first one has.
    """
    yield plain(name.format("") + version, arguments, aliases=("_ptds",), **more)
    yield plain(name.format("Async"), dict(arguments, stream=STREAM), aliases=("_ptsz",), **more)


def _kind(*words: str) -> Value:
    return Value("enum cudaMemcpyKind", choices={x: COPY_KINDS[x] for x in words or COPY_KINDS})


def _structure(ctype: str) -> Data:
    return Data(side="HOST", ctype=f"{ctype} *", by_reader=True)


# fmt: off
_COUNT = Value("size_t")
_ENDS = ("dst", "src")
_SIDE = "ANYWHERE if kind == INFERRED else HOST if kind == H2H or kind == {} else DEVICE"
_DST = Data("count", side=_SIDE.format("D2H"), access="writes")
_SRC = Data("count", side=_SIDE.format("H2D"))
_PITCHED_DST: _Arguments = dict(
    dst=Data(side=_DST.side, access="writes", by_reader=True), dpitch=_COUNT,
)
_PITCHED_SRC: _Arguments = dict(src=Data(side=_SRC.side, by_reader=True), spitch=_COUNT)
_CORNER = dict(wOffset=_COUNT, hOffset=_COUNT)
_RECTANGLE = dict(width=_COUNT, height=_COUNT, kind=_kind())
# A symbol's end of a copy is left to CUDA, which knows its size.
_SYMBOL = Value("const void *")
_PEERS: _Arguments = dict(
    dst=Data("count", access="writes"), dstDevice=Value("int"),
    src=Data("count"), srcDevice=Value("int"), count=_COUNT,
)

RUNTIME = (
    *both_forms("cudaMemcpy{}", dict(dst=_DST, src=_SRC, count=_COUNT, kind=_kind()),
                copy=_ENDS, labelled=True),
    # These two have no per-thread forms.
    plain("cudaMemcpyPeer", _PEERS, copy=_ENDS),
    plain("cudaMemcpyPeerAsync", dict(_PEERS, stream=STREAM), copy=_ENDS),
    *both_forms("cudaMemcpyToSymbol{}", dict(
        symbol=_SYMBOL, src=_SRC, count=_COUNT, offset=_COUNT, kind=_kind("H2D", "D2D", "INFERRED"),
    ), copy=("symbol", "src"), labelled=True),
    *both_forms("cudaMemcpyFromSymbol{}", dict(
        dst=_DST, symbol=_SYMBOL, count=_COUNT, offset=_COUNT, kind=_kind("D2H", "D2D", "INFERRED"),
    ), copy=("dst", "symbol"), labelled=True),

    *both_forms("cudaMemcpy2D{}", dict(**_PITCHED_DST, **_PITCHED_SRC, **_RECTANGLE),
                copy=_ENDS, labelled=True, reader="runtime_copy_2d"),
    *both_forms("cudaMemcpy2DToArray{}", dict(
        dst=Value("cudaArray_t"), **_CORNER, **_PITCHED_SRC, **_RECTANGLE,
    ), copy=_ENDS, labelled=True, reader="runtime_copy_2d"),
    *both_forms("cudaMemcpy2DFromArray{}", dict(
        **_PITCHED_DST, src=Value("cudaArray_const_t"), **_CORNER, **_RECTANGLE,
    ), copy=_ENDS, labelled=True, reader="runtime_copy_2d"),
    *both_forms("cudaMemcpy3D{}", dict(p=_structure("const struct cudaMemcpy3DParms")),
                copy=("p", "p"), reader="runtime_copy_3d"),
    *both_forms("cudaMemcpy3DPeer{}", dict(p=_structure("const struct cudaMemcpy3DPeerParms")),
                copy=("p", "p"), reader="runtime_peer_copy_3d"),
)

_DRIVER_ENDS = {
    "HtoD{}_v2": (("DEVICE", "CUdeviceptr"), ("HOST", None)),
    "DtoH{}_v2": (("HOST", None), ("DEVICE", "CUdeviceptr")),
    "DtoD{}_v2": (("DEVICE", "CUdeviceptr"), ("DEVICE", "CUdeviceptr")),
    "{}": (("ANYWHERE", "CUdeviceptr"), ("ANYWHERE", "CUdeviceptr")),
}
_IN_STRUCTURE = ("pCopy", "pCopy")
_COPY_2D = dict(pCopy=_structure("const CUDA_MEMCPY2D"))
_BATCH: _Arguments = dict(
    dsts=_structure("CUdeviceptr"), srcs=_structure("CUdeviceptr"), sizes=_structure("size_t"),
    count=_COUNT,
    attrs=Value("CUmemcpyAttributes *"), attrsIdxs=Value("size_t *"), numAttrs=_COUNT,
)
_BATCH_3D: _Arguments = dict(numOps=_COUNT, opList=_structure("CUDA_MEMCPY3D_BATCH_OP"))
_BATCH_VERSIONS: dict[str, dict[str, Value]] = {"": {"failIdx": Value("size_t *")}, "_v2": {}}

DRIVER = (
    *(row for way, (dst, src) in _DRIVER_ENDS.items() for row in both_forms(f"cuMemcpy{way}", dict(
        dst=Data("ByteCount", side=dst[0], ctype=dst[1], access="writes"),
        src=Data("ByteCount", side=src[0], ctype=src[1]), ByteCount=_COUNT,
    ), copy=_ENDS, labelled=True)),
    *both_forms("cuMemcpyPeer{}", dict(
        dst=Data("ByteCount", ctype="CUdeviceptr", access="writes"), dstContext=Value("CUcontext"),
        src=Data("ByteCount", ctype="CUdeviceptr"), srcContext=Value("CUcontext"), ByteCount=_COUNT,
    ), copy=_ENDS),

    *both_forms("cuMemcpy2D{}_v2", _COPY_2D, copy=_IN_STRUCTURE, reader="driver_copy_2d"),
    plain("cuMemcpy2DUnaligned_v2", _COPY_2D, aliases=("_ptds",), copy=_IN_STRUCTURE,
          reader="driver_copy_2d"),
    *both_forms("cuMemcpy3D{}_v2", dict(pCopy=_structure("const CUDA_MEMCPY3D")),
                copy=_IN_STRUCTURE, reader="driver_copy_3d"),
    *both_forms("cuMemcpy3DPeer{}", dict(pCopy=_structure("const CUDA_MEMCPY3D_PEER")),
                copy=_IN_STRUCTURE, reader="driver_copy_3d"),

    *(plain(f"cuMemcpyBatchAsync{version}", dict(_BATCH, **more, hStream=STREAM),
            aliases=("_ptsz",), copy=("dsts", "srcs"), idle="count == 0", reader="batch_copy")
      for version, more in _BATCH_VERSIONS.items()),
    *(plain(f"cuMemcpy3DBatchAsync{version}",
            dict(_BATCH_3D, **more, flags=Value("unsigned long long"), hStream=STREAM),
            aliases=("_ptsz",), copy=("opList", "opList"), idle="numOps == 0",
            reader="batch_copy_3d")
      for version, more in _BATCH_VERSIONS.items()),
)
