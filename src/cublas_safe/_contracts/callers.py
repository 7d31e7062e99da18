"""Whose code it is. All that neither NVIDIA nor a framework has built is the user's.

Every part of the package that tells code apart reads these tables.
"""

import fnmatch
from typing import Literal, NamedTuple

CallerKind = Literal["user", "bridge", "runtime", "framework", "nvidia", "knows_more"]
"""A bridge passes on the calls of whichever Python code is running, and CUDA's shared runtime those
of whoever called it. A library that knows more of cuBLAS than its manual tells, as cuSOLVER does
when it passes a null beta, is held only to its addresses and extents."""


class Caller(NamedTuple):
    kind: CallerKind
    patterns: str
    """For the paths of shared objects."""
    label: str = ""
    """Its name in the counts; by default, that of its file."""
    packages: str = ""
    """The Python packages that belong to it."""


CALLERS = (
    # NVIDIA's come first, since a framework loads them by such paths as torch/lib/../../nvidia.
    Caller("runtime", "*/libcudart[.-]* */libcublas_safe_simulator.so"),
    Caller("knows_more", "*/libcusolver* */libcudnn*"),
    Caller(
        "nvidia",
        "*/libcublas[.-]* */libcublasLt[.-]* */libcurand* */libcufft* */libcusparse* "
        "*/libcutensor* */libnccl* */libnvshmem* */libnvinfer* */libnvrtc* */libnvJitLink* "
        "*/libcuda.so* */libnvidia-* */libcupti* */libcufile* */libnpp* */libnvjpeg* "
        "*-packages/nvidia/*",
    ),
    Caller("bridge", "*/__triton_launcher.* */cuda_utils.cpython-*", "triton"),
    Caller("bridge", "*/nvmath/*", "nvmath", "nvmath"),
    Caller("bridge", "*/cuda/bindings/* */cuda/core/*", "cuda.bindings"),
    Caller("bridge", "*/pycuda/_*.so", "pycuda"),
    Caller("bridge", "*/_cffi_backend.*", "cffi"),
    Caller("bridge", "*/libffi[.-]* */_ctypes.*"),
    Caller(
        "framework",
        "*/libtorch[._]* */libc10* */torch/lib/* */torch/_C.* */torchinductor_*",
        "torch",
        "torch",
    ),
    Caller("framework", "*/triton/_C/*", "triton", "triton"),
    Caller("framework", "*/cupy/* */cupyx/* */cupy_backends/*", "cupy", "cupy cupyx cupy_backends"),
    Caller("framework", "*/jaxlib/* */jax_plugins/* */jax_cuda*/*", "jax", "jax jaxlib"),
    Caller("framework", "*/tensorflow/*", "tensorflow", "tensorflow"),
    Caller("framework", "*-packages/numba/* */numba_cuda/*", "numba", "numba numba_cuda"),
    Caller("framework", "*-packages/numpy/*", "numpy", "numpy"),
    Caller("framework", "*/cublas_safe/_native/_shim.*", "cublas_safe", "cublas_safe"),
)
"""The first that matches counts."""

FRAMEWORK_OF = {package: x.label for x in CALLERS for package in x.packages.split()}

LIBRARY_NAMESPACES = ("cub", "thrust", "cutlass", "cuda", "nvcuda", "at", "at_cuda_detail", "c10")
"""Their kernels are compiled into the user's library, but are not the user's to mend."""


_OTHERS_SOURCE = (
    "/usr/include/* /usr/lib/* *-packages/*/include/* */nvidia/*/include/* */targets/*/include/* "
    "/usr/local/cuda*/include/* */include/c++/* */include/crt/* */include/cuda_runtime.h "
    "*/include/*thrust/* */include/*cub/* *.cudafe1.*"
)
"""The headers of the system, CUDA and the frameworks, and the stubs that nvcc writes."""


def is_users_source(path: str) -> bool:
    return not any(fnmatch.fnmatchcase(path, x) for x in _OTHERS_SOURCE.split())


def is_users_module(name: object) -> bool:
    return str(name).partition(".")[0] not in FRAMEWORK_OF


def only_passes_on(path: str) -> bool:
    """Whether this library's calls are somebody else's, so that it is not named as the caller."""
    known = (x for x in CALLERS for y in x.patterns.split() if fnmatch.fnmatchcase(path, y))
    found = next(known, None)
    return found is not None and (found.kind in ("bridge", "runtime") or found.label == "cupy")
