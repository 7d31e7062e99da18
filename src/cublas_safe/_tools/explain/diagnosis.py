"""Says what each kind of cause is, how sure that is, and what to do next."""

from collections.abc import Callable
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
    details: tuple[str, ...] = ()
    next_steps: tuple[str, ...] = ()
    likely: bool = False


def _subject(event: Event) -> str:
    if event.cublas is None:
        return f"kernel {event.kernel}" if event.kernel else "a kernel"
    if event.cublas:
        return event.cublas
    return "a cuBLAS GEMM" if "gemm" in (event.kernel or "").lower() else "a cuBLAS routine"


def _kernel_steps(cause: Cause, advice: str) -> tuple[str, ...]:
    return (advice,) if cause.sources or cause.example.cublas is not None else (advice, _LINEINFO)


def _evidence(event: Event) -> tuple[str, ...]:
    if event.address is None:
        return ()
    by = f", by {event.thread}" if event.thread else ""
    lines = [f"{event.access} of {counted(event.size, 'byte')} at {event.address:#x}{by}"]
    if near := event.nearest:
        gap = f"{counted(near.distance, 'byte')} " if near.side != "inside" else ""
        block = f"the nearest allocation, {counted(near.size, 'byte')} at {near.start:#x}"
        lines.append(f"that is {gap}{near.side} {block}")
    return tuple(lines)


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
        steps = (rerun_step(cause), advice)
    message = f"{_subject(event)} {_VERBS.get(event.access or '', 'accessed')} {what}"
    details = (*([f"likely {reason}"] if reason else []), *_evidence(event))
    return Diagnosis(kind, message, details, steps, likely=reason is not None)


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
        return Diagnosis("probe", message, (reason,))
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
    return Diagnosis(kind, message, tuple(details), status_steps(cause), likely=event.guessed)


def _driver_message(cause: Cause) -> Diagnosis:
    details = (f"the driver says: {cause.example.text}",)
    advice = "find the call in the sanitizer's backtrace, and check the status that it returns"
    return Diagnosis("api-error", "a CUDA call failed", details, (advice,))


def _bad_argument(cause: Cause) -> Diagnosis:
    event = cause.example
    if not event.parameter:  # cuSPARSE gives a reason of its own
        advice = "check the call against the routine's page in NVIDIA's manual"
        return Diagnosis("bad-argument", f"{event.routine} was refused", (event.text,), (advice,))
    name = blas_parameter(event.routine or "", event.parameter) or ""
    message = f"{event.routine} refused its parameter {event.parameter}{name and f', {name}'}"
    details = (
        "the call did nothing, so its output is as it was before",
        "the count starts at 1 and leaves out cuBLAS's handle; a BLAS on the CPU says the same",
    )
    advice = "check that argument's value, and the order and types of the call's arguments"
    if name.startswith("ld"):
        advice = f"{name} must be at least 1, and at least the stored matrix's rows (column-major)"
    return Diagnosis("bad-argument", message, details, (advice,))


def _deadlock(cause: Cause) -> Diagnosis:
    event = cause.example
    details = (f"{event.thread} are stuck in a {event.text}",) if event.thread else ()
    advice = "make as many threads arrive at the barrier as it was initialised to expect"
    steps = _kernel_steps(cause, advice)
    steps += ("if the kernel is only slow, raise --racecheck-deadlock-timeout",)
    return Diagnosis("deadlock", f"{_subject(event)} is in a deadlock", details, steps)


def _timeout(cause: Cause) -> Diagnosis:
    message = f"NCCL's {cause.example.text} did not finish in the time that torch allows"
    reason = "likely a rank that failed, is slow, or makes other collective calls than the rest"
    steps = (
        "look for an earlier error in the log of every rank",
        "check that all ranks make the same collective calls, in one order and with equal sizes",
    )
    return Diagnosis("collective-timeout", message, (reason,), steps, likely=True)


def _uninitialised(cause: Cause) -> Diagnosis:
    event = cause.example
    message = f"{_subject(event)} read {event.space} memory that nothing had written"
    advice = "fill the buffer first: allocators such as cudaMalloc and empty() do not clear it"
    return Diagnosis("uninitialised", message, _evidence(event), _kernel_steps(cause, advice))


