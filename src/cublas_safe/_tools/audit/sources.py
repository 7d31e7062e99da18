"""Reads a binding's source for the lines that declare and call its functions. It runs none."""

import ast
import functools
import linecache
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import Any, NamedTuple

from ..._report.text import place
from ..._signatures.description import UNKNOWN
from ..._signatures.results import uses_in
from .discover import Bound
from .exports import Exports
from .expressions import ArgumentTypes, is_data_type
from .forwarding import calls_by_helper
from .names import Names, is_none
from .objects import is_function, is_of_type
from .scopes import UNREADABLE, Scope, parse, walk

_IN_CDEF = re.compile(r"(?<=[\w*])\s*\b(\w+)(?=\s*\([^;]*\)\s*;)")


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return place(self.file, self.line)


class Call(NamedTuple):
    place: Place
    arguments: tuple[Any, ...] | None
    """Their types: a ctypes type, int, float, SmallInteger or UNKNOWN. None after a `*`."""
    is_conditional: bool
    uses_result: bool
    examines_result: bool
    """It compares or tests the result, or gives it to a function, at once or from a variable."""
    nulls: frozenset[int] = frozenset()
    """The positions at which it may pass None."""
    targets: tuple[Any, ...] = ()
    """For an indirect call, all that it may reach."""


