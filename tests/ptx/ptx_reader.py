"""Builds csrc/ptx alone as a library, under the sanitizers if the tests run under them."""

import ctypes
import enum
import functools
import json
import os
from pathlib import Path

import natives
import support

HERE = Path(__file__).parent
CSRC = support.ROOT / "csrc"
FLAGS = ("-D_GNU_SOURCE", f"-I{CSRC}")
POINTER = 0x7F00_0000_0000


class Reading(enum.IntEnum):
    WHOLLY = 0
    IN_PART = 1
    NO_PTX = 2
    BAD = 5
    HUGE = 6
    NO_DECOMPRESSOR = 7


@functools.cache
def library_path():
    flags = [*FLAGS, *map(str, sorted(CSRC.glob("ptx/*.c")))]
    if natives.SANITIZED and "libasan" in os.environ["LD_PRELOAD"]:
        flags += ["-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    return natives.build(HERE / "reader.c", *flags, cuda=False)


@functools.cache
def _library():
    return ctypes.CDLL(library_path())


def walk(binary, *words, kernel="k", block=(1, 1, 1), grid=(1, 1, 1), shared=0):
    """How much was read, and for each word of the parameters the ends of what is touched."""
    binary = binary.encode() if isinstance(binary, str) else bytes(binary)
    sizes = (ctypes.c_uint * 7)(*block, *grid, shared)
    arguments = (ctypes.c_uint64 * 512)(*words)
    answer = ctypes.create_string_buffer(4096)
    size = ctypes.c_size_t(len(binary))
    reading = _library().describe(binary, size, kernel.encode(), sizes, arguments, answer)
    return Reading(reading), {word: (low, end) for word, low, end in json.loads(answer.value)}


def module(body, before="", parameters=".param .u64 p, .param .u64 a, .param .u64 b"):
    """A kernel `k`, whose %rd0 is the pointer `p`."""
    return f""".version 8.0
.target sm_90
.address_size 64
{before}
.visible .entry k({parameters})
{{
.reg .pred %p<10>; .reg .b16 %rs<10>; .reg .b32 %r<10>; .reg .b64 %rd<10>;
ld.param.u64 %rd0, [p];
{body}
ret;
}}
"""
