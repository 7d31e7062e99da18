"""Tells the shim which modules a framework compiles from the user's source, and what their PTX is.

What is loaded and run stays as it was. Where the framework keeps only a cubin, the source is
compiled a second time for its PTX.
"""

import contextlib
import functools
import inspect
import sys
import threading
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from .._contracts.callers import is_users_module
from .._native import boundary, ffi, lib
from .._report.messages.gaps import UNKNOWN_COMPILER
from .after_import import AfterImport

gaps: list[str] = []
_watched: set[str] = set()
_thread = threading.local()


@contextlib.contextmanager
def _loading(compiler: bytes, make_code: Callable[[], Any] = lambda: None) -> Iterator[None]:
    """The modules that this thread loads meanwhile are the user's."""
    outer, code = getattr(_thread, "loading", (ffi.NULL, ffi.NULL)), ffi.NULL
    try:
        lib.cs_load_for_user(compiler, code)
        # With no PTX, the report has a gap. If the source is at fault, the framework says so next.
        with contextlib.suppress(Exception):
            made = make_code()
            code = ffi.new("char[]", made.encode() if isinstance(made, str) else made)
        _thread.loading = compiler, code
        lib.cs_load_for_user(compiler, code)
        yield
    finally:
        _thread.loading = outer
        lib.cs_load_for_user(*outer)


def _around(owner: Any, name: str, enter: Callable[..., Any]) -> None:
    """`enter` gets the function's arguments, and gives a context for the call, or None."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def watched(*arguments: Any, **named: Any) -> Any:
        __tracebackhide__ = True
        with enter(*arguments, **named) or contextlib.nullcontext():
            return original(*arguments, **named)

    setattr(owner, name, watched)


def _watch_triton(module: Any) -> None:
    def enter(kernel: Any) -> Any:
        source = getattr(getattr(kernel.src, "fn", None), "__module__", None)
        is_new = kernel.module is None and is_users_module(source)
        return is_new and _loading(b"triton", lambda: kernel.asm["ptx"])

    _around(module.CompiledKernel, "_init_handles", enter)


def _watch_numba(module: Any) -> None:
    """A kernel's name begins with that of its package."""

    def enter(code: Any) -> Any:
        is_new = module.devices.get_context().device.id not in code._cufunc_cache
        is_users = not str(code._entry_name).startswith("_ZN5numba")
        return is_new and is_users and _loading(b"numba", code.get_asm_str)

    _around(module.CUDACodeLibrary, "get_cufunc", enter)


def _watch_cupy(cupy: Any) -> None:
    compiler = cupy.cuda.compiler

    def enter_raw_module(*_: Any) -> Any:
        return is_users_module(sys._getframe(2).f_globals.get("__name__")) and _loading(b"cupy")

    def compile_again(source: str, options: tuple[str, ...] = (), *_: Any, **named: Any) -> Any:
        options, arch = (*options, "-ftz=true", "-lineinfo"), named.get("arch")
        if named.get("backend") == "nvcc":
            return compiler.compile_using_nvcc(source, options, arch, code_type="ptx")
        more = {x: named[x] for x in ("name_expressions", "jitify") if named.get(x)}
        return compiler.compile_using_nvrtc(source, options, arch, **more)[0]

    def enter_compiler(*arguments: Any, **named: Any) -> Any:
        is_users = getattr(_thread, "loading", [None])[0] == b"cupy"
        return is_users and _loading(b"cupy", lambda: compile_again(*arguments, **named))

    _around(cupy._core.raw, "_get_raw_module", enter_raw_module)
    _around(compiler, "_compile_module_with_cache", enter_compiler)
    boundary.watch_kernel_calls(cupy.cuda.function.Function)


def _watch_pycuda(module: Any) -> None:
    signature = inspect.signature(module.SourceModule.__init__)

    def compile_again(*arguments: Any, **named: Any) -> Any:
        given = {**signature.bind(*arguments, **named).arguments, "keep": False, "code": None}
        del given["self"]
        return module.compile(**given, target="ptx")

    def enter(*arguments: Any, **named: Any) -> Any:
        return _loading(b"pycuda", lambda: compile_again(*arguments, **named))

    _around(module.SourceModule, "__init__", enter)


def _watch_torch(module: Any) -> None:
    if hasattr(module, "_cuda_load_module"):  # for torch.cuda._compile_kernel, which loads PTX
        _around(module, "_cuda_load_module", lambda *_, **__: _loading(b"torch"))


_WATCHERS = {
    "triton.compiler.compiler": _watch_triton,
    "numba.cuda.codegen": _watch_numba,
    "cupy": _watch_cupy,
    "pycuda.compiler": _watch_pycuda,
    "torch.cuda._utils": _watch_torch,
}


def _watch(name: str, module: ModuleType) -> None:
    if name not in _watched:
        _watched.add(name)
        try:
            _WATCHERS[name](module)
        except Exception as error:  # whatever this release is like, its import must not fail
            gaps.append(UNKNOWN_COMPILER.format(name.partition(".")[0], repr(error)))


@functools.cache
def install() -> None:
    sys.meta_path.insert(0, AfterImport(_WATCHERS, _watch))
    for name in _WATCHERS:
        if module := sys.modules.get(name):
            _watch(name, module)
