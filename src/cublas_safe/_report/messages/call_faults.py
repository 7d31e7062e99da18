"""A fault together with its call, from which the names and numbers for a message come."""

from typing import Any

from ..._contracts.copies import COPY_FIELDS
from ..._contracts.elements import ELEMENTS
from ..._contracts.model import Value
from ..._contracts.table import ROUTINES
from ..._native import lib, text_of
from ..array_notes import ArrayNote, Namer, read_note
from ..finding import Finding
from ..rules import VERDICTS
from ..sites import Site, read_site, routine_name, site_of
from ..text import counted
from .spans import Span, span_of_access

ALLOCATORS = {
    lib.CS_BY_TORCH: "torch",
    lib.CS_BY_CUPY: "cupy",
    lib.CS_BY_CUPY_PINNED: "pinned cupy",
    lib.CS_BY_NUMPY: "numpy",
    lib.CS_BY_TORCH_CPU: "torch",
}
_INTEGERS = ("int", "int64_t", "long long", "signed char", "size_t")


class CallFault:
    """`record`, `fault` and `access` are the shim's structures, of csrc/report/report.h."""

    def __init__(self, record: Any, index: int, namer: Namer | None) -> None:
        self.record, self._index, self._namer = record, index, namer
        self.fault = fault = record.faults[index]
        self.access, self.rule = fault.access, VERDICTS[fault.rule]
        self.routine = ROUTINES[routine_name(record.routine)]
        self.values = dict(zip(self.routine.family.arguments, record.values, strict=False))
        self.name = self.argument(fault.argument)
        self.data = self.routine.family.data.get(self.name)
        self.is_table = self.access.type == ELEMENTS["POINTER"].code
        self.note = read_note(fault.note)
        self.limits = (fault.array.low, fault.array.high) if fault.array.known else None
        """The ends of its array, as offsets from the address."""
        self.earlier = read_site(record.earlier) if fault.has_history else Site("", None, ())

    @property
    def site(self) -> Site:
        return site_of(self.record)

    def argument(self, index: int) -> str:
        return list(self.values)[index] if index >= 0 else ""

    @property
    def label(self) -> str:
        """The argument, or the part of it that is at fault."""
        entry, attribute = self.access.entry, self.access.attribute
        if not self.name:  # a kernel's parameter is no argument of the launch function
            return ""
        label = self.name if entry < 0 else f"{self.name}[{entry}]"
        fields = COPY_FIELDS if self.routine.family.copy else self.routine.library.attributes
        return label if attribute < 0 else f"{label}.{fields[attribute]}"

    def accesses_that_break(self, rule: str) -> list[Any]:
        """Among all the faults of the call."""
        faults = self.record.faults[0 : self.record.fault_count]
        return [fault.access for fault in faults if VERDICTS[fault.rule] == rule]

    def array_at(self, address: int, note: ArrayNote | None = None) -> str | None:
        return (self._namer and self._namer(address, note)) or (note and str(note))

    @property
    def span(self) -> Span:
        access, array = self.access, self.fault.array
        words = text_of(self.record.arrays[self._index]).strip() or None
        words = words or self.array_at(access.region.address, self.note)
        if not words and array.known and array.allocator in ALLOCATORS:
            words = f"a {ALLOCATORS[array.allocator]} array of {array.high - array.low:,} bytes"
        return span_of_access(self.label, access, access.itemsize, words)

    def of_pointer(self, predicate: str, hint: str | None = None, *details: object) -> Finding:
        return self.span.finding(self.rule, self.routine.name, predicate, hint, *details)

    def finding(self, argument: str | None, message: str, hint: str, *details: str) -> Finding:
        """For a fault that is not in a pointer."""
        lines = tuple(filter(None, details))
        return Finding(self.rule, self.routine.name, argument, message, hint, details=lines)

    @property
    def numbers(self) -> str:
        """The call's sizes and options, so that the reader can redo the arithmetic."""
        if self.data and self.data.by_reader and not self.is_table:
            return _shape(self.access.region, self.access.itemsize)
        shown = []
        for name, x in self.routine.family.arguments.items():
            if isinstance(x, Value) and (x.choices or x.ctype in _INTEGERS):
                shown.append(f"{name}={spelt(x, self.values[name])}")
        if ranks := self.record.ranks:
            shown.append(f"on rank {self.record.rank} of {ranks}")
        return f"with {', '.join(shown)}" if shown else ""

    @property
    def history(self) -> list[str]:
        """Where its array was allocated and freed, as far as that was kept."""
        if self.fault.reused:
            kept = f"{self.earlier} was given its address, and has kept it"
            return ["another array has its memory by now", *[kept] * bool(str(self.earlier))]
        allocated = read_site(self.record.allocated) if self.fault.has_history else ""
        sites = (("allocated", allocated), ("freed", self.earlier))
        return [f"it was {verb} from {site}" for verb, site in sites if str(site)]


def spelt(described: Value, value: int) -> str:
    if described.letters or described.ctype == "signed char":
        return repr(chr(value)) if 32 <= value < 127 else str(value)
    return next((word for word, n in (described.choices or {}).items() if n == value), str(value))


def _shape(region: Any, itemsize: int) -> str:
    """For a matrix whose sizes are in a descriptor or an array, and so not among the arguments."""
    (lines, batch), (ld, stride) = region.count, (step // itemsize for step in region.step)
    text = f"described as {lines} lines of {region.run // itemsize} elements, {ld} apart"
    if lines == 1:
        text = f"described as {counted(region.run // itemsize, 'element')}"
    return f"{text}, in {batch} batches {stride} apart" if batch > 1 else text
