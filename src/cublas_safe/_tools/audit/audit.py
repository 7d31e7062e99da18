"""The audit of a library, of a module or a package, and of a running program."""

import importlib
import os
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from ..._guard.baseline import Baseline, Outcome
from ..._report.finding import Finding
from ..._report.report import Report
from ..._report.text import a_type, printable, user_frame
from .auditor import Auditor
from .discover import Bound, functions_of, with_lookups
from .header import Paths, Prototypes
from .holdings import Holdings
from .lookups import Lookups
from .objects import is_library, unwrapped
from .packages import Importer, Namespace, holders, relatives, source_files, with_submodules
from .report import AuditReport
from .sources import Sources
from .uses import Uses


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
    frame, sources = user_frame(), Sources(holders(library))
    namespace = {**frame.f_globals, **frame.f_locals} if frame else {}
    functions = functions_of(Holdings([{"lib": library}]), sources.exports, prototypes.names())
    holdings = Holdings([] if all(x.paths for x in functions) else [namespace])
    for bound in functions:
        bound.namespace = namespace
        if not bound.paths:
            bound.paths = holdings.paths(bound.function, namespace)
    return _report(_compared(prototypes, sources, functions, []), Outcome())


def audit_program(
    modules: Sequence[Namespace], lookups: Lookups, ignore: Sequence[str]
) -> AuditReport:
    """For the user's modules that have bound something, or that hold a library."""
    prototypes, sources = Prototypes(None, (), ()), Sources(modules)
    functions = [
        x
        for x in _bound_by(modules, Holdings(modules), sources, prototypes, lookups)
        if not isinstance(prototypes.find(x.name, x.address), str) or x.may_use_cuda()
    ]
    auditor = Auditor(prototypes, sources, functions, is_program=True)
    auditor.run()
    auditor.ignore(ignore)
    return _report(auditor, Outcome(), is_package=True)


def audit_namespace(
    namespace: Namespace,
    prototypes: Prototypes,
    ignore: Sequence[str] = (),
    baseline: Baseline | None = None,
    lookups: Lookups | None = None,
    load: Importer = importlib.import_module,
) -> AuditReport:
    """For all that a module or a package holds. The correction uses each module's own names."""
    gaps: list[str] = []
    modules = list(with_submodules(namespace, gaps, load))
    sources, holdings = Sources([*modules, *relatives(namespace)]), Holdings(modules)
    functions = _bound_by(modules, holdings, sources, prototypes, lookups)
    read: list[str] = []
    for module in modules:
        has_bound = lookups and module.get("__name__") in lookups.files
        if not has_bound and (later := sources.not_yet_run(module, holdings.leading(module))):
            gaps.append(f"the declarations at {later} have not run, so they were not compared")
        elif isinstance(file := module.get("__file__"), str):
            read.append(file)
    auditor = _compared(prototypes, sources, functions, gaps)
    auditor.ignore(ignore)
    report, outcome = Report(auditor.evidence), Outcome()
    if baseline and (report.checked or report.unchecked):
        unread = baseline.routines(outside=read) if gaps else set()
        outcome = baseline.settle(report, _why_incomplete(report, baseline.routines(), unread))
    idle = Uses(source_files(namespace)).uncalled(functions) if report.findings else set()
    uncalled = frozenset(x for x in report if id(auditor.subjects[x].function) in idle)
    return _report(auditor, outcome, len(modules) > 1, uncalled)


def _bound_by(
    modules: Sequence[Namespace],
    holdings: Holdings,
    sources: Sources,
    prototypes: Prototypes,
    lookups: Lookups | None,
) -> list[Bound]:
    functions = functions_of(holdings, sources.exports, prototypes.names())
    functions = with_lookups(functions, lookups, modules) if lookups else functions
    by_file = {x.get("__file__"): x for x in modules}
    for bound in functions:
        # Many modules may hold a function. It is mended in the one that declares it.
        if (place := sources.place_of(bound)) and place.file in by_file:
            bound.move_to(by_file[place.file], holdings)
    return functions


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


def _report(
    auditor: Auditor,
    outcome: Outcome,
    is_package: bool = False,
    uncalled: frozenset[Finding] = frozenset(),
) -> AuditReport:
    def correction(without: Collection[Finding]) -> str:
        return "\n".join(
            f"# In {printable(os.path.relpath(file))}:\n{text}" if is_package and file else text
            for file, text in auditor.corrections(without).items()
        )

    report = AuditReport(auditor.evidence)
    report.correction, report.outcome, report._uncalled = correction(()), outcome, uncalled
    report._printed_correction = correction(uncalled) if uncalled else report.correction
    return report
