"""Works out the type of an argument in a binding's source, without running it."""

import ast
import ctypes
import re
from typing import Any

from ..._signatures.description import UNKNOWN
from .names import Names
from .objects import is_function, is_of_type
from .scopes import Scope

_INTERFACES = ("__cuda_array_interface__", "__array_interface__")
_ADDRESS_ATTRIBUTE = re.compile(r".*\.(ctypes\.data|data\.ptr|data_ptr\(\))")
_GIVE_INTEGERS = (len, id, ctypes.addressof)
_GIVE_POINTERS = (ctypes.cast, ctypes.create_string_buffer, ctypes.create_unicode_buffer)
_OTHER_POINTER = type("c_void_p", (ctypes.c_void_p,), {})
"""One whose `value` need not be an address."""


class SmallInteger:
    """The type of None, and of a literal that a C int holds."""


def is_data_type(value: Any) -> bool:
    bases = (ctypes._SimpleCData, ctypes.Structure, ctypes.Union, ctypes.Array, ctypes._Pointer)
    return is_of_type(value, type) and issubclass(value, bases)


class ArgumentTypes:
    """Whatever is in doubt is UNKNOWN."""

    def __init__(self, names: Names) -> None:
        self._names = names

    def type(self, node: ast.expr | None, scope: Scope) -> Any:
        """The type of an argument, as Call has it."""
        return self._names.follow(self._type, node, scope, UNKNOWN)

    def _type(self, node: ast.expr, scope: Scope) -> Any:
        match node:
            case ast.Call(args=[only]) if _is_null(only) and self._names.helper(node, scope):
                return UNKNOWN  # the helper may only convert what it is given
        if (origins := self._names.origins(node, scope)) != [(node, scope)]:
            # None or 0 often holds the place of a value that comes from elsewhere.
            kinds = {self.type(*x) for x in origins} - {SmallInteger}
            return kinds.pop() if len(kinds) == 1 else UNKNOWN
        match node:
            case ast.Constant(value=None):
                return SmallInteger
            case ast.Constant(value=bytes()):
                return ctypes.c_void_p
            case ast.Constant(value=int(number)):
                return SmallInteger if number < 1 << 31 else int
            case ast.Constant(value=float()):
                return float
            case ast.UnaryOp(op=ast.USub()):
                return self.type(node.operand, scope)
            case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult()):
                sides = {self.type(x, scope) for x in (node.left, node.right)}
                return int if int in sides and float not in sides else UNKNOWN
            case ast.Attribute(attr="value"):
                return _as_python(self.type(node.value, scope))
            case ast.Attribute() | ast.Call() if _ADDRESS_ATTRIBUTE.fullmatch(_tail(node)):
                return int
            case ast.Subscript(slice=ast.Constant(value=0)) if self._is_data(node.value, scope):
                return int
            case ast.Call():
                return self._result(node, scope)
        kind = type(self._names.object(node, scope))
        return kind if is_data_type(kind) else UNKNOWN

    def _is_data(self, node: ast.expr, scope: Scope) -> bool:
        """Whether it is the "data" of an array interface, which starts with the address."""
        return all(
            isinstance(entry, ast.Subscript)
            and getattr(entry.slice, "value", None) == "data"
            and all(
                getattr(x, "attr", None) in _INTERFACES
                for x, _ in self._names.origins(entry.value, home)
            )
            for entry, home in self._names.origins(node, scope)
        )

    def _converted(self, node: ast.expr, scope: Scope) -> Any:
        """`int(node)` is taken for an address, unless the number is seen to be small."""
        if self.type(node, scope) is SmallInteger:
            return SmallInteger
        values = self._names.objects(node, scope)
        is_small = all(is_of_type(x, int) and int.bit_length(x) < 32 for x in values)
        return UNKNOWN if is_small else int

    def _result(self, node: ast.Call, scope: Scope) -> Any:
        called = self._names.object(node.func, scope)
        if is_data_type(called) or called is float:
            return called
        if called is int:
            return self._converted(node.args[0], scope) if node.args else SmallInteger
        if any(called is x for x in _GIVE_INTEGERS):
            return int
        if called is ctypes.byref or called is ctypes.pointer:
            target: Any = self.type(node.args[0], scope) if len(node.args) == 1 else UNKNOWN
            # c_void_p also stands for any other pointer, so it says too little here.
            known = is_data_type(target) and target not in (ctypes.c_void_p, _OTHER_POINTER)
            return ctypes.POINTER(target) if known else ctypes.c_void_p
        if any(called is x for x in _GIVE_POINTERS) or _tail(node).endswith(".data_as()"):
            is_plain = any(self._names.object(x, scope) is ctypes.c_void_p for x in node.args[-1:])
            return ctypes.c_void_p if is_plain else _OTHER_POINTER
        if is_function(called) and getattr(called, "errcheck", True) is None:
            return _as_python(called.restype)
        return UNKNOWN


def _is_null(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and not node.value


def _tail(node: ast.expr) -> str:
    """The attributes with which an expression ends, such as ".ctypes.data"."""
    text = ""
    if isinstance(node, ast.Call):
        node, text = node.func, "()"
    while isinstance(node, ast.Attribute):
        text, node = f".{node.attr}{text}", node.value
    return text


def _as_python(kind: Any) -> Any:
    """What ctypes makes of a result, or of `.value`. A subclass stays as it is."""
    plain = is_data_type(kind) and kind.__base__ is ctypes._SimpleCData
    return int if plain and kind._type_ in "PiIlLqQ" else UNKNOWN
