"""Sees through a helper such as `def check(f, *args): ... f(*args)`."""

import ast
from collections.abc import Iterator

from .scopes import Scope


def calls_by_helper(call: ast.Call, helper: Scope) -> Iterator[tuple[ast.expr, int | None]]:
    """Each argument that the helper calls, with the count that it passes if that is certain."""
    assert helper.function
    signature = helper.function.args
    parameters = [x.arg for x in signature.posonlyargs + signature.args]
    match call.func:
        case ast.Attribute(value=ast.Name(id="self")) if helper.parent and helper.parent.is_class:
            parameters = parameters[1:]
    for name, argument in zip(parameters, call.args, strict=False):
        match [x for x in helper.calls if isinstance(x.func, ast.Name) and x.func.id == name]:
            case [ast.Call(args=[ast.Starred(value=ast.Name(id=rest))], keywords=[])] if (
                signature.vararg
                and signature.vararg.arg == rest
                and len(helper.variables[name]) == len(helper.variables[rest]) == 1
            ):
                yield argument, max(len(call.args) - len(parameters), 0)
            case [_, *_]:
                yield argument, None
