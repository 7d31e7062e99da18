"""Sums up: each cause, then what of the user's code was not checked, and a line of verdict."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from .causes import causes_of
from .colour import Paint, plain
from .evidence import Evidence
from .finding import Finding
from .front_end import setting
from .messages.gaps import SILENCE, UNREAD_KERNELS
from .text import counted, listing, printable, some_of

_MOST_LIBRARIES = 3


@dataclass
class Summary:
    evidence: Evidence
    gaps: Iterable[str]
    simulated: bool = False
    sanitized: bool = False
    notes: Sequence[str] = ()
    failures: Sequence[str] = ()
    """Reasons to fail that are no findings."""
    status: int = 0
    """The program's own exit status."""
    noun: str = "call"
    by_library: bool = True
    unlisted: Collection[Finding] = ()
    """They are counted, but have had their one line."""
    paint: Paint = plain

    def paragraphs(self) -> list[str]:
        """If there is nothing else to say, the verdict is all."""
        paint, causes = self.paint, causes_of(self.evidence)
        causes.sort(key=lambda cause: cause.first.severity != "error")
        listed = (cause for cause in causes if cause.first not in self.unlisted)
        found = [line for cause in listed for line in cause.in_brief(paint)]
        lists = (("found:", found), ("not checked:", self.not_checked()))
        errors = sum(cause.first.severity == "error" for cause in causes)
        return [
            *("\n  ".join([paint("strong", title), *lines]) for title, lines in lists if lines),
            *map(printable, (*self.evidence.unmatched_ignores(), *self.notes)),
            *(f"{paint('error', 'error:')} {printable(failure)}" for failure in self.failures),
            self._verdict(errors, len(causes) - errors),
        ]

    def not_checked(self) -> list[str]:
        return list(map(printable, self._not_checked()))

    def _not_checked(self) -> Iterator[str]:
        others = (SILENCE, *self.evidence.unmatched_ignores())
        gaps = [gap for gap in self.gaps if gap not in others]
        for library, launches in sorted(self.evidence.kernels.items()):
            start = UNREAD_KERNELS.format(library, "")
            if reasons := [gap for gap in gaps if gap.startswith(start)]:
                gaps = [gap for gap in gaps if gap not in reasons]
                why = "; or ".join(reason.removeprefix(start) for reason in reasons)
                unread = counted(launches["unread"], "launch")
                yield f"the kernels of {unread} from {library}: {why}"
            if launches["part"] and not (self.simulated or self.sanitized):
                yield (
                    f"some accesses of {counted(launches['part'], 'launch')} from {library}, which "
                    f"show only when the kernel runs; {setting('sanitize')} checks them"
                )
        yield from self._unchecked_calls()
        yield from (f"gap: {gap}" for gap in gaps)

    def _unchecked_calls(self) -> Iterator[str]:
        by_reason: dict[str, list[str]] = {}
        for name, calls in self.evidence.foreign_unchecked.most_common():
            by_reason.setdefault(_why_unchecked(name), []).append(f"{name} ({calls:,})")
        yield from (why.format(some_of(x)) for why, x in by_reason.items())

    def _verdict(self, errors: int, warnings: int) -> str:
        counts = [counted(n, noun) for n, noun in ((errors, "error"), (warnings, "warning")) if n]
        found, failed = listing(counts) or "no findings", self.paint("error", "failed")
        if errors:
            found = f"{failed}: {found}"
        elif self.failures:
            found = f"{failed}, with {found}"
        elif self.status:
            found = f"{failed}: the program's status is {self.status}; {found}"
        elif warnings:
            found = self.paint("warning", f"no errors, {found}")
        else:
            found = self.paint("good", found)
        checked = listing(list(self._checked()))
        nothing = f"no {'other ' * bool(errors or warnings)}{self.noun} was checked"
        done = f"checked {checked}" if checked else nothing
        where = ", on the simulator" * self.simulated + ", under compute-sanitizer" * self.sanitized
        return f"{found}; {printable(done)}{where}"

    def _checked(self) -> Iterator[str]:
        """By library, since a total alone may be all a framework's own."""
        evidence, rest = self.evidence, self.evidence.checked.total()
        named = evidence.checked_by_library.most_common(_MOST_LIBRARIES * self.by_library)
        for library, calls in named:
            rest -= calls
            yield f"{counted(calls, self.noun)} from {library}"
        if rest > 0:
            yield counted(rest, f"other {self.noun}" if named else self.noun)
        if launches := evidence.launches["foreign"]:
            yield f"{counted(launches, 'launch')} of your kernels"
        if evidence.audited:
            yield counted(len(evidence.audited), "declaration")


def _why_unchecked(name: str) -> str:
    from .._contracts.table import ROUTINES  # a clean run never needs it

    if name not in ROUTINES:
        return f"your calls of {{}}, with no contract; {setting('sanitize')} checks their kernels"
    if part := ROUTINES[name].family.in_part:
        return f"parts of your calls of {{}}, such as the extent of {part}"
    if any(data.table for data in ROUTINES[name].family.data.values()):
        return f"parts of your calls of {{}}; {setting('deep')} also reads their pointer tables"
    return "parts of your calls of {}; `cublas-safe rules ROUTINE` shows what its contract covers"
