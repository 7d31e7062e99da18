"""Walks a module's syntax tree, and knows what is assigned to the variables of each function."""

import ast
import tokenize
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

Assignment = tuple[ast.expr | None, "Scope"]
"""A value and the scope in which it is computed. None is a value that the source does not show."""

UNREADABLE = (OSError, SyntaxError, ValueError, RecursionError)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


@dataclass(eq=False)
class Scope:
    namespace: Mapping[str, Any]
    """The globals of its module."""
    parent: "Scope | None" = None
    is_class: bool = False
    class_name: str = ""
    """That of the innermost class around it."""
    members: dict[str, list[Assignment]] = field(default_factory=lambda: defaultdict(list))
    """The assignments to `self.name` in all methods of that class."""
    variables: dict[str, list[Assignment]] = field(default_factory=lambda: defaultdict(list))
    global_names: set[str] = field(default_factory=set)
    function: ast.FunctionDef | None = None
    returns: list[Assignment] = field(default_factory=list)
    calls: list[ast.Call] = field(default_factory=list)

    @property
    def top(self) -> "Scope":
        return self.parent.top if self.parent else self

    def assignments(self, node: ast.expr | None) -> list[Assignment] | None:
        """For a local variable or `self.name`. None for a global, and for other expressions."""
        match node:
            case ast.Attribute(value=ast.Name(id="self" | "cls")):
                return self.members.get(node.attr, [])
            case ast.Name(id=name):
                scope = self
                while scope.parent and name not in scope.global_names:
                    if name in scope.variables and (scope is self or not scope.is_class):
                        return scope.variables[name]
                    scope = scope.parent
        return None

    def rebinds(self, name: str) -> bool:
        return not self.parent and len(self.variables.get(name, ())) > 1

    def _inner(self, node: ast.AST) -> "Scope":
        if isinstance(node, ast.ClassDef):
            return Scope(self.namespace, self, True, node.name)
        if isinstance(node, _FUNCTIONS):
            function = node if isinstance(node, ast.FunctionDef) else None
            return Scope(
                self.namespace, self, False, self.class_name, self.members, function=function
            )
        return self

    def _learn(self, node: ast.AST, value: ast.expr | None) -> None:
        match node:
            case ast.Global():
                self.global_names.update(node.names)
            case ast.Nonlocal():
                for name in node.names:
                    if self.parent and (outer := self.parent.assignments(ast.Name(name))):
                        outer.append((None, self))
                    self.variables[name].append((None, self))
            case ast.Name(id=name, ctx=ast.Store()):
                owner = self.top if name in self.global_names else self
                owner.variables[name].append((value, self))
            case ast.arg(arg=name):
                self.variables[name].append((None, self))
                if value and self.parent:
                    self.variables[name].append((value, self.parent))
            case ast.alias():
                self.variables[node.asname or node.name.partition(".")[0]].append((None, self))
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                self.variables[node.name].append((None, self))
            case ast.Attribute(value=ast.Name(id="self" | "cls"), ctx=ast.Store()):
                self.members[node.attr].append((value, self))
            case ast.Subscript(ctx=ast.Store()):  # the table is no longer as it was written
                if assigned := self.assignments(node.value):
                    assigned.append((None, self))
                elif isinstance(node.value, ast.Name):
                    self.top.variables[node.value.id].append((None, self))
            case ast.Return():
                self.returns.append((node.value or ast.Constant(None), self))
            case ast.Yield() | ast.YieldFrom():
                self.returns.append((None, self))
            case ast.Call():
                self.calls.append(node)


def _assigned(node: ast.AST) -> Iterator[tuple[ast.AST, ast.expr | None]]:
    """Each target of a statement with its value, and each parameter with its default."""
    match node:
        case ast.Assign():
            for target in node.targets:
                yield from _unpacked(target, node.value)
        case ast.AnnAssign():
            yield node.target, node.value
        case ast.For(iter=ast.Tuple(elts=items) | ast.List(elts=items)):
            yield from _unpacked(node.target, ast.Subscript(ast.Tuple(items), ast.Name("any")))
        case ast.arguments():
            positional = reversed(node.posonlyargs + node.args)
            yield from zip(positional, reversed(node.defaults), strict=False)
            yield from zip(node.kwonlyargs, node.kw_defaults, strict=True)


def _unpacked(target: ast.expr, value: ast.expr) -> Iterator[tuple[ast.expr, ast.expr]]:
    """`a, b = x` is read as `a = x[0]` and `b = x[1]`."""
    yield target, value
    if isinstance(target, ast.Tuple | ast.List):
        for index, item in enumerate(target.elts):
            if isinstance(item, ast.Starred):
                break
            yield from _unpacked(item, ast.Subscript(value, ast.Constant(index)))


def parse(file: str) -> tuple[list[str], ast.Module]:
    with tokenize.open(file) as stream, warnings.catch_warnings(action="ignore"):
        lines = stream.readlines()
        return lines, ast.parse("".join(lines))


def walk(tree: ast.Module, namespace: Mapping[str, Any]) -> list[tuple[ast.AST, Scope, bool]]:
    """Each node in the source's order, with its scope, and whether it lies under an `if`."""
    found = []
    values: dict[ast.AST, ast.expr | None] = {}
    stack: list[tuple[ast.AST, Scope, bool]] = [(tree, Scope(namespace), False)]
    while stack:
        found.append(stack.pop())
        node, scope, is_conditional = found[-1]
        values.update(_assigned(node))
        scope._learn(node, values.get(node))
        inner = scope._inner(node)
        for child in reversed(list(ast.iter_child_nodes(node))):
            is_branch = isinstance(node, ast.If | ast.IfExp) and child is not node.test
            stack.append((child, inner, is_conditional or is_branch))
    return found
