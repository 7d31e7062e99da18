"""Which failures of each library can only be misuse, and which a right program may meet."""

from .library import Failures

# fmt: off
_INVALID_VALUE, _NOT_INITIALIZED, _NO_CONTEXT, _INVALID_HANDLE, _DESTROYED = 1, 3, 201, 400, 709
# A finalizer may run in a forked child, or when its context has gone, and nothing is lost by that.
_RELEASES = "*Free* *Destroy* *Unload* *Release* *Reset* *Unregister*"
_QUERIES = f"*Query* *Get* *ElapsedTime* {_RELEASES}"
_LIMITS = "*Alloc* *Malloc* *Array*Create* *HostRegister* *SetAttribute* *SetLimit*"
_NEVER_PROBES = """
    *GraphAdd* *GraphInstantiate* *GraphLaunch* *NodeSetParams* *Occupancy* *Memcpy* *Memset*
    *ObjectCreate *Launch* cuTensorMap* cuMemMap cuMemSetAccess"""

NO_STATUS = """
    *GetError[NS]* *GetStatus[NS]* cud[an]*GetLastErrorString ncclGetLastError cublasGetError
    *GetCudartVersion cublasLtGetVersion cudnnGet*Version cudnn*Backdoor* cudnn*Internal
    cublasXerbla cublasLtDisableCpuInstructionsSetMask cudaCreateChannelDesc cusparseGetMat*
    ncclResetDebugInit* ncclTeam* ncclLLA2ACalcSlots cudbg* cublas_safe_*"""
"""What these functions return is no status."""
TOO_FREQUENT = "cuCtxGetCurrent cudaGetDevice"
"""These are called around every operation, and fail only if all else does."""

RUNTIME = Failures(
    # Also a bad pitch, symbol, device pointer or direction.
    misuse=(_INVALID_VALUE, 12, 13, 17, 21, _NO_CONTEXT, _INVALID_HANDLE, _DESTROYED),
    also=_NEVER_PROBES, queries=_QUERIES, tried={_INVALID_VALUE: f"{_LIMITS} *GraphExec*"},
)
DRIVER = Failures(
    misuse=(_INVALID_VALUE, _NOT_INITIALIZED, _NO_CONTEXT, _INVALID_HANDLE, _DESTROYED),
    also=_NEVER_PROBES, queries=f"cuInit {_QUERIES}",
    tried={_INVALID_VALUE: f"{_LIMITS} *GraphExec* cu*Load*"},
    runtime_retries=(_NOT_INITIALIZED, _NO_CONTEXT, _DESTROYED),
    runtime_probes="cuInit cuGet* cuDevice* cuCtx[!S]* cuModule* cuLibrary* cuKernel* cuFuncGet*",
)
# Not initialised, and invalid value. Autotuners try algorithms until one is accepted.
CUBLAS = Failures(
    misuse=(1, 7), queries="*Destroy* cublasGet[!MV]* cublasGetMathMode cublasGetVersion*",
    tried={1: "cublasCreate*", 7: "cublasGemm*Ex* cublasSetMathMode"},
)
LT = Failures(misuse=(1,), queries=_QUERIES, tried={1: "cublasLtCreate"})
# An invalid plan or value, unaligned data, and no work area. Programs try which plans can be made.
CUFFT = Failures(misuse=(1, 4, 9, 13), queries=_RELEASES, tried={4: "*Plan* *XtSet*"})
# An invalid argument. "Invalid usage" is also the answer of a communicator that was revoked.
NCCL = Failures(misuse=(4,), queries="*Destroy *Abort", pending=7)
# Not initialised, the wrong type of generator, and out of range.
CURAND = Failures(misuse=(101, 103, 104), queries=_RELEASES, tried={103: "curandSet*"})
# Not initialised, and invalid value.
CUSOLVER = Failures(misuse=(1, 3), queries=_RELEASES, tried={1: "cusolverDnCreate"})
SPARSE = Failures(misuse=(1, 3), also="*", queries=_RELEASES, tried={1: "*Create"})
# The kinds of bad parameter, in cuDNN 8 and 9. Its graph API is all trial and error.
CUDNN = Failures(misuse=(3, *range(2000, 2010)), also="cudnn*Forward* cudnn*Backward* cudnnSet*",
                 queries="cudnnGet* cudnnFind*")
