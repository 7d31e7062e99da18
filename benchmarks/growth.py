"""Whether the cost of a guarded task, or of a test, grows with what else is alive."""

import asyncio
import ctypes
import tempfile
import time
from pathlib import Path

from harness import Report, argument_parser, scaled
from plugin import CONFTEST, milliseconds_a_test

import cublas_safe as cs

FEW, MANY = 150, scaled(3000, 1500)
LEAVES_A_HANDLE = """
import ctypes, pytest
@pytest.mark.parametrize("n", range({}))
def test_it(n):
    assert ctypes.CDLL("libcublas.so.13").cublasCreate_v2(ctypes.byref(ctypes.c_void_p())) == 0
"""


def milliseconds_a_task(count: int) -> float:
    x, driver = cs.empty(16, "f4"), ctypes.CDLL("libcuda.so.1")
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context := ctypes.c_void_p()), 0)
    driver.cuCtxSetCurrent(context)

    async def task() -> None:
        with cs.guard():
            for _ in range(5):
                await asyncio.sleep(0)
                assert driver.cuMemsetD8_v2(ctypes.c_void_p(x.ptr), 0, ctypes.c_size_t(64)) == 0

    async def together() -> None:
        await asyncio.gather(*(task() for _ in range(count)))

    start = time.process_time()
    asyncio.run(together())
    return (time.process_time() - start) / count * 1e3


def milliseconds_a_leaking_test(count: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "conftest.py").write_text(CONFTEST)
        Path(folder, "test_leaking.py").write_text(LEAVES_A_HANDLE.format(count))
        return milliseconds_a_test(folder, ["--cublas-safe-simulate"], count)


def main() -> None:
    report, rows = Report(argument_parser(__doc__).parse_args().json), []
    milliseconds_a_task(FEW)  # the first guard installs the hooks
    for name, cost in (
        ("an asyncio task with a guard of its own", milliseconds_a_task),
        ("a test that leaves a handle, on the simulator", milliseconds_a_leaking_test),
    ):
        few, many = cost(FEW), cost(MANY)
        rows.append([name, few, many / few])
    report.table("Growth", ["", f"ms, among {FEW}", f"among {MANY:,} ÷ among {FEW}"], rows)


if __name__ == "__main__":
    main()
