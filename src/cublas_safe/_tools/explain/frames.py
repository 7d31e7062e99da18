"""Reads stack frames, in each of the sanitizers' formats, and tells whose they are."""

import functools
import re
from typing import Literal, NamedTuple

from ..._contracts.callers import FRAMEWORK_OF
from ..._report.names import short_name

_LONGEST, _LONGEST_PATH = 80, 250
_OFFSET = re.compile(r" ?\[0x[0-9a-f]++\]")
_SOURCE = re.compile(r":\d{1,9}+")
_OLD_SOURCE = re.compile(r"((?:[A-Z]:)?[^:(<]++:\d{1,9}+):(?!:)")
# Users name their own programs after it too: cublas_demo, libcublas_utils.so.
_CUBLAS_LIBRARY = re.compile(r"libcublas(?:Lt)?(?:-\w++)?\.so|cublas(?:Lt)?64_\d", re.IGNORECASE)
_SYSTEM_LIBRARY = re.compile(
    r"lib(?:cuda(?:rt|debugger)?[.-]|cudnn|cusolver|cusparse|cufft|curand|cutensor|nccl|nv"
    r"|sanitizer|torch|c10|ffi|python|julia|pthread|gomp|stdc\+\+|c[.-]|dl[.-])"
    r"|ld-linux|_ctypes|_cffi_backend|xla_"
    r"|(?:python[\d.]*+|julia|sys\.so|ntdll\.dll|kernel32\.dll|kernelbase\.dll)$"
    r"|python[\d.]*\.(?:exe|dll)|nvcuda|cudart",
    re.IGNORECASE,
)
_SYSTEM_FUNCTION = re.compile(
    r"cu(?:da|blas)?[A-Z]|_*+cudart|libcudart|__cuda|__device_stub|__wrapper__|_start$|__libc_"
    r"|__pyx_\w{0,12}(?:cupy|cuda)|(?:std|thrust|cub|pybind11|at|c10)::"
)
_INSTALLED = re.compile(r"(?:site|dist)-packages[/\\]|[/\\][Ll]ib[/\\]python\d|^<frozen ")
_FRAMEWORK = re.compile(rf"(?:^|-packages[/\\])(?:cuda|nvidia|{'|'.join(FRAMEWORK_OF)})[/\\]")
# The sanitizer gives a Python frame's file without its folder. These are Numba's and torch's.
_FRAMEWORK_FILE = re.compile(
    r"(?:driver|devices|devicearray|dispatcher|api|module|linear|conv|functional|container|graph"
    r"|_tensor|_ops|_contextlib|__init__)\.py:"
)
_TOOLKIT_HEADER = re.compile(r"sm_\d\d_|device_\w{0,20}functions|cuda_\w{1,20}\.h|cooperative_gr")


class HostFrame(NamedTuple):
    """`text` is a routine's name for cuBLAS and cuSOLVER, and otherwise the words for a report."""

    owner: Literal["user", "nameless", "python", "framework", "cublas", "system"]
    text: str = ""
    function: str = ""


def _shortened(text: str, longest: int = _LONGEST) -> str:
    return text if len(text) <= longest else "..." + text[3 - longest :]


def _base(path: str) -> str:
    return _shortened(path.replace("\\", "/").rpartition("/")[2])


def _split_source(text: str) -> tuple[str, str | None]:
    """Takes `file:line` from either `function in file:line` or `file:line:function`."""
    if old := _OLD_SOURCE.match(text.partition(" in ")[0]):
        return text[old.end() :], old[1]
    function, found, place = text.rpartition(" in ")
    if found and (line := _SOURCE.search(place)):
        return function, place[: line.end()]
    return (function if found else text), None


@functools.lru_cache(512)
def device_frame(text: str) -> tuple[str, str | None]:
    """The function's short name, and its source line unless that is in the toolkit's headers."""
    if text.startswith("0x"):
        text = text.partition(" in ")[2]
    function, source = _split_source(text.strip())
    function = function.partition("+0x")[0].partition(" [")[0]
    source = _base(source) if source and not _TOOLKIT_HEADER.match(_base(source)) else None
    return short_name(function, demangle=False), source


def python_frame(path: str, line: str, function: str | None) -> str | None:
    """The words for a traceback's frame, if it is the user's."""
    if _INSTALLED.search(path) or _FRAMEWORK.search(path):
        return None
    inside = f" in {_shortened(function)}" if function else ""
    return f"{_shortened(path, _LONGEST_PATH)}:{line}{inside}"


@functools.lru_cache(1024)
def host_frame(text: str) -> HostFrame:
    offset = _OFFSET.search(text)
    before, after = (text[: offset.start()], text[offset.end() :]) if offset else (text, "")
    source = None
    if after.startswith(" in "):
        (function, source), path = _split_source(before.strip()), after[4:].strip()
    elif offset:  # cuda-memcheck's `library (function + 0x1f) [0x2e]`
        path, _, function = before.strip().partition(" (")
        function = function.rpartition(" + 0x")[0]
    else:
        function, source = _split_source(text.strip())
        if source and ".py:" in source:
            file, _, line = source.rpartition(":")
            words = python_frame(file, line, function)
            if not words:
                return HostFrame("system")
            return HostFrame("framework" if _FRAMEWORK_FILE.match(source) else "python", words)
        path = source or ""
        source = None
    library, function = _base(path), short_name(function, demangle=False)
    if _CUBLAS_LIBRARY.match(library):
        return HostFrame("cublas", function if function.startswith("cublas") else "")
    if library.startswith("libcusolver") and function.startswith("cusolverDn"):
        return HostFrame("cublas", function)  # so that it is named in place of an inner GEMM
    if not library or _SYSTEM_LIBRARY.match(library) or _FRAMEWORK.search(path):
        return HostFrame("system")
    if _SYSTEM_FUNCTION.match(function) or (not function and ".cpython-" in library):
        return HostFrame("system")
    if not function:
        return HostFrame("nameless", library)
    where = f" ({_base(source)})" if source else ""
    return HostFrame("user", f"{function}() in {library}{where}", function)
