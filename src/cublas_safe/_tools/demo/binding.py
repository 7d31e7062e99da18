"""Calls the library of square.c. It does not import cublas_safe."""

import ctypes
import os

import numpy as np

# The library was linked to no CUDA version, so it finds these among the global symbols.
for name in ("libcuda.so.1", os.environ["DEMO_CUBLAS"]):
    ctypes.CDLL(name, mode=os.RTLD_GLOBAL)
lib = ctypes.CDLL(os.environ["DEMO_LIBRARY"])
lib.square.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int]

a, c = np.eye(4, dtype=np.float32), np.empty((4, 4), np.float32)
lib.square(a.ctypes.data, c.ctypes.data, len(a))
print(c)
