"""Copies a matrix to the GPU and back. Both mistakes usually give the right numbers."""

import ctypes
from ctypes import byref, c_size_t, c_void_p

import numpy as np

driver, context, x, side = ctypes.CDLL("libcuda.so.1"), c_void_p(), c_void_p(), c_void_p()
upload, download = driver.cuMemcpyHtoD_v2, driver.cuMemcpyDtoH_v2
upload.argtypes = download.argtypes = [c_void_p, c_void_p, c_size_t]
driver.cuInit(0)
driver.cuDevicePrimaryCtxRetain(byref(context), 0)
driver.cuCtxSetCurrent(context)
driver.cuMemAlloc_v2(byref(x), c_size_t(64))
driver.cuStreamCreate(byref(side), 1)
host = np.eye(4, dtype=np.float32)

upload(x, host.T.copy().ctypes.data, 64)
driver.cuCtxSynchronize()

driver.cuMemsetD8Async(x, 0, c_size_t(64), side)
download(host.ctypes.data, x, 64)
driver.cuCtxSynchronize()
