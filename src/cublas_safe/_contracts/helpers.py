"""cuBLAS's helper functions: handles, their settings, and transfers."""

from .library import plain
from .model import HANDLE, INTEGER, SIZE, STREAM, Data, Effect, Family, Value
from .vocabulary import POINTER_MODES

# fmt: off
_POSITIVE = Value("int", "int64_t", least="1")
_MODE = Value("cublasPointerMode_t", choices=POINTER_MODES)
_TRANSFERS = [
    (verb, source, destination, suffix, {"stream": STREAM} if suffix else {})
    for verb, source, destination in (("Set", "HOST", "DEVICE"), ("Get", "DEVICE", "HOST"))
    for suffix in ("", "Async")
]
_SETTINGS = {
    "AtomicsMode": ("mode", "cublasAtomicsMode_t"),
    "MathMode": ("mode", "cublasMath_t"),
    "SmCountTarget": ("smCountTarget", "int"),
    "EmulationStrategy": ("emulationStrategy", "cublasEmulationStrategy_t"),
    "EmulationSpecialValuesSupport": ("mask", "cudaEmulationSpecialValuesSupport"),
    "FixedPointEmulationMantissaControl": ("mantissaControl", "cudaEmulationMantissaControl"),
    "FixedPointEmulationMaxMantissaBitCount": ("maxMantissaBitCount", "int"),
    "FixedPointEmulationMantissaBitOffset": ("mantissaBitOffset", "int"),
    "FixedPointEmulationMantissaBitCountPointer": ("mantissaBitCount", "int *"),
}


def _pointer_to(ctype: str) -> str:
    return f"{ctype}*" if ctype.endswith("*") else f"{ctype} *"


FAMILIES = (
    plain("cublasCreate_v2", dict(handle="cublasHandle_t *"), effect=Effect("creates", "handle")),
    plain("cublasDestroy_v2", dict(handle=HANDLE), effect=Effect("destroys", "handle")),
    plain("cublasSetPointerMode_v2", dict(handle=HANDLE, mode=_MODE),
          effect=Effect("sets_mode", "handle", "mode")),
    plain("cublasSetStream_v2", dict(handle=HANDLE, streamId=STREAM)),
    plain("cublasGetPointerMode_v2", dict(handle=HANDLE, mode="cublasPointerMode_t *")),
    plain("cublasGetStream_v2", dict(handle=HANDLE, streamId="cudaStream_t *")),
    # It works without a handle, so any will do.
    plain("cublasGetVersion_v2", dict(handle="cublasHandle_t", version="int *")),
    *(plain(f"cublas{verb}{setting}", {"handle": HANDLE, name: value})
      for setting, (name, ctype) in _SETTINGS.items()
      for verb, value in (("Set", ctype), ("Get", _pointer_to(ctype)))),
    plain("cublasSetWorkspace_v2", queues_work=False, arguments=dict(
        handle=HANDLE,
        workspace=Data("workspaceSizeInBytes", access="writes", optional=True),
        workspaceSizeInBytes="size_t",
    )),
    *(Family(f"cublas{verb}Vector{suffix}", "", copy=("y", "x"), idle="n == 0", arguments=dict(
        n=SIZE, elemSize=_POSITIVE,
        x=Data(cols="n", inc="incx", itemsize="elemSize", side=source), incx=_POSITIVE,
        y=Data(cols="n", inc="incy", itemsize="elemSize", side=destination, access="writes"),
        incy=_POSITIVE, **stream,
    )) for verb, source, destination, suffix, stream in _TRANSFERS),
    *(Family(f"cublas{verb}Matrix{suffix}", "", copy=("B", "A"), idle="rows == 0 or cols == 0",
             arguments=dict(
        rows=SIZE, cols=SIZE, elemSize=_POSITIVE,
        A=Data("rows", "cols", ld="lda", itemsize="elemSize", side=source), lda=INTEGER,
        B=Data("rows", "cols", ld="ldb", itemsize="elemSize", side=destination, access="writes"),
        ldb=INTEGER, **stream,
    )) for verb, source, destination, suffix, stream in _TRANSFERS),
)
