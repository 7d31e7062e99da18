"""Drops the macros that nothing defines, such as MY_API, from one declaration."""

from collections.abc import Container, Iterator
from itertools import groupby

from .split import KEYWORD_AS_NAME, UNREADABLE, closing

_TAGS = {"struct", "union", "enum", "class"}
_MODIFIERS = {"signed", "unsigned", "short", "long", "_Complex"}
_WHOLE_TYPES = {"void", "char", "int", "float", "double", "__int128"}
_KEYWORDS = _TAGS | _MODIFIERS | _WHOLE_TYPES


def without_macros(tokens: list[str], types: Container[str]) -> Iterator[str]:
    """A row of words has room for one type and one name. Any other word must be a macro."""
    if ")" in tokens:  # those after a prototype, such as NOTHROW
        end = len(tokens) - tokens[::-1].index(")")
        tokens = tokens[:end] if all(map(_may_be_macro, tokens[end:])) else tokens
    end = 0
    for is_word, row in groupby(tokens, lambda x: x.replace("::", "").isidentifier()):
        words = list(row)
        start, end = end, end + len(words)
        if not is_word:
            yield from words
            continue
        before, after = tokens[start - 1] if start else "", "".join(tokens[end : end + 2])
        has_type = before != "*" and not (before == "(" and _is_group(tokens, start - 1))
        has_name = not (after.startswith(("*", "(*", "<")) or _is_group(tokens, end))
        name = [words.pop()] if has_name and words[-1] not in _KEYWORDS else []
        kept = _type_words(words, types) if has_type else ()
        yield from (x for at, x in enumerate(words) if at in kept or not _may_be_macro(x))
        yield from name
        if _is_group(tokens, end) and "*" in tokens[end : closing(tokens, end)]:
            # cxxheaderparser 2.2 takes `P (*f)()` in P for a constructor. Its result is of no use.
            yield "*"
        elif before in ("(", ",") and _after_brackets(tokens, end).isidentifier():
            yield UNREADABLE  # it would take the parameter `REAL(8) x` for a function


def _may_be_macro(word: str) -> bool:
    is_name = word.isidentifier() and word not in _KEYWORDS and not word.startswith(KEYWORD_AS_NAME)
    return is_name and (word[0] == "_" or not word.islower())


def _is_group(tokens: list[str], at: int) -> bool:
    """Whether the first bracket of something like `(CALL *callback)(int)` is here."""
    return _after_brackets(tokens, at) == "("


def _after_brackets(tokens: list[str], at: int) -> str:
    """The token after the round brackets that open here, if any do."""
    end = closing(tokens, at) + 1 if tokens[at : at + 1] == ["("] else len(tokens)
    return "".join(tokens[end : end + 1])


def _type_words(words: list[str], types: Container[str]) -> Container[int]:
    """The positions of those that may be part of the type, beside C's keywords."""
    if keywords := [at for at, x in enumerate(words) if x in _KEYWORDS]:
        # After `struct` or a mere `unsigned`, an unknown word could be the rest of the type.
        return () if _WHOLE_TYPES.intersection(words) else range(keywords[0], len(words))
    known = [at for at, x in enumerate(words) if x in types]
    return known[:1] or [at for at, x in enumerate(words) if x != "operator"][-1:]
