"""Says what each kind of cause is, how sure that is, and what to do next."""

from collections.abc import Sequence
from typing import NamedTuple

from ..._report.text import counted
from .advice import rerun_step, status_steps
from .codes import NCCL
from .events import Event, access_kind, host_region
from .grouping import Cause
from .routines import blas_parameter

_LINEINFO = "compile with -lineinfo (Numba: lineinfo=True) to see the source line"
_VERBS = {"read": "read", "write": "wrote"}


class Diagnosis(NamedTuple):
    kind: str
    message: str
    details: Sequence[str]
    next_steps: Sequence[str]
    likely: bool = False


def _subject(event: Event) -> str:
    if event.cublas is None:
        return f"kernel {event.kernel}" if event.kernel else "a kernel"
    if event.cublas:
        return event.cublas
    return "a cuBLAS GEMM" if "gemm" in (event.kernel or "").lower() else "a cuBLAS routine"


def _kernel_steps(cause: Cause, advice: str) -> list[str]:
    return [advice] if cause.sources or cause.example.cublas is not None else [advice, _LINEINFO]


def _evidence(event: Event) -> list[str]:
    if event.address is None:
        return []
    by = f", by {event.thread}" if event.thread else ""
    lines = [f"{event.access} of {counted(event.size, 'byte')} at {event.address:#x}{by}"]
    if near := event.nearest:
        gap = f"{counted(near.distance, 'byte')} " if near.side != "inside" else ""
        block = f"the nearest allocation, {counted(near.size, 'byte')} at {near.start:#x}"
        lines.append(f"that is {gap}{near.side} {block}")
    return lines


def _bounds(event: Event) -> tuple[str, str | None, str]:
    """What was touched, the likely reason, and the repair."""
    near = event.nearest
    if event.space not in ("global", "generic"):
        advice = "check the index against the array's size"
        if event.space == "shared":
            advice += ", and the launch's shared memory size"
        return f"outside its {event.space} memory", None, advice
    if near and near.is_near and near.side == "before":
        reason = "a freed buffer, a negative index, or an overrun of the allocation before"
        return "outside any allocation", reason, "check that the buffer is alive, then the index"
    if near and near.is_near and near.side == "after":
        reason = "an index or size too large for that allocation"
        return "past the end of an allocation", reason, "check the index against the array's size"
    if near and near.side == "inside":
        reason = "an access that crosses the allocation's end, or memory freed or not mapped"
        return "out of bounds", reason, "check the access's width and the buffer's lifetime"
    reason = "a wrong index, a freed buffer or a host pointer"
    if event.address is None:
        reason += "; the log lacks the address, which may only be misaligned"
    return "out of bounds", reason, "check the kernel's pointers and indices"


def _access(cause: Cause) -> Diagnosis:
    event, kind = cause.example, access_kind(cause.example)
    reason: str | None
    if kind == "misaligned":
        what, reason = "at a misaligned address", None
        advice = f"keep the address a multiple of {event.size}: check casts and byte offsets"
    elif kind == "null-pointer":
        what, reason = "through what looks like a null pointer", "a pointer that was never set"
        advice = "check that the allocation succeeded, and that its pointer reaches the kernel"
    elif kind == "truncated-pointer":
        what, reason = "through what looks like a truncated pointer", "a pointer passed as an int"
        advice = "declare the pointer in argtypes and restype, or load the library with cs.wrap"
    elif kind == "host-pointer":
        assert event.address
        what = f"{'to ' * (event.access == 'write')}what looks like a host address"
        reason = f"a pointer to the host's {host_region(event.address)}"
        if event.address < 1 << 32:
            reason += ", or one cut to 32 bits"
        advice = "pass the device copy of the data, not the host array"
    else:
        what, reason, advice = _bounds(event)
    steps = _kernel_steps(cause, advice)
    if event.cublas is not None:
        advice = advice if kind == "host-pointer" else "check the call's pointers and sizes"
        steps = [rerun_step(cause), advice]
    message = f"{_subject(event)} {_VERBS.get(event.access or '', 'accessed')} {what}"
    guess = [f"likely {reason}"] if reason else []
    return Diagnosis(kind, message, guess + _evidence(event), steps, likely=reason is not None)


def _status(cause: Cause) -> Diagnosis:
    event, code = cause.example, cause.example.code
    assert code
    name = code.name if code.number is None else f"{code.name} ({code.number})"
    call = event.routine or f"{'an' if code.library == NCCL else 'a'} {code.library} call"
    if event.kernel:
        call = f"the launch of kernel {event.kernel}"
    message = f"{call} {'inside NCCL ' * event.inside_nccl}{'likely ' * event.guessed}"
    message += f"failed with {name}"
    if cause.harmless:
        reason = "a harmless probe: libraries ask this, and expect the error as an answer"
        return Diagnosis("probe", message, [reason], [])
    details = [code.meaning]
    if event.text:
        details.append(f"{'NCCL' if code.library == NCCL else 'the driver'} says: {event.text}")
    if code.sticky:
        details.append("sticky: every later CUDA call fails too, and only a new process recovers")
        details.append("the fault likely lies in work queued earlier, not in this call")
    elif code.may_hide_a_fault:
        details.append("not sticky itself, but often the sign of an earlier, sticky kernel fault")
    elif code.sticky is not None and code.library != NCCL:  # its communicator may be lost
        details.append("not sticky: later calls can succeed")
    kind = "sticky-error" if code.sticky else "api-error"
    return Diagnosis(kind, message, details, status_steps(cause, code), likely=event.guessed)


