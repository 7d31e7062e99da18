"""What csrc/python/boundary.c asks of Python, on the few calls for which it does ask."""

import struct
from collections.abc import Callable, Sequence
from types import FrameType
from typing import TYPE_CHECKING, Any

from ..._contracts.abi import CTYPES_FUNCTION
from ..._contracts.elements import ELEMENT_OF_DTYPE
from ..._native import boundary, ffi, lib
from ..._report.array_notes import Namer, read_note
from ..._report.errors import CheckError, CheckWarning, NothingCheckedError
from ..._report.finding import Finding
from ..._signatures.debug_info import compiled_prototype
from .libraries import watch_libraries
from .variables import namer

if TYPE_CHECKING:
    from .unwrapped import UnwrappedChecks

Deliver = Callable[[list[Finding], str], CheckError | None]
"""Takes a call's findings and its library, and says why the call is to be refused."""
Word = Callable[[Any, Namer], list[Finding]]
"""Gives the findings of a record, with the help of a function that names its arrays."""
_LARGEST = (1 << 63) - 1


def install(deliver: Deliver, word: Word, choose_guard: Callable[[], int]) -> None:
    def inspect(checks: "UnwrappedChecks", arguments: Sequence[Any]) -> CheckError | None:
        faults = checks.all_faults(arguments)
        return deliver(faults, checks.library) if faults else None

    def word_refusals(records: list[bytes]) -> CheckError:
        name, findings = namer(), []
        for record in records:
            raw = ffi.from_buffer("cs_record *", record)
            findings += word(raw, name)
        return CheckError(findings, is_in_report=True)

    delivered = (CheckError, CheckWarning, NothingCheckedError)
    callbacks = (_prepare, inspect, _name_arrays, word_refusals, choose_guard, delivered)
    watch_libraries(boundary.connect(CTYPES_FUNCTION, FrameType, *callbacks))


def _prepare(function: Any, arguments: Sequence[Any]) -> tuple[Any, bytes, bytes, bool, int, int]:
    """The fields of a `plan`. The checks keep the types alive, by whose addresses it is found."""
    from .unwrapped import UnwrappedChecks

    checks = UnwrappedChecks(function, kinds := tuple(map(type, arguments)))
    if not checks.routine and (prototype := compiled_prototype(function)):
        from .compiled import CompiledChecks

        checks = CompiledChecks(function, kinds, prototype)
    limits = b"".join(
        struct.pack("3q", at, low, min(high, _LARGEST)) for at, low, high in checks.limits
    )
    pointers = b"".join(
        struct.pack("2q", at, ELEMENT_OF_DTYPE[dtype].code) for at, dtype in checks.elements.items()
    )
    unfit = any(type(arguments[at]._obj) in wrong for at, wrong in checks.references)
    always = bool(checks.faults or checks.instances or checks._stand_ins or unfit)
    return checks, limits, pointers, always, *checks.narrow_on_stack()


def _name_arrays(foreign_call: int) -> None:
    name, note = namer(), ffi.new("cs_note *")
    while address := lib.cs_unnamed_array(foreign_call, note):
        words = name(address, read_note(note)) or ""
        lib.cs_name_array(foreign_call, address, words.encode(errors="backslashreplace"))
