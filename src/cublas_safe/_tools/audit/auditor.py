"""Takes each function of a binding through the comparisons, and gathers what they find."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from ..._contracts.abi import slot_of, target_of
from ..._guard.policy import Policy
from ..._report.evidence import Evidence, identity
from ..._report.finding import Finding
from ..._report.messages import prototypes as words
from ..._report.messages.prototypes import Fault
from ..._report.text import counted, some_of, user_location
from ..._signatures.compare import Mismatch, compare_result
from ..._signatures.description import UNKNOWN, Prototype, from_table
from . import calls
from .discover import Bound
from .header import Prototypes
from .mending import Mender
from .old_symbols import SUCCESSORS
from .sources import Place, Sources
from .structures import difference, structure_behind

Mend = Callable[[Mender], str]
"""Adds a finding's fix to the correction, and returns its hint."""


class Auditor:
    def __init__(
        self,
        prototypes: Prototypes,
        sources: Sources,
        functions: list[Bound],
        is_program: bool = False,
    ) -> None:
        self._sources, self._functions, self._is_program = sources, functions, is_program
        self.evidence = Evidence()
        self._hints = Mender(sources)
        self._mends: dict[Finding, Mend] = {}
        self.subjects: dict[Finding, Bound] = {}
        self._undeclared: list[tuple[Bound, Prototype]] = []
        """Those with no argtypes, of which no call was seen to be wrong."""
        self._reasons: dict[str, dict[str, None]] = {}
        self._found = {
            id(x.function): prototypes.find(x.name, x.address, " ".join(x.files))
            for x in functions
            if x.symbol
        }
        self._made_by_c = {x for bound in functions for x in _structures_returned(bound.declared)}

    def run(self) -> None:
        for bound in self._functions:
            found = self._found.get(id(bound.function))
            if bound.is_only_an_address():
                self._skip(bound, "it has no declarations and was cast, so it may never be called")
            elif self._sources.is_only_named(bound):
                self._skip(bound, "it is named by code that has not run, but no call was seen")
            elif self._is_only_looked_up(bound):
                self._skip(
                    bound, "it has no declarations, and no call of it was found in the source"
                )
            elif bound.symbol in SUCCESSORS:
                self._old_symbol(bound)
            elif isinstance(found, Prototype):
                self.evidence.checked[bound.name] += 1
                self._check(bound, found)
            else:
                self._skip(bound, found or "its address is not that of one known function")
        self._judge_undeclared()
        self.evidence.note(*(f"{', '.join(x)}: {why}" for why, x in self._reasons.items()))

    def ignore(self, entries: Sequence[str]) -> None:
        """A library's name in an entry stands for the functions that it exports."""
        policy = Policy({"ignore": entries})
        self.evidence.take(
            lambda finding: (
                not all(policy.apply([finding], x) for x in self.subjects[finding].files)
            )
        )
        self.evidence.match_ignores(policy.ignore_matches())

    def corrections(self, without: Collection[Finding]) -> dict[Any, str]:
        """For the findings that are left, by the file in whose names each is written."""
        mender = Mender(self._sources)
        for finding in self.evidence:
            if finding not in without and (mend := self._mends.get(finding)):
                mend(mender)
        return {file: text for file, x in mender.corrections.items() if (text := str(x))}

    def _is_only_looked_up(self, bound: Bound) -> bool:
        """It may be a probe, or be called with wrapped arguments by code that was not read."""
        is_out_of_sight = self._is_program or not bound.paths
        return is_out_of_sight and bound.is_bare() and not self._sources.calls_of(bound)

    def _skip(self, bound: Bound, reason: str) -> None:
        self.evidence.unchecked[bound.name] = 1
        self._reasons.setdefault(reason, {})[bound.name] = None

    def _old_symbol(self, bound: Bound) -> None:
        successor = SUCCESSORS[bound.name]
        spare = all(x.is_conditional for x in self._sources.calls_of(bound)) and any(
            x.symbol == successor for x in self._functions
        )
        fault = Mismatch(None, words.old_symbol(bound.name), "warning" if spare else "error")
        self.evidence.checked[bound.name] += 1
        self._add(bound, None, fault, words.renamed(successor, "cuda.h"))

    def _check(self, bound: Bound, prototype: Prototype) -> None:
        argtypes, modern = bound.declared.argtypes, from_table(f"{bound.name}_v2")
        faults = [] if argtypes is None else calls.argtypes_faults(argtypes, prototype)
        if modern and faults and faults[0].fault is Fault.LEGACY_SYMBOL:
            self._legacy_symbol(bound, prototype, modern, faults[0])
            return
        if bound.is_cffi and bound.declared.is_variadic and not prototype.variadic:
            self._skip(bound, "the cdef leaves its arguments open with ...")
            return
        if doubt := _undecided(argtypes, prototype):
            self._skip(bound, doubt)
        if argtypes is not None:
            self._add_all(bound, prototype, faults)
            self._check_structures(bound, prototype, argtypes, None)
        elif (id(bound.function), "argtypes") in self._sources.declarations:
            self._skip(bound, "its argtypes are set by code that has not run")
        else:
            self._check_undeclared(bound, prototype)
        self._check_calls(bound, prototype, modern)
        self._check_indirect_calls(bound, prototype)
        self._check_result(bound, prototype)

    def _check_result(self, bound: Bound, prototype: Prototype) -> None:
        is_untouched = self._sources.exports.is_untouched(bound.function)
        seen = self._sources.calls_of(bound)
        has_errcheck = not bound.is_cffi and bound.function.errcheck
        is_examined = not has_errcheck and any(x.examines_result for x in seen)
        if not (fault := compare_result(prototype, bound.declared.restype, is_examined)):
            return
        if is_untouched and (id(bound.function), "restype") in self._sources.declarations:
            self._skip(bound, "its restype is set by code that has not run")
        elif not is_untouched or any(x.uses_result for x in seen):
            fault = self._unless_later(bound, fault)
            self._add(bound, prototype, fault, lambda x: x.restype(bound, prototype))

    def _check_calls(self, bound: Bound, prototype: Prototype, modern: Prototype | None) -> None:
        argtypes, seen = bound.declared.argtypes, self._sources.calls_of(bound)
        for call in seen:
            count = len(call.arguments or ())
            fault = calls.count_fault(call, seen, prototype)
            if fault and not calls.is_as_declared(call, argtypes):
                hint = words.COMPARE_ORDER
                if modern and count == len(modern.parameters):
                    hint = words.renamed(f"{bound.name}_v2", "NVIDIA's header")
                self._add(bound, prototype, fault, hint, call.place)
            # An entry of argtypes that points at too narrow a type has been reported itself.
            told = {x.position for x in calls.argtypes_faults(argtypes or (), prototype)}
            for fault in calls.call_faults(call, argtypes, prototype):
                if fault.fault in calls.NARROW and fault.position not in told:
                    self._add(bound, prototype, fault, words.WIDEN_VARIABLE, call.place)
            kinds = [kind for kind, _ in calls.given(call, prototype)]
            for index, declared in enumerate((argtypes or ())[: len(kinds)]):
                kinds[index] = UNKNOWN if kinds[index] is declared else kinds[index]
            self._check_structures(bound, prototype, kinds, call.place)

    def _check_indirect_calls(self, bound: Bound, prototype: Prototype) -> None:
        """The source does not show which function a call reaches, so it must be wrong for all."""
        seen, doubtful = self._sources.all_calls_of(bound), []
        for call in self._sources.indirect_calls_of(bound):
            fault = calls.count_fault(call, seen, prototype)
            others = (self._found.get(id(x)) for x in call.targets)
            if fault and all(
                isinstance(x, Prototype) and calls.count_fault(call, seen, x) for x in others
            ):
                if not calls.is_as_declared(call, bound.declared.argtypes):
                    self._add(bound, prototype, fault, words.COMPARE_ORDER, call.place)
            elif fault or call.arguments is None:
                doubtful.append(call.place)
        if doubtful:
            self._skip(bound, f"the call at {doubtful[0]} may reach it, but was not compared")

    def _check_structures(
        self, bound: Bound, prototype: Prototype, kinds: Sequence[Any], place: Place | None
    ) -> None:
        if len(kinds) != len(prototype.parameters):
            return
        for kind, real in zip(kinds, prototype.parameters, strict=True):
            mine, theirs = structure_behind(kind), structure_behind(real.type)
            if mine and theirs and (wrong := difference(mine, theirs, mine in self._made_by_c)):
                message, hint = words.other_layout(real.name, mine, wrong, prototype.source)
                self._add(bound, prototype, Mismatch(real.name, message), hint, place)
            elif mine and not theirs and real.has_unknown_structure:
                self._skip(bound, f"the layout of what {real.name} points at is not known")

    def _check_undeclared(self, bound: Bound, prototype: Prototype) -> None:
        faults = [
            (self._unless_later(bound, fault), call.place)
            for call in self._sources.calls_of(bound)
            for fault in calls.call_faults(call, None, prototype)
            if fault.fault not in calls.NARROW
        ]
        for fault, place in faults:
            self._add_all(bound, prototype, [fault], place)
        if not faults and any(map(calls.is_wide, prototype.parameters)):
            self._undeclared.append((bound, prototype))

    def _unless_later(self, bound: Bound, fault: Mismatch) -> Mismatch:
        """A function with no declarations may yet get them, from a table."""
        needed = {"argtypes", "restype"} if fault.argument == "return" else {"argtypes"}
        in_doubt = bound.is_bare() and needed & self._sources.set_later
        return fault._replace(severity="warning") if in_doubt else fault

    def _judge_undeclared(self) -> None:
        """Some bindings set no argtypes, and wrap each argument instead. That works."""
        wide = [
            (x, y, calls.wide_arguments(self._sources.calls_of(x), y)) for x, y in self._undeclared
        ]
        wrapping = {id(x.home) for x, _, kinds in wide if any(map(calls.is_wrapped, kinds))}
        names, unseen = [], []
        for bound, prototype, kinds in wide:
            is_seen = kinds and UNKNOWN not in kinds
            if is_seen or id(bound.home) in wrapping:
                names.append(bound.name)
                if not is_seen or self._sources.indirect_calls_of(bound):
                    unseen.append(bound.name)
            else:
                message = words.missing_argtypes(
                    [x.name for x in prototype.parameters if calls.is_wide(x)]
                )
                self._add_all(bound, prototype, [Mismatch(None, message, "warning")])
        if names:
            verdict = "which could not be confirmed for" if unseen else "as all that were seen do:"
            self.evidence.note(
                f"the callers of {counted(len(names), 'function')} with no argtypes must wrap each "
                f"argument, {verdict} {some_of(unseen or names)}"
            )

    def _add_all(
        self, bound: Bound, prototype: Prototype, faults: list[Mismatch], place: Place | None = None
    ) -> None:
        """Faults that new argtypes mend."""
        for fault in faults:
            self._add(bound, prototype, fault, lambda x: x.argtypes(bound, prototype), place)

    def _legacy_symbol(
        self, bound: Bound, legacy: Prototype, modern: Prototype, fault: Mismatch
    ) -> None:
        name = f"{bound.name}_v2"

        def mend(mender: Mender) -> str:
            mender.switch(bound, name, modern)
            return words.renamed(name, "cublas_v2.h")

        self._add(bound, legacy, fault, mend)

    def _add(
        self,
        bound: Bound,
        prototype: Prototype | None,
        fault: Mismatch,
        fix: str | Mend,
        place: Place | None = None,
    ) -> None:
        details: tuple[str, ...] = ()
        if prototype:
            names = prototype.names + ["..."] * prototype.variadic
            details = (
                f"{prototype.source} has {bound.name}({', '.join(names)})",
                *prototype.doubts,
            )
        argument, message, severity, also, *_ = fault
        if bound.is_cffi:
            message = words.for_cffi(message)
        place = place or self._sources.place_of(bound, is_result=argument == "return")
        hint = fix if isinstance(fix, str) else fix(self._hints)
        finding = Finding(
            *("wrong-prototype", bound.name, argument, message, hint, severity, details, also),
            location=(at := str(place) if place else None if self._is_program else user_location()),
            lines=(at,) if at else (),
        )
        # Two ctypes objects for one symbol are two declarations, but cffi's may share a cdef.
        path = "" if bound.is_cffi else bound.path
        self.evidence.findings[(path, message, *identity(finding))] = finding
        self.subjects[finding] = bound
        if not isinstance(fix, str):
            self._mends[finding] = fix


def _structures_returned(declared: Any) -> Iterator[Any]:
    """C allocates these, so the binding may declare only the first members, or a dummy."""
    yield structure_behind(declared.restype)
    yield from (structure_behind(target_of(x)) for x in declared.argtypes or ())


def _undecided(argtypes: Any, prototype: Prototype) -> str | None:
    if prototype.unknown:
        first = prototype.unknown[0]
        name = "its result" if first is prototype.result else first.name
        return f"{name} has the type {first.spelling}, whose layout is not known"
    if argtypes and prototype.unspecified:
        return "it is declared with (), which says nothing of its parameters"
    for declared, real in zip(argtypes or (), prototype.parameters, strict=False):
        if declared is UNKNOWN:
            return f"the layout that the cdef gives {real.name} is not known"
        if slot_of(declared).kind == "unknown":
            return f"what the from_param of {real.name} returns cannot be known"
    return None
