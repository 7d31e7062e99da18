"""Compares what a ctypes binding declares with the real prototypes. It calls none of them."""
