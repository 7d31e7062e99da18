"""The libraries that have no rows, so each call that touches data is counted as unchecked.

The frameworks make dozens of calls on descriptors for each that computes. Those are not counted.
"""

from . import failures
from .library import HandleKind, Library, by_pattern

# fmt: off
_NO_DATA = "sets up or describes something, and touches no data"


def _handle(prefix: str) -> HandleKind:
    return HandleKind("handle", f"{prefix}Create", f"{prefix}Destroy", can_leak=False)


CUSPARSE = Library(
    "cuSPARSE", files=("libcusparse[.-]*",), prefix="cusparse", status="int", refusal=3,
    inner_calls="checked", families=(), handle=_handle("cusparse"), failures=failures.SPARSE,
    exempt=by_pattern({_NO_DATA: """
        cusparseCreate* cusparseDestroy* cusparse*[GS]et* cusparseLogger* cusparse*_bufferSize*
        cusparse*_create* cusparse*_destroy* cusparse*_get* cusparse*_numericBoost"""}),
)

CUDNN = Library(
    "cuDNN", files=("libcudnn[.-]*",), prefix="cudnn", status="int", refusal=2000,
    inner_calls="checked", families=(), handle=_handle("cudnn"), failures=failures.CUDNN,
    exempt=by_pattern({_NO_DATA: """
        cudnnCreate* cudnnDestroy* cudnn*Get* cudnnSet[!T]* cudnn*Descriptor* cudnn*SetAttribute
        cudnnRNNSetClip* cudnnBackendInitialize cudnnBackendFinalize cudnn*VersionCheck
        cudnnQueryRuntimeError cudnnInitTransformDest cudnnMakeFusedOpsPlan cudnnBuildRNNDynamic
        cudnnFind*Algorithm"""}),
)

SOLVER_SPARSE = Library(
    "cuSOLVER's sparse API", files=("libcusolver[.-]*",), prefix="cusolverSp", status="int",
    refusal=3, inner_calls="checked", families=(), handle=_handle("cusolverSp"),
    failures=failures.SPARSE,
    exempt=by_pattern({
        _NO_DATA: "cusolverSpCreate* cusolverSpDestroy* cusolverSp[GS]etStream cusolverSp*Buffer*",
        "is in no header: only NVIDIA's own libraries can call it": """
            cusolverSp?snlu* cusolverSp?symgthr cusolverSp[LQ]csr* cusolverSp*rcond pegasus*""",
        "works in host memory alone": "cusolverSp*Host",
    }),
)

SOLVER_REFACTORING = Library(
    "cuSOLVER's refactorisation", files=("libcusolver[.-]*",), prefix="cusolverRf", status="int",
    refusal=3, inner_calls="checked", families=(), handle=_handle("cusolverRf"),
    failures=failures.SPARSE,
    exempt=by_pattern({_NO_DATA: "cusolverRfCreate cusolverRfDestroy cusolverRf[GS]et[A-Z_]*"}),
)

NVRTC = Library(
    "NVRTC", files=("libnvrtc[.-]*",), prefix="nvrtc", status="int", refusal=3,
    inner_calls="checked", families=(), exempt={"nvrtc*": "compiles code, and touches no data"},
)
