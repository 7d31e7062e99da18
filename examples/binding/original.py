"""A ctypes binding that loses the top half of every address, and may crash when it is run.

Build libvectors.so as vectors.c says. In the same folder, this finds the faults without a call:
cublas-safe audit original.py --header vectors.h
"""

import ctypes

import numpy as np

lib = ctypes.CDLL("./libvectors.so")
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
