"""Finds a function's entry in DWARF."""

import inspect
import io
from collections.abc import Iterator, Mapping
from typing import Any

from elftools.dwarf.die import DIE
from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo

from .debug_sections import Unreadable

MOST_ENTRIES = 150_000
"""How many the search for one function may decode. That many take about two seconds."""
_LONGEST_CHAIN = 64
_ORIGINS = ("abstract_origin", "specification")
_FOLLOWED = {f"DW_FORM_ref{x}" for x in ("1", "2", "4", "8", "_udata", "_addr")}


def value_of(entry: Any, attribute: str) -> Any:
    found = entry.attributes.get(f"DW_AT_{attribute}")
    return found and found.value


def _referent(entry: Any, attribute: str) -> Any:
    """None if there is no such attribute, or if it leads to another section or file."""
    found = entry.attributes.get(f"DW_AT_{attribute}")
    return entry.get_DIE_from_attribute(found.name) if found and found.form in _FOLLOWED else None


def chain(entry: Any, *attributes: str) -> Iterator[Any]:
    """The entry, and those that it leads to through the first of these attributes that it has."""
    for _ in range(_LONGEST_CHAIN):
        yield entry
        if not (entry := next(filter(None, (_referent(entry, x) for x in attributes)), None)):
            return
    raise ValueError("entries refer to each other in a circle")


def children(entry: Any) -> Iterator[Any]:
    """As pyelftools gives them, except that it would follow a damaged link back without end."""
    for child in entry.iter_children():
        if child.offset <= entry.offset:
            raise ValueError("entries refer to each other in a circle")
        yield (entry := child)


def symbol_of(entry: Any) -> Any:
    """An optimised copy has its name from its origin, and a definition from its declaration."""
    entries = list(chain(entry, *_ORIGINS))
    names = (value_of(x, attribute) for attribute in ("linkage_name", "name") for x in entries)
    return next(filter(None, names), None)


def _is_definition(entry: Any) -> bool:
    """Of a function that has code, or that the compiler may have merged with its like."""
    if entry.tag != "DW_TAG_subprogram":
        return False
    has = {str(name).removeprefix("DW_AT_") for name in entry.attributes}
    is_named = "external" in has or ("specification" in has and "inline" not in has)
    may_be_merged = is_named and not has & {"declaration", "linkage_name"}
    return may_be_merged or bool(has & {"low_pc", "ranges"})


def _has_wide_set(index: bytes) -> bool:
    """Each set starts with its length, or with a mark that it is in the form of -gdwarf64."""
    at = 0
    while length := int.from_bytes(index[at : at + 4], "little"):
        if length == 0xFFFFFFFF:
            return True
        at += 4 + length
    return False


def _parser(sections: Mapping[str, bytes]) -> Any:
    # Each release of pyelftools requires a few more sections to be named.
    arguments: dict[str, Any] = dict.fromkeys(inspect.signature(DWARFInfo).parameters)
    arguments["config"] = DwarfConfig(True, "x64", 8)
    for name, data in sections.items():
        section = DebugSectionDescriptor(io.BytesIO(data), name, 0, len(data), 0)
        arguments[f"debug_{name}_sec"] = section
    return DWARFInfo(**arguments)


class Entries:
    """Those of one library. It serves one search at a time."""

    def __init__(self, sections: Mapping[str, bytes]) -> None:
        self._dwarf = _parser(sections)
        # pyelftools reads this index only in its 32-bit form. Without it, each unit is searched.
        ranges = None if _has_wide_set(sections.get("aranges", b"")) else self._dwarf.get_aranges()
        self._ranges = ranges.entries if ranges else []
        self._indexes: dict[int, dict[int | None, list[int]]] = {}

    def find(self, name: bytes, address: int) -> Any:
        """The definition of the function with this symbol and address, or None."""
        self._entries_left = MOST_ENTRIES
        for unit in self._units(address):
            if unit.cu_offset not in self._indexes:
                self._indexes[unit.cu_offset] = self._index(unit)
            index = self._indexes[unit.cu_offset]
            for offset in (*index.get(address, ()), *index.get(None, ())):
                if symbol_of(entry := unit.get_DIE_from_refaddr(offset)) == name:
                    return entry
        return None

    def _units(self, address: int) -> Iterator[Any]:
        """The one that holds the address, then those that list none, as clang's and -flto's."""
        for x in self._ranges:
            if 0 <= address - x.begin_addr < x.length:
                yield self._dwarf.get_CU_at(x.info_offset)
        listed = {x.info_offset for x in self._ranges}
        yield from (unit for unit in self._dwarf.iter_CUs() if unit.cu_offset not in listed)

    def _index(self, unit: Any) -> dict[int | None, list[int]]:
        """The offsets of the functions' entries by address. Under None are the exported ones
        without a single address: those that were split in two, or merged with their like."""
        index: dict[int | None, list[int]] = {}
        for entry in filter(_is_definition, self._outer_entries(unit)):
            address, origins = value_of(entry, "low_pc"), chain(entry, *_ORIGINS)
            if address is not None or any(value_of(x, "external") for x in origins):
                index.setdefault(address, []).append(entry.offset)
        return index

    def _outer_entries(self, unit: Any) -> Iterator[Any]:
        """It skips the children of those that say where they end. The unit's own iterators would
        keep every entry for good, and miss the definitions that clang puts in namespaces."""
        top = unit.get_top_DIE()
        at = top.offset + top.size
        while at < unit.cu_offset + unit.size:
            self._entries_left -= 1
            if self._entries_left < 0:
                raise Unreadable("takes too long to search")
            yield (entry := DIE(unit, top.stream, at))
            at = max(at + entry.size, unit.cu_offset + (value_of(entry, "sibling") or 0))
