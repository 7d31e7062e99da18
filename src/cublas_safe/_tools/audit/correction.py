"""Writes the Python that mends a binding."""

import ctypes
import keyword
from collections.abc import Iterable, Sequence
from itertools import takewhile
from types import NoneType
from typing import Any

from ..._contracts.abi import interchangeable, is_too_narrow, slot_of, target_of
from ..._signatures.compare import View, compare_count, fits
from ..._signatures.description import UNKNOWN, Parameter, Prototype

_RESERVED = ("ctypes", "cublas_safe", "lib")
_LENIENT = '''def {name}(kind):
    """The same C type, which also takes the other ctypes values that the callers pass."""

    def from_param(cls, value):
        try:
            return kind.from_param(value)
        except TypeError:
            while hasattr(value, "_as_parameter_"):
                value = value._as_parameter_
            if not issubclass(kind, ctypes._SimpleCData):
                return value
            if isinstance(value, ctypes._SimpleCData) and value._type_ not in "zZ":
                return from_param(cls, value.value)
            # The rest is passed as it would be with no argtypes.
            return ord(value) if isinstance(value, bytes) and len(value) == 1 else value

    return type(kind.__name__, (kind,), {{"from_param": classmethod(from_param)}})'''


class Correction:
    """Statements, with the imports and the structures that they need."""

    def __init__(self, taken: set[str]) -> None:
        self._statements: dict[str, None] = {}
        self._lenient = ""
        self._imports = {"ctypes"}
        self._classes: dict[type, str] = {}
        self._definitions: list[str] = []
        self._taken = {*taken, *_RESERVED}

    def __str__(self) -> str:
        if not self._statements:
            return ""
        imports = "\n".join(f"import {name}" for name in sorted(self._imports))
        return "\n\n".join([imports, *self._definitions, "\n".join(self._statements)]) + "\n"

    def add(self, statements: Iterable[str]) -> None:
        self._statements |= dict.fromkeys(statements)

    def argtypes(
        self, path: str, declared: Any, prototype: Prototype, passed: Sequence[set[Any]]
    ) -> str | None:
        """What is right in `declared` stays, so that the callers need no change. `passed` has the
        types that each parameter may be given."""
        parameters = prototype.parameters
        if declared is None or compare_count(prototype, len(declared), View.ARGTYPES):
            pairs = zip(declared or (), parameters, strict=False)
            declared = [mine for mine, _ in takewhile(lambda x: fits(*x), pairs)]
        if any(x.type is UNKNOWN for x in parameters[len(declared) :]):
            return None
        entries = []
        for index in range(max(len(declared), len(parameters))):
            mine = declared[index] if index < len(declared) else None
            real = parameters[index] if index < len(parameters) else None
            if real is None or (mine and fits(mine, real)):
                entry = (real and _alias(mine, real.spelling)) or self._kept(mine)
                entries.append(entry or f"{path}.argtypes[{index}]")
            else:
                typed = is_too_narrow(target_of(mine), real.type) and self._kept(real.type)
                entries.append(typed or self._new(real, mine, passed[index]))
        return f"[{', '.join(entries)}]"

    def _new(self, real: Parameter, old: Any, passed: set[Any]) -> str:
        """c_int and c_void_p take the most, and are what ctypes passes with no argtypes."""
        slot = slot_of(real.type)
        if slot.kind == "pointer":
            real = real._replace(type=ctypes.c_void_p)
        elif slot == ("integer", 4):
            real = real._replace(type=ctypes.c_int)
        takes_more = slot.kind == "struct" or old is ctypes.c_char  # any class; bytes
        if not takes_more and not any(_refused(x, old, real.type) for x in passed):
            return self.real(real)
        if not self._lenient:
            self._lenient = self._free_name("lenient")
            self._definitions.append(_LENIENT.format(name=self._lenient))
        return f"{self._lenient}({self.real(real)})"

    def real(self, parameter: Parameter) -> str:
        return _alias(parameter.type, parameter.spelling) or self._spelt(parameter.type)

    def _spelt(self, kind: Any) -> str:
        """A pointer is c_void_p, which takes an address, a byref() and a typed pointer alike."""
        if kind is None:
            return "None"
        if issubclass(kind, ctypes.Array):
            return f"{self._spelt(kind._type_)} * {kind._length_}"
        if slot_of(kind).kind == "struct":
            return self._classes.get(kind) or self._define(kind)
        if issubclass(kind, ctypes._Pointer):
            return "ctypes.c_void_p"
        return f"ctypes.{kind.__name__}"

    def _kept(self, kind: Any) -> str | None:
        if hasattr(kind, "without_count") and "[" not in repr(kind):  # DevicePtr or HostPtr
            self._imports.add("cublas_safe")
            return f"cublas_safe.{kind!r}"
        if isinstance(kind, type) and issubclass(kind, ctypes._Pointer):
            target = self._kept(getattr(kind, "_type_", None))
            return target and f"ctypes.POINTER({target})"
        own = isinstance(kind, type) and getattr(ctypes, kind.__name__, None) is kind
        return f"ctypes.{kind.__name__}" if own else None

    def _free_name(self, name: str) -> str:
        name = name if name.isidentifier() else "Anonymous"
        while name in self._taken or keyword.iskeyword(name):
            name += "_"
        self._taken.add(name)
        return name

    def _define(self, kind: Any) -> str:
        name = self._classes[kind] = self._free_name(kind.__name__)
        fields = ", ".join(f"({member!r}, {self._spelt(x)})" for member, x in kind._fields_)
        base = kind.__base__.__name__
        self._definitions.append(f"class {name}(ctypes.{base}):\n    _fields_ = [{fields}]")
        return name


def _refused(given: Any, old: Any, new: Any) -> bool:
    """Whether a value of this type reaches C today, and the new entry of argtypes refuses it."""
    mine, theirs = slot_of(given).kind, slot_of(new).kind
    if given is NoneType:
        return theirs == "integer" and (old is None or slot_of(old).kind == "pointer")
    if mine == "unknown" or issubclass(given, new) or mine == theirs == "pointer":
        return False
    if isinstance(old, type):
        return issubclass(given, old)
    return mine == theirs or interchangeable(given, new)


def c_declaration(name: str, prototype: Prototype) -> str:
    """The hint for a cffi binding, whose cdef cannot be amended afterwards."""
    listed = [f"{_in_c(x)} {x.name.replace(' ', '')}" for x in prototype.parameters]
    parameters = ", ".join(listed + ["..."] * prototype.variadic) or "void"
    text = f"{_in_c(prototype.result)} {name}({parameters});".replace("* ", "*")
    return f"in the cdef, declare it as {text}"


def _in_c(parameter: Parameter) -> str:
    slot = slot_of(parameter.type)
    if slot.kind == "integer":
        return "int" if slot.size == 4 else f"int{8 * slot.size}_t"
    if slot.kind == "float":
        return {4: "float", 8: "double"}.get(slot.size, "long double")
    return {"pointer": "void *", "void": "void"}.get(slot.kind, parameter.spelling)


def _alias(kind: Any, spelling: str) -> str | None:
    """c_size_t and c_int64 are other names for c_ulong and c_long; use the one that C uses."""
    stem = spelling.replace(" ", "")
    names = (f"c_{stem}", f"c_{stem.removesuffix('_t')}")
    return next((f"ctypes.{name}" for name in names if getattr(ctypes, name, 0) is kind), None)
