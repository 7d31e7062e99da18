"""Launches kernels, and writes small ones in PTX that only fault or take time."""

import ctypes
import math
import os
from ctypes import byref, c_int, c_uint, c_void_p

import support

FORMS = ("plain", "extended", "cooperative")
BUFFER_POINTER, BUFFER_SIZE = 1, 2  # the keys of `extra`


class Attribute(ctypes.Structure):
    _fields_ = (("id", ctypes.c_int64), ("value", c_int * 16))


class Config(ctypes.Structure):
    _fields_ = (
        ("sizes", c_uint * 7),
        ("stream", c_void_p),
        ("attributes", ctypes.POINTER(Attribute)),
        ("count", c_uint),
    )


_FAULTS = {0: "", 700: "call overflow;", 710: "call __assertfail;", 719: "trap;"}
_KERNEL = """.version 8.0
.target sm_90
.address_size 64
.func overflow() {{ call overflow; }}
.visible .entry k({parameters}) .maxntid {threads} {cluster} {{
    .reg .b32 left; .reg .pred done;
    mov.b32 left, {milliseconds};
sleep:
    setp.eq.s32 done, left, 0;
    @done bra awake;
    nanosleep.u32 1000000;
    sub.s32 left, left, 1;
    bra sleep;
awake:
    {fault}
}}"""


def kernel(
    name="_Z4fillPf", pointers=0, threads=1024, fault=0, milliseconds=0, sizes=None, cluster=()
):
    """The checks do not see its PTX. It takes so many `pointers`, or these `sizes` in bytes."""
    parameters = ", ".join(
        f".param .align {math.gcd(size, 8)} .b8 p{i}[{size}]"
        for i, size in enumerate([8] * pointers if sizes is None else sizes)
    )
    text = _KERNEL.format(
        parameters=parameters,
        threads=threads,
        cluster=f".reqnctapercluster {', '.join(map(str, cluster))}" * bool(cluster),
        milliseconds=milliseconds,
        fault=_FAULTS[fault],
    )
    return unseen_kernel(text, name)


def unseen_kernel(text, name):
    """The kernel `k` of this PTX, under any name."""
    support.driver()
    make = support.simulator().cublas_safe_sim_unseen_kernel
    make.restype = c_void_p
    function = c_void_p(make(text.encode(), os.fsencode(name)))
    assert function
    return function


def pack(*arguments):
    """The bytes of a packed buffer that holds these addresses and ctypes values."""
    values = _as_ctypes(arguments)
    fields = [(f"field{i}", type(value)) for i, value in enumerate(values)]
    layout = type("Packed", (ctypes.Structure,), {"_fields_": fields})
    last = getattr(layout, fields[-1][0])
    return bytes(layout(*values))[: last.offset + last.size]


def launch(
    function,
    grid=1,
    block=1,
    *arguments,
    table=None,
    packed=None,
    shared=0,
    stream=None,
    form="plain",
    driver=None,
):
    """Returns the driver's status. An argument is an address or any ctypes value.

    In their place, `table` lists the entries of the table of parameters, and `packed` is the bytes
    of a buffer that is passed through `extra`.
    """
    support.driver()
    driver = driver or ctypes.CDLL("libcuda.so.1")
    grid, block = ((*((x,) if isinstance(x, int) else x), 1, 1)[:3] for x in (grid, block))
    values = _as_ctypes(arguments)
    entries = list(map(ctypes.addressof, values)) if table is None else table
    parameters, extra = (c_void_p * len(entries))(*entries), None
    if packed is not None:
        buffer, size = ctypes.create_string_buffer(packed), ctypes.c_size_t(len(packed))
        options = (BUFFER_POINTER, ctypes.addressof(buffer), BUFFER_SIZE, ctypes.addressof(size))
        parameters, extra = None, (c_void_p * 5)(*options, None)
    if form.startswith("extended"):
        cooperative = Attribute(2, (form.endswith("cooperative"),))
        config = Config((*grid, *block, shared), stream, ctypes.pointer(cooperative), 1)
        return driver.cuLaunchKernelEx(byref(config), function, parameters, extra)
    common = (function, *grid, *block, shared, c_void_p(stream), parameters)
    if form == "cooperative":
        assert extra is None, "a cooperative launch takes no packed buffer"
        return driver.cuLaunchCooperativeKernel(*common)
    return driver.cuLaunchKernel(*common, extra)


def synchronize():
    return ctypes.CDLL("libcuda.so.1").cuCtxSynchronize()


def _as_ctypes(arguments):
    return [c_void_p(x) if x is None or isinstance(x, int) else x for x in arguments]
