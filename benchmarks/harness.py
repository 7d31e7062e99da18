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
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

ROUNDS = 61
BATCH_SECONDS = 0.003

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
class Target:
    """`subject` may take at most `limit` times as long as `baseline`."""

    subject: str
    baseline: str
    limit: float | None = None

    @property
    def heading(self) -> str:
        ratio = f"{self.subject} / {self.baseline}"
        return ratio if self.limit is None else f"{ratio}, target {self.limit:.2f}"

    def judge(self, timings: Timings) -> str:
        times = timings.microseconds
        if self.subject not in times or self.baseline not in times:
            return "not measured"
        ratio = paired(operator.truediv, timings.rounds, self.subject, self.baseline)
        if self.limit is None:
            return f"{ratio:.3f}"
        return f"{ratio:.3f} {verdict(ratio <= self.limit)}"


def paired(
    compare: Callable[[float, float], float], samples: Samples, subject: str, baseline: str
) -> float:
    """The median of a comparison within each round, since the host's speed changes in between."""
    return statistics.median(map(compare, samples[subject], samples[baseline]))


def medians(samples: Samples) -> dict[str, float]:
    return {name: statistics.median(times) for name, times in samples.items()}


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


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
        for _ in range(rounds):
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
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    return parser


def positive(text: str) -> int:
    """An argparse type for counts."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


class Report:
    """Prints Markdown and rewrites the JSON file as it goes, so an interrupted run leaves both."""

    def __init__(self, json_path: Path | None) -> None:
        self._json_path = json_path
        self._figures: dict[str, object] = {}

    def record(self, key: str, figures: object) -> None:
        self._figures[key] = figures
        if self._json_path:
            self._json_path.write_text(json.dumps(self._figures, indent=2) + "\n")

    def header(self, facts: Mapping[str, str]) -> None:
        print(", ".join(f"{name} {value}" for name, value in facts.items()), flush=True)
        self.record("machine", facts)

    def table(self, title: str, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        print(f"\n{title}\n")
        for cells in (headings, ["---"] * len(headings), *rows):
            print("| " + " | ".join(cells) + " |", flush=True)

    def races(
        self, title: str, label: str, results: Mapping[str, Timings], targets: Sequence[Target]
    ) -> None:
        """Show times, ratios and failures; `label` heads the column of the keys of `results`."""
        names = dict.fromkeys(
            name for timings in results.values() for name in timings.microseconds | timings.failures
        )
        times = [
            [case, *(_time_cell(timings, name) for name in names)]
            for case, timings in results.items()
        ]
        self.table(f"{title}, microseconds a call", [label, *names], times)
        ratios = [
            [case, *(target.judge(timings) for target in targets)]
            for case, timings in results.items()
        ]
        self.table(f"{title}, ratios", [label, *(target.heading for target in targets)], ratios)
        _print_failures(results)
        self.record(title, {case: asdict(timings) for case, timings in results.items()})


def _time_cell(timings: Timings, name: str) -> str:
    return f"{timings.microseconds[name]:.2f}" if name in timings.microseconds else "failed"


def _print_failures(results: Mapping[str, Timings]) -> None:
    cases: dict[tuple[str, str], list[str]] = {}
    for case, timings in results.items():
        for failure in timings.failures.items():
            cases.setdefault(failure, []).append(case)
    if cases:
        print()
    for (name, reason), where in cases.items():
        print(f"- {name} failed at {', '.join(where)}: {reason}", flush=True)
