"""Finds errors in the program's own output: tracebacks, printed statuses, failed assertions."""

import re

from . import codes
from .events import Event
from .frames import device_frame, python_frame
from .prefixes import MOST_PROCESSES, process_of

_WORTH_READING = ("cuda", "cublas", "gpu", "error", "file ", "traceback", ".py:", "assert")
_DRIVER_CALL = re.compile(r"cu[A-Z]")
_FRAMES = (
    re.compile(r'File "([^"]{1,500}+)", line (\d{1,9}+)(?:, in (\S{1,100}+))?'),
    re.compile(r"File ([^\s:]{1,500}+):(\d{1,9}+), in ([^\s(]{1,100}+)"),  # IPython
    re.compile(r"(?<!\S)([^\s:]{1,500}+)(?<=\.py):(\d{1,9}+): (?:in (\S{1,100}+)$|$)"),  # pytest
)
# pytest gives the innermost frame below the error.
_RAISED_AT = re.compile(r"(?<!\S)([^\s:]{1,500}+)(?<=\.py):(\d{1,9}+): \w{1,80}+(?<=Error)$")
_NAME = re.compile(r"\b(?:CUDA_ERROR_[A-Z]|CUBLAS_STATUS_(?!SUCCESS)[A-Z]|cudaError[A-Z])\w{1,60}+")
# Source code, a test's name, or torch's pointer to the manual.
_MENTION = re.compile(
    r"""(?:(?:[=!]=|\bcase|Search for) |match=r?["']|::\w{1,60}+\[)[\w.`-]{0,60}+$"""
)
_COMPARISON = re.compile(r"\bis [\w.]{0,60}+$")
_SUBJECT = re.compile(r"\b(?:cu(?:da|blas)?[A-Z][a-zA-Z]\w{1,60}+|(?i:cuda|cublas)\b)")
_ROUTINE = re.compile(r"\b(?!cudaError|cuBLAS|cuDNN|cublasStatus)cu(?:da|blas)?[A-Z]\w{2,60}+")
_STATUS = re.compile(
    r"(?:\(\))?((?:[ :=,(]{1,3}+"
    r"(?:call|failed|failure|with|returned|error|status|code|runtime|driver|api)){1,6}+)"
    r"[ :=(\[#]{1,3}+([1-9]\d{0,2}+)(?![\w%]|[.,]\d)",
    re.IGNORECASE,
)
_NUMBA_STATUS = re.compile(r"CudaAPIError: \[([1-9]\d{0,2}+)\]")
_EXCEPTION = re.compile(r"(?:Error|Exception): ")
_CUDA_SPEAKS = re.compile(r"cuda|gpu ?(?:assert|err)|\bcu[a-z]{4,40}+\(")
_MAYBE_A_GPU = re.compile(r"cuda|gpu|xlaruntime|jaxruntime")
_COMPLAINT = re.compile(r"error|fail|assert|exception|fatal")
_FAILURE = re.compile(r"error|fail|status|code", re.IGNORECASE)
_RUNTIME_MESSAGE = re.compile(r"(?:CUDA error|\bcu[A-Z]\w{2,60}+ failed): ([A-Za-z].{0,99}+)")
_ASSERTION = re.compile(
    r": block: \[([\d,]{5,30}+)\], thread: \[([\d,]{5,30}+)\] Assertion (.{1,200})"
)
_PLACE = re.compile(r"(?<![^\s:])([^\s:]{1,300}+:\d{1,9}+): ")


def _named_code(line: str) -> codes.Code | None:
    for found in _NAME.finditer(line):
        before, code = line[max(found.start() - 80, 0) : found.start()], codes.by_name(found[0])
        compared = _COMPARISON.search(before) and not _EXCEPTION.search(line)
        cut = code.number is None and line.startswith("...", found.end())  # by pytest's summary
        if not (_MENTION.search(before) or compared or cut):
            return code
    found_number = _NUMBA_STATUS.search(line)
    return codes.by_number(int(found_number[1])) if found_number else None


