"""What the hooks, a guard and wrap add to a call, beside compute-sanitizer."""

import argparse
import json
import random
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
    scaled,
)

import cublas_safe as cs
from cublas_safe._native.loader import load_cublas
from cublas_safe._tools.run.sanitizer import find_sanitizer

ROUNDS, PEER_ROUNDS, PEER_SECONDS = scaled(101, 61), 3, 20
SIZES = [64, 1024]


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
        calls = max(2, round(BATCH_SECONDS / max(seconds(x, calls) for x in contenders.values())))
    samples: Samples = {name: [] for name in contenders}
    order = random.Random(0)
    for _ in range(rounds):
        for name in order.sample(list(contenders), len(contenders)):
            samples[name].append(seconds(contenders[name], calls) * 1e6)
    return samples


def time_guard(
    bench: Bench, cases: Sequence[Case], rounds: int, report: Report
) -> dict[str, float]:
    """Returns the microseconds of each case with no hook."""
    rows, plain, failures = [], {}, {}
    for case in cases:
        try:
            samples = sample(bench.contenders(case), bench.synchronize, rounds)
        except RuntimeError as error:
            failures[case.name] = str(error)
            continue
        plain[case.name] = medians(samples)["no hook"]
        added = (paired(sub, samples, name, "no hook") for name in ("inactive thunk", "guard"))
        ratio = paired(truediv, samples, "guard", "no hook") if case.n and not case.declined else ""
        rows.append([case.name, plain[case.name], *added, ratio])
    headings = ["call", "no hook, µs", "added with no guard open", "added by a guard"]
    report.table("A C loop", [*headings, "guard ÷ no hook"], rows, failures)
    return plain


def time_wrap(loops: CDLL, rounds: int, report: Report) -> None:
    rows, wrapped = [], cs.wrap(loops)
    for count in (0, 4, 14):
        name = f"add_{count}"
        getattr(loops, name).argtypes = [c_int] * count
        contenders = {
            column: Contender(repeated(partial(getattr(library, name), *range(count))))
            for column, library in (("ctypes", loops), ("wrap", wrapped))
        }
        samples = sample(contenders, lambda: None, rounds // 4 + 1)
        rows.append([count, medians(samples)["ctypes"], paired(sub, samples, "wrap", "ctypes")])
    report.table("Integers", ["integer arguments", "ctypes, µs", "wrap adds, µs"], rows)


def time_sanitizer(
    library: str, sizes: Sequence[int], plain: dict[str, float], report: Report
) -> None:
    peer = [sys.executable, __file__, "--peer", library, "--sizes", *map(str, sizes)]
    rows, failures = [], {}
    try:
        output = subprocess.check_output(
            [find_sanitizer({}), *peer], text=True, timeout=PEER_SECONDS
        )
        times = json.loads(next(line for line in output.splitlines() if line.startswith("{")))
        rows = [[name, times[name] / plain[name]] for name in plain if name in times]
    except (ValueError, subprocess.SubprocessError) as error:
        failures["compute-sanitizer"] = str(error)
    report.table("compute-sanitizer", ["call", "compute-sanitizer ÷ no hook"], rows, failures)


def be_the_peer(library: str, cases: Sequence[Case]) -> None:
    bench = Bench(CDLL(library), cases)
    samples: Samples = {}
    for case in cases:
        contender = Contender(bench.batch(case, bench.originals[case.routine]))
        samples |= sample({case.name: contender}, bench.synchronize, PEER_ROUNDS)
    print(json.dumps(medians(samples)))


def main() -> int:
    """Return 1 if one of our own calls failed. A failed peer is only shown."""
    parser = argument_parser(__doc__)
    parser.add_argument("--sizes", type=positive, nargs="+", default=SIZES, metavar="N")
    parser.add_argument("--rounds", type=positive, default=ROUNDS)
    parser.add_argument("--peer", help=argparse.SUPPRESS)
    options = parser.parse_args()
    cases = [Case(f"SGEMM, n={n}", n) for n in options.sizes]
    if options.peer:
        be_the_peer(options.peer, cases)
        return 0
    cases += [
        Case("GemmEx that cuBLAS declines", 64, "cublasGemmEx", "loop_unsupported", declined=True),
        Case("SGEMM, n=0", 0),
    ]
    with tempfile.TemporaryDirectory() as folder:
        library = compiled(Path(__file__).with_name("guard_loops.c"), folder)
        report = Report(options.json)
        bench = Bench(CDLL(library), cases)
        report.header(machine.describe())
        figures = time_guard(bench, cases, options.rounds, report)
        time_wrap(CDLL(library), options.rounds, report)
        time_sanitizer(library, options.sizes, figures, report)
    return int(len(figures) < len({case.name for case in cases}))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except cs.NoDeviceError as error:
        sys.exit(str(error))
