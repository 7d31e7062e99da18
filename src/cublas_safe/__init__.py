"""A validation layer for cuBLAS and CUDA: it refuses a bad call before the GPU sees it.

Each name is imported on first use, so importing the package costs almost nothing.

PYTEST_DONT_REWRITE: without this word, pytest warns if the package was imported before it.
"""

import contextlib as _contextlib
import importlib as _importlib
import os as _os
import typing as _typing

from ._forks import setting_up as _setting_up

if _typing.TYPE_CHECKING:
    from ._arrays.classify import classify as classify
    from ._arrays.require import require_device as require_device
    from ._arrays.require import require_host as require_host
    from ._calls.array import DeviceArray as DeviceArray
    from ._calls.array import empty as empty
    from ._calls.copy import memcpy as memcpy
    from ._calls.gemm import cgemm as cgemm
    from ._calls.gemm import dgemm as dgemm
    from ._calls.gemm import gemm as gemm
    from ._calls.gemm import hgemm as hgemm
    from ._calls.gemm import sgemm as sgemm
    from ._calls.gemm import zgemm as zgemm
    from ._calls.transfer import to_device as to_device
    from ._calls.transfer import to_host as to_host
    from ._guard.guard import guard as guard
    from ._guard.wrap.library import report_of as report_of
    from ._guard.wrap.library import wrap as wrap
    from ._report.errors import CheckError as CheckError
    from ._report.errors import CheckWarning as CheckWarning
    from ._report.errors import CudaError as CudaError
    from ._report.errors import NoDeviceError as NoDeviceError
    from ._report.errors import NothingCheckedError as NothingCheckedError
    from ._report.finding import Finding as Finding
    from ._report.pointer import Kind as Kind
    from ._report.pointer import PointerInfo as PointerInfo
    from ._report.report import Report as Report
    from ._signatures.declared import DevicePtr as DevicePtr
    from ._signatures.declared import HostPtr as HostPtr
    from ._tools.audit.audit import audit as audit

__version__ = "0.3.0"

_EXPORTS = {
    "_tools.audit.audit": ("audit",),
    "_signatures.declared": ("DevicePtr", "HostPtr"),
    "_calls.array": ("DeviceArray", "empty"),
    "_calls.copy": ("memcpy",),
    "_calls.gemm": ("cgemm", "dgemm", "gemm", "hgemm", "sgemm", "zgemm"),
    "_calls.transfer": ("to_device", "to_host"),
    "_arrays.classify": ("classify",),
    "_arrays.require": ("require_device", "require_host"),
    "_report.errors": (
        "CheckError",
        "CheckWarning",
        "CudaError",
        "NoDeviceError",
        "NothingCheckedError",
    ),
    "_report.finding": ("Finding",),
    "_report.pointer": ("Kind", "PointerInfo"),
    "_report.report": ("Report",),
    "_guard.guard": ("guard",),
    "_guard.wrap.library": ("report_of", "wrap"),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)

if not _typing.TYPE_CHECKING:  # a type checker would take any misspelt name for an export

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        with _setting_up:
            _simulate_if_asked()  # pytest imports us before any conftest.py can set the variable
            module = _importlib.import_module(f"{__name__}.{_HOMES[name]}")
        globals()[name] = getattr(module, name)
        return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def load_ipython_extension(shell: _typing.Any) -> None:
    """`%load_ext cublas_safe` calls this, to guard each later cell."""
    _importlib.import_module(f"{__name__}._tools.notebook").load(shell)


def unload_ipython_extension(shell: _typing.Any) -> None:
    _importlib.import_module(f"{__name__}._tools.notebook").unload(shell)


def _simulate_if_asked() -> None:
    if _os.environ.get("CUBLAS_SAFE_SIMULATE", "0") != "0":
        from ._native import simulator

        simulator.load_if_asked()


# A bad value is refused at the first use instead, so that an import alone does not fail.
with _contextlib.suppress(ValueError):
    _simulate_if_asked()
