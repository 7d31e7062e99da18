/* The exported functions that the simulator's files call in one another. */
#ifndef SIM_API_H
#define SIM_API_H

#include "../cuda/cuda_functions.h"
#include "../cuda/cuda_types.h"

typedef struct sim_graph_handle *CUgraph, *CUgraphExec;
typedef void (*sim_callback)(CUstream stream, CUresult status, void *argument);

/* A definition that disagrees with one of these fails to compile. */
#define SIM_DECLARE(name, parameters) int name parameters;
CS_DRIVER_FUNCTIONS(SIM_DECLARE)
CS_LATER_DRIVER_FUNCTIONS(SIM_DECLARE)
CS_LT_FUNCTIONS(SIM_DECLARE)

CUresult cuDeviceGetUuid_v2(void *uuid, CUdevice device);
CUresult cuDevicePrimaryCtxReset(CUdevice device);
CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags);
CUresult cuCtxSetCurrent(CUcontext context);
CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags);
CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags);
CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height, unsigned item);
CUresult cuMemsetD2D8Async(CUdeviceptr, size_t, unsigned char, size_t, size_t, CUstream);
CUresult cuArray3DCreate_v2(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *description);
CUresult cuArrayDestroy(CUarray array);
CUresult cuStreamAddCallback(CUstream stream, sim_callback function, void *argument, unsigned flags);
CUresult cuLaunchHostFunc(CUstream stream, void (*function)(void *), void *argument);
CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode);
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph);
CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags);
CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream);
CUresult cuGraphDestroy(CUgraph graph);
CUresult cuGraphExecDestroy(CUgraphExec executable);

#endif
