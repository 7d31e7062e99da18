"""Writes the thunks and their table from the contracts."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from c_checks import check_function

from cublas_safe._binding.abi import POINTER, Slot, ctypes_type, slot_of
from cublas_safe._contracts.exempt import EXEMPT
from cublas_safe._contracts.routine import Routine
from cublas_safe._contracts.table import FAMILIES, ROUTINES
from cublas_safe._contracts.vocabulary import ELEMENTS, PER_ROUTINE
from cublas_safe._findings.context import STICKY_ERRORS

SHIM = Path(__file__).parents[1] / "shim.h"
COPIES = 3
_REFUSALS = {"cublasStatus_t": 7, "cudaError_t": 1, "CUresult": 1}
_BY_VALUE = {
    "float": "float",
    "double": "double",
    "cuComplex": "cs_complex",
    "cuDoubleComplex": "cs_double_complex",
}

Signature = tuple[str, ...]
"""The return type, then each parameter's, as the calling convention sees them."""


def _abi(ctype: str) -> str:
    if slot_of(ctypes_type(ctype)) in (POINTER, Slot("integer", 8)):
        return "int64_t"
    return _BY_VALUE.get(ctype) or (ctype if ctype in ("void", "char", "unsigned") else "int")


def _signature(routine: Routine) -> Signature:
    return tuple(map(_abi, (routine.returns, *routine.parameters.values())))


def _lists(signature: Signature) -> tuple[str, str]:
    declared = ", ".join(f"{ctype} a{i}" for i, ctype in enumerate(signature[1:]))
    return declared, ", ".join(f"a{i}" for i in range(len(signature) - 1))


def _as_value(index: int, ctype: str) -> str:
    """Of a scalar passed by value, the checks need to know only whether it is zero."""
    if "complex" in ctype:
        return f"a{index}.x != 0 || a{index}.y != 0"
    return f"a{index} != 0" if ctype in _BY_VALUE else f"a{index}"


def _body(number: int, signature: Signature) -> str:
    result, (declared, passed) = signature[0], _lists(signature)
    values = ", ".join(_as_value(i, ctype) for i, ctype in enumerate(signature[1:]))
    keep, give = ("", "") if result == "void" else (f"{result} result = ", "result")
    refused = {"void": "", "int": "call.routine->refusal"}.get(result, f"({result}){{0}}")
    return f"""
typedef {result} (*function_{number})({declared});
static CS_NOINLINE {result} watched_{number}({declared}, int slot, void *caller) {{
    const int64_t values[] = {{{values}}};
    cs_call call;
    if (!cs_begin(&call, slot, caller, values)) return {refused};
    {keep}((function_{number})call.origin->function)({passed});
    cs_end(&call, {"result" if result == "int" else "0"});
    return {give};
}}
"""


def _thunks(index: int, routine: Routine, body: int) -> Iterator[str]:
    signature = _signature(routine)
    declared, passed = _lists(signature)
    give = "" if signature[0] == "void" else "return "
    watching = "1" if routine.family.always else "cs_watching()"
    for copy in range(COPIES):
        slot = index * COPIES + copy
        yield f"""static {signature[0]} thunk_{slot}({declared}) {{
    if ({watching}) {give}watched_{body}({passed}, {slot}, __builtin_return_address(0));
    else {give}((function_{body})cs_origins[{slot}].function)({passed});
}}
"""


def _row(index: int, routine: Routine, check: str) -> str:
    family = routine.family
    thunks = ", ".join(f"(void *)thunk_{index * COPIES + copy}" for copy in range(COPIES))
    types = ", ".join(str(ELEMENTS[routine.types[name]].code) for name in PER_ROUTINE)
    return (
        f'    {{.name = "{routine.name}", .arguments = "{" ".join(family.arguments)}", '
        f".argument_count = {len(family.arguments)}, .thunks = {{{thunks}}}, .types = {{{types}}}, "
        f".refusal = {_REFUSALS.get(routine.returns, 0)}, .check = {check}, "
        f".before = {family.before or 'NULL'}, "
        f".after = {family.after or 'NULL'}, .has_data = {int(bool(family.data))}, "
        f".is_copy = {int(bool(family.copy))}, .labelled = {int(family.labelled)}, "
        f".always = {int(family.always)}, .launches = {int(family.launches)}}},\n"
    )


def source() -> Iterator[str]:
    yield '#include "intercept/call.h"\n#include "intercept/arithmetic.h"\n'
    yield f'_Static_assert(CS_COPIES == {COPIES} && {len(ROUTINES)} <= CS_MAX_ROUTINES, "");\n'
    checks = {id(family): f"check_{number}" for number, family in enumerate(FAMILIES)}
    yield from (check_function(checks[id(family)], family) for family in FAMILIES)
    bodies = {s: n for n, s in enumerate(dict.fromkeys(map(_signature, ROUTINES.values())))}
    yield from (_body(number, signature) for signature, number in bodies.items())
    for index, routine in enumerate(ROUTINES.values()):
        yield from _thunks(index, routine, bodies[_signature(routine)])
    yield f"const int cs_routine_count = {len(ROUTINES)};\nconst cs_routine cs_routines[] = {{\n"
    for index, routine in enumerate(ROUTINES.values()):
        yield _row(index, routine, checks[id(routine.family)])
    yield f"}};\nconst char *const cs_exempt[] = {{{', '.join(map(json.dumps, EXEMPT))}, NULL}};\n"
    cases = "".join(f"case {x.code}: return {x.itemsize}; " for x in ELEMENTS.values())
    yield f"int cs_itemsize(int type) {{ switch (type) {{ {cases}}} return 0; }}\n"
    verdicts = re.findall(
        r"CS_(\w+)", SHIM.read_text().partition("enum cs_verdict")[2].split("}")[0]
    )
    ids = ", ".join(json.dumps(name.lower().replace("_", "-")) for name in verdicts)
    yield f"static const char *const rule_ids[] = {{{ids}}};\n"
    yield "const char *cs_rule_id(int verdict) { return rule_ids[verdict]; }\n"
    sticky = " || ".join(f"error == {code}" for code in STICKY_ERRORS)
    yield f"bool cs_is_sticky(int error) {{ return error && ({sticky}); }}\n"
