"""What a row of the contract table can say. Strings are expressions in the routine's arguments."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from .vocabulary import DIAGONALS, FILL_MODES, OPERATIONS, SIDE_MODES, EffectKind


@dataclass(frozen=True)
class Value:
    """An argument that is no data pointer."""

    ctype: str
    """A C type, or T or REAL for a scalar that the legacy API passes by value."""
    wide: str | None = None
    """Its type in the _64 form, where that differs."""
    least: str | None = None
    nonzero: bool = False
    choices: Mapping[str, int] | None = None
    letters: str = ""
    """How the legacy API spells the choices, in either case. Expressions see their numbers."""
    role: Literal["handle", "stream", "event"] | None = None
    optional: bool = False
    """A handle that may be null."""


@dataclass(frozen=True)
class Data:
    """A data pointer: `batch` column-major blocks of `rows` by `cols` elements."""

    rows: str = "1"
    cols: str = "1"
    ld: str | None = None
    """The argument that holds its leading dimension, which must be at least the stored rows."""
    last: str | None = None
    """How many rows of the last column are used, where a band leaves the rest out."""
    inc: str | None = None
    """For a vector of `cols` elements, the distance between them; the sign does not matter."""
    op: str | None = None
    """Unless this is OP_N, rows and cols trade places in memory."""
    batch: str = "1"
    stride: str = "0"
    table: bool = False
    """The pointer leads to `batch` pointers, one for each block."""
    type: str = "T"
    itemsize: str | None = None
    """For elements of no known type."""
    alignment: str | None = None
    """In bytes, where the address needs more than an element does."""
    ctype: str | None = None
    """Where the C type does not follow from type and access. It may use T and REAL."""
    side: str = "DEVICE"
    access: Literal["reads", "writes", "updates"] = "reads"
    read_only_if: str | None = None
    when: str | None = None
    """Otherwise the routine does not reference it."""
    optional: bool = False
    """It may be null."""
    scaled_by: str | None = None
    """The routine does not reference it if this scalar is zero, unless `read_anyway` holds.
    Most forms of cuBLAS read their inputs even then, so only those proved not to may have this."""
    read_anyway: str | None = None
    may_be: tuple[str, ...] = ()
    """Operands that a written one may coincide with, element for element."""
    in_place: str | None = None
    """When it lies inside another operand in a way that the manual allows."""
    partial: bool = False
    """Only part of the block is used (a triangle, a band), so sharing it proves nothing."""
    by_reader: bool = False
    """Its shape is in a descriptor or an array, so the family's `reader` sees to it."""
    unknown_if: str | None = None
    """Then nobody says how much of it is used, so the call counts as partly unchecked."""
    workspace: str | None = None
    """It is scratch memory, and the family's `query` stores its length in this argument. If the
    routine has an argument of the same name, the caller states the length there."""

    @property
    def stored(self) -> tuple[str, str]:
        """Its rows and columns as they lie in memory."""
        if not self.op:
            return self.rows, self.cols
        choice = f"({{}}) if {self.op} == OP_N else ({{}})"
        return choice.format(self.rows, self.cols), choice.format(self.cols, self.rows)

    @property
    def step(self) -> str:
        """The distance from one column to the next."""
        return self.ld or (f"abs({self.inc})" if self.inc else "0")


Argument = Value | Data


@dataclass(frozen=True)
class Effect:
    """What a call does to the state that the checks rely on. The names are of its arguments."""

    kind: EffectKind
    subject: str | None = None
    """The handle, address or stream. Where the call makes one, the place that receives it."""
    amount: str | None = None
    """The size of an allocation, the new mode or stream, the variant of a new handle, an
    event's flags, a second event, or the graph that is made or used."""
    pitch: str | None = None
    """The place that receives the bytes in a row, if `amount` counts rows."""
    width: str | None = None
    """The bytes of each such row that were asked for."""
    side: str = "DEVICE"
    """Where an allocation lies, or where a new handle takes its AS_CREATED data."""

    @property
    def arguments(self) -> tuple[str | None, ...]:
        return self.subject, self.amount, self.pitch, self.width


@dataclass(frozen=True)
class Family:
    """One page of the manual. "?" in the name stands for each of the precisions."""

    name: str
    precisions: str
    arguments: Mapping[str, Argument]
    wide: bool = True
    """Whether each routine also has a _64 form."""
    aliases: tuple[str, ...] = ()
    """Suffixes of further exports with the same prototype, such as _ptsz."""
    other_names: tuple[str, ...] = ()
    """What other releases of the library export it as."""
    renamed: bool = False
    """The header gives its name to a form with other arguments; callers pass either's."""
    unchecked: str | None = None
    """A sentence on why its data is not checked. Its calls are counted as unchecked."""
    in_part: str | None = None
    """What it may be given that is checked only in part, so that the call counts as unchecked."""
    idle: str | None = None
    """When the routine returns without touching any data."""
    returns: str | None = None
    """By default the library's status. A C type, or T, REAL or INDEX in the legacy API."""
    legacy: bool = False
    """It belongs to cublas.h, which has no handles."""
    copy: tuple[str, str] | None = None
    """Its destination and source, if it is a copy."""
    labelled: bool = False
    """The caller states the direction, so a pointer on the wrong side is `copy-direction`."""
    recorder: str | None = None
    """A function of csrc/libraries that records more than `effect` can, after a success."""
    reader: str | None = None
    """A function of csrc/libraries that adds what the row cannot express, after what it can."""
    effect: Effect | None = None
    query: "Family | None" = None
    """The function that sizes its workspaces. Arguments that the two share have one name."""
    queues_work: bool = True
    """False if it only takes note of its data, and puts nothing into a stream."""
    data: Mapping[str, Data] = field(init=False)

    def __post_init__(self) -> None:
        data = {name: x for name, x in self.arguments.items() if isinstance(x, Data)}
        object.__setattr__(self, "data", data)


HANDLE = Value("cublasHandle_t", role="handle")
STREAM = Value("cudaStream_t", role="stream")
EVENT = Value("cudaEvent_t", role="event")
OPERATION = Value("cublasOperation_t", choices=OPERATIONS)
FILL_MODE = Value("cublasFillMode_t", choices=FILL_MODES)
DIAGONAL = Value("cublasDiagType_t", choices=DIAGONALS)
SIDE_MODE = Value("cublasSideMode_t", choices=SIDE_MODES)
SIZE = Value("int", "int64_t", least="0")
INTEGER = Value("int", "int64_t")
STRIDE = Value("long long")
DATA_TYPE = Value("cudaDataType")
COMPUTE_TYPE = Value("cublasComputeType_t")
ALGORITHM = Value("cublasGemmAlgo_t")
SCALAR = Data(side="BY_MODE")
PACKED = "n * (n + 1) // 2"
"""The elements of a triangle that is stored without gaps."""


def scalar(type: str = "T", **more: Any) -> Data:
    """A number that lies on the side that the pointer mode names."""
    return Data(side="BY_MODE", type=type, **more)


def vector(length: str, inc: str, **more: Any) -> Data:
    return Data(cols=length, inc=inc, **more)


def triangle(order: str, ld: str, **more: Any) -> Data:
    """One half of a square matrix. Either half reaches the last element, on the diagonal."""
    return Data(order, order, ld=ld, partial=True, **more)
