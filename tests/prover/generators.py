"""The proof of cuRAND's rows. Each routine has one output, on the side of its generator."""

import itertools
from typing import NamedTuple

import curand_support
from curand_support import MT19937, TYPE_ERROR

from cublas_safe._contracts.elements import ELEMENTS
from cublas_safe._contracts.expression import evaluate
from prover.machine import ctype_of

_MARGIN, _UNTOUCHED = 256, b"\x4d"
_METHOD = 9
"""CURAND_DEVICE_API. cuRAND answers most other methods with an internal error."""
_INTERNAL_ERROR = 999


class Setting(NamedTuple):
    kind: int
    on_host: bool
    count: int
    mean: float
    """A Poisson distribution has other kernels for a large one."""

    @property
    def name(self):
        return f"{'host' if self.on_host else 'device'}-{self.kind}-{self.count}"


SETTINGS = tuple(
    Setting(kind, on_host, *size)
    for kind, on_host, size in itertools.product(
        curand_support.TYPES, (False, True), ((2, 5), (1030, 200), (70002, 5000))
    )
)


class Trial:
    def __init__(self, machine, routine, setting, generator):
        self.machine, self.routine, self.setting = machine, routine, setting
        self.on_device, output = not setting.on_host, routine.family.data["outputPtr"]
        counts = dict.fromkeys(("n", "num"), setting.count)
        self.values = {**counts, "generator": generator.value, "lambda": setting.mean}
        self.values.update(mean=1, stddev=0.5, method=_METHOD)
        self.itemsize = ELEMENTS[output.type].itemsize
        self.extent = evaluate(output.rows, counts) * self.itemsize
        asked = evaluate(output.alignment or "0", {"VARIANT": setting.kind})
        self.alignment = max(asked, self.itemsize)

    def declines(self, status):
        """Not every type has every routine. MT19937 has no device API, and so not our method."""
        lacks_method = "method" in self.routine.parameters and self.setting.kind == MT19937
        return status == (_INTERNAL_ERROR if lacks_method else TYPE_ERROR)

    def buffer(self, size, on_device):
        return self.machine.put(_UNTOUCHED * size, on_device, "output")

    def call(self, address, guarded=True):
        values, parameters = {**self.values, "outputPtr": address}, self.routine.parameters
        arguments = [ctype_of(spelling)(values[name]) for name, spelling in parameters.items()]
        function = getattr(curand_support.curand(), self.routine.name)
        return self.machine.invoke(function, arguments, guarded)

    def exact_call(self):
        return self.call(self.buffer(self.extent, self.on_device))

    def just_the_extent_is_written(self):
        """Between two margins, at an address with the row's alignment and no better."""
        size = self.extent + 3 * _MARGIN
        start = self.buffer(size, self.on_device)
        first = _MARGIN + (self.alignment - start) % (2 * self.alignment)
        if status := self.call(start + first, guarded=False).status:
            yield f"cuRAND answers the least alignment with status {status}"
        seen = self.machine.get(start, size, self.on_device)
        output, margins = seen[first:][: self.extent], seen[:first] + seen[first + self.extent :]
        if margins.strip(_UNTOUCHED):
            yield "cuRAND writes outside the extent of outputPtr"
        if not output[-self.itemsize :].strip(_UNTOUCHED):
            yield "the last element of outputPtr is not written"

    def _mistakes(self):
        rule = "host-pointer" if self.on_device else "device-pointer"
        yield rule, self.buffer(self.extent, not self.on_device)
        if self.on_device:
            yield "out-of-bounds", self.buffer(self.extent - self.itemsize, True)
            yield "misaligned", self.buffer(self.extent + _MARGIN, True) + self.alignment // 2

    def mistakes_are_refused(self):
        for rule, address in self._mistakes():
            outcome = self.call(address)
            if outcome.rules != f"{rule} of outputPtr":
                yield f"{rule} of outputPtr is reported as {outcome.rules}"
            elif not outcome.status:
                yield f"the call that is refused for {rule} returns success"


def _disagreements(trial, outcome, sanitize):
    if outcome.findings:
        yield f"false alarm: {outcome.rules}"
    elif outcome.status and not trial.declines(outcome.status):
        yield f"cuRAND answers the exact call with status {outcome.status}"
    if outcome.report.checked[trial.routine.name] != 1:
        yield "the exact call is not counted as checked"
    if not outcome.status:
        yield from trial.just_the_extent_is_written()
    if not outcome.status and not sanitize:  # it pads each allocation, so none would be short
        yield from trial.mistakes_are_refused()


def prove(machine, routine, log, sanitize):
    ran = False
    for setting in SETTINGS:
        log("stage", f"its calls ({setting.name})")
        machine.host_buffers.clear()
        generator = curand_support.new_generator(setting.kind, setting.on_host)
        trial = Trial(machine, routine, setting, generator)
        outcome = trial.exact_call()
        ran |= not outcome.status
        log("call", "declined" if trial.declines(outcome.status) else "made")
        for text in _disagreements(trial, outcome, sanitize):
            log("disagreement", text, setting.name)
        assert curand_support.curand().curandDestroyGenerator(generator) == 0
    if not ran:
        log("disagreement", "cuRAND ran it in no setting", "all")
