"""What the hooks, a guard and wrap add to a call, beside compute-sanitizer."""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from ctypes import CDLL, byref, c_int, c_void_p, cast
from dataclasses import dataclass
from functools import partial
from operator import sub, truediv
from pathlib import Path
from typing import Any

import machine
import numpy as np
from harness import (
    BATCH_SECONDS,
    Batch,
    Report,
    Samples,
    argument_parser,
    compiled,
    medians,
    paired,
    positive,
    repeated,
    verdict,
)

import cublas_safe as cs
from cublas_safe._native import simulator
from cublas_safe._native.loader import load_cublas

ROUNDS, PEER_ROUNDS, PEER_SECONDS = 101, 3, 20
GUARD_MICROSECONDS, THUNK_NANOSECONDS, WRAP_MICROSECONDS = 1, 20, 3
GUARD_RATIOS = {64: 1.10, 1024: 1.01}
LEGEND = """
"No hook" calls cuBLAS's own address. Added times and ratios are medians over rounds, each of
which runs every column in a new order. The last two rows launch nothing, so the GPU adds no
noise: the guard checks all the unsupported call's operands, and the empty call has none to check.
A launch's jitter is larger than the inactive thunk's target, which the empty call decides."""


@dataclass(frozen=True)
class Contender:
    batch: Batch
    within: Callable[[], AbstractContextManager[object]] = nullcontext
    """Entered and left outside the timing."""


@dataclass(frozen=True)
class Case:
    name: str
    n: int
    routine: str = "cublasSgemm_v2"
    loop: str = "loop_sgemm"
    declined: bool = False


class Bench:
    """Make it before the first guard or wrap, while cuBLAS still gives its own addresses."""

    def __init__(self, loops: CDLL, cases: Sequence[Case]) -> None:
        side = max(case.n for case in cases)
        values = np.random.default_rng(0).random((3, side, side), np.float32)
        self._matrices = [cs.to_device(matrix) for matrix in values]
        self._loops, self._cublas, self._handle = loops, CDLL(load_cublas()), c_void_p()
        if status := self._cublas.cublasCreate_v2(byref(self._handle)):
            sys.exit(f"cublasCreate returned status {status}")
        self.synchronize = CDLL("libcuda.so.1").cuCtxSynchronize
        # As Python integers, which the hooks cannot find and repair.
        self.originals = {case.routine: self.address(case.routine) for case in cases}

    def address(self, routine: str) -> int:
        return cast(self._cublas[routine], c_void_p).value or 0

    def batch(self, case: Case, function: int) -> Batch:
        loop = self._loops[case.loop]
        loop.argtypes = [c_void_p] * 5 + [c_int] * 2
        pointers = [cs.classify(matrix).address for matrix in self._matrices]

        def batch(calls: int) -> None:
            status = loop(function, self._handle, *pointers, case.n, calls)
            if bool(status) != case.declined:
                raise RuntimeError(f"{case.name} returned status {status}")

        return batch

    def contenders(self, case: Case) -> dict[str, Contender]:
        """Proves first that the guard sees the calls of one column and not those of the other."""
        with cs.guard() as report:
            unhooked = self.batch(case, self.originals[case.routine])
            hooked = self.batch(case, self.address(case.routine))
            unhooked(2)
            hooked(1)
        if case.n and (report.checked[case.routine], report.unchecked[case.routine]) != (1, 0):
            raise RuntimeError(f"{case.name}: expected one fully checked call, but got {report}")
        return {
            "no hook": Contender(unhooked),
            "inactive thunk": Contender(hooked),
            "guard": Contender(hooked, cs.guard),
        }


def sample(
    contenders: Mapping[str, Contender], synchronize: Callable[[], object], rounds: int
) -> Samples:
    """All get one batch size, so that the wait at the end of a batch cancels in a difference."""

    def seconds(contender: Contender, calls: int) -> float:
        with contender.within():
            contender.batch(1)
            synchronize()
            start = time.perf_counter()
            contender.batch(calls)
            synchronize()
            return (time.perf_counter() - start) / calls

    calls = 2
    for _ in range(2):
        calls = max(2, round(BATCH_SECONDS / seconds(next(iter(contenders.values())), calls)))
    samples: Samples = {name: [] for name in contenders}
    order = random.Random(0)
    for _ in range(rounds):
        for name in order.sample(list(contenders), len(contenders)):
            samples[name].append(seconds(contenders[name], calls) * 1e6)
    return samples


def judged(value: float, limit: float | None, digits: int) -> str:
    target = "" if limit is None else f" (target {limit:g}: {verdict(value <= limit)})"
    return f"{value:.{digits}f}{target}"


