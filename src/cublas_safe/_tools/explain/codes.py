"""The error codes of CUDA and its libraries: how each is spelt, and what it means."""

import re
from typing import NamedTuple

from ..._report.messages.context import STICKY_ERRORS
from ..._report.statuses import CUDA_MEANINGS, CUDA_SPELLINGS, LIBRARY_STATUSES

CUDA, NCCL = "CUDA", "NCCL"
_LIBRARIES = {
    name.lower(): name
    for name in ("cuBLAS", "cuSOLVER", "cuFFT", "cuRAND", "cuSPARSE", "cuDNN", "cuTENSOR", NCCL)
}
_UNKNOWN = "an error that cublas-safe has no description of"
# A library has no sticky status, and answers a context that a fault has ended with one of these.
_AFTER_A_FAULT = (
    *("NOT_INITIALIZED", "ALLOC_FAILED", "ALLOCATION_FAILED", "MAPPING_ERROR", "EXEC_FAILED"),
    *("EXECUTION_FAILED", "INTERNAL_ERROR", "UnhandledCudaError"),
)


class Code(NamedTuple):
    name: str
    number: int | None
    meaning: str
    advice: str | None = None
    library: str = CUDA

    @property
    def identity(self) -> int | str:
        """The same for the runtime's and the driver's spelling of one error."""
        return self.name if self.library != CUDA or self.number is None else self.number

    @property
    def sticky(self) -> bool | None:
        return None if self.meaning == _UNKNOWN else self.identity in STICKY_ERRORS

    @property
    def may_hide_a_fault(self) -> bool:
        return self.library != CUDA and self.name.endswith(_AFTER_A_FAULT)


def library_of(name: str) -> str:
    """The library that a routine or a status belongs to."""
    lower = name.lower()
    return next((x for prefix, x in _LIBRARIES.items() if lower.startswith(prefix)), CUDA)


_STICKY_ADVICE = {
    **dict.fromkeys((214, 220), "check the hardware: nvidia-smi -q, and Xid messages in dmesg"),
    702: "shorten the kernel, or use a GPU that drives no display",
    710: "look above the error for the assertion's text; it is often an index out of range",
}
# Until CUDA 10.1 the runtime numbered its errors in another way.
_OLD_NUMBERS = {4: 719, 6: 702, 7: 701, 11: 1, 33: 400, 59: 710, 73: 715, 74: 716, 77: 700}


def _cuda_code(number: int) -> Code:
    if number in STICKY_ERRORS:
        name, meaning = STICKY_ERRORS[number]
        return Code(name, number, meaning, _STICKY_ADVICE.get(number))
    runtime, driver, _ = CUDA_SPELLINGS[number]
    name = f"CUDA_ERROR_{driver}" if driver else f"cudaError{runtime}"
    return Code(name, number, *CUDA_MEANINGS[number])


_CUDA = {number: _cuda_code(number) for number in CUDA_SPELLINGS | STICKY_ERRORS}
_OF_LIBRARIES = {
    (library_of(prefix), number): Code(start + name, number, meaning, library=library_of(prefix))
    for prefix, (start, statuses) in LIBRARY_STATUSES.items()
    for number, (name, meaning) in statuses.items()
}
_BY_NAME = {code.name: code for code in (*_CUDA.values(), *_OF_LIBRARIES.values())} | {
    f"cudaError{runtime}": _CUDA[number]._replace(name=f"cudaError{runtime}")
    for number, (runtime, _, _) in CUDA_SPELLINGS.items()
}
_BY_WORDS = {words: _CUDA[number] for number, (_, _, words) in CUDA_SPELLINGS.items()}
_WORDS = re.compile("|".join(map(re.escape, _BY_WORDS)))


def by_name(name: str) -> Code:
    return _BY_NAME.get(name) or Code(name, None, _UNKNOWN, library=library_of(name))


def by_message(lower_case: str) -> tuple[Code, int] | None:
    """The code, and where its words begin. One message can begin with the whole of another."""
    found = [(_BY_WORDS[words[0]], words.start()) for words in _WORDS.finditer(lower_case)]
    return max(found, key=lambda each: bool(each[0].sticky), default=None)


def by_number(number: int, library: str = CUDA, *, old: bool = False) -> Code:
    if library != CUDA:
        unknown = Code(f"{library.upper()} status", number, _UNKNOWN, library=library)
        return _OF_LIBRARIES.get((library, number), unknown)
    if old or number > 7:  # the higher of the old numbers mean nothing today
        number = _OLD_NUMBERS.get(number, number)
    return _CUDA.get(number) or Code("CUDA error", number, _UNKNOWN)


def is_probe(code: Code, routine: str) -> bool:
    """Whether libraries make this call to ask a question, and expect the error as an answer."""
    expected = {
        1: ("cuPointerGetAttribute", "cudaPointerGetAttributes", "cuGetProcAddress"),
        201: ("cuCtxGetDevice",),
        500: ("cuGetProcAddress", "cudaGetDriverEntryPoint"),
        600: ("cuStreamQuery", "cuEventQuery", "cudaStreamQuery", "cudaEventQuery"),
        704: ("cuCtxEnablePeerAccess", "cudaDeviceEnablePeerAccess"),
    }
    return routine.startswith(expected.get(code.number or 0, ()))