def _bad_argument(event: Event) -> Diagnosis:
    if not event.parameter:  # cuSPARSE gives a reason of its own
        advice = "check the call against the routine's page in NVIDIA's manual"
        return Diagnosis("bad-argument", f"{event.routine} was refused", [event.text], [advice])
    name = blas_parameter(event.routine or "", event.parameter) or ""
    message = f"{event.routine} refused its parameter {event.parameter}{name and f', {name}'}"
    details = (
        "the call did nothing, so its output is as it was before",
        "the count starts at 1 and leaves out cuBLAS's handle; a BLAS on the CPU says the same",
    )
    advice = "check that argument's value, and the order and types of the call's arguments"
    if name.startswith("ld"):
        advice = f"{name} must be at least 1, and at least the stored matrix's rows (column-major)"
    return Diagnosis("bad-argument", message, details, [advice])


def _kernel_fault(cause: Cause) -> Diagnosis:
    """What the sanitizer's tools report of a kernel, other than an invalid access."""
    event, subject = cause.example, _subject(cause.example)
    details, last_steps = [], []
    if event.kind == "uninitialised":
        message = f"{subject} read {event.space} memory that nothing had written"
        details = _evidence(event)
        advice = "fill the buffer first: allocators such as cudaMalloc and empty() do not clear it"
    elif event.kind == "use-after-free":
        message = f"{subject} used memory that a stream may have freed already"
        advice = "queue cudaFreeAsync after the kernel, on its stream or behind an event"
    elif event.kind == "race":
        message = f"threads of {subject} race on shared memory"
        details = ["likely a missing barrier between the accesses"]
        advice = "put __syncthreads() (Numba: cuda.syncthreads()) between them"
    elif event.kind == "deadlock":
        message = f"{subject} is in a deadlock"
        details = [f"{event.thread} are stuck in a {event.text}"] if event.thread else []
        advice = "make as many threads arrive at the barrier as it was initialised to expect"
        last_steps = ["if the kernel is only slow, raise --racecheck-deadlock-timeout"]
    else:
        message = f"{subject} misused a barrier"
        facts = ", by ".join(filter(None, [event.text, event.thread]))
        details = [facts] if facts else []
        advice = "let every thread reach the barrier, outside any branch that only some take"
        if "argument" in event.text:
            advice = "make the mask name exactly the threads that reach the call"
    steps = _kernel_steps(cause, advice) + last_steps
    return Diagnosis(event.kind, message, details, steps, event.kind in ("use-after-free", "race"))


def _other(cause: Cause) -> Diagnosis:
    """Unless a kind has better details, it quotes the log."""
    event = cause.example
    kind, details = event.kind, [event.text] if event.text else []
    copy = f"a copy of {counted(event.size, 'byte')} at {event.address or 0:#x}"
    if kind == "driver-message":
        kind, message = "api-error", "a CUDA call failed"
        details = [f"the driver says: {event.text}"]
        steps = ["find the call in the sanitizer's backtrace, and check the status that it returns"]
    elif kind == "collective-timeout":
        message = f"NCCL's {event.text} did not finish in the time that torch allows"
        reason = "likely a rank that failed, is slow, or makes other collective calls than the rest"
        details = [reason]
        steps = [
            "look for an earlier error in the log of every rank",
            "check that all ranks make the same collective calls, in one order and with equal "
            "sizes",
        ]
    elif kind == "uninitialised-copy":
        kind, message, details = "uninitialised", f"{copy} read memory that nothing had written", []
        steps = ["fill the whole buffer first, or copy only the part that was written"]
    elif kind == "copy":
        kind, message = "bad-copy", f"{copy} does not lie in one allocation"
        steps = ["check the copy's size against the allocation, and that it was not freed"]
    elif kind == "assertion":
        message = "an assertion failed in a kernel"
        details.append("sticky: every later CUDA call fails too")
        steps = [
            "check the values that the assertion tests, such as indices and class labels",
            "rerun with CUDA_LAUNCH_BLOCKING=1, so that the traceback shows the launch",
        ]
    elif kind == "leak":
        message = f"the program never freed {counted(cause.total_size, 'byte')} of CUDA memory"
        details = []
        steps = ["free each allocation; a memory pool that is alive at exit is reported too"]
    elif kind == "unsupported-pools":
        message = "cuda-memcheck is retired, and does not support memory pools"
        details = ["it takes valid pool memory for invalid, and may stop a correct kernel"]
        steps = ["rerun under compute-sanitizer"]
    elif kind == "unprinted":
        what = "warnings" if event.warning else "errors"
        message = f"there were {what} that this log does not describe"
        steps = ["explain the whole log, made with --print-limit 0"]
    elif kind == "tool-failed":
        message = "the sanitizer could not check the program"
        steps = ["check that the program runs alone, uses CUDA, and is no newer than the sanitizer"]
    elif kind == "program-failed":
        message = "the program failed, likely in host code"
        steps = ["read the program's own output, or run it under gdb"]
    elif kind == "unrecognised":
        message = "a line has the sanitizer's prefix, but cublas-safe does not understand it"
        steps = [
            "unless the program itself printed it, look it up in the manual of compute-sanitizer"
        ]
    else:
        message = "the sanitizer reported something that cublas-safe has no advice for"
        steps = ["look the message up in the manual of compute-sanitizer"]
    likely = kind in ("collective-timeout", "program-failed")
    return Diagnosis(kind, message, details, steps, likely)


def diagnose(cause: Cause) -> Diagnosis:
    event = cause.example
    match event.kind:
        case "access":
            return _access(cause)
        case "status":
            return _status(cause)
        case "bad-argument":
            return _bad_argument(event)
        case "uninitialised" | "use-after-free" | "race" | "deadlock" | "barrier":
            return _kernel_fault(cause)
    return _other(cause)
