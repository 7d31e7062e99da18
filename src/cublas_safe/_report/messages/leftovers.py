"""Words for what a program or a test leaves behind: handles, device memory and pointer modes."""

from ..finding import Finding
from ..text import counted


def leaked_handles(routine: str, count: int) -> Finding:
    from ..._contracts.table import ROUTINES  # large, and a clean run never needs it

    kind = ROUTINES[routine].library.handle
    assert kind
    verb = "was" if count == 1 else "were"
    message = f"{counted(count, kind.noun)} {verb} created here and never destroyed"
    hint = f"create one {kind.noun} and reuse it, or call {kind.destroy}"
    return Finding("leak", routine, kind.noun, message, hint, "warning")


def growing_memory(routine: str, tests: int, sizes: list[int]) -> Finding:
    message = (
        f"the device memory that is allocated here grew in {tests:,} tests, to "
        f"{sum(sizes):,} bytes in {counted(len(sizes), 'block')}"
    )
    hint = "free it on every path, with cudaFree or cuMemFree; for a cache, ignore this"
    return Finding("leak", routine, None, message, hint, "warning")


def changed_mode(is_device: bool, where: str) -> Finding:
    message = f"a handle was left in {'device' if is_device else 'host'} pointer mode"
    hint = "restore the mode, or later users of the handle will pass scalars wrongly"
    details = (f"the mode was set from {where}",) if is_device and where else ()
    return Finding(
        "pointer-mode", "cublasSetPointerMode_v2", "handle", message, hint, "warning", details
    )
