"""Cuts preprocessed text into declarations, and takes the compilers' extensions out of them.

cxxheaderparser stops at the first thing that it cannot read, so it is given one at a time.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..._report.errors import UsageError

DEEPEST_BRACKETS = 200

UNREADABLE = "@"
"""Stands where an extension changes a type's layout. The parser refuses it."""

TEXT = "__text"
"""Stands for `const char *`, the one type whose qualifier matters: it is a string."""

KEYWORD_AS_NAME = "__cpp_keyword_"
"""Goes before a keyword of C++ that a C header may use as a name, as in `int new`."""

_CPP_KEYWORD = re.compile(
    r"(?<!= )\b(?:bool|wchar_t|char(?:8|16|32)_t|new|delete|this|export|concept|try|catch)\b"
    r"|\b(?:class|namespace|template|typename|using|private|protected|public|friend|virtual"
    r"|explicit|final|mutable|requires|operator(?!\s*\[))(?=\s*[,;)[])"
)
_TEXT = re.compile(r"(?<!signed )\bconst\s+char\s*\*")
_COMPLEX = re.compile(
    r"(?<![\w:])(?:::)?(?:(cuda::std::|thrust::)|std::)?complex\s*<\s*(float|double)\s*>"
)
_TOKEN = re.compile(
    r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
    r"|\d[\w.']*|(?:::)?~?\w+(?:::~?\w+)*|\.\.\.|::|<<|->|&&|\S"
)
_PACK = re.compile(r"\s*#\s*pragma\s+pack\s*\((.*)\)")
_NOISE = re.compile(
    r"(__)?(restrict|inline|const|volatile)(__)?|register|constexpr|_Noreturn|__extension__"
    r"|__(host|device|global|forceinline|noinline|grid_constant|(cudart|device)_builtin)__"
    r"|__forceinline|_Nullable|_Nonnull"
    r"|_?_(cdecl|stdcall|fastcall)|CUDARTAPI|CUDAAPI|CUBLASWINAPI|CUBLASAPI"
)
_ANNOTATION = re.compile(
    r"__attribute(__)?|__declspec|__launch_bounds__|noexcept|throw|alignas|_Alignas|__align__"
)
_LAYOUT = re.compile(
    r"(__)?(packed|align|aligned|alignas|_Alignas|mode|vector_size|transparent_union)(__)?"
)
_WIDE_ENUMERATOR = re.compile(r"<< (3[2-9]|[4-6]\d)|\b0[xX]0*[1-9a-fA-F][\da-fA-F]{8}|\b\d{11}")
_SYNONYMS = {
    "__signed__": ["signed"],
    "__signed": ["signed"],
    "__complex__": ["_Complex"],
    "__int64": ["long", "long"],
    "__int32": ["int"],
    "__asm__": ["asm"],
    "__asm": ["asm"],
    "&": ["*"],  # a C++ reference travels as a pointer
    "&&": ["*"],
}
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Declaration(NamedTuple):
    tokens: list[str]
    linkage: str
    """"C" or "C++" where the header says so, and otherwise empty."""


def closing(tokens: list[str], start: int) -> int:
    """Where the bracket at `start` closes. One left open ends with its statement."""
    opener, depth = tokens[start], 0
    for at in range(start, len(tokens)):
        depth += (tokens[at] == opener) - (tokens[at] == _CLOSERS[opener])
        if not depth:
            return at
        if tokens[at] == ";" and opener != "{":
            return at - 1
    return len(tokens) - 1


def unmarked(name: str) -> str:
    return name.replace(KEYWORD_AS_NAME, "")


def _complex(found: re.Match[str]) -> str:
    """CUDA's templates are aligned as its own pairs are."""
    if found[1]:
        return " float2 " if found[2] == "float" else " double2 "
    return f" {found[2]} _Complex "


def _tokens(text: str) -> list[str]:
    tokens: list[str] = []
    packed = [False]
    for line in text.split("\n"):
        if pack := _PACK.match(line):
            if "push" in pack[1]:
                packed.append(True)
            elif "pop" in pack[1]:
                packed = packed[:-1] or [False]
            else:
                packed[-1] = bool(pack[1].strip())
        elif not line.lstrip().startswith("#"):
            line = _CPP_KEYWORD.sub(rf"{KEYWORD_AS_NAME}\g<0>", _COMPLEX.sub(_complex, line))
            for token in _TOKEN.findall(_TEXT.sub(f" {TEXT} ", re.sub(r"~\s+", "~", line))):
                if packed[-1] and token == "{" and {"struct", "union"} & set(tokens[-2:]):
                    tokens.append(UNREADABLE)
                if not _NOISE.fullmatch(token):
                    tokens += _SYNONYMS.get(token, [token])
    return tokens


def _check_nesting(tokens: list[str]) -> None:
    depth = 0
    for token in tokens:
        depth = max(0, depth + (token in _CLOSERS) - (token in ")]}"))
        if depth > DEEPEST_BRACKETS:
            raise UsageError(f"its brackets are nested more than {DEEPEST_BRACKETS} deep")


def _without_annotations(tokens: list[str]) -> list[str]:
    """Enumerators go too: all that matters is whether they may be wider than an int."""
    kept: list[str] = []
    at = 0
    while at < len(tokens):
        token, following = tokens[at], tokens[at + 1 : at + 2]
        if _ANNOTATION.fullmatch(token) or [token] == following == ["["]:
            end = at if following not in (["("], ["["]) else closing(tokens, at + (token != "["))
            if any(map(_LAYOUT.fullmatch, tokens[at:end])):
                kept.append(UNREADABLE)
            at = end
        elif token == "{" and "enum" in kept[-3:]:
            end = closing(tokens, at)
            is_wide = _WIDE_ENUMERATOR.search(" ".join(tokens[at:end]))
            kept += [UNREADABLE, "{", "}"] if is_wide else ["{", "}"]
            at = end
        else:
            kept.append(token)
        at += 1
    return kept


def _linkage(head: list[str], outer: str) -> tuple[list[str], str]:
    for at in range(len(head) - 1):
        if head[at] == "extern" and head[at + 1].startswith('"'):
            return head[:at] + head[at + 2 :], head[at + 1].strip('"')
    return head, outer


def declarations(text: str) -> Iterator[Declaration]:
    """Without qualifiers, attributes and function bodies."""
    _check_nesting(tokens := _tokens(text))
    tokens = _without_annotations(tokens)
    scopes, at = [""], 0
    head: list[str] = []
    while at < len(tokens):
        token = tokens[at]
        if token not in ("{", "}", ";"):
            head.append(token)
        elif token == "}":
            scopes, head = scopes[:-1] or [""], []
        elif token == "{" and ("namespace" in head or "".join(head[-1:]).startswith('"')):
            scopes.append(_linkage(head, scopes[-1] or "C++")[1])
            head = []
        else:
            end = closing(tokens, at) if token == "{" else at
            if head[:1] in ([], [","]):  # the rest of a constructor, after a member's `{value}`
                head = []
            elif token == "{" and (")" not in head or "=" in head[-1:]):
                head += tokens[at : end + 1]
            else:
                yield Declaration(*_linkage(head, scopes[-1]))
                head = []
            at = end
        at += 1
    if head:
        yield Declaration(*_linkage(head, scopes[-1]))
