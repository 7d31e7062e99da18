"""pyelftools's parser, with a bound on its work."""

import inspect
import io
import re
from collections.abc import Callable, Mapping
from typing import Any

from elftools.dwarf.abbrevtable import AbbrevDecl
from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo

from .debug_sections import Unreadable

MOST_STEPS = 300_000
"""For one function. A step is an entry passed over, or one field that pyelftools reads."""
_NUMBER = rb"[\x80-\xff]{0,9}+[\0-\x7f]"
_ABBREVIATION = re.compile(
    # A code, a tag, a flag, and pairs of attribute and form. The form 0x21 is followed by a value.
    rb"(?!\0)(N)N[\0\1](?:(?!\0)N(?:\x21N|N)){0,256}+\0\0".replace(b"N", _NUMBER)
)


class _Stream(io.BytesIO):
    """Every loop in pyelftools's parser reads, so this ends those that damage makes endless."""

    def __init__(self, data: bytes, take_step: Callable[[], None]) -> None:
        super().__init__(data)
        self._take_step = take_step

    def read(self, size: int | None = -1, /) -> bytes:
        self._take_step()
        return io.BytesIO.read(self, size)


class _Abbreviations:
    """Decodes only those in use. pyelftools decodes them all, which is most of a search's time."""

    def __init__(self, parser: "Parser", data: bytes, at: int) -> None:
        self._parser = parser
        self._encoded: dict[int, bytes] = {}
        self._decoded: dict[int, AbbrevDecl] = {}
        while found := _ABBREVIATION.match(data, at):
            parser.take_step()
            code = sum((byte & 127) << 7 * place for place, byte in enumerate(found[1]))
            self._encoded[code], at = data[found.end(1) : found.end()], found.end()

    def get_abbrev(self, code: int) -> AbbrevDecl:
        if code not in self._decoded:
            stream = _Stream(self._encoded[code], self._parser.take_step)
            declaration = self._parser.structs.Dwarf_abbrev_declaration.parse_stream(stream)
            self._decoded[code] = AbbrevDecl(code, declaration)
        return self._decoded[code]


class Parser(DWARFInfo):
    def __init__(self, sections: Mapping[str, bytes]) -> None:
        self.begin_search()
        self._abbreviations = sections["abbrev"]
        self._tables: dict[int, _Abbreviations] = {}
        # Each release of pyelftools requires a few more sections to be named.
        arguments: dict[str, Any] = dict.fromkeys(inspect.signature(DWARFInfo).parameters)
        arguments["config"] = DwarfConfig(True, "x64", 8)
        for name, data in sections.items():
            stream = _Stream(data, self.take_step)
            arguments[f"debug_{name}_sec"] = DebugSectionDescriptor(stream, name, 0, len(data), 0)
        super().__init__(**arguments)

    def begin_search(self) -> None:
        self._steps_left = MOST_STEPS

    def take_step(self) -> None:
        self._steps_left -= 1
        if self._steps_left < 0:
            raise Unreadable("takes too long to search")

    def get_abbrev_table(self, offset: int) -> Any:
        if offset not in self._tables:
            self._tables[offset] = _Abbreviations(self, self._abbreviations, offset)
        return self._tables[offset]
