"""Writes what the shim's lowest layer knows of libraries, routines, callers and rules."""

import fnmatch
import json
import re
from collections.abc import Iterable, Iterator

from constants import constant
from exports import listed

from cublas_safe._contracts.callers import CALLERS, FRAMEWORK_OF, LIBRARY_NAMESPACES
from cublas_safe._contracts.elements import ELEMENTS, POINTEES
from cublas_safe._contracts.failures import NO_STATUS, TOO_FREQUENT
from cublas_safe._contracts.library import Library
from cublas_safe._contracts.parameters import kind_of
from cublas_safe._contracts.routine import Routine
from cublas_safe._contracts.table import EXEMPT, LIBRARIES, ROUTINES
from cublas_safe._contracts.vocabulary import PER_ROUTINE, SIDES
from cublas_safe._report.messages.context import STICKY_ERRORS
from cublas_safe._report.rules import DEAD_CONTEXT_RULES, VERDICTS

_SIMULATOR = "libcublas_safe_simulator.so"
"""It holds every library's functions."""
_NUMBERS = {name: number for number, name in enumerate(ROUTINES)}


def _texts(name: str, texts: Iterable[str]) -> str:
    return f"const char *const {name}[] = {{{', '.join(map(json.dumps, texts))}, NULL}};\n"


def _effect(routine: Routine) -> str:
    effect, names = routine.family.effect, list(routine.family.arguments)
    if not effect:
        return "{0}"
    arguments = (names.index(x) if x else -1 for x in effect.arguments)
    return f"{{{constant(effect.kind)}, {', '.join(map(str, arguments))}, {SIDES[effect.side]}}}"


def _matches(name: str, patterns: str) -> int:
    return int(any(fnmatch.fnmatchcase(name, x) for x in patterns.split()))


def _statuses(statuses: Iterable[int]) -> str:
    return f"(const int[]){{{', '.join(map(str, (*statuses, 0)))}}}"


def _patterns(text: str) -> str:
    return f"(const char *const[]){{{', '.join([*map(json.dumps, text.split()), 'NULL'])}}}"


def _made_kind(routine: Routine) -> int:
    """The kind of the handle that it makes in its first argument, or else 0."""
    effect, first = routine.family.effect, next(iter(routine.parameters.values()), "")
    if effect and effect.kind == "creates" and routine.library.handle:
        return 0 if routine.library.handle.numbered else LIBRARIES.index(routine.library) + 1
    return kind_of(first.removesuffix(" *")) if routine.makes_handle else 0


def _row(routine: Routine) -> str:
    family, library = routine.family, routine.library
    types = ", ".join(str(ELEMENTS[routine.types[name]].code) for name in PER_ROUTINE)
    fields = {
        "name": json.dumps(routine.name),
        "number": _NUMBERS[routine.name],
        "arguments": json.dumps(" ".join(family.arguments)),
        "query": json.dumps(routine.query) if routine.query else "NULL",
        "library": f"&cs_libraries[{LIBRARIES.index(library)}]",
        "effect": _effect(routine),
        "argument_count": len(family.arguments),
        "types": f"{{{types}}}",
        "has_data": int(bool(family.data or family.unchecked)),
        "is_copy": int(bool(family.copy)),
        "per_thread": int(routine.name.endswith(("_ptsz", "_ptds"))),
        "changes_state": int(routine.changes_state),
        "queues_work": int(bool(family.data) and family.queues_work),
        "stream_is_unknown": int(routine.stream_is_unknown),
        "unaligned_scalars": _matches(routine.name, library.unaligned_scalars),
        "moves_bits": _matches(routine.name, library.moves_bits),
        "has_status": int(routine.returns == library.status),
        "makes_kind": _made_kind(routine),
        "ends_handle": _matches(routine.name, "*Destroy *Destroy_v2 *DestroyGenerator *Unload"),
        "is_wait": _matches(routine.name, "cu*Synchronize*"),
    }
    return f"    {{{', '.join(f'.{key} = {value}' for key, value in fields.items())}}},\n"


