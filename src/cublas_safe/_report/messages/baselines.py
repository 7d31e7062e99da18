"""What a run says of its baseline."""

from collections import Counter
from collections.abc import Iterator

from ..baseline_entries import Entry
from ..text import counted

MAY_HIDE_NEW = "some findings were lost, so a new one may be among them"
LACKS_VIA = (
    "some entries have no `via`, and so accept their fault from any caller; "
    "write the baseline again"
)
_MOST_LISTED = 20


def compared(
    path: str, accepted: int, known: Counter[Entry], found: Counter[Entry]
) -> Iterator[str]:
    yield f"the baseline {path} accepted {counted(accepted, 'known fault')}"
    for entry in sorted(found - known):
        yield (
            f"the baseline accepts this at {counted(known[entry], 'place')}, but it is now "
            f"at {found[entry]}, so all are reported: {entry}"
        )


def written(
    path: str, before: Counter[Entry], after: Counter[Entry], incomplete: str | None
) -> Iterator[str]:
    yield (
        f"wrote the baseline {path}, with {counted(after.total(), 'known fault')}: "
        f"{(after - before).total():,} added, {(before - after).total():,} removed"
    )
    yield from _listed("removed from the baseline", before - after)
    if incomplete:
        yield f"the baseline may lack some faults, and none was removed, because {incomplete}"


def of_stale(stale: Counter[Entry], incomplete: str | None) -> Iterator[str]:
    if stale and incomplete:
        missed = counted(stale.total(), "known fault")
        yield f"this run did not report {missed}, perhaps only because {incomplete}"
    elif stale:
        yield from _listed("stale in the baseline", stale)
        yield "what is stale did not occur or was ignored; write the baseline again to remove it"


def _listed(heading: str, entries: Counter[Entry]) -> Iterator[str]:
    for entry, places in sorted(entries.items())[:_MOST_LISTED]:
        yield f"{heading}: {entry} ({counted(places, 'place')})"
    if len(entries) > _MOST_LISTED:
        yield f"{heading}: {len(entries) - _MOST_LISTED:,} more"
