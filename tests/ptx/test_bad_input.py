"""Whatever the bytes are, the reader says how much it read, and does not crash."""

import ctypes
import random
import re
import struct

import nvcc_support
import ptx_reader
import pytest
import random_kernels
from ptx_reader import POINTER, Reading, module, walk

STORE = "st.global.u32 [%rd0], 0;"
READ = Reading.WHOLLY, {0: (0, 4)}
HUGE = Reading.HUGE, {}
LZ4, ZSTD = 0x2000, 0x8000
WORDS = POINTER, 2 * POINTER, 3 * POINTER, 5 << 32 | 1000, 3, 7
EXTREMES = [b"0", b"-1", b"64", b"2147483648", b"0x8000000000000000", b"99999999999999999999"]


def fatbin(stored, flags=0, plain_size=0):
    fields = 1, 0x101, 64, len(stored), len(stored) * bool(flags), 90, flags, plain_size
    part = struct.pack("<HHIQI8xI8xQ8xQ", *fields) + stored
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(part)) + part


def packed(flags, plain):
    room, size = ctypes.create_string_buffer(1 << 20), ctypes.c_size_t
    if flags == ZSTD:
        compress = ctypes.CDLL("libzstd.so.1").ZSTD_compress
        length = compress(room, size(len(room)), plain, size(len(plain)), 1)
    else:
        length = ctypes.CDLL("liblz4.so.1").LZ4_compress_default(plain, room, len(plain), len(room))
    return room.raw[:length]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Random kernels as text, in a fatbin, and in a cubin with line information."""
    source = tmp_path_factory.mktemp("kernels") / "kernels.cu"
    source.write_text(random_kernels.source(seed=5, count=8))
    flags = "-w", "-lineinfo", f"-arch={nvcc_support.ARCH}", f"-I{ptx_reader.HERE}"
    text = nvcc_support.compiled(source, "-ptx", *flags, name="kernels.ptx")
    cubin = nvcc_support.compiled(text, "-cubin", *flags, name="kernels.cubin").read_bytes()
    text = text.read_bytes()
    return {"text": text, "cubin": cubin, "fatbin": fatbin(packed(ZSTD, text), ZSTD, len(text))}


def launch(binary, index=0):
    return walk(binary, *WORDS, kernel=f"k{index}", block=(32, 2, 1), grid=(900, 3, 1))


@pytest.mark.parametrize("kind", ["text", "cubin", "fatbin"])
def test_a_truncated_binary_is_read_as_a_whole_one_or_not_at_all(built, kind):
    binary, whole = built[kind], launch(built["text"])
    assert whole[1] and launch(binary) == whole
    for size in [*range(100), *range(100, len(binary), len(binary) // 100)]:
        assert launch(binary[:size]) in (whole, (Reading.NO_PTX, {}), (Reading.BAD, {}))


@pytest.mark.parametrize("kind", ["cubin", "fatbin"])
def test_damage_to_the_headers_of_a_binary_gives_a_reading(built, kind):
    choices, seen = random.Random(1), set()
    for _ in range(600):
        binary = bytearray(built[kind])
        for _ in range(choices.randint(1, 4)):
            at = choices.choice([choices.randrange(80), -choices.randrange(1, 2000)])
            binary[at] = choices.choice([0, 255, 128, choices.randrange(256)])
        seen.add(launch(binary)[0])
    assert Reading.NO_PTX in seen and seen & {Reading.WHOLLY, Reading.IN_PART}


def test_damage_to_the_text_gives_a_reading(built):
    choices, seen = random.Random(2), set()
    tokens = re.findall(rb"\.?[\w$%]+\s*|\S\s*", built["text"])
    for _ in range(1500):
        changed = list(tokens)
        for at in choices.sample(range(len(tokens)), len(tokens) // choices.choice([50, 500])):
            alike = [x for x in choices.sample(tokens, 12) if x[0] == tokens[at][0]]
            alike += EXTREMES * tokens[at][:1].isdigit()
            changed[at] = choices.choice(alike * 9 + [tokens[at]] * 9 + [b"", tokens[at - 1]])
        seen.add(launch(b"".join(changed), choices.randrange(8))[0])
    assert seen >= {Reading.WHOLLY, Reading.IN_PART, Reading.BAD}


def test_a_module_may_have_48_mib():
    text = module(STORE).ljust(48 << 20)
    assert walk(text, POINTER) == READ
    assert walk(text + " ", POINTER) == HUGE


@pytest.mark.parametrize("flags", [LZ4, ZSTD])
def test_a_part_must_unpack_to_the_size_that_it_states(flags):
    text = module(STORE).encode()
    stored, bomb = packed(flags, text), packed(flags, text.ljust(64 << 20))
    assert walk(fatbin(stored, flags, len(text)), POINTER) == READ
    assert walk(fatbin(stored, flags, len(text) + 1))[0] == Reading.BAD
    assert walk(fatbin(bomb, flags, len(text)))[0] == Reading.BAD
    assert walk(fatbin(bomb, flags, 64 << 20)) == HUGE
    assert walk(fatbin(stored, flags, 2**64 - 1)) == HUGE


def with_instructions(count):
    return module("mov.u32 %r1, 1;" * (count - 3) + STORE)


def with_depth(depth):
    return module("{" * (depth - 1) + STORE + "}" * (depth - 1))


def with_parameters(count):
    others = "".join(f", .param .u8 x{i}" for i in range(count - 1))
    return module(STORE, parameters=f".param .u64 p{others}")


def with_parameter_bytes(size):
    return module(STORE, parameters=f".param .u64 p, .param .b8 x[{size - 8}]")


@pytest.mark.parametrize(
    ("make", "most"),
    [
        (with_instructions, 65536),
        (with_depth, 32),
        (with_parameters, 96),
        (with_parameter_bytes, 4096),
    ],
)
def test_a_kernel_is_read_up_to_each_limit(make, most):
    assert walk(make(most), POINTER) == READ
    assert walk(make(most + 1), POINTER) == HUGE


def test_recursion_is_read_in_part():
    text = module(f"{STORE} call again;", ".func again() { call again; ret; }")
    assert walk(text, POINTER) == (Reading.IN_PART, READ[1])


def test_calls_that_multiply_are_too_much():
    functions = "".join(f".func f{i + 1}() {{ {f'call f{i};' * 20} }}" for i in range(12))
    assert walk(module("call f12;", ".func f0() {}" + functions)) == HUGE


def test_a_table_of_branches_counts_as_text_each_time_that_it_is_read():
    table = f"T: .branchtargets A /*{' ' * (1 << 20)}*/, A; A:"
    assert walk(module(table + "brx.idx %r1, T;" * 100)) == HUGE


def test_an_endless_loop_is_read_in_part():
    assert walk(module(f"L: {STORE} bra L;"), POINTER) == (Reading.IN_PART, READ[1])
