/* The exports that the header renames to later versions. ctypes finds these, by the plain names. */
#include "simulator.h"

CUresult cuCtxDestroy(CUcontext context) { return cuCtxDestroy_v2(context); }
CUresult cuDevicePrimaryCtxRelease(CUdevice device) { return cuDevicePrimaryCtxRelease_v2(device); }
CUresult cuDevicePrimaryCtxReset(CUdevice device) { return cuDevicePrimaryCtxReset_v2(device); }
CUresult cuEventDestroy(CUevent event) { return cuEventDestroy_v2(event); }
CUresult cuStreamDestroy(CUstream stream) { return cuStreamDestroy_v2(stream); }

CUresult cuMemHostRegister(void *address, size_t bytes, unsigned flags) {
    return cuMemHostRegister_v2(address, bytes, flags);
}

CUresult cuStreamBeginCapture(CUstream stream) { return cuStreamBeginCapture_v2(stream, 0); }

CUresult cuGraphInstantiate(CUgraphExec *executable, CUgraph graph) {
    return cuGraphInstantiateWithFlags(executable, graph, 0);
}

CUresult cuGraphInstantiate_v2(CUgraphExec *executable, CUgraph graph) {
    return cuGraphInstantiate(executable, graph);
}
