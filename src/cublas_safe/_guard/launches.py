"""Words for a launch that was rejected, that faulted, or that does not end."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

from .._findings.context import sticky_words
from .._findings.finding import Finding
from .._findings.names import short_name
from .._findings.rules import RULES
from .._native import ffi, lib
from .sites import routine_name

_COOPERATIVE_TOO_LARGE = 720
_CUDA_REJECTION = re.compile(
    r"(?is)cuda.{0,200}(invalid.?(value|argument|configuration)|resources|too.?(large|many))"
)


def _name(launch: Any) -> str:
    symbol = ffi.string(launch.name).decode(errors="replace")
    return "a CUDA graph" if launch.shape.is_graph else short_name(symbol) or "an unnamed kernel"


def _shape(sizes: Sequence[int]) -> str:
    return f"({', '.join(map(str, sizes))})"


def _described(launch: Any) -> str:
    inside = f", inside {routine_name(launch.shape.inside)}" if launch.shape.inside >= 0 else ""
    if launch.shape.is_graph:
        return _name(launch)
    if inside and not any(launch.shape.grid):
        return f"a kernel{inside[1:]}"
    shared = (
        f", {launch.shape.shared:,} bytes of dynamic shared memory" if launch.shape.shared else ""
    )
    sizes = f"grid {_shape(launch.shape.grid)}, block {_shape(launch.shape.block)}"
    return f"{_name(launch)}, {sizes}{shared}{inside}"


def _size_faults(grid: Sequence[int], block: Sequence[int], limits: Any) -> Iterator[str]:
    threads = math.prod(block)
    if limits.threads and threads > limits.threads:
        yield f"a block has {threads:,} threads, but the device allows {limits.threads:,}"
    elif limits.kernel_threads and threads > limits.kernel_threads:
        yield (
            f"a block has {threads:,} threads, but this kernel's registers or launch bounds "
            f"allow {limits.kernel_threads:,}"
        )
    for level, sizes, most in (("block", block, limits.block), ("grid", grid, limits.grid)):
        for axis, size, limit in zip("xyz", sizes, most, strict=True):
            said = level == "block" and size == threads > limits.threads
            if not size or (0 < limit < size and not said):
                yield f"{level}.{axis} is {size:,}, but must be from 1 to {limit:,}"


def _reasons(launch: Any, limits: Any, status: int) -> Iterator[tuple[str, str]]:
    grid, block = list(launch.shape.grid), list(launch.shape.block)
    swappable = not any(_size_faults(block, grid, limits))
    swap = f"grid and block may be swapped: grid {_shape(block)} with block {_shape(grid)} is valid"
    for reason in _size_faults(grid, block, limits):
        yield reason, swap if swappable else "use smaller blocks and more of them; skip empty grids"
    most = limits.shared - limits.static_shared
    if launch.shape.shared > (limits.dynamic_shared or most):
        reason = f"it asks for {launch.shape.shared:,} bytes of dynamic shared memory, but "
        if launch.shape.shared > most:
            yield f"{reason}the device allows {most:,}", "use less shared memory in a block"
        else:
            hint = f"raise its cudaFuncAttributeMaxDynamicSharedMemorySize, up to {most:,}"
            yield f"{reason}the kernel allows {limits.dynamic_shared:,}", hint
    if status == _COOPERATIVE_TOO_LARGE and (fit := limits.resident * limits.processors):
        yield (
            f"a cooperative grid has {math.prod(grid):,} blocks, but at most {fit:,} can be "
            f"resident ({limits.resident} on each of {limits.processors} multiprocessors)",
            f"launch at most {fit:,} blocks, and let each loop over its share of the work",
        )


def rejected(routine: str, launches: Any, status: int) -> Finding:
    launch, name = launches.each[0], _name(launches.each[0])
    unexplained = f"the driver answered error {status}, for a reason that its limits do not show"
    (reason, hint), *more = [*_reasons(launch, launches.limits, status)] or [
        (unexplained, "check its arguments, cluster size and launch attributes")
    ]
    details = (_described(launch), *(f"also, {other}" for other, _ in more))
    return Finding(
        "launch-config",
        routine,
        name,
        f"{name} cannot be launched: {reason}",
        hint,
        details=details,
    )


def _host_pointers(launch: Any) -> Iterator[str]:
    for index in range(launch.host_count):
        yield (
            f"likely cause: parameter {launch.host_parameters[index] + 1} of {_name(launch)} held "
            f"{launch.host_addresses[index]:#x}, which is pageable host memory"
        )


def _sanitizer(launch: Any, tool: str) -> str:
    """The filter matches mangled names, which hold the last part of the readable one."""
    word = _name(launch).rpartition("::")[2]
    only = f" --kernel-name kns={word}" if word.isidentifier() and word.isascii() else ""
    return f"compute-sanitizer --tool {tool}{only} python ..."


def faulted(routine: str, launches: Any, error: int) -> Finding:
    each = list(launches.each[0 : launches.count])
    causes = [cause for launch in each for cause in _host_pointers(launch)]
    repair = "pass device memory there; otherwise " * bool(causes)
    if launches.certain and each:
        name = _name(each[0])
        hint = f"{repair}find the line with: {_sanitizer(each[0], 'memcheck')}"
        message = f"{name} faulted with {sticky_words(error)}"
        return Finding(
            "kernel-fault", routine, name, message, hint, details=(_described(each[0]), *causes)
        )
    suspects = [f"suspect {n}: {_described(launch)}" for n, launch in enumerate(each, 1)]
    details = ("the last launches, newest first:", *suspects) if each else ("no launch was seen",)
    hint = (
        f"{repair}rerun with deep, which names the kernel and its line, or under compute-sanitizer"
    )
    message = f"a kernel faulted with {sticky_words(error)}"
    return Finding("kernel-fault", routine, None, message, hint, details=(*details, *causes))


def timed_out(routine: str, launches: Any, milliseconds: int) -> Finding:
    launch, name = launches.each[0], _name(launches.each[0])
    message = f"{name} is still running after {milliseconds / 1000:g} seconds"
    hint = f"{RULES['kernel-timeout'].repair}; try: {_sanitizer(launch, 'synccheck')}"
    return Finding("kernel-timeout", routine, name, message, hint, details=(_described(launch),))


def escaped_rejection(findings: Sequence[Finding], error: BaseException | None) -> Finding | None:
    """The rejected launch that `error` most likely stands for.

    That is so if the exception speaks of one, or if it reads like a failed status check and no
    launch has succeeded since.
    """
    rejections = [f for f in findings if f.rule == "launch-config" and f.severity == "warning"]
    if not rejections or not isinstance(error, Exception):
        return None
    text = f"{type(error).__module__} {type(error).__name__} {error}"[:2000]
    status_check = isinstance(error, AssertionError | RuntimeError | OSError) or re.search(
        "(?i)cuda|launch|kernel|status", text
    )
    if _CUDA_REJECTION.search(text) or (status_check and lib.cs_last_launch_was_rejected()):
        return rejections[-1]
    return None
