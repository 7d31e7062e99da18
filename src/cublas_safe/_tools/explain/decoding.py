"""Turns a stream of bytes into batches of plain lines, in bounded memory."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from typing import BinaryIO

from ..._report.errors import UsageError
from .containers import is_notebook, notebook_outputs

CHUNK = 1 << 18
_HEAD, _TAIL = 3072, 1024
_COMPRESSED = {b"\x1f\x8b": "zcat", b"\xfd7zXZ": "xzcat", b"\x28\xb5\x2f\xfd": "zstdcat"}
_XML = re.compile(r"\s*+(?:<\?xml[^>]*+>\s*+)?<ComputeSanitizerOutput")
_ESCAPE = re.compile(
    r"\x1b(?:\[[0-9;:?]{0,40}+[@-~]|\][^\x07\x1b\n]{0,300}+(?:\x07|\x1b\\)|\([AB0])"
)
_REPLACED = {
    "\ufeff": "",
    "\xa0": " ",
    "^[[": "\x1b[",  # how pagers and web pages show an escape
    "\u241b[": "\x1b[",
}


def clipped(line: str) -> str:
    """Both ends of a long line: a kernel's name comes first, and its source position last."""
    return line if len(line) <= _HEAD + _TAIL else line[:_HEAD] + line[-_TAIL:]


def _plain_lines(text: str) -> list[str]:
    # Most logs need none of these steps, and each test is much quicker than its step.
    for old, new in _REPLACED.items():
        if old[0] in text:
            text = text.replace(old, new)
    if "\x1b" in text:
        text = _ESCAPE.sub("", text)
    lines = list(filter(None, text.split("\n")))
    return list(map(clipped, lines)) if max(map(len, lines), default=0) > _HEAD else lines


def _texts(stream: BinaryIO) -> Iterator[str]:
    chunk = stream.read(CHUNK)
    for magic, program in _COMPRESSED.items():
        if chunk.startswith(magic):
            raise UsageError(f"the log is compressed; pipe it through {program}")
    codec = codecs.getincrementaldecoder(json.detect_encoding(chunk))
    decoder = io.IncrementalNewlineDecoder(codec("replace"), translate=True)
    while chunk:
        following = stream.read(CHUNK)
        text = decoder.decode(chunk, final=not following)
        # The second is a line feed with its bytes swapped. Reading on could call a bad log clean.
        if "\0" in text or "\u0a00" in text:
            raise UsageError(
                "the log has NUL bytes, as a hole has, or UTF-16 with no byte-order mark at the "
                "start; pipe it through tr -d '\\0'"
            )
        yield text
        chunk = following


def batches(stream: BinaryIO) -> Iterator[list[str]]:
    """The lines that are not empty, without colour codes or line ends."""
    texts = _texts(stream)
    text = next(texts, "")
    if _XML.match(text):
        raise UsageError("the log is compute-sanitizer's XML; run the sanitizer without --xml")
    if is_notebook(text):
        yield from map(_plain_lines, notebook_outputs(text + "".join(texts)))
        return
    for following in texts:
        text, _, unfinished = text.rpartition("\n")
        yield _plain_lines(text)
        text = clipped(unfinished) + following
    yield _plain_lines(text)
