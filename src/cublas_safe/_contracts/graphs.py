"""The driver's captures and graphs. The runtime's functions for them call these."""

from .library import plain
from .model import EVENT, STREAM, Effect

# fmt: off
_PER_THREAD = ("_ptsz",)
_BEGINS = Effect("begins_capture", "hStream")
_INSTANTIATES = Effect("instantiates_graph", "phGraphExec", "hGraph")
_MAKING = dict(phGraphExec="CUgraphExec *", hGraph="CUgraph")
_NEW_NODE = dict(phGraphNode="CUgraphNode *", hGraph="CUgraph", dependencies="const CUgraphNode *",
                 numDependencies="size_t")
_PARAMETERS = {
    "KernelNodeSetParams": "const CUDA_KERNEL_NODE_PARAMS_v1 *",
    "KernelNodeSetParams_v2": "const CUDA_KERNEL_NODE_PARAMS *",
    "MemcpyNodeSetParams": "const CUDA_MEMCPY3D *",
    "MemsetNodeSetParams": "const CUDA_MEMSET_NODE_PARAMS *",
    "NodeSetParams": "CUgraphNodeParams *",
}

_EXECUTABLE_CHANGES: dict[str, dict[str, str]] = {
    "ExecDestroy": {},
    "ExecUpdate": dict(hGraph="CUgraph", hErrorNode_out="CUgraphNode *",
                       updateResult_out="CUgraphExecUpdateResult *"),
    "ExecUpdate_v2": dict(hGraph="CUgraph", resultInfo="CUgraphExecUpdateResultInfo *"),
    "ExecChildGraphNodeSetParams": dict(hNode="CUgraphNode", childGraph="CUgraph"),
    "NodeSetEnabled": dict(hNode="CUgraphNode", isEnabled="unsigned"),
    **{f"Exec{name}": dict(hNode="CUgraphNode", nodeParams=ctype,
                           **({"ctx": "CUcontext"} if name.startswith("Mem") else {}))
       for name, ctype in _PARAMETERS.items()},
}

DRIVER = (
    plain("cuStreamBeginCapture", dict(hStream=STREAM), aliases=_PER_THREAD, effect=_BEGINS,
          renamed=True),
    plain("cuStreamBeginCapture_v2", dict(hStream=STREAM, mode="CUstreamCaptureMode"),
          aliases=_PER_THREAD, effect=_BEGINS),
    plain("cuStreamBeginCaptureToGraph",
          dict(hStream=STREAM, hGraph="CUgraph", dependencies="const CUgraphNode *",
               dependencyData="const CUgraphEdgeData *", numDependencies="size_t",
               mode="CUstreamCaptureMode"), aliases=_PER_THREAD, effect=_BEGINS),
    plain("cuStreamEndCapture", dict(hStream=STREAM, phGraph="CUgraph *"), aliases=_PER_THREAD,
          effect=Effect("ends_capture", "hStream", "phGraph")),
    plain("cuGraphInstantiate",
          dict(_MAKING, phErrorNode="CUgraphNode *", logBuffer="char *", bufferSize="size_t"),
          aliases=("_v2",), effect=_INSTANTIATES, renamed=True),
    plain("cuGraphInstantiateWithFlags", dict(_MAKING, flags="unsigned long long"),
          effect=_INSTANTIATES),
    plain("cuGraphInstantiateWithParams",
          dict(_MAKING, instantiateParams="CUDA_GRAPH_INSTANTIATE_PARAMS *"),
          aliases=_PER_THREAD, effect=_INSTANTIATES),
    plain("cuGraphLaunch", dict(hGraphExec="CUgraphExec", hStream=STREAM),
          aliases=_PER_THREAD, effect=Effect("launches"), reader="graph_launch"),

    # What a graph was captured with no longer holds once it is changed by hand.
    *(plain(f"cuGraph{name}", dict(hGraphExec="CUgraphExec", **rest),
            effect=Effect("forgets_graph", "hGraphExec"))
      for name, rest in _EXECUTABLE_CHANGES.items()),
    plain("cuGraphDestroy", dict(hGraph="CUgraph"), effect=Effect("forgets_graph", "hGraph")),
    *(plain(f"cuGraphAddEvent{verb}Node", {**_NEW_NODE, "event": EVENT},
            effect=Effect("forgets_graph", "hGraph")) for verb in ("Record", "Wait")),
    # A node does not say which graph it is in.
    plain("cuGraphDestroyNode", dict(hNode="CUgraphNode"), effect=Effect("forgets_graph")),
    *(plain(f"cuGraph{name}", dict(hNode="CUgraphNode", nodeParams=ctype),
            effect=Effect("forgets_graph")) for name, ctype in _PARAMETERS.items()),
)
