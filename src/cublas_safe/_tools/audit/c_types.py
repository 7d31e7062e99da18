"""Turns pycparser's types into ctypes types, following a header's typedefs."""

import ctypes
import re
from collections import defaultdict
from typing import Any

from pycparser import c_ast

from ..._contracts import abi
from ..._report.errors import UsageError
from ..._signatures.description import UNKNOWN, UnknownStructure, pointer_to, structure
from .plain_c import TYPE_PREFIX
from .split import SCOPE, TEXT, UNREADABLE
from .structures import alike

DEEPEST_TYPE = 60

_BY_KEYWORDS = {
    "void": None,
    "_Bool": ctypes.c_bool,
    "char": ctypes.c_char,
    "char signed": ctypes.c_byte,
    "char unsigned": ctypes.c_ubyte,
    "short": ctypes.c_short,
    "short unsigned": ctypes.c_ushort,
    "": ctypes.c_int,
    "unsigned": ctypes.c_uint,
    "long": ctypes.c_long,
    "long unsigned": ctypes.c_ulong,
    "long long": ctypes.c_longlong,
    "long long unsigned": ctypes.c_ulonglong,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
    "double long": ctypes.c_longdouble,
    "_Complex float": abi.cuComplex,
    "_Complex double": abi.cuDoubleComplex,
}
_BY_NAME = {
    **{f"{u}int{n}_t": getattr(ctypes, f"c_{u}int{n}") for u in ("", "u") for n in (8, 16, 32, 64)},
    **dict.fromkeys(("size_t", "uintptr_t"), ctypes.c_size_t),
    **dict.fromkeys(("ssize_t", "ptrdiff_t", "intptr_t"), ctypes.c_ssize_t),
    **dict.fromkeys(("cuComplex", "cuFloatComplex", "cufftComplex", "float2"), abi.cuComplex),
    **dict.fromkeys(("cuDoubleComplex", "cufftDoubleComplex", "double2"), abi.cuDoubleComplex),
    "cufftReal": ctypes.c_float,
    "cufftDoubleReal": ctypes.c_double,
    "ncclUniqueId": abi.ncclUniqueId,
    TEXT: ctypes.c_char_p,
    "__builtin_va_list": ctypes.c_void_p,
    "dim3": type("dim3", (ctypes.Structure,), {"_fields_": [(x, ctypes.c_uint) for x in "xyz"]}),
    "bool": ctypes.c_bool,
    "wchar_t": ctypes.c_wchar,
}
_CUDA_POINTERS = re.compile(
    r"cu(blas|blasLt|blasXt|solver(Dn|Sp)|sparse|dnn)Handle_t|cublasLt\w+(Desc|Layout|Preference)_t"
    r"|cuda(Stream|Event|Graph|GraphExec|MemPool|Array)_t|curandGenerator_t|nccl(Comm|Window)_t"
    r"|cusolverDn(Params|IRSParams|IRSInfos)_t|(syev|gesvd)jInfo_t"
    r"|CU(deviceptr|context|stream|event|module|function)"
)
_CUDA_ENUMS = re.compile(
    r"cu(blas|solver|sparse|rand|dnn)Status(_t)?|cudaError(_t)?|cu(da|blas)DataType(_t)?"
    r"|cublas(Operation|(Fill|Side|Pointer|Atomics)Mode|(Diag|Compute)Type|GemmAlgo|Math)_t"
    r"|cudaMemcpyKind|libraryPropertyType|CUresult|CUdevice|cufft(Result|Handle|Type)"
    r"|cusolver(Eig(Mode|Range|Type)|_int)_t|nccl(Result|DataType|RedOp)_t"
)


def _aligned(kind: Any, like: Any) -> Any:
    """An empty array takes no room, but brings its alignment."""
    fields = [*kind._fields_, ("_alignment", like * 0)]
    return type(kind.__name__, (ctypes.Structure,), {"_fields_": fields})


_AS_MEMBERS = {
    abi.cuComplex: _aligned(abi.cuComplex, ctypes.c_double),
    abi.cuDoubleComplex: _aligned(abi.cuDoubleComplex, ctypes.c_longdouble),
}
"""CUDA aligns its pairs to their whole size. C's _Complex is aligned only as its parts are."""


def _well_known(name: str) -> Any:
    """What C's, C++'s and CUDA's headers would have said, had they been there."""
    if _CUDA_POINTERS.fullmatch(name):
        return ctypes.c_void_p
    return ctypes.c_int if _CUDA_ENUMS.fullmatch(name) else _BY_NAME.get(name, UNKNOWN)


