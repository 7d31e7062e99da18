"""Rewrites one declaration as C that pycparser takes, though types and macros are undefined."""

import re
from collections.abc import Container

from .split import UNREADABLE, closing

TYPE_PREFIX = "__type_"
"""Marks each use of a type's name, which is then free to be a parameter's name too."""

_STORAGE = ("typedef", "extern", "static")
_TAGS = ("struct", "union", "enum")
_MODIFIERS = ("signed", "unsigned", "short", "long", "_Complex")
_KEYWORDS = (*_MODIFIERS, "void", "char", "int", "float", "double", "_Bool", "__int128")
_ENUM_BODY = "{ __enumerator }"
_WIDE_ENUMERATOR = re.compile(r"<< (3[2-9]|[4-6]\d)|\b0[xX]0*[1-9a-fA-F][\da-fA-F]{8}|\b\d{11}")


def plain_c(tokens: list[str], types: Container[str]) -> str:
    """A translation unit that ends with the declaration."""
    tokens = _without_expressions(_result_first(_alias_as_typedef(tokens)))
    if ")" in tokens:  # undefined macros after a prototype, such as NOTHROW
        end = len(tokens) - tokens[::-1].index(")")
        tokens = tokens[:end] if all(map(_is_macro, tokens[end:])) else tokens
    result: list[str] = []
    brackets, at = ["{"], 0
    while at < len(tokens):
        end = at
        while end < len(tokens) and tokens[end].isidentifier():
            end += 1
        if end == at:
            if tokens[at] in ("(", "{"):
                grouping = tokens[at] == "(" and tokens[closing(tokens, at) + 1 :][:1] == ["("]
                brackets.append("group" if grouping else tokens[at])
            elif tokens[at] in (")", "}"):
                brackets = brackets[:-1] or ["{"]
            result.append(tokens[at])
            at += 1
            continue
        words, after = tokens[at:end], tokens[end : end + 3]
        before = tokens[at - 1] if at else ";"
        if before in (";", "{") or (before in ("(", ",") and brackets[-1] == "("):
            grouped = after[:1] == ["("] and tokens[closing(tokens, end) + 1 :][:1] == ["("]
            named = after[:1] not in (["*"], ["{"]) and after[:2] != ["(", "*"] and not grouped
            result += _specifiers(words, named, types)
        elif after[:1] != ["*"]:  # a declarator's name, after any macros such as RESTRICT
            result += [word for word in words[:-1] if not _is_macro(word)] + words[-1:]
        at = end
    names = sorted({word for word in result if word.startswith(TYPE_PREFIX)})
    return " ".join([*(f"typedef int {name};" for name in names), *result, ";"])


def _is_macro(word: str) -> bool:
    return word.isidentifier() and (word[0] == "_" or not word.islower())


def _specifiers(words: list[str], named: bool, types: Container[str]) -> list[str]:
    """`named` says that the last word may be the name that is being declared."""
    storage = [word for word in words if word in _STORAGE]
    words = [word for word in words if word not in _STORAGE]
    known = [word in _KEYWORDS or word in _TAGS or word in types for word in words]
    if not any(known):
        name = words[-1:] if named and words[1:] else []
        return [*storage, *(TYPE_PREFIX + w for w in words[: len(words) - len(name)][-1:]), *name]
    start = known.index(True)
    if named and start == len(words) - 1 > 0 and "typedef" in storage:
        return [*storage, TYPE_PREFIX + words[-2], words[-1]]
    if not all(map(_is_macro, words[:start])):
        return [UNREADABLE]
    first, *rest = words[start:]
    if first in _TAGS:
        return [*storage, first, *rest]
    # After a mere `unsigned` or `long`, an unknown word could be the rest of the type.
    if any(word not in _MODIFIERS for word in (first, *(w for w in rest if w in _KEYWORDS))):
        name = rest[-1:] if named else []
        between = rest[: len(rest) - len(name)]
        rest = [word for word in between if word in _KEYWORDS or not _is_macro(word)] + name
    return [*storage, first if first in _KEYWORDS else TYPE_PREFIX + first, *rest]


def _alias_as_typedef(tokens: list[str]) -> list[str]:
    if tokens[:1] == ["using"] and tokens[2:3] == ["="]:
        return ["typedef", *tokens[3:], tokens[1]]
    return tokens


def _result_first(tokens: list[str]) -> list[str]:
    """For `auto f() -> int`."""
    if "auto" not in tokens or "->" not in tokens[tokens.index("auto") :]:
        return tokens
    auto = tokens.index("auto")
    arrow = tokens.index("->", auto)
    return [*tokens[:auto], *tokens[arrow + 1 :], *tokens[auto + 1 : arrow]]


def _without_expressions(tokens: list[str]) -> list[str]:
    """Drops enumerators, default arguments, and each array size that is no plain number."""
    kept: list[str] = []
    at = 0
    while at < len(tokens):
        token = tokens[at]
        if token == "[":
            end = closing(tokens, at)
            size = "".join(tokens[at + 1 : end]).strip("()")
            kept += ["[", size, "]"] if size.isdecimal() else ["[", "]"]
            at = end
        elif token == "{" and "enum" in kept[-2:]:
            end = closing(tokens, at)
            wide = _WIDE_ENUMERATOR.search(" ".join(tokens[at:end]))
            kept += [UNREADABLE] if wide else [_ENUM_BODY]
            at = end
        elif token == "=":
            while at + 1 < len(tokens) and tokens[at + 1] not in (",", ")", ";"):
                at = closing(tokens, at + 1) if tokens[at + 1] in ("(", "{") else at + 1
        elif token != "class" or kept[-1:] != ["enum"]:
            kept.append(token)
        at += 1
    return kept
