"""Writes the entry points of the simulator's cuBLAS routines, and the legacy API.

A routine's row says what to check and what it touches. Its name says which of OpenBLAS's to call.
"""

import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from c_expression import to_c

from cublas_safe._contracts.elements import ELEMENTS
from cublas_safe._contracts.model import Data, Family, Value
from cublas_safe._contracts.routine import Routine
from cublas_safe._contracts.table import ROUTINES
from cublas_safe._contracts.vocabulary import PER_ROUTINE
from cublas_safe._contracts.xt import XT

_NAME = re.compile(
    r"cublas(?:Xt)?(?P<index>I?)(?P<precision>\?)?(?P<operation>\w+?)"
    r"(?:3m)?(?:Strided)?(?:Batched)?(?:Ex|_v2)?"
)
_AS_THEY_ARE = """
    axpy copy rot rotg rotm rotmg scal swap gemv gbmv symv hemv sbmv hbmv spmv hpmv trmv trsv tbmv
    tbsv tpmv tpsv ger geru gerc syr her syr2 her2 spr hpr spr2 hpr2 gemm symm hemm syrk herk syr2k
    her2k trsm"""
_FORWARDED = {
    **dict.fromkeys(_AS_THEY_ARE.split(), "as_it_is"),
    **dict.fromkeys(("amax", "amin", "asum", "nrm2", "dot", "dotu", "dotc"), "with_result"),
    **dict.fromkeys(("tpttr", "trttp"), "with_info"),
}
_COMPOSED = "trmm syrkx herkx geam dgmm getrf getri getrs matinv geqrf gels"
_RECIPES = _FORWARDED | {operation: operation for operation in _COMPOSED.split()}
"""By operation, its function in recipes.c."""
_OWN_PRODUCTS = re.compile(r"cublas\?gemm(_v2|(Strided|Grouped)?Batched)?|cublasGemm\w*Ex")
"""These work without OpenBLAS, in gemm.c."""
_ALSO = {"dot": "dotu", "dotc": "dot"}
"""An Ex form takes real and complex vectors, for which BLAS has different names."""

_BEYOND_BLAS = {
    **dict.fromkeys(("herk", "her2k", "herkx"), "trans == OP_T"),
    **dict.fromkeys(("syrk", "syr2k", "syrkx"), "trans == OP_C and T != REAL"),
    "gemv": "incx == 0 or incy == 0",
}
"""What cuBLAS accepts although its manual and BLAS forbid it, so that no result is defined."""
_DECLINED = {
    "matinv": [("n > 32", "INVALID_VALUE")],
    "gels": [("m < n or trans != OP_N", "NOT_SUPPORTED")],
}
"""What cuBLAS turns down although the row allows it, with the status."""
_OPTIONS = {
    "cublasOperation_t": ("O", 3),
    "cublasFillMode_t": ("F", 2),
    "cublasDiagType_t": ("D", 2),
    "cublasSideMode_t": ("S", 2),
}
"""Its character in a family's `passing`, and how many values BLAS knows."""
_SIDES = {"DEVICE": "SIM_ON_DEVICE", "HOST": "SIM_ON_HOST", "BY_MODE": "SIM_BY_MODE"}
_NUMBERS = {"int", "char", "float", "double", "int64_t", "long long", "size_t", "void"}
_PRELUDE = """#include "forwarding.h"
#define W(x) (int64_t)(x)
typedef struct { _Alignas(8) float x; float y; } cuComplex;
typedef struct { _Alignas(16) double x; double y; } cuDoubleComplex;
"""
_GROUPS = """SIM_BLAS_ARGUMENT(group_count >= 0);
    size_t scale = sim_type_bytes(cs_scale_type(computeType, Ctype));
    for (int64_t i = 0; i < group_count; i++) {{
        int transa = ((int *)transa_array)[i], transb = ((int *)transb_array)[i];
        {Int} m = (({Int} *)m_array)[i], n = (({Int} *)n_array)[i], k = (({Int} *)k_array)[i];
        {Int} lda = (({Int} *)lda_array)[i], ldb = (({Int} *)ldb_array)[i];
        {Int} ldc = (({Int} *)ldc_array)[i];
        void *alpha = alpha_array + i * scale, *beta = beta_array + i * scale;
        batchCount = (({Int} *)group_size)[i];
        SIM_TRY({call});
        size_t passed = batchCount * sizeof(void *);
        Aarray += passed, Barray += passed, Carray += passed;
    }}
    return CUBLAS_STATUS_SUCCESS;"""
"""Each group is a batch of its own, and the tables run through all of them."""


def _operation(family: Family) -> str | None:
    match = _NAME.fullmatch(family.name)
    operation = match["operation"].lower() if match else None
    return operation if operation in _RECIPES else None


