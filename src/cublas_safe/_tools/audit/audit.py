"""The public audit, and its report."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..._guard.baseline import Baseline, Outcome
from ..._report.evidence import Evidence
from ..._report.finding import Finding
from ..._report.messages.gaps import SILENCE
from ..._report.report import Report
from ..._report.text import a_type, printable, user_frame
from .auditor import Auditor
from .discover import Bound, functions_of, held_in, living_functions
from .header import Paths, Prototypes
from .objects import is_library, unwrapped
from .packages import holders, relatives, with_submodules
from .sources import Sources


class AuditReport(Report):
    """A Report whose counts are of functions."""

    correction = ""
    """Python that mends the findings, to be run after the binding's own declarations."""
    outcome = Outcome()
    """What the command's baseline made of the findings."""

    def _gaps(self, evidence: Evidence) -> list[str]:
        gaps = [gap for gap in evidence.all_gaps() if gap != SILENCE]  # an audit makes no calls
        if self.checked:
            return gaps
        cause = "no prototype was found" if self.unchecked else "the binding has used no function"
        return [*gaps, f"NOTHING WAS COMPARED, so this audit proves nothing: {cause}"]

    def summary(self, noun: str = "function", *, by_library: bool = False) -> str:
        return super().summary(noun, by_library=by_library)

    def to_json(self) -> dict[str, Any]:
        return {**super().to_json(), "correction": self.correction, **self.outcome.fields}

    def __str__(self) -> str:
        mend = f"\n# Paste this after the declarations:\n{self.correction}"
        findings = [f"{finding.severity}: {_placed(finding)}" for finding in self.findings]
        ending = [*self.outcome.notes, self.summary()]
        return "\n".join([*findings, *([mend] if self.correction else []), *ending])


def _placed(finding: Finding) -> Finding:
    """A declaration is not "called from" its line."""
    where = [f"at {finding.location}"] if finding.location else []
    return replace(finding, location=None, details=(*where, *finding.details))


def audit(
    lib: Any,
    header: Paths = None,
    *,
    include_dirs: Paths = (),
    defines: str | Iterable[str] = (),
) -> AuditReport:
    """Compare the argtypes and restype that a binding has declared with the real prototypes.

    `lib` is a ctypes.CDLL or a cffi library, wrapped or not. The prototypes of cuBLAS and of every
    routine with a contract are known; others are read from `header`, a path or a list of them, or
    from the library's debug information. The report's `correction` calls the library `lib`.
    """
    library = unwrapped(lib)
    if not is_library(library):
        raise TypeError(
            "audit takes the ctypes.CDLL or the cffi library on which the binding has declared "
            f"its functions, not {a_type(library)}"
        )
    prototypes = Prototypes(header, include_dirs, defines)
    frame = user_frame()
    namespace = {**frame.f_globals, **frame.f_locals} if frame else {}
    living, sources = living_functions(), Sources(holders(library))
    held = [("lib", library)]
    functions = functions_of(held, namespace, living, sources.exports, prototypes.names())
    if unnamed := {id(x.function): x for x in functions if not x.paths}:
        for path, value in held_in(namespace):
            if id(value) in unnamed:
                unnamed[id(value)].paths.append(path)
    return _report(_compared(prototypes, sources, functions, []), Outcome())


def audit_namespace(
    namespace: Mapping[str, Any],
    prototypes: Prototypes,
    ignore: Sequence[str] = (),
    baseline: Baseline | None = None,
) -> AuditReport:
    """For all that a module or a package holds. The correction uses each module's own names."""
    gaps: list[str] = []
    modules = list(with_submodules(namespace, gaps))
    living, sources = living_functions(), Sources([*modules, *relatives(namespace)])
    names = prototypes.names()
    functions: dict[int, Bound] = {}
    read: list[str] = []
    for module in modules:
        held = held_in(module)
        if later := sources.not_yet_run(module, dict(held)):
            gaps.append(f"the declarations at {later} have not run, so they were not compared")
        elif isinstance(file := module.get("__file__"), str):
            read.append(file)
        for bound in functions_of(held, module, living, sources.exports, names):
            # Many modules may hold a function. It is mended in the one that declares it.
            known = functions.setdefault(id(bound.function), bound)
            home = sources.place_of(bound) if known is not bound and bound.paths else None
            if home and (not known.paths or home.file == module.get("__file__")):
                functions[id(bound.function)] = bound
    auditor = _compared(prototypes, sources, list(functions.values()), gaps)
    if ignore:
        auditor.ignore(ignore)
    report, outcome = Report(auditor.evidence), Outcome()
    if baseline and (report.checked or report.unchecked):
        unread = baseline.routines(outside=read) if gaps else set()
        outcome = baseline.settle(report, _why_incomplete(report, baseline.routines(), unread))
    return _report(auditor, outcome, len(modules) > 1)


def _why_incomplete(report: Report, listed: set[str], unread: set[str]) -> str | None:
    """A function that is not seen has left the binding, unless its file was not read."""
    if missed := (unread | (listed & report.unchecked.keys())) - report.checked.keys():
        return f"{min(missed)} was not compared"
    return None if report.checked else "nothing was compared"


def _compared(
    prototypes: Prototypes, sources: Sources, functions: list[Bound], gaps: Sequence[str]
) -> Auditor:
    auditor = Auditor(prototypes, sources, functions)
    auditor.run()
    auditor.evidence.note(*gaps, *sources.gaps, *sources.exports.gaps(), *prototypes.gaps())
    return auditor


def _report(auditor: Auditor, outcome: Outcome, is_package: bool = False) -> AuditReport:
    report, texts = AuditReport(auditor.evidence), auditor.corrections()
    if is_package:
        texts = {x: f"# In {printable(os.path.relpath(x))}:\n{text}" for x, text in texts.items()}
    report.correction, report.outcome = "\n".join(texts.values()), outcome
    return report
