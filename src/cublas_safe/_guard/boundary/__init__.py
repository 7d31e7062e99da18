"""The ctypes boundary: the one place where a foreign call's Python objects can be seen."""
