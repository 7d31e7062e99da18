"""Words for a launch that was rejected, that faulted, or that does not end."""

import math
from collections.abc import Iterator, Sequence

from ..faults import Launch, Limits, Record
from ..finding import Finding
from ..names import short_name
from ..rules import RULES
from .context import sticky_words

_COOPERATIVE_TOO_LARGE = 720
_INVALID_CLUSTER_SIZE = 912
_PORTABLE_CLUSTER, _LARGEST_CLUSTER = 8, 16


def _name(launch: Launch) -> str:
    return "a CUDA graph" if launch.is_graph else short_name(launch.symbol) or "an unnamed kernel"


def _shape(sizes: Sequence[int]) -> str:
    return f"({', '.join(map(str, sizes))})"


def _described(launch: Launch) -> str:
    inside = f", inside {launch.inside}" if launch.inside else ""
    if launch.is_graph:
        return _name(launch)
    if inside and not any(launch.grid):
        return f"a kernel{inside[1:]}"
    shared = f", {launch.shared:,} bytes of dynamic shared memory" if launch.shared else ""
    sizes = f"grid {_shape(launch.grid)}, block {_shape(launch.block)}"
    sizes += f", cluster {_shape(launch.cluster)}" if any(launch.cluster) else ""
    return f"{_name(launch)}, {sizes}{shared}{inside}"


def _size_faults(grid: Sequence[int], block: Sequence[int], limits: Limits) -> Iterator[str]:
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


def _cluster_reasons(launch: Launch, limits: Limits) -> Iterator[tuple[str, str]]:
    cluster = launch.cluster if any(launch.cluster) else limits.cluster
    most = _LARGEST_CLUSTER if limits.large_clusters else _PORTABLE_CLUSTER
    if not any(cluster):
        yield "the kernel needs a cluster size, and has none", "launch it with a cluster dimension"
    elif any(limits.cluster) and cluster != limits.cluster:
        compiled = f"the kernel was compiled for {_shape(limits.cluster)}"
        yield f"its cluster is {_shape(cluster)}, but {compiled}", "leave the attribute out"
    elif not all(cluster):
        yield f"its cluster is {_shape(cluster)}", "give 1, not 0, for an axis that is not used"
    elif math.prod(cluster) > most:
        reason = f"a cluster has {math.prod(cluster)} blocks, but this kernel allows {most}"
        yield reason, "use smaller clusters"
    elif any(blocks % size for blocks, size in zip(launch.grid, cluster, strict=True)):
        reason = f"grid {_shape(launch.grid)} is not a multiple of its cluster {_shape(cluster)}"
        yield reason, "round the grid up to whole clusters"


def _reasons(launch: Launch, limits: Limits, status: int) -> Iterator[tuple[str, str]]:
    grid, block = list(launch.grid), list(launch.block)
    swappable = not any(_size_faults(block, grid, limits))
    swap = f"grid and block may be swapped: grid {_shape(block)} with block {_shape(grid)} is valid"
    for reason in _size_faults(grid, block, limits):
        yield reason, swap if swappable else "use smaller blocks and more of them; skip empty grids"
    if status == _INVALID_CLUSTER_SIZE:
        yield from _cluster_reasons(launch, limits)
    most = limits.shared - limits.static_shared
    if launch.shared > (limits.dynamic_shared or most):
        reason = f"it asks for {launch.shared:,} bytes of dynamic shared memory, but "
        if launch.shared > most:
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


def rejected(record: Record, status: int) -> Finding:
    launch, name = record.launches[0], _name(record.launches[0])
    unexplained = f"the driver answered error {status}, for a reason that its limits do not show"
    (reason, hint), *more = [*_reasons(launch, record.limits, status)] or [
        (unexplained, "check its arguments, cluster size and launch attributes")
    ]
    details = (_described(launch), *(f"also, {other}" for other, _ in more))
    return Finding(
        "launch-config",
        record.routine,
        name,
        f"{name} cannot be launched: {reason}",
        hint,
        details=details,
    )


def _host_pointers(launch: Launch) -> Iterator[str]:
    for parameter, address in launch.host_pointers:
        yield (
            f"likely cause: parameter {parameter + 1} of {_name(launch)} held "
            f"{address:#x}, which is pageable host memory"
        )


def _sanitizer(launch: Launch, tool: str) -> str:
    """The filter matches mangled names, which hold the last part of the readable one."""
    word = _name(launch).rpartition("::")[2]
    only = f" --kernel-name kns={word}" if word.isidentifier() and word.isascii() else ""
    return f"compute-sanitizer --tool {tool}{only} python ..."


def faulted(record: Record, error: int) -> Finding:
    each = record.launches
    causes = [cause for launch in each for cause in _host_pointers(launch)]
    repair = "pass device memory there; otherwise " * bool(causes)
    if record.launch_is_certain and each:
        name = _name(each[0])
        hint = f"{repair}find the line with: {_sanitizer(each[0], 'memcheck')}"
        message = f"{name} faulted with {sticky_words(error)}"
        return Finding(
            "kernel-fault",
            record.routine,
            name,
            message,
            hint,
            details=(_described(each[0]), *causes),
        )
    suspects = [f"suspect {n}: {_described(launch)}" for n, launch in enumerate(each, 1)]
    details = ("the last launches, newest first:", *suspects) if each else ("no launch was seen",)
    hint = (
        f"{repair}rerun with the setting deep, which names the kernel and its line, "
        "or under compute-sanitizer"
    )
    message = f"a kernel faulted with {sticky_words(error)}"
    return Finding("kernel-fault", record.routine, None, message, hint, details=(*details, *causes))


def timed_out(record: Record, seconds: float) -> Finding:
    launch, name = record.launches[0], _name(record.launches[0])
    message = f"{name} is still running after {seconds:g} seconds"
    hint = f"{RULES['kernel-timeout'].repair}; try: {_sanitizer(launch, 'synccheck')}"
    return Finding(
        "kernel-timeout", record.routine, name, message, hint, details=(_described(launch),)
    )
