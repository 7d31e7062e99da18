"""Calls CUDA's memory functions through plain ctypes, each under a guard of its own."""

import ctypes
import re
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

import natives
import numpy as np
import pytest
import support

import cublas_safe as cs

H2H, H2D, D2H, D2D, INFERRED = range(5)
HOST, DEVICE, ARRAY, UNIFIED = range(1, 5)
FLOAT_CHANNEL = (c_int * 5)(32, 0, 0, 0, 2)


def unguarded(name, *arguments):
    """Returns the status. An int travels in 64 bits, which suits a parameter of any width."""
    library = natives.cudart() if name.startswith("cuda") else ctypes.CDLL("libcuda.so.1")
    driver = support.driver()
    status = getattr(library, name)(*(c_uint64(x) if type(x) is int else x for x in arguments))
    driver.cuCtxSynchronize()
    natives.cudart().cudaGetLastError()
    return status


def guarded(name, *arguments, **settings):
    """Returns the status and the report."""
    with cs.guard(**settings) as report:
        status = unguarded(name, *arguments)
    return status, report


def passes(name, *arguments):
    """The call succeeds, with no finding of any severity. Returns the report."""
    status, report = guarded(name, *arguments)
    assert (status, list(report.findings)) == (0, [])
    return report


def passes_where_legal(name, *arguments):
    """For what NVIDIA's manual leaves open: if this CUDA accepts the call, the guard does too."""
    if support.SIMULATED or unguarded(name, *arguments) == 0:
        passes(name, *arguments)


def not_refused(name, *arguments):
    """Returns the status of a call that CUDA may reject by itself. Nothing else is found."""
    status, report = guarded(name, *arguments, ignore="call-failed")
    assert report.findings == []
    return status


def refuses(rule, argument, name, *arguments):
    """Returns the finding, which may name an entry or a field of `argument`."""
    with support.refused(rule) as caught:
        guarded(name, *arguments)
    finding = caught.value.finding
    assert (finding.routine, re.match(r"\w+", finding.argument)[0]) == (name, argument), str(
        finding
    )
    return finding


def form(template, asynchronous):
    """A function's name, and the arguments that its form adds."""
    return template.format("Async" * asynchronous), [None] * asynchronous


both_forms = pytest.mark.parametrize("asynchronous", [False, True], ids=["blocking", "async"])


def made(name, *arguments):
    """What the call stores in its first argument."""
    result = c_uint64()
    passes(name, byref(result), *arguments)
    return result.value


def device(contents):
    """The address of an allocation of its own, with these bytes or so many zeros."""
    data = np.zeros(contents, "u1") if isinstance(contents, int) else contents
    driver = support.driver()
    address = driver.alloc(data.nbytes)
    driver.cuMemcpyHtoD_v2(c_uint64(address), natives.pointer(data), c_size_t(data.nbytes))
    driver.cuCtxSynchronize()
    return address


def fetch(address, nbytes):
    data = np.zeros(nbytes, "u1")
    assert unguarded("cuMemcpy", data.ctypes.data, address, nbytes) == 0
    return data


def pattern(nbytes):
    return (np.arange(nbytes) % 251 + 1).astype("u1")


def boxed(data, shape, strides):
    """The bytes of a box that starts at the first byte of `data`."""
    return np.ndarray(shape, "u1", data, strides=(*strides, 1))


def structure(name, fields):
    """Each field is a word, or is given as (name, type)."""
    fields = [(x, c_size_t) if isinstance(x, str) else x for x in fields]
    return type(name, (ctypes.Structure,), {"_fields_": fields})


def ends(fields):
    """The source's fields, then the destination's. An enumeration is padded to a word."""
    return [f"{end}{field}" for end in ("src", "dst") for field in fields.split()]


Copy2D = structure(
    "Copy2D", [*ends("XInBytes Y MemoryType Host Device Array Pitch"), "WidthInBytes", "Height"]
)
Copy3D = structure(
    "Copy3D",
    [
        *ends("XInBytes Y Z LOD MemoryType Host Device Array Context Pitch Height"),
        *("WidthInBytes", "Height", "Depth"),
    ],
)
_EXTENT = ("width", "height", "depth")
RuntimeCopy3D = structure(
    "RuntimeCopy3D", [*ends("Array X Y Z Ptr Pitch Xsize Ysize"), *_EXTENT, "kind"]
)
RuntimePeerCopy3D = structure(
    "RuntimePeerCopy3D", [*ends("Array X Y Z Ptr Pitch Xsize Ysize Device"), *_EXTENT]
)
BatchCopy3D = structure(
    "BatchCopy3D", [*ends("Type Ptr RowLength LayerHeight Hint"), *_EXTENT, ("order", c_int)]
)


def words(*values):
    return (c_void_p * len(values))(*values)
