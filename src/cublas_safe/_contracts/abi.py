"""C and ctypes types as the calling convention sees them: all that a binding must match.

The build reads this too, so it imports nothing compiled.
"""

import ctypes
import functools
import numbers
import types
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from .._report.text import a_type

_FLOAT_CODES, _COMPLEX_CODES, _POINTER_CODES = "fdg", "FDG", "PzZO"
LARGEST_IN_REGISTERS = 16
BYREF = type(ctypes.byref(ctypes.c_int()))
CTYPES_DATA: Any = ctypes.c_int.__mro__[-2]
CTYPES_FUNCTION: Any = ctypes._CFuncPtr  # type: ignore[attr-defined]


class Slot(NamedTuple):
    kind: Literal["void", "integer", "float", "pointer", "struct", "unknown"]
    size: int = 0

    def __str__(self) -> str:
        if self.kind in ("integer", "float"):
            return f"{'an' if self.size == 1 else 'a'} {self.size * 8}-bit {self.kind}"
        return {"void": "void", "pointer": "a pointer"}.get(self.kind, "a structure by value")


POINTER = Slot("pointer", 8)
WORDS = ("integer", "pointer")
"""The kinds that travel in integer registers."""


def _as_structure(cls: Any, value: Any, wanted: str = "") -> Any:
    """Each binding has a class of its own for these, which ctypes would refuse."""
    value = innermost(value)
    if isinstance(value, CTYPES_DATA) and interchangeable(type(value), cls):
        return value
    raise TypeError(f"expected {wanted}a {cls.__name__}, not {a_type(value)}")


def _as_complex(cls: Any, value: Any) -> Any:
    if isinstance(number := innermost(value), numbers.Complex):
        return cls(number.real, number.imag)
    return _as_structure(cls, value, "a number or ")


class cuComplex(ctypes.Structure):
    _fields_ = (("x", ctypes.c_float), ("y", ctypes.c_float))
    from_param: Any = classmethod(_as_complex)


class cuDoubleComplex(ctypes.Structure):
    _fields_ = (("x", ctypes.c_double), ("y", ctypes.c_double))
    from_param: Any = classmethod(_as_complex)


class ncclUniqueId(ctypes.Structure):
    _fields_ = (("internal", ctypes.c_byte * 128),)
    from_param: Any = classmethod(_as_structure)


_TABLE_TYPES: dict[str, Any] = {
    "void": None,
    "char": ctypes.c_char,
    "signed char": ctypes.c_char,
    "unsigned char": ctypes.c_ubyte,
    "unsigned short": ctypes.c_ushort,
    "int": ctypes.c_int,
    "unsigned": ctypes.c_uint,
    "unsigned int": ctypes.c_uint,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
    "int64_t": ctypes.c_int64,
    "long long": ctypes.c_longlong,
    "unsigned long long": ctypes.c_ulonglong,
    "uint64_t": ctypes.c_uint64,
    "size_t": ctypes.c_size_t,
    "const char *": ctypes.c_char_p,
    "cuComplex": cuComplex,
    "cuDoubleComplex": cuDoubleComplex,
    "ncclUniqueId": ncclUniqueId,
}


@functools.cache
def _libraries_types() -> dict[str, Any]:
    from .table import LIBRARIES  # large, and needed only with a routine in hand

    enums = {name: ctypes.c_int for x in LIBRARIES for name in (x.status, *x.enums.split())}
    return enums | {name: ctypes.c_void_p for x in LIBRARIES for name in x.opaque.split()}


def _listed(spelling: str) -> Any:
    """Raises KeyError for a type that is neither C's nor in a library's description."""
    name = spelling.removeprefix("enum ")
    return _TABLE_TYPES[name] if name in _TABLE_TYPES else _libraries_types()[name]


def ctypes_type(spelling: str) -> Any:
    """For a C type of the contract table."""
    is_pointer = spelling.endswith("*") and spelling not in _TABLE_TYPES
    return ctypes.c_void_p if is_pointer else _listed(spelling)


def target_type(spelling: str) -> Any:
    """What a pointer type of the contract table points at; None for a structure, as for void."""
    try:
        return ctypes_type(spelling[:-1].replace("const", "").strip())
    except KeyError:
        return None