@functools.cache
def _typed(operation: str) -> list[Routine]:
    """An operation's routines of one type each, with the arguments that BLAS has."""
    names = (f"cublas{x}?{operation}{y}" for y in ("_v2", "", "Batched") for x in ("", "I"))
    modern = [r for r in ROUTINES.values() if not r.legacy and not r.wide]
    return next(filter(None, ([r for r in modern if r.family.name == x] for x in names)), [])


@functools.cache
def _modern(name: str) -> Family:
    """The row of a legacy routine's _v2 form, but with the legacy row's unused operands."""
    own, modern = ROUTINES[name].family, ROUTINES[f"{name}_v2"].family
    spared = {
        key: replace(modern.data[key], scaled_by=x.scaled_by)
        for key, x in own.data.items()
        if x.scaled_by != modern.data[key].scaled_by
    }
    arguments = {**modern.arguments, **spared}
    return replace(modern, arguments=arguments, legacy=True) if spared else modern


def _row(routine: Routine) -> Family:
    """cublasXt's products have the arguments of cuBLAS's, whose rows say more."""
    if routine.library is XT:
        return _typed(str(_operation(routine.family)))[0].family
    return _modern(routine.name) if routine.legacy else routine.family


def _is_own_product(routine: Routine) -> bool:
    return not routine.legacy and bool(_OWN_PRODUCTS.fullmatch(routine.family.name))


def _forwarded() -> list[Routine]:
    return [x for x in ROUTINES.values() if _operation(x.family) and not _is_own_product(x)]


def names() -> set[str]:
    return {x.name for x in ROUTINES.values() if _operation(x.family) or _is_own_product(x)}


def _passing(name: str, x: Value | Data) -> str:
    if isinstance(x, Data):
        return "p"
    if x.ctype in _OPTIONS:
        return _OPTIONS[x.ctype][0]
    return "i" if x.ctype == "int" and not name.startswith("batch") else "-"


def _requirements(family: Family) -> Iterator[str]:
    is_gemv = _operation(family) == "gemv"  # it is more lenient than the rest
    for name, x in family.arguments.items():
        if isinstance(x, Value) and x.ctype in _OPTIONS:
            yield f"{name} >= 0 and {name} < {_OPTIONS[x.ctype][1]}"
        elif isinstance(x, Value) and x.least:
            yield f"{name} >= {x.least}"
        elif isinstance(x, Value) and x.nonzero:
            yield f"{name} != 0"
        elif isinstance(x, Data) and x.ld:
            yield f"{x.ld} >= max({int(not is_gemv)}, {x.stored[0]})"
    if family.legacy:  # in single precision, its trmm wants even the matrix that it leaves alone
        yield "A or REAL == R_64F"


def _operand(name: str, family: Family) -> str:
    x, operands = family.data[name], list(family.data)
    rows, cols = x.stored
    factor = operands.index(x.scaled_by) if x.scaled_by else -1
    extent = f"(({cols}) - 1) * {x.step} + ({x.last or rows})"
    fields = {
        "argument": str(list(family.arguments).index(name)),
        "scaled_by": f"-1 if {x.read_anyway or 0} else {factor}",
        "type": x.type,
        "used": f"({x.when or 1}) != 0",
        "count": f"{extent} if min({rows}, {cols}) > 0 else 0",
        "batch": x.batch,
        "stride": x.stride,
        "writes": str(int(x.access != "reads")),
        "table": str(int(x.table)),
        "optional": str(int(x.optional)),
    }
    listed = ", ".join(f".{key} = {to_c(text, family)}" for key, text in fields.items())
    return f"(struct sim_operand){{{listed}, .side = {_SIDES[x.side]}}}"


def _family(number: int, family: Family) -> Iterator[str]:
    operation = str(_operation(family))
    # The batched LAPACK forms report in host memory which argument was illegal.
    report = next((name for name, x in family.data.items() if x.side == "HOST"), None)
    yield f"static cublasStatus_t describe_{number}(struct sim_call *call) {{\n"
    if report:
        yield f"    int *info = (int *){to_c(report, family)};\n    SIM_BLAS_ARGUMENT(info);\n"
    for text in _requirements(family):
        if report:
            yield f"    *info = -{list(family.arguments).index(text.split()[0])};\n"
        yield f"    SIM_BLAS_ARGUMENT({to_c(text, family)});\n"
    yield "    *info = 0;\n" if report else ""
    for text, status in _DECLINED.get(operation, ()):
        yield f"    SIM_REQUIRE(!{to_c(text, family)}, CUBLAS_STATUS_{status});\n"
    yield f"    call->is_beyond_blas = {to_c(_BEYOND_BLAS.get(operation, '0'), family)};\n"
    yield f"    call->idle = {to_c(family.idle or '0', family)};\n"
    for name in family.data:
        yield f"    call->operands[call->operand_count++] = {_operand(name, family)};\n"
    passing = "".join(_passing(name, x) for name, x in family.arguments.items())
    yield "    return CUBLAS_STATUS_SUCCESS;\n}\n"
    yield f"static const struct sim_family family_{number} = "
    yield f'{{describe_{number}, "{passing}", sim_{_RECIPES[operation]}}};\n'


