"""Tells a project's own includes from NVIDIA's and C++'s, and finds the macros that they test."""

import re
from collections.abc import Iterable
from pathlib import Path

from ..._report.encoding import decode

_NVIDIAS_NAMES = re.compile(
    r"(cuda(Typedefs|GL|EGL|Profiler)?|cuComplex|cublas(Lt|Xt|_api|_v2)?|cufft(Xt|w)?|nccl"
    r"|cuda_(runtime|((device_)?runtime|profiler)_api|fp(4|6|8|16)|bf16|e?gl_interop|occupancy)"
    r"|cuda_(pipeline|awbarrier)(_primitives|_helpers)?|curand(_kernel|_mtgp32(_host)?)?"
    r"|cusolver(Dn|Sp|Rf|Mg|_common)|cusparse(Lt|_v2)?|cudnn(_(adv|backend|cnn|graph|ops|version))?"
    r"|(driver|vector|library|builtin)_types|device_launch_parameters)\.h"
    r"|(crt|thrust|cub)/.*|nv/(target|detail/.*)|cuda/(std/)?(\w+|__.*|detail/.*)"
)
"""Listed in full, since projects have a cuda_config.h or a cuda/config.h of their own."""
_NVIDIAS_NOTICE = re.compile(r"copyright.*\bNVIDIA\b", re.IGNORECASE)
_STRING_OR_COMMENT = re.compile(r"""("(?:\\.|[^"\\\n])*"|'\\?.')|//.*|/\*(?s:.*?)(?:\*/|\Z)""")
_CONDITION = re.compile(r"^[^\S\n]*#[^\S\n]*(?:el)?if(?:n?def)?\b(.*)", re.MULTILINE)


def own_text(file: Path) -> str:
    """Empty for one of NVIDIA's headers, which a name alone does not prove."""
    text = decode(file.read_bytes(), "replace") if file.is_file() else ""
    endings = (file.relative_to(folder).as_posix() for folder in file.parents)
    is_nvidias = any(map(_NVIDIAS_NAMES.fullmatch, endings)) and _NVIDIAS_NOTICE.search(text)
    return "" if is_nvidias else text


def may_be_absent(name: str, texts: Iterable[str]) -> bool:
    """CUDA's headers and C++'s may: c_types knows what a C interface uses of them."""
    if re.fullmatch(r"[a-z_]+", name):
        return not any(re.search(rf'include\s*"{name}"', text) for text in texts)
    return bool(_NVIDIAS_NAMES.fullmatch(name))


def tested_names(text: str) -> set[str]:
    """The words in a file's conditions."""
    joined = re.sub(r"\r\n?", "\n", text).replace("\\\n", "")
    code = _STRING_OR_COMMENT.sub(r"\1 ", joined)
    return {name for line in _CONDITION.findall(code) for name in re.findall(r"\w+", line)}
