"""Groups repeats, and sets aside the errors that follow from an earlier one."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from .codes import CUDA, is_probe
from .events import Event, access_kind
from .prefixes import MOST_PROCESSES
from .routines import plain_name

MOST_CAUSES, MOST_NAMES = 200, 4
_ASSERT, _LAUNCH_FAILED = 710, 719
_HIDDEN_KERNEL_FAULTS = (700, 716, _LAUNCH_FAILED)
_LAST_ERROR_QUERIES = ("cudaGetLastError", "cudaPeekAtLastError")


def _remember(names: list[str], new: Iterable[str | None]) -> None:
    for name in new:
        if name and name not in names and len(names) < MOST_NAMES:
            names.append(name)


@dataclass(eq=False)
class Cause:
    """`example` is the repeat with the most detail. Each list keeps only its first few entries."""

    example: Event
    harmless: bool = False
    count: int = 0
    total_size: int = 0
    sources: list[str] = field(default_factory=list)
    callers: list[str] = field(default_factory=list)
    python: list[str] = field(default_factory=list)
    processes: list[str] = field(default_factory=list)
    consequences: int = 0
    consequence_names: list[str] = field(default_factory=list)
    noticed_at: str | None = None

    @property
    def is_error(self) -> bool:
        return not (self.harmless or self.example.warning)

    def repeat(self, event: Event) -> None:
        self.count += 1
        self.total_size += event.size
        _remember(self.sources, event.sources)
        _remember(self.callers, (event.caller,))
        _remember(self.python, (event.python,))
        _remember(self.processes, (event.process,))
        near, known = event.nearest, self.example.nearest
        if near and known and near.distance < known.distance and near.is_near:
            self.example = event

    def add_consequence(self, event: Event, count: int = 1) -> None:
        self.consequences += count
        if name := event.routine or event.kernel:
            _remember(self.consequence_names, (name.removesuffix("_v2"),))
        self.noticed_at = self.noticed_at or event.python


def _key(event: Event) -> Hashable:
    """Events with the same key are repeats."""
    call = event.kind, event.routine, event.kernel
    if event.code:
        return call, event.code.identity, None if event.routine or event.kernel else event.python
    if event.kind == "access":
        return call, access_kind(event), event.space, event.partial
    # Words that hold an address differ in every repeat.
    words = "" if event.kind == "program-failed" else event.text.partition("0x")[0]
    return call, event.parameter, event.warning, words, event.partial


class Grouping:
    def __init__(self) -> None:
        self.printed = 0
        """The errors that the sanitizer printed and would count."""
        self.printed_warnings = 0
        """The same for racecheck's warnings."""
        self.ungrouped: Counter[bool] = Counter()
        """Events past the limit on causes, by whether they are errors."""
        self.tool_failure: Cause | None = None
        """The notice that this run's tool cannot follow the program."""
        self._causes: dict[Hashable, Cause] = {}
        self._faults: dict[str, Cause] = {}
        self._latest: dict[str, Cause] = {}

    def start_run(self) -> None:
        self._faults.clear()
        self._latest.clear()
        self.tool_failure = None

    def add(self, event: Event) -> None:
        if event.kind == "addition":  # to the error that the program has just reported
            if latest := _of_process(self._latest, event.process):
                latest.noticed_at = latest.noticed_at or event.python
                latest.example.text = latest.example.text or event.text
            return
        notice = event.kind in ("unsupported-pools", "program-failed", "tool-failed")
        uncounted = notice or event.warning or event.kind == "unrecognised"
        self.printed += event.from_sanitizer and not uncounted
        self.printed_warnings += event.kind == "race" and event.warning
        harmless = self._is_probe(event)
        if not harmless and (origin := self._origin(event)):
            if not notice:
                origin.add_consequence(event)
            return
        key = (harmless, _key(event))
        if not (cause := self._causes.get(key)):
            if len(self._causes) >= MOST_CAUSES:
                self.ungrouped[not (harmless or event.warning)] += 1
                return
            cause = self._causes[key] = Cause(event, harmless)
        cause.repeat(event)
        if event.kind == "unrecognised":  # nothing is known to follow from it
            return
        if len(self._latest) < MOST_PROCESSES or event.process in self._latest:
            self._latest[event.process] = cause
            if event.stops_the_kernel or (event.code and event.code.sticky):
                self._faults[event.process] = cause
        if event.kind == "unsupported-pools":
            self.tool_failure = cause

    def _is_probe(self, event: Event) -> bool:
        if not (event.code and event.from_sanitizer):
            return False
        if event.routine in _LAST_ERROR_QUERIES:  # a library clears the error that it expected
            latest = self._latest.get(event.process)
            return bool(latest and latest.harmless and _same_code(latest.example, event))
        return is_probe(event.code, event.routine or "")

    def _origin(self, event: Event) -> Cause | None:
        if self.tool_failure and event.from_sanitizer:
            return self.tool_failure
        latest = _of_process(self._latest, event.process)
        if event.kind == "program-failed":
            is_explained = latest and latest.is_error
            return latest if is_explained else _of_process(self._faults, event.process)
        if event.kind == "uninitialised-copy":
            return latest if latest and _same_buffer(latest.example, event) else None
        if event.kind == "driver-message" and event.text.startswith("Sticky error"):
            return _of_process(self._faults, event.process)
        if not event.code:
            return None
        if event.code.sticky or event.code.may_hide_a_fault or event.code.number is None:
            fault = self.tool_failure or _of_process(self._faults, event.process)
            if fault and _could_give(fault.example, event):
                return fault
        if latest and not latest.harmless and _same_code(latest.example, event):
            told_again = latest.example.from_sanitizer and not event.from_sanitizer
            if told_again or event.routine in _LAST_ERROR_QUERIES:
                return latest
        return None

    def finish(self) -> list[Cause]:
        """The causes in the order of the log, less those that a later part of it explained."""
        causes = list(self._causes.values())
        for cause in list(causes):
            others = [other for other in causes if other is not cause and not other.harmless]
            if whole := next((o for o in others if _completes(o.example, cause.example)), None):
                whole.count += cause.count
                whole.consequences += cause.consequences
                _remember(whole.consequence_names, cause.consequence_names)
                causes.remove(cause)
            elif fault := next((o for o in others if _shown_by(cause.example, o.example)), None):
                fault.add_consequence(cause.example, cause.count + cause.consequences)
                causes.remove(cause)
        return causes


