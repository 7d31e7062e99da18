"""Writes the thunks, each with the function that reads its arguments."""

from collections.abc import Iterator

from c_rows import recorder_function, row_function
from constants import COPIES

from cublas_safe._contracts.abi import POINTER, Slot, ctypes_type, slot_of
from cublas_safe._contracts.routine import Routine
from cublas_safe._contracts.table import FAMILIES, LIBRARIES, ROUTINES

_PRELUDE = """#include "core/image.h"
#include "hook/hook.h"
#include "libraries/libraries.h"
typedef struct __attribute__((aligned(8))) { float x, y; } cs_complex;
typedef struct __attribute__((aligned(16))) { double x, y; } cs_double_complex;
typedef struct { void (*read)(cs_call *), (*record)(cs_call *); int refusal; } row;
static const row rows[CS_ROUTINE_COUNT];
"""
_BY_VALUE = {
    "float": "float",
    "double": "double",
    "cuComplex": "cs_complex",
    "cuDoubleComplex": "cs_double_complex",
}
_AS_IT_IS = {
    **{x: x for x in ("void", "char", "unsigned", "unsigned char", "unsigned short")},
    "signed char": "signed char",
    "unsigned int": "unsigned",
}

Signature = tuple[str, ...]
"""The return type, then each parameter's, as the calling convention sees them."""


def _abi(ctype: str) -> str:
    if slot_of(ctypes_type(ctype)) in (POINTER, Slot("integer", 8)):
        return "int64_t"
    return _BY_VALUE.get(ctype) or _AS_IT_IS.get(ctype, "int")


def _signature(routine: Routine) -> Signature:
    return tuple(map(_abi, (routine.returns, *routine.parameters.values())))


def _lists(signature: Signature) -> tuple[str, str]:
    declared = ", ".join(f"{ctype} a{i}" for i, ctype in enumerate(signature[1:]))
    return declared, ", ".join(f"a{i}" for i in range(len(signature) - 1))


def _joined(listed: str, more: str) -> str:
    return f"{listed}, {more}" if listed else more


def _as_value(index: int, ctype: str) -> str:
    """Of a scalar passed by value, the checks need to know only whether it is zero."""
    if "complex" in ctype:
        return f"a{index}.x != 0 || a{index}.y != 0"
    return f"a{index} != 0" if ctype in _BY_VALUE else f"a{index}"


def _body(number: int, signature: Signature) -> str:
    result, (declared, passed) = signature[0], _lists(signature)
    values = ", ".join(_as_value(i, ctype) for i, ctype in enumerate(signature[1:]))
    keep, give = ("", "") if result == "void" else (f"{result} result = ", "result")
    refused = {"void": "", "int": "call.is_skipped ? 0 : its->refusal"}.get(
        result, f"({result}){{0}}"
    )
    end = "cs_end(&call, 0, its->record)"
    if result == "int":
        end = "if (!cs_end(&call, result, its->record)) return its->refusal"
    parameters = _joined(declared, "int slot, void *caller")
    return f"""
typedef {result} (*function_{number})({declared or "void"});
static __attribute__((noinline)) {result} watched_{number}({parameters}) {{
    const int64_t values[] = {{{values or 0}}};
    cs_call call;
    const row *its = &rows[slot / CS_COPIES];
    if (!cs_begin(&call, slot, its->read, caller, values)) return {refused};
    {keep}((function_{number})cs_originals[slot].function)({passed});
    {end};
    return {give};
}}
"""


def _thunks(index: int, routine: Routine, body: int) -> Iterator[str]:
    signature = _signature(routine)
    declared, passed = _lists(signature)
    give = "" if signature[0] == "void" else "return "
    watching = "1" if routine.changes_state else "cs_watching()"
    miss = "cs_miss_work(), " if routine.family.effect or routine.family.data else ""
    for copy in range(COPIES):
        slot = index * COPIES + copy
        yield f"""static {signature[0]} thunk_{slot}({declared or "void"}) {{
    if ({watching}) {give}watched_{body}({_joined(passed, str(slot))}, __builtin_return_address(0));
    else {give}{miss}((function_{body})cs_originals[{slot}].function)({passed});
}}
"""


def _getters() -> Iterator[str]:
    yield "void cs_find_getters(void *(*find)(const void *, const char *), const void *image,\n"
    yield "                     cs_getters by_library[CS_LIBRARY_COUNT]) {\n"
    for number, library in enumerate(LIBRARIES):
        yield f"    by_library[{number}].image = ((const cs_image *)image)->low;\n"
        for field, name in library.getters.items():
            yield f'    by_library[{number}].{field} = find(image, "{name}");\n'
    yield "}\n"


def source() -> Iterator[str]:
    yield _PRELUDE
    readers = {id(family): f"read_{number}" for number, family in enumerate(FAMILIES)}
    yield from (row_function(readers[id(family)], family) for family in FAMILIES)
    recorders = {id(x): f"record_{number}" for number, x in enumerate(FAMILIES) if x.recorder}
    yield from (recorder_function(recorders[id(x)], x) for x in FAMILIES if x.recorder)
    bodies = {s: n for n, s in enumerate(dict.fromkeys(map(_signature, ROUTINES.values())))}
    yield from (_body(number, signature) for signature, number in bodies.items())
    for index, routine in enumerate(ROUTINES.values()):
        yield from _thunks(index, routine, bodies[_signature(routine)])
    yield "static const row rows[] = {\n"
    for routine in ROUTINES.values():
        refusal = routine.library.refusal if routine.returns == routine.library.status else 0
        row = id(routine.family)
        yield f"    {{{readers[row]}, {recorders.get(row, 'NULL')}, {refusal}}},\n"
    thunks = (f"(void *)thunk_{slot}" for slot in range(len(ROUTINES) * COPIES))
    yield f"}};\nvoid *const cs_thunks[] = {{{', '.join(thunks)}}};\n"
    yield from _getters()
