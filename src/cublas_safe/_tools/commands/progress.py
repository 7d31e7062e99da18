"""Shows on a terminal how much of a long file has been read."""

import io
import os
import sys

_STEP = 5_000_000


class ReaderWithProgress(io.BufferedReader):
    """Keeps one line of standard error up to date, and clears it when the file is closed."""

    _done = 0

    def read(self, size: int | None = -1, /) -> bytes:
        chunk = super().read(size)
        before, self._done = self._done, self._done + len(chunk)
        if self._done // _STEP > before // _STEP:
            whole = os.fstat(self.fileno()).st_size  # 0 for a pipe
            total = f" of {whole / 1e6:,.0f}" if whole >= self._done else ""
            self._show(f"cublas-safe: read {self._done / 1e6:,.0f}{total} MB")
        return chunk

    def close(self) -> None:
        self._show("")
        super().close()

    def _show(self, text: str) -> None:
        if self._done >= _STEP and os.isatty(2):
            print(f"\r{text}\x1b[K", end="", file=sys.stderr, flush=True)
