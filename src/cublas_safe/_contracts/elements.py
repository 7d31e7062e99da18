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


_COMPLEX = ("complex", "*::complex")
"""Thrust and libcu++ keep theirs in inline namespaces, whose names change with each release."""

POINTEES = {
    # float4 is left out, since any code may move its data in the widest vectors.
    **dict.fromkeys(("float", "float[123]"), "R_32F"),
    **dict.fromkeys(("double", "double[1234]", "double4_*a"), "R_64F"),
    **dict.fromkeys(("int", "unsigned int"), "R_32I"),
    **dict.fromkeys(("long", "long long", "unsigned long", "unsigned long long"), "R_64I"),
    **dict.fromkeys(("__half", "__half2", "c10::Half"), "R_16F"),
    **dict.fromkeys(("__nv_bfloat16", "__nv_bfloat162", "c10::BFloat16"), "R_16BF"),
    **{f"{name}<float>": "C_32F" for name in _COMPLEX},
    **{f"{name}<double>": "C_64F" for name in _COMPLEX},
}
"""What a pointer may point at, as patterns for the C++ demangler's spelling. A type that is not
here, such as a structure, says nothing of the array that it is given."""


def element_named(c_type: str) -> Element:
    found = (x for pattern, x in POINTEES.items() if fnmatchcase(c_type, pattern))
    return ELEMENTS[next(found, "BYTES")]
