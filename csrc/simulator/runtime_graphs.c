/* The runtime's captures, graphs and callbacks. The checks know only the driver's forms of these,
 * so each goes through the driver's exported symbol, as it does in NVIDIA's runtime. */
#include "runtime.h"

/* Also defines the form in which a null stream is the thread's own. */
#define IN_STREAM(name, parameters, call) \
    WITH_CONTEXT(name, parameters, call) \
    WITH_CONTEXT(name##_ptsz, parameters, (stream = stream ? stream : CU_STREAM_PER_THREAD, call))

IN_STREAM(cudaStreamBeginCapture, (CUstream stream, CUstreamCaptureMode mode),
          EXPORTED(cuStreamBeginCapture_v2)(stream, mode))
IN_STREAM(cudaStreamEndCapture, (CUstream stream, CUgraph *graph),
          EXPORTED(cuStreamEndCapture)(stream, graph))
IN_STREAM(cudaStreamIsCapturing, (CUstream stream, CUstreamCaptureStatus *found),
          cuStreamIsCapturing(stream, found))

#define INSTANTIATE(name) \
    WITH_CONTEXT(name, (CUgraphExec * executable, CUgraph graph, unsigned long long flags), \
                 EXPORTED(cuGraphInstantiateWithFlags)(executable, graph, flags))
INSTANTIATE(cudaGraphInstantiate)
INSTANTIATE(cudaGraphInstantiateWithFlags)
IN_STREAM(cudaGraphLaunch, (CUgraphExec executable, CUstream stream),
          EXPORTED(cuGraphLaunch)(executable, stream))
WITH_CONTEXT(cudaGraphDestroy, (CUgraph graph), EXPORTED(cuGraphDestroy)(graph))
WITH_CONTEXT(cudaGraphExecDestroy, (CUgraphExec executable), EXPORTED(cuGraphExecDestroy)(executable))

IN_STREAM(cudaLaunchHostFunc, (CUstream stream, void (*function)(void *), void *argument),
          EXPORTED(cuLaunchHostFunc)(stream, function, argument))
IN_STREAM(cudaStreamAddCallback, (CUstream stream, sim_callback function, void *argument, unsigned flags),
          EXPORTED(cuStreamAddCallback)(stream, function, argument, flags))