def _of_process(causes: dict[str, Cause], process: str) -> Cause | None:
    """A launcher may label the program's lines and not the sanitizer's, or the reverse."""
    if process:
        return causes.get(process) or causes.get("")
    return causes.get("") or next(reversed(causes.values()), None)


def _same_code(first: Event, second: Event) -> bool:
    return bool(first.code and second.code and first.code.identity == second.code.identity)


def _same_buffer(read: Event, copy: Event) -> bool:
    if read.kind != "uninitialised" or read.address is None or copy.address is None:
        return False
    return 0 <= read.address - copy.address < copy.size


def _could_give(fault: Event, later: Event) -> bool:
    """A poisoned context answers every call with one code, so another code is another fault."""
    assert later.code
    if later.code.library != CUDA or fault.kind == "unsupported-pools":
        return True
    if later.code.number is None:  # unreadable, most often because it was cut short
        return True
    if fault.code:
        return _same_code(fault, later)
    return later.code.number != _ASSERT or fault.kind in ("assertion", "other")


def _completes(whole: Event, part: Event) -> bool:
    """Whether `part` may be a repeat of `whole` that the log shows only in part."""
    if not part.partial or whole.partial:
        return False
    if part.kind == "status":
        return _same_code(whole, part)
    if part.kind == "unrecognised":  # the last line of a log that was cut
        return not whole.warning
    if part.kind == "other":  # a race's heading begins like any other message
        return whole.kind == "race"
    if part.kind == "access" and part.thread and part.kernel not in (None, whole.kernel):
        return False
    return whole.kind.endswith(part.kind)


def _may_be_one_call(status: Event, refusal: Event) -> bool:
    """The message calls cublasSgemm_v2 and cublasSgemmStridedBatched alike SGEMM."""
    return not status.routine or plain_name(refusal.routine or "") in plain_name(status.routine)


def _shown_by(status: Event, fault: Event) -> bool:
    """Buffering, or the order of a paste, can put the program's error before the fault."""
    if not status.code or (status.process and fault.process and status.process != fault.process):
        return False
    if fault.kind == "bad-argument":
        refused = status.code.name.endswith(("_INVALID_VALUE", "_NOT_SUPPORTED"))
        return refused and status.code.library != CUDA and _may_be_one_call(status, fault)
    if fault.inside_nccl:
        return status.code.name == "ncclUnhandledCudaError"
    if not fault.stops_the_kernel:
        return False
    if fault.kind == "assertion":
        return status.code.identity == _ASSERT
    if fault.kind == "barrier" and status.code.identity != _LAUNCH_FAILED:
        return False  # the others speak of an address
    return not status.from_sanitizer and status.code.identity in _HIDDEN_KERNEL_FAULTS
