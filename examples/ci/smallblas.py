"""A small ctypes binding of cuBLAS and one kernel, for NumPy arrays. It needs no cublas_safe."""

import contextlib
import ctypes
from ctypes import POINTER, byref, c_double, c_int, c_size_t, c_void_p
from pathlib import Path

import numpy as np

TO_DEVICE, TO_HOST = 1, 2
OP_N, LOWER, NON_UNIT = 0, 0, 0
SCALAR = POINTER(c_double)

cudart = ctypes.CDLL("libcudart.so.13")
cudart.cudaMalloc.argtypes = [POINTER(c_void_p), c_size_t]
cudart.cudaFree.argtypes = [c_void_p]
cudart.cudaMemcpy.argtypes = [c_void_p, c_void_p, c_size_t, c_int]

cublas = ctypes.CDLL("libcublas.so.13")
cublas.cublasCreate_v2.argtypes = [POINTER(c_void_p)]
cublas.cublasDestroy_v2.argtypes = [c_void_p]
cublas.cublasDnrm2_v2.argtypes = [c_void_p, c_int, c_void_p, c_int, SCALAR]
cublas.cublasDtrsv_v2.argtypes = [c_void_p, *[c_int] * 4, c_void_p, c_int, c_void_p, c_int]
cublas.cublasDgemv_v2.argtypes = [
    *(c_void_p, c_int, c_int, c_int, SCALAR),
    *(c_void_p, c_int, c_void_p, c_int, SCALAR, c_void_p, c_int),
]

kernels = ctypes.CDLL(str(Path(__file__).with_name("liblargest.so")))
kernels.largest.argtypes = [c_void_p, c_int, c_void_p]


def check(status):
    if status:
        raise RuntimeError(f"CUDA answered with status {status}")


class Blas(contextlib.ExitStack):
    """A handle, and the device memory that its calls need, until the `with` block ends."""

    def __init__(self):
        super().__init__()
        self.handle = c_void_p()
        check(cublas.cublasCreate_v2(byref(self.handle)))
        self.callback(cublas.cublasDestroy_v2, self.handle)

    def upload(self, values):
        host, device = np.asfortranarray(values, np.float64), c_void_p()
        check(cudart.cudaMalloc(byref(device), host.nbytes))
        self.callback(cudart.cudaFree, device)
        check(cudart.cudaMemcpy(device, host.ctypes.data, host.nbytes, TO_DEVICE))
        return device

    def download(self, device, length):
        host = np.empty(length)
        check(cudart.cudaMemcpy(host.ctypes.data, device, host.nbytes, TO_HOST))
        return host

    def norm(self, x):
        result = c_double()
        check(cublas.cublasDnrm2_v2(self.handle, len(x), self.upload(x), 1, byref(result)))
        return result.value

    def multiply(self, matrix, vector):
        m, n = matrix.shape
        a, x, y = map(self.upload, (matrix, vector, np.zeros(m)))
        one, zero = byref(c_double(1)), byref(c_double(0))
        check(cublas.cublasDgemv_v2(self.handle, OP_N, m, n, one, a, m, x, 1, zero, y, 1))
        return self.download(y, m)

    def solve_lower(self, matrix, vector):
        n, a, x = len(vector), self.upload(matrix), self.upload(vector)
        check(cublas.cublasDtrsv_v2(self.handle, LOWER, OP_N, NON_UNIT, n, a, n, x, 1))
        return self.download(x, n)

    def largest(self, x):
        result = self.upload([0])
        check(kernels.largest(self.upload(x), len(x), result))
        return self.download(result, 1)[0]
