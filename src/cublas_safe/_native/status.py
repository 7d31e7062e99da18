"""Turns the shim's status codes into exceptions."""

from .._report.errors import CudaError, refusal
from .._report.messages import context
from .._report.statuses import cublas_status_name
from . import ffi, lib

OUT_OF_MEMORY = 2
FREE_SOME_MEMORY = (
    "Delete arrays that you no longer need, empty other libraries' pools "
    "(torch.cuda.empty_cache(), CuPy's free_all_blocks()), or work in smaller pieces."
)


def describe_status(status: int) -> str:
    if status > lib.CS_CUBLAS:
        code = status - lib.CS_CUBLAS
        return f"{cublas_status_name(code)} ({code})"
    name = lib.cs_error_name(status)
    return f"{ffi.string(name).decode() if name else 'CUDA error'} ({status})"


def check_status(status: int, routine: str) -> None:
    if not status:
        return
    if status == lib.CS_UNORDERED:
        raise CudaError(
            f"{routine} was refused: it races with another stream, as the guard reports"
        )
    if status == lib.CS_AFTER_REFUSAL:
        raise CudaError(
            f"{routine} failed, because an earlier call was refused and its results are missing; "
            "the guard reports that call"
        )
    if status in context.STICKY_ERRORS:
        raise refusal(context.poisoned(routine, status))
    if lib.cs_forked():
        raise refusal(context.forked(routine))
    message = f"{routine} failed: {describe_status(status)}."
    if status in (OUT_OF_MEMORY, lib.CS_CUBLAS + 3):
        message += f" The GPU is out of memory. {FREE_SOME_MEMORY}"
    raise CudaError(message, status % lib.CS_CUBLAS)