class Types:
    """The type names of one header. Each is resolved late, as a tag may be defined after use."""

    def __init__(self) -> None:
        self._typedefs: dict[str, list[Any]] = defaultdict(list)
        self._tags: dict[str, list[Any]] = defaultdict(list)
        self._resolved: dict[Any, Any] = {}
        self._open: set[Any] = set()

    def __contains__(self, name: object) -> bool:
        return name in self._typedefs or _well_known(str(name)) is not UNKNOWN

    def learn(self, node: Any) -> None:
        if isinstance(node, c_ast.Typedef):
            self._typedefs[node.name].append(node.type)
        elif _is_definition(node) and node.name:
            self._tags[node.name].append(node)
        for child in node:
            self.learn(child)

    def learn_unreadable(self, tag: str, alias: str) -> None:
        """So that another scope's type of the same name is not taken for it."""
        for table, name in ((self._tags, tag), (self._typedefs, alias)):
            if name:
                table[name].append(c_ast.IdentifierType([UNREADABLE]))

    def function(self, node: Any) -> Any:
        """The function type that a declaration has, perhaps through a typedef, or None."""
        if isinstance(node, c_ast.TypeDecl) and isinstance(node.type, c_ast.IdentifierType):
            node = next(iter(self._typedefs.get(name_of(node), ())), None)
        return node if isinstance(node, c_ast.FuncDecl) else None

    def parameter(self, node: Any) -> Any:
        found = self._resolve(node)
        if not (isinstance(found, type) and issubclass(found, ctypes.Array)):
            return found
        return pointer_to(found._type_)

    def _resolve(self, node: Any, name: str = "") -> Any:
        if node in self._open:  # it is defined by way of itself
            return UNKNOWN
        if (key := (node, self._in_structure())) not in self._resolved:
            if sum(not _is_specifier(x) for x in self._open) > DEEPEST_TYPE:
                raise UsageError(f"a type is defined by way of more than {DEEPEST_TYPE} others")
            self._open.add(node)
            self._resolved[key] = self._convert(node, name)
            self._open.remove(node)
        return self._resolved[key]

    def _in_structure(self) -> bool:
        return any(map(_is_definition, self._open))

    def _convert(self, node: Any, name: str) -> Any:
        match node:
            case c_ast.TypeDecl():
                return self._resolve(node.type, node.declname or "")
            case c_ast.PtrDecl():
                # A member's target plays no part in a layout, and may lead through every type.
                if self._in_structure():
                    return ctypes.c_void_p
                return pointer_to(self._resolve(node.type))
            case c_ast.FuncDecl():
                return ctypes.c_void_p
            case c_ast.ArrayDecl():
                element = self._resolve(node.type)
                if element in (UNKNOWN, None):
                    return UnknownStructure * 0
                return element * (int(node.dim.value) if node.dim and not node.dim.value[7:] else 0)
            case c_ast.IdentifierType() if node.names[0].startswith(TYPE_PREFIX):
                return self._named(node.names[0].removeprefix(TYPE_PREFIX))
            case c_ast.IdentifierType():
                implied = ("int",) if "char" in node.names else ("int", "signed")
                words = sorted(word for word in node.names if word not in implied)
                return _BY_KEYWORDS.get(" ".join(words), UNKNOWN)
            case _ if not _is_definition(node):
                return self._defined(node.name, self._tags.get(node.name, []))
            case c_ast.Enum():
                return ctypes.c_int
        return self._structure(node, (node.name or name or "Anonymous").rpartition(SCOPE)[2])

    def _named(self, name: str) -> Any:
        aliases = self._typedefs.get(name, [])
        # In C++ a tag is a type's name. In C, `typedef struct x *x` gives that name to a pointer.
        tags = [] if name in map(name_of, aliases) else self._tags.get(name, [])
        return self._defined(name, aliases + tags)

    def _defined(self, name: str, definitions: list[Any]) -> Any:
        if (found := self._agreed(definitions)) is not UNKNOWN:
            return found
        found = _well_known(name)
        return _AS_MEMBERS.get(found, found) if self._in_structure() else found

    def _agreed(self, definitions: list[Any]) -> Any:
        """Two namespaces may give one name different meanings."""
        first, *rest = [self._resolve(node) for node in definitions] or [UNKNOWN]
        same = all(x is not UNKNOWN and alike(x, first) for x in rest)
        return first if same else UNKNOWN

    def _structure(self, node: Any, name: str) -> Any:
        if not all(map(self._is_plain_member, node.decls)):
            return UNKNOWN
        fields = [(x.name, self._resolve(x.type)) for x in node.decls]
        return structure(name, fields, isinstance(node, c_ast.Union))

    def _is_plain_member(self, node: Any) -> bool:
        if not isinstance(node, c_ast.Decl) or node.bitsize or self.function(node.type):
            return False
        return bool(node.name) or (_is_definition(node.type) and not node.type.name)


def _is_specifier(node: Any) -> bool:
    return isinstance(node, c_ast.IdentifierType | c_ast.Struct | c_ast.Union | c_ast.Enum)


def _is_definition(node: Any) -> bool:
    if isinstance(node, c_ast.Enum):
        return node.values is not None
    return isinstance(node, c_ast.Struct | c_ast.Union) and node.decls is not None


def name_of(node: Any) -> str:
    """How the header spells a type that is no pointer."""
    while hasattr(node, "type"):
        node = node.type
    words = getattr(node, "names", None) or [node.name or "an unnamed type"]
    return " ".join(words).removeprefix(TYPE_PREFIX).replace(SCOPE, "::")
