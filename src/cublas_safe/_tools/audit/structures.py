"""Compares a binding's copy of a structure with the one that C uses through a pointer.

An array of structures in argtypes, and memory that goes by addressof or as a string buffer, are not
compared.
"""

import ctypes
import re
from collections.abc import Iterator
from typing import Any

from ..._contracts.abi import element_of, interchangeable, slot_of, target_of


def structure_behind(pointer: Any) -> Any:
    """None for any other pointer, and for a structure with no members, which is only a name."""
    target = target_of(pointer)
    is_structure = isinstance(target, type) and issubclass(target, ctypes.Structure | ctypes.Union)
    return target if is_structure and ctypes.sizeof(target) else None


def _members(kind: Any) -> dict[str, tuple[int, Any]]:
    """Each one's offset and type. Those of an anonymous member count as the structure's own."""
    members = {
        name: (vars(base)[name].offset, member)
        for base in reversed(kind.__mro__)
        for name, member, *bits in vars(base).get("_fields_", ())
        if not bits and hasattr(vars(base).get(name), "offset")
    }
    lifted = {
        inner: (start + offset, member)
        for name, (start, outer) in members.items()
        if re.fullmatch(r"_\d+", name) or name in getattr(kind, "_anonymous_", ())
        for inner, (offset, member) in _members(outer).items()
    }
    return lifted | members


def _places(kind: Any, start: int = 0) -> Iterator[tuple[str, int]]:
    """The name and offset of each member, at any depth."""
    for name, (offset, member) in _members(kind).items():
        yield name, start + offset
        yield from _places(member, start + offset)


def _is_structure(kind: Any) -> bool:
    return slot_of(kind).kind == "struct"


def _scalars(kind: Any) -> set[Any]:
    """The types of the numbers and pointers that it is made of."""
    if not _is_structure(element := element_of(kind)):
        return {element}
    members = {x for _, x in _members(element).values() if ctypes.sizeof(x)}
    return {scalar for x in members for scalar in _scalars(x)}


def difference(mine: Any, real: Any, may_be_shorter: bool) -> str | None:
    """A longer copy is harmless. Members are matched by name, so padding may be spelt anyhow."""
    size, due = ctypes.sizeof(mine), ctypes.sizeof(real)
    if size < due and not may_be_shorter:
        return f"which has {size:,} bytes, but C's {real.__name__} has {due:,}"
    return next(_member_faults(mine, real, "", 0), None)


def _member_faults(mine: Any, real: Any, prefix: str, start: int) -> Iterator[str]:
    theirs = _members(real)
    for name, (offset, kind) in _members(mine).items():
        if name not in theirs or name.lower().startswith(("_", "pad", "reserved")):
            continue
        real_offset, real_kind = theirs[name]
        if offset == real_offset:
            yield from _type_faults(kind, real_kind, prefix + name, start + offset)
        elif (name, offset) not in _places(real):  # a flattened copy has the inner names too
            yield (
                f"whose {prefix}{name} lies at byte {start + offset:,}, "
                f"but C has it at byte {start + real_offset:,}"
            )


def _type_faults(mine: Any, real: Any, path: str, start: int) -> Iterator[str]:
    element, real_element = element_of(mine), element_of(real)
    if _is_structure(element) and _is_structure(real_element):
        prefix = f"{path}." if element is mine else f"{path}[0]."
        yield from _member_faults(element, real_element, prefix, start)
        size, step, due, real_step = map(ctypes.sizeof, (mine, element, real, real_element))
        if size > step and due > real_step and step != real_step and size != due:
            yield f"whose {path} has elements of {step:,} bytes, but C's have {real_step:,}"
    scalars, real_scalars = _scalars(mine), _scalars(real)
    if not len(scalars) == len(real_scalars) == 1:
        return
    (scalar,), (real_scalar,) = scalars, real_scalars
    if interchangeable(scalar, real_scalar):
        return
    if (mine, real) == (scalar, real_scalar):
        yield f"whose {path} is {slot_of(mine)}, but C has {slot_of(real)} there"
    elif not _is_opaque(mine, scalar, real, real_scalar):
        yield f"whose {path} holds {slot_of(scalar)} where C's holds {slot_of(real_scalar)}"


def _is_opaque(mine: Any, scalar: Any, real: Any, real_scalar: Any) -> bool:
    """Whether one side only sets room aside for what the other keeps there."""
    size, width, due, real_width = map(ctypes.sizeof, (mine, scalar, real, real_scalar))
    is_float = slot_of(scalar).kind == "float"
    if _is_structure(element_of(real)):
        return size == due or not is_float
    if 1 in (width, real_width):
        return width == 1 or size < due + width
    return size == due and width != real_width and not is_float


def alike(a: Any, b: Any) -> bool:
    """Whether two of C's types are the same to a binding."""
    if a is b or not (isinstance(a, type) and isinstance(b, type)):
        return interchangeable(a, b)
    if (x := structure_behind(a)) and (y := structure_behind(b)):
        return alike(x, y)
    faults = (fault for x, y in ((a, b), (b, a)) for fault in _type_faults(x, y, "", 0))
    return ctypes.sizeof(a) == ctypes.sizeof(b) and interchangeable(a, b) and not any(faults)