def _forms(operation: str) -> list[str]:
    forms = []
    for routine in (*_typed(operation), *_typed(_ALSO.get(operation, "none"))):
        symbol = routine.name.removeprefix("cublas").removesuffix("_v2").lower()
        types = (routine.types.get(x.type, x.type) for x in routine.family.data.values())
        codes = ", ".join(str(ELEMENTS[x].code) for x in types)
        called = f'"{symbol}"' if operation in _FORWARDED else "NULL"
        forms.append(f"{{{called}, {ELEMENTS[routine.types['T']].code}, {{{codes}}}}}")
    return forms


def _plain_type(ctype: str) -> str:
    if ctype.endswith("*") or "Handle" in ctype:
        return "void *"
    return ctype if ctype in _NUMBERS or "Complex" in ctype else "int"


def _head(routine: Routine) -> str:
    listed = ", ".join(f"{_plain_type(ctype)} {x}" for x, ctype in routine.parameters.items())
    return f"{_plain_type(routine.returns)} {routine.name}({listed})"


def _description(routine: Routine, family: int) -> str:
    forms = f"forms_{_operation(routine.family)}"
    types = ", ".join(str(ELEMENTS[routine.types[x]].code) for x in PER_ROUTINE)
    fields = f'"{routine.name}", &family_{family}, {{{types}}}, SIM_COUNT({forms}), {forms}'
    return f"static const struct sim_routine routine = {{{fields}, {int(routine.library is XT)}}};"


def _forwarding(arguments: Iterable[str]) -> str:
    return f"sim_forward(&routine, (int64_t[]){{{', '.join(f'W({x})' for x in arguments)}}})"


def _entry(routine: Routine, family: int) -> str:
    return f"""{_head(routine)} {{
    {_description(routine, family)}
    return {_forwarding(routine.parameters)};
}}
"""


def _own_product(routine: Routine) -> str:
    given, own = routine.parameters, routine.types["T"]
    # What the routine has no argument for, its name says.
    implied = {"computeType": f"CUBLAS_COMPUTE_{own[2:]}", "batchCount": "1"}
    implied |= {f"{x}type": f"CUDA_{own}" for x in "ABC"} | {f"stride{x}": "0" for x in "ABC"}
    body = "".join(f"int64_t {x} = {value}; " for x, value in implied.items() if x not in given)
    tables = "Aarray" in given
    operands = (
        f"{{{x}{'array' * tables}, {x}type, ld{x.lower()}, stride{x}, 0, 0}}" for x in "ABCC"
    )
    call = f"""sim_gemm(handle, transa, transb, (struct sim_gemm){{
        m, n, k, batchCount, {{{", ".join(operands)}}}, .tables = {int(tables)},
        .compute = computeType, .alpha_address = alpha, .beta_address = beta}})"""
    if "group_count" in given:
        body += _GROUPS.format(call=call, Int="int64_t" if routine.wide else "int")
    else:
        body += f"return {call};"
    return f"{_head(routine)} {{\n    {body}\n}}\n"


def _legacy(routine: Routine, family: int) -> str:
    """It is the _v2 form with a hidden handle, and leaves the status for cublasGetError."""
    modern, own = ROUTINES[f"{routine.name}_v2"], routine.family.arguments

    def passed(name: str) -> str:
        x = own.get(name)
        if x is None:  # its trmm works in place
            return {"handle": "handle", "result": "&result", "C": "B", "ldc": "ldb"}[name]
        if isinstance(x, Value) and x.letters:
            return f'sim_legacy_option({name}, "{x.letters}")'
        return f"&{name}" if isinstance(x, Value) and name in modern.family.data else name

    arguments = map(passed, modern.parameters)
    if _is_own_product(modern):
        declaration, call = "", f"{modern.name}({', '.join(arguments)})"
    else:
        declaration, call = _description(routine, family), _forwarding(arguments)
    returns = routine.returns != "void"
    return f"""{_head(routine)} {{
    {declaration}
    cublasHandle_t handle;
    {f"{routine.returns} result = {{0}};" if returns else ""}
    if (!sim_legacy_status(sim_legacy_handle(&handle))) sim_legacy_status({call});
    {"return result;" if returns else ""}
}}
"""


def source() -> Iterator[str]:
    yield _PRELUDE
    yield from map(_own_product, filter(_is_own_product, ROUTINES.values()))
    for operation in _RECIPES:
        forms = ", ".join(_forms(operation))
        yield f"static const struct sim_form forms_{operation}[] = {{{forms}}};\n"
    numbers: dict[int, int] = {}
    for routine in _forwarded():
        row = _row(routine)
        if id(row) not in numbers:
            numbers[id(row)] = len(numbers)
            yield from _family(numbers[id(row)], row)
        yield (_legacy if routine.legacy else _entry)(routine, numbers[id(row)])
