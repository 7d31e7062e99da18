"""Words for a pointer that failed the span check, in our own calls and in other people's."""

from dataclasses import dataclass
from typing import Any

from ..._native.devices import gpu_reaches_pageable
from ..._native.pointers import pointer_info
from ..finding import Finding
from ..front_end import setting
from ..pointer import Kind, PointerInfo
from ..rules import RULES
from ..text import counted

SMALLEST_ADDRESS = 1 << 16
COPY_TO_GPU = "copy it to the GPU, and pass the device copy"
IN_FREED_ARRAY = "points into an array that has been freed"


def note_on_pageable() -> str:
    accepts = f"{setting('allow_pageable')} accepts it"
    return f"this GPU can reach pageable memory, but many cannot; {accepts}"


@dataclass(frozen=True)
class Span:
    """How a call uses one pointer. `low` and `high` are byte offsets from its address."""

    name: str
    pointer: PointerInfo
    low: int = 0
    high: int = 0
    itemsize: int = 1
    writes: bool = False
    array: str | None = None
    """The Python object behind the pointer, in words."""

    @property
    def verb(self) -> str:
        return "writes" if self.writes else "reads"

    @property
    def allocation(self) -> tuple[int, int] | None:
        """The ends of its allocation, as offsets, where the driver knows them."""
        pointer = self.pointer
        if pointer.base is None or pointer.size is None:
            return None
        return pointer.base - pointer.address, pointer.base + pointer.size - pointer.address

    def __str__(self) -> str:
        array = f": {self.array}" if self.array else ""
        return f"{self.name} = {self.pointer.address:#x}   {self.pointer}{array}"

    def finding(
        self, rule: str, routine: str, predicate: str, hint: str | None = None, *details: object
    ) -> Finding:
        """With no hint, it gives the rule's usual repair."""
        lines = tuple(str(line) for line in (self, *details) if line)
        message, hint = f"{self.name} {predicate}", hint or RULES[rule].repair
        return Finding(rule, routine, self.name, message, hint, details=lines)


def span_of_access(name: str, access: Any, itemsize: int, array: str | None) -> Span:
    """From a cs_access."""
    region = access.region
    reaches = [(n - 1) * step for n, step in zip(region.count, region.step, strict=True)]
    low = sum(reach for reach in reaches if reach < 0)
    high = sum(reach for reach in reaches if reach > 0) + region.run
    return Span(name, pointer_info(access.pointer), low, high, itemsize, access.writes, array)


def on_host(routine: str, span: Span, reaches_pageable: bool, hint: str) -> Finding:
    pinned = span.pointer.kind is Kind.PINNED
    note = note_on_pageable() if reaches_pageable and not pinned else None
    predicate = f"is {'pinned ' if pinned else ''}host memory, but the GPU {span.verb} it"
    return span.finding("host-pointer", routine, predicate, hint, note)


def on_device(routine: str, span: Span) -> Finding:
    predicate = f"is device memory, but the CPU {span.verb} it"
    hint = "pass host memory; cublas_safe.to_host(x) makes a host copy of an array"
    return span.finding("device-pointer", routine, predicate, hint)


def wrong_kind(routine: str, span: Span, wanted: Kind) -> Finding:
    rule = "host-pointer" if span.pointer.device is None else "device-pointer"
    allocator = "cudaMallocManaged" if wanted is Kind.MANAGED else "cudaHostAlloc or pin_memory()"
    predicate = f"is {span.pointer}, not {wanted.value} memory"
    return span.finding(rule, routine, predicate, f"allocate it with {allocator}")


