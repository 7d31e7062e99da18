"""Finds [tool.cublas-safe] in a pyproject.toml, and the tables that were meant to be it."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from .._report.encoding import decode
from .._report.errors import UsageError

_DEEPEST_NAME = 4
_ALIKE = 0.85
"""One typing error scores 0.9 against our name, and "cuda-safe" scores 0.78."""
_ONLY_OURS = {"require_calls", "allow_pageable"}
"""The settings that no other tool is likely to have."""
_SHORT_NAMES = {"cublas", "safecublas"}
_NAMES_US = re.compile(r"cublas[-_]safe|(?im:^[ \t]*\[[\w. ]*cublas\W?safe)")


def parse(content: bytes) -> dict[str, Any]:
    """An invalid file that never mentions cublas-safe is not our concern, and is skipped."""
    import tomllib

    try:
        return tomllib.loads(decode(content, "strict"))
    except (ValueError, RecursionError) as error:
        if not _NAMES_US.search(decode(content, "replace")):
            return {}
        if isinstance(error, UnicodeDecodeError):
            message = f"byte {error.start} is not valid text; save the file as UTF-8"
            raise UsageError(message) from None
        raise UsageError(str(error)) from None


def our_table(document: Mapping[str, Any]) -> dict[str, Any] | None:
    tools = document.get("tool")
    table = tools.get("cublas-safe", tools.get("cublas_safe")) if isinstance(tools, dict) else None
    if table is not None and not isinstance(table, dict):
        raise UsageError("tool.cublas-safe must be a table")
    return table


def misnamed_tables(document: Mapping[str, Any], settings: Collection[str]) -> Iterator[str]:
    """The dotted names of the tables that hold settings for us, where we do not read them."""
    ours = our_table(document)

    def search(parent: Mapping[str, Any], above: tuple[str, ...]) -> Iterator[str]:
        for key, value in parent.items():
            name = (*above, key)
            for table in value if isinstance(value, list) else [value]:
                if not isinstance(table, dict) or not table or table is ours:
                    continue
                if _meant_for_us(name, table, settings):
                    yield ".".join(x if re.fullmatch(r"[\w-]+", x) else f'"{x}"' for x in name)
                elif len(name) < _DEEPEST_NAME:
                    yield from search(table, name)

    return search(document, ())


def _meant_for_us(name: tuple[str, ...], table: Collection[str], settings: Collection[str]) -> bool:
    """A similar name may be another tool's or a dependency's, so the table's keys decide."""
    words = [re.sub(r"[\W_]", "", word.lower()) for word in name]
    whole, keys = "".join(words), {key.replace("-", "_") for key in table}
    if re.fullmatch("(tools?)?cublassafe", whole):
        return True
    if keys & _ONLY_OURS:
        return "cublas" in whole or _resembles_ours(words)
    return keys <= set(settings) and _resembles_ours(words)


def _resembles_ours(words: list[str]) -> bool:
    import difflib  # slow to import, and seldom needed

    similar = difflib.get_close_matches("cublassafe", words, cutoff=_ALIKE)
    return bool(similar) or words[-1] in _SHORT_NAMES
