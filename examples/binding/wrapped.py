"""original.py with its library wrapped: the first address that would be cut raises CheckError."""

import ctypes

import numpy as np

import cublas_safe as cs

lib = cs.wrap(ctypes.CDLL("./libvectors.so"))
lib.vector_new.argtypes = [ctypes.c_int]  # C takes a size_t, and returns a pointer
# With no argtypes, each address is passed as a 32-bit int.
upload, download, free = lib.vector_upload, lib.vector_download, lib.vector_free


def round_trip(values):
    result = np.zeros_like(values)
    vector = lib.vector_new(values.size)
    upload(vector, values.ctypes.data, values.size)
    download(result.ctypes.data, vector, values.size)
    free(vector)
    return result


if __name__ == "__main__":
    # Some Pythons keep small arrays below 4 GiB, where a cut address still works.
    print(round_trip(np.arange(2**20, dtype=np.float32))[:4])
