"""Writes the simulator's functions that only pass their arguments on to another.

Each argument travels as a word. In every Linux ABI, a function may ignore those that it is passed.
"""

from collections.abc import Iterable, Iterator

from exports import every_export, expanded

from cublas_safe._contracts.model import Value
from cublas_safe._contracts.routine import Routine
from cublas_safe._contracts.table import ROUTINES

_FIRST_VERSIONS = """cuCtxDestroy cuDeviceGetUuid cuDevicePrimaryCtxRelease cuDevicePrimaryCtxReset
    cuEventDestroy cuEventElapsedTime cuMemHostRegister cuStreamDestroy"""
"""The header renames these to their _v2 forms, but ctypes finds them by the plain names."""
_SAME = {
    **{name: f"{name}_v2" for name in _FIRST_VERSIONS.split()},
    "cuMemcpy2DUnaligned_v2": "cuMemcpy2D_v2",
    "cuMemcpy3DPeerAsync": "cuMemcpy3DAsync_v2",
    "cuModuleLoadDataEx": "cuModuleLoadData",
    "cuModuleLoadFatBinary": "cuModuleLoadData",
    "cuLibraryGetManaged": "cuLibraryGetGlobal",
    "cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags": (
        "cuOccupancyMaxActiveBlocksPerMultiprocessor"
    ),
    "cuGraphInstantiate_v2": "cuGraphInstantiate",
}
_RUNTIME = {
    "cudaGetDeviceCount": "cuDeviceGetCount",
    "cudaDeviceGetAttribute": "cuDeviceGetAttribute",
    "cudaDeviceGetPCIBusId": "cuDeviceGetPCIBusId",
    "cudaDeviceGetByPCIBusId": "cuDeviceGetByPCIBusId",
    "cudaDeviceCanAccessPeer": "cuDeviceCanAccessPeer",
    "cudaThreadExchangeStreamCaptureMode": "cuThreadExchangeStreamCaptureMode",
}
"""The runtime's functions that start the driver, and then call it with the same arguments."""
_RUNTIME_IN_CONTEXT = {
    "cudaDeviceGetLimit": "cuCtxGetLimit",
    "cudaDeviceSetLimit": "cuCtxSetLimit",
    "cudaDeviceGetStreamPriorityRange": "cuCtxGetStreamPriorityRange",
    "cudaDeviceSynchronize": "cuCtxSynchronize",
    "cudaFree": "cuMemFree_v2",
    "cudaMallocHost": "cuMemAllocHost_v2",
    "cudaHostAlloc": "cuMemHostAlloc",
    "cudaFreeHost": "cuMemFreeHost",
    "cudaHostRegister": "cuMemHostRegister_v2",
    "cudaHostUnregister": "cuMemHostUnregister",
    "cudaHostGetDevicePointer": "cuMemHostGetDevicePointer_v2",
    "cudaMallocAsync": "cuMemAllocAsync",
    "cudaFreeAsync": "cuMemFreeAsync",
    "cudaGraphCreate": "cuGraphCreate",
    "cudaMemGetInfo": "cuMemGetInfo_v2",
    "cudaStreamCreateWithFlags": "cuStreamCreate",
    "cudaEventCreateWithFlags": "cuEventCreate",
    **{
        f"cuda{name}": f"cu{name}"
        for words in (
            "Stream{CreateWithPriority,GetFlags,GetPriority,Destroy,Synchronize,Query,WaitEvent}",
            "Event{Record,RecordWithFlags,Query,Synchronize,ElapsedTime,Destroy}",
        )
        for name in expanded(words)
    },
}
"""These first give the thread a context, if it has none."""
_BLOCKING = """cuMemcpy{,Peer,3DPeer} cuMemcpy{HtoD,DtoH,DtoD,2D,3D}_v2 cuMemsetD{,2D}{8,16,32}_v2
    cudaMemcpy{,Peer,ToSymbol,FromSymbol,2D,2DToArray,2DFromArray,3D,3DPeer} cudaMemset{,2D}
    cublas{Set,Get}{Vector,Matrix}{,_64}"""
"""Work runs as it is submitted, so each is its Async form in the null stream."""
_FOUR_WORDS = ("a", "b", "c", "d")
"""As many as any function of the first three tables takes."""


def _call(name: str, arguments: Iterable[str]) -> str:
    """It goes through a variable, since GCC refuses a plain cast to another prototype."""
    words = list(arguments)
    return f"(int (*)({', '.join(['long'] * len(words))})){{(void *){name}}}({', '.join(words)})"


def _async_form(name: str, exports: list[str]) -> str:
    stem, bar, suffix = name.partition("_")
    return next(x for x in (f"{stem}Async{bar}{suffix}", f"{stem}Async") if x in exports)


def _is_per_thread(routine: Routine) -> bool:
    """Those that take a structure by value are left out, as that is no word."""
    by_value = (x.startswith("struct") and not x.endswith("*") for x in routine.parameters.values())
    return routine.name.endswith(("_ptsz", "_ptds")) and not any(by_value)


def forms() -> Iterator[tuple[str, Iterable[str], str]]:
    """Each function's name, its parameters, and the C expression for its status."""
    for name, other in _SAME.items():
        yield name, _FOUR_WORDS, _call(other, _FOUR_WORDS)
    for start, table in (("cuInit(0)", _RUNTIME), ("sim_bind_context()", _RUNTIME_IN_CONTEXT)):
        for name, other in table.items():
            yield name, _FOUR_WORDS, f"sim_runtime_status({start} ?: {_call(other, _FOUR_WORDS)})"
    exports = every_export()
    for name in (name for word in _BLOCKING.split() for name in expanded(word)):
        parameters = ROUTINES[name].parameters
        yield name, parameters, _call(_async_form(name, exports), [*parameters, "0"])
    for routine in filter(_is_per_thread, ROUTINES.values()):
        # It is the plain form, where a null stream is the thread's own, which has the number 2.
        passed = (
            f"{name} ?: 2" if isinstance(x, Value) and x.role == "stream" else name
            for name, x in routine.family.arguments.items()
        )
        yield routine.name, routine.parameters, _call(routine.name.rpartition("_")[0], passed)
