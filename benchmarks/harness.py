"""Building, timing and reporting, shared by the benchmarks."""

import argparse
import gc
import json
import operator
import os
import random
import shlex
import statistics
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import machine

ROUNDS = 61
BATCH_SECONDS = 0.003
QUICK = "--quick" in sys.argv
"""Read before the parser runs, because the benchmarks' constants depend on it."""
_Setting = TypeVar("_Setting")

Batch = Callable[[int], object]
"""Makes the given number of calls, without waiting for the GPU."""

Contender = Callable[[], Batch]
"""Prepares a batch. Imports belong inside, so that a missing library costs only its own column."""

Samples = dict[str, list[float]]
"""Microseconds a call, for each contender and round."""


@dataclass(frozen=True)
class Timings:
    """Each contender has either a median and a time for each round, or a failure."""

    microseconds: dict[str, float]
    rounds: Samples
    failures: dict[str, str]


@dataclass(frozen=True)
class Ratio:
    """A ratio to show: the time of `subject` over that of `baseline`."""

    subject: str
    baseline: str

    def ratio(self, timings: Timings) -> float | None:
        if self.subject not in timings.rounds or self.baseline not in timings.rounds:
            return None
        return paired(operator.truediv, timings.rounds, self.subject, self.baseline)


def paired(
    compare: Callable[[float, float], float], samples: Samples, subject: str, baseline: str
) -> float:
    """The median of a comparison within each round, since the host's speed changes in between."""
    return statistics.median(map(compare, samples[subject], samples[baseline]))


def medians(samples: Samples) -> dict[str, float]:
    return {name: statistics.median(times) for name, times in samples.items()}


def scaled(full: _Setting, quick: _Setting) -> _Setting:
    return quick if QUICK else full


def repeated(call: Callable[[], object]) -> Batch:
    def batch(count: int) -> None:
        for _ in range(count):
            call()

    return batch


def race(
    contenders: Mapping[str, Contender],
    synchronize: Callable[[], object],
    rounds: int = ROUNDS,
    seconds: float = BATCH_SECONDS,
) -> Timings:
    """Return each contender's median time per call, over batches that end in `synchronize`.

    Every round runs every contender, in a new order, so that clock drift and heat fall on all
    alike. A contender that raises drops out with its reason and the others go on.
    """
    failures: dict[str, str] = {}
    ready: dict[str, tuple[Batch, int]] = {}
    for name, prepare in contenders.items():
        with _recording_failure(name, failures):
            batch = prepare()
            ready[name] = batch, _batch_size(batch, synchronize, seconds)

    samples: Samples = {name: [] for name in ready}
    order = random.Random(0)
    with _collector_paused():
        for _ in range(scaled(rounds, rounds // 2)):
            running = [name for name in ready if name not in failures]
            order.shuffle(running)
            for name in running:
                with _recording_failure(name, failures):
                    samples[name].append(_seconds_per_call(*ready[name], synchronize) * 1e6)
    finished = {name: times for name, times in samples.items() if name not in failures}
    return Timings(medians(finished), finished, failures)


def _seconds_per_call(batch: Batch, count: int, synchronize: Callable[[], object]) -> float:
    synchronize()
    start = time.perf_counter()
    batch(count)
    synchronize()
    return (time.perf_counter() - start) / count


def _batch_size(batch: Batch, synchronize: Callable[[], object], seconds: float) -> int:
    # The first calls load kernels and fill caches, and a short batch overstates the final wait.
    batch(2)
    count = 2
    for _ in range(2):
        count = max(2, round(seconds / _seconds_per_call(batch, count, synchronize)))
    return count


@contextmanager
def _recording_failure(name: str, failures: dict[str, str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        first_line = str(error).strip().partition("\n")[0]
        failures[name] = f"{type(error).__name__}: {first_line}"


@contextmanager
def _collector_paused() -> Iterator[None]:
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def compiled(source: Path, folder: str) -> str:
    """Build a C file into a shared library in `folder`, and return its path."""
    compiler, built = shlex.split(os.environ.get("CC", "cc")), f"{folder}/{source.stem}.so"
    subprocess.run([*compiler, "-O2", "-shared", "-fPIC", source, "-o", built], check=True)
    return built


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, allow_abbrev=False)
    parser.add_argument("--quick", action="store_true", help="fewer rounds and smaller sizes")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    return parser


def positive(text: str) -> int:
    """An argparse type for counts."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def shown(cell: object) -> str:
    if isinstance(cell, float):
        digits = 3 if abs(cell) < 2 else 2 if abs(cell) < 20 else 1 if abs(cell) < 200 else 0
        return f"{cell:,.{digits}f}"
    return "" if cell is None else str(cell)


def markdown(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = (headings, ["---"] * len(headings), *rows)
    return "\n".join("| " + " | ".join(map(shown, cells)) + " |" for cells in lines)


class Report:
    """Prints Markdown and rewrites the JSON file as it goes, so an interrupted run leaves both."""

    def __init__(self, json_path: Path | None) -> None:
        self._json_path = json_path
        self._figures: dict[str, Any] = {"quick": QUICK, "machine": machine.host(), "tables": {}}
        self.failures: list[str] = []

    def _save(self) -> None:
        if self._json_path:
            whole = {**self._figures, "failures": self.failures}
            self._json_path.write_text(json.dumps(whole, indent=1) + "\n")

    def header(self, facts: Mapping[str, str]) -> None:
        known = self._figures["machine"] = {**self._figures["machine"], **facts}
        print(", ".join(f"{name} {value}" for name, value in known.items()), flush=True)
        self._save()

    def table(
        self,
        title: str,
        headings: Sequence[str],
        rows: Sequence[Sequence[object]],
        failures: Mapping[str, str] | None = None,
    ) -> None:
        """Figures stay numbers, and are None where they could not be measured."""
        print(f"\n{title}\n\n{markdown(headings, rows)}", flush=True)
        rounded = [list(map(_rounded, row)) for row in rows]
        self._figures["tables"][title] = {"headings": headings, "rows": rounded}
        for name, reason in (failures or {}).items():
            self.failures.append(f"{name}: {reason}")
            print(f"- failed: {self.failures[-1]}", flush=True)
        self._save()

    def races(
        self, title: str, label: str, results: Mapping[str, Timings], targets: Sequence[Ratio]
    ) -> None:
        """The first baseline's time, and the ratios."""
        first, rows, failures = targets[0].baseline, [], {}
        for case, timings in results.items():
            rows.append(
                [case, timings.microseconds.get(first), *(x.ratio(timings) for x in targets)]
            )
            failures |= timings.failures
        headings = [label, f"{first}, µs", *(f"{x.subject} ÷ {x.baseline}" for x in targets)]
        self.table(title, headings, rows, failures)

    def parts(self, *parts: Callable[["Report"], object]) -> bool:
        """Run each part, even after one has raised. True if none has."""
        fine = True
        for part in parts:
            try:
                part(self)
            except Exception:
                traceback.print_exc()
                fine = False
        return fine


def _rounded(cell: object) -> object:
    return round(cell, 4) if isinstance(cell, float) else cell
