"""Addresses that no kernel can use. Each comes after the object that keeps its memory alive."""

from ctypes import c_int

import numpy as np
from kernel_support import device
from support import driver

import cublas_safe as cs


def host():
    x = np.ones(100, "f4")
    return x, x.ctypes.data


def freed():
    with cs.guard():
        return None, driver().freed()


def truncated():
    x = device(100)
    return x, c_int(x.address).value % (1 << 64)