def _library(library: Library) -> str:
    kind, failures = library.handle, library.failures
    tried = (f"{{{status}, {_patterns(text)}}}, " for status, text in failures.tried.items())
    fields = {
        "number": LIBRARIES.index(library),
        "covers_inner_calls": int(library.inner_calls == "covered"),
        "prefix": json.dumps(library.prefix),
        "refusal": library.refusal,
        "pending": failures.pending,
        **{x: _statuses(getattr(failures, x)) for x in ("misuse", "runtime_retries")},
        **{x: _patterns(getattr(failures, x)) for x in ("also", "queries", "runtime_probes")},
        "tried": f"(const cs_tried[]){{{''.join(tried)}{{0}}}}",
        **{x: json.dumps(getattr(kind, x, "")) for x in ("create", "destroy")},
        "numbered_handles": int(bool(kind and kind.numbered)),
        "handles_made_unseen": int(bool(kind and kind.made_unseen)),
        "handles_can_leak": int(bool(kind and kind.can_leak)),
    }
    return f"    {{{', '.join(f'.{key} = {value}' for key, value in fields.items())}}},\n"


def _exports_without_rows() -> Iterator[str]:
    counted = {x: f"{x.prefix}*" for x in LIBRARIES if x.exempt is not None}
    harmless = set()
    for library in LIBRARIES:
        if library.unfollowed is not None:
            counted[library] = f"{library.prefix}[A-Z]*"
            known = fnmatch.filter(listed(), counted[library])
            harmless |= {name for name in known if not _matches(name, library.unfollowed)}
    yield _texts("cs_counted_prefixes", counted.values())
    yield _texts("cs_rowless_prefixes", (counted[x] for x in counted if not x.families))
    yield _texts("cs_exempt", EXEMPT)
    private = [pattern for pattern, why in EXEMPT.items() if why.startswith("is in no header")]
    yield _texts("cs_unwatched", [*NO_STATUS.split(), *TOO_FREQUENT.split(), *private])
    yield _texts("cs_harmless", sorted(harmless))
    yield f"const size_t cs_harmless_count = {len(harmless)};\n"


def source() -> Iterator[str]:
    yield '#include "core/core.h"\nconst cs_library cs_libraries[] = {\n'
    yield from map(_library, LIBRARIES)
    yield "};\nconst cs_routine cs_routines[] = {\n"
    yield from map(_row, ROUTINES.values())
    yield "};\nconst cs_caller_pattern cs_caller_patterns[] = {\n"
    for kind, patterns, label, _ in CALLERS:
        yield from (f'    {{"{x}", "{label}", {constant(kind)}}},\n' for x in patterns.split())
    yield "    {0}};\n"

    files = [pattern for library in LIBRARIES for pattern in library.files]
    yield _texts("cs_described_files", [*files, _SIMULATOR])
    stems = (re.split(r"[.\[*]", pattern)[0] for pattern in files)
    yield _texts("cs_cuda_libraries", stems)
    yield _texts("cs_framework_packages", FRAMEWORK_OF)
    yield from _exports_without_rows()
    yield _texts("cs_library_namespaces", LIBRARY_NAMESPACES)
    yield "const cs_pointee cs_pointees[] = {\n"
    for name, element in POINTEES.items():
        yield f'    {{"{name}", {ELEMENTS[element].code}}},\n'
    yield "    {0}};\n"

    cases = "".join(f"case {x.code}: return {x.itemsize}; " for x in ELEMENTS.values())
    yield f"int cs_itemsize(int type) {{ switch (type) {{ {cases}}} return 0; }}\n"
    cases = "".join(f"case {x.code}: return {constant(x.kind)}; " for x in ELEMENTS.values())
    yield f"int cs_kind_of_element(int type) {{ switch (type) {{ {cases}}} return CS_RECORDS; }}\n"
    yield f"static {_texts('rule_ids', VERDICTS)}"
    yield "const char *cs_rule_id(int rule) { return rule_ids[rule]; }\n"
    deaths = " || ".join(f"rule == {constant(rule)}" for rule in DEAD_CONTEXT_RULES)
    yield f"bool cs_means_dead_context(int rule) {{ return {deaths}; }}\n"
    sticky = " || ".join(f"error == {code}" for code in STICKY_ERRORS)
    yield f"bool cs_is_sticky(int error) {{ return error && ({sticky}); }}\n"
