"""What the guard adds to a kernel launch, in a C loop over the driver's cuLaunchKernel.

It needs nvcc. With CUBLAS_SAFE_SIMULATE=1 it runs on the simulator.
"""

import ctypes
import random
import re
import statistics
import struct
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import nullcontext
from ctypes import byref, c_double, c_void_p
from operator import sub, truediv
from pathlib import Path

import machine
from harness import Report, argument_parser, compiled, paired, scaled

import cublas_safe as cs
from cublas_safe._native import simulator

ROUNDS, LAUNCHES, SIZES = scaled(201, 61), 300, scaled(200, 60)
SOURCE = Path(__file__).with_name("launch_kernels.cu")
LARGEST_SIDE = 2048
MOVING, FRAMEWORKS = "the same, with a new address each time", "a framework's"
BLOCKS: dict[str, Callable[[int, int], int]] = {
    "sum": lambda rows, columns: -(-rows * columns // 256),
    "grid_stride": lambda *_: 528,
    "bias": lambda *_: 528,
    "transpose": lambda rows, columns: -(-rows * columns // 256),
    "row_norms": lambda rows, _: rows,
    "product": lambda rows, _: (-(-rows // 16)) ** 2,
    "triangle": lambda rows, _: -(-rows // 256),
}
LOOP = """
#include <time.h>
double loop(int (*launch)(void *, int, int, int, int, int, int, int, void *, void **, void **),
            void *kernel, void *a, void *b, char *c, int blocks, int rows, int columns, int count,
            int move) {
    void *parameters[] = {&a, &b, &c, &rows, &columns};
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 0; i < count; i++, c += move)
        if (launch(kernel, blocks, 1, 1, 256, 1, 1, 0, 0, parameters, 0)) return -1;
    clock_gettime(CLOCK_MONOTONIC, &end);
    return ((end.tv_sec - start.tv_sec) * 1e6 + (end.tv_nsec - start.tv_nsec) / 1e3) / count;
}
"""


def address_of_launch() -> c_void_p:
    return c_void_p(c_void_p.from_buffer(ctypes.CDLL("libcuda.so.1").cuLaunchKernel).value)


class Bench:
    def __init__(self, folder: str) -> None:
        self.folder, self._loaded = Path(folder), []
        self.unhooked = address_of_launch()
        with cs.guard():
            self.hooked, self.driver = address_of_launch(), ctypes.CDLL("libcuda.so.1")
            self.arrays = [cs.empty(LARGEST_SIDE**2, "f4") for _ in range(3)]
        self.driver.cuDevicePrimaryCtxRetain(byref(context := c_void_p()), 0)
        self.driver.cuCtxSetCurrent(context)
        self.arch = "".join(str(self._attribute(number)) for number in (75, 76))
        if simulator.active():
            ctypes.CDLL(str(simulator.LIBRARY)).cublas_safe_sim_skip_kernels(True)
        (self.folder / "loop.c").write_text(LOOP)
        (torchs := self.folder / "torch/lib").mkdir(parents=True)  # its path tells whose it is
        self.users, self.frameworks = (
            ctypes.CDLL(compiled(self.folder / "loop.c", x)).loop for x in (folder, str(torchs))
        )
        self.users.restype = self.frameworks.restype = c_double
        self.cubin, self.ptx = self._nvcc("cubin"), self._nvcc("ptx")
        self.fatbin = self._nvcc("fatbin").read_bytes()

    def _attribute(self, number: int) -> int:
        self.driver.cuDeviceGetAttribute(byref(value := ctypes.c_int()), number, 0)
        return value.value

    def _nvcc(self, kind: str) -> Path:
        made = self.folder / f"kernels.{kind}"
        subprocess.run(
            ["nvcc", f"-arch=sm_{self.arch}", f"-{kind}", SOURCE, "-o", made], check=True
        )
        return made

    def kernel(self, binary: bytes, name: str) -> c_void_p:
        library, kernel, function = c_void_p(), c_void_p(), c_void_p()
        self._loaded.append(binary)
        if status := (
            self.driver.cuLibraryLoadData(byref(library), binary, None, None, 0, None, None, 0)
            or self.driver.cuLibraryGetKernel(byref(kernel), library, name.encode())
            or self.driver.cuKernelGetFunction(byref(function), kernel)
        ):
            raise SystemExit(f"{name} could not be loaded: error {status}")
        return function

    def time(
        self,
        launch: c_void_p,
        kernel: c_void_p,
        sizes: tuple[int, ...],
        count: int,
        manner: str = "",
    ) -> float:
        """Microseconds a launch. The sizes are the blocks, the rows and the columns."""
        loop = self.frameworks if manner == FRAMEWORKS else self.users
        addresses = (c_void_p(x.ptr) for x in self.arrays)
        taken = loop(launch, kernel, *addresses, *sizes, count, 128 * (manner == MOVING))
        if taken < 0 or self.driver.cuCtxSynchronize():
            raise SystemExit("a launch failed")
        return float(taken)


def require_read(seen: cs.Report, launches: int) -> None:
    if seen.findings or sum(x["whole"] + x["part"] for x in seen.kernels.values()) != launches:
        raise SystemExit(f"{launches} launches were to be read, with no finding:\n{seen}")


def repeated_launches(report: Report, bench: Bench) -> None:
    read, unread = (bench.kernel(x, "sum") for x in (bench.fatbin, bench.cubin.read_bytes()))
    contenders = {
        "no hook": (bench.unhooked, read, nullcontext),
        FRAMEWORKS: (bench.hooked, unread, cs.guard),
        "the user's, with its PTX read": (bench.hooked, read, cs.guard),
        MOVING: (bench.hooked, read, cs.guard),
        "the user's, with no PTX and no types": (bench.hooked, unread, cs.guard),
        "with deep": (bench.hooked, read, lambda: cs.guard(deep=True)),
        "with kernel_timeout": (bench.hooked, read, lambda: cs.guard(kernel_timeout=10)),
    }
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for round_ in range(ROUNDS):
        # The opt-in modes are slow, and need few rounds to be told from the others.
        for name in list(contenders)[: None if round_ < 5 else 5][:: (-1) ** round_]:
            launch, kernel, within = contenders[name]
            with within() as seen:
                samples[name].append(bench.time(launch, kernel, (1, 1, 32), LAUNCHES, name))
            if seen is not None:
                require_read(seen, LAUNCHES * (kernel is read))
    rows = [
        [name, paired(sub, samples, name, "no hook"), paired(truediv, samples, name, "no hook")]
        for name in list(samples)[1:]
    ]
    report.table("A launch", ["a sum of three arrays", "added, µs", "÷ no hook"], rows)


def new_sizes(report: Report, bench: Bench) -> None:
    sides, rows, every = random.Random(0), [], []
    for name, blocks in BLOCKS.items():
        kernel, times = bench.kernel(bench.fatbin, name), []
        with cs.guard() as seen:
            bench.time(bench.hooked, kernel, (1, 1, 1), 1)
            for _ in range(SIZES):
                shape = sorted(sides.randrange(2, LARGEST_SIDE) for _ in range(2))
                sizes = (blocks(*shape), *shape)
                times.append(
                    [bench.time(x, kernel, sizes, 1) for x in (bench.hooked, bench.unhooked)]
                )
        require_read(seen, SIZES + 1)
        rows.append(_row_of_sizes(name, times))
        every += times
    headings = ["kernel", "added at the median, µs", "at worst", "median ÷ no hook"]
    report.table("New sizes", headings, [*rows, _row_of_sizes("all", every)])


def _row_of_sizes(name: str, times: list[list[float]]) -> list[object]:
    added = [guarded - plain for guarded, plain in times]
    return [name, statistics.median(added), max(added), statistics.median(x / y for x, y in times)]


def large_library(bench: Bench, megabytes: int, archs: list[str], compress: bool) -> bytes:
    """A fatbin whose PTX has many more kernels. Its cubin is small, so that the driver is quick."""
    text = bench.ptx.read_text()
    bodies = text[text.index(".visible .entry") :]
    names = re.compile("|".join(BLOCKS))
    copies = (names.sub(rf"\g<0>_{i}", bodies) for i in range(megabytes * 10**6 // len(bodies)))
    (large := bench.folder / "large.ptx").write_text("".join([text, *copies]))
    images = [f"--image3=kind=ptx,sm={arch},file={large}" for arch in archs]
    images.append(f"--image3=kind=elf,sm={bench.arch},file={bench.cubin}")
    made = bench.folder / "large.fatbin"
    options = [f"--create={made}", "-64", f"--compress={str(compress).lower()}"]
    subprocess.run(["fatbinary", *options, *images], check=True)
    return made.read_bytes()


def first_launches(report: Report, bench: Bench) -> None:
    binaries = {
        "7 kernels": bench.fatbin,
        "100 MB: PTX for three GPUs": large_library(bench, 35, ["75", "80", bench.arch], False),
        "45 MB of PTX, compressed": large_library(bench, 45, [bench.arch], True),
    }
    rows = []
    for name, binary in binaries.items():
        # A library's fatbin is passed in a wrapper, and is not copied.
        wrapper = struct.pack("IIPP", 0x466243B1, 1, ctypes.cast(binary, c_void_p).value, 0)
        samples: dict[str, list[float]] = {"guard": [], "no hook": []}
        for _ in range(3):
            for contender, launch in (("guard", bench.hooked), ("no hook", bench.unhooked)):
                kernel = bench.kernel(wrapper, "product")
                with cs.guard() as seen:
                    samples[contender].append(bench.time(launch, kernel, (1, 16, 16), 1) / 1000)
                require_read(seen, contender == "guard")
        rows.append([name, *(paired(x, samples, "guard", "no hook") for x in (sub, truediv))])
    report.table("A first launch", ["one source file's code", "added, ms", "÷ no hook"], rows)


def main() -> None:
    report = Report(argument_parser(__doc__).parse_args().json)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(folder)
        report.header(machine.describe())
        for part in (repeated_launches, new_sizes, first_launches):
            part(report, bench)


if __name__ == "__main__":
    main()
