"""Follows an expression in a binding's source to the objects that it stands for. It runs none."""

import ast
import builtins
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any, TypeVar, cast

from ..._signatures.description import UNKNOWN
from .exports import Exports
from .objects import attributes, is_function, is_library, is_of_type, unwrapped
from .scopes import Assignment, Scope

_LONGEST_CHAIN = 40
T = TypeVar("T")


class Names:
    """Whatever is in doubt is UNKNOWN."""

    def __init__(self, exports: Exports, scopes: Iterable[Scope]) -> None:
        self._exports = exports
        self._helpers = {
            (x.namespace["__file__"], _first_line(x.function), x.function.name): x
            for x in scopes
            if x.function
        }
        self._known: dict[tuple[Any, ast.expr], Any] = {}
        self._depth = 0

    def follow(
        self, step: Callable[[ast.expr, Scope], T], node: ast.expr | None, scope: Scope, doubt: T
    ) -> T:
        """Take a step once for each node. A circular or very long chain of steps gives `doubt`."""
        if node is None or self._depth > _LONGEST_CHAIN:
            return doubt
        if (key := (step, node)) not in self._known:
            self._known[key] = doubt
            self._depth += 1
            self._known[key] = step(node, scope)
            self._depth -= 1
        return cast(T, self._known[key])

    def object(self, node: ast.expr | None, scope: Scope) -> Any:
        """The module, class, library or function itself, if it can be only one."""
        first, *others = self.objects(node, scope)
        return UNKNOWN if others else first

    def objects(self, node: ast.expr | None, scope: Scope) -> list[Any]:
        """All that it may be."""
        return self.follow(self._objects, node, scope, [UNKNOWN])

    def origins(self, node: ast.expr | None, scope: Scope) -> list[Assignment]:
        """The expressions that may compute its value, past all that only hand it on."""
        return self.follow(self._origins, node, scope, [(None, scope)])

    def _objects(self, node: ast.expr, scope: Scope) -> list[Any]:
        found = list({id(x): x for x in self._find(node, scope)}.values())
        is_certain = len(found) == 1 and found[0] is not UNKNOWN
        if not is_certain and (held := self._on_instance(node, scope)) is not UNKNOWN:
            return [held]
        return found or [UNKNOWN]

    def _origins(self, node: ast.expr, scope: Scope) -> list[Assignment]:
        found = dict.fromkeys(x for step in self._steps(node, scope) for x in self.origins(*step))
        return list(found) or [(node, scope)]

    def helper(self, node: ast.Call, scope: Scope) -> Scope | None:
        """The body of the binding's own Python function or method that is called."""
        match node.func:
            case ast.Attribute(value=ast.Name(id="self"), attr=name) if name not in scope.members:
                called = attributes(scope.namespace.get(scope.class_name)).get(name)
            case _:
                called = self.object(node.func, scope)
        if type(called) is not FunctionType:
            return None
        code = called.__code__
        file = called.__globals__.get("__file__", code.co_filename)
        key = (file, code.co_firstlineno, code.co_name)
        return self._helpers.get(key)

    def _steps(self, node: ast.expr, scope: Scope) -> list[Assignment]:
        """The expressions whose value it hands on, if that is what it does."""
        match node:
            case ast.IfExp():
                return [(node.body, scope), (node.orelse, scope)]
            case ast.Subscript(value=table, slice=key):
                items = [_written_items(*x, key) for x in self.origins(table, scope)]
                return [x for some in items for x in some] if all(items) else []
            case ast.Call() if helper := self.helper(node, scope):
                return helper.returns
        return scope.assignments(node) or []

    def _find(self, node: ast.expr, scope: Scope) -> list[Any]:
        if steps := self._steps(node, scope):
            # None only holds a place: nothing can be called or looked up through it.
            return [x for step in steps if not is_none(step[0]) for x in self.objects(*step)]
        if scope.assignments(node) is not None:
            return []
        match node:
            case ast.Constant():
                return [node.value]
            case ast.Name(id=name):
                found = scope.namespace.get(name, vars(builtins).get(name, UNKNOWN))
                if is_of_type(found, int):
                    return [found] + [UNKNOWN] * (len(scope.top.variables.get(name, ())) > 1)
                # Top-level code may have run while the name stood for another function.
                if is_function(unwrapped(found)):
                    return [UNKNOWN if scope.rebinds(name) else unwrapped(found)]
                return [found]
            case (
                ast.Attribute(value=owner, attr=name)
                | ast.Call(func=ast.Name(id="getattr"), args=[owner, ast.Constant(value=str(name))])
            ):
                return [self._member(x, name) for x in self.objects(owner, scope)]
            case (
                ast.Subscript(value=table, slice=key)
                | ast.Call(func=ast.Attribute(value=table, attr="get"), args=[key])
            ):
                return _held_items(self.object(table, scope), key)
        return []

    def _member(self, owner: Any, name: str) -> Any:
        if is_library(unwrapped(owner)):
            return self._exports.find(owner, name)
        found = attributes(owner).get(name, UNKNOWN)
        found = found.__func__ if is_of_type(found, staticmethod) else found
        return unwrapped(found) if is_function(unwrapped(found)) else found

    def _on_instance(self, node: ast.expr, scope: Scope) -> Any:
        """`self.lib`, where the class, or the module's one object of it, holds a library."""
        kind = scope.namespace.get(scope.class_name)
        if not isinstance(node, ast.Attribute) or scope.assignments(node) is None or kind is None:
            return UNKNOWN
        objects = [x for x in scope.namespace.values() if type(x) is kind]
        held = (self._member(x, node.attr) for x in [*objects[: len(objects) == 1], kind])
        useful = (x for x in held if is_library(unwrapped(x)) or is_function(x) or type(x) is dict)
        return next(useful, UNKNOWN)


def is_none(node: ast.expr | None) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def _first_line(function: ast.FunctionDef) -> int:
    """As its code object has it."""
    return min([function.lineno, *(x.lineno for x in function.decorator_list)])


def _written_items(table: ast.expr | None, scope: Scope, key: ast.expr) -> list[Assignment]:
    """What the key may pick from a tuple or a dict that is written out in the source."""
    if isinstance(table, ast.Name) and not isinstance(key, ast.Constant):
        assigned = scope.top.variables.get(table.id, [])
        table, scope = assigned[0] if len(assigned) == 1 else (None, scope)
    match table:
        case ast.Tuple(elts=values) if not any(isinstance(x, ast.Starred) for x in values):
            keys: list[ast.expr | None] = [ast.Constant(x) for x in range(len(values))]
        case ast.Dict(keys=keys, values=values) if None not in keys:
            pass
        case _:
            return []
    return [
        (value, scope)
        for written, value in zip(keys, values, strict=True)
        if not isinstance(key, ast.Slice)
        if not (isinstance(key, ast.Constant) and isinstance(written, ast.Constant))
        or key.value == written.value
    ]


def _held_items(table: Any, key: ast.expr) -> list[Any]:
    """The functions that the key may pick from a living dict. A cache may get others later."""
    if type(table) is not dict:
        return []
    if isinstance(key, ast.Constant):
        found = unwrapped(table.get(key.value))
        return [found] if is_function(found) else []
    return [*filter(is_function, map(unwrapped, list(table.values()))), UNKNOWN]
