"""What is asked of each routine. Each proof yields its disagreements, and none stops the rest."""

import contextlib
import functools
import json
import re
import time

import support

from cublas_safe._contracts.model import Value
from cublas_safe._contracts.routine import expand
from cublas_safe._contracts.table import ROUTINES
from cublas_safe._contracts.vocabulary import CONSTANTS
from prover import collectives, generators, transforms, zero_scalars
from prover.described import case_of
from prover.machine import Change, ContextDied, Machine
from prover.settings import SETTINGS
from prover.solvers import SolverMachine
from prover.supervisor import SPENT

# Where the last element of an extent need not be used: routines, operands, condition, reason.
MAY_END_UNUSED = (
    ("tr(mv|sv|mm|sm)|tb[ms]v|tp[ms]v", "AP?", "diag == UNIT", "a unit diagonal is not read"),
    ("gbmv", "x", "n > m + ku if trans == OP_N else m > n + kl", "the band ends before x does"),
    ("[Rr]otmg", "param", "1", "the flag says which of the elements are set"),
    ("SetWorkspace|LtMatmul", "workspace", "1", "cuBLAS uses as much of it as it likes"),
    ("Grouped", r"(trans.|[mnk]|ld.)_array|group_size", "1", "other sizes would be another call"),
    ("cusolver", r"d?_?[wW]ork(space)?|bufferOn\w+", "1", "cuSOLVER uses as much as it likes"),
    ("cusolver", ".*", "n == 1", "a matrix of one element is its own factor"),
    ("(or|un)mtr", "A", "1", "the reflectors lie off the diagonal"),
    ("(or|un)mqr", "A", "k == (m if side == LEFT else n)", "the reflectors lie off the diagonal"),
    ("larft", "V", "direct", "the reflectors lie off the diagonal"),
    ("(or|un)mtr", "C", "uplo == UPPER", "Q leaves the last row or column as it is"),
    ("gesvd$", "rwork", "1", "it is written only if the iteration fails"),
    ("gesvd[jp]", "[UV]", "jobz == NOVECTOR", "only parts are used, as scratch memory"),
    ("gesvda", "d_S", "rank < n", "it sets only `rank` values, though it reads more"),
    ("sytri", ".*", "1", "cuSOLVER 12.0 returns success and computes nothing"),
)


def exact_call_is_silent(machine, case, outcome):
    name = case.routine.name
    if outcome.findings:
        yield f"false alarm: {outcome.rules}"
    elif outcome.status not in (0, machine.not_supported):
        yield f"{case.routine.library.name} answers the exact call with status {outcome.status}"
    if outcome.report.checked[name] != 1:
        yield "the exact call is not counted as checked"
    whole = all(x.checks for x in case.operands.values()) and not case.partly_checked
    if outcome.report.unchecked[name] and whole:
        yield "the exact call is counted as unchecked"


def _mistakes(case):
    for name, operand in case.operands.items():
        wrong_side = "host-pointer" if operand.on_device else "device-pointer"
        for in_table in (False, True)[: 1 + operand.table]:
            if "side" in operand.checks:
                rule = "pointer-mode" if operand.by_mode else wrong_side
                yield Change(name, in_table, other_side=True), rule
            if "extent" in operand.checks and operand.on_device:
                yield Change(name, in_table, short=True), operand.rule


def mistakes_are_refused(machine, case):
    placed = machine.place_all(case)
    for change, rule in _mistakes(case):
        name, operand = change.operand, case.operands[change.operand]
        outcome = machine.call(case, {**placed, name: machine.place(case, name, change)})
        if operand.table:  # the changed table took this one's place
            placed[name] = machine.place(case, name)
        label = f"{name}[{len(operand.blocks) - 1}]" if operand.table > change.in_table else name
        if outcome.rules != f"{rule} of {label}":
            yield f"{rule} of {label} is reported as {outcome.rules}"


def _may_end_unused(case, name):
    return any(
        re.search(routines, case.routine.name)
        and re.fullmatch(operands, name)
        and case.evaluate(condition)
        for routines, operands, condition, _ in MAY_END_UNUSED
    )


def _last_element_matters(machine, case, name, result, outputs):
    def others(seen):
        return {**seen, name: seen.get(name, b"")[: -case.operands[name].itemsize]}

    # A search for the largest or the smallest notices only one of the two. Pivots must stay valid.
    for number in (1,) if case.operands[name].dtype in ("int32", "int64") else (100, 0):
        placed = machine.place_all(case)
        placed[name] = machine.place(case, name, Change(name, last=number))
        outcome = machine.call(case, placed, guarded=False)
        if outcome.result != result or others(machine.outputs(case, placed)) != others(outputs):
            return True
    return False


def last_elements_are_used(machine, case, result, outputs):
    for name, operand in case.operands.items():
        last = slice(-operand.itemsize, None)
        written = operand.written and outputs[name][last] != operand.blocks[-1][last]
        if written or _may_end_unused(case, name):
            continue
        if not _last_element_matters(machine, case, name, result, outputs):
            yield f"the last element of {name} is neither read nor written"


