"""A fault together with its call, from which the names and numbers for a message come."""

from dataclasses import dataclass
from functools import cached_property

from ..._contracts.copies import COPY_FIELDS
from ..._contracts.elements import ELEMENTS
from ..._contracts.model import Value
from ..._contracts.routine import Routine
from ..._contracts.table import ROUTINES
from ..array_notes import ArrayNote, Namer
from ..faults import Fault, Record, Region
from ..text import counted
from .spans import Span

_INTEGERS = ("int", "int64_t", "long long", "signed char", "size_t")


@dataclass(frozen=True)
class CallFault:
    fault: Fault
    record: Record
    namer: Namer | None

    @property
    def routine(self) -> Routine:
        return ROUTINES[self.record.routine]

    @cached_property
    def values(self) -> dict[str, int]:
        return dict(zip(self.routine.family.arguments, self.record.values, strict=False))

    def argument(self, index: int | None) -> str:
        return "" if index is None else list(self.values)[index]

    @property
    def name(self) -> str:
        return self.argument(self.fault.argument)

    @property
    def label(self) -> str:
        """The argument, or the part of it that is at fault."""
        entry, attribute = self.fault.entry, self.fault.attribute
        label = self.name if entry is None else f"{self.name}[{entry}]"
        fields = COPY_FIELDS if self.routine.family.copy else self.routine.library.attributes
        return label if attribute is None else f"{label}.{fields[attribute]}"

    @property
    def is_table(self) -> bool:
        return self.fault.type == ELEMENTS["POINTER"].code

    @property
    def ends_are_swapped(self) -> bool:
        return {"host-pointer", "device-pointer"} <= {other.rule for other in self.record.faults}

    def array_at(self, address: int, note: ArrayNote | None = None) -> str | None:
        return (self.namer and self.namer(address, note)) or (note and str(note))

    @property
    def span(self) -> Span:
        fault, region, array = self.fault, self.fault.region, self.fault.array
        reaches = [(n - 1) * step for n, step in zip(region.count, region.step, strict=True)]
        words = fault.array_words or self.array_at(region.address, fault.note)
        if not words and array and array.allocator:
            words = f"a {array.allocator} array of {array.high - array.low:,} bytes"
        return Span(
            self.label,
            fault.pointer,
            sum(reach for reach in reaches if reach < 0),
            sum(reach for reach in reaches if reach > 0) + region.run,
            fault.itemsize,
            fault.writes,
            words,
        )

    @property
    def numbers(self) -> str:
        """The call's sizes and options, so that the reader can redo the arithmetic."""
        data = self.routine.family.data.get(self.name)
        if data and data.by_reader and not self.is_table:
            return _shape(self.fault.region, self.fault.itemsize)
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
            kept = f"{self.fault.earlier} was given its address, and has kept it"
            return ["another array has its memory by now", *[kept] * bool(self.fault.earlier)]
        sites = (("allocated", self.fault.allocated), ("freed", self.fault.earlier))
        return [f"it was {verb} from {site}" for verb, site in sites if site and str(site)]


def spelt(described: Value, value: int) -> str:
    if described.letters or described.ctype == "signed char":
        return repr(chr(value)) if 32 <= value < 127 else str(value)
    return next((word for word, n in (described.choices or {}).items() if n == value), str(value))


def _shape(region: Region, itemsize: int) -> str:
    """For a matrix whose sizes are in a descriptor or an array, and so not among the arguments."""
    (lines, batch), (ld, stride) = region.count, (step // itemsize for step in region.step)
    text = f"described as {lines} lines of {region.run // itemsize} elements, {ld} apart"
    if lines == 1:
        text = f"described as {counted(region.run // itemsize, 'element')}"
    return f"{text}, in {batch} batches {stride} apart" if batch > 1 else text