def _worded_code(line: str, lower: str) -> tuple[codes.Code | None, bool]:
    """The code that has the line's message, and whether that is a guess.

    Any library may say "invalid argument" or "out of memory", so CUDA must be the speaker.
    """
    if not (_COMPLAINT.search(lower) and (found := codes.by_message(lower))):
        return None, False
    if _NAME.search(line) and not _EXCEPTION.search(line):  # source code that handles the error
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
            cublas, words, number = subject[0].lower().startswith("cublas"), found[1], int(found[2])
            code = codes.by_number(number, cublas=cublas, old=old)
            if _FAILURE.search(words):
                return code
            # "CUDA driver 535" is a version, and "cudaGetDeviceCount returned 2" a result.
            plausible = cublas or number >= 100 or _FAILURE.search(line)
            if "returned" in words.lower() and plausible and code.sticky is not None:
                return code
    return None


def _unknown_message(line: str) -> codes.Code | None:
    """An exception from torch or PyCUDA is a CUDA error even if its message is new to us."""
    found = _RUNTIME_MESSAGE.search(line) if _EXCEPTION.search(line) else None
    if not found or found[1].rstrip().endswith("..."):
        return None
    return codes.by_name(f'"{found[1].rstrip()}"')


def _assertion(line: str) -> Event | None:
    if not (found := _ASSERTION.search(line)):
        return None
    event = Event("assertion", text=found[3].rpartition(" failed")[0] or found[3])
    event.thread = f"thread ({found[2]}) in block ({found[1]})"
    if places := list(_PLACE.finditer(line, 0, found.start())):
        function = line[places[-1].end() : found.start()]
        kernel, source = device_frame(f"{function} in {places[-1][1]}")
        event.kernel = None if kernel == "operator" else kernel  # a lambda has no name
        event.sources = (source,) if source else ()
    return event


class _Traceback:
    """What is known so far of the traceback that a process is printing."""

    def __init__(self) -> None:
        self.user: str | None = None
        self.routine: str | None = None
        self.source_column: int | None = None


class ProgramReader:
    def __init__(self) -> None:
        self._tracebacks: dict[str, _Traceback] = {}
        self._awaits_place = False

    def read(self, line: str, *, old_numbers: bool) -> Event | None:
        lower = line.lower()
        if not (any(map(lower.__contains__, _WORTH_READING)) or _DRIVER_CALL.search(line)):
            return None
        process = process_of(line[:60].partition("File ")[0].partition("Error")[0])
        if "Traceback (most" in line or process not in self._tracebacks:
            if len(self._tracebacks) == MOST_PROCESSES:
                del self._tracebacks[next(iter(self._tracebacks))]
            self._tracebacks[process] = _Traceback()
        traceback = self._tracebacks[process]
        if self._is_frame_or_source(line, traceback):
            return None
        if self._awaits_place and (found := _RAISED_AT.search(line)):
            self._awaits_place = False
            place = python_frame(found[1], found[2], None)
            return Event("place", process, from_sanitizer=False, python=place)
        event = _assertion(line) if "] Assertion " in line else None
        event = event or self._status(line, lower, traceback, old_numbers)
        if event:
            event.process, event.from_sanitizer = process, False
            self._awaits_place = not event.python
        if (event and event.kind == "status") or _EXCEPTION.search(line):
            del self._tracebacks[process]
        return event

    def _is_frame_or_source(self, line: str, traceback: _Traceback) -> bool:
        if "File " in line or ".py:" in line:
            for pattern in _FRAMES:
                if found := pattern.search(line):
                    traceback.user = python_frame(found[1], found[2], found[3]) or traceback.user
                    traceback.source_column, traceback.routine = found.start(), None
                    # A frame that fills its row looks wrapped, and gets the error joined to it.
                    return not _EXCEPTION.search(line, found.start(2))
        column = traceback.source_column
        if column is not None and line[column : column + 2] == "  " and not _EXCEPTION.search(line):
            if routine := _ROUTINE.search(line):
                traceback.routine = routine[0]
            return True
        return False

    def _status(self, line: str, lower: str, traceback: _Traceback, old: bool) -> Event | None:
        code, guessed = _named_code(line), False
        if not code:
            code, guessed = _worded_code(line, lower)
        if not code:
            code, guessed = _numbered_code(line, old), True
        if not code and traceback.routine and (raised := _EXCEPTION.search(line)):
            # `assert status == 0, status`: only the source line says whose status it is.
            code = _numbered_code(f"{traceback.routine} error {line[raised.end() :]}", old)
        if not code:
            code, guessed = _unknown_message(line), False
        if not code:
            return None
        found = _ROUTINE.search(line)
        routine = found[0] if found else traceback.routine
        event = Event("status", code=code, guessed=guessed, routine=routine)
        event.python, event.partial = traceback.user, not (routine or traceback.user)
        return event
