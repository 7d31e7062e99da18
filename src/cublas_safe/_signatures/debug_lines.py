"""Finds the line of the user's that return addresses lead to, and a kernel's parameters."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._contracts.callers import is_users_source
from .._report.excerpts import source_lines
from .._report.names import short_name
from .debug_entries import MOST_ENTRIES, Entries, chain, children, symbol_of, value_of
from .debug_sections import Unreadable

_LONGEST_TABLE = 1 << 20
"""The bytes of one unit's lines. That many take about two seconds."""
_LONGEST_LIST = 64
_COMMENT = re.compile(r"//.*|/\*(?s:.*?)\*/")
_STUB = "__device_stub_"
_BLOCKS = ("DW_TAG_inlined_subroutine", "DW_TAG_lexical_block")

Located = tuple[tuple[str, int] | None, tuple[str, ...]]
"""The file and line, and the names of the kernel's parameters."""


class _Frame(NamedTuple):
    function: str
    file: str
    line: int


def _inherited(entry: Any, attribute: str) -> Any:
    values = (value_of(x, attribute) for x in chain(entry, "abstract_origin", "specification"))
    return next((x for x in values if x is not None), None)


def _name(entry: Any) -> str:
    """Without its namespaces and template arguments."""
    return os.fsdecode(_inherited(entry, "name") or b"").partition("<")[0]


def _written_names(source: list[str], line: int, function: str) -> tuple[str, ...]:
    """Those in the list of parameters that has this line, or ends just before it."""
    before, after = (
        _COMMENT.sub("", "\n".join(source[max(start, 0) : start + _LONGEST_LIST]) + "\n")
        for start in (line - _LONGEST_LIST, line)
    )
    found = re.finditer(rf"\b{function}\s*\(([^()#]*)\)\s*\{{", before + after)
    lists = [x[1] for x in found if x.start() < len(before)]
    listed = re.sub(r"<[^<>]*>|\[[^]]*\]|=[^,]*", "", "".join(lists[-1:]))
    return tuple("".join(re.findall(r"\w+", x)[-1:]) for x in listed.split(","))


def _tail_calls(entry: Any) -> Iterator[tuple[str, int]]:
    """The calls that were made jumps, and so leave no frame: each one's callee and address."""
    for child in children(entry):
        if value_of(child, "call_tail_call") or value_of(child, "GNU_tail_call"):
            *_, callee = chain(child, "call_origin", "abstract_origin")
            yield (
                _name(callee),
                (value_of(child, "call_return_pc") or value_of(child, "low_pc") or 0) - 1,
            )
        elif child.tag in _BLOCKS:
            yield from _tail_calls(child)


def _users_line(frames: Iterable[_Frame], kernel: str, last: str = "") -> tuple[str, int] | None:
    """nvcc gives each kernel a host function of its own name, which calls a stub."""
    for frame in frames:
        is_nvccs = _STUB in frame.function or (_STUB in last and frame.function == kernel)
        if not is_nvccs and is_users_source(frame.file):
            return frame.file, frame.line
        last = frame.function
    return None


