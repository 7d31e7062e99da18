"""Follows an expression in a binding's source to the objects that it stands for. It runs none."""

import ast
import builtins
from collections.abc import Iterable
from types import FunctionType
from typing import Any

from ..._signatures.description import UNKNOWN
from .exports import Exports
from .objects import attributes, is_function, is_library, is_of_type, unwrapped
from .scopes import Assignment, Scope

LONGEST_CHAIN = 20


class Names:
    """Whatever is in doubt is UNKNOWN."""

    def __init__(self, exports: Exports, scopes: Iterable[Scope]) -> None:
        self._exports = exports
        self._helpers = {
            (x.namespace["__file__"], _first_line(x.function), x.function.name): x
            for x in scopes
            if x.function
        }
        self._objects: dict[ast.expr, list[Any]] = {}
        self._origins: dict[ast.expr, list[Assignment]] = {}

    def object(self, node: ast.expr | None, scope: Scope, depth: int = 0) -> Any:
        """The module, class, library or function itself, if it can be only one."""
        first, *others = self.objects(node, scope, depth)
        return UNKNOWN if others else first

    def objects(self, node: ast.expr | None, scope: Scope, depth: int = 0) -> list[Any]:
        """All that it may be."""
        if node is None or depth > LONGEST_CHAIN:
            return [UNKNOWN]
        if node not in self._objects:
            self._objects[node] = [UNKNOWN]  # for a variable that is computed from itself
            found = {id(x): x for x in self._find(node, scope, depth + 1)}
            if len(found) != 1 or id(UNKNOWN) in found:
                held = self._on_instance(node, scope)
                found = found if found and held is UNKNOWN else {id(held): held}
            self._objects[node] = list(found.values())
        return self._objects[node]

    def origins(self, node: ast.expr | None, scope: Scope, depth: int = 0) -> list[Assignment]:
        """The expressions that may compute its value, past all that only hand it on."""
        if node is None or depth > LONGEST_CHAIN:
            return [(None, scope)]
        if node not in self._origins:
            self._origins[node] = [(None, scope)]
            steps = self._steps(node, scope, depth + 1)
            found = dict.fromkeys(x for step in steps for x in self.origins(*step, depth + 1))
            self._origins[node] = list(found) or [(node, scope)]
        return self._origins[node]

    def helper(self, node: ast.Call, scope: Scope, depth: int = 0) -> Scope | None:
        """The body of the binding's own Python function or method that is called."""
        match node.func:
            case ast.Attribute(value=ast.Name(id="self"), attr=name) if name not in scope.members:
                called = attributes(scope.namespace.get(scope.class_name)).get(name)
            case _:
                called = self.object(node.func, scope, depth)
        if type(called) is not FunctionType:
            return None
        code = called.__code__
        key = (called.__globals__.get("__file__"), code.co_firstlineno, code.co_name)
        return self._helpers.get(key)

    def _steps(self, node: ast.expr, scope: Scope, depth: int) -> list[Assignment]:
        """The expressions whose value it hands on, if that is what it does."""
        match node:
            case ast.IfExp():
                return [(node.body, scope), (node.orelse, scope)]
            case ast.Subscript(value=table, slice=key):
                tables = self.origins(table, scope, depth)
                items = [_written_items(*x, key) for x in tables]
                return [x for some in items for x in some] if all(items) else []
            case ast.Call() if helper := self.helper(node, scope, depth):
                return helper.returns
        return scope.assignments(node) or []

    def _find(self, node: ast.expr, scope: Scope, depth: int) -> list[Any]:
        if steps := self._steps(node, scope, depth):
            # None only holds a place: nothing can be called or looked up through it.
            return [x for step in steps if not is_none(step[0]) for x in self.objects(*step, depth)]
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
                return [self._member(x, name) for x in self.objects(owner, scope, depth)]
            case (
                ast.Subscript(value=table, slice=key)
                | ast.Call(func=ast.Attribute(value=table, attr="get"), args=[key])
            ):
                return _held_items(self.object(table, scope, depth), key)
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
