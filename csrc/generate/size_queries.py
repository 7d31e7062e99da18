"""Writes the call by which a row asks its library how large the workspaces must be."""

from collections.abc import Iterator

from c_expression import to_c

from cublas_safe._contracts.model import Data, Family


def asking(family: Family) -> Iterator[str]:
    """Statements that leave each answer in a variable of its argument's name, or else return."""
    assert family.query
    yield "if (!cs_may_ask_query(call)) return;"
    answers = {x.workspace for x in family.data.values()}
    for name, x in family.query.arguments.items():
        if name in answers:
            yield f"{str(x.ctype).removesuffix('*')}{name} = 0;"
    single, double = _call(family, "float"), _call(family, "double")
    if single != double:
        single = f"{to_c('REAL == R_32F', family)} ? {single} : {double}"
    yield f"if ({single}) {{ call->undecided = true; return; }}"


def _call(family: Family, real: str) -> str:
    """An integer or pointer has a register or a stack slot to itself, so it goes as a word."""
    assert family.query
    answers = {x.workspace for x in family.data.values()}
    passed = []
    for index, name in enumerate(family.query.arguments):
        x = family.arguments.get(name)
        if name in answers:
            passed.append(("void *", f"&{name}"))
        elif isinstance(x, Data) and x.side == "HOST" and x.access != "reads":
            passed.append(("void *", "&(int64_t){0}"))  # the caller's own must stay as it is
        elif x and x.ctype == "REAL":
            # Thunks keep no floating-point values. These are an interval's ends, so must ascend.
            passed.append((real, str(index)))
        else:
            passed.append(("int64_t", to_c(name, family)))
    types, values = (", ".join(column) for column in zip(*passed, strict=True))
    return f"((int (*)({types}))call->get->query)({values})"
