"""Takes the DWARF sections out of a library's own file. No separate debug file or .dwo is read."""

import re
import struct
import zlib
from typing import BinaryIO

MOST_BYTES = 32 << 20
_NEEDED = re.compile(
    r"\.(?P<gnu_compressed>z)?debug_(?P<name>info|abbrev|aranges|str|line_str|str_offsets|addr"
    r"|line|ranges|rnglists|loclists)"  # pyelftools looks up clang's indexes into these two at once
)
_FILE_HEADER = struct.Struct("<40xQ12xHH")
_SECTION_HEADER = struct.Struct("<24xQQ24x")
_GNU_HEADER_BYTES = 12


class Unreadable(Exception):
    """Its text completes "the debug information ..."."""


def _section_names(file: BinaryIO) -> bytes:
    start, count, index = _FILE_HEADER.unpack(file.read(_FILE_HEADER.size))
    if not count:
        return b""
    file.seek(start + index * _SECTION_HEADER.size)
    offset, size = _SECTION_HEADER.unpack(file.read(_SECTION_HEADER.size))
    file.seek(offset)
    return file.read(min(size, MOST_BYTES))


def read_sections(file: BinaryIO, with_lines: bool = False) -> dict[str, bytes]:
    """By their names without ".debug_". It is empty if the file has no debug information."""
    # Most libraries have none. This takes 0.1 ms to see that, and importing pyelftools takes 40.
    if b"debug_info\0" not in _section_names(file):
        return {}
    from elftools.common.exceptions import ELFCompressionError
    from elftools.elf.elffile import ELFFile

    # get_dwarf_info() has no limit, and misses the sections that -gz=zlib-gnu leaves plain.
    sections, room = {}, MOST_BYTES
    for section in ELFFile(file).iter_sections("SHT_PROGBITS"):
        needed = _NEEDED.fullmatch(section.name)
        if not needed or (needed["name"] in ("line", "ranges") and not with_lines):
            continue
        try:
            data = section.data() if section.data_size <= room else None
        except ELFCompressionError:
            raise Unreadable("cannot be unpacked with zlib") from None
        if data and needed["gnu_compressed"]:
            data = zlib.decompressobj().decompress(data[_GNU_HEADER_BYTES:], room + 1)
        if data is None or (room := room - len(data)) < 0:
            raise Unreadable(f"is larger than {MOST_BYTES >> 20} MiB")
        sections[needed["name"]] = data
    return sections if "info" in sections else {}
