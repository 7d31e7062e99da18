"""Which failures of each library can only be misuse, and which a right program may meet."""

from .library import Failures

# fmt: off
_INVALID_VALUE, _NOT_INITIALIZED, _NO_CONTEXT, _INVALID_HANDLE, _DESTROYED = 1, 3, 201, 400, 709
# A finalizer may run in a forked child, or when its context has gone, and nothing is lost by that.
_RELEASES = "*Free* *Destroy* *Unload* *Release* *Reset* *Unregister*"
_QUERIES = f"*Query* *Get* *ElapsedTime* {_RELEASES}"
_LIMITS = "*Alloc* *Malloc* *Array*Create* *HostRegister* *SetAttribute* *SetLimit*"

RUNTIME = Failures(
    # Also a bad pitch, symbol, device pointer or direction.
    misuse=(_INVALID_VALUE, 12, 13, 17, 21, _NO_CONTEXT, _INVALID_HANDLE, _DESTROYED),
    queries=_QUERIES, tried={_INVALID_VALUE: _LIMITS},
)
DRIVER = Failures(
    misuse=(_INVALID_VALUE, _NOT_INITIALIZED, _NO_CONTEXT, _INVALID_HANDLE, _DESTROYED),
    queries=f"cuInit {_QUERIES}",
    tried={_INVALID_VALUE: f"{_LIMITS} cuLaunch* cu*Load*", _INVALID_HANDLE: "cuLaunch*"},
    runtime_retries=(_NOT_INITIALIZED, _NO_CONTEXT, _DESTROYED),
    runtime_probes="cuInit cuGetProcAddress* cuDevice* cuCtxCreate* cuModule* cuLibrary* cuKernel*",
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
