"""One function of a wrapped library."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ..._cache import remember
from ..._native import boundary
from ..._report.messages.spans import SMALLEST_ADDRESS
from ..._signatures.argument_checks import ArgumentChecks
from ..._signatures.signature import Signature
from .library_state import LibraryState

if TYPE_CHECKING:
    from .convert import Conversion

_call_wrapped = boundary.call_wrapped
_MOST_TYPE_COMBINATIONS = 64


class WrappedFunction:
    """Attributes such as argtypes, restype and errcheck are the original function's own."""

    __slots__ = (
        "__weakref__",
        "_address",
        "_checks_by_types",
        "_function",
        "_name",
        "_signature",
        "_state",
    )
    _address: int
    _function: Any
    _name: str
    _checks_by_types: dict[tuple[type, ...], ArgumentChecks]
    _signature: Signature | None
    _state: LibraryState

    def __init__(
        self,
        function: Any,
        address: int,
        name: str,
        state: LibraryState,
        signature: Signature | None,
    ) -> None:
        slots = {"_function": function, "_name": name, "_signature": signature, "_state": state}
        for slot, value in {**slots, "_address": address, "_checks_by_types": {}}.items():
            object.__setattr__(self, slot, value)

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        __tracebackhide__ = True
        function, state = self._function, self._state
        if named and self._signature:
            arguments, named = _in_order(self._name, self._signature, arguments, named), {}
        kinds = tuple(map(type, arguments))
        checks = self._checks_by_types.get(kinds)
        if checks is None or (checks.is_ctypes and checks.argtypes is not function.argtypes):
            checks = boundary.holding(arguments, self._prepare, kinds)
        values_fit, passed, notes = True, arguments, None
        for index, least, greatest in checks.limits:
            if not least <= arguments[index] <= greatest:
                values_fit = False
        for index in checks.addresses:
            if arguments[index] < SMALLEST_ADDRESS and arguments[index]:
                values_fit = False
        for index, unfit in checks.references:
            if type(arguments[index]._obj) in unfit:
                values_fit = False
        if not (values_fit and checks.simple):
            passed, notes, _alive = self._convert(checks, arguments, values_fit)

        before = state.report.checked_by_library if state.requirements else None
        given = (self._name, arguments, checks.names)
        result = _call_wrapped(
            state.address, self._address, function, passed, named, notes, state.settle, given
        )
        if before is not None:
            state.check_required_calls(self._name, before)
        return result

    def _prepare(self, kinds: tuple[type, ...]) -> ArgumentChecks:
        checks = ArgumentChecks(self._name, self._function, self._signature, kinds)
        remember(self._checks_by_types, kinds, checks, _MOST_TYPE_COMBINATIONS)
        return checks

    def _convert(
        self, checks: ArgumentChecks, arguments: tuple[Any, ...], may_repeat: bool
    ) -> "Conversion":
        """Raises if the binding itself is at fault, and then the function is never called."""
        __tracebackhide__ = True
        if may_repeat and checks.repeats and (repeat := checks.repeats.convert(arguments)):
            return repeat  # type: ignore[no-any-return]
        state = self._state
        if checks.faults:  # the values cannot be judged against parameters that they do not match
            state.refuse(checks.faults)
        faults = list(checks.value_faults(arguments))
        conversion: Conversion = (arguments, None, None)
        if checks.special:
            from .convert import Converted  # these need NumPy, which a plain call does not
            from .repeats import Repeats

            whole = Converted(checks, arguments)
            conversion = (tuple(whole.arguments), whole.notes, whole)
            faults += whole.faults
            if not checks.faults and whole.is_repeatable:
                checks.repeats = checks.repeats or Repeats(checks)
                checks.repeats.learn(arguments, whole)
        if faults:
            state.refuse(faults)
        return conversion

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
        self._checks_by_types.clear()
        if name == "argtypes" and self._signature and not self._signature.routine:
            object.__setattr__(self, "_signature", None)

    def __delattr__(self, name: str) -> None:
        delattr(self._function, name)

    def __repr__(self) -> str:
        return f"<checked {self._name} {self._function!r}>"


def _in_order(
    function: str, signature: Signature, arguments: Sequence[Any], named: Mapping[str, Any]
) -> tuple[Any, ...]:
    rest = list(signature.types)[len(arguments) :]
    if wrong := set(rest) ^ named.keys():
        cause = "is missing" if min(wrong) in rest else "is unknown, or given twice"
        raise TypeError(f"{signature.spelt(function)}: {min(wrong)} {cause}")
    return (*arguments, *(named[name] for name in rest))
