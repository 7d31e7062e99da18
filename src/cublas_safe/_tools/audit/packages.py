"""Finds the modules that make up a binding."""

import importlib
import pkgutil
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .objects import attributes, unwrapped

Namespace = Mapping[str, Any]

_NOT_IMPORTED = re.compile(r"__main__|setup|conftest|tests?|test_.*|.*_test|examples?|benchmarks?")


def with_submodules(namespace: Namespace, gaps: list[str]) -> Iterator[Namespace]:
    """Imports all of a package, apart from what is written to be run."""
    yield namespace
    for found in pkgutil.iter_modules(namespace.get("__path__", ())):
        name = f"{namespace['__name__']}.{found.name}"
        spec = found.module_finder.find_spec(name, None)
        # The library that a package binds often lies in it, and looks like a compiled module.
        if _NOT_IMPORTED.fullmatch(found.name) or (spec and str(spec.origin).endswith(".so")):
            continue
        try:
            module = importlib.import_module(name)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # such as sys.exit, or pytest.importorskip
            gaps.append(f"{name} cannot be imported, so it was not compared: {error!r}")
        else:
            if attributes(module).get("__name__") == name:  # it may have put another in its place
                yield from with_submodules(vars(module), gaps)
    for name in _plain_folders(namespace):
        if name in sys.modules:
            yield from with_submodules(attributes(sys.modules[name]), gaps)
        else:
            gaps.append(f"{name} has no __init__.py and nothing imports it, so it was not compared")


def _plain_folders(namespace: Namespace) -> list[str]:
    """Those with Python in them. They may be namespace packages, or hold scripts."""
    names = {
        x.name
        for folder in namespace.get("__path__", ())
        for x in Path(folder).glob("*")
        if x.name.isidentifier() and not _NOT_IMPORTED.fullmatch(x.name)
        if not any(x.glob("__init__.*")) and any(x.rglob("*.py"))
    }
    return [f"{namespace['__name__']}.{name}" for name in sorted(names)]


def relatives(namespace: Namespace) -> list[Namespace]:
    """The modules of its package that have been imported."""
    package = str(namespace.get("__name__")).partition(".")[0]
    modules = sorted(sys.modules.copy().items())
    return [attributes(x) for name, x in modules if name.partition(".")[0] == package]


def holders(library: Any) -> list[Namespace]:
    """The modules that have it among their globals."""
    namespaces = map(attributes, sys.modules.copy().values())
    return [x for x in namespaces if any(unwrapped(value) is library for value in x.values())]
