"""One function of a wrapped library."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._calls.cache import remember
from .._findings.finding import fold_arguments
from .._findings.spans import SMALLEST_ADDRESS
from .._native import ffi, lib
from .plan import Plan
from .signature import Signature
from .watch import Watch

_enter, _leave = lib.cs_scope_enter, lib.cs_scope_finish
_WRAPPED_CALL, _NULL = lib.CS_WRAPPED_CALL, ffi.NULL
_MOST_PLANS = 64


class WrappedFunction:
    """Attributes such as argtypes, restype and errcheck are the original function's own."""

    __slots__ = ("__weakref__", "_function", "_name", "_plans", "_signature", "_watch")
    _function: Any
    _name: str
    _plans: dict[tuple[type, ...], Plan]
    _signature: Signature | None
    _watch: Watch

    def __init__(self, function: Any, name: str, watch: Watch, signature: Signature | None) -> None:
        state = {"_function": function, "_name": name, "_signature": signature, "_watch": watch}
        for slot, value in {**state, "_plans": {}}.items():
            object.__setattr__(self, slot, value)

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        __tracebackhide__ = True
        function, watch = self._function, self._watch
        if named and self._signature:
            arguments, named = _in_order(self._name, self._signature, arguments, named), {}
        kinds = tuple(map(type, arguments))
        plan = self._plans.get(kinds)
        if plan is None or (plan.is_ctypes and plan.argtypes is not function.argtypes):
            plan = self._plan(kinds)
        simple, passed, owners, count = plan.simple, arguments, _NULL, 0
        for index, least, greatest in plan.limits:
            if not least <= arguments[index] <= greatest:
                simple = False
        for index in plan.addresses:
            if arguments[index] < SMALLEST_ADDRESS and arguments[index]:
                simple = False
        for index, unfit in plan.references:
            if type(arguments[index]._obj) in unfit:
                simple = False
        if not simple:
            converted = self._convert(plan, arguments)
            if converted:
                passed, owners, count = converted.arguments, converted.owners, converted.owner_count

        before = watch.checked_calls() if watch.require_calls else None
        scope = _enter(watch.native, _WRAPPED_CALL, owners, count)
        try:
            result = function(*passed, **named) if named else function(*passed)
        except BaseException as error:  # errcheck's, say; it becomes the context of ours
            if _leave(scope):
                watch.settle(scope, self._name, arguments, plan.names, error)
            raise
        if _leave(scope):
            watch.settle(scope, self._name, arguments, plan.names)
        if before is not None:
            watch.insist_on_calls(self._name, before)
        return result

    def _plan(self, kinds: tuple[type, ...]) -> Plan:
        plan = Plan(self._name, self._function, self._signature, kinds)
        remember(self._plans, kinds, plan, _MOST_PLANS)
        return plan

    def _convert(self, plan: Plan, arguments: Sequence[Any]) -> Any:
        """Raises if the binding itself is at fault, and then the function is never called."""
        __tracebackhide__ = True
        watch, converted = self._watch, None
        if plan.faults:  # the values cannot be judged against parameters that they do not match
            watch.deliver(watch.policy.apply(fold_arguments(plan.faults), watch.library))
        faults = list(plan.value_faults(arguments))
        if plan.special:
            from .convert import Converted  # needs NumPy, which a plain call does not

            converted = Converted(plan, arguments)
            faults += converted.faults
        if faults:
            watch.deliver(watch.policy.apply(fold_arguments(faults), watch.library))
        return converted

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
        self._plans.clear()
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
