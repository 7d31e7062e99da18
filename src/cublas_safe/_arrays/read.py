"""Picks the reader for an object."""

from typing import Any

import numpy as np

from .._report.text import a_type
from .dlpack import lender_of, read_dlpack
from .interface import read_interface, read_numpy
from .libraries import library_of
from .operand import Operand, label_of
from .pointers import read_pointer


def try_read(x: Any) -> Operand | None:
    """Describe x, or return None if it is no spelling of an array or pointer."""
    if library := library_of(x):
        return library.read(x)
    if isinstance(x, np.ndarray):
        return read_numpy(x)
    if pointer := read_pointer(x):
        return pointer
    if isinstance(x, type | np.generic):
        return None
    if (interface := getattr(x, "__cuda_array_interface__", None)) is not None:
        return read_exported(x, interface)
    if hasattr(x, "__dlpack__"):
        return read_dlpack(x)
    if hasattr(x, "_as_parameter_"):
        return try_read(x._as_parameter_)
    if hasattr(x, "__array_interface__"):
        return read_numpy(np.asarray(x), label_of(x))
    return _read_buffer(x)


def read_exported(x: object, interface: Any) -> Operand:
    """From the CUDA Array Interface that x gave."""
    operand = read_interface(x, interface)
    if "stream" not in interface:  # before version 3, only DLPack could order work
        operand.lender = lender_of(x)
    return operand


def _read_buffer(x: Any) -> Operand | None:
    try:
        view = memoryview(x)
    except TypeError:
        return None
    # NumPy misreads or rejects ctypes's formats for structures, pointers and long doubles.
    plain = len(view.format.lstrip("@=<>!")) == 1 and view.format[-1] not in "PzZOug"
    array = np.asarray(view) if plain or not view.c_contiguous else np.frombuffer(x, np.uint8)
    return read_numpy(array, label_of(x))


def read(x: Any, name: str) -> Operand:
    if operand := try_read(x):
        return operand
    raise TypeError(
        f"{name} is {a_type(x)}, not an array or a pointer; "
        "cublas_safe.to_device(x) makes a device array from nested lists"
    )
