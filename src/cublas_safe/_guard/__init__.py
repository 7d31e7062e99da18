"""Guards the CUDA calls of the process: scopes, settings, the ctypes boundary and `wrap`."""
