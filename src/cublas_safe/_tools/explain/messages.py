"""Finds the error code and the routine in one line that a program printed."""

import re

from . import codes

EXCEPTION = re.compile(r"(?:Error|Exception): ")
_LIBRARY = "cu(?:blas|solver|fft|rand|sparse|dnn)|nccl"
_NCCL_NAME = r"nccl(?:(?:UnhandledCuda|System|Internal|Remote)Error|Invalid(?:Argument|Usage))\b"
_NAME = re.compile(
    r"\b(?:(?:CUDA_ERROR_|CU(?:BLAS|SOLVER|RAND|SPARSE|DNN|TENSOR)_STATUS_(?!SUCCESS)|cudaError)"
    r"[A-Z]\w{1,60}+"
    # cuFFT's other constants have the same prefix.
    r"|CUFFT_(?:(?:INVALID|NOT|NO|UNALIGNED|MISSING)_[A-Z_]{1,30}+|[A-Z]{1,20}+_(?:FAIL\w++|ERROR))"
    rf"|{_NCCL_NAME})"
)
# Source code, a test's name, or torch's pointer to the manual.
_MENTION = re.compile(
    r"""(?:(?:[=!]=|\bcase|Search for) |match=r?["']|::\w{1,60}+\[)[\w.`-]{0,60}+$"""
)
_COMPARISON = re.compile(r"\bis [\w.]{0,60}+$")
_SUBJECT = re.compile(
    rf"\b(?:(?:cu(?:da)?|{_LIBRARY})[A-Z][a-zA-Z]\w{{1,60}}+|(?i:cuda|{_LIBRARY})\b)"
)
_ROUTINE = re.compile(
    rf"\b(?!cudaError|cu(?:[A-Z]{{3}}|Blas|Solver)|[a-z]{{4,8}}(?:Status|Result|Exception)"
    rf"|{_NCCL_NAME})(?:cu(?:da)?|{_LIBRARY}|gpu(?:blas|solver))[A-Z]\w{{2,60}}+"
)
_STATUS = re.compile(
    r"(?:\(\))?((?:[ :=,(]{1,3}+"
    r"(?:call|failed|failure|with|returned|error|status|code|runtime|driver|api)){1,6}+)"
    r"[ :=(\[#]{1,3}+([1-9]\d{0,2}+)(?![\w%]|[.,]\d)",
    re.IGNORECASE,
)
_NUMBA_STATUS = re.compile(r"CudaAPIError: \[([1-9]\d{0,2}+)\]")
_NVMATH_STATUS = re.compile(
    r"\b(cu(?:BLAS|SOLVER|RAND|SPARSE|TENSOR))(?:Lt)?Error: ([A-Z_]{2,60}+) \((\d{1,4}+)\)"
)
_NVMATH_NCCL = re.compile(r"\bNCCLError: \w{1,40}+ \((\d{1,4}+)\)")
_CUPY_NCCL = re.compile(r"Error: NCCL_ERROR_([A-Z_]{1,40}+)")
_NCCL_SPEAKS = re.compile(r"NCCL (?:[Ee]rror|failure|operation .{1,300}? failed)|\bnccl\w++ failed")
_NCCL_WORDS = {
    "unhandled cuda error": 1,
    "unhandled system error": 2,
    "internal error": 3,
    "invalid argument": 4,
    "invalid usage": 5,
    "remote process exited": 6,
}
_JAX_WORDS = {
    "has not been initialized": "NOT_INITIALIZED",
    "allocation fail": "ALLOC_FAILED",
    "invalid value": "INVALID_VALUE",
    "architecture mismatch": "ARCH_MISMATCH",
    "mapping error": "MAPPING_ERROR",
    "execution failed": "EXECUTION_FAILED",
    "internal error": "INTERNAL_ERROR",
    "not supported error": "NOT_SUPPORTED",
}
_JAX_STATUS = re.compile(rf": (cuSolver|cuBlas) ({'|'.join(_JAX_WORDS)})")
_CUDA_SPEAKS = re.compile(r"cuda|gpu ?(?:assert|err)|\bcu[a-z]{4,40}+\(")
_MAYBE_A_GPU = re.compile(r"cuda|gpu|xlaruntime|jaxruntime")
_COMPLAINT = re.compile(r"error|fail|assert|exception|fatal")
_FAILURE = re.compile(r"error|fail|status|code", re.IGNORECASE)
_RUNTIME_MESSAGE = re.compile(r"(?:CUDA error|\bcu[A-Z]\w{2,60}+ failed): ([A-Za-z].{0,99}+)")


