"""What csrc/python/boundary.c asks of Python, on the few calls for which it does ask."""

import sys
from collections.abc import Callable, Sequence
from ctypes import c_void_p
from types import FrameType
from typing import TYPE_CHECKING, Any

from ..._contracts.abi import CTYPES_FUNCTION
from ..._native import boundary, ffi, lib
from ..._report.array_notes import Namer, read_note
from ..._report.errors import CheckError, CheckWarning, NothingCheckedError
from ..._report.finding import Finding
from .libraries import watch_libraries
from .variables import namer

if TYPE_CHECKING:
    from .plan import Plan, Unfit

Deliver = Callable[[list[Finding], str], CheckError | None]
"""Takes a call's findings and its library, and says why the call is to be refused."""
Word = Callable[[Any, Namer], list[Finding]]
"""Gives the findings of a record, with the help of a function that names its arrays."""


def install(deliver: Deliver, word: Word, choose_guard: Callable[[], int]) -> None:
    def inspect(
        function: Any, plan: "Plan", arguments: Sequence[Any], unfit: "Unfit"
    ) -> CheckError | None:
        faults = plan.inspect(function, arguments, unfit)
        return deliver(faults, plan.library) if faults else None

    def word_refusals(records: list[bytes]) -> CheckError:
        name, findings = namer(), []
        for record in records:
            raw = ffi.from_buffer("cs_record *", record)
            findings += word(raw, name)
        return CheckError(findings, is_in_report=True)

    delivered = (CheckError, CheckWarning, NothingCheckedError)
    callbacks = (
        _prepare,
        inspect,
        _name_arrays,
        word_refusals,
        choose_guard,
        _is_dropped,
        delivered,
    )
    watch_libraries(boundary.connect(CTYPES_FUNCTION, FrameType, c_void_p, *callbacks))


def _prepare(function: Any, arguments: Sequence[Any]) -> tuple[object, ...]:
    from .plan import plan_of  # a program with no ctypes call never needs it

    return plan_of(function, arguments).fields()


def _is_dropped() -> bool:
    from ..._signatures.dropped import is_result_dropped

    return is_result_dropped(sys._getframe(1))


def _name_arrays(foreign_call: int) -> None:
    name, note = namer(), ffi.new("cs_note *")
    while address := lib.cs_unnamed_array(foreign_call, note):
        words = name(address, read_note(note)) or ""
        lib.cs_name_array(foreign_call, address, words.encode(errors="backslashreplace"))
