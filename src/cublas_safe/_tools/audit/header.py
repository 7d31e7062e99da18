"""The prototypes that an audit knows: from headers, the contract table and debug information."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import Any

from ..._contracts.table import PROTOTYPES
from ..._report.errors import UsageError
from ..._report.text import listing
from ..._signatures.debug_info import debug_info_gaps, prototype_at
from ..._signatures.description import Prototype, from_table
from .preprocess import Preprocessed, preprocess
from .reading import Parser, Reading, same
from .runtime_structures import from_version

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None

_CPP = {"__cplusplus": "201703L"}
_CUDA = {**_CPP, "__CUDACC__": "1", "__NVCC__": "1"}
_LANGUAGES: dict[str, dict[str, str]] = {
    ".c": {},
    **dict.fromkeys((".cc", ".cpp", ".cxx"), _CPP),
    **dict.fromkeys((".cu", ".cuh"), _CUDA),
}
"""What is defined in a file whose name says which compiler reads it."""
_CPP_HEADERS = (".hh", ".hpp", ".hxx")
_VERSION = re.compile(r"(__)?(CU|NCCL)[A-Z]*_(VERSION|VER_[A-Z]+|MAJOR|MINOR)(__)?")
_OTHER_TARGETS = re.compile(
    r"_WIN(32|64)|_MSC_(FULL_)?VER|_MSVC_LANG|_M_(X64|AMD64|IX86|ARM(64)?)|__(clang|INTEL)_\w+"
    r"|__(APPLE|MACH|ANDROID|CYGWIN|MINGW(32|64)|FreeBSD|i386|x86_64|arm|aarch64|powerpc64)__"
    r"|__(CUDA_ARCH|CUDACC_RTC|HIPCC|HIP_DEVICE_COMPILE)__"
)
"""Only another system, another compiler or device code defines these, so zero is their value."""
_LATEST = "99999999"


def _listed(given: Any, what: str) -> list[str]:
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    try:
        return [os.fsdecode(x) for x in (given if several else [] if given is None else [given])]
    except TypeError:
        raise UsageError(f"{what} must be a string, a path or a list of them: {given!r}") from None


class _Header:
    """It is read again with each macro that it tests and that the build may have had."""

    def __init__(self, path: str, folders: Sequence[str], macros: Sequence[str]) -> None:
        self._path, self._folders, self._macros, self._parser = path, folders, macros, Parser()
        suffix = os.path.splitext(path)[1].lower()
        certain = _LANGUAGES.get(suffix, _CPP if suffix in _CPP_HEADERS else {})
        first = self._preprocess(certain)
        versions = {name: _LATEST for name in sorted(first.tested) if _VERSION.fullmatch(name)}
        self.doubts = first.doubts
        zero = (x for x in first.taken_for_zero - _CUDA.keys() if not _OTHER_TARGETS.fullmatch(x))
        if unseen := sorted({*versions, *zero}):
            self.doubts.append(f"{path} tests {listing(unseen)}, which nothing defines; use -D")
        self.readings = {"": self._read(first)}
        """By the macros that were supposed."""
        for supposed in (versions, *(() if suffix in _LANGUAGES else (_CPP, _CUDA))):
            names = listing([x for x in supposed if x in first.tested])
            if names and names not in self.readings:
                try:
                    other = self._preprocess(certain | supposed)
                    self.readings[names] = self._read(other._replace(doubts=self.doubts))
                except UsageError as error:
                    self.doubts.append(f"the parts that need {names} were not read: {error}")

    def _preprocess(self, supposed: dict[str, str]) -> Preprocessed:
        defines = [f"{name}={value}" for name, value in supposed.items()]
        return preprocess(self._path, self._folders, [*defines, *self._macros])

    def _read(self, source: Preprocessed) -> Reading:
        try:
            return Reading(self._path, source.text, source.doubts, self._parser)
        except (UsageError, OverflowError) as error:  # an array can outgrow the address space
            raise UsageError(f"{self._path} is past audit's limits: {error}") from None

    def find(self, name: str) -> Prototype | str | None:
        found = {macros: x.find(name) for macros, x in self.readings.items()}
        known = {macros: x for macros, x in found.items() if isinstance(x, Prototype)}
        if not known:
            return next(filter(None, found.values()), None)
        first = next(iter(known.values()))
        for macros, other in known.items():
            if not same(first, other):
                return f"its declaration depends on {macros}; say with -D what the build had"
        return first


class Prototypes:
    def __init__(self, headers: Paths, include_dirs: Paths, defines: str | Iterable[str]) -> None:
        self._paths = _listed(headers, "header")
        self._earlier_gaps = debug_info_gaps()
        folders, macros = _listed(include_dirs, "include_dirs"), _listed(defines, "defines")
        for folder in folders:
            if not os.path.isdir(folder):
                raise UsageError(f"there is no include folder {folder!r}")
        for macro in macros:
            if not re.match(r"[A-Za-z_]\w*($|[=(])", macro):
                raise UsageError(f"a macro is defined as NAME or NAME=VALUE, not {macro!r}")
        self._headers = [_Header(path, folders, macros) for path in self._paths]

    def names(self) -> set[str]:
        readings = (x for header in self._headers for x in header.readings.values())
        return {*PROTOTYPES, *(name for x in readings for name in x.declared)}

    def gaps(self) -> list[str]:
        damaged = [x for x in debug_info_gaps() if x not in self._earlier_gaps]
        return [*(x for header in self._headers for x in header.doubts), *damaged]

    def find(self, name: str, address: int = 0, files: str = "") -> Prototype | str:
        """The prototype, or the reason why there is none. The rest is as Bound has it."""
        own = self._from_headers(name)
        if isinstance(own, Prototype) and not own.unknown:
            return own
        other = from_version(name, files) or from_table(name)
        other = other or prototype_at(name, address)
        return other if other and not (other.unknown and isinstance(own, Prototype)) else own

    def _from_headers(self, name: str) -> Prototype | str:
        if not self._paths:
            return "it is not in the contract table or in debug information; no header was given"
        found = [x for header in self._headers if (x := header.find(name))]
        if not (known := [x for x in found if isinstance(x, Prototype)]):
            return found[0] if found else f"it is not declared in {' or '.join(self._paths)}"
        first, *rest = [x for x in known if not x.unspecified] or known
        return first if all(same(first, x) for x in rest) else "its declarations disagree"
