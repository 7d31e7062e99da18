"""The prototypes in one preprocessed text."""

import functools
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from cxxheaderparser.errors import CxxParseError
from cxxheaderparser.options import ParserOptions
from cxxheaderparser.simple import parse_string

from ..._signatures.description import Parameter, Prototype
from .c_types import Types, name_of
from .macros import without_macros
from .split import declarations, unmarked
from .structures import alike

_NAMESPACE = re.compile(r"\bnamespace\s+([\w:]+)")
_DEFINED_TAG = re.compile(r"\b(?:struct|union|class|enum)(?: @)* (\w+)(?: @| final)* [{:]")
_DEFINED_ALIAS = re.compile(
    r"using (\w+) = .*|typedef [^{(]*\( \* (\w+) \) \(.*|typedef .* (\w+)(?: @| \[[^][]*\])*"
)


class Parser:
    """Remembers its work, since the readings of one header have most declarations in common."""

    def __init__(self) -> None:
        options = ParserOptions(convert_void_to_zero_params=False)
        self.parse = functools.cache(functools.partial(parse_string, options=options))


class Reading:
    def __init__(self, header: str, text: str, doubts: Sequence[str], parser: Parser) -> None:
        self.declared: dict[str, list[tuple[str, Prototype | None]]] = defaultdict(list)
        """For each name, its declarations' linkage and prototype; None if it was unreadable."""
        types = Types({x for found in _NAMESPACE.findall(text) for x in found.split("::")})
        functions = []
        for tokens, linkage in declarations(text):
            if {"template", "static"}.intersection(tokens[:3]):
                continue
            label = ""
            if tokens[-1:] == [")"] and "asm" in tokens:  # it is exported under another name
                at = tokens.index("asm")
                tokens, label = tokens[:at], "".join(tokens[at + 2 : -1]).replace('"', "")
            try:
                parsed = parser.parse(" ".join([*without_macros(tokens, types), ";"])).namespace
            except CxxParseError:
                self._note_unreadable(tokens, linkage, types)
                continue
            types.learn(parsed)
            found = [(x.name, x) for x in parsed.functions]
            found += [(x.name, y) for x in parsed.variables if (y := types.function(x.type))]
            if linkage != "C++":
                functions += [(label or name_of(name), linkage, x) for name, x in found]
        for name, linkage, function in functions:
            prototype = _prototype(function, types, header)._replace(doubts=tuple(doubts))
            # One that takes a template by value is for C++, and must not hide an overload for C.
            is_for_cpp = any("<" in x.spelling for x in prototype.unknown)
            self.declared[name].append((linkage, None if is_for_cpp else prototype))

    def _note_unreadable(self, tokens: list[str], linkage: str, types: Types) -> None:
        text = " ".join(tokens)
        tag, alias = _DEFINED_TAG.search(text), _DEFINED_ALIAS.fullmatch(text)
        types.learn_unreadable(tag[1] if tag else "", "".join(alias.groups("")) if alias else "")
        for name in {word for word, after in pairwise(tokens) if after == "("}:
            self.declared[unmarked(name)].append((linkage, None))

    def find(self, name: str) -> Prototype | str | None:
        """The prototype, or why it is not known. None if it is not declared."""
        if not (declared := self.declared.get(name)):
            return None
        # Beside an extern "C" declaration, the others are C++ overloads.
        exported = [found for linkage, found in declared if linkage == "C"]
        readable = [found for found in exported or [x for _, x in declared] if found]
        if not readable:
            return "its declaration could not be read"
        first, *rest = [found for found in readable if not found.unspecified] or readable
        return first if all(same(first, x) for x in rest) else "its declarations disagree"


def _prototype(function: Any, types: Types, header: str) -> Prototype:
    def parameter(name: str, node: Any) -> Parameter:
        return Parameter(name, types.parameter(node), name_of(node))

    parameters = [
        parameter(unmarked(x.name or f"argument {number}"), x.type)
        for number, x in enumerate(function.parameters, 1)
    ]
    return Prototype(
        tuple(x for x in parameters if x.type is not None),
        parameter("return", function.return_type),
        header,
        variadic=function.vararg,
        unspecified=not parameters,
    )


def same(a: Prototype, b: Prototype) -> bool:
    pairs = zip((a.result, *a.parameters), (b.result, *b.parameters), strict=False)
    return len(a.parameters) == len(b.parameters) and all(alike(x.type, y.type) for x, y in pairs)