def _use_after_free(cause: Cause) -> Diagnosis:
    message = f"{_subject(cause.example)} used memory that a stream may have freed already"
    advice = "queue cudaFreeAsync after the kernel, on its stream or behind an event"
    return Diagnosis("use-after-free", message, (), _kernel_steps(cause, advice), likely=True)


def _copy(cause: Cause) -> Diagnosis:
    event = cause.example
    span = f"a copy of {counted(event.size, 'byte')} at {event.address or 0:#x}"
    if event.kind == "uninitialised-copy":
        advice = "fill the whole buffer first, or copy only the part that was written"
        return Diagnosis(
            "uninitialised", f"{span} read memory that nothing had written", (), (advice,)
        )
    advice = "check the copy's size against the allocation, and that it was not freed"
    details = (event.text,) if event.text else ()
    return Diagnosis("bad-copy", f"{span} does not lie in one allocation", details, (advice,))


def _race(cause: Cause) -> Diagnosis:
    message = f"threads of {_subject(cause.example)} race on shared memory"
    reason = "likely a missing barrier between the accesses"
    advice = "put __syncthreads() (Numba: cuda.syncthreads()) between them"
    return Diagnosis("race", message, (reason,), _kernel_steps(cause, advice), likely=True)


def _barrier(cause: Cause) -> Diagnosis:
    event = cause.example
    advice = "let every thread reach the barrier, outside any branch that only some take"
    if "argument" in event.text:
        advice = "make the mask name exactly the threads that reach the call"
    details = tuple(filter(None, [", by ".join(filter(None, [event.text, event.thread]))]))
    message = f"{_subject(event)} misused a barrier"
    return Diagnosis("barrier", message, details, _kernel_steps(cause, advice))


def _assertion(cause: Cause) -> Diagnosis:
    event = cause.example
    details = (event.text, "sticky: every later CUDA call fails too")
    steps = (
        "check the values that the assertion tests, such as indices and class labels",
        "rerun with CUDA_LAUNCH_BLOCKING=1, so that the traceback shows the launch",
    )
    return Diagnosis("assertion", "an assertion failed in a kernel", details, steps)


def _leak(cause: Cause) -> Diagnosis:
    message = f"the program never freed {counted(cause.total_size, 'byte')} of CUDA memory"
    advice = "free each allocation; a memory pool that is alive at exit is reported too"
    return Diagnosis("leak", message, (), (advice,))


def _pools(cause: Cause) -> Diagnosis:
    message = "cuda-memcheck is retired, and does not support memory pools"
    detail = "it takes valid pool memory for invalid, and may stop a correct kernel"
    return Diagnosis("unsupported-pools", message, (detail,), ("rerun under compute-sanitizer",))


def _quoted(cause: Cause) -> Diagnosis:
    event = cause.example
    message, advice = {
        "tool-failed": (
            "the sanitizer could not check the program",
            "check that the program runs alone, uses CUDA, and is no newer than the sanitizer",
        ),
        "program-failed": (
            "the program failed, likely in host code",
            "read the program's own output, or run it under gdb",
        ),
        "other": (
            "the sanitizer reported something that cublas-safe has no advice for",
            "look the message up in the manual of compute-sanitizer",
        ),
        "unrecognised": (
            "a line has the sanitizer's prefix, but cublas-safe does not understand it",
            "unless the program itself printed it, look it up in the manual of compute-sanitizer",
        ),
    }[event.kind]
    return Diagnosis(event.kind, message, (event.text,), (advice,), event.kind == "program-failed")


def _unprinted(cause: Cause) -> Diagnosis:
    advice = "explain the whole log, made with --print-limit 0"
    what = "warnings" if cause.example.warning else "errors"
    message = f"there were {what} that this log does not describe"
    return Diagnosis("unprinted", message, (), (advice,))


_DIAGNOSES: dict[str, Callable[[Cause], Diagnosis]] = {
    "access": _access,
    "status": _status,
    "driver-message": _driver_message,
    "bad-argument": _bad_argument,
    "deadlock": _deadlock,
    "collective-timeout": _timeout,
    "uninitialised": _uninitialised,
    "uninitialised-copy": _copy,
    "copy": _copy,
    "use-after-free": _use_after_free,
    "race": _race,
    "barrier": _barrier,
    "assertion": _assertion,
    "leak": _leak,
    "unsupported-pools": _pools,
    "unprinted": _unprinted,
}


def diagnose(cause: Cause) -> Diagnosis:
    return _DIAGNOSES.get(cause.example.kind, _quoted)(cause)
