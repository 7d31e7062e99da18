"""Takes the DWARF sections out of a library's file.

Importing pyelftools costs more than all the reading, so this does without it.
"""

import struct
import zlib
from typing import BinaryIO

MOST_BYTES = 32 << 20
_NEEDED = {b"info", b"abbrev", b"aranges", b"str", b"line_str", b"str_offsets", b"addr"}
_NEEDED |= {b"rnglists", b"loclists"}  # pyelftools looks up clang's indexes into these at once
_FILE_HEADER = struct.Struct("<40xQ12xHH")
_SECTION_HEADER = struct.Struct("<IIQ8xQQ24x")
_COMPRESSION_HEADER = struct.Struct("<I4xQ8x")
_GNU_COMPRESSION_HEADER = struct.Struct(">4xQ")
_SHT_NOBITS, _SHF_COMPRESSED, _ELFCOMPRESS_ZLIB = 8, 0x800, 1


class Unreadable(Exception):
    """Its text completes "the debug information ..."."""


def _within_limit(size: int) -> int:
    if size > MOST_BYTES:
        raise Unreadable(f"is larger than {MOST_BYTES >> 20} MiB")
    return size


def _read(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    if len(data := file.read(_within_limit(size))) < size:
        raise EOFError
    return data


def _extent(file: BinaryIO, name: bytes, flags: int, offset: int, size: int) -> tuple[int, ...]:
    """The offset and size of a section's data, and its size once unpacked; 0 if it is plain."""
    if flags & _SHF_COMPRESSED:
        header = _COMPRESSION_HEADER
        method, unpacked = header.unpack(_read(file, offset, header.size))
        if method != _ELFCOMPRESS_ZLIB:
            raise Unreadable("is compressed, but not with zlib")
    elif name.startswith(b".zdebug"):
        header = _GNU_COMPRESSION_HEADER
        (unpacked,) = header.unpack(_read(file, offset, header.size))
    else:
        return offset, size, 0
    return offset + header.size, max(size - header.size, 0), unpacked


def read_sections(file: BinaryIO) -> dict[str, bytes]:
    """By their names without ".debug_". It is empty if the file has no debug information."""
    start, count, names_index = _FILE_HEADER.unpack(_read(file, 0, _FILE_HEADER.size))
    if not count:
        return {}
    headers = list(_SECTION_HEADER.iter_unpack(_read(file, start, count * _SECTION_HEADER.size)))
    names = _read(file, *headers[names_index][-2:])
    extents = {}
    for at, kind, *place in headers:
        name = names[at : at + 32].partition(b"\0")[0]
        prefix, _, short = name.partition(b"debug_")
        if prefix in (b".", b".z") and short in _NEEDED and kind != _SHT_NOBITS:
            extents[short.decode()] = _extent(file, name, *place)
    if "info" not in extents:
        return {}
    _within_limit(sum(unpacked or size for _, size, unpacked in extents.values()))
    sections = {}
    for short_name, (offset, size, unpacked) in extents.items():
        data = _read(file, offset, size)
        sections[short_name] = zlib.decompressobj().decompress(data, unpacked) if unpacked else data
    return sections
