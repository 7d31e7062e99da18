"""The coverage gaps: sentences that say what may have escaped the checks, and why."""

import os
import sys

from ..text import counted, listing

SILENCE = "no cuBLAS call with a data pointer was seen"
NOTHING_AUDITED = "the audit compared nothing: no function with a known prototype was bound"
NOT_AUDITED = (
    "a process was ended before its bindings could be audited; "
    "if it was a Pool's worker, call close() and join() before leaving the `with`"
)
UNMATCHED_IGNORE = "the ignore entry {} matches no routine, and no library that was loaded"
TOO_MANY_FINDINGS = "there were too many different findings to keep them all"
TOO_MANY_FAILURES = "calls failed in too many different ways to count them all"
UNREAD_DEBUG_INFO = (
    "the debug information of {} {}, so calls were not compared with its functions' prototypes"
)
NOT_SIMULATED = "the simulator does not support {}"
UNKNOWN_ORDER = (
    "{} has no contract, so it was not checked, and races were not looked for until the device "
    "was next synchronised"
)
OF_COUNTS = {
    "damaged_launches": "a kernel's name could not be demangled, so its parameters went unchecked",
    "unseen_orders": (
        "races were not looked for across a host function, a wait for a value or semaphore, "
        "an event from elsewhere, a kernel that waits or signals through memory, a call with no "
        "contract, or a graph that was built or changed by hand"
    ),
    "forgotten_work": (
        "too many streams or arrays were busy at once, so races with the oldest were not looked for"
    ),
}
"""Each holds if that count of the shim's has risen."""

UNREAD_KERNELS = "kernels that {} launches were not read: {}"
REASONS_FOR_NOT_READING = {
    "CS_HAS_NO_PTX": "they have no PTX for this GPU's code; build them with -lineinfo",
    "CS_LOADED_UNSEEN": (
        "their code was loaded unseen; start the checks before it is first used, "
        "as `cublas-safe run` does"
    ),
    "CS_CODE_NOT_NAMED": (
        "the driver does not say where their code came from; that needs CUDA 12.5, "
        "and is not asked under compute-sanitizer"
    ),
    "CS_BAD_PTX": "their PTX is damaged, or of a form that is not known",
    "CS_HUGE_PTX": "their PTX or their parameters are past the limits; split the largest files",
    "CS_NO_DECOMPRESSOR": (
        "their PTX is compressed; install libzstd.so.1 and liblz4.so.1, or build with --no-compress"
    ),
}
"""By the shim's names for them."""

STARTED_EARLY = (
    "CUDA had started before the hooks went in. A library that had already used it, through a "
    "static cudart or dlsym, may make calls, copies and launches unseen; `cublas-safe run` "
    "starts early enough"
)
LOADS_UNSEEN = (
    "another library defines __gmon_start__, so a cuBLAS that loads later is hooked only when "
    "the next guard or wrap begins"
)
NOT_HOOKED = "{} could not be hooked, or not before it was used"
UNKNOWN_COMPILER = "the kernels that {} compiles from your source were not checked: {}"
UNKNOWN_BOUNDS = "the bounds and lifetimes of {} are unknown behind raw addresses: {}"
UNKNOWN_TYPES = "the types and layouts of {} are unknown behind raw addresses: {}"

CUT_SHORT = "the process ended while it was guarded, so calls and findings are missing"
ENDED_IN_TEST = (
    "the process ended inside {}, so the later tests did not run; "
    "add --cublas-safe-isolate to run them"
)
KERNEL_STILL_RUNNING = "a kernel was still running when the program ended, so it may yet fault"
OUTLIVED_PROGRAM = "{} outlived the program, so its later calls are not counted"
NOT_PASSED_ON = "a process could not pass on its findings and counts: {}"
WORKER_CRASHED = "a worker crashed, so the calls and findings of its last test may be missing"
PYTEST_UNFINISHED = (
    "pytest had not finished when this was written, so calls and findings are missing"
)
TEST_HAD_CHILDREN = (
    "a test had child processes, whose calls are not checked; "
    "`cublas-safe run pytest --cublas-safe` checks those of Python children too"
)

UNGUARDED_CHILD = "a Python child ({}) ran unguarded: {}"
CHILD_OPTION = "it was started with -{}"
CHILD_LACKS_VARIABLE = "its environment lacks {}; start from a copy of os.environ"
CHILD_HAS_SITECUSTOMIZE = "the sitecustomize in {} comes before the guard's on its PYTHONPATH"
CHILD_LACKS_PATH = "its PYTHONPATH was replaced; add to the inherited one instead"

SANITIZER_SAYS = "compute-sanitizer says: {}"
NOT_DESCRIBED = "compute-sanitizer did not describe {}, perhaps of other kernels"

_NO_ROOM = "did not fit in the report"
_UNSEEN_POOLS = {"jax": "JAX", "tensorflow": "TensorFlow"}


def dropped(findings: int) -> str:
    return f"{counted(findings, 'further finding')} {_NO_ROOM}"


def is_about_lost_findings(gap: str) -> bool:
    return gap.endswith((TOO_MANY_FINDINGS, _NO_ROOM))


def of_pools() -> list[str]:
    """For a report in which some device pointer was bounded by its allocation alone.

    The pools of CuPy and torch feed the map of arrays; allocators.py says so if they do not.
    """
    pooled = [name for module, name in _UNSEEN_POOLS.items() if module in sys.modules]
    if os.environ.get("XLA_PYTHON_CLIENT_ALLOCATOR") == "platform":  # JAX then has no pool
        pooled = [name for name in pooled if name != "JAX"]
    if not pooled:
        return []
    return [
        f"{listing(pooled)} may keep many arrays in one allocation, and for some raw addresses "
        "only the bounds of the whole allocation were known; hand the arrays to a wrapped call"
    ]
