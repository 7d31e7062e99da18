"""A wrapped ctypes function with no signature, whose prototype is in the debug information."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..._cache import remember
from ..._native import lib
from ..._report.finding import as_refused, fold_arguments
from ..._signatures.argument_checks import ArgumentChecks
from ..._signatures.debug_info import compiled_prototype
from .function import WrappedFunction

if TYPE_CHECKING:
    from ..._signatures.description import Prototype
    from ..boundary.compiled import CompiledChecks
    from .convert import Conversion

_MOST_REMEMBERED = 256


class _Checks(ArgumentChecks):
    """Converts the arguments as ever, and then compares what came of them with the prototype."""

    def __init__(
        self, name: str, function: Any, prototype: "Prototype", kinds: Sequence[type]
    ) -> None:
        super().__init__(name, function, None, kinds)
        self._function, self._prototype = function, prototype
        self._by_types: dict[tuple[type, ...], CompiledChecks] = {}
        self.unconverted = compiled = self.compiled(tuple(kinds))
        self.names = compiled.names
        is_narrower = compiled.limits != self.limits
        self.simple &= not (
            is_narrower or compiled.faults or compiled.instances or compiled.elements
        )

    def compiled(self, kinds: tuple[type, ...]) -> "CompiledChecks":
        if (checks := self._by_types.get(kinds)) is None:
            from ..boundary.compiled import CompiledChecks

            checks = CompiledChecks(self._function, kinds, self._prototype)
            remember(self._by_types, kinds, checks, _MOST_REMEMBERED)
        return checks


class CompiledFunction(WrappedFunction):
    __slots__ = ()

    def _prepare(self, kinds: tuple[type, ...]) -> ArgumentChecks:
        if not (prototype := compiled_prototype(self._function)):
            return super()._prepare(kinds)
        checks = _Checks(self._name, self._function, prototype, kinds)
        remember(self._checks_by_types, kinds, checks, _MOST_REMEMBERED)
        return checks

    def _convert(
        self, checks: ArgumentChecks, arguments: tuple[Any, ...], may_repeat: bool
    ) -> "Conversion":
        __tracebackhide__ = True
        if type(checks) is not _Checks:
            return super()._convert(checks, arguments, may_repeat)
        is_plain = not checks.special and not _breaks_limits(checks, arguments)
        conversion: Conversion = (arguments, None, None)
        if not is_plain:
            conversion = super()._convert(checks, arguments, may_repeat)
        passed, notes, _ = conversion
        compiled = (
            checks.compiled(tuple(map(type, passed))) if checks.special else checks.unconverted
        )
        state, faults = self._state, []
        if compiled.faults or compiled.instances or _breaks_limits(compiled, passed):
            told = () if is_plain else {x.argument for x in checks.value_faults(arguments)}
            faults += [x for x in compiled.binding_faults(passed) if x.argument not in told]
        faults += compiled.pointee_faults(passed, notes)
        if faults:
            judged = state.policy.apply(fold_arguments(faults), state.library, lib.CS_PROBABLE)
            state.deliver(as_refused(judged))
        return conversion


def _breaks_limits(checks: ArgumentChecks, arguments: Sequence[Any]) -> bool:
    for at, least, greatest in checks.limits:  # noqa: SIM110 (any() is slower, at every call)
        if not least <= arguments[at] <= greatest:
            return True
    return False
