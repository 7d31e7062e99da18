"""Words for a launch that was rejected, that faulted, or that does not end.

A launch is the shim's cs_launch, and limits are its cs_limits.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from ..._native import text_of
from ..finding import Finding
from ..front_end import setting
from ..names import short_name
from ..rules import RULES
from ..sites import routine_name
from .call_faults import CallFault
from .context import sticky_words

_COOPERATIVE_TOO_LARGE = 720
_INVALID_CLUSTER_SIZE = 912
_PORTABLE_CLUSTER, _LARGEST_CLUSTER = 8, 16


def kernel_name(launch: Any) -> str:
    if launch.shape.is_graph:
        return "a CUDA graph"
    return short_name(text_of(launch.name)) or "an unnamed kernel"


def _shape(sizes: Sequence[int]) -> str:
    return f"({', '.join(map(str, sizes))})"


def described(launch: Any) -> str:
    shape = launch.shape
    inside = f", inside {routine_name(shape.inside)}" if shape.inside >= 0 else ""
    if shape.is_graph:
        return kernel_name(launch)
    if inside and not any(shape.grid):
        return f"a kernel{inside[1:]}"
    shared = f", {shape.shared:,} bytes of dynamic shared memory" if shape.shared else ""
    sizes = f"grid {_shape(shape.grid)}, block {_shape(shape.block)}"
    sizes += f", cluster {_shape(shape.cluster)}" if any(shape.cluster) else ""
    return f"{kernel_name(launch)}, {sizes}{shared}{inside}"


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


def _cluster_reasons(shape: Any, limits: Any) -> Iterator[tuple[str, str]]:
    cluster = list(shape.cluster if any(shape.cluster) else limits.cluster)
    most = _LARGEST_CLUSTER if limits.large_clusters else _PORTABLE_CLUSTER
    if not any(cluster):
        yield "the kernel needs a cluster size, and has none", "launch it with a cluster dimension"
    elif any(limits.cluster) and cluster != list(limits.cluster):
        compiled = f"the kernel was compiled for {_shape(limits.cluster)}"
        yield f"its cluster is {_shape(cluster)}, but {compiled}", "leave the attribute out"
    elif not all(cluster):
        yield f"its cluster is {_shape(cluster)}", "give 1, not 0, for an axis that is not used"
    elif math.prod(cluster) > most:
        reason = f"a cluster has {math.prod(cluster)} blocks, but this kernel allows {most}"
        yield reason, "use smaller clusters"
    elif any(blocks % size for blocks, size in zip(shape.grid, cluster, strict=True)):
        reason = f"grid {_shape(shape.grid)} is not a multiple of its cluster {_shape(cluster)}"
        yield reason, "round the grid up to whole clusters"


def _reasons(shape: Any, limits: Any, status: int) -> Iterator[tuple[str, str]]:
    grid, block = shape.grid, shape.block
    swappable = not any(_size_faults(block, grid, limits))
    swap = f"grid and block may be swapped: grid {_shape(block)} with block {_shape(grid)} is valid"
    for reason in _size_faults(grid, block, limits):
        yield reason, swap if swappable else "use smaller blocks and more of them; skip empty grids"
    if status == _INVALID_CLUSTER_SIZE:
        yield from _cluster_reasons(shape, limits)
    most = limits.shared - limits.static_shared
    if shape.shared > (limits.dynamic_shared or most):
        reason = f"it asks for {shape.shared:,} bytes of dynamic shared memory, but "
        if shape.shared > most:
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


def rejected(routine: str, launch: Any, limits: Any, status: int) -> Finding:
    unexplained = f"the driver answered error {status}, for a reason that its limits do not show"
    (reason, hint), *more = [*_reasons(launch.shape, limits, status)] or [
        (unexplained, "check its arguments, cluster size and launch attributes")
    ]
    name, others = kernel_name(launch), (f"also, {other}" for other, _ in more)
    message = f"{name} cannot be launched: {reason}"
    return Finding(
        "launch-config", routine, name, message, hint, details=(described(launch), *others)
    )


def _host_pointers(launch: Any) -> Iterator[str]:
    for i in range(launch.host_count):
        yield (
            f"likely cause: parameter {launch.host_parameters[i] + 1} of {kernel_name(launch)} "
            f"held {launch.host_addresses[i]:#x}, which is pageable host memory"
        )


def _sanitizer(launch: Any, tool: str) -> str:
    """The filter matches mangled names, which hold the last part of the readable one."""
    word = kernel_name(launch).rpartition("::")[2]
    only = f" --kernel-name kns={word}" if word.isidentifier() and word.isascii() else ""
    return f"compute-sanitizer --tool {tool}{only} python ..."


def faulted(x: CallFault) -> Finding:
    launches, error = x.record.launches, x.fault.error
    each = list(launches.each[0 : launches.count])
    causes = [cause for launch in each for cause in _host_pointers(launch)]
    repair = "pass device memory there; otherwise " * bool(causes)
    if launches.certain and each:
        name = kernel_name(each[0])
        hint = f"{repair}find the line with: {_sanitizer(each[0], 'memcheck')}"
        message = f"{name} faulted with {sticky_words(error)}"
        return x.finding(name, message, hint, described(each[0]), *causes)
    suspects = [f"suspect {n}: {described(launch)}" for n, launch in enumerate(each, 1)]
    details = ("the last launches, newest first:", *suspects) if each else ("no launch was seen",)
    hint = (
        f"{repair}rerun with {setting('deep')}, which names the kernel and its line, "
        "or under compute-sanitizer"
    )
    message = f"a kernel faulted with {sticky_words(error)}"
    return x.finding(None, message, hint, *details, *causes)


def timed_out(x: CallFault) -> Finding:
    launch = x.record.launches.each[0]
    message = f"{kernel_name(launch)} is still running after {x.fault.timeout:g} seconds"
    hint = f"{RULES['kernel-timeout'].repair}; try: {_sanitizer(launch, 'synccheck')}"
    return x.finding(kernel_name(launch), message, hint, described(launch))
