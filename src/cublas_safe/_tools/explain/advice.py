"""What to do about a failed call, by its status and by what else the log shows."""

from ..._report.statuses import LAUNCH, MEMORY
from .codes import CUDA, NCCL, Code, library_of
from .grouping import Cause

_INVALID_VALUE = 1
_VERSIONS = "check that the GPU has free memory, and that `cublas-safe doctor` finds no mismatch"
_BLOCKING = "rerun with CUDA_LAUNCH_BLOCKING=1, to see whether an earlier kernel faults"


def _is_python(cause: Cause) -> bool:
    return bool(cause.python or cause.noticed_at or cause.example.raised)


def rerun_step(cause: Cause, purpose: str = "to name the argument") -> str:
    """`run` starts only Python programs."""
    condition = "" if _is_python(cause) else "for a Python program, "
    return f"{condition}rerun under `cublas-safe run` {purpose}"


def _fault_steps(cause: Cause) -> list[str]:
    event = cause.example
    names = (event.routine or "", *cause.consequence_names)
    libraries = [x for x in map(library_of, names) if x in ("cuBLAS", "cuSOLVER", "cuFFT")]
    steps = [rerun_step(cause, f"to check the {libraries[0]} calls")] if libraries else []
    if event.from_sanitizer:
        return [*steps, "look for the kernel's own error earlier in the full log"]
    if _is_python(cause):
        return [*steps, "rerun under `cublas-safe run --sanitize` to name the kernel that faults"]
    return [*steps, "rerun under compute-sanitizer to name the kernel, and explain that log"]


def _library_steps(cause: Cause, code: Code) -> list[str]:
    if code.library == NCCL:
        if code.name == "ncclRemoteError":
            return ["look for an earlier error in the logs of the other ranks"]
        steps = ["rerun with NCCL_DEBUG=INFO, and read the first NCCL WARN line"]
        return [*steps, rerun_step(cause)] if code.name == "ncclInvalidArgument" else steps
    if "ALLOC" in code.name:
        return [MEMORY]
    if code.name.endswith(("ARCH_MISMATCH", "LICENSE_ERROR")):
        return ["run `cublas-safe doctor` to see the GPU and the library's version"]
    if code.name.endswith(("NOT_INITIALIZED", "INTERNAL_ERROR")):
        return [_VERSIONS, _BLOCKING]
    if code.may_hide_a_fault:
        return [rerun_step(cause, f"to check the {code.library} calls"), _BLOCKING]
    manual = f"check the call against the routine's page in the {code.library} manual"
    return [manual] if code.name.endswith("NOT_SUPPORTED") else [manual, rerun_step(cause)]


def status_steps(cause: Cause, code: Code) -> list[str]:
    event = cause.example
    if code.sticky is None:
        whether = ", which also says whether it is sticky" * (code.library == CUDA)
        return [f"look it up in NVIDIA's reference{whether}"]
    if code.library != CUDA:
        return _library_steps(cause, code)
    if code.number == _INVALID_VALUE:
        routine = event.routine or ""
        if event.inside_nccl:  # the arguments of that call are NCCL's own
            return ["rerun with NCCL_DEBUG=INFO to see which of NCCL's steps fails"]
        if event.kernel or "Launch" in routine:
            return [LAUNCH]
        if "Memcpy" in routine:
            return ["check the copy's direction, the order of its pointers, and its size"]
        if "Free" in routine:
            return ["free only the start of a live allocation, with the function that matches it"]
    return [code.advice] if code.advice else _fault_steps(cause)
