"""Calls that take no data, and have rows only so that their failures are seen.

Those that frameworks make for every operation, such as cudaGetDevice, are left out.
"""

from .library import plain

# fmt: off
_TEXT = "const char *"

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
    plain("cuFuncSetAttribute",
          dict(hfunc="CUfunction", attrib="CUfunction_attribute", value="int")),
)