class Sources:
    """What the modules' source says. A function object is known by its id."""

    def __init__(self, namespaces: Iterable[Mapping[str, Any]]) -> None:
        self.exports = Exports()
        self._calls: dict[int, list[Call]] = defaultdict(list)
        self._indirect_calls: dict[int, list[Call]] = defaultdict(list)
        self.declarations: dict[tuple[int, str], Place] = {}
        """The last assignment to each function's argtypes and restype."""
        self.constructed: set[type] = set()
        """The ctypes types of which the source makes values."""
        self.declare_later: dict[str, Place] = {}
        """For each file, a line in a function that declares something that we cannot name."""
        self.set_later: set[str] = set()
        """Which of argtypes and restype such lines may set."""
        self._with_cdef: set[str] = set()
        self.gaps: list[str] = []
        self._mentions: dict[str, Place] = {}
        self._strings: dict[tuple[str, str], Place] = {}
        self._texts: list[tuple[Place, str]] = []
        files = {x.get("__file__"): x for x in namespaces}
        modules = []
        for file, namespace in files.items():
            if not (isinstance(file, str) and file.endswith(".py")):
                continue
            try:
                lines, tree = parse(file)
            except UNREADABLE as error:
                self.gaps.append(f"the calls in {file} were not read: {error}")
            else:
                modules.append((file, lines, tree, walk(tree, namespace)))
        self._names = Names(self.exports, {x for *_, nodes in modules for _, x, _ in nodes})
        self._types = ArgumentTypes(self._names)
        for module in modules:
            self._read(*module)

    def calls_of(self, bound: Bound) -> list[Call]:
        """A function that was made from a prototype may have defaults and output parameters."""
        return self._calls[id(bound.function)] if bound.is_named() else []

    def indirect_calls_of(self, bound: Bound) -> list[Call]:
        """Those through a helper, or a choice of functions. At most their count is known."""
        return self._indirect_calls[id(bound.function)] if bound.is_named() else []

    def all_calls_of(self, bound: Bound) -> list[Call]:
        return self.calls_of(bound) + self.indirect_calls_of(bound)

    def is_only_named(self, bound: Bound) -> bool:
        """As in `check(lib.name, x)`, where other code may declare it or wrap its arguments."""
        key = id(bound.function)
        is_declared = any((key, x) in self.declarations for x in ("argtypes", "restype"))
        return self.exports.is_untouched(bound.function) and not (is_declared or self._calls[key])

    def place_of(self, bound: Bound, is_result: bool = False) -> Place | None:
        """Its declaration, or else a call, or else where its name or its library's is written."""
        order = ("restype", "argtypes") if is_result else ("argtypes", "restype")
        places = [self.declarations.get((id(bound.function), x)) for x in order]
        places += [self._in_cdefs.get(bound.name)] if bound.is_cffi else []
        lines = bound.lookup.lines if bound.lookup else {}
        places += [self._in_table(bound.name, Place(*lines[x])) for x in order if x in lines]
        places += [x.place for x in self._calls[id(bound.function)]]
        places += [Place(*x) for x in lines.values()]
        words = (bound.name, bound.name.removesuffix("_v2"), bound.path.partition(".")[0])
        return next(filter(None, [*places, *map(self._mentions.get, words)]), None)

    def not_yet_run(self, namespace: Mapping[str, Any], held: Iterable[str]) -> Place | None:
        """A declaration in a module that has no library yet. `held` are its globals with any."""
        file = namespace.get("__file__", "")
        if file in self._with_cdef:  # a cdef adds nothing to another module's library
            held = [x for x in held if not is_of_type(namespace[x], ModuleType)]
        return None if any(held) else self.declare_later.get(file)

    def _in_table(self, name: str, declaration: Place) -> Place:
        """The line of a loop or a helper does not say which function it declares."""
        if name in linecache.getline(*declaration):
            return declaration
        return self._strings.get((declaration.file, name), declaration)

    @functools.cached_property
    def _in_cdefs(self) -> dict[str, Place]:
        places: dict[str, Place] = {}
        for (file, line), text in self._texts:
            counted = 0
            for found in _IN_CDEF.finditer(text):
                line, counted = line + text.count("\n", counted, found.end()), found.end()
                places.setdefault(found[1], Place(file, line))
        return places

    def _read(
        self, file: str, lines: list[str], tree: ast.AST, nodes: list[tuple[ast.AST, Scope, bool]]
    ) -> None:
        statements = {x.value for x, _, _ in nodes if isinstance(x, ast.Expr)}
        uses = uses_in(tree)
        for node, scope, is_conditional in nodes:
            here = Place(file, getattr(node, "lineno", 1))
            match node:
                case (
                    ast.Attribute(value=owner, attr="argtypes" | "restype" as name, ctx=ast.Store())
                    | ast.Call(
                        func=ast.Name(id="setattr"),
                        args=[owner, ast.Constant(value="argtypes" | "restype" as name), _],
                    )
                ):
                    self._declaration(self._names.object(owner, scope), name, scope, here)
                case ast.Call():
                    is_used, is_examined = node not in statements, uses.get(node) == "examined"
                    self._call(node, scope, Call(here, None, is_conditional, is_used, is_examined))
                case ast.Constant(value=str(text)) if ");" in text:
                    self._texts.append((here, "".join(lines[here.line - 1 : node.end_lineno])))
                case ast.Attribute(attr=word, ctx=ast.Load()):
                    self._names.objects(node, scope)  # finds a function that is only handed on
                    self._mentions.setdefault(word, here)
                case ast.Constant(value=str(word)):
                    self._strings.setdefault((file, word), here)
                    self._mentions.setdefault(word, here)
                case ast.Attribute(attr=word) | ast.Name(id=word):
                    self._mentions.setdefault(word, here)

    def _declaration(self, function: Any, name: str, scope: Scope, here: Place) -> None:
        if is_function(function):
            self.declarations[id(function), name] = here
        elif scope.parent:
            self.set_later.add(name)
            if name == "argtypes":
                self.declare_later.setdefault(here.file, here)

    def _call(self, node: ast.Call, scope: Scope, call: Call) -> None:
        called = self._names.object(node.func, scope)
        is_plain = not node.keywords and not any(isinstance(x, ast.Starred) for x in node.args)
        if is_function(called):
            if is_plain:
                origins = enumerate(self._names.origins(x, scope) for x in node.args)
                call = call._replace(
                    arguments=tuple(self._types.type(x, scope) for x in node.args),
                    nulls=frozenset(i for i, some in origins if any(is_none(x) for x, _ in some)),
                )
            self._calls[id(called)].append(call)
        elif is_data_type(called):
            self.constructed.add(called)
        elif isinstance(node.func, ast.Attribute) and node.func.attr == "cdef" and scope.parent:
            self.declare_later.setdefault(call.place.file, call.place)
            self._with_cdef.add(call.place.file)
        elif helper := self._names.helper(node, scope):
            for function, count in calls_by_helper(node, helper):
                self._indirect(function, scope, call, count if is_plain else None)
        else:
            self._indirect(node.func, scope, call, len(node.args) if is_plain else None)

    def _indirect(self, function: ast.expr, scope: Scope, call: Call, count: int | None) -> None:
        """The arguments' types may go with the choice of function, so they are left unknown."""
        targets = tuple(self._names.objects(function, scope))
        arguments = None if count is None else (UNKNOWN,) * count
        call = call._replace(arguments=arguments, targets=targets)
        for target in filter(is_function, targets):
            self._indirect_calls[id(target)].append(call)
