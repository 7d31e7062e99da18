"""Facts about the GPUs, from a driver that has already started."""

from typing import NamedTuple

from . import ffi, lib, text_of


class Device(NamedTuple):
    name: str
    memory: int
    capability: tuple[int, int]
    reaches_pageable: bool


def describe_device(index: int) -> Device | None:
    facts = ffi.new("cs_device_facts *")
    if lib.cs_describe_device(index, facts):
        return None
    name = text_of(facts.name)
    return Device(name, facts.memory, (facts.major, facts.minor), bool(facts.reaches_pageable))


def current_device() -> int:
    """The device of the calling thread's context, or 0 when it has none."""
    return max(int(lib.cs_current_device()), 0)


def gpu_reaches_pageable() -> bool:
    device = describe_device(current_device())
    return device is not None and device.reaches_pageable