class Lines(Entries):
    def __init__(self, sections: Mapping[str, bytes]) -> None:
        super().__init__(sections)
        self._functions: dict[int, list[Any]] = {}

    def locate(self, returns: Sequence[int], kernel: str) -> Located:
        self._entries_left, name = MOST_ENTRIES, short_name(kernel).rpartition("::")[2]
        passed: list[tuple[Any, str]] = []

        def frames() -> Iterator[_Frame]:
            for address in returns:
                for unit in self._units(address - 1):
                    for frame in self._frames(unit, address - 1):
                        passed.append((unit, frame.function))
                        yield frame

        line = _users_line(frames(), name)
        if not (kernel and passed):
            return line, ()
        unit, stub = next((x for x in reversed(passed) if _STUB in x[1]), (passed[-1][0], ""))
        if stub and not line:
            lines = set(self._jumps_to(unit, stub, name))
            line = lines.pop() if len(lines) == 1 else None
        return line, self._parameters(unit, kernel, name if stub else "")

    def _jumps_to(self, unit: Any, stub: str, kernel: str) -> Iterator[tuple[str, int] | None]:
        """The lines of the launches with which the user's functions end."""
        table = self._dwarf.line_program_for_CU(unit)
        for function in self._functions_of(unit):
            file = _inherited(function, "decl_file")
            if (
                file is None
                or _name(function) == kernel
                or not is_users_source(_path(unit, table, file))
            ):
                continue
            for callee, address in _tail_calls(function):
                if callee in (stub, kernel):
                    yield _users_line(self._frames(unit, address), kernel, stub)

    def _parameters(self, unit: Any, kernel: str, name: str) -> tuple[str, ...]:
        """A static or extern "C" kernel's entry has only its plain name."""
        functions, symbol = self._functions_of(unit), os.fsencode(kernel)
        exact = [x for x in functions if kernel.startswith("_Z") and symbol_of(x) == symbol]
        lists = set()
        for function in exact or [x for x in functions if name and _name(x) == name]:
            *_, origin = chain(function, "abstract_origin")
            listed = (x for x in children(origin) if x.tag == "DW_TAG_formal_parameter")
            names = tuple(map(_name, listed))
            if "__cuda_0" in names:  # nvcc keeps only a template's names, so go to the definition
                table = self._dwarf.line_program_for_CU(unit)
                source = source_lines(_path(unit, table, _inherited(origin, "decl_file")))
                written = _written_names(source, _inherited(origin, "decl_line"), _name(origin))
                names = written if len(written) == len(names) else ()
            lists.add(names)
        return lists.pop() if len(lists) == 1 else ()

    def _functions_of(self, unit: Any) -> list[Any]:
        if unit.cu_offset not in self._functions:
            entries = (x for x in self._outer_entries(unit) if x.tag == "DW_TAG_subprogram")
            code = {"DW_AT_low_pc", "DW_AT_ranges"}
            self._functions[unit.cu_offset] = [x for x in entries if code & x.attributes.keys()]
        return self._functions[unit.cu_offset]

    def _holds(self, entry: Any, address: int) -> bool:
        if high := entry.attributes.get("DW_AT_high_pc"):
            low = value_of(entry, "low_pc")
            return bool(low <= address < high.value + low * ("addr" not in high.form))
        if (offset := value_of(entry, "ranges")) is None:
            return False
        base = value_of(entry.cu.get_top_DIE(), "low_pc") or 0
        for x in self._dwarf.range_lists().get_range_list_at_offset(offset, entry.cu):
            if hasattr(x, "base_address"):
                base = x.base_address
            elif x.begin_offset <= address - base * (not x.is_absolute) < x.end_offset:
                return True
        return False

    def _frames(self, unit: Any, address: int) -> Iterator[_Frame]:
        """The innermost first, with one for each function that was inlined."""
        if not self._holds(unit.get_top_DIE(), address):
            return
        table = self._dwarf.line_program_for_CU(unit)
        if table["unit_length"] > _LONGEST_TABLE:
            raise Unreadable("takes too long to search")
        scopes: list[Any] = []
        inner: Any = self._functions_of(unit)
        while scope := next((x for x in inner if self._holds(x, address)), None):
            # Only the start is known of a function that has ended in a jump.
            if not scopes and address == value_of(scope, "low_pc"):
                if len(jumps := list(_tail_calls(scope))) != 1:
                    return
                address = jumps[0][1]
            scopes.append(scope)
            inner = (x for x in children(scope) if x.tag in _BLOCKS)
        file, line = _row_at(table, address)
        for scope in [x for x in reversed(scopes) if x.tag != "DW_TAG_lexical_block"] or [None]:
            if line:
                yield _Frame(_name(scope) if scope else "", _path(unit, table, file), line)
            if scope:
                file, line = value_of(scope, "call_file"), value_of(scope, "call_line")


def _row_at(table: Any, address: int) -> tuple[int, int]:
    last = None
    for row in filter(None, (entry.state for entry in table.get_entries())):
        if last and last.address <= address < row.address:
            return last.file, last.line
        last = None if row.end_sequence else row
    return 0, 0


def _path(unit: Any, table: Any, number: int) -> str:
    """Before DWARF 5, both lists count from 1, and folder 0 is the compiler's own."""
    is_old = table["version"] < 5
    file = table["file_entry"][number - is_old]
    folder = [*[b""] * is_old, *table["include_directory"]][file.dir_index]
    home = value_of(unit.get_top_DIE(), "comp_dir") or b""
    return os.path.normpath(os.fsdecode(os.path.join(home, folder, file.name)))
