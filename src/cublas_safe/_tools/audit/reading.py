"""The prototypes in one preprocessed text."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from pycparser import c_ast, c_parser

from ..._signatures.description import Parameter, Prototype
from .c_types import Types, name_of
from .members import defined_alias, defined_tag, without_class_parts
from .plain_c import plain_c
from .split import declarations
from .structures import alike


class Parser:
    """Remembers its work, since the readings of one header have most declarations in common."""

    def __init__(self) -> None:
        self.parse = functools.cache(c_parser.CParser().parse)


class Reading:
    def __init__(self, header: str, text: str, doubts: Sequence[str], parser: Parser) -> None:
        self.declared: dict[str, list[tuple[str, Prototype | None]]] = defaultdict(list)
        """For each name, its declarations' linkage and prototype; None if it was unreadable."""
        types, functions = Types(), []
        parts = ((x, y.linkage) for y in declarations(text) for x in without_class_parts(y.tokens))
        for tokens, linkage in parts:
            if "template" in tokens or "static" in tokens[:3]:
                continue
            label = ""
            if "asm" in tokens:  # the function is exported under another name
                at = tokens.index("asm")
                tokens, label = tokens[:at], "".join(tokens[at + 2 : -1]).replace('"', "")
            try:
                nodes = parser.parse(plain_c(tokens, types)).ext
            except Exception:  # on broken C, pycparser raises more than ParseError
                types.learn_unreadable(defined_tag(tokens), defined_alias(tokens))
                for name in {word for word, after in pairwise(tokens) if after == "("}:
                    self.declared[name].append((linkage, None))
                continue
            for node in nodes:
                types.learn(node)
                function = isinstance(node, c_ast.Decl) and types.function(node.type)
                if function and linkage != "C++":
                    functions.append((label or node.name, linkage, function))
        for name, linkage, function in functions:
            prototype = _prototype(function, types, header)._replace(doubts=tuple(doubts))
            self.declared[name].append((linkage, prototype))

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

    listed = function.args.params if function.args else []
    parameters = [
        parameter(node.name or f"argument {number}", node.type)
        for number, node in enumerate(listed, 1)
        if hasattr(node, "type")
    ]
    return Prototype(
        tuple(x for x in parameters if x.type is not None),
        parameter("return", function.type),
        header,
        variadic=any(isinstance(node, c_ast.EllipsisParam) for node in listed),
        unspecified=not parameters,
    )


def same(a: Prototype, b: Prototype) -> bool:
    pairs = zip((a.result, *a.parameters), (b.result, *b.parameters), strict=False)
    return len(a.parameters) == len(b.parameters) and all(alike(x.type, y.type) for x, y in pairs)
