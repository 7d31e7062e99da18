"""One function of a wrapped library."""

import ctypes
import itertools
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

from ..._contracts.abi import (
    BYREF,
    CTYPES_DATA,
    CTYPES_FUNCTION,
    POINTER,
    Slot,
    converts_itself,
    slot_of,
)
from ..._native import boundary, ffi, lib
from ..._report.finding import Finding
from ..._report.tally import failed_call
from ..._signatures.compare import View
from ..._signatures.debug_info import compiled_prototype
from ..._signatures.description import Prototype
from ..boundary.plan import Plan, Unfit, declared_types, is_integer
from .library_state import LibraryState

_PLAIN = (CTYPES_DATA, BYREF, ffi.CData, numbers.Number, bytes, str, type(None))
_serials = itertools.count(2, 2)
"""A wrapped function takes two: for its arguments as they are given, and once converted."""


class WrappedFunction:
    """Attributes such as argtypes, restype and errcheck are the original function's own.

    A call goes to csrc/python/boundary.c, which reads `_callee` and calls the methods below.
    """

    __slots__ = ("__weakref__", "_callee", "_function", "_name", "_prototype", "_state")
    _callee: tuple[Any, int, int, int]
    """The function, its address, the address of its library's policy, and its plans' serial."""
    _function: Any
    _name: str
    _prototype: Prototype | None
    """From `signatures` or from the contract table."""
    _state: LibraryState

    __call__ = boundary.wrapped_call_method()

    def __init__(
        self,
        function: Any,
        address: int,
        name: str,
        state: LibraryState,
        prototype: Prototype | None,
    ) -> None:
        slots = {"_function": function, "_name": name, "_prototype": prototype, "_state": state}
        # library["name"] makes a new function each time, which can use the earlier one's plans.
        serial = state.serials.setdefault((name, address), next(_serials))
        slots["_callee"] = (function, address, state.address, serial)
        for slot, value in slots.items():
            object.__setattr__(self, slot, value)

    def _in_order(
        self, arguments: tuple[Any, ...], named: Mapping[str, Any]
    ) -> tuple[Any, ...] | None:
        """None if the names are for ctypes, as with paramflags."""
        __tracebackhide__ = True
        if not self._prototype:
            return None
        names = self._prototype.names
        rest = names[len(arguments) :]
        if wrong := set(rest) ^ named.keys():
            cause = "is missing" if min(wrong) in rest else "is unknown, or given twice"
            raise TypeError(f"{self._name}({', '.join(names)}): {min(wrong)} {cause}")
        return (*arguments, *(named[name] for name in rest))

    def _prepare(self, arguments: Sequence[Any], serial: int) -> tuple[Any, ...]:
        function, prototype, view = self._function, self._prototype, View.WRAP
        is_ctypes = isinstance(function, CTYPES_FUNCTION)
        if is_ctypes and not prototype:
            prototype, view = compiled_prototype(function), View.DEBUG_INFO
        plan = Plan(function, arguments, self._name, prototype, view)
        if serial % 2:  # the arguments have been converted
            if view is View.WRAP:
                plan.faults = []  # they were reported of the arguments as they were given
            return plan.fields()
        declared = self._declared(len(arguments))
        real = plan.real if plan.routine else [Slot("unknown")] * len(arguments)
        each = enumerate(zip(map(type, arguments), declared, real, strict=True))
        plan.to_convert = tuple(at for at, x in each if _needs_conversion(*x, is_ctypes))
        needs = {name for x in declared if _is_declared_pointer(x) for name in x.needs}
        plan.counts = tuple(at for at, name in enumerate(plan.names) if name in needs)
        return plan.fields()

    def _declared(self, count: int) -> list[Any]:
        """A signature's entries keep the counts that its argtypes have lost."""
        if self._prototype and not self._prototype.routine:
            return [*(x.type for x in self._prototype.parameters), *[None] * count][:count]
        return declared_types(self._function, count)

    def _convert(self, plan: Plan, arguments: tuple[Any, ...]) -> tuple[object, ...]:
        """The arguments to pass, the notes of their arrays, and what must live during the call."""
        __tracebackhide__ = True
        from .convert import Converted  # it needs NumPy, which a plain call does not

        if self._prototype:  # values cannot be judged against parameters that they do not match
            self._state.refuse(plan.faults)
        converted = Converted(plan, self._function, self._declared(len(arguments)), arguments)
        self._state.refuse(converted.faults)
        return tuple(converted.arguments), converted.notes, converted

    def _inspect(self, plan: Plan, arguments: Sequence[Any], unfit: Unfit) -> None:
        __tracebackhide__ = True
        self._state.refuse(plan.inspect(self._function, arguments, unfit))

    def _explain(self, error: BaseException, failure: int) -> None:
        """The exception is the program's own, and it may mean to catch it."""
        error.add_note(str(failed_call(lib.cs_current_ledger().failures[failure]).finding))

    def _settle(
        self,
        scope: int,
        arguments: Sequence[Any],
        earlier: list[Finding] | None,
    ) -> None:
        __tracebackhide__ = True
        function, prototype = self._function, self._prototype
        if not prototype and isinstance(function, CTYPES_FUNCTION):
            prototype = compiled_prototype(function)
        names = prototype.names if prototype else []
        names += [f"argument {n + 1}" for n in range(len(names), len(arguments))]
        self._state.settle(scope, (self._name, arguments, names), earlier or [])

    @property
    def _as_parameter_(self) -> Any:
        """So that ctypes takes it wherever it takes the function, as a callback or in cast()."""
        return self._function

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._function)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_function"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._function, name, value)
        if name == "argtypes" and self._prototype and not self._prototype.routine:
            object.__setattr__(self, "_prototype", None)
            object.__setattr__(self, "_callee", (*self._callee[:-1], next(_serials)))

    def __delattr__(self, name: str) -> None:
        delattr(self._function, name)

    def __repr__(self) -> str:
        return f"<checked {self._name} {self._function!r}>"


class FunctionWithRequirements(WrappedFunction):
    """For `require_calls` and its like, which each call must meet."""

    __slots__ = ()

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        __tracebackhide__ = True
        before = self._state.report.checked_by_library
        result = super().__call__(*arguments, **named)
        self._state.check_required_calls(self._name, before)
        return result


def _is_declared_pointer(declared: Any) -> bool:
    """DevicePtr or HostPtr, whose module needs NumPy."""
    return not isinstance(declared, type) and slot_of(declared) == POINTER


def _needs_conversion(kind: type, declared: Any, real: Slot, is_ctypes: bool) -> bool:
    """`real` is what NVIDIA's function takes, if it is one of theirs."""
    if _is_declared_pointer(declared):
        return True
    if not issubclass(kind, _PLAIN):
        return True
    if not is_ctypes or converts_itself(declared) or issubclass(kind, int):
        return False
    if is_integer(kind):  # ctypes takes NumPy's integers only for a number
        return slot_of(declared).kind in ("void", "pointer")
    # The argtypes may be ours, and must not refuse what ctypes passed well without them.
    if real == POINTER:
        return declared is ctypes.c_void_p and slot_of(kind).kind in ("integer", "struct")
    return real.kind == "integer" and kind not in (declared, bytes)