def routine_in(line: str) -> str | None:
    found = _ROUTINE.search(line)
    return found and re.sub("^gpu", "cu", found[0])  # JAX has one name for NVIDIA's and AMD's


def _named_code(line: str) -> codes.Code | None:
    for found in _NAME.finditer(line):
        before, code = line[max(found.start() - 80, 0) : found.start()], codes.by_name(found[0])
        compared = _COMPARISON.search(before) and not EXCEPTION.search(line)
        cut = code.number is None and line.startswith("...", found.end())  # by pytest's summary
        # torch warns of each cuDNN plan that it tries and gives up.
        tried = code.library == "cuDNN" and "Warning: " in line
        if not (_MENTION.search(before) or compared or cut or tried):
            return code
    found_number = _NUMBA_STATUS.search(line)
    return codes.by_number(int(found_number[1])) if found_number else None


def _respelt_code(line: str) -> codes.Code | None:
    """A library's status in the spelling of nvmath, CuPy or JAX, or in NCCL's own words."""
    if found := _NVMATH_STATUS.search(line):
        code = codes.by_name(f"{found[1].upper()}_STATUS_{found[2]}")
        return code._replace(number=int(found[3]))
    if found := _NVMATH_NCCL.search(line):
        return codes.by_number(int(found[1]), codes.NCCL)
    if found := _CUPY_NCCL.search(line):
        return codes.by_name(f"nccl{found[1].title().replace('_', '')}")
    if found := _JAX_STATUS.search(line):
        return codes.by_name(f"{found[1].upper()}_STATUS_{_JAX_WORDS[found[2]]}")
    if (found := _NCCL_SPEAKS.search(line)) and "Cuda failure" not in line:
        for words, number in _NCCL_WORDS.items():
            if words in line[found.end() :]:
                return codes.by_number(number, codes.NCCL)
    return None


def _worded_code(line: str, lower: str) -> tuple[codes.Code | None, bool]:
    """The code whose message is on the line, and whether that is a guess. Any library may say
    "invalid argument" or "out of memory", so the line must also show that it comes from CUDA."""
    if not (_COMPLAINT.search(lower) and (found := codes.by_message(lower))):
        return None, False
    if _NAME.search(line) and not EXCEPTION.search(line):  # source code that handles the error
        return None, False
    code, start = found
    if _CUDA_SPEAKS.search(lower, 0, start) or _ROUTINE.search(line):
        return code, False
    if code.sticky and _MAYBE_A_GPU.search(lower):
        return code, False
    # XLA runs out of memory in the same words on any device.
    return (code if "resource_exhausted" in lower and _MAYBE_A_GPU.search(lower) else None), True


def _numbered_code(line: str, old: bool) -> codes.Code | None:
    for subject in _SUBJECT.finditer(line):
        if found := _STATUS.match(line, subject.end()):
            library, words, number = codes.library_of(subject[0]), found[1], int(found[2])
            code = codes.by_number(number, library, old=old)
            if _FAILURE.search(words):
                return code
            # "CUDA driver 535" is a version, and "cudaGetDeviceCount returned 2" a result.
            plausible = library == "cuBLAS" or number >= 100 or _FAILURE.search(line)
            if "returned" in words.lower() and plausible and code.sticky is not None:
                return code
    return None


def _unknown_message(line: str) -> codes.Code | None:
    """An exception from torch or PyCUDA is a CUDA error even if its message is new to us."""
    found = _RUNTIME_MESSAGE.search(line) if EXCEPTION.search(line) else None
    if not found or found[1].rstrip().endswith("..."):
        return None
    return codes.by_name(f'"{found[1].rstrip()}"')


def code_in(line: str, source_routine: str | None, *, old: bool) -> tuple[codes.Code | None, bool]:
    """The line's code, and whether it is a guess. `source_routine` is what a traceback called."""
    if code := _named_code(line) or _respelt_code(line):
        return code, False
    code, guessed = _worded_code(line, line.lower())
    if code:
        return code, guessed
    code = _numbered_code(line, old)
    if not code and source_routine and (raised := EXCEPTION.search(line)):
        # `assert status == 0, status`: only the source line says whose status it is.
        code = _numbered_code(f"{source_routine} error {line[raised.end() :]}", old)
    return (code, True) if code else (_unknown_message(line), False)
