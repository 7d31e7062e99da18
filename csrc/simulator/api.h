/* The exported functions that the simulator's files call in one another. */
#ifndef SIM_API_H
#define SIM_API_H

#include "../cuda/cuda_functions.h"
#include "../cuda/cuda_types.h"

#define SIM_EXPORT __attribute__((visibility("default")))

typedef struct sim_graph_handle *CUgraph, *CUgraphExec;
typedef void (*sim_callback)(CUstream stream, CUresult status, void *argument);

struct sim_context_options {
    void *affinities;
    int count;
    void *graphics;
};

/* The driver functions that the shim has no use for, in the form of CS_DRIVER_FUNCTIONS. */
#define SIM_DRIVER_FUNCTIONS(X) \
    X(cuDeviceGet, (CUdevice * device, int ordinal)) \
    X(cuDeviceComputeCapability, (int *major, int *minor, CUdevice device)) \
    X(cuDeviceGetUuid, (void *uuid, CUdevice device)) \
    X(cuDeviceGetUuid_v2, (void *uuid, CUdevice device)) \
    X(cuDeviceGetPCIBusId, (char *text, int size, CUdevice device)) \
    X(cuDeviceGetByPCIBusId, (CUdevice * device, const char *text)) \
    X(cuDeviceCanAccessPeer, (int *can, CUdevice device, CUdevice peer)) \
    X(cuDevicePrimaryCtxReset_v2, (CUdevice device)) \
    X(cuDevicePrimaryCtxSetFlags_v2, (CUdevice device, unsigned flags)) \
    X(cuCtxCreate_v2, (CUcontext * context, unsigned flags, CUdevice device)) \
    X(cuCtxCreate_v3, (CUcontext *, void *, int, unsigned, CUdevice)) \
    X(cuCtxCreate_v4, (CUcontext *, const struct sim_context_options *, unsigned, CUdevice)) \
    X(cuCtxDestroy_v2, (CUcontext context)) \
    X(cuCtxDestroy, (CUcontext context)) \
    X(cuDevicePrimaryCtxRelease, (CUdevice device)) \
    X(cuDevicePrimaryCtxReset, (CUdevice device)) \
    X(cuEventDestroy, (CUevent event)) \
    X(cuStreamDestroy, (CUstream stream)) \
    X(cuStreamBeginCapture, (CUstream stream)) \
    X(cuMemHostRegister, (void *address, size_t bytes, unsigned flags)) \
    X(cuGraphInstantiate, (CUgraphExec * executable, CUgraph graph)) \
    X(cuGraphInstantiate_v2, (CUgraphExec * executable, CUgraph graph)) \
    X(cuMemPoolSetAccess, (CUmemoryPool pool, const CUmemAccessDesc *grants, size_t count)) \
    X(cuCtxGetApiVersion, (CUcontext context, unsigned *version)) \
    X(cuCtxGetFlags, (unsigned *flags)) \
    X(cuCtxGetStreamPriorityRange, (int *least, int *greatest)) \
    X(cuCtxSetLimit, (int limit, size_t value)) \
    X(cuPointerGetAttribute, (void *value, CUpointer_attribute attribute, CUdeviceptr address)) \
    X(cuMemHostGetDevicePointer_v2, (CUdeviceptr * found, void *address, unsigned flags)) \
    X(cuStreamCreateWithPriority, (CUstream * stream, unsigned flags, int priority)) \
    X(cuStreamGetPriority, (CUstream stream, int *priority)) \
    X(cuStreamAddCallback, (CUstream stream, sim_callback function, void *argument, unsigned flags)) \
    X(cuCtxSetCurrent, (CUcontext context)) \
    X(cuCtxGetDevice_v2, (CUdevice * device, CUcontext context)) \
    X(cuCtxSynchronize_v2, (CUcontext context)) \
    X(cuCtxGetLimit, (size_t *value, int limit)) \
    X(cuCtxEnablePeerAccess, (CUcontext peer, unsigned flags)) \
    X(cuMemAllocManaged, (CUdeviceptr * address, size_t bytes, unsigned flags)) \
    X(cuMemHostAlloc, (void **address, size_t bytes, unsigned flags)) \
    X(cuMemAllocHost_v2, (void **address, size_t bytes)) \
    X(cuMemFreeHost, (void *address)) \
    X(cuMemHostRegister_v2, (void *address, size_t bytes, unsigned flags)) \
    X(cuMemHostUnregister, (void *address)) \
    X(cuMemAllocAsync, (CUdeviceptr * address, size_t bytes, CUstream stream)) \
    X(cuMemGetAddressRange_v2, (CUdeviceptr * start, size_t *bytes, CUdeviceptr address)) \
    X(cuMemAddressReserve, (CUdeviceptr * address, size_t bytes, size_t alignment, CUdeviceptr requested, \
                            unsigned long long flags)) \
    X(cuMemAddressFree, (CUdeviceptr address, size_t bytes)) \
    X(cuMemGetAllocationGranularity, (size_t *bytes, const CUmemAllocationProp *properties, int option)) \
    X(cuMemCreate, (CUmemGenericAllocationHandle * handle, size_t bytes, \
                    const CUmemAllocationProp *properties, unsigned long long flags)) \
    X(cuMemRelease, (CUmemGenericAllocationHandle handle)) \
    X(cuMemMap, (CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle, \
                 unsigned long long flags)) \
    X(cuMemUnmap, (CUdeviceptr address, size_t bytes)) \
    X(cuMemSetAccess, (CUdeviceptr address, size_t bytes, const CUmemAccessDesc *grants, size_t count)) \
    X(cuMemcpy, (CUdeviceptr dst, CUdeviceptr src, size_t bytes)) \
    X(cuMemcpyHtoD_v2, (CUdeviceptr dst, const void *src, size_t bytes)) \
    X(cuMemcpyDtoH_v2, (void *dst, CUdeviceptr src, size_t bytes)) \
    X(cuMemcpyDtoD_v2, (CUdeviceptr dst, CUdeviceptr src, size_t bytes)) \
    X(cuMemcpyHtoDAsync_v2, (CUdeviceptr dst, const void *src, size_t bytes, CUstream stream)) \
    X(cuMemcpyDtoHAsync_v2, (void *dst, CUdeviceptr src, size_t bytes, CUstream stream)) \
    X(cuMemcpyDtoDAsync_v2, (CUdeviceptr dst, CUdeviceptr src, size_t bytes, CUstream stream)) \
    X(cuMemsetD8_v2, (CUdeviceptr dst, unsigned char value, size_t bytes)) \
    X(cuMemsetD16_v2, (CUdeviceptr, unsigned short, size_t)) \
    X(cuMemsetD32_v2, (CUdeviceptr, unsigned, size_t)) \
    X(cuMemsetD16Async, (CUdeviceptr, unsigned short, size_t, CUstream)) \
    X(cuMemsetD2D8_v2, (CUdeviceptr, size_t, unsigned char, size_t, size_t)) \
    X(cuMemsetD2D8Async, (CUdeviceptr, size_t, unsigned char, size_t, size_t, CUstream)) \
    X(cuMemsetD2D16_v2, (CUdeviceptr, size_t, unsigned short, size_t, size_t)) \
    X(cuMemsetD2D16Async, (CUdeviceptr, size_t, unsigned short, size_t, size_t, CUstream)) \
    X(cuMemsetD2D32_v2, (CUdeviceptr, size_t, unsigned, size_t, size_t)) \
    X(cuMemsetD2D32Async, (CUdeviceptr, size_t, unsigned, size_t, size_t, CUstream)) \
    X(cuMemcpyPeer, (CUdeviceptr, CUcontext, CUdeviceptr, CUcontext, size_t)) \
    X(cuMemcpyPeerAsync, (CUdeviceptr, CUcontext, CUdeviceptr, CUcontext, size_t, CUstream)) \
    X(cuMemcpy2D_v2, (const CUDA_MEMCPY2D *)) \
    X(cuMemcpy2DUnaligned_v2, (const CUDA_MEMCPY2D *)) \
    X(cuMemcpy3D_v2, (const CUDA_MEMCPY3D *)) \
    X(cuMemcpy3DAsync_v2, (const CUDA_MEMCPY3D *, CUstream)) \
    X(cuMemcpy3DPeer, (const CUDA_MEMCPY3D_PEER *)) \
    X(cuMemcpy3DPeerAsync, (const CUDA_MEMCPY3D_PEER *, CUstream)) \
    X(cuMemcpyBatchAsync, (CUdeviceptr *, CUdeviceptr *, size_t *, size_t, CUmemcpyAttributes *, size_t *, \
                           size_t, size_t *, CUstream)) \
    X(cuMemcpyBatchAsync_v2, \
      (CUdeviceptr *, CUdeviceptr *, size_t *, size_t, CUmemcpyAttributes *, size_t *, size_t, CUstream)) \
    X(cuMemcpy3DBatchAsync, (size_t, CUDA_MEMCPY3D_BATCH_OP *, size_t *, unsigned long long, CUstream)) \
    X(cuMemcpy3DBatchAsync_v2, (size_t, CUDA_MEMCPY3D_BATCH_OP *, unsigned long long, CUstream)) \
    X(cuMemAllocPitch_v2, (CUdeviceptr *, size_t *, size_t, size_t, unsigned)) \
    X(cuArrayCreate_v2, (CUarray *, const CUDA_ARRAY_DESCRIPTOR *)) \
    X(cuArray3DCreate_v2, (CUarray *, const CUDA_ARRAY3D_DESCRIPTOR *)) \
    X(cuArrayDestroy, (CUarray array)) \
    X(cuEventRecordWithFlags, (CUevent event, CUstream stream, unsigned flags)) \
    X(cuEventElapsedTime, (float *milliseconds, CUevent start, CUevent end)) \
    X(cuEventElapsedTime_v2, (float *milliseconds, CUevent start, CUevent end)) \
    X(cuStreamGetCtx_v2, (CUstream stream, CUcontext * context, void **green_context)) \
    X(cuLaunchHostFunc, (CUstream stream, void (*function)(void *), void *argument)) \
    X(cuEventSynchronize, (CUevent event)) \
    X(cuStreamBeginCapture_v2, (CUstream stream, CUstreamCaptureMode mode)) \
    X(cuStreamEndCapture, (CUstream stream, CUgraph * graph)) \
    X(cuGraphInstantiateWithFlags, (CUgraphExec * executable, CUgraph graph, unsigned long long flags)) \
    X(cuGraphLaunch, (CUgraphExec executable, CUstream stream)) \
    X(cuFuncSetAttribute, (CUfunction function, CUfunction_attribute attribute, int value)) \
    X(cuLaunchKernel, (CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
                       CUstream, void **, void **)) \
    X(cuLaunchCooperativeKernel, \
      (CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream, void **)) \
    X(cuLaunchKernelEx, (const CUlaunchConfig *, CUfunction, void **, void **)) \
    X(cuGraphDestroy, (CUgraph graph)) \
    X(cuGraphExecDestroy, (CUgraphExec executable)) \
    X(cuGetProcAddress, (const char *name, void **function, int version, uint64_t flags)) \
    X(cuGetProcAddress_v2, (const char *name, void **function, int version, uint64_t flags, \
                            CUdriverProcAddressQueryResult *outcome))

/* A definition inherits its visibility from these, and fails to compile if it disagrees. */
#define SIM_DECLARE(name, parameters) SIM_EXPORT int name parameters;
CS_DRIVER_FUNCTIONS(SIM_DECLARE)
CS_LATER_DRIVER_FUNCTIONS(SIM_DECLARE)
SIM_DRIVER_FUNCTIONS(SIM_DECLARE)
CS_CUBLAS_FUNCTIONS(SIM_DECLARE)
CS_LT_FUNCTIONS(SIM_DECLARE)

#endif
