"""The description of CUDA's driver. A static runtime has no symbols to hook, but calls these."""

from . import copies, failures, graphs, memsets, registration, setup_calls, streams
from .library import Library, plain
from .model import STREAM, Effect

# fmt: off
_PER_THREAD, _V2 = ("_ptsz",), ("_v2",)
_REQUEST = dict(symbol="const char *", pfn="void **", cudaVersion="int", flags="uint64_t")
_CONFIGURATION = {
    **{f"{level}Dim{axis}": "unsigned" for level in ("grid", "block") for axis in "XYZ"},
    "sharedMemBytes": "unsigned",
}
_LAUNCH, _RESETS = Effect("launches"), Effect("resets_context")
_MEMORY = dict(dptr="CUdeviceptr *", bytesize="size_t")
_HOST_MEMORY = dict(pp="void **", bytesize="size_t")
_ALLOCATES = Effect("allocates", "dptr", "bytesize")
_PINS = Effect("allocates", "pp", "bytesize", side="HOST")
_FREES = Effect("frees", "dptr")
_MODULE = dict(module="CUmodule *", image="const void *")
_LOADS = Effect("loads_binary", "module", "image")
_OPTIONS = dict(
    jitOptions="CUjit_option *", jitOptionsValues="void **", numJitOptions="unsigned",
    libraryOptions="CUlibraryOption *", libraryOptionValues="void **", numLibraryOptions="unsigned",
)

