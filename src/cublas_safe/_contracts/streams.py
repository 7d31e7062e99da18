"""Calls on streams and events: the order that each brings about, and its handles."""

from .library import plain
from .model import EVENT, STREAM, Effect, Family, Value

# fmt: off
_PER_THREAD = ("_ptsz",)
_FINISHES_STREAM, _FINISHES_ALL = Effect("finishes_stream"), Effect("finishes_all")
_UNSEEN = Effect("orders_unseen")


def _in_both(prefix: str, stream: str, event: str, wait_flags: str) -> tuple[Family, ...]:
    """The runtime and the driver differ in what they call the arguments."""
    in_stream: dict[str, str | Value] = {event: EVENT, stream: STREAM}
    return (
        *(plain(f"{prefix}Stream{verb}", {stream: STREAM}, aliases=_PER_THREAD,
                effect=_FINISHES_STREAM) for verb in ("Synchronize", "Query")),
        *(plain(f"{prefix}Event{verb}", {event: EVENT}, effect=Effect("finishes_event", event))
          for verb in ("Synchronize", "Query")),
        plain(f"{prefix}StreamWaitEvent", {stream: STREAM, event: EVENT, wait_flags: "unsigned"},
              aliases=_PER_THREAD, effect=Effect("awaits_event", event, wait_flags)),
        plain(f"{prefix}EventRecord", in_stream, aliases=_PER_THREAD,
              effect=Effect("records_event", event)),
        plain(f"{prefix}EventRecordWithFlags", {**in_stream, "flags": "unsigned"},
              aliases=_PER_THREAD, effect=Effect("records_event", event, "flags")),
    )


RUNTIME = (
    *_in_both("cuda", "stream", "event", "flags"),
    plain("cudaDeviceSynchronize", {}, effect=_FINISHES_ALL),
    plain("cudaStreamDestroy", dict(stream=STREAM), effect=Effect("destroys_stream", "stream")),
    plain("cudaEventCreate", dict(event="cudaEvent_t *"), effect=Effect("makes_event", "event")),
    plain("cudaEventCreateWithFlags", dict(event="cudaEvent_t *", flags="unsigned"),
          effect=Effect("makes_event", "event", "flags")),
    plain("cudaEventElapsedTime", dict(ms="float *", start=EVENT, end=EVENT),
          effect=Effect("finishes_event", "start", "end")),
    plain("cudaEventDestroy", dict(event=EVENT), effect=Effect("destroys_event", "event")),
)

_VERSIONS = ("_ptsz", "_v2", "_v2_ptsz")
_SEMAPHORES = dict(extSemArray="const CUexternalSemaphore *")

DRIVER = (
    *_in_both("cu", "hStream", "hEvent", "Flags"),
    plain("cuCtxSynchronize", {}, effect=_FINISHES_ALL),
    plain("cuCtxSynchronize_v2", dict(ctx="CUcontext"), effect=_FINISHES_ALL),
    plain("cuStreamDestroy", dict(hStream=STREAM), aliases=("_v2",),
          effect=Effect("destroys_stream", "hStream")),
    plain("cuEventCreate", dict(phEvent="CUevent *", Flags="unsigned"),
          effect=Effect("makes_event", "phEvent", "Flags")),
    plain("cuEventElapsedTime", dict(pMilliseconds="float *", hStart=EVENT, hEnd=EVENT),
          aliases=("_v2",), effect=Effect("finishes_event", "hStart", "hEnd")),
    plain("cuEventDestroy", dict(hEvent=EVENT), aliases=("_v2",),
          effect=Effect("destroys_event", "hEvent")),

    # These order a whole context, which a wait for everything stands in for.
    *(plain(f"cu{kind}Ctx{verb}Event", dict(hCtx=ctype, hEvent=EVENT), effect=_FINISHES_ALL)
      for kind, ctype in (("", "CUcontext"), ("Green", "CUgreenCtx"))
      for verb in ("Record", "Wait")),
    # Their memory is not checked, but they block like any copy to or from the host.
    plain("cuMemcpyHtoA_v2", dict(dstArray="CUarray", dstOffset="size_t", srcHost="const void *",
                                  ByteCount="size_t"), aliases=("_ptds",), effect=_FINISHES_STREAM),
    plain("cuMemcpyAtoH_v2", dict(dstHost="void *", srcArray="CUarray", srcOffset="size_t",
                                  ByteCount="size_t"), aliases=("_ptds",), effect=_FINISHES_STREAM),

    # The runtime's forms of these call the driver's.
    plain("cuLaunchHostFunc", dict(hStream=STREAM, fn="CUhostFn", userData="void *"),
          aliases=_PER_THREAD, effect=_UNSEEN),
    plain("cuStreamAddCallback", dict(hStream=STREAM, callback="CUstreamCallback",
                                      userData="void *", flags="unsigned"),
          aliases=_PER_THREAD, effect=_UNSEEN),
    *(plain(f"cuStream{verb}Value{bits}",
            dict(stream=STREAM, addr="CUdeviceptr", value=ctype, flags="unsigned"),
            aliases=_VERSIONS, effect=_UNSEEN)
      for verb in ("Wait", "Write") for bits, ctype in ((32, "unsigned"), (64, "uint64_t"))),
    plain("cuStreamBatchMemOp", dict(stream=STREAM, count="unsigned",
                                     paramArray="CUstreamBatchMemOpParams *", flags="unsigned"),
          aliases=_VERSIONS, effect=_UNSEEN),
    *(plain(f"cu{verb}ExternalSemaphoresAsync",
            dict(_SEMAPHORES, paramsArray=f"const CUDA_EXTERNAL_SEMAPHORE_{verb.upper()}_PARAMS *",
                 numExtSems="unsigned", stream=STREAM), aliases=_PER_THREAD, effect=_UNSEEN)
      for verb in ("Signal", "Wait")),
)
