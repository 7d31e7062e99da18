"""Finds where a tensor keeps its flags. Asking torch for them costs more than all the rest."""

import ctypes
import struct
from contextlib import suppress
from typing import Any

_WORDS_IN_OBJECT, _WORDS_IN_TENSOR = 4, 22


def _words(address: int, count: int) -> list[int]:
    return list((ctypes.c_uint64 * count).from_address(address))


def find_flags(torch: Any) -> bytes | None:
    """The tensor_flags of foreign_arrays.h, or None unless samples show just such a layout."""
    with suppress(Exception), torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        plain, tracked = (torch.empty(1, dtype=torch.cfloat, device="cpu") for _ in range(2))
        samples = plain, tracked.requires_grad_(), torch._neg_view(plain), plain.conj()
        keys = [torch._C._dispatch_keys(x).raw_repr() for x in samples]
        words = list(zip(*(_words(x._cdata, _WORDS_IN_TENSOR) for x in samples), strict=True))
        (gradient,) = (at for at, x in enumerate(words) if x[1] and not x[0])
        if keys[0] not in keys[2:]:
            inner = _words(id(plain), _WORDS_IN_OBJECT).index(plain._cdata)
            lazy = (keys[2] | keys[3]) & ~keys[0]
            return struct.pack("4Q", inner, gradient, words.index(tuple(keys)), lazy)
    return None
