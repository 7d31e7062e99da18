"""The driver's captures and graphs. The runtime's functions for them call these."""

import re
from collections.abc import Mapping

from .library import plain
from .model import EVENT, STREAM, Effect, Family, Value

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
_OTHER_NODES: dict[str, dict[str, str | Value]] = {
    "EventRecord": dict(event=EVENT),
    "EventWait": dict(event=EVENT),
    "Host": dict(nodeParams="const CUDA_HOST_NODE_PARAMS *"),
    "ChildGraph": dict(childGraph="CUgraph"),
    "BatchMemOp": dict(nodeParams="const CUDA_BATCH_MEM_OP_NODE_PARAMS *"),
    "ExternalSemaphoresSignal": dict(nodeParams="const CUDA_EXT_SEM_SIGNAL_NODE_PARAMS *"),
    "ExternalSemaphoresWait": dict(nodeParams="const CUDA_EXT_SEM_WAIT_NODE_PARAMS *"),
    "MemAlloc": dict(nodeParams="CUDA_MEM_ALLOC_NODE_PARAMS *"),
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


def _changes(name: str, graph: str | None, arguments: Mapping[str, str | Value]) -> Family:
    """What a graph was captured with no longer holds once it is changed by hand."""
    describes_kernel = "nodeParams" in arguments and re.search("Kernel|^(Exec|Add)?Node", name)
    return plain(f"cuGraph{name}", arguments, effect=Effect("forgets_graph", graph),
                 reader="node" if describes_kernel else None, recorder="graph_change")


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

    *(_changes(name, "hGraphExec", dict(hGraphExec="CUgraphExec", **rest))
      for name, rest in _EXECUTABLE_CHANGES.items()),
    _changes("Destroy", "hGraph", dict(hGraph="CUgraph")),
    *(_changes(f"Add{kind}Node", "hGraph", {**_NEW_NODE, **rest})
      for kind, rest in _OTHER_NODES.items()),
    *(_changes(f"Add{name.replace('SetParams', '')}", "hGraph", dict(_NEW_NODE, nodeParams=ctype))
      for name, ctype in _PARAMETERS.items() if not name.startswith("Mem")),
    _changes("AddNode_v2", "hGraph", dict(
        phGraphNode="CUgraphNode *", hGraph="CUgraph", dependencies="const CUgraphNode *",
        dependencyData="const CUgraphEdgeData *", numDependencies="size_t",
        nodeParams="CUgraphNodeParams *")),
    # A node does not say which graph it is in.
    _changes("DestroyNode", None, dict(hNode="CUgraphNode")),
    _changes("KernelNodeSetAttribute", None, dict(hNode="CUgraphNode", attr="CUkernelNodeAttrID",
                                                  value="const CUkernelNodeAttrValue *")),
    *(_changes(name, None, dict(hNode="CUgraphNode", nodeParams=ctype))
      for name, ctype in _PARAMETERS.items()),
)
