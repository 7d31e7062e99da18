"""Finds the driver and cuBLAS when GPU work first needs them."""

import ctypes
import functools
import os
from typing import NamedTuple

from .._report.errors import CudaError, NoDeviceError, refusal
from .._report.front_end import setting
from .._report.messages import context
from . import ffi, lib, simulator
from .status import describe_status

_NOT_INITIALIZED = 3


class Driver(NamedTuple):
    version: tuple[int, int]
    devices: int


def _without_a_gpu() -> str:
    return f"To work without a GPU, use {setting('simulate')}."


def advice_for_no_gpu() -> list[str]:
    """For a failed run in which no call was checked. This starts the driver."""
    if simulator.active() or not why_no_real_gpu():
        return []
    return [f"no GPU was found; {setting('simulate')} runs the same code on a simulator"]


def start_driver(routine: str) -> Driver:
    """Load and initialise the driver, which creates no context."""
    try:
        return _start_driver()
    except NoDeviceError as error:
        if error.code == _NOT_INITIALIZED and lib.cs_forked():
            raise refusal(context.forked(routine)) from None
        raise


@functools.cache
def _start_driver() -> Driver:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise NoDeviceError(
            f"no NVIDIA driver was found ({error}). Install the driver, or start the container "
            f"with --gpus all. {_without_a_gpu()}"
        ) from None
    if missing := lib.cs_bind_driver():
        raise NoDeviceError(
            f"the NVIDIA driver lacks {ffi.string(missing).decode()}. "
            "Install one that supports CUDA 12 or later."
        )
    answers = ffi.new("int[2]")
    status = lib.cs_start(answers, answers + 1)
    if status or not answers[1]:
        raise NoDeviceError(
            f"the NVIDIA driver offers no GPU: {describe_status(status)}. Check nvidia-smi and "
            f"CUDA_VISIBLE_DEVICES. {_without_a_gpu()}",
            status,
        )
    return Driver((answers[0] // 1000, answers[0] % 1000 // 10), answers[1])


os.register_at_fork(after_in_child=_start_driver.cache_clear)


@functools.cache
def load_cublas() -> str:
    """Bind the cuBLAS that is already loaded, or else find one. Returns its name or path."""
    name = next(filter(simulator.is_loaded, ("libcublas.so.13", "libcublas.so.12")), None)
    name = name or _find_cublas()
    if missing := lib.cs_bind_cublas(os.fsencode(name)):
        raise CudaError(f"{name} lacks {ffi.string(missing).decode()}. {_how_to_install()}")
    return name


def _find_cublas() -> str:
    from cuda import pathfinder

    try:
        return str(pathfinder.load_nvidia_dynamic_lib("cublas").abs_path)
    except (RuntimeError, OSError) as error:
        raise CudaError(f"cuBLAS was not found. {_how_to_install()}") from error


def _how_to_install() -> str:
    extra = "cuda13" if _start_driver().version >= (13, 0) else "cuda12"
    return (
        f"Install cublas_safe with its {extra} extra (pip install '.[{extra}]' in its folder), "
        "or set CUDA_HOME to a CUDA toolkit."
    )


def why_no_real_gpu() -> str | None:
    if simulator.active():
        return "this is the simulator"
    try:
        _start_driver()
    except NoDeviceError:
        return "no GPU was found"
    return None
