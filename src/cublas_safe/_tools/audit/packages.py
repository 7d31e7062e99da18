"""Finds the modules that make up a binding."""

import pkgutil
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ..._contracts.callers import is_users_module
from .objects import attributes, unwrapped

Namespace = Mapping[str, Any]
Importer = Callable[[str], Any]

_NOT_IMPORTED = re.compile(r"__main__|setup|conftest|tests?|test_.*|.*_test|examples?|benchmarks?")
_NVIDIAS = ("cuda.pathfinder.", "cuda.bindings.", "cuda.core.")


def is_users(module: str) -> bool:
    is_standard = module.partition(".")[0] in sys.stdlib_module_names
    return is_users_module(module) and not is_standard and not f"{module}.".startswith(_NVIDIAS)


def package_of(namespace: Namespace) -> str:
    return str(namespace.get("__name__")).partition(".")[0]


def source_files(namespace: Namespace) -> list[Path]:
    """All of the Python in its package, also what is not imported."""
    top = attributes(sys.modules.get(package_of(namespace)))
    files = [x for folder in top.get("__path__", ()) for x in Path(folder).rglob("*.py")]
    return files or [Path(str(namespace.get("__file__")))]


def with_submodules(namespace: Namespace, gaps: list[str], load: Importer) -> Iterator[Namespace]:
    """Imports all of a package, apart from what is written to be run."""
    yield namespace
    for found in pkgutil.iter_modules(namespace.get("__path__", ())):
        name = f"{namespace['__name__']}.{found.name}"
        spec = found.module_finder.find_spec(name, None)
        # The library that a package binds often lies in it, and looks like a compiled module.
        if _NOT_IMPORTED.fullmatch(found.name) or (spec and str(spec.origin).endswith(".so")):
            continue
        try:
            module = load(name)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # such as sys.exit, or pytest.importorskip
            gaps.append(f"{name} cannot be imported, so it was not compared: {error!r}")
        else:
            if attributes(module).get("__name__") == name:  # it may have put another in its place
                yield from with_submodules(vars(module), gaps, load)
    for name in _plain_folders(namespace):
        if name in sys.modules:
            yield from with_submodules(attributes(sys.modules[name]), gaps, load)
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
    package, modules = package_of(namespace), sorted(sys.modules.copy().items())
    return [attributes(x) for name, x in modules if name.partition(".")[0] == package]


def holders(library: Any) -> list[Namespace]:
    """The modules that have it among their globals."""
    namespaces = map(attributes, sys.modules.copy().values())
    return [x for x in namespaces if any(unwrapped(value) is library for value in x.values())]
