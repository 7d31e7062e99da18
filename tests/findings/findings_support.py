"""A small project with mistakes, and the output that is expected of it."""

import os
import re
import shlex
import subprocess
import textwrap
from pathlib import Path

from natives import compiler_environment
from support import run

from cublas_safe._native import simulator

FILL = """\
#include <stddef.h>
int cudaMalloc(void **, size_t), cudaMemset(void *, int, size_t);
static void *block(void) { static void *made; return made || !cudaMalloc(&made, 64) ? made : 0; }
int fill(size_t bytes) {
    volatile int status = cudaMemset(block(), 0, bytes); /* one */
    return status;
}
int fill_twice(size_t bytes) {
    volatile int status = cudaMemset(block(), 1, bytes);
    status = cudaMemset(block(), 2, bytes);
    return status;
}
int fill_last(size_t bytes) {
    void *to = block();
    return cudaMemset(to, 3, bytes);
}
int cudaFree(void *);
int fill_or_free(size_t bytes) {
    if (!bytes) return cudaFree(block());
    return cudaMemset(block(), 4, bytes);
}
"""
BINDING = """\
import ctypes

lib = ctypes.CDLL("./libfill.so")


def fill(size):
    return lib.fill(ctypes.c_size_t(size))
"""


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(textwrap.dedent(text).lstrip("\n"))
    return name


def build(*flags, source="fill.c"):
    command = [*shlex.split(os.environ.get("CC", "cc")), "-shared", "-fPIC", *flags, source]
    command += ["-o", "libfill.so", *simulator.link_flags()]
    subprocess.run(command, check=True, env=compiler_environment())


def steady(text):
    return re.sub(r"0x[0-9a-f]+", "0x", text)


def guarded(*words, status=1, **variables):
    """Its standard error."""
    return steady(run("-m", "cublas_safe", "run", *words, status=status, **variables).stderr)
