"""What the map of arrays adds to an allocation and to the taking of an address, what a lookup
costs, and the map's memory."""

import ctypes
import importlib
import multiprocessing
import os
import random
import resource
import tempfile
import time
import timeit
from functools import partial
from multiprocessing.connection import Connection
from operator import sub
from pathlib import Path

from harness import Batch, Report, argument_parser, compiled, paired, race, scaled

import cublas_safe as cs
from cublas_safe._guard import allocators
from cublas_safe._native import ffi, lib

ALLOCATIONS = scaled(10_000_000, 500_000)
CASES = [
    ("numpy", "", "numpy.empty(16)"),
    ("numpy", "", "numpy.empty(1000)"),
    ("cupy", "", "cupy.empty(100, 'f4')"),
    ("torch", "", "torch.empty(100, device='cuda')"),
]
ADDRESSES = [
    ("numpy", "x = numpy.ones((4, 4))", "x.ctypes.data"),
    ("numpy", "x = numpy.ones((4, 4))", "memoryview(x)"),
    ("cupy", "x = cupy.ones((4, 4))", "x.data.ptr"),
    ("torch", "x = torch.ones(4, 4)", "x.data_ptr()"),
    ("torch", "on_gpu = torch.ones(4, 4, device='cuda')", "on_gpu.data_ptr()"),
]
LOOP = """
void loop(int (*find)(unsigned long, void *), unsigned long *addresses, int count, int times) {
    long found[32];
    while (times--)
        for (int i = 0; i < count; i++) find(addresses[i], found);
}
"""


def watch() -> None:
    with cs.guard():
        allocators.install()


def serve(connection: Connection, library: str, setup: str, statement: str, watched: bool) -> None:
    if watched:
        guard = cs.guard()  # it stays open until the process is ended
        guard.__enter__()
    timer = None
    while True:
        count = connection.recv()
        try:
            if not timer:
                exec(f"import {library}; {setup}", variables := {})
                timer = timeit.Timer(statement, globals=variables)
            connection.send(timer.timeit(count))
        except Exception as error:
            connection.send(error)


def in_own_process(library: str, setup: str, statement: str, watched: bool) -> Batch:
    """The feeds cannot be taken out again. Forked twins have the same layout in memory."""
    importlib.import_module(library)
    ours, theirs = multiprocessing.Pipe()
    arguments = (theirs, library, setup, statement, watched)
    multiprocessing.get_context("fork").Process(target=serve, args=arguments, daemon=True).start()

    def batch(count: int) -> None:
        ours.send(count)
        if isinstance(answer := ours.recv(), Exception):
            raise answer

    batch(1)  # it runs the setup
    return batch


def added_costs(report: Report, title: str, what: str, cases: list[tuple[str, str, str]]) -> None:
    rows, failures = [], {}
    for library, setup, statement in cases:
        start = partial(in_own_process, library, setup, statement)
        contenders = {"plain": partial(start, False), "watched": partial(start, True)}
        timings = race(contenders, lambda: None, rounds=scaled(101, 41), seconds=0.01)
        for child in multiprocessing.active_children():
            child.terminate()
        if timings.failures:
            failures[statement] = min(timings.failures.values())
            rows.append([statement, None, None])
        else:
            added = paired(sub, timings.rounds, "watched", "plain")
            rows.append([statement, timings.microseconds["plain"], added])
    report.table(title, [what, "µs", "added once it is watched"], rows, failures)


def lookups(report: Report) -> None:
    """Of 64 addresses in turn, as a program's inner loop has them."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "loop.c").write_text(LOOP)
        loop = ctypes.CDLL(compiled(Path(folder, "loop.c"), folder)).loop
    find = ctypes.c_void_p(int(ffi.cast("uintptr_t", ffi.addressof(lib, "cs_find_array"))))
    rows, base, times = [], 1 << 44, 20_000
    for count in (100, 10_000, scaled(1_000_000, 100_000)):
        starts = range(base, base + count * 1024, 1024)
        for start in starts:
            lib.cs_array_born(lib.CS_BY_TORCH, start, 512, 0)
        row = [f"{count:,}"]
        for offset in (0, 256, 512):
            chosen = [start + offset for start in random.Random(0).sample(starts, 64)]
            began = time.perf_counter()
            loop(find, (ctypes.c_ulong * 64)(*chosen), 64, times)
            each = (time.perf_counter() - began) / (64 * times) * 1e9
            row.append(each)
        rows.append(row)
        lib.cs_forget_arrays(base, count * 1024)
    report.table("A lookup, ns", ["live arrays", "first byte", "inside", "in no array"], rows)


def memory(report: Report) -> None:
    import numpy

    watch()
    dice, live, rows = random.Random(0), [None] * 1000, []
    sizes = [dice.randint(1, 4000) for _ in range(10_007)]
    for done in range(1, ALLOCATIONS + 1):
        live[done % 1000] = numpy.empty(sizes[done % 10_007], "u1")
        if done > 1000:  # the note of one more view
            memoryview(live[done * 7 % 1000][done % 13 :])
        if done in (ALLOCATIONS // 100, ALLOCATIONS // 10, ALLOCATIONS):
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            resident = pages * resource.getpagesize() // 1024
            rows.append([f"{done:,}", lib.cs_array_count(), resident])
    report.table("With 1,000 live arrays", ["allocations", "entries", "resident KiB"], rows)


def main() -> None:
    report = Report(argument_parser(__doc__).parse_args().json)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    added_costs(report, "Allocations", "an allocation and its free", CASES)
    added_costs(report, "Addresses", "taking an address", ADDRESSES)
    memory(report)
    lookups(report)


if __name__ == "__main__":
    main()
