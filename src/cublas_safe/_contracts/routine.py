"""Expands a family into the functions that a library exports."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from .elements import ELEMENTS
from .library import Library
from .model import Data, Family, Value
from .vocabulary import PRECISIONS, LastingEffect


@dataclass(frozen=True, eq=False)
class Routine:
    name: str
    family: Family
    library: Library
    types: dict[str, str]
    """What T, REAL and INDEX stand for."""
    wide: bool

    @property
    def returns(self) -> str:
        return self._spelt(self.family.returns or self.library.status)

    @property
    def legacy(self) -> bool:
        return self.family.legacy

    @property
    def query(self) -> str | None:
        """The name of the function that sizes its workspaces."""
        query = self.family.query
        return query.name.replace(self.family.name, self.name) if query else None

    @property
    def makes_handle(self) -> bool:
        """Its first argument receives a new stream, event, graph or module."""
        return bool(
            re.match(r"cu(da)?(\w+Create|GraphInstantiate|(Module|Library)Load)", self.name)
        )

    @property
    def changes_state(self) -> bool:
        effect = self.family.effect
        return self.makes_handle or bool(effect and effect.kind in get_args(LastingEffect))

    @property
    def stream_is_unknown(self) -> bool:
        """The legacy API keeps its stream to itself, and a plain peer copy takes turns with all."""
        return self.legacy or ("Peer" in self.name and "Async" not in self.name)

    @property
    def parameters(self) -> dict[str, str]:
        """The C type of each argument, as NVIDIA's header spells it."""
        return {
            name: self._pointer(x) if isinstance(x, Data) else self._value(x)
            for name, x in self.family.arguments.items()
        }

    def _spelt(self, ctype: str) -> str:
        words = ctype.split(" ")
        return " ".join(ELEMENTS[self.types[x]].ctype if x in self.types else x for x in words)

    def _value(self, value: Value) -> str:
        return self._spelt((self.wide and value.wide) or value.ctype)

    def _pointer(self, data: Data) -> str:
        if data.ctype:
            return self._spelt(data.ctype)
        element = ELEMENTS.get(self.types.get(data.type, data.type), ELEMENTS["BYTES"])
        const = "const " if data.access == "reads" else ""
        return f"{const}{element.ctype} *{'const *' if data.table else ''}"


def expand(family: Family, library: Library) -> Iterator[Routine]:
    for precision in family.precisions.split() or [""]:
        element, real = PRECISIONS[precision]
        name = family.name.replace("?", precision)
        for suffix in ("", *family.aliases, *["_64"] * family.wide):
            wide = suffix == "_64"
            types = {"T": element, "REAL": real, "INDEX": "R_64I" if wide else "R_32I"}
            yield Routine(name + suffix, family, library, types, wide)
    yield from (Routine(other, family, library, types, False) for other in family.other_names)
