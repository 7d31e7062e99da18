"""The calls that pin host memory which the program already has, and that unpin it."""

from .model import Argument, Data, Family, Value

# fmt: off
_MEMORY = Data(side="HOST", ctype="void *", by_reader=True)
_RANGE: dict[str, Argument] = dict(ptr=_MEMORY, size=Value("size_t"), flags=Value("unsigned"))


def _rows(register: str, unregister: str, *versions: str) -> tuple[Family, ...]:
    return (
        Family(register, "", _RANGE, wide=False, aliases=versions, reader="registration",
               queues_work=False),
        Family(unregister, "", dict(ptr=_MEMORY), wide=False, reader="registration",
               queues_work=False),
    )


RUNTIME = _rows("cudaHostRegister", "cudaHostUnregister")
DRIVER = _rows("cuMemHostRegister", "cuMemHostUnregister", "_v2")
