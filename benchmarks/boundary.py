"""What the ctypes boundary adds to a call under a guard or wrap: in steady state, and at first."""

import ctypes
import tempfile
import time
from collections.abc import Callable
from contextlib import nullcontext
from ctypes import byref, c_float, c_int, c_size_t, c_void_p
from functools import partial
from operator import sub, truediv
from pathlib import Path
from typing import Any

import numpy as np
from harness import Batch, Report, argument_parser, compiled, medians, paired, repeated, scaled

import cublas_safe as cs

ROUNDS, CALLS, FIRST_CALLS = scaled(61, 7), 8192, 8
# Naming the driver makes it a library that uses CUDA. It never does, so no GPU adds noise.
SOURCE = """
#include <dlfcn.h>
void *start(void) { return dlopen("libcuda.so.1", RTLD_NOW); }
int nothing(void) { return 0; }
"""
P, N = c_void_p, c_int
ADDRESS, ONE = 0x7F00_0000_0000, byref(c_float(1))
CASES = {
    "no arguments": (None, ()),
    "4, undeclared": (None, (P(ADDRESS), P(ADDRESS), 1024, None)),
    "4, declared": ([P, P, c_size_t, P], (ADDRESS, ADDRESS, 1024, None)),
    "14, as for a GEMM": (
        [P, N, N, N, N, N, P, P, N, P, N, P, P, N],
        (ADDRESS, 0, 0, 64, 64, 64, ONE, ADDRESS, 64, ADDRESS, 64, ONE, ADDRESS, 64),
    ),
}


def binding(path: str, case: str, load: Callable[[str], Any] = ctypes.CDLL) -> Callable[[], object]:
    """A Python function around the foreign one, as bindings have."""
    function = load(path).nothing
    function.argtypes, arguments = CASES[case]
    return lambda: function(*arguments)


def microseconds(batch: Batch, count: int) -> float:
    start = time.perf_counter()
    batch(count)
    return (time.perf_counter() - start) / count * 1e6


def interleaved(contenders: dict[str, tuple[Batch, Any]]) -> dict[str, list[float]]:
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, (batch, within) in contenders.items():
            with within():
                batch(2)  # the first calls make the plans
                samples[name].append(microseconds(batch, CALLS))
    return samples


def wrapped_arrays(report: Report, plain_path: str, watched_path: str) -> None:
    """Beside a plain call that takes the addresses itself."""
    a, b, c = (np.ones((64, 64), np.float32) for _ in range(3))
    plain = ctypes.CDLL(plain_path).nothing
    plain.argtypes = [P] * 3
    calls = {"plain": lambda: plain(a.ctypes.data, b.ctypes.data, c.ctypes.data)}
    pointers = {
        "c_void_p": P,
        "POINTER(c_float)": ctypes.POINTER(c_float),
        "HostPtr": cs.HostPtr("float32", count=a.size),
    }
    for name, pointer in pointers.items():
        function = cs.wrap(watched_path).nothing
        function.argtypes = [pointer] * 3
        calls[name] = partial(function, a, b, c)
    samples = interleaved({name: (repeated(call), nullcontext) for name, call in calls.items()})
    rows = [[x, medians(samples)[x], paired(truediv, samples, x, "plain")] for x in pointers]
    report.table("Three NumPy arrays", ["declared as", "wrap, µs", "÷ ctypes with addresses"], rows)


def steady_state(report: Report, plain_path: str, watched_path: str) -> None:
    rows = []
    for case in CASES:
        plain, watched = (repeated(binding(path, case)) for path in (plain_path, watched_path))
        contenders = {
            "plain": (plain, nullcontext),
            "unguarded": (watched, nullcontext),
            "guarded": (watched, cs.guard),
            "wrapped": (repeated(binding(watched_path, case, cs.wrap)), nullcontext),
        }
        samples = interleaved(contenders)
        added = [paired(sub, samples, name, "plain") for name in list(contenders)[1:]]
        rows.append([case, medians(samples)["plain"], *added])
    headings = [
        "arguments",
        "ctypes, µs",
        "added with no guard open",
        "added by a guard",
        "by wrap",
    ]
    report.table("Steady state", headings, rows)


def first_calls(report: Report, path: str) -> None:
    """Of a guard, from callers of very different sizes."""
    function = ctypes.CDLL(path).nothing
    with cs.guard():
        rows = [["the first in the process", microseconds(repeated(function), 1), None]]
    batches = {}
    for count in (1, 100, 10_000):
        module = {f"array{i}": np.ones(4) for i in range(count)} | {"function": function}
        copies = "".join(f"    local{i} = array{i}\n" for i in range(min(count, 1000)))
        exec(f"def caller():\n{copies}    while True:\n        yield function()", module)
        batches[f"arrays in the module: {count:,}"] = repeated(module["caller"]().__next__)
    samples: dict[str, list[float]] = {name: [] for name in batches}
    for _ in range(ROUNDS * 5):
        for name, batch in batches.items():
            with cs.guard():
                samples[name].append(microseconds(batch, FIRST_CALLS))
    for name, time_taken in medians(samples).items():
        rows.append([name, time_taken, paired(truediv, samples, name, next(iter(samples)))])
    report.table("The first calls", ["call", "µs", "÷ the smallest caller"], rows)


def main() -> None:
    report = Report(argument_parser(__doc__).parse_args().json)
    with tempfile.TemporaryDirectory() as folder:
        plain, watched = Path(folder, "plain.c"), Path(folder, "watched.c")
        plain.write_text(SOURCE.replace("libcuda", "libother"))
        watched.write_text(SOURCE)
        plain_path, watched_path = compiled(plain, folder), compiled(watched, folder)
        first_calls(report, watched_path)
        steady_state(report, plain_path, watched_path)
        wrapped_arrays(report, plain_path, watched_path)


if __name__ == "__main__":
    main()