_FAMILIES = (
    plain("cuGetProcAddress", _REQUEST, effect=Effect("gives_function", "pfn", "symbol")),
    plain("cuGetProcAddress_v2", dict(_REQUEST, symbolStatus="CUdriverProcAddressQueryResult *"),
          effect=Effect("gives_function", "pfn", "symbol")),

    plain("cuLaunchKernel", dict(f="CUfunction", **_CONFIGURATION, hStream=STREAM,
                                 kernelParams="void **", extra="void **"),
          aliases=_PER_THREAD, effect=_LAUNCH, reader="launch"),
    plain("cuLaunchCooperativeKernel", dict(f="CUfunction", **_CONFIGURATION, hStream=STREAM,
                                            kernelParams="void **"),
          aliases=_PER_THREAD, effect=_LAUNCH, reader="launch"),
    plain("cuLaunchKernelEx", dict(config="const CUlaunchConfig *", f="CUfunction",
                                   kernelParams="void **", extra="void **"),
          aliases=_PER_THREAD, effect=_LAUNCH, reader="configured_launch"),

    plain("cuModuleLoad", dict(module="CUmodule *", fname="const char *"),
          effect=Effect("loads_file", "module", "fname")),
    plain("cuModuleLoadData", _MODULE, effect=_LOADS),
    plain("cuModuleLoadDataEx", dict(_MODULE, numOptions="unsigned", options="CUjit_option *",
                                     optionValues="void **"), effect=_LOADS),
    plain("cuModuleLoadFatBinary", dict(module="CUmodule *", fatCubin="const void *"),
          effect=Effect("loads_binary", "module", "fatCubin")),
    plain("cuLibraryLoadData", dict(library="CUlibrary *", code="const void *", **_OPTIONS),
          effect=Effect("loads_binary", "library", "code")),
    plain("cuLibraryLoadFromFile", dict(library="CUlibrary *", fileName="const char *", **_OPTIONS),
          effect=Effect("loads_file", "library", "fileName")),
    plain("cuLibraryGetModule", dict(pMod="CUmodule *", library="CUlibrary"),
          effect=Effect("gives_librarys_module", "pMod", "library")),
    plain("cuKernelGetFunction", dict(pFunc="CUfunction *", kernel="CUkernel"),
          effect=Effect("gives_kernels_function", "pFunc", "kernel")),
    plain("cuModuleUnload", dict(hmod="CUmodule"), effect=Effect("unloads_kernels", "hmod")),
    plain("cuLibraryUnload", dict(library="CUlibrary"),
          effect=Effect("unloads_kernels", "library")),
    # The header renames these to their _v2 forms. ctypes does not, nor does cudaDeviceReset.
    plain("cuCtxDestroy", dict(ctx="CUcontext"), aliases=_V2, effect=_RESETS),
    plain("cuDevicePrimaryCtxReset", dict(dev="CUdevice"), aliases=_V2, effect=_RESETS),
    plain("cuDevicePrimaryCtxRelease", dict(dev="CUdevice"), aliases=_V2,
          effect=Effect("releases_context")),

    plain("cuMemAlloc_v2", _MEMORY, effect=_ALLOCATES),
    plain("cuMemAllocPitch_v2",
          dict(dptr="CUdeviceptr *", pPitch="size_t *", WidthInBytes="size_t", Height="size_t",
               ElementSizeBytes="unsigned"),
          effect=Effect("allocates", "dptr", "Height", pitch="pPitch", width="WidthInBytes")),
    plain("cuMemAllocAsync", dict(_MEMORY, hStream=STREAM), aliases=_PER_THREAD, effect=_ALLOCATES),
    plain("cuMemAllocFromPoolAsync", dict(_MEMORY, pool="CUmemoryPool", hStream=STREAM),
          aliases=_PER_THREAD, effect=_ALLOCATES),
    plain("cuMemAllocManaged", dict(_MEMORY, flags="unsigned"),
          effect=Effect("allocates", "dptr", "bytesize", side="ANYWHERE")),
    plain("cuMemAllocHost_v2", _HOST_MEMORY, effect=_PINS),
    plain("cuMemHostAlloc", dict(_HOST_MEMORY, Flags="unsigned"), effect=_PINS),
    plain("cuMemFree_v2", dict(dptr="CUdeviceptr"), effect=_FREES),
    plain("cuMemFreeAsync", dict(dptr="CUdeviceptr", hStream=STREAM), aliases=_PER_THREAD,
          effect=_FREES),
    plain("cuMemFreeHost", dict(p="void *"), effect=Effect("frees", "p", side="HOST")),
    *(plain(f"cuArray{rank}Create_v2",
            dict(pHandle="CUarray *", pAllocateArray=f"const CUDA_ARRAY{rank}_DESCRIPTOR *"),
            effect=Effect("makes_cuda_array", "pHandle")) for rank in ("", "3D")),
    plain("cuArrayDestroy", dict(hArray="CUarray"), effect=Effect("destroys_cuda_array", "hArray")),
)

DRIVER = Library(
    "the CUDA driver", files=("libcuda.so*",), prefix="cu", status="CUresult", refusal=1,
    inner_calls="covered", failures=failures.DRIVER,
    families=(
        *copies.DRIVER, *memsets.DRIVER, *registration.DRIVER, *streams.DRIVER,
        *graphs.DRIVER, *setup_calls.DRIVER, *_FAMILIES,
    ),
    unfollowed="""
        cuMemcpy* cuMemset* cuMemAlloc* cuMemFree cuMemBatchDecompress* cuMemDiscard* cuLaunch*
        cuMemMapArrayAsync* cuFlushGPUDirectRDMAWrites cuCtxDetach cuGreenCtxDestroy
        cuGLMap* cuGLUnmap* cuGraphics*apResources* cuEGLStream*Frame cuCheckpointProcessLock""",
    enums="""
        CUdevice CUdriverProcAddressQueryResult CUfunction_attribute CUjit_option CUlibraryOption
        CUfunc_cache CUkernelNodeAttrID CUstreamCaptureMode""",
    opaque="""
        CUarray CUcontext CUdeviceptr CUfunction CUgraph CUgraphExec CUgraphNode CUgreenCtx
        CUhostFn CUkernel CUlibrary CUmemoryPool CUmodule CUoccupancyB2DSize CUstreamCallback""",
)
