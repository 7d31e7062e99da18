"""Every function that NVIDIA's libraries export: the contract table's, and those of exports.txt."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from cublas_safe._contracts.table import PROTOTYPES, ROUTINES


def expanded(word: str) -> Iterator[str]:
    """The names that a word stands for, with braces as in a shell."""
    alternatives = (part.split(",") for part in re.split("[{}]", word))
    return map("".join, itertools.product(*alternatives))


def listed() -> list[str]:
    text = Path(__file__).with_suffix(".txt").read_text()
    sections = re.findall(r"\[(\w+)\]([^[]*)", text)
    return [
        name for prefix, words in sections for x in words.split() for name in expanded(prefix + x)
    ]


def every_export() -> list[str]:
    return sorted({*PROTOTYPES, *ROUTINES, *listed()})