def slot_of(declared: Any) -> Slot:
    """For an entry of argtypes, or a restype."""
    if declared is None:
        return Slot("void")
    if not isinstance(declared, type):  # DevicePtr says so; other converters could do anything
        return POINTER if getattr(type(declared), "slot", None) is POINTER else Slot("unknown")
    if issubclass(declared, ctypes._SimpleCData):
        code = declared._type_  # type: ignore[attr-defined]
        if code in _POINTER_CODES:
            return POINTER
        if code in _COMPLEX_CODES:
            return Slot("struct", ctypes.sizeof(declared))
        return Slot("float" if code in _FLOAT_CODES else "integer", ctypes.sizeof(declared))
    if issubclass(declared, ctypes._Pointer | ctypes.Array | CTYPES_FUNCTION):
        return POINTER
    if issubclass(declared, ctypes.Structure | ctypes.Union):
        return Slot("struct", ctypes.sizeof(declared))
    return Slot("unknown")


def converts_itself(declared: Any) -> bool:
    """Whether an entry of argtypes has its own idea of what C gets for a value."""
    if not isinstance(declared, type) or declared is ctypes.py_object:
        return declared is not None
    return not isinstance(getattr(declared, "from_param", None), types.BuiltinFunctionType)


def is_cffi_library(library: object) -> bool:
    kind = type(library)
    # ffi.dlopen makes a class for each library, and adds the library's name to the class's.
    return type(kind) is type and (
        (kind.__name__ == "Lib" and kind.__module__ == "_cffi_backend")
        or (kind.__name__.startswith("FFILibrary") and kind.__module__ == "cffi.api")
    )


def innermost(value: Any) -> Any:
    """What ctypes passes for a value, which may stand for another through `_as_parameter_`."""
    stand_in = getattr(value, "_as_parameter_", value)
    return value if stand_in is value or isinstance(value, int) else innermost(stand_in)


def _agree(declared: Slot, real: Slot) -> bool:
    """Signedness does not count, and a 64-bit integer travels exactly as a pointer does."""
    if "unknown" in (declared.kind, real.kind):
        return True
    if {declared.kind, real.kind} == {"integer", "pointer"}:
        return declared.size == real.size
    return declared.kind == real.kind and (declared.size == real.size or not real.size)


def interchangeable(declared: Any, real: Any) -> bool:
    """Whether two ctypes types travel alike. A small structure travels as its members do."""
    mine, theirs = slot_of(declared), slot_of(real)
    kinds = {mine.kind, theirs.kind}
    if "struct" not in kinds or kinds & {"unknown", "void"}:
        return _agree(mine, theirs)
    if mine.size != theirs.size or mine.size > LARGEST_IN_REGISTERS:
        return mine.size == theirs.size
    return set(_integer_words(declared, 0)) == set(_integer_words(real, 0))


def _integer_words(kind: Any, offset: int) -> Iterator[int]:
    """The 8-byte words of a value that need an integer register; the others are floating."""
    if isinstance(kind, type) and issubclass(kind, ctypes.Array):
        element: Any = kind._type_
        for start in range(0, ctypes.sizeof(kind), ctypes.sizeof(element) or 1):
            yield from _integer_words(element, offset + start)
    elif slot_of(kind).kind == "struct":
        for base in kind.__mro__:
            for name, member, *_ in vars(base).get("_fields_", ()):
                yield from _integer_words(member, offset + getattr(base, name).offset)
    elif slot_of(kind).kind != "float":
        yield offset // 8


def target_of(pointer: Any) -> Any:
    """What a ctypes pointer type points at. None for any other type."""
    is_typed = isinstance(pointer, type) and issubclass(pointer, ctypes._Pointer)
    return getattr(pointer, "_type_", None) if is_typed else None


def is_too_narrow(target: Any, real: Any) -> bool:
    """Whether C would write past an integer of this type, as past a c_int for a handle."""
    held = slot_of(target)
    return held.kind == "integer" and 1 < held.size < slot_of(target_of(real)).size


def element_of(kind: Any) -> Any:
    """That of an array of any rank. Any other type is its own element."""
    while issubclass(kind, ctypes.Array):
        kind = kind._type_
    return kind
