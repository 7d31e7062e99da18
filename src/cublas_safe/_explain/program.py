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
_MENTION = re.compile(r"(?:[=!]=|\bcase|\bis|Search for) [\w.`]{0,60}+$")
_SUBJECT = re.compile(r"\b(?:cu(?:da|blas)?[A-Z][a-zA-Z]\w{1,60}+|(?i:cuda|cublas)\b)")
_ROUTINE = re.compile(r"\b(?!cudaError|cuBLAS|cuDNN|cublasStatus)cu(?:da|blas)?[A-Z]\w{2,60}+")
_STATUS = re.compile(
    r"(?:\(\))?(?:[ :=,(]{1,3}+(?:call|failed|with|returned|error|status|code|runtime|driver|api)"
    r"){1,6}+[ :=(\[#]{1,3}+([1-9]\d{0,2}+)(?![\w%]|[.,]\d)",
    re.IGNORECASE,
)
_EXCEPTION = re.compile(r"(?:Error|Exception): ")
_ABOUT_A_GPU = re.compile(r"cuda|gpu|xlaruntime|jaxruntime|\bcu[a-z]{4,40}+\(")
_COMPLAINT = re.compile(r"error|fail|assert|exception|fatal")
_ASSERTION = re.compile(
    r": block: \[([\d,]{5,30}+)\], thread: \[([\d,]{5,30}+)\] Assertion (.{1,200})"
)
_PLACE = re.compile(r"(?<![^\s:])([^\s:]{1,300}+:\d{1,9}+): ")


def _named_code(line: str, lower: str) -> codes.Code | None:
    if found := _NAME.search(line):
        mentioned = _MENTION.search(line[max(found.start() - 80, 0) : found.start()])
        return None if mentioned else codes.by_name(found[0])
    if _ABOUT_A_GPU.search(lower) and _COMPLAINT.search(lower):
        return codes.by_message(lower)
    return None


def _numbered_code(line: str, old: bool) -> codes.Code | None:
    for subject in _SUBJECT.finditer(line):
        if found := _STATUS.match(line, subject.end()):
            cublas, number = subject[0].lower().startswith("cublas"), int(found[1])
            # "cudaGetDeviceCount returned 2" is more often a result than a status.
            if cublas or number >= 100 or re.search("error|fail|status", line.lower()):
                return codes.by_number(number, cublas=cublas, old=old)
    return None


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
        named = _named_code(line, lower)
        code = named or _numbered_code(line, old)
        if not code and traceback.routine and (raised := _EXCEPTION.search(line)):
            # `assert status == 0, status`: only the source line says whose status it is.
            code = _numbered_code(f"{traceback.routine} error {line[raised.end() :]}", old)
        if not code:
            return None
        found = _ROUTINE.search(line)
        routine = found[0] if found else traceback.routine
        event = Event("status", code=code, guessed=not named, routine=routine)
        event.python, event.partial = traceback.user, not (routine or traceback.user)
        return event
