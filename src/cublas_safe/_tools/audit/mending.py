"""Decides what the correction says of each function, so that its callers go on working."""

import ctypes
from types import NoneType
from typing import Any

from ..._contracts.abi import interchangeable, is_too_narrow, slot_of, target_of
from ..._report.text import printable
from ..._signatures.compare import is_converter
from ..._signatures.description import UNKNOWN, Prototype
from .calls import given
from .correction import Correction, c_declaration
from .discover import Bound
from .sources import Sources


class Mender:
    """Each method adds to the correction, and returns the hint."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self.corrections: dict[Any, Correction] = {}
        """By the file in whose names they are written."""

    def argtypes(self, bound: Bound, prototype: Prototype) -> str:
        if bound.is_cffi:
            return c_declaration(bound.name, prototype)
        if not (listed := self._listed(bound, prototype)):
            return "declare each argument; -I would let audit write them out"
        statement = f"{bound.path}.argtypes = {listed}"
        first = "# once its callers are changed to match: " * self._breaks(bound, prototype)
        self._add(bound, [first + statement])
        return statement

    def restype(self, bound: Bound, prototype: Prototype) -> str:
        if bound.is_cffi:
            return c_declaration(bound.name, prototype)
        old, result, remark = bound.declared.restype, prototype.result, ""
        if _python_value(old) is int and slot_of(result.type).kind == "pointer":
            if self._is_result_read(bound):
                result = result._replace(type=ctypes.c_size_t, spelling="size_t")
                remark = "  # an address; unlike c_void_p, this still gives 0 for NULL"
            else:
                remark = "  # NULL is then None, not 0"
        elif _python_value(old) is int and result.type is ctypes.c_char:
            result = result._replace(type=ctypes.c_byte, spelling="")
        statement = f"{bound.path}.restype = {self._correction(bound).real(result)}"
        first = "# once its callers expect another type of result: "
        self._add(bound, [first * self._changes_result(bound, result.type) + statement + remark])
        return statement

    def switch(self, bound: Bound, name: str, modern: Prototype) -> None:
        """Points each of a legacy function's names at the _v2 one."""
        if bound.is_cffi:
            return
        target = f"{bound.library or 'lib'}.{name}"
        statements = [f"{target}.argtypes = {self._listed(bound, modern)}"]
        if bound.function.errcheck:
            statements.append(f"{target}.errcheck = {bound.path}.errcheck")
        statements.append(" = ".join([*(bound.paths or [bound.path]), target]))
        self._add(bound, statements, rebinds=True)

    def _listed(self, bound: Bound, prototype: Prototype) -> str | None:
        """Where the source does not show a value's type, it may be any that the source makes."""
        calls = self._sources.all_calls_of(bound)
        seen = [given(x, prototype) for x in calls]
        passed = []
        for index in range(len(prototype.parameters)):
            kinds = {x[index][0] for x in seen} or {UNKNOWN}
            kinds |= {NoneType for x in calls if index in x.nulls}
            passed.append(kinds | self._sources.constructed if UNKNOWN in kinds else kinds)
        argtypes = bound.declared.argtypes
        return self._correction(bound).argtypes(bound.path, argtypes, prototype, passed)

    def _breaks(self, bound: Bound, prototype: Prototype) -> bool:
        """Whether the right argtypes would refuse a call, which may have worked by luck."""
        pairs = zip(bound.declared.argtypes or (), prototype.parameters, strict=False)
        narrow = {target_of(x) for x, real in pairs if is_too_narrow(target_of(x), real.type)}
        calls = self._sources.all_calls_of(bound)
        lists = [x.arguments for x in calls if x.arguments is not None]
        too_few = any(len(x) < len(prototype.parameters) for x in lists)
        int_for_pointer = bound.declared.argtypes is None and any(
            (slot_of(kind).kind, slot_of(real.type).kind) == ("integer", "pointer")
            and not interchangeable(kind, real.type)
            for call in calls
            for kind, real in given(call, prototype)
        )
        return too_few or int_for_pointer or bool(narrow & self._sources.constructed)

    def _changes_result(self, bound: Bound, new: Any) -> bool:
        """Whether code that reads the result would get another type of Python value."""
        old = bound.declared.restype
        if old is None or _python_value(old) is _python_value(new):
            return False
        if is_converter(old):
            return True  # it would no longer be called
        if new is not None and "float" in (slot_of(old).kind, slot_of(new).kind):
            return False  # it was read from the wrong register, so no caller has worked
        return self._is_result_read(bound)

    def _is_result_read(self, bound: Bound) -> bool:
        calls = self._sources.all_calls_of(bound)
        return bool(bound.function.errcheck) or any(x.uses_result for x in calls)

    def _correction(self, bound: Bound) -> Correction:
        file = bound.namespace.get("__file__")
        if file not in self.corrections:
            self.corrections[file] = Correction(set(bound.namespace))
        return self.corrections[file]

    def _add(self, bound: Bound, statements: list[str], rebinds: bool = False) -> None:
        if not bound.paths or (rebinds and not bound.library):
            place = self._sources.place_of(bound)
            where = f"where {bound.symbol} is declared{f', at {place}' if place else ''}"
            statements = [f"# {where}: {line}" for line in statements]
        self._correction(bound).add(map(printable, statements))


def _python_value(restype: Any) -> Any:
    """int or float if that is what a call returns, and else the restype itself."""
    if getattr(restype, "__base__", None) is not ctypes._SimpleCData or restype._type_ in "cu":
        return restype
    return {"integer": int, "float": float}.get(slot_of(restype).kind, restype)
