"""Words for two conflicting uses of memory: a timeline with a lane for each stream, and a fix."""

from dataclasses import replace
from typing import Any

from ..._contracts.table import ROUTINES
from ..._native import lib, text_of
from ..finding import Finding
from ..front_end import setting
from ..names import short_name
from ..rules import RULES
from ..sites import Site, routine_name
from .call_faults import ALLOCATORS, CallFault

Step = Any
"""The shim's cs_step."""

_STREAMS = {
    lib.CS_DEFAULT_STREAM: "the default stream",
    lib.CS_PER_THREAD_STREAM: "a thread's own stream",
    lib.CS_BLOCKING_STREAM: "stream {:#x}",
    lib.CS_NON_BLOCKING_STREAM: "non-blocking stream {:#x}",
}
_CURRENT_STREAM = {
    "torch": "torch.cuda.current_stream().cuda_stream",
    "cupy": "cupy.cuda.get_current_stream().ptr",
}
_WAITS = {
    "torch": "right.wait_stream(left)",
    "cupy": "right.wait_event(left.record())",
    None: "cudaEventRecord(event, left); cudaStreamWaitEvent(right, event, 0)",
}
_KEEP = "keep the array in a variable until its stream has been synchronised"
_PREDICATES = {
    lib.CS_REUSED: "was given the memory of a freed array, which queued work still uses",
    lib.CS_REFILLED: "was given the pinned memory of a freed array, which queued work still reads",
    lib.CS_FREED_EARLY: "is freed in one stream while work in another still uses it",
    lib.CS_FREED_AT_ONCE: "is stream-ordered memory, and is freed while queued work still uses it",
}
_HOST_LANES = {lib.CS_REFILLED: "the host, then a stream", lib.CS_FREED_AT_ONCE: "the host"}
_HINTS_FOR_FREES = {
    lib.CS_FREED_EARLY: "free it in the stream on the left, or make the right one wait for it",
    lib.CS_FREED_AT_ONCE: "cudaFree does not wait for such memory; use cudaFreeAsync in its stream",
}
_OPERANDS = {
    lib.CS_ESCAPES_WITH_WRITTEN: "is written by the graph, which has not run yet",
    lib.CS_ESCAPES_WITH_ALLOCATED: "was allocated for the graph, which has not run yet",
}


def _stream(step: Step) -> str:
    return _STREAMS[step.stream_kind].format(step.stream)


def _work(step: Step) -> str:
    kernel = short_name(text_of(step.kernel)).removeprefix("at::native::")
    name = kernel or routine_name(step.routine)
    return "a graph's " * bool(step.in_graph) + "cublas_safe's " * bool(step.own) + name


def _operand(step: Step) -> str:
    if step.entry >= 0:
        return f"parameter {step.entry + 1}"
    if step.argument < 0 or step.own:
        return "the array"
    return str(list(ROUTINES[routine_name(step.routine)].family.arguments)[step.argument])


def _subject(step: Step) -> str:
    if step.entry >= 0 or step.in_graph:
        return f"{_operand(step)} of {_work(step)}"
    has_named_arguments = not (text_of(step.kernel) or step.own)
    return _operand(step) if has_named_arguments else f"the array given to {_work(step)}"


def _action(step: Step, verb: str = "") -> str:
    usual = "uses" if step.unread else "writes" if step.writes else "reads"
    return f"{_work(step)} {verb or usual} {_operand(step)}"


def _place(site: Site) -> str:
    return f"  at {site.location}" if site.location else f"  at a line that {setting('deep')} shows"


def _timeline(heads: tuple[str, str], first: list[str], second: list[str]) -> list[str]:
    """Time runs downwards."""
    rows = [heads, *((line, "") for line in first), *(("", line) for line in second)]
    width = max(len(left) for left, _ in rows)
    return [f"{left:{width}} | {right}".rstrip() for left, right in rows]


def _framework(x: CallFault) -> str | None:
    return ALLOCATORS.get(x.record.conflict.allocator, "").removeprefix("pinned ") or None


def _pass_current_stream(framework: str) -> str:
    return f"queue the library's work on c_void_p({_CURRENT_STREAM[framework]})"


def _repair_of_race(x: CallFault, first: Step, second: Step) -> str:
    framework = _framework(x)
    code = _WAITS.get(framework, _WAITS[None])
    wait = f"make the stream on the right wait for the one on the left: {code}"
    if framework in _CURRENT_STREAM and bool(first.foreign) != bool(second.foreign):
        return f"{_pass_current_stream(framework)}, or {wait}"
    return wait


def _of_two_streams(x: CallFault, kind: int, first: Step, second: Step) -> Finding:
    span = replace(x.span, name=_subject(second))
    earlier = [_action(first), _place(x.earlier)]
    later = [_action(second, "frees" * (kind in _HINTS_FOR_FREES)), _place(x.site)]
    heads = _stream(first), _HOST_LANES.get(kind) or _stream(second)
    if kind == lib.CS_RACE:
        doing = "using" if first.unread else "writing" if first.writes else "reading"
        done = "used" if second.unread else "written" if second.writes else "read"
        predicate = f"is {done} while another stream may be {doing} it"
        hint = _repair_of_race(x, first, second)
    else:
        predicate, hint = _PREDICATES[kind], _KEEP
        if kind in _HINTS_FOR_FREES:
            hint = _HINTS_FOR_FREES[kind]
        elif _framework(x) == "torch":
            hint = f"call tensor.record_stream(left) before the tensor is freed, or {_KEEP}"
    timeline = _timeline(heads, earlier, later)
    return span.finding(x.rule, x.routine.name, predicate, hint, *timeline)


def _of_replay(x: CallFault, step: Step) -> Finding:
    span = replace(x.span, name=f"{_operand(step)} of {_work(step)}")
    predicate = "has been freed since the graph was captured"
    hint = "keep the array alive and copy new values into it, or capture the graph again"
    captured = f"it was captured from {x.earlier}" if str(x.earlier) else ""
    return span.finding(x.rule, x.routine.name, predicate, hint, captured)


def _of_escape(x: CallFault, kind: int, capture: Step, step: Step) -> Finding:
    framework = _framework(x)
    hint = RULES["capture-escape"].repair
    if framework in _CURRENT_STREAM:
        hint = _pass_current_stream(framework)
    captured = f"stream {capture.stream:#x}" if capture.stream > 2 else "the thread's own stream"
    details = _timeline(
        (captured, _stream(step)),
        ["the capture begins", _place(x.earlier)],
        [f"{_work(step)} is queued", _place(x.site)],
    )
    if kind in _OPERANDS:
        span = replace(x.span, name=_subject(step))
        details = [str(span), f"it {_OPERANDS[kind]}", *details]
    message = (
        f"{_work(step)} goes to a stream that is not being captured, so the graph will lack it"
    )
    return x.finding(None, message, hint, *details)


def of_conflict(x: CallFault) -> Finding:
    conflict = x.record.conflict
    if conflict.kind == lib.CS_REPLAYS_FREED:
        return _of_replay(x, conflict.first)
    word = _of_escape if conflict.kind >= lib.CS_ESCAPES else _of_two_streams
    return word(x, conflict.kind, conflict.first, conflict.second)
