"""Writes a row as one C function, which all of its routines share."""

from collections.abc import Iterator

from c_expression import to_c
from readers import arguments_of
from size_queries import asking

from cublas_safe._contracts.model import Data, Family, Value
from cublas_safe._contracts.parameters import KINDS, kind_of, outputs_of


def row_function(name: str, family: Family) -> str:
    body = "".join(f"    {statement}\n" for statement in _statements(family))
    return f"static void {name}(cs_call *call) {{\n    (void)call;\n{body}}}\n"


def recorder_function(name: str, family: Family) -> str:
    statements = " ".join(_handing_over("record", str(family.recorder), family))
    return f"static void {name}(cs_call *call) {{ {statements} }}\n"


def _handing_over(verb: str, helper: str, family: Family) -> Iterator[str]:
    names = list(family.arguments)
    numbers = (names.index(x) if x in names else -1 for x in arguments_of(helper))
    yield f"static const cs_{helper}_arguments at = {{{', '.join(map(str, numbers))}}};"
    yield f"cs_{verb}_{helper}(call, &at);"


def _statements(family: Family) -> Iterator[str]:
    for index, x in enumerate(family.arguments.values()):
        if isinstance(x, Value):
            yield from _value_checks(index, x, family)
    for argument, size, is_required in outputs_of(family):
        yield f"cs_check_output(call, {argument}, {size}, {int(is_required)});"
    yield "if (call->fault_count) return;"
    if family.unchecked:
        yield "call->undecided = true;"
    elif family.data:
        yield "if (!cs_check_context(call)) return;"
    if family.idle:
        yield f"if ({to_c(family.idle, family)}) return;"
    if _follows_from_arguments(family):
        yield f"if (cs_may_repeat(call) && cs_repeats_call(call, {_zeros(family)})) return;"
    for name, data in family.data.items():
        if not data.by_reader and not data.workspace:
            tests = filter(None, [data.when, name if data.optional else None])
            conditions = "".join(f"if ({to_c(test, family)}) " for test in tests)
            if data.unknown_if:
                yield f"if ({to_c(data.unknown_if, family)}) call->undecided = true; else"
            yield f"{conditions}cs_add_data(call, &(cs_data){{{_fields(name, family)}}});"
    if family.query:
        yield from _workspaces(family)
    if family.effect and family.effect.kind == "frees":
        yield "cs_check_free(call);"
    if family.reader:
        yield from _handing_over("read", family.reader, family)


def _follows_from_arguments(family: Family) -> bool:
    """No descriptor, table of pointers, size query or communicator has a say in its accesses."""
    if any(data.table for data in family.data.values()):
        return False
    asks = family.reader or family.query or family.effect or family.unchecked or outputs_of(family)
    return bool(family.data) and not asks and not family.name.startswith("nccl")


def _zeros(family: Family) -> str:
    each = (
        f"cs_is_local_zero(call, {list(family.arguments).index(name)}, {to_c(data.type, family)})"
        for name, data in family.data.items()
        if data.side == "BY_MODE" and data.access != "writes"
    )
    return " | ".join(each) or "0"


def _workspaces(family: Family) -> Iterator[str]:
    names = list(family.arguments)
    yield from asking(family)
    for name, data in family.data.items():
        if size := data.workspace:
            fields, stated = _fields(name, family), names.index(size) if size in names else -1
            yield f"cs_add_workspace(call, (cs_data){{{fields}}}, (int64_t){size}, {stated});"


def _value_checks(index: int, value: Value, family: Family) -> Iterator[str]:
    if value.role == "handle":
        yield f"if (call->values[{index}]) " * value.optional + f"cs_use_handle(call, {index});"
    if value.role == "stream":
        yield f"cs_use_stream(call, {index}, (uint64_t)call->values[{index}]);"
    elif value.role == "event":
        yield f"cs_use_event(call, {index});"
    elif kind_of(value.ctype) == KINDS.index("a kernel"):
        yield f"cs_use_kernel(call, {index}, (uint64_t)call->values[{index}]);"
    elif kind := kind_of(value.ctype):
        yield f"cs_check_kind(call, {index}, (uint64_t)call->values[{index}], {kind});"
    if value.nonzero:
        yield f"cs_check_nonzero(call, {index});"
    if value.least:
        yield f"cs_check_least(call, {index}, {to_c(value.least, family)});"
    if value.letters:
        yield f'cs_check_letter(call, {index}, "{value.letters}");'
    elif value.choices:
        yield f"cs_check_choice(call, {index}, {sum(1 << n for n in set(value.choices.values()))});"


def _in_place(data: Data, family: Family) -> str:
    """The operands that it may coincide with, as bits. A transposed one never lines up."""
    bits = ["0"]
    for other in data.may_be:
        bit, op = 1 << list(family.arguments).index(other), family.data[other].op
        bits.append(f"({bit} if {op} == OP_N else 0)" if op else str(bit))
    return " + ".join(bits)


def _updates(data: Data, family: Family) -> str:
    """Whether its old values are known to be read. With a beta of zero they are not."""
    if data.access != "updates" or "beta" not in family.arguments:
        return str(int(data.access == "updates"))
    beta = list(family.arguments).index("beta")
    if "beta" in family.data:
        return f"!((call->zero | call->unreadable) >> {beta} & 1)"
    return f"call->values[{beta}] != 0"


def _fields(name: str, family: Family) -> str:
    data, names = family.data[name], list(family.arguments)
    rows, cols = data.stored
    factor = names.index(data.scaled_by) if data.scaled_by else -1
    expressions = {
        "rows": rows,
        "cols": cols,
        "last": data.last or "0",
        "step": data.step,
        "batch": data.batch,
        "stride": data.stride,
        "type": data.type,
        "itemsize": data.itemsize or "0",
        "alignment": data.alignment or "0",
        "side": data.side,
        "scaled_by": f"-1 if {data.read_anyway or 0} else {factor}",
        "may_be": _in_place(data, family),
        "in_place": data.in_place or "0",
        "writes": "0" if data.access == "reads" else f"not ({data.read_only_if or 0})",
    }
    numbers = {
        "updates": _updates(data, family),
        "argument": names.index(name),
        "ld": names.index(data.ld) if data.ld else -1,
        "scale_by_value": int(data.scaled_by not in (None, *family.data)),
        "table": int(data.table),
        "partial": int(data.partial),
        "labelled": int(family.labelled),
    }
    fields = {**{key: to_c(text, family) for key, text in expressions.items()}, **numbers}
    return ", ".join(f".{key} = {value}" for key, value in fields.items())
