"""The calls that pin host memory which the program already has, and that unpin it."""

from .library import plain
from .model import Data, Family

# fmt: off
_MEMORY = Data(side="HOST", ctype="void *", by_reader=True)


def _rows(register: str, unregister: str, *versions: str) -> tuple[Family, ...]:
    return (
        plain(register, dict(ptr=_MEMORY, size="size_t", flags="unsigned"), aliases=versions,
              reader="registration", queues_work=False),
        plain(unregister, dict(ptr=_MEMORY), reader="registration", queues_work=False),
    )


RUNTIME = _rows("cudaHostRegister", "cudaHostUnregister")
DRIVER = _rows("cuMemHostRegister", "cuMemHostUnregister", "_v2")
