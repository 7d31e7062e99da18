"""Finds a function's entry in DWARF. pyelftools decodes it, and the rest are stepped over."""

from collections.abc import Iterator, Mapping
from typing import Any

from .debug_parser import Parser

_LONGEST_CHAIN = 16
_FORMS_BY_SIZE = {
    0: "flag_present implicit_const",
    1: "data1 flag ref1 strx1 addrx1",
    2: "data2 ref2 strx2 addrx2",
    3: "strx3 addrx3",
    4: "data4 ref4 strx4 addrx4",
    8: "data8 ref8 ref_sig8 addr",
}
_SIZES = {f"DW_FORM_{x}": size for size, forms in _FORMS_BY_SIZE.items() for x in forms.split()}
_OFFSETS = ("DW_FORM_strp", "DW_FORM_line_strp", "DW_FORM_sec_offset")
_FOLLOWED = {f"DW_FORM_ref{x}" for x in ("1", "2", "4", "8", "_udata", "_addr")}
_PLACES = {"DW_AT_low_pc", "DW_AT_ranges"}


def value_of(entry: Any, attribute: str) -> Any:
    found = entry.attributes.get(f"DW_AT_{attribute}")
    return found and found.value


def referent(entry: Any, attribute: str) -> Any:
    """None if there is no such attribute, or if it leads to another section or file."""
    found = entry.attributes.get(f"DW_AT_{attribute}")
    return entry.get_DIE_from_attribute(found.name) if found and found.form in _FOLLOWED else None


def chain(entry: Any, *attributes: str) -> Iterator[Any]:
    """The entry, and those that it leads to through the first of these attributes that it has."""
    for _ in range(_LONGEST_CHAIN):
        yield entry
        if not (entry := next(filter(None, (referent(entry, x) for x in attributes)), None)):
            return
    raise ValueError("entries refer to each other in a circle")


def _symbol(entry: Any) -> Any:
    """An optimised copy has its name from its origin, and a definition from its declaration."""
    entries = list(chain(entry, "abstract_origin", "specification"))
    names = (value_of(x, attribute) for attribute in ("linkage_name", "name") for x in entries)
    return next(filter(None, names), None)


def _has_wide_set(index: bytes) -> bool:
    """Each set starts with its length, or with a mark that it is in the form of -gdwarf64."""
    at = 0
    while length := int.from_bytes(index[at : at + 4], "little"):
        if length == 0xFFFFFFFF:
            return True
        at += 4 + length
    return False


class Entries:
    """Those of one library. It serves one search at a time."""

    def __init__(self, sections: Mapping[str, bytes]) -> None:
        self._data, self._dwarf = sections["info"], Parser(sections)
        # pyelftools reads this index only in its 32-bit form. Without it, each unit is searched.
        ranges = None if _has_wide_set(sections.get("aranges", b"")) else self._dwarf.get_aranges()
        self._ranges = ranges.entries if ranges else []
        self._indexes: dict[int, dict[int | None, list[int]]] = {}

    def find(self, name: bytes, address: int) -> Any:
        """The definition of the function with this symbol and address, or None."""
        self._dwarf.begin_search()
        for unit in self._units(address):
            if unit.cu_offset not in self._indexes:
                self._indexes[unit.cu_offset] = self._index(unit)
            index = self._indexes[unit.cu_offset]
            for offset in (*index.get(address, ()), *index.get(None, ())):
                if _symbol(entry := unit.get_DIE_from_refaddr(offset)) == name:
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
        for offset, address in self._definitions(unit):
            if address is None:
                entry = unit.get_DIE_from_refaddr(offset)
                address = value_of(entry, "low_pc")
                origins = chain(entry, "abstract_origin", "specification")
                if address is None and not any(value_of(x, "external") for x in origins):
                    continue
            index.setdefault(address, []).append(offset)
        return index

    def _definitions(self, unit: Any) -> Iterator[tuple[int, int | None]]:
        """Offsets, and addresses where they are plain. Decoding every entry is 20 times slower."""
        data, shapes = self._data, {}
        sizes = _SIZES | dict.fromkeys(_OFFSETS, unit.dwarf_format() // 8)
        at, end = unit.cu_die_offset + unit.get_top_DIE().size, unit.cu_offset + unit.size
        while at < end:
            self._dwarf.take_step()
            start, code, at = at, data[at], at + 1
            if code > 127:
                code, at = code & 127 | data[at] << 7, at + 1
            if not code:
                continue
            if code not in shapes:
                shapes[code] = _shape(unit.get_abbrev_table().get_abbrev(code), sizes)
            is_definition, fields = shapes[code]
            address = sibling = None
            for attribute, form, size in fields:
                if size is not None:
                    if attribute == "DW_AT_sibling" and form == "DW_FORM_ref4":
                        sibling = unit.cu_offset + int.from_bytes(data[at : at + 4], "little")
                    elif attribute == "DW_AT_low_pc" and form == "DW_FORM_addr":
                        address = int.from_bytes(data[at : at + 8], "little")
                    at += size
                elif form == "DW_FORM_string":
                    at = data.index(0, at) + 1
                elif form == "DW_FORM_exprloc" and data[at] < 128:
                    at += 1 + data[at]
                else:
                    at = start + unit.get_DIE_from_refaddr(start).size
                    break
            if is_definition:
                yield start, address
            at = max(at, sibling or 0)


def _shape(abbreviation: Any, sizes: Mapping[str, int]) -> tuple[bool, list[tuple[str, str, Any]]]:
    """Whether such an entry may define an exported function, and its fields with their sizes."""
    forms = list(abbreviation.iter_attr_specs())
    has = {attribute for attribute, _ in forms}
    is_named = "DW_AT_external" in has or (
        "DW_AT_specification" in has and "DW_AT_inline" not in has
    )
    is_merged = is_named and not has & {"DW_AT_declaration", "DW_AT_linkage_name"}
    is_definition = abbreviation["tag"] == "DW_TAG_subprogram" and bool(has & _PLACES or is_merged)
    return is_definition, [(attribute, form, sizes.get(form)) for attribute, form in forms]