# cuBLAS 13.1 returns success for a negative size or an unknown operation in these few. Their
# siblings in every other precision answer "invalid value", so we refuse them all alike.
# cuSOLVER 12.0 does not look at these numbers either, and getrf dies of them.
UNVALIDATED = re.compile(
    r"cublas(Z|TSS|TST)gemv(_v2|Batched|StridedBatched)?(_64)? (m|n|trans)"
    r"|cusolverDn(.(getrf|laswp|sytri|larft)|IRSX\w+) \w+"
    r"|cusolverDn(...evjBatched batchSize|Xgeev jobv.)"
)


def _bad_numbers(case):
    yield from ((name, least - 1) for name, least in case.least.items())
    for name, x in case.routine.family.arguments.items():
        if isinstance(x, Value) and x.least:
            yield name, case.evaluate(x.least) - 1
        if isinstance(x, Value) and x.nonzero:
            yield name, 0
        if isinstance(x, Value) and x.choices:
            yield name, max(CONSTANTS[choice] for choice in x.choices) + 1


def bad_numbers_are_refused_by_both(machine, case, ask_cublas):
    """A number that we refuse and cuBLAS accepts would be a false alarm."""
    placed = machine.place_all(case)
    for name, value in _bad_numbers(case):
        outcome = machine.call(case, placed, **{name: value})
        if outcome.rules != f"bad-dimension of {name}":
            yield f"{name}={value} is reported as {outcome.rules}"
        elif UNVALIDATED.fullmatch(f"{case.routine.name} {name}"):
            continue
        elif ask_cublas and not machine.call(case, placed, False, **{name: value}).status:
            yield f"we refuse {name}={value}, but {case.routine.library.name} accepts it"


def prove(machine, routine, log, sanitize):
    """Of a routine that the simulator does not compute, it proves only the refusals."""

    def attempt(case, stage, disagreements):
        log("stage", f"{stage} ({case.setting})")
        for text in disagreements:
            log("disagreement", text, case.setting)

    cases, ran = list(machine.cases(routine)), 0
    for case in cases:
        log("stage", f"the exact call ({case.setting})")
        placed = machine.place_all(case)
        if sanitize:
            log("addresses", placed, case.setting)
        outcome = machine.call(case, placed)
        attempt(case, "the exact call", exact_call_is_silent(machine, case, outcome))
        ran += (succeeded := not outcome.status and not outcome.findings)
        log("call", "declined" if outcome.status == machine.not_supported else "made")
        if sanitize:
            continue
        if succeeded:
            seen = (outcome.result, machine.outputs(case, placed))
            attempt(case, "changed numbers", last_elements_are_used(machine, case, *seen))
        attempt(case, "wrong operands", mistakes_are_refused(machine, case))
        attempt(case, "further proofs", machine.further_proofs(case, succeeded))
    if not ran and not support.SIMULATED:
        log("disagreement", f"{routine.library.name} ran it in no setting", "all")
    if not sanitize:
        # cuBLAS may crash on a bad number, so only a family's last routine is tried unguarded.
        last = max(
            other.name for other in expand(routine.family, routine.library) if not other.wide
        )
        refusals = bad_numbers_are_refused_by_both(machine, cases[0], ran and routine.name == last)
        attempt(cases[0], "bad numbers", refusals)


def overrun(machine, log):
    """A real overrun by one element. If the sanitizer misses it, its silence proves nothing."""
    case = case_of(machine.library, ROUTINES["cublasScopy_v2"], SETTINGS[0])
    placed = {**machine.place_all(case), "x": machine.place(case, "x", Change("x", short=True))}
    log("overrun", placed["x"][0])
    with contextlib.suppress(ContextDied):
        machine.call(case, placed, guarded=False)


def work(folder):
    """Logs as it goes, a line at a time, so that a crash loses nothing and has a culprit."""
    names, proof, deadline = json.loads((folder / "orders").read_text())
    with open(folder / "log", "a", buffering=1) as file:

        def log(*fields):
            file.write(json.dumps(fields) + "\n")

        sanitize = proof == "sanitize"
        # The sanitizer names an allocation by its address, so under it none is used twice.
        machine = Machine(reuse=not sanitize)
        solver = functools.cache(lambda: SolverMachine(reuse=not sanitize))
        for name in names:
            if deadline and time.monotonic() > deadline:
                break
            log("begin", name)
            # A context that dies by surprise raises, and ends us.
            if name.startswith("curand"):
                generators.prove(machine, ROUTINES[name], log, sanitize)
            elif name.startswith("cufft"):
                transforms.prove(machine, ROUTINES[name], log, sanitize)
            elif name.startswith("nccl"):
                collectives.prove(machine, ROUTINES[name], log, sanitize)
            elif name.startswith("cusolver"):
                prove(solver(), ROUTINES[name], log, sanitize)
            elif proof != "zero":
                prove(machine, ROUTINES[name], log, sanitize)
            elif not zero_scalars.prove(machine, ROUTINES[name], log):
                log("end", name)
                return SPENT
            log("end", name)
        if sanitize:
            overrun(machine, log)
    return 0
