"""A routine's contract, as text for a person."""

import textwrap
from collections import Counter

from ..._contracts.model import Data, Value
from ..._contracts.nccl import NCCL
from ..._contracts.routine import Routine
from ..._contracts.table import ROUTINES
from ..._report.text import listing

_SIDES = {
    "DEVICE": "device",
    "HOST": "host",
    "ANYWHERE": "host or device",
    "BY_MODE": "host or device, as the pointer mode says",
    "AS_CREATED": "host or device, as the generator was created",
}


def coverage() -> str:
    checked = [r for r in ROUTINES.values() if r.family.data and not r.family.unchecked]
    libraries = Counter(r.library.name for r in checked).most_common()
    parts = listing([f"{count} of {name}" for name, count in libraries])
    return f"{len(checked)} routines that take data pointers have a contract: {parts}."


def describe(routine: Routine) -> str:
    types, family = routine.parameters, routine.family
    lines = [f"{routine.returns} {routine.name}{' (legacy API: no handle)' * routine.legacy}"]
    declared = {name: f"{ctype}{' ' * (ctype[-1] != '*')}{name}" for name, ctype in types.items()}
    width = max(map(len, declared.values()), default=0)
    for name, x in family.arguments.items():
        words = _data(x, routine) if isinstance(x, Data) else _value(x)
        start = f"  {declared[name]:{width}}  "
        text = textwrap.fill(words, 100, initial_indent=start, subsequent_indent=" " * len(start))
        lines.append(text or start.rstrip())
    if family.in_part:
        lines.append(textwrap.fill(f"Only the side is checked of {family.in_part}.", 100))
    if family.unchecked:
        lines.append(f"{family.unchecked}. Its calls are counted as unchecked.")
    elif not family.data:
        lines.append("It takes no data pointer, so its calls are watched but not counted.")
    if routine.query:
        lines.append(f"Its size query is {routine.query}.")
    if routine.library is NCCL and family.data:
        lines.append("RANK and RANKS are the communicator's rank and its number of ranks.")
    elif family.idle:
        lines.append(f"No data is touched if {family.idle}.")
    return "\n".join(lines)


def _value(x: Value) -> str:
    if x.choices:
        return listing([repr(letter) for letter in x.letters] or list(x.choices), "or")
    return f"at least {x.least}" if x.least else "a live handle" if x.role == "handle" else ""


def _extent(x: Data, unit: str, routine: Routine) -> str:
    if x.by_reader:
        planned = "plan" in routine.parameters
        return "as the plan describes it" if planned else "as the other arguments describe it"
    if x.workspace:
        return f"the {x.workspace} {unit} that the size query asks for"
    if x.ld:
        shape = f"{x.rows} by {x.cols}" + (f" (swapped unless {x.op} is OP_N)" if x.op else "")
        shape += f", columns {x.ld} apart" + (f", the last of {x.last} rows" if x.last else "")
    elif x.inc:
        shape = f"{x.cols} elements, {x.inc} apart"
    else:
        sizes = [size for size in (x.rows, x.cols) if size != "1"]
        shape = f"{' by '.join(sizes)} {unit}" if sizes else "one element"
    if x.table:
        return f"a table of {x.batch} pointers, each to {shape}"
    return shape if x.batch == "1" else f"{x.batch} blocks {x.stride} apart, each {shape}"


def _data(x: Data, routine: Routine) -> str:
    untyped = routine.types.get(x.type, x.type) == "BYTES" and not x.itemsize
    notes = [
        _SIDES.get(x.side, "host or device, as kind says"),
        f"{x.access} {_extent(x, 'bytes' if untyped else 'elements', routine)}",
        x.type == "UNKNOWN_TYPE" and "their type is not known, so only the side is checked",
        x.unknown_if and f"not checked if {x.unknown_if}",
        x.when and f"only if {x.when}",
        x.read_only_if and f"only reads if {x.read_only_if}",
        x.in_place and f"in place if {x.in_place}",
        x.scaled_by and f"not read if {x.scaled_by} is 0",
        x.read_anyway and f"but always read if {x.read_anyway}",
        x.optional and "may be null",
        x.may_be and f"may be {listing(x.may_be, 'or')} itself",
    ]
    return "; ".join(note for note in notes if note)
