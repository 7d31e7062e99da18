"""Show the driver, the GPUs, the cuBLAS and the nvcc in use, or what to install."""

import argparse
import ctypes
import os
import platform
import shlex
import shutil

from ... import __version__
from ..._native import simulator
from ..._native.devices import describe_device
from ..._native.loader import load_cublas, start_driver
from ..._report.errors import CudaError

_GET_NVCC = (
    "pip install --no-deps --target cuda 'nvidia-cuda-nvcc==13.0.*' 'nvidia-nvvm==13.0.*' "
    "'nvidia-cuda-crt==13.0.*' 'nvidia-cuda-cccl==13.0.*' 'nvidia-cuda-runtime==13.0.*'",
    "ln -s lib cuda/nvidia/cu13/lib64 && ln -s libcudart.so.13 cuda/nvidia/cu13/lib/libcudart.so",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--simulate", action="store_true", help="describe the simulator")
    text = "print only the options that link a C library to the simulator's stubs"
    parser.add_argument("--link-flags", action="store_true", help=text)


def execute(arguments: argparse.Namespace) -> int:
    if arguments.link_flags:
        print(shlex.join(simulator.link_flags()))
        return 0
    if arguments.simulate:
        simulator.load()
    print(f"cublas_safe {__version__} on Python {platform.python_version()}")
    print(f"nvcc: {shutil.which('nvcc') or 'none on PATH'}")
    print("  with no toolkit, these get it from PyPI, as cuda/nvidia/cu13/bin/nvcc:")
    print(*(f"    {command}" for command in _GET_NVCC), sep="\n")
    part = "driver"
    try:
        driver = start_driver("doctor")
        source = "the simulator" if simulator.active() else "NVIDIA"
        print(f"driver: {source}, CUDA {driver.version[0]}.{driver.version[1]}")
        for index in range(driver.devices):
            print(f"GPU {index}: {_device_line(index)}")
        part = "cuBLAS"
        print(f"cuBLAS: {_cublas_line(load_cublas())}")
    except CudaError as error:
        print(f"{part}: {error}")
        return 1
    return 0


def _device_line(index: int) -> str:
    device = describe_device(index)
    if device is None:
        return "the driver cannot describe it"
    return (
        f"{device.name}, {device.memory / 2**30:.0f} GiB, "
        f"compute capability {device.capability[0]}.{device.capability[1]}"
        + (", can reach pageable memory" if device.reaches_pageable else "")
    )


def _cublas_line(name: str) -> str:
    cublas, version = ctypes.CDLL(name, mode=os.RTLD_NOLOAD), []
    for part in range(3):
        number = ctypes.c_int()
        cublas.cublasGetProperty(part, ctypes.byref(number))
        version.append(str(number.value))
    return f"{'.'.join(version)} from {simulator.LIBRARY if simulator.active() else name}"
