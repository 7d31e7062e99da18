"""What csrc/python/boundary.c asks of Python, on the few calls for which it does ask."""

import struct
from collections.abc import Callable, Sequence
from types import FrameType
from typing import TYPE_CHECKING, Any

from ..._contracts.abi import CTYPES_FUNCTION
from ..._native import boundary, ffi, lib
from ..._report.errors import CheckError, CheckWarning, NothingCheckedError
from ..._report.finding import Finding
from ..._signatures.debug_info import compiled_prototype
from .candidates import arrays_of_call
from .frames import makes_passing_view
from .libraries import watch_libraries

if TYPE_CHECKING:
    from .unwrapped import UnwrappedChecks

Deliver = Callable[[list[Finding], str], CheckError | None]
"""Takes a call's findings and its library, and says why the call is to be refused."""
Word = Callable[[Any, Callable[[int | None, int], str | None]], list[Finding]]
"""Gives the findings of a record, with the help of a function that describes its arrays."""
_LARGEST = (1 << 63) - 1


def install(deliver: Deliver, word: Word, choose_guard: Callable[[], int]) -> None:
    def inspect(checks: "UnwrappedChecks", arguments: Sequence[Any]) -> CheckError | None:
        faults = checks.all_faults(arguments)
        return deliver(faults, checks.library) if faults else None

    def word_refusals(records: list[bytes], arguments: Sequence[Any]) -> CheckError:
        describe, findings = describer(arguments), []
        for record in records:
            raw = ffi.from_buffer("cs_record *", record)
            findings += word(raw, lambda _, address: describe(address))
        return CheckError(findings, is_in_report=True)

    delivered = (CheckError, CheckWarning, NothingCheckedError)
    callbacks = (_prepare, inspect, _look, _name_arrays, word_refusals, choose_guard, delivered)
    watch_libraries(boundary.connect(CTYPES_FUNCTION, FrameType, *callbacks))


def _prepare(function: Any, arguments: Sequence[Any]) -> tuple[Any, bytes, bool, bool, int, int]:
    """The fields of a `plan`. The checks keep the types alive, by whose addresses it is found."""
    from .unwrapped import UnwrappedChecks

    checks = UnwrappedChecks(function, kinds := tuple(map(type, arguments)))
    if not checks.routine and (prototype := compiled_prototype(function)):
        from .compiled import CompiledChecks

        checks = CompiledChecks(function, kinds, prototype)
    limits = b"".join(
        struct.pack("3q", at, low, min(high, _LARGEST)) for at, low, high in checks.limits
    )
    has_arrays = not checks.routine or bool(
        checks.routine.family.data or checks.routine.family.reader
    )
    always = bool(checks.faults or checks.instances)
    return checks, limits, always, has_arrays, *checks.narrow_on_stack()


def _look(arguments: Sequence[Any], given: bytes | None) -> bytes | None:
    """The shim's cs_owner for each array nearby, after those that a wrapped call was given."""
    # A callback may free or resize them, and another array would be taken for the one that was.
    if any(issubclass(type(x), CTYPES_FUNCTION) for x in arguments):
        return given
    if not (candidates := arrays_of_call(arguments)):
        return given
    from .arrays import as_owners

    return (given or b"") + as_owners(candidates, typed=not makes_passing_view())


def describer(arguments: Sequence[Any]) -> Callable[[int], str | None]:
    """Gives the name, library, dtype and shape of the array at an address."""
    if not (candidates := arrays_of_call(arguments)):
        return lambda address: None
    from .arrays import describe

    return lambda address: describe(candidates, address)


def _name_arrays(foreign_call: int, arguments: Sequence[Any]) -> None:
    describe = None
    while address := lib.cs_unnamed_array(foreign_call):
        describe = describe or describer(arguments)
        words = describe(address) or ""
        lib.cs_name_array(foreign_call, address, words.encode(errors="backslashreplace"))
