"""Tells which functions nothing in a package calls. It goes by names, so it needs no import."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from .discover import Bound
from .scopes import UNREADABLE, Scope, parse, walk

_NAME = re.compile(r"(?<=\[')[^']+|\w+")
"""A name or a key in an expression."""


class Uses:
    """A name is used if the source does more with it than declare it, or give it another name."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._used: set[object] = set()
        self._aliases: dict[object, set[object]] = defaultdict(set)
        try:
            for file in files:
                self._read(file)
        except UNREADABLE:
            self._used.clear()
        waiting = list(self._used)
        while waiting:
            waiting += (more := self._aliases[waiting.pop()] - self._used)
            self._used |= more

    def uncalled(self, functions: Sequence[Bound]) -> set[int]:
        """Their ids. If no function of a library is used, its callers must be somewhere else."""
        called = {id(x.home) for x in functions if x.symbol in self._used}
        return {
            id(x.function)
            for x in functions
            if id(x.home) in called and x.library and x.members
            if type(x.home).__module__ in ("ctypes", "cffi.api", "_cffi_backend")  # no subclass
            if self._used.isdisjoint(_NAME.findall(" ".join([x.name, x.library, *x.paths])))
        }

    def _read(self, file: Path) -> None:
        module = file.parent.name if file.stem == "__init__" else file.stem
        idle: set[ast.AST] = set()
        for node, scope, _ in walk(parse(str(file))[1], {}):
            match node:
                case ast.Assign(targets=[ast.Name() as target], value=value) if not scope.is_class:
                    idle.add(value)
                    self._link(_key(target, scope), _key(value, scope))
                    if not scope.parent and _key(value, scope):  # getattr(module, x) may find it
                        self._aliases[module].add(target.id)
                case ast.alias(name=name):
                    self._link(name.rpartition(".")[2], _key(ast.Name(node.asname or name), scope))
                case ast.Name(id="globals" | "eval"):
                    self._used.add(module)
                case ast.Attribute(value=owner, attr=name) if not name.startswith("__"):
                    idle.add(owner)
                case (
                    ast.Subscript(value=owner)
                    | ast.Call(func=ast.Name(id="getattr" | "hasattr"), args=[owner, *_])
                ):
                    idle.add(owner)
                case ast.Compare():
                    idle.add(node.left)
            if node not in idle and not isinstance(getattr(node, "ctx", None), ast.Store):
                self._used.add(_key(node, scope))

    def _link(self, one: object, other: object) -> None:
        if other:
            self._aliases[one].add(other)
            self._aliases[other].add(one)


def _key(node: ast.AST, scope: Scope) -> object:
    """The name by which it looks something up. If that is computed, its owner's stands for it."""
    match node:
        case ast.Name(id=name):
            assigned = scope.assignments(node)
            return (name, assigned[0][1]) if assigned else name  # a local has its scope
        case (
            ast.Attribute(attr=name)
            | ast.Subscript(slice=ast.Constant(value=str(name)))
            | ast.Call(func=ast.Name(id="getattr"), args=[_, ast.Constant(value=str(name)), *_])
        ):
            return name
        case ast.Subscript(value=owner) | ast.Call(func=ast.Name(id="getattr"), args=[owner, *_]):
            return _key(owner, scope)
    return None
