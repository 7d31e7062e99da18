"""The driver's functions from before CUDA 3.2, which it still exports under their plain names."""

_NAMES = """
    cuCtxCreate cuDeviceTotalMem cuModuleGetGlobal cuMemGetInfo cuMemAlloc cuMemAllocPitch cuMemFree
    cuMemGetAddressRange cuMemAllocHost cuMemHostGetDevicePointer
    cuMemcpyHtoD cuMemcpyDtoH cuMemcpyDtoD cuMemcpyDtoA cuMemcpyAtoD cuMemcpyHtoA cuMemcpyAtoH
    cuMemcpyAtoA cuMemcpy2D cuMemcpy2DUnaligned cuMemcpy3D cuMemcpyHtoDAsync cuMemcpyDtoHAsync
    cuMemcpyDtoDAsync cuMemcpyHtoAAsync cuMemcpyAtoHAsync cuMemcpy2DAsync cuMemcpy3DAsync
    cuMemsetD8 cuMemsetD16 cuMemsetD32 cuMemsetD2D8 cuMemsetD2D16 cuMemsetD2D32
    cuArrayCreate cuArrayGetDescriptor cuArray3DCreate cuArray3DGetDescriptor
    cuTexRefSetAddress cuTexRefGetAddress cuGraphicsResourceGetMappedPointer"""

SUCCESSORS = {name: f"{name}_v2" for name in _NAMES.split()}
SUCCESSORS["cuTexRefSetAddress2D"] = "cuTexRefSetAddress2D_v3"