def invalid(routine: str, span: Span, hint: str | None = None) -> Finding:
    address = span.pointer.address
    if not address:
        predicate, likely = "is null", "check that its allocation succeeded"
    elif address < SMALLEST_ADDRESS:
        predicate = f"is {address}, which looks like a value, not an address"
        likely = "pass the address of the value: &x in C, ctypes.byref(x) in Python"
    elif address < 1 << 32 or address >> 31 == (1 << 33) - 1:
        predicate = "is not a valid address, and has only 32 bits"
        likely = "it may have been truncated: declare pointers as c_void_p in argtypes and restype"
    else:
        predicate = "points at freed or unmapped memory"
        likely = "keep the array or allocation alive for as long as its address is in use"
    return span.finding("invalid-pointer", routine, predicate, hint or likely)


def truncated_from(address: int) -> str | None:
    if not address:
        return None
    return (
        f"its low 32 bits match the allocation at {address:#x}, so it was probably truncated: "
        "declare pointers as c_void_p in argtypes and restype"
    )


def misaligned(routine: str, span: Span, alignment: int) -> Finding:
    predicate = f"is not aligned to {alignment} bytes"
    hint = "an offset may be in bytes where elements were meant; a fresh copy is always aligned"
    return span.finding("misaligned", routine, predicate, hint)


def of_rule(
    rule: str, routine: str, span: Span, alignment: int, limits: tuple[int, int] | None = None
) -> Finding:
    """For a fault in an argument that Python has, where no call of a library suggests a cause."""
    if rule in ("host-pointer", "pinned-pointer"):
        hint = "copy it to the GPU first: cublas_safe.to_device(x), cupy.asarray(x) or x.cuda()"
        return on_host(routine, span, gpu_reaches_pageable(), hint)
    if rule == "misaligned":
        return misaligned(routine, span, alignment)
    if rule == "out-of-bounds":
        return out_of_bounds(routine, span, limits)
    plain = {"device-pointer": on_device, "invalid-pointer": invalid, "read-only": read_only}
    if rule in plain:
        return plain[rule](routine, span)
    return span.finding(rule, routine, f"is refused: {RULES[rule].meaning}")


def out_of_bounds(
    routine: str, span: Span, limits: tuple[int, int] | None = None, hint: str | None = None
) -> Finding:
    """`limits` are an array's own bounds, as offsets; by default the allocation's apply."""
    what, limits = "array" if limits else "allocation", limits or span.allocation
    if limits is None:
        predicate = (
            f"runs into unmapped memory: the call {span.verb} {span.high - span.low:,} bytes"
        )
    elif span.low < limits[0]:
        predicate = (
            f"reaches {counted(limits[0] - span.low, 'byte')} before the start of its {what}"
        )
    else:
        predicate = (
            f"needs {_amount(span.high, span.itemsize)}, but its {what} has only "
            f"{_amount(limits[1], span.itemsize)} available from there"
        )
    hint = hint or "make the sizes, strides and offset agree with the memory that was allocated"
    return span.finding("out-of-bounds", routine, predicate, hint)


def _amount(nbytes: int, itemsize: int) -> str:
    count, rest = divmod(nbytes, itemsize)
    elements = f" ({counted(count, 'element')})" if itemsize > 1 and not rest else ""
    return counted(nbytes, "byte") + elements


def overlapping(routine: str, written: Span, other: Span | None) -> Finding:
    predicate = f"shares memory with {other.name}" if other else "has elements that share memory"
    return written.finding("overlap", routine, f"is written, but {predicate}", None, other)


def read_only(routine: str, span: Span) -> Finding:
    return span.finding("read-only", routine, "is read-only, but the call writes it")


def wrong_device(routine: str, span: Span, other: str, device: int) -> Finding:
    predicate = f"is on GPU {span.pointer.device}, but {other} is on GPU {device}"
    return span.finding("wrong-device", routine, predicate, f"copy {span.name} to GPU {device}")


def wrong_direction(routine: str, span: Span, stated: str, actual: str) -> Finding:
    side = "device" if span.pointer.kind is Kind.DEVICE else "host"
    predicate = f"is {side} memory, but the copy is labelled {stated}"
    hint = (
        f"the pointers make it {actual}: fix the direction, or swap them (destination comes first)"
    )
    return span.finding("copy-direction", routine, predicate, hint)
