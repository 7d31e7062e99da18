"""The descriptions of cuBLAS and cuBLASLt.

The exemptions are narrow, so that a later release's new routine is counted as having no contract.
"""

from . import extensions, failures, gemm, helpers, legacy, level1, level2, level3, lt
from .library import HandleKind, Library, by_pattern, plain
from .model import Family

# fmt: off
_TEXT = "const char *"
_TYPES = "[A-Z][A-Z][A-Z]"
_UNDOCUMENTED = "is in no header: only NVIDIA's own libraries can call it"


def _self_descriptions(prefix: str) -> tuple[Family, ...]:
    return (
        plain(f"{prefix}GetProperty", dict(type="libraryPropertyType", value="int *")),
        plain(f"{prefix}GetCudartVersion", {}, returns="size_t"),
        plain(f"{prefix}GetStatusName", dict(status="cublasStatus_t"), returns=_TEXT),
        plain(f"{prefix}GetStatusString", dict(status="cublasStatus_t"), returns=_TEXT),
    )


CUBLAS = Library(
    "cuBLAS", files=("libcublas[.-]*",), prefix="cublas", status="cublasStatus_t", refusal=7,
    inner_calls="covered", failures=failures.CUBLAS, column_major=True,
    families=tuple(
        family for part in (helpers, level1, level2, gemm, level3, extensions, legacy)
        for family in part.FAMILIES
    ),
    enums="""
        cublasAtomicsMode_t cublasComputeType_t cublasDiagType_t cublasEmulationStrategy_t
        cublasFillMode_t cublasGemmAlgo_t cublasMath_t cublasOperation_t cublasPointerMode_t
        cublasSideMode_t cudaEmulationMantissaControl cudaEmulationSpecialValuesSupport""",
    opaque="cublasHandle_t cublasLogCallback",
    handle=HandleKind("handle", "cublasCreate", "cublasDestroy"),
    getters=dict(pointer_mode="cublasGetPointerMode_v2", stream="cublasGetStream_v2",
                 math_mode="cublasGetMathMode"),
    exempt=by_pattern({
        "describes the library or a status": """
            cublasGetVersion cublasGetProperty cublasGetCudartVersion cublasGetStatusName
            cublasGetStatusString cublasGetError cublasXerbla""",
        "configures logging": "cublasLoggerConfigure cublas[GS]etLoggerCallback",
        "sets up the legacy API": "cublasInit cublasShutdown cublasSetKernelStream",
        "allocates or frees memory, and does not touch it": "cublasAlloc cublasFree",
        _UNDOCUMENTED: """
            cublas[SDCZ]bdmm cublas[GS]etBackdoor cublasSetBackdoorEx
            cublas[GS]etEnvironmentMode""",
        "the simulator's own controls": "cublas_safe_*",
    }),
    declared=(
        *_self_descriptions("cublas"),
        plain("cublasLoggerConfigure",
              dict(logIsOn="int", logToStdOut="int", logToStdErr="int", logFileName=_TEXT)),
        plain("cublasSetLoggerCallback", dict(userCallback="cublasLogCallback")),
        plain("cublasGetLoggerCallback", dict(userCallback="cublasLogCallback *")),
        plain("cublasXerbla", dict(srName=_TEXT, info="int"), returns="void"),
        *(plain(f"cublas{name}", {}) for name in ("Init", "Shutdown", "GetError")),
        plain("cublasGetVersion", dict(version="int *")),
        plain("cublasAlloc", dict(n="int", elemSize="int", devicePtr="void **")),
        plain("cublasFree", dict(devicePtr="void *")),
        plain("cublasSetKernelStream", dict(stream="cudaStream_t")),
    ),
    moves_bits="cublas?copy* cublas?swap* cublasCopyEx* cublasSwapEx*",
    # Measured with cuBLAS 13.1. It depends on the instruction that the compiler chose.
    unaligned_scalars="""
        cublasZgemm* cublasGemm* cublasZ[sh][ye]m[mv]_* cublasZ[sh][ye]r2* cublasZsyr_* cublasZtr*
        cublasZhbmv* cublasZhpr2* cublasZdot* cublasDot*""",
)

LT = Library(
    "cuBLASLt", files=("libcublasLt[.-]*",), prefix="cublasLt", status="cublasStatus_t", refusal=7,
    inner_calls="covered", families=lt.FAMILIES, attributes=lt.DESCRIPTOR_POINTERS,
    column_major=True,
    opaque="""
        cublasLtHandle_t cublasLtMatmulDesc_t cublasLtMatrixLayout_t
        cublasLtMatrixTransformDesc_t""",
    getters=dict(lt_operation="cublasLtMatmulDescGetAttribute",
                 lt_layout="cublasLtMatrixLayoutGetAttribute", version="cublasLtGetVersion"),
    failures=failures.LT,
    handle=HandleKind("handle", "cublasLtCreate", "cublasLtDestroy", can_leak=False),
    exempt=by_pattern({
        "describes the library or a status": """
            cublasLtGetVersion cublasLtGetProperty cublasLtGetCudartVersion cublasLtGetStatusName
            cublasLtGetStatusString""",
        "configures logging": "cublasLtLogger*",
        "makes or frees a descriptor or handle": """
            cublasLt*Create cublasLt*Destroy cublasLt*Init_internal""",
        "edits or reads a descriptor in host memory": """
            cublasLt*[GS]etAttribute cublasLtMatmulAlgoConfigGetAttributeRange""",
        "chooses an algorithm, and touches no data": """
            cublasLt*MatmulAlgoCheck cublasLt*MatmulAlgoGetHeuristic cublasLt*MatmulAlgoGetIds
            cublasLt*MatmulAlgoCheckForStream cublasLt*MatmulAlgoGetHeuristicForStream
            cublasLt*MatmulAlgoInit cublasLtHeuristicsCache[GS]etCapacity
            cublasLtDisableCpuInstructionsSetMask""",
        _UNDOCUMENTED: f"""
            cublasLt{_TYPES}Matmul cublasLtLegacyGemm{_TYPES} cublasLtLegacyGemmUtilization{_TYPES}
            cublasLt_for_cublas_{_TYPES} cublasLt[GS]etEnvironmentMode cublasLtCtxInit
            cublasLtShutdownCtx cublasLtClearNvjetCache cublasLtHeuristicLutSerializeEntry
            cublasLtHeuristicsCacheGet cublasLtHeuristicsCachePut""",
    }),
    declared=(
        *_self_descriptions("cublasLt"),
        plain("cublasLtGetVersion", {}, returns="size_t"),
        plain("cublasLtCreate", dict(lightHandle="cublasLtHandle_t *")),
        plain("cublasLtDestroy", dict(lightHandle="cublasLtHandle_t")),
    ),
)
