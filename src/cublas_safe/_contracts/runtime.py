"""The description of CUDA's runtime. What it has no row for is seen when it calls the driver."""

from . import copies, failures, memsets, registration, setup_calls, streams
from .library import Library, plain
from .model import STREAM, Effect

# fmt: off
_PER_THREAD = ("_ptsz",)
_MEMORY = dict(devPtr="void **", size="size_t")
_HOST_MEMORY = dict(ptr="void **", size="size_t")
_ALLOCATES = Effect("allocates", "devPtr", "size")
_PINS = Effect("allocates", "ptr", "size", side="HOST")
_FREES = Effect("frees", "devPtr")

_FAMILIES = (
    plain("cudaMalloc", _MEMORY, effect=_ALLOCATES),
    plain("cudaMallocPitch",
          dict(devPtr="void **", pitch="size_t *", width="size_t", height="size_t"),
          effect=Effect("allocates", "devPtr", "height", pitch="pitch", width="width")),
    plain("cudaMallocAsync", dict(_MEMORY, hStream=STREAM), aliases=_PER_THREAD, effect=_ALLOCATES),
    plain("cudaMallocManaged", dict(_MEMORY, flags="unsigned"),
          effect=Effect("allocates", "devPtr", "size", side="ANYWHERE")),
    plain("cudaMallocHost", _HOST_MEMORY, effect=_PINS),
    plain("cudaHostAlloc", dict(_HOST_MEMORY, flags="unsigned"), effect=_PINS),
    plain("cudaFree", dict(devPtr="void *"), effect=_FREES),
    plain("cudaFreeAsync", dict(devPtr="void *", hStream=STREAM), aliases=_PER_THREAD,
          effect=_FREES),
    plain("cudaFreeHost", dict(ptr="void *"), effect=Effect("frees", "ptr", side="HOST")),
    plain("cudaMallocArray",
          dict(array="cudaArray_t *", desc="const struct cudaChannelFormatDesc *", width="size_t",
               height="size_t", flags="unsigned"), effect=Effect("makes_cuda_array", "array")),
    plain("cudaFreeArray", dict(array="cudaArray_t"),
          effect=Effect("destroys_cuda_array", "array")),
)

RUNTIME = Library(
    "the CUDA runtime", files=("libcudart[.-]*",), prefix="cuda", status="cudaError_t", refusal=1,
    inner_calls="covered", failures=failures.RUNTIME, unfollowed="",
    getters=dict(device_count="cudaGetDeviceCount"),
    families=(
        *copies.RUNTIME, *memsets.RUNTIME, *registration.RUNTIME, *streams.RUNTIME,
        *setup_calls.RUNTIME, *_FAMILIES,
    ),
    enums="cudaDataType cudaFuncAttribute cudaMemcpyKind libraryPropertyType",
    opaque="cudaArray_const_t cudaArray_t cudaEvent_t cudaStream_t",
)
