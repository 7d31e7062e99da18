"""Launches the kernel of fill.cu. The array could as well be torch's or CuPy's."""

import ctypes
from ctypes import addressof, byref, c_int, c_void_p

import cublas_safe as cs

driver, context, module, fill = ctypes.CDLL("libcuda.so.1"), c_void_p(), c_void_p(), c_void_p()
y = cs.empty(1000, "float32")
driver.cuDevicePrimaryCtxRetain(byref(context), 0)
driver.cuCtxSetCurrent(context)
driver.cuModuleLoad(byref(module), b"fill.ptx")
driver.cuModuleGetFunction(byref(fill), module, b"fill")

values = c_void_p(y.ptr), c_int(y.size)
arguments = (c_void_p * 2)(*map(addressof, values))
driver.cuLaunchKernel(fill, 4, 1, 1, 256, 1, 1, 0, None, arguments, None)
print(cs.to_host(y).sum())
