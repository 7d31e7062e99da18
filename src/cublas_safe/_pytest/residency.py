"""The `residency` fixture."""

from collections.abc import Callable

from .._arrays.require import require_kind, require_side
from .._arrays.span import ON_DEVICE, ON_HOST
from .._report.errors import CheckError
from .._report.pointer import Kind


class ResidencyError(CheckError, AssertionError):
    """A failed assertion that still carries its findings."""


def _assert(require: Callable[..., None], *arguments: object) -> None:
    __tracebackhide__ = True
    try:
        require(*arguments)
    except CheckError as error:
        raise ResidencyError(error.findings) from None


class Residency:
    """Each method takes any pointer spelling or nested container, and names the wrong leaf."""

    def assert_device(self, x: object, *, name: str | None = None) -> None:
        """Device or managed memory."""
        __tracebackhide__ = True
        _assert(require_side, "assert_device", x, name, ON_DEVICE)

    def assert_host(self, x: object, *, name: str | None = None) -> None:
        """Pageable, pinned or managed memory."""
        __tracebackhide__ = True
        _assert(require_side, "assert_host", x, name, ON_HOST)

    def assert_managed(self, x: object, *, name: str | None = None) -> None:
        __tracebackhide__ = True
        _assert(require_kind, "assert_managed", x, name, Kind.MANAGED)

    def assert_pinned(self, x: object, *, name: str | None = None) -> None:
        __tracebackhide__ = True
        _assert(require_kind, "assert_pinned", x, name, Kind.PINNED)
