"""A footprint claims only what the threads do, as the host shows by running each of them."""

import collections
import ctypes
import random

import natives
import nvcc_support
import ptx_reader
import pytest
import random_kernels

BLOCKS = [(1, 1, 1), (7, 1, 1), (32, 1, 1), (16, 16, 1), (256, 1, 1), (8, 4, 1), (5, 3, 2)]
GRIDS = [(1, 1, 1), (2, 1, 1), (5, 1, 1), (19, 1, 1), (40, 1, 1), (3, 4, 1), (2, 3, 2)]


def random_launch(choices):
    block, grid = choices.choice(BLOCKS), choices.choice(GRIDS)
    across = block[0] * grid[0]
    n = choices.choice([across, across - 1, choices.randint(0, across), choices.randint(0, 3000)])
    m, wide = (choices.choice([choices.randint(1, 9), 16, choices.randint(1, 150)]) for _ in "mw")
    k = choices.choice([0, -1, 3, choices.randint(-99, 99), 32760, 2**31 - 50, 1 << 24])
    numbers = n, m, k, wide, choices.randrange(1000), choices.choice([0, 0, 0, 4, 8])
    return (*block, *grid, choices.choice([64, 1024, 4096])), numbers


def check_kernels(folder, seed, count, launches, *flags):
    """Counts the verdicts, and lists the launches whose footprints are wrong."""
    source = folder / f"kernels{seed}.c"
    source.write_text(random_kernels.source(seed, count))
    include = f"-I{ptx_reader.HERE}"
    flags = ("-x", "cu", "-ptx", "-w", f"-arch={nvcc_support.ARCH}", include, *flags)
    text = nvcc_support.compiled(source, *flags, name="kernels.ptx").read_bytes()
    inputs = str(ptx_reader.HERE / "oracle.c"), ptx_reader.library_path()
    host = natives.load(source, "-w", "-O0", include, *ptx_reader.FLAGS, *inputs, cuda=False)
    host.check.restype = ctypes.c_char_p
    choices, verdicts, faults = random.Random(seed), collections.Counter(), []
    for index in range(count):
        analysis, name = ctypes.c_void_p(), f"k{index}".encode()
        assert not host.analyse(text, ctypes.c_size_t(len(text)), name, ctypes.byref(analysis))
        for sizes, numbers in (random_launch(choices) for _ in range(launches)):
            arguments = (ctypes.c_uint * 7)(*sizes), (ctypes.c_int * 6)(*numbers)
            verdict = host.check(analysis, index, *arguments).decode()
            verdicts[verdict] += 1
            if verdict not in ("wholly", "in part", "dropped"):
                faults.append(f"{source}: k{index} {sizes} {numbers}: {verdict}")
        host.cs_free_analysis(analysis)
    return verdicts, faults


@pytest.mark.parametrize(("flags", "count", "share"), [((), 160, 0.75), (("-G",), 48, 0.7)])
def test_a_footprint_holds_only_what_the_threads_touch(tmp_path, flags, count, share):
    verdicts, faults = check_kernels(tmp_path, count, count, 16, *flags)
    assert not faults
    assert verdicts["wholly"] > share * verdicts.total(), verdicts
