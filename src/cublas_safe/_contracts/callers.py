"""Whose call it is, by the path of the library that made it."""

from typing import Literal, NamedTuple

CallerKind = Literal["user", "bridge", "runtime", "extension", "framework", "nvidia", "knows_more"]
"""Probable mistakes are looked for only in the calls of the first two, and of the next two during
a ctypes call. A library that knows more of cuBLAS than its manual tells, as
cuSOLVER does when it passes a null beta, is held only to its addresses and extents."""


class Caller(NamedTuple):
    kind: CallerKind
    patterns: str
    label: str = ""
    """Its name in the counts; by default, that of its file."""


CALLERS = (
    # NVIDIA's come first, since a framework loads them by such paths as torch/lib/../../nvidia.
    Caller("runtime", "*/libcudart[.-]* */libcublas_safe_simulator.so"),
    Caller("knows_more", "*/libcusolver* */libcudnn*"),
    Caller(
        "nvidia",
        "*/libcublas[.-]* */libcublasLt[.-]* */libcurand* */libcufft* */libcusparse* "
        "*/libcutensor* */libnccl* */libnvshmem* */libnvinfer* "
        "*/libcuda.so* */libnvidia-* */libcupti* */libcufile* */libnpp* */libnvjpeg*",
    ),
    Caller("framework", "*/libtorch* */libc10* */torch/lib/* */triton/*", "torch"),
    Caller("framework", "*/cupy/* */cupyx/* */cupy_backends/*", "cupy"),
    Caller("framework", "*/jaxlib/* */jax_plugins/* */jax_cuda*/*", "jax"),
    Caller("framework", "*/tensorflow/*", "tensorflow"),
    Caller("framework", "*/nvmath/*", "nvmath"),
    Caller("framework", "*/cuda/bindings/* */cuda/core/*", "cuda.bindings"),
    Caller("bridge", "*/_cffi_backend.*", "cffi"),
    Caller("bridge", "*/libffi[.-]* */_ctypes.*"),
    Caller("extension", "*.cpython-*.so *.abi3.so"),
)
"""The first that matches counts. Any other library is the user's."""

OTHER_CUDA_LIBRARIES = ("libnvrtc",)
"""They have no description, but whatever links to one uses CUDA."""

LIBRARY_NAMESPACES = ("cub", "thrust", "cutlass", "cuda", "nvcuda", "at", "at_cuda_detail", "c10")
"""Their kernels are compiled into the user's library, but are not the user's to mend."""
