"""Calls and imports point one way: a layer uses only those before it, and no files form a circle.

A graph gives, for each file, the files that it uses. A file's name starts with its layer's.
"""

import ast
import graphlib
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor

import pytest
from natives import compiler_environment
from support import ROOT

C_LAYERS = ("core", "ptx", "report", "state", "passes", "libraries", "hook", "calls", "python")
# The packages of one row may use each other's files, as long as those form no circle.
ROWS = (
    ("_signatures", "_arrays", "_report", "_contracts", "_native"),
    ("_guard", "_calls"),
    ("_tools", "_pytest"),
)
C_RANKS = {layer: rank for rank, layer in enumerate(C_LAYERS)}
PACKAGES = {package: rank for rank, row in enumerate(ROWS) for package in row}
CSRC, SOURCE = ROOT / "csrc", ROOT / "src/cublas_safe"
GENERATED = ("hook/thunks.c", "core/tables.c")


def upward(graph, layers):
    rank = {name: layers[layer] for name in graph if (layer := name.split("/")[0]) in layers}
    return [(x, y) for x in rank for y in sorted(graph[x]) if rank.get(y, -1) > rank[x]]


def circle(graph):
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1][::-1]
    return []


def output_of(*command):
    environment = {**compiler_environment(), "CUBLAS_SAFE_SIMULATE": "0"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout


def symbols_of(source, folder):
    """The names that a C file defines, and those that it needs."""
    target = folder / f"{source.parent.name}-{source.stem}.o"
    includes = (f"-I{x}" for x in (CSRC, folder, sysconfig.get_path("include")))
    compiler = shlex.split(os.environ.get("CC", "cc"))
    output_of(*compiler, "-c", "-O0", "-D_GNU_SOURCE=1", *includes, source, "-o", target)
    listed = [line.split()[:2] for line in output_of("nm", "-gP", target).splitlines()]
    needed = {name for name, kind in listed if kind in "Uwv"}
    return {name for name, _ in listed} - needed, needed


@pytest.fixture(scope="module")
def symbols(tmp_path_factory):
    folder = tmp_path_factory.mktemp("objects")
    sources = {name: folder / os.path.basename(name) for name in GENERATED}
    headers = (folder / "constants.h", folder / "readers.h")
    output_of(sys.executable, "-B", CSRC / "generate/launch.py", *headers, *sources.values())
    sources |= {f"{x}/{path.name}": path for x in C_LAYERS for path in (CSRC / x).glob("*.c")}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        found = pool.map(lambda source: symbols_of(source, folder), sources.values())
        return dict(zip(sources, found, strict=True))


def c_graph(symbols):
    homes = {name: file for file, (defined, _) in symbols.items() for name in defined}
    return {
        file: {homes[x] for x in needed & homes.keys()} for file, (_, needed) in symbols.items()
    }


def python_graph(source):
    """Imports count wherever they stand: in a function, or under TYPE_CHECKING."""
    files = {}
    for path in source.rglob("*.py"):
        parts = path.relative_to(source).with_suffix("").parts
        files[".".join(("cublas_safe", *parts)).removesuffix(".__init__")] = path

    def imported(path):
        package = ".".join(("cublas_safe", *path.relative_to(source).parent.parts))
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                for name in (f"{base}.{alias.name}" for alias in node.names):
                    yield name if name in files else base

    names = {module: path.relative_to(source).as_posix() for module, path in files.items()}
    return {
        names[module]: {names[x] for x in imported(path) if x in files and x != module}
        for module, path in files.items()
    }


def test_every_folder_has_a_place():
    beside = ("simulator", "machine")
    assert {path.parent.name for path in SOURCE.glob("*/__init__.py")} == set(PACKAGES)
    assert {path.parent.name for path in CSRC.glob("*/*.c")} == {*C_LAYERS, *beside}


def test_the_c_calls_only_downwards_and_in_no_circle(symbols, tmp_path):
    """With the planted faults, so that no second xdist worker compiles everything again."""
    graph = c_graph(symbols)
    assert upward(graph, C_RANKS) == []
    assert circle(graph) == []

    def with_a_use(file, name):
        planted = tmp_path / "planted.c"
        planted.write_text(f"void {name}(void);\nvoid planted(void) {{ {name}(); }}\n")
        defined, needed = symbols[file]
        return c_graph({**symbols, file: (defined, needed | symbols_of(planted, tmp_path)[1])})

    assert upward(with_a_use("core/device.c", "cs_scope_enter"), C_RANKS) == [
        ("core/device.c", "state/scopes.c")
    ]
    graph = with_a_use("hook/dispatch.c", "cs_hooks_rescan")
    assert upward(graph, C_RANKS) == []
    assert {"hook/dispatch.c", "hook/patch.c", "hook/thunks.c"} <= set(circle(graph))


def test_python_imports_only_downwards_and_in_no_circle():
    graph = python_graph(SOURCE)
    assert upward(graph, PACKAGES) == []
    assert circle(graph) == []


@pytest.mark.parametrize(
    "template",
    [
        "from ..{package}.{module} import anything",
        "import cublas_safe.{package}.{module}",
        "def late():\n    from ..{package} import {module}",
        "if TYPE_CHECKING:\n    from cublas_safe.{package}.{module} import anything",
    ],
    ids=["relative", "absolute", "late", "typing"],
)
def test_a_planted_import_is_found(tmp_path, template):
    copy = shutil.copytree(SOURCE, tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__"))

    def with_an_import(file, package, module):
        with open(copy / file, "a") as text:
            print(template.format(package=package, module=module), file=text)
        return python_graph(copy)

    graph = with_an_import("_guard/scope.py", "_guard", "guard")
    assert upward(graph, PACKAGES) == []
    assert set(circle(graph)) == {"_guard/scope.py", "_guard/guard.py"}
    graph = with_an_import("_report/text.py", "_guard", "stacks")
    assert upward(graph, PACKAGES) == [("_report/text.py", "_guard/stacks.py")]
