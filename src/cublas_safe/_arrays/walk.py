"""Finds the arrays and pointers in nested containers, each with its path."""

import dataclasses
from collections import deque
from collections.abc import Iterator, Mapping, ValuesView
from types import SimpleNamespace
from typing import Any

from .._native import lib
from .._report.text import a_type, user_frame
from .libraries import library_of
from .operand import Operand
from .read import try_read

_ARRAY_PROTOCOLS = ("__cuda_array_interface__", "__dlpack__", "__array_interface__")


def variable_name(x: object) -> str:
    """What the calling code calls x, as the root of a path."""
    frame = user_frame()
    for scope in (frame.f_locals, frame.f_globals) if frame else ():
        for name, value in list(scope.items()):
            if value is x and name.isidentifier() and not name.startswith("_"):
                return name
    return "x"


def is_array_type(kind: type) -> bool:
    return any(hasattr(kind, protocol) for protocol in _ARRAY_PROTOCOLS)


def _children(x: Any) -> list[tuple[str, object]] | None:
    if is_array_type(type(x)):
        parts = library.parts(x) if (library := library_of(x)) else []
        return [(f".{name}", getattr(x, name)) for name in parts] or None
    if isinstance(x, tuple) and hasattr(x, "_fields"):
        return [(f".{name}", value) for name, value in zip(x._fields, x, strict=True)]
    if isinstance(x, Mapping):
        return [(f"[{key!r}]", value) for key, value in x.items()]
    if isinstance(x, list | tuple | deque | set | frozenset | ValuesView):
        return [(f"[{index}]", value) for index, value in enumerate(x)]
    if any(protocol in getattr(x, "__dict__", ()) for protocol in _ARRAY_PROTOCOLS):
        return None
    if dataclasses.is_dataclass(x) and not isinstance(x, type):
        return [(f".{f.name}", getattr(x, f.name, None)) for f in dataclasses.fields(x)]
    if isinstance(x, SimpleNamespace):
        return [(f".{name}", value) for name, value in vars(x).items()]
    return None


def _is_plain_value(x: object) -> bool:
    """A container's step count or seed is no address, unless memory happens to lie there."""
    if isinstance(x, int) or getattr(getattr(x, "dtype", None), "type", None) is type(x):
        number = x.__index__() if hasattr(x, "__index__") else 0
        return not (1 << 32 <= number < 1 << 64 and lib.cs_mapped(number))
    return x is None


def pointers_in(root: object) -> Iterator[tuple[str, Operand]]:
    """Paths are relative to the root. Raises TypeError if it has leaves but no pointer."""
    pending, entered = [("", root)], {}
    found, skipped = False, ""
    while pending:
        path, x = pending.pop()
        if (children := _children(x)) is not None:
            if id(x) not in entered:
                entered[id(x)] = x  # held, so that no later object can take its id
                pending += [(path + step, child) for step, child in reversed(children)]
        elif operand := None if path and _is_plain_value(x) else try_read(x):
            found = True
            yield path, operand
        else:
            skipped = a_type(x)
    if skipped and not found:
        raise TypeError(
            f"nothing was checked: this {type(root).__name__} is not an array or pointer, and "
            f"holds none ({skipped} is not looked into)"
        )
