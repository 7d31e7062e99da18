"""Finds where a tensor keeps its flags. Asking torch for them costs more than all the rest."""

import ctypes
import functools
import struct
from contextlib import suppress
from itertools import takewhile
from typing import Any

_WORDS_IN_OBJECT, _MOST_WORDS_IN_TENSOR = 4, 26


def _word(address: int, number: int) -> int:
    return ctypes.c_uint64.from_address(address + 8 * number).value


@functools.cache
def find_flags(torch: Any) -> bytes | None:
    """The tensor_flags of foreign_arrays.h, or None unless samples show just such a layout."""
    with (
        suppress(Exception),
        torch._C.DisableTorchFunction(),
        torch._C._DisableTorchDispatch(),
        torch._C._DisableFuncTorch(),
    ):
        plain, tracked = (torch.empty(1, dtype=torch.cfloat, device="cpu") for _ in range(2))
        samples = plain, tracked.requires_grad_(), torch._neg_view(plain), plain.conj()
        keys = [torch._C._dispatch_keys(x).raw_repr() for x in samples]
        # The keys come last, and nothing after them is read.
        each = ([_word(x._cdata, at) for x in samples] for at in range(_MOST_WORDS_IN_TENSOR))
        before = list(takewhile(keys.__ne__, each))
        (gradient,) = (at for at, words in enumerate(before) if words[1] and not words[0])
        (inner,) = (at for at in range(_WORDS_IN_OBJECT) if _word(id(plain), at) == plain._cdata)
        if len(before) < _MOST_WORDS_IN_TENSOR and keys[0] not in keys[2:]:
            return struct.pack("4Q", inner, gradient, len(before), (keys[2] | keys[3]) & ~keys[0])
    return None
