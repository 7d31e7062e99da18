"""A script that knows nothing of cublas_safe. Its own arguments are all correct.

Build libmultiply.so as multiply.cu says, then compare, in the same folder:

    python unedited.py            # both calls fail with error 700, which names no cause
    cublas-safe run unedited.py   # the first is refused and explained, and raises CheckError
"""

import ctypes

import numpy as np

lib = ctypes.cdll.LoadLibrary("./libmultiply.so")
matrix = np.ctypeslib.ndpointer(np.float32, flags="F_CONTIGUOUS")
lib.run.argtypes = lib.run_repaired.argtypes = [matrix, matrix, matrix, ctypes.c_int]

a = np.arange(16, dtype=np.float32).reshape(4, 4, order="F")
b, c = a + 1, np.zeros_like(a)

print("run returned", lib.run(a, b, c, 4))
print("run_repaired returned", lib.run_repaired(a, b, c, 4))
print("the product is", "right" if np.array_equal(c, a @ b) else "wrong")
