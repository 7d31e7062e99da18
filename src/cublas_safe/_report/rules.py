"""Every rule id, with its meaning and its usual repair."""

from typing import NamedTuple


class Rule(NamedTuple):
    meaning: str
    repair: str


RULES = {
    "host-pointer": Rule(
        "host memory where the GPU reads or writes",
        "copy the data to the GPU, and pass the device copy",
    ),
    "device-pointer": Rule(
        "device memory where the CPU reads or writes",
        "pass host memory",
    ),
    "pointer-mode": Rule(
        "alpha, beta or a result is on the wrong side for the handle's pointer mode",
        "move the scalar, or set the mode with cublasSetPointerMode and restore it afterwards",
    ),
    "invalid-pointer": Rule(
        "a pointer is null, freed or unmapped, or is a value passed in place of its address",
        "keep the memory alive, pass scalars by address, and declare pointers as c_void_p",
    ),
    "out-of-bounds": Rule(
        "the call's extent passes the end of the array or allocation",
        "fix the sizes, leading dimensions and strides, or allocate enough bytes",
    ),
    "index-overflow": Rule(
        "a kernel's 32-bit index wraps, where the exact one would be inside the array",
        "compute the index in 64 bits: cast an operand to size_t before it is multiplied or added",
    ),
    "short-workspace": Rule(
        "a workspace is smaller than the routine's own size query asks for",
        "ask that routine's size query with the same arguments, and check the unit of its answer",
    ),
    "use-after-free": Rule(
        "an address belongs to a freed array",
        "keep the array in a variable for as long as its address is in use",
    ),
    "misaligned": Rule(
        "an address or stride is not a multiple of the element size",
        "give offsets in whole elements",
    ),
    "overlap": Rule(
        "memory that the call writes is also another operand's",
        "give the result memory of its own",
    ),
    "read-only": Rule(
        "the call writes an array that is read-only",
        "pass a writable array",
    ),
    "wrong-device": Rule(
        "operands, handle or stream are on different GPUs, with no peer access",
        "keep them on one GPU, with a handle for each GPU",
    ),
    "bad-dimension": Rule(
        "a negative size, a leading dimension too small, a bad enum, or shapes that do not fit",
        "count rows and columns as cuBLAS does, in column-major order",
    ),
    "wrong-dtype": Rule(
        "the array's element type is not the one that the call takes",
        "convert the array, or call the routine of its precision",
    ),
    "wrong-layout": Rule(
        "the array's strides are not the ones that the call assumes",
        "pass a contiguous array; cuBLAS sees a C-ordered matrix as its transpose",
    ),
    "copy-direction": Rule(
        "a copy's stated direction disagrees with its pointers",
        "fix the direction, or use cudaMemcpyDefault; the destination comes first",
    ),
    "invalid-handle": Rule(
        "a handle is null, destroyed or truncated, or a stream or event is not a valid handle",
        "use it only between cublasCreate and cublasDestroy, and hold it in a c_void_p",
    ),
    "truncated-argument": Rule(
        "ctypes would cut bits off an integer argument",
        "declare argtypes with a type that is wide enough",
    ),
    "wrong-prototype": Rule(
        "a binding disagrees with the function's C declaration",
        "fix argtypes and restype; `cublas-safe audit` prints the right ones",
    ),
    "launch-arguments": Rule(
        "a launch's table or packed buffer does not fit the kernel's parameters",
        "give the address of one value for each parameter, in the kernel's order",
    ),
    "launch-config": Rule(
        "the driver rejected a kernel's grid, block or shared memory, and nobody handled that",
        "stay within the limits named; the grid comes first, then the block",
    ),
    "kernel-fault": Rule(
        "a kernel faulted, which ends the CUDA context",
        "run compute-sanitizer on that kernel to find the line",
    ),
    "kernel-race": Rule(
        "two threads of one launch use the same bytes, one to write, with nothing to order them",
        "put a barrier between the two, give each thread its own bytes, or use an atomic",
    ),
    "divergent-barrier": Rule(
        "the threads of a block wait at different barriers",
        "move the barrier out of the branch, so that every thread comes to the same one",
    ),
    "kernel-timeout": Rule(
        "a kernel is still running after kernel_timeout seconds",
        "look for an endless loop, or a barrier that not every thread reaches",
    ),
    "context-poisoned": Rule(
        "an earlier fault has made the CUDA context unusable",
        "find that fault with the setting deep; only a new process recovers",
    ),
    "forked-context": Rule(
        "CUDA is used in a child that was forked after CUDA had started",
        'start children with multiprocessing.get_context("spawn")',
    ),
    "stream-race": Rule(
        "two streams use the same bytes, one to write, with nothing to order them",
        "use one stream, or make the second wait for an event of the first",
    ),
    "capture-escape": Rule(
        "work for a graph goes to a stream that is not being captured",
        "queue the work on the stream that is being captured; for cuBLAS, call cublasSetStream",
    ),
    "call-failed": Rule(
        "a CUDA call failed, and nobody handled that; or CUDA did not start",
        "check the status of every call; the finding names the likely cause",
    ),
    "native-crash": Rule(
        "the process crashed inside a foreign call",
        "look for a device or freed pointer that the CPU reads, and for wrong argtypes",
    ),
    "pinned-pointer": Rule(
        "pinned host memory where device memory is usual: legal, but slow (a warning)",
        "copy the data to the GPU, or ignore the rule if you meant it",
    ),
    "leak": Rule(
        "handles are never destroyed, or device memory grows test after test (a warning)",
        "create one handle and reuse it, or call cublasDestroy; free what you allocate",
    ),
}

VERDICTS = ("fine", "undecided", *RULES)
"""The shim knows a rule by its place here. The build makes its enumeration from this."""

DEAD_CONTEXT_RULES = ("kernel-fault", "context-poisoned")
"""A dead context fails every later call, so in one guard these all count as one finding."""

RULES_WITH_REASONS = ("launch-config", "call-failed")
"""An autotuner tries many launches from one line, and each is rejected for its own reason."""
