"""Calls that take no data, and have rows for their handles, outputs and prototypes."""

from .library import plain

# fmt: off
_TEXT = "const char *"
_SUGGESTION = dict(minGridSize="int *", blockSize="int *", func="CUfunction",
                   blockSizeToDynamicSMemSize="CUoccupancyB2DSize", dynamicSMemSize="size_t",
                   blockSizeLimit="int")
_OCCUPANCY = dict(numBlocks="int *", func="CUfunction", blockSize="int", dynamicSMemSize="size_t")

RUNTIME = (
    plain("cudaGetDeviceCount", dict(count="int *")),
    plain("cudaSetDevice", dict(device="int")),
    plain("cudaDeviceEnablePeerAccess", dict(peerDevice="int", flags="unsigned")),
    plain("cudaMemGetInfo", dict(free="size_t *", total="size_t *")),
    plain("cudaStreamCreate", dict(pStream="cudaStream_t *")),
    plain("cudaStreamCreateWithFlags", dict(pStream="cudaStream_t *", flags="unsigned")),
    plain("cudaFuncSetAttribute", dict(func="const void *", attr="cudaFuncAttribute", value="int")),
)

DRIVER = (
    plain("cuInit", dict(Flags="unsigned")),
    plain("cuDeviceGet", dict(device="CUdevice *", ordinal="int")),
    plain("cuDevicePrimaryCtxRetain", dict(pctx="CUcontext *", dev="CUdevice")),
    plain("cuCtxCreate_v2", dict(pctx="CUcontext *", flags="unsigned", dev="CUdevice")),
    plain("cuModuleGetFunction", dict(hfunc="CUfunction *", hmod="CUmodule", name=_TEXT)),
    plain("cuModuleGetGlobal_v2",
          dict(dptr="CUdeviceptr *", bytes="size_t *", hmod="CUmodule", name=_TEXT)),
    plain("cuStreamCreate", dict(phStream="CUstream *", Flags="unsigned")),
    plain("cuStreamCreateWithPriority",
          dict(phStream="CUstream *", flags="unsigned", priority="int")),
    plain("cuGraphCreate", dict(phGraph="CUgraph *", flags="unsigned")),
    *(plain(f"cuOccupancyMax{name}{suffix}", {**arguments, **flags})
      for name, arguments in (("ActiveBlocksPerMultiprocessor", _OCCUPANCY),
                              ("PotentialBlockSize", _SUGGESTION))
      for suffix, flags in (("", {}), ("WithFlags", dict(flags="unsigned")))),
    plain("cuFuncGetAttribute",
          dict(pi="int *", attrib="CUfunction_attribute", hfunc="CUfunction")),
    plain("cuFuncSetCacheConfig", dict(hfunc="CUfunction", config="CUfunc_cache")),
    plain("cuFuncSetAttribute",
          dict(hfunc="CUfunction", attrib="CUfunction_attribute", value="int")),
)
