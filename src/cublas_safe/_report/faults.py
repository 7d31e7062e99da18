"""The shim's records, decoded once. csrc/report/report.h says what each field means."""

import os
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._native import ffi, lib
from .._native.pointers import pointer_info
from .array_notes import ArrayNote, read_note
from .finding import Severity
from .pointer import PointerInfo
from .rules import VERDICTS
from .sites import Site, read_site, routine_name

_ALLOCATORS = {
    lib.CS_BY_TORCH: "torch",
    lib.CS_BY_CUPY: "cupy",
    lib.CS_BY_CUPY_PINNED: "pinned cupy",
    lib.CS_BY_NUMPY: "numpy",
    lib.CS_BY_TORCH_CPU: "torch",
}


@dataclass(frozen=True)
class Region:
    address: int
    run: int
    count: tuple[int, ...]
    step: tuple[int, ...]


class Extent(NamedTuple):
    low: int
    high: int
    allocator: str | None


class Shape(NamedTuple):
    width: int
    pitch: int
    rows: int
    is_cuda_array: bool


@dataclass(frozen=True)
class Fault:
    rule: str
    severity: Severity
    argument: int | None
    region: Region
    pointer: PointerInfo
    entry: int | None
    attribute: int | None
    ld_argument: int | None
    type: int
    itemsize: int
    alignment: int
    writes: bool
    array: Extent | None
    note: ArrayNote | None
    array_words: str | None
    reused: bool
    other_argument: int | None
    value: int
    least: int
    columns: int
    device: int
    error: int
    destroyed: bool
    suspected: str | None
    timeout: float
    shape: Shape | None
    declared: str
    copied_to: int
    untruncated: int
    earlier: Site | None
    allocated: Site | None


class Launch(NamedTuple):
    symbol: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    cluster: tuple[int, ...]
    shared: int
    is_graph: bool
    inside: str | None
    host_pointers: tuple[tuple[int, int], ...]
    """Each parameter that held a host address, with that address."""


class Limits(NamedTuple):
    threads: int
    block: tuple[int, ...]
    grid: tuple[int, ...]
    shared: int
    processors: int
    kernel_threads: int
    static_shared: int
    dynamic_shared: int
    resident: int
    cluster: tuple[int, ...]
    needs_cluster: int
    large_clusters: int


class Crash(NamedTuple):
    signal: int
    address: int | None
    function: str
    library: str
    arguments: str
    inside: str | None


class Step(NamedTuple):
    stream: int
    stream_kind: int
    routine: str
    argument: int | None
    entry: int | None
    writes: bool
    foreign: bool
    own: bool
    unqualified: bool
    in_graph: bool
    kernel: str


class Conflict(NamedTuple):
    kind: int
    allocator: str | None
    first: Step
    second: Step


@dataclass(frozen=True)
class Record:
    routine: str
    values: tuple[int, ...]
    faults: tuple[Fault, ...]
    site: Site
    count: int
    reaches_pageable: bool
    launches: tuple[Launch, ...]
    launch_is_certain: bool
    limits: Limits
    crash: Crash
    conflict: Conflict
    written_as: str | None
    rank: int
    ranks: int


def decode(raw: Any) -> Record:
    launches = raw.launches
    limits = (getattr(launches.limits, name) for name in Limits._fields)
    return Record(
        routine_name(raw.routine),
        tuple(raw.values),
        tuple(_fault(raw, index) for index in range(raw.fault_count)),
        read_site(raw.site),
        raw.count,
        bool(raw.reaches_pageable),
        tuple(map(_launch, launches.each[0 : launches.count])),
        bool(launches.certain),
        Limits._make(x if isinstance(x, int) else tuple(x) for x in limits),
        _crash(raw.crash),
        _conflict(raw.conflict),
        routine_name(raw.written_as - 1) if raw.written_as else None,
        raw.rank,
        raw.ranks,
    )


def _crash(raw: Any) -> Crash:
    return Crash(
        raw.signal,
        raw.address if raw.has_address else None,
        ffi.string(raw.function).decode(errors="replace"),
        os.fsdecode(ffi.string(raw.library)),
        ffi.string(raw.arguments).decode(errors="replace"),
        routine_name(raw.inside) if raw.inside >= 0 else None,
    )


def _conflict(raw: Any) -> Conflict:
    return Conflict(raw.kind, _ALLOCATORS.get(raw.allocator), _step(raw.first), _step(raw.second))


def _step(raw: Any) -> Step:
    return Step(
        raw.stream,
        raw.stream_kind,
        routine_name(raw.routine),
        _given(raw.argument),
        _given(raw.entry),
        bool(raw.writes),
        bool(raw.foreign),
        bool(raw.own),
        bool(raw.unqualified),
        bool(raw.in_graph),
        ffi.string(raw.kernel).decode(errors="replace"),
    )


def _given(number: int) -> int | None:
    return number if number >= 0 else None


def _fault(record: Any, index: int) -> Fault:
    raw = record.faults[index]
    access, region, array = raw.access, raw.access.region, raw.array
    extent = Extent(array.low, array.high, _ALLOCATORS.get(array.allocator))
    return Fault(
        rule=VERDICTS[raw.rule],
        severity="error" if raw.severity == lib.CS_ERROR else "warning",
        argument=_given(raw.argument),
        region=Region(region.address, region.run, tuple(region.count), tuple(region.step)),
        pointer=pointer_info(access.pointer),
        entry=_given(access.entry),
        attribute=_given(access.attribute),
        ld_argument=_given(access.ld_argument),
        type=access.type,
        itemsize=access.itemsize,
        alignment=access.alignment,
        writes=access.writes,
        array=extent if array.known else None,
        note=read_note(raw.note),
        reused=bool(raw.reused),
        array_words=ffi.string(record.arrays[index]).decode(errors="replace").strip() or None,
        other_argument=_given(raw.other_argument),
        value=raw.value,
        least=raw.least,
        columns=raw.columns,
        device=raw.device,
        error=raw.error,
        destroyed=bool(raw.destroyed),
        suspected=VERDICTS[raw.suspected] if raw.suspected else None,
        timeout=raw.timeout,
        shape=Shape._make(getattr(raw.shape, x) for x in Shape._fields)
        if raw.shape.address
        else None,
        declared=ffi.string(raw.declared).decode(errors="replace"),
        copied_to=raw.copied_to,
        untruncated=raw.untruncated,
        earlier=read_site(record.earlier) if raw.has_history else None,
        allocated=read_site(record.allocated) if raw.has_history else None,
    )


def _launch(raw: Any) -> Launch:
    shape, count = raw.shape, raw.host_count
    return Launch(
        ffi.string(raw.name).decode(errors="replace"),
        tuple(shape.grid),
        tuple(shape.block),
        tuple(shape.cluster),
        shape.shared,
        bool(shape.is_graph),
        routine_name(shape.inside) if shape.inside >= 0 else None,
        tuple(zip(raw.host_parameters[0:count], raw.host_addresses[0:count], strict=True)),
    )
