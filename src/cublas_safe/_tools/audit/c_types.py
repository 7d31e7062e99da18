"""Turns cxxheaderparser's types into ctypes types, following a header's typedefs."""

import ctypes
import re
from collections import defaultdict
from itertools import dropwhile
from typing import Any

from cxxheaderparser import types as cxx
from cxxheaderparser.simple import ClassScope, NamespaceScope

from ..._contracts import abi
from ..._report.errors import UsageError
from ..._signatures.description import UNKNOWN, UnknownStructure, pointer_to, structure
from .split import TEXT, unmarked
from .structures import alike

DEEPEST_TYPE = 60

_Path = tuple[str, ...]
"""The structures that lie around a name, and perhaps the name itself. Namespaces are left out."""
_Definition = tuple[Any, _Path]
"""A node, or None if it could not be read, and the structures around it."""

_MACRO_NAME = re.compile(r"[A-Z\d_]+|_.*")

_BY_KEYWORDS = {
    "void": None,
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
    **dict.fromkeys(("bool", "_Bool"), ctypes.c_bool),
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

    def __init__(self, namespaces: set[str]) -> None:
        self._namespaces = {"", "std", "cuda", *namespaces}
        self._typedefs: dict[_Path, list[_Definition]] = defaultdict(list)
        self._tags: dict[_Path, list[_Definition]] = defaultdict(list)
        self._bodies: dict[int, _Definition] = {}
        """By the id of the name that a body shares with the declarators that follow it."""
        self._resolved: dict[tuple[int, bool], Any] = {}
        self._open: dict[int, Any] = {}

    def __contains__(self, name: object) -> bool:
        path = self._path(unmarked(str(name)))
        return path in self._typedefs or _well_known("::".join(path)) is not UNKNOWN

    def learn(self, block: NamespaceScope | ClassScope, scope: _Path = ()) -> None:
        aliases = [(x.name, x.type) for x in block.typedefs]
        for name, node in aliases + [(x.alias, x.type) for x in block.using_alias]:
            self._typedefs[*scope, unmarked(name)].append((node, scope))
        members = [_typename(x.type) for x in getattr(block, "fields", ())]
        bodies: list[tuple[cxx.PQName, Any]] = [(x.typename, x) for x in block.enums]
        for typename, body in bodies + [(x.class_decl.typename, x) for x in block.classes]:
            name = name_of(typename, unnamed=str(id(body)))
            definition = None if typename.classkey == "class" else body, (*scope, name)
            self._bodies[id(typename)] = definition
            self._tags[*scope, name].append(definition)
            if any(x is typename for x in members):  # in C, a member's tag is a global one
                self._tags[name,].append(definition)
            if typename.classkey in ("struct", "union"):
                self.learn(body, (*scope, name))

    def learn_unreadable(self, tag: str, alias: str) -> None:
        """So that another scope's type of the same name is not taken for it."""
        for table, name in ((self._tags, tag), (self._typedefs, alias)):
            table[unmarked(name),].append((None, ()))

    def function(self, node: Any) -> Any:
        """The function type that a variable has through a typedef, or None."""
        found = self._typedefs.get(self._path(name_of(node))) if isinstance(node, cxx.Type) else ()
        return found[0][0] if found and isinstance(found[0][0], cxx.FunctionType) else None

    def parameter(self, node: Any) -> Any:
        found = self._resolve(node, ())
        if not (isinstance(found, type) and issubclass(found, ctypes.Array)):
            return found
        return pointer_to(found._type_)

    def _path(self, name: str) -> _Path:
        *scopes, last = name.split("::")
        return *dropwhile(self._namespaces.__contains__, scopes), last

    def _resolve(self, node: Any, scope: _Path, name: str = "") -> Any:
        """`name` is that of the typedef or the member that has this type."""
        if id(node) in self._open:  # it is defined by way of itself
            return UNKNOWN
        if (key := (id(node), self._in_structure())) not in self._resolved:
            if sum(not isinstance(x, ClassScope) for x in self._open.values()) > DEEPEST_TYPE:
                raise UsageError(f"a type is defined by way of more than {DEEPEST_TYPE} others")
            self._open[id(node)] = node
            self._resolved[key] = self._convert(node, scope, name)
            del self._open[id(node)]
        return self._resolved[key]

    def _in_structure(self) -> bool:
        return any(isinstance(x, ClassScope) for x in self._open.values())

    def _convert(self, node: Any, scope: _Path, name: str) -> Any:
        match node:
            case cxx.Pointer():
                # A member's target plays no part in a layout, and may lead through every type.
                if self._in_structure():
                    return ctypes.c_void_p
                return pointer_to(self._resolve(node.ptr_to, scope, name))
            case cxx.FunctionType() if not self._in_structure():
                return ctypes.c_void_p
            case cxx.Array():
                element = self._resolve(node.array_of, scope, name)
                if element in (UNKNOWN, None):
                    return UnknownStructure * 0
                size = node.size.format().strip("()") if node.size else ""
                return element * (int(size) if re.fullmatch(r"[1-9]\d{0,6}", size) else 0)
            case cxx.Type(cxx.PQName([cxx.FundamentalSpecifier(keywords)])):
                implied = ("int",) if "char" in keywords else ("int", "signed")
                words = sorted(word for word in keywords.split() if word not in implied)
                return _BY_KEYWORDS.get(" ".join(words), UNKNOWN)
            case cxx.Type() if id(node.typename) in self._bodies:
                return self._resolve(*self._bodies[id(node.typename)], name)
            case cxx.Type():
                return self._named(node.typename, scope)
            case cxx.EnumDecl(base=None):
                return ctypes.c_int
            case ClassScope():
                return self._structure(node, scope, name)
        return UNKNOWN

    def _named(self, typename: cxx.PQName, scope: _Path) -> Any:
        path = self._path(name_of(typename))
        places = (scope[:depth] + path for depth in range(len(scope), 0, -1))
        place = next((x for x in places if x in self._typedefs or x in self._tags), path)
        aliases = [] if typename.classkey else self._typedefs.get(place, [])
        # In C++ a tag is a type's name. In C, `typedef struct x *x` gives that name to a pointer.
        tags = [] if path[-1] in (name_of(x) for x, _ in aliases) else self._tags.get(place, [])
        # Two namespaces may give one name different meanings.
        first, *rest = [self._resolve(*x, path[-1]) for x in aliases + tags] or [UNKNOWN]
        if first is not UNKNOWN and all(x is not UNKNOWN and alike(x, first) for x in rest):
            return first
        found = _well_known("::".join(place))
        return _AS_MEMBERS.get(found, found) if self._in_structure() else found

    def _structure(self, node: ClassScope, scope: _Path, name: str) -> Any:
        typename, members = node.class_decl.typename, [x for x in node.fields if not x.static]
        name = name_of(typename, unnamed=name or "Anonymous")
        if node.class_decl.bases or not all(self._is_plain(x, node) for x in members):
            return UNKNOWN
        if any(_may_change_layout(x, name) for x in node.methods):
            return UNKNOWN
        named = [(unmarked(x.name or ""), x.type) for x in members]
        fields = [(member, self._resolve(x, scope, member)) for member, x in named]
        return structure(name, fields, typename.classkey == "union")

    def _is_plain(self, member: cxx.Field, owner: ClassScope) -> bool:
        if member.bits is not None or any(x.return_type is member.type for x in owner.methods):
            return False
        defines_its_type = id(_typename(member.type)) in self._bodies
        if member.name and member.value:  # `float X ALIGN(16)` looks like an initial value
            return not (defines_its_type or _MACRO_NAME.fullmatch(member.name))
        return bool(member.name) or defines_its_type


def _may_change_layout(method: cxx.Method, owner: str) -> bool:
    """Whether it adds a hidden member, makes a value travel by its address, or is a macro."""
    name = name_of(method.name)
    if name == owner:
        return owner in (name_of(x.type) for x in method.parameters)
    is_macro = not method.static and bool(_MACRO_NAME.fullmatch(name))
    return method.virtual or name.startswith("~") or is_macro


def _typename(node: Any) -> Any:
    """That of the type from which a pointer or an array is made."""
    while isinstance(node, cxx.Pointer | cxx.Array):
        node = node.ptr_to if isinstance(node, cxx.Pointer) else node.array_of
    return node.typename if isinstance(node, cxx.Type) else node


def name_of(node: Any, unnamed: str = "an unnamed type") -> str:
    """How the header spells a name, or a type that is no pointer."""
    found = _typename(node)
    if not isinstance(found, cxx.PQName) or isinstance(found.segments[-1], cxx.AnonymousName):
        return unnamed
    return unmarked("::".join(x.format() for x in found.segments))
