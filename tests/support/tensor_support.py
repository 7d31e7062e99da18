"""Stands in for torch's tensors, so that their reader is tested where torch is not installed."""

from types import SimpleNamespace

import numpy as np

from cublas_safe._arrays import libraries


class Tensor:
    layout, is_nested, is_cuda, is_meta, requires_grad = "strided", False, False, False, False
    __torch_dispatch__ = __dlpack__ = object()

    def __init__(self, values, *, conjugated=False, negated=False):
        self.values = values = np.asarray(values)
        self.dtype, self.shape = values.dtype, values.shape
        self.is_conj, self.is_neg = lambda: conjugated, lambda: negated

    def data_ptr(self):
        return self.values.ctypes.data

    def numel(self):
        return self.values.size

    def element_size(self):
        return self.values.itemsize

    def stride(self):
        return [step // self.values.itemsize for step in self.values.strides]

    def storage_offset(self):
        return 0

    def untyped_storage(self):
        return SimpleNamespace(device=SimpleNamespace(type="meta" if self.is_meta else "cpu"))


class MetaTensor(Tensor):
    is_meta = True


class LoggingTensor(Tensor):
    """It serves every operation itself, yet has memory."""

    __torch_dispatch__ = object()


class WrapperTensor(LoggingTensor):
    def data_ptr(self):
        return 0


class DTensor(WrapperTensor):
    def to_local(self):
        return self.values

    def __tensor_flatten__(self):
        return ["values"], None


def reader_of(tensor):
    torch = SimpleNamespace(
        Tensor=tensor,
        nn=SimpleNamespace(Parameter=None),
        strided="strided",
        is_grad_enabled=bool,
        autograd=SimpleNamespace(graph=SimpleNamespace(increment_version=None)),
        _C=None,
    )
    return libraries._Torch(torch)


def register(monkeypatch):
    reader = reader_of(Tensor)
    for kind in (Tensor, MetaTensor, LoggingTensor, WrapperTensor, DTensor):
        monkeypatch.setitem(libraries.LIBRARIES, kind, reader)
