"""Reads the map of arrays."""

from typing import NamedTuple

import cublas_safe as cs
from cublas_safe._guard import allocators
from cublas_safe._native import ffi, lib

CUDA, TORCH, CUPY = lib.CS_BY_CUDA, lib.CS_BY_TORCH, lib.CS_BY_CUPY
PINNED, NUMPY = lib.CS_BY_CUPY_PINNED, lib.CS_BY_NUMPY


class Found(NamedTuple):
    allocator: int
    address: int
    size: int
    alive: bool = True


_found = ffi.new("cs_array *")
"""Made early, since malloc might give it the very block that a test has just freed."""


def record(address, found=None):
    found = found or ffi.new("cs_array *")
    return found if lib.cs_find_array(address, found) else None


def find(address):
    found = record(address, _found)
    return found and Found(found.allocator, found.address, found.size, bool(found.alive))


def is_dead(address):
    """Whether a pool's or NumPy's dead block is found there."""
    found = find(address)
    return bool(found) and found.allocator != CUDA and not found.alive


def watch():
    with cs.guard():
        allocators.install()
    find(
        0
    )  # cffi allocates at a function's first call, and might take a block that a test has freed
