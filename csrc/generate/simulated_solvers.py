"""Writes the simulator's cuSOLVER routines, which compute nothing, and their size queries."""

from collections.abc import Iterator

from cublas_safe._contracts.cusolver import CUSOLVER
from cublas_safe._contracts.model import Value
from cublas_safe._contracts.routine import Routine
from cublas_safe._contracts.table import ROUTINES

_PRELUDE = """#include <stddef.h>
#include <stdint.h>
int sim_solve(void *handle, const char *routine);
int sim_solver_size(void *handle, const int64_t *sizes, size_t count, int64_t *needed);
"""


def _query(query: Routine, answers: list[str]) -> str:
    declared, sizes = [], []
    for name, ctype in query.parameters.items():
        x = query.family.arguments[name]
        if name not in answers and ctype not in ("int64_t", "float", "double"):
            ctype = "void *" if ctype.endswith("*") or name == "handle" else "int"
        declared.append(f"{ctype} {name}")
        sizes += [name] * bool(isinstance(x, Value) and x.least)
    stores = "".join(f"    if (!status) *{name} = needed;\n" for name in answers)
    return f"""int {query.name}({", ".join(declared)}) {{
    int64_t sizes[] = {{{", ".join(sizes)}}}, needed;
    int status = sim_solver_size(handle, sizes, {len(sizes)}, &needed);
{stores}    return status;
}}
"""


def source() -> Iterator[str]:
    yield _PRELUDE
    for name, routine in ROUTINES.items():
        if routine.library is not CUSOLVER or not routine.family.data:
            continue
        yield f'int {name}(void *handle) {{ return sim_solve(handle, "{name}"); }}\n'
        if routine.query:
            answers = [x.workspace for x in routine.family.data.values() if x.workspace]
            yield _query(ROUTINES[routine.query], answers)
