"""Finds the libraries and functions that modules hold, and Python expressions for them."""

import ctypes
import gc
import sys
import types
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import Any

from ..._contracts.abi import CTYPES_FUNCTION
from .lookups import Lookups
from .objects import attribute, attributes, is_library, is_of_type, unwrapped
from .packages import Namespace, package_of

_DEEPEST = 5
_HOLDER = "\0"
"""In a step, it stands for the expression of the object from which the step is taken."""


class Holdings:
    """Each object is visited once, however many of the modules hold it."""

    def __init__(self, modules: Sequence[Namespace]) -> None:
        self.found: list[tuple[Any, Namespace]] = []
        """Each library and function, with the module that holds it most directly."""
        self._globals: dict[tuple[int, int], list[str]] = defaultdict(list)
        self._holders: dict[int, list[tuple[int, str]]] = defaultdict(list)
        self._known: dict[tuple[int, int, int], str | None] = {}
        queue: deque[tuple[Any, Namespace]] = deque()
        for module in modules:
            for name, value in module.items():
                if not name.startswith("__"):
                    self._globals[id(unwrapped(value)), id(module)].append(name)
                    queue.append((unwrapped(value), module))
        # `from ctypes import *` brings some libraries along. Each Python function leads to the
        # globals of its module, and from there to all that the process has.
        outside = [*vars(ctypes).values(), sys.modules]
        outside += [x for y in sys.modules.copy().values() for x in gc.get_referents(y)]
        self._seen = {id(x): x for x in outside}
        while queue:
            value, module = queue.popleft()
            if id(value) in self._seen:
                continue
            self._seen[id(value)] = value
            if is_library(value) or is_of_type(value, CTYPES_FUNCTION):
                self.found.append((value, module))
                continue
            for step, child in _children(value, package_of(module)):
                if gc.is_tracked(child := unwrapped(child)):
                    queue.append((child, module))
                    if step:
                        self._holders[id(child)].append((id(value), step))
        self._leading = {id(x) for x, _ in self.found}
        waiting = list(self._leading)
        while waiting:
            waiting += (more := {x for x, _ in self._holders[waiting.pop()]} - self._leading)
            self._leading |= more

    def leading(self, module: Namespace) -> list[str]:
        """Its globals that start an expression for a library or a function."""
        return [name for name, x in module.items() if id(unwrapped(x)) in self._leading]

    def path(self, value: Any, module: Namespace) -> str | None:
        """The shortest expression for it in the module's names."""
        paths = (self._path(id(value), id(module), depth) for depth in range(_DEEPEST + 1))
        return next(filter(None, paths), None)

    def paths(self, value: Any, module: Namespace) -> list[str]:
        """One for each place that holds it."""
        held = ((self.path(self._seen[x], module), step) for x, step in self._holders[id(value)])
        names = self._globals.get((id(value), id(module)), [])
        return names + [step.replace(_HOLDER, path) for path, step in held if path]

    def _path(self, value: int, module: int, depth: int) -> str | None:
        if names := self._globals.get((value, module)):
            return names[0]
        if depth and (value, module, depth) not in self._known:
            held = ((self._path(x, module, depth - 1), step) for x, step in self._holders[value])
            paths = (step.replace(_HOLDER, path) for path, step in held if path)
            self._known[value, module, depth] = next(paths, None)
        return self._known.get((value, module, depth))


def _children(value: Any, package: str) -> Iterator[tuple[str | None, Any]]:
    """All that it refers to, each with the step that leads there if Python has a plain one."""
    if type(value) is list:
        yield from ((f"{_HOLDER}[{i}]", x) for i, x in enumerate(value) if gc.is_tracked(x))
    elif type(value) is dict:
        for key, item in list(value.items()):
            yield f"{_HOLDER}[{key!r}]" if type(key) in (str, int) else None, item
    elif not is_of_type(value, types.FrameType | Lookups):
        if is_module := is_of_type(value, types.ModuleType):
            home = attributes(value).get("__name__")
        else:
            home = vars(value if is_of_type(value, type) else type(value)).get("__module__")
        is_own = type(home) is str and home.partition(".")[0] == package
        if is_own or type(value) is types.SimpleNamespace:
            for name, item in attributes(value).items():
                if type(name) is str and not name.startswith("__"):
                    member = item.__func__ if is_of_type(item, staticmethod) else item
                    yield attribute(_HOLDER, name), member
        if not is_module:
            yield from ((None, x) for x in gc.get_referents(value))
