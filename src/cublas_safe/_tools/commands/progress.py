"""Shows on a terminal how much of a long file has been read."""

import os
import sys
from typing import BinaryIO, Self

STEP = 5_000_000


class Progress:
    """Reads from a stream, and keeps one line of standard error up to date until it is left."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._size = os.fstat(stream.fileno()).st_size  # 0 for a pipe
        self._on_a_terminal = os.isatty(2)
        self._done = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._done >= STEP:
            self._show("")

    def read(self, size: int, /) -> bytes:
        chunk = self._stream.read(size)
        before, self._done = self._done, self._done + len(chunk)
        if self._done // STEP > before // STEP:
            total = f" of {self._size / 1e6:,.0f}" if self._size >= self._done else ""
            self._show(f"cublas-safe: read {self._done / 1e6:,.0f}{total} MB")
        return chunk

    def _show(self, text: str) -> None:
        if self._on_a_terminal:
            print(f"\r{text}\x1b[K", end="", file=sys.stderr, flush=True)
