"""The description of cuSOLVER's dense API."""

from . import cusolver_linear, cusolver_spectral, failures
from .cusolver_parts import HANDLE
from .library import HandleKind, Library, by_pattern, plain
from .model import STREAM, Effect, Family

# fmt: off
_MODES = dict(DeterministicMode=("mode", "cusolverDeterministicMode_t"),
              MathMode=("mode", "cusolverMathMode_t"),
              EmulationStrategy=("strategy", "cudaEmulationStrategy_t"))

_HANDLES = (
    plain("cusolverDnCreate", dict(handle="cusolverDnHandle_t *"),
          effect=Effect("creates", "handle")),
    plain("cusolverDnDestroy", dict(handle=HANDLE), effect=Effect("destroys", "handle")),
    plain("cusolverDnSetStream", dict(handle=HANDLE, streamId=STREAM),
          effect=Effect("sets_stream", "handle", "streamId")),
    plain("cusolverDnGetStream", dict(handle=HANDLE, streamId="cudaStream_t *")),
    *(plain(f"cusolverDn{verb}{mode}", {"handle": HANDLE, name: ctype + star})
      for mode, (name, ctype) in _MODES.items() for verb, star in (("Set", ""), ("Get", " *"))),
    *(plain(f"cusolverDnX{method}Get{what}",
            {"handle": HANDLE, "info": f"{method}Info_t", name: ctype})
      for method in ("syevj", "gesvdj")
      for what, name, ctype in (("Residual", "residual", "double *"),
                                ("Sweeps", "executed_sweeps", "int *"))),
)


def _options(prefix: str, name: str, ctype: str, **methods: dict[str, str]) -> list[Family]:
    """The functions that take an object of options first. Its lifetime is not followed."""
    return [plain(f"cusolverDn{prefix}{x}", {name: ctype, **more}) for x, more in methods.items()]


_PRECISION = "cusolverPrecType_t"
_DECLARED = (
    plain("cusolverDnCreateParams", dict(params="cusolverDnParams_t *")),
    plain("cusolverDnCreateSyevjInfo", dict(info="syevjInfo_t *")),
    plain("cusolverDnCreateGesvdjInfo", dict(info="gesvdjInfo_t *")),
    plain("cusolverDnIRSParamsCreate", dict(params_ptr="cusolverDnIRSParams_t *")),
    plain("cusolverDnIRSInfosCreate", dict(infos_ptr="cusolverDnIRSInfos_t *")),
    plain("cusolverDnDestroySyevjInfo", dict(info="syevjInfo_t")),
    plain("cusolverDnDestroyGesvdjInfo", dict(info="gesvdjInfo_t")),
    plain("cusolverDnLoggerSetCallback", dict(callback="cusolverDnLoggerCallback_t")),
    plain("cusolverDnLoggerSetFile", dict(file="FILE *")),
    plain("cusolverDnLoggerOpenFile", dict(logFile="const char *")),
    plain("cusolverDnLoggerSetLevel", dict(level="int")),
    plain("cusolverDnLoggerSetMask", dict(mask="int")),
    plain("cusolverDnLoggerForceDisable", {}),
    *_options("", "params", "cusolverDnParams_t", DestroyParams={},
              SetAdvOptions=dict(function="cusolverDnFunction_t", algo="cusolverAlgMode_t")),
    *(row for method, sort in (("syevj", "sort_eig"), ("gesvdj", "sort_svd")) for row in _options(
        f"X{method}Set", "info", f"{method}Info_t", Tolerance=dict(tolerance="double"),
        MaxSweeps=dict(max_sweeps="int"), SortEig={sort: "int"},
    )),
    *_options(
        "IRSParams", "params", "cusolverDnIRSParams_t",
        Destroy={}, EnableFallback={}, DisableFallback={},
        SetRefinementSolver=dict(refinement_solver="cusolverIRSRefinement_t"),
        SetSolverMainPrecision=dict(solver_main_precision=_PRECISION),
        SetSolverLowestPrecision=dict(solver_lowest_precision=_PRECISION),
        SetSolverPrecisions=dict(solver_main_precision=_PRECISION,
                                 solver_lowest_precision=_PRECISION),
        SetTol=dict(val="double"), SetTolInner=dict(val="double"),
        SetMaxIters=dict(maxiters="int"), SetMaxItersInner=dict(maxiters_inner="int"),
        GetMaxIters=dict(maxiters="int *"),
    ),
    *_options(
        "IRSInfos", "infos", "cusolverDnIRSInfos_t", Destroy={}, RequestResidual={},
        GetNiters=dict(niters="int *"), GetOuterNiters=dict(outer_niters="int *"),
        GetMaxIters=dict(maxiters="int *"), GetResidualHistory=dict(residual_history="void **"),
    ),
)

CUSOLVER = Library(
    "cuSOLVER", files=("libcusolver[.-]*",), prefix="cusolverDn", status="cusolverStatus_t",
    moves_bits="cusolverDn?laswp",
    refusal=3,  # CUSOLVER_STATUS_INVALID_VALUE
    inner_calls="covered", failures=failures.CUSOLVER, column_major=True,
    families=(*_HANDLES, *cusolver_linear.FAMILIES, *cusolver_spectral.FAMILIES),
    declared=_DECLARED,
    enums="""
        cusolverAlgMode_t cusolverDeterministicMode_t cusolverDirectMode_t cusolverDnFunction_t
        cusolverEigMode_t cusolverEigRange_t cusolverEigType_t cusolverIRSRefinement_t
        cusolverMathMode_t cusolverPrecType_t cusolverStorevMode_t cudaEmulationStrategy_t""",
    opaque="""
        cusolverDnHandle_t cusolverDnIRSInfos_t cusolverDnIRSParams_t cusolverDnParams_t
        cusolverDnLoggerCallback_t gesvdjInfo_t syevjInfo_t""",
    handle=HandleKind("handle", "cusolverDnCreate", "cusolverDnDestroy"),
    getters=dict(stream="cusolverDnGetStream"),
    exempt=by_pattern({
        "is in no header: only NVIDIA's own libraries can call it": """
            cusolverDn*Host cusolverDn?eyeBatch cusolverDn?lange* cusolverDn?[sh][ye]gst*
            cusolverDnXlansy* cusolverDnXfillRandNormalOnDevice cusolverIidentityHost
            cusolverXcsrqr_dump cublas?batch*""",
        "makes, edits, reads or frees an object of options in host memory": """
            cusolverDn*Params cusolverDn*jInfo cusolverDnSetAdvOptions cusolverDnX*jSet*
            cusolverDnIRSParams* cusolverDnIRSInfos*""",
        "configures logging": "cusolverDnLogger*",
        "describes the library": "cusolverGetVersion cusolverGetProperty",
    }),
)