def time_guard(bench: Bench, cases: Sequence[Case], rounds: int, report: Report) -> dict[str, Any]:
    rows, figures = [], {}
    for case in cases:
        try:
            samples = sample(bench.contenders(case), bench.synchronize, rounds)
        except RuntimeError as error:
            print(f"- failed: {error}")
            continue
        thunk = paired(sub, samples, "inactive thunk", "no hook") * 1e3
        guard = paired(sub, samples, "guard", "no hook")
        ratio = paired(truediv, samples, "guard", "no hook")
        times = medians(samples)
        figures[case.name] = {**times, "thunk adds, ns": thunk, "guard adds": guard, "ratio": ratio}
        rows.append(
            [
                case.name,
                *(f"{microseconds:.3f}" for microseconds in times.values()),
                judged(thunk, None if case.n else THUNK_NANOSECONDS, 1),
                judged(guard, GUARD_MICROSECONDS, 3),
                judged(ratio, None if case.declined else GUARD_RATIOS.get(case.n), 3),
            ]
        )
    headings = ["no hook", "inactive thunk", "guard", "thunk adds, ns", "guard adds", "ratio"]
    report.table("A C loop, microseconds a call", ["call", *headings], rows)
    report.record("guard", figures)
    return figures


def time_wrap(loops: CDLL, rounds: int, report: Report) -> None:
    rows, figures, wrapped = [], {}, cs.wrap(loops)
    for count in (0, 4, 14):
        name = f"add_{count}"
        getattr(loops, name).argtypes = [c_int] * count
        contenders = {
            column: Contender(repeated(partial(getattr(library, name), *range(count))))
            for column, library in (("ctypes", loops), ("wrap", wrapped))
        }
        samples = sample(contenders, lambda: None, rounds)
        times, extra = medians(samples), paired(sub, samples, "wrap", "ctypes")
        figures[count] = {**times, "wrap adds": extra}
        cells = (f"{microseconds:.3f}" for microseconds in times.values())
        rows.append([str(count), *cells, judged(extra, WRAP_MICROSECONDS, 3)])
    headings = ["integer arguments", "ctypes", "wrap", "wrap adds"]
    report.table("A ctypes call, microseconds", headings, rows)
    report.record("wrap", figures)


def time_sanitizer(
    library: str, sizes: Sequence[int], ours: dict[str, Any], report: Report
) -> None:
    if not (sanitizer := shutil.which("compute-sanitizer")):
        print("\ncompute-sanitizer was not measured: it is not on PATH")
        return
    command = [sanitizer, sys.executable, __file__, "--peer", library, "--sizes", *map(str, sizes)]
    try:
        output = subprocess.check_output(command, text=True, timeout=PEER_SECONDS)
    except subprocess.SubprocessError as error:
        print(f"\ncompute-sanitizer was not measured: {error}")
        return
    times = json.loads(next(line for line in output.splitlines() if line.startswith("{")))
    rows = [
        [name, f"{times[name]:.1f}", f"{times[name] / x['no hook']:.1f}", f"{x['ratio']:.3f}"]
        for name, x in ours.items()
        if name in times
    ]
    headings = ["call", "microseconds", "compute-sanitizer / no hook", "guard / no hook"]
    report.table("The same loop under compute-sanitizer", headings, rows)
    report.record("compute-sanitizer", times)


def be_the_peer(library: str, cases: Sequence[Case]) -> None:
    bench = Bench(CDLL(library), cases)
    samples: Samples = {}
    for case in cases:
        contender = Contender(bench.batch(case, bench.originals[case.routine]))
        samples |= sample({case.name: contender}, bench.synchronize, PEER_ROUNDS)
    print(json.dumps(medians(samples)))


def main() -> int:
    """Return 1 if one of our own calls failed. A missed target or a failed peer is only shown."""
    parser = argument_parser(__doc__)
    parser.add_argument("--sizes", type=positive, nargs="+", default=[*GUARD_RATIOS], metavar="N")
    parser.add_argument("--rounds", type=positive, default=ROUNDS)
    parser.add_argument("--peer", help=argparse.SUPPRESS)
    options = parser.parse_args()
    cases = [Case(f"SGEMM, n={n}", n) for n in options.sizes]
    if options.peer:
        be_the_peer(options.peer, cases)
        return 0
    cases += [
        Case("unsupported GemmEx", 64, "cublasGemmEx", "loop_unsupported", declined=True),
        Case("SGEMM, n=0", 0),
    ]
    with tempfile.TemporaryDirectory() as folder:
        library = compiled(Path(__file__).with_name("guard_loops.c"), folder)
        report = Report(options.json)
        bench = Bench(CDLL(library), cases)
        dry_run = {"GPU": "none: these are the simulator's times, and say nothing about a GPU"}
        report.header(dry_run if simulator.active() else machine.describe())
        print(LEGEND)
        figures = time_guard(bench, cases, options.rounds, report)
        time_wrap(CDLL(library), options.rounds, report)
        time_sanitizer(library, options.sizes, figures, report)
    return int(len(figures) < len({case.name for case in cases}))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except cs.NoDeviceError as error:
        sys.exit(str(error))
