"""Tells from a binding's source whether it looks at what a call returns."""

import ast
import functools
import itertools
import linecache
import sys
import warnings
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any, Literal

from .._report.text import is_ours

Use = Literal["examined", "returned"]
"""A value is examined if it is compared, tested, looked up or given to a function."""
_SCOPES = (ast.Module, ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def uses_in(tree: ast.AST) -> dict[ast.AST, Use]:
    """For each expression and each parameter whose value is used, at once or through a variable."""
    uses: dict[ast.AST, Use] = {}
    for scope in (x for x in ast.walk(tree) if isinstance(x, _SCOPES)):
        nodes = list(_nodes_of(scope, 0))
        for node, _ in [(scope, 0), *nodes]:
            uses |= _uses_by(node, uses.get(node))
        # Backwards, so that each assignment finds what is done later with its variable.
        later: dict[str, tuple[Use, int]] = {}
        for node, indent in reversed(nodes):
            match node:
                case ast.Name(id=name) if node in uses:
                    if uses[node] == "examined" or name not in later:
                        later[name] = uses[node], indent
                case ast.arg(arg=name) if name in later:
                    uses[node] = later[name][0]
                case (
                    ast.Assign(targets=[ast.Name(id=name)], value=value)
                    | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
                ) if name in later:
                    uses[value], used_at = later[name]
                    if indent <= used_at:  # in a branch, it leaves room for an earlier value
                        del later[name]
    return uses


def _nodes_of(parent: ast.AST, indent: int) -> Iterator[tuple[ast.AST, int]]:
    """Those of one scope, in the source's order, each with the indentation of its statement."""
    for node in ast.iter_child_nodes(parent):
        own = node.col_offset if isinstance(node, ast.stmt) else indent
        if not isinstance(node, _SCOPES):
            yield node, own
            yield from _nodes_of(node, own)


def _uses_by(node: ast.AST, own: Use | None) -> dict[ast.AST, Use]:
    match node:
        case ast.Compare() | ast.UnaryOp() | ast.Match():
            return dict.fromkeys(ast.iter_child_nodes(node), "examined")
        case ast.Call():
            return dict.fromkeys([*node.args, *(x.value for x in node.keywords)], "examined")
        case ast.If() | ast.IfExp() | ast.While() | ast.Assert():
            return {node.test: "examined"}
        case ast.Subscript():
            return {node.slice: "examined"}
        case ast.BoolOp():
            return dict.fromkeys(node.values[:-1], "examined")
        case ast.NamedExpr() if own:
            return {node.value: own}
        case ast.Return(value=ast.expr() as value) | ast.Lambda(body=value):
            return {value: "returned"}
    return {}


def is_result_examined(errcheck: Any) -> bool:
    """For the foreign call that is under way. It goes to `errcheck`, and then to the callers."""
    use: Use | None = "returned"
    if errcheck is not None:
        code = errcheck.__code__ if type(errcheck) is FunctionType else None
        use = code and _uses_in_file(code.co_filename).get((code.co_firstlineno, code.co_name))
    frame: FrameType | None = sys._getframe()
    while frame and is_ours(frame.f_code.co_filename):
        frame = frame.f_back
    while frame and use == "returned" and not is_standard_library(frame):
        use, frame = _use_of_call(frame.f_code, frame.f_lasti), frame.f_back
    return use == "examined"


def is_standard_library(frame: FrameType) -> bool:
    """A thread pool or a finalizer passes on every result, whether or not the program wants it."""
    name = dict.get(frame.f_globals, "__name__")
    return type(name) is str and name.partition(".")[0] in sys.stdlib_module_names


@functools.lru_cache(maxsize=1024)
def _use_of_call(code: CodeType, offset: int) -> Use | None:
    _, line, _, column = next(itertools.islice(code.co_positions(), offset // 2, None))
    return _uses_in_file(code.co_filename).get((line, column))


@functools.lru_cache(maxsize=32)
def _uses_in_file(file: str) -> dict[tuple[object, object], Use]:
    """Those of the calls, by where they end, and of each function's first parameter."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse("".join(linecache.getlines(file)))
        uses = uses_in(tree)
    except (SyntaxError, RecursionError):
        return {}
    found: dict[tuple[object, object], Use] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and node in uses:
            found[node.end_lineno, node.end_col_offset] = uses[node]
        elif isinstance(node, ast.FunctionDef | ast.Lambda):
            first = node.args.args[0] if node.args.args else None
            if first in uses:
                found[node.lineno, getattr(node, "name", "<lambda>")] = uses[first]
    return found
