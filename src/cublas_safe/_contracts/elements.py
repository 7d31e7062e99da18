"""The one table of element types: CUDA's numbers, the arrays' names, and the names in C++."""

from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

ElementKind = Literal[
    "records", "bool", "signed", "unsigned", "float", "bfloat", "complex", "address"
]
"""With its size, this is all that the checks know of an element. Bytes count as records."""


class Element(NamedTuple):
    code: int
    """Its cudaDataType."""
    ctype: str
    itemsize: int
    dtype: str
    kind: ElementKind


ELEMENTS = {
    "R_32F": Element(0, "float", 4, "float32", "float"),
    "R_64F": Element(1, "double", 8, "float64", "float"),
    "R_16F": Element(2, "__half", 2, "float16", "float"),
    "R_8I": Element(3, "int8_t", 1, "int8", "signed"),
    "C_32F": Element(4, "cuComplex", 8, "complex64", "complex"),
    "C_64F": Element(5, "cuDoubleComplex", 16, "complex128", "complex"),
    "C_16F": Element(6, "void", 4, "complex32", "complex"),
    "C_8I": Element(7, "void", 2, "complex int8", "records"),
    "R_8U": Element(8, "unsigned char", 1, "uint8", "unsigned"),
    "R_32I": Element(10, "int", 4, "int32", "signed"),
    "R_16BF": Element(14, "__nv_bfloat16", 2, "bfloat16", "bfloat"),
    "C_16BF": Element(15, "void", 4, "complex bfloat16", "records"),
    "R_64I": Element(24, "int64_t", 8, "int64", "signed"),
    "R_8F_E4M3": Element(28, "void", 1, "float8_e4m3fn", "float"),
    "R_8F_E5M2": Element(29, "void", 1, "float8_e5m2", "float"),
    "BYTES": Element(-1, "void", 1, "bytes", "records"),
    "POINTER": Element(-2, "void *", 8, "pointers", "address"),
}
ELEMENT_OF_CODE = {element.code: element for element in ELEMENTS.values()}
ELEMENT_OF_DTYPE = {element.dtype: element for element in ELEMENTS.values()}


class Pointee(NamedTuple):
    element: str
    alignment: int


def _vectors(lane: str, element: str, size: int) -> dict[str, Pointee]:
    """A vector of three is aligned as its lanes are, and no vector to more than 16 bytes."""
    alignments = {1: size, 2: 2 * size, 3: size, 4: min(4 * size, 16)}
    return {f"{lane}{count}": Pointee(element, x) for count, x in alignments.items()}


_COMPLEX = ("complex", "*::complex")
"""Thrust and libcu++ keep theirs in inline namespaces, whose names change with each release."""

POINTEES: dict[str, Pointee] = {
    "float": Pointee("R_32F", 4),
    "double": Pointee("R_64F", 8),
    **dict.fromkeys(("int", "unsigned int"), Pointee("R_32I", 4)),
    **dict.fromkeys(
        ("long", "long long", "unsigned long", "unsigned long long"), Pointee("R_64I", 8)
    ),
    **dict.fromkeys(("short", "unsigned short"), Pointee("BYTES", 2)),
    **dict.fromkeys(("__half", "c10::Half"), Pointee("R_16F", 2)),
    **dict.fromkeys(("__nv_bfloat16", "c10::BFloat16"), Pointee("R_16BF", 2)),
    "__half2": Pointee("R_16F", 4),
    "__nv_bfloat162": Pointee("R_16BF", 4),
    **{f"{name}<float>": Pointee("C_32F", 4) for name in _COMPLEX},
    **{f"{name}<double>": Pointee("C_64F", 8) for name in _COMPLEX},
    **_vectors("float", "R_32F", 4),
    **_vectors("double", "R_64F", 8),
    "double4_*a": Pointee("R_64F", 16),
    # Any code may move its data in the widest vectors, whatever they hold.
    "float4": Pointee("BYTES", 16),
    **_vectors("int", "BYTES", 4),
    **_vectors("uint", "BYTES", 4),
    **_vectors("longlong", "BYTES", 8),
    **_vectors("ulonglong", "BYTES", 8),
    **_vectors("short", "BYTES", 2),
    **_vectors("ushort", "BYTES", 2),
    **_vectors("char", "BYTES", 1),
    **_vectors("uchar", "BYTES", 1),
}
"""What a pointer may point at, as the C++ demangler spells it. A star stands for any text. A type
that is not here, such as a structure, says nothing of the array that it is given."""


def element_named(c_type: str) -> Element:
    found = (x.element for pattern, x in POINTEES.items() if fnmatchcase(c_type, pattern))
    return ELEMENTS[next(found, "BYTES")]
