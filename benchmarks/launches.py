"""What the guard adds to a kernel launch, in a C loop over the driver's cuLaunchKernel."""

import ctypes
import statistics
import tempfile
import time
from contextlib import nullcontext
from operator import sub, truediv
from pathlib import Path

import cupy
import machine
from harness import Report, argument_parser, compiled, paired, verdict

import cublas_safe as cs

ROUNDS, LAUNCHES, TARGET_MICROSECONDS = 201, 300, 1
KERNEL = 'extern "C" __global__ void touch(float *a, float *b, float *c, long long n) {}'
LOOP = """
int loop(int (*launch)(void *, int, int, int, int, int, int, int, void *, void **, void **),
         void *kernel, void *data, int count) {
    long long n = 1;
    void *parameters[] = {&data, &data, &data, &n};
    int status = 0;
    while (count-- && !status) status = launch(kernel, 1, 1, 1, 32, 1, 1, 0, 0, parameters, 0);
    return status;
}
"""


def compiled_loop(folder: str) -> ctypes.CDLL:
    source = Path(folder, "loop.c")
    source.write_text(LOOP)
    return ctypes.CDLL(compiled(source, folder))


def main() -> None:
    report = Report(argument_parser(__doc__).parse_args().json)
    kernel, data = cupy.RawKernel(KERNEL, "touch"), cupy.zeros(1, "f4")
    pointers = (ctypes.c_void_p(kernel.kernel.ptr), ctypes.c_void_p(data.data.ptr))
    report.header(machine.describe())

    def address() -> ctypes.c_void_p:
        function = ctypes.CDLL("libcuda.so.1").cuLaunchKernel
        return ctypes.c_void_p(ctypes.c_void_p.from_buffer(function).value)

    unhooked = address()
    with cs.guard():
        hooked = address()
    contenders = {
        "no hook": (unhooked, nullcontext),
        "guard": (hooked, cs.guard),
        "guard, deep": (hooked, lambda: cs.guard(deep=True)),
        "guard, kernel_timeout": (hooked, lambda: cs.guard(kernel_timeout=10)),
    }
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    with tempfile.TemporaryDirectory() as folder:
        loop = compiled_loop(folder).loop
        for round_ in range(ROUNDS):
            # The opt-in modes are slow, and need few rounds to be told from the others.
            for name in list(contenders)[: None if round_ < 5 else 2][:: (-1) ** round_]:
                function, within = contenders[name]
                with within():
                    start = time.perf_counter()
                    if status := loop(function, *pointers, LAUNCHES):
                        raise SystemExit(f"{name}: the launch failed with error {status}")
                    samples[name].append((time.perf_counter() - start) / LAUNCHES * 1e6)
                cupy.cuda.runtime.deviceSynchronize()
    rows = []
    for name, times in samples.items():
        added, ratio = (paired(how, samples, name, "no hook") for how in (sub, truediv))
        judged = f" {verdict(added <= TARGET_MICROSECONDS)}" if name == "guard" else ""
        rows.append(
            [name, f"{statistics.median(times):.2f}", f"{ratio:.2f}", f"{added:.2f}{judged}"]
        )
    headings = ["", "microseconds", "ratio", f"added, target {TARGET_MICROSECONDS}"]
    report.table("A launch of an empty kernel", headings, rows)
    report.record("microseconds", samples)


if __name__ == "__main__":
    main()
