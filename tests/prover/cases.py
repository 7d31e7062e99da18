"""Turns a contract and a setting into one legal call, with operands of exactly their extent."""

import functools
from dataclasses import dataclass, field

import numpy as np

from cublas_safe._contracts.elements import ELEMENT_OF_CODE, ELEMENTS
from cublas_safe._contracts.expression import BUILT_IN, evaluate
from cublas_safe._contracts.model import COMPUTE_TYPE, DATA_TYPE, Value
from cublas_safe._contracts.routine import Routine
from cublas_safe._contracts.vocabulary import CONSTANTS, LETTERS

SENTINEL = 77
_REAL = {CONSTANTS[f"C_{bits}F"]: CONSTANTS[f"R_{bits}F"] for bits in (32, 64)}
_HALF, _SINGLE, _DOUBLE = (CONSTANTS[f"R_{bits}F"] for bits in (16, 32, 64))
COMPUTE_16F, _COMPUTE_32F, _COMPUTE_64F = 64, 68, 70
_FUNCTIONS = {
    **BUILT_IN,
    "real_type": lambda code: _REAL.get(code, code),
    "scale_type": lambda compute, result: _HALF if compute == COMPUTE_16F else scale_type(result),
}


@dataclass
class Operand:
    dtype: str
    blocks: list[bytes]
    """What it holds before the call: one block, or one for each entry of a table."""
    on_device: bool
    by_mode: bool = False
    table: bool = False
    written: bool = False
    checks: tuple[str, ...] = ("side", "extent")
    rule: str = "out-of-bounds"
    """What it breaks when it is short."""

    @property
    def itemsize(self):
        return len(encode([0], self.dtype))


@dataclass
class Case:
    routine: Routine
    setting: str
    device_mode: bool
    values: dict[str, int]
    """Every argument that is no operand. A legacy option is held as its number."""
    operands: dict[str, Operand] = field(default_factory=dict)
    least: dict[str, int] = field(default_factory=dict)
    """The smallest legal value of each leading dimension."""
    partly_checked: bool = False

    def evaluate(self, text):
        types = {name: ELEMENTS[element].code for name, element in self.routine.types.items()}
        # An operand's name stands for its address, of which expressions ask only if it is null.
        addresses = dict.fromkeys(self.routine.family.data, 1)
        return evaluate(text, {**CONSTANTS, **types, **addresses, **self.values}, _FUNCTIONS)

    def dtype(self, data):
        if data.itemsize or data.type == "UNKNOWN_TYPE":
            return "float32"
        return ELEMENT_OF_CODE[self.evaluate(data.type)].dtype

    def add(self, name, contents, dtype=None, **more):
        """`contents` has an entry for each block: its numbers, or how many to make up."""
        data = self.routine.family.data[name]
        dtype, by_mode = dtype or self.dtype(data), data.side == "BY_MODE"
        blocks = [
            _made_up(x, dtype, data.access, len(self.operands) * 8 + index)
            if isinstance(x, int)
            else encode(x, dtype)
            for index, x in enumerate(contents)
        ]
        on_device = self.device_mode if by_mode else data.side == "DEVICE"
        written = data.access != "reads"
        self.operands[name] = Operand(
            dtype, blocks, on_device, by_mode, data.table, written, **more
        )


def encode(numbers, dtype):
    if dtype == "bfloat16":
        return (np.array(numbers, "f4").view("u4") >> 16).astype("u2").tobytes()
    return np.array(numbers).astype("u1" if dtype == "bytes" else dtype).tobytes()


@functools.cache
def _made_up(count, dtype, access, seed):
    """No number is zero, so each one counts in the result, and none is large."""
    if access == "writes":
        return encode([SENTINEL] * count, dtype)
    real, imaginary = np.random.default_rng(seed).uniform(0.25, 0.95, (2, count))
    if "int" in dtype:
        return encode(1 + 3 * real, dtype)
    return encode(real + 1j * imaginary if "complex" in dtype else real, dtype)


def compute_type(code):
    return _COMPUTE_64F if _REAL.get(code, code) == _DOUBLE else _COMPUTE_32F


def scale_type(code):
    return _SINGLE if code == _HALF else code


def _data_type(routine, name, setting):
    """A likely combination of types. cuBLAS may decline it, if it takes another setting's."""
    code, own = CONSTANTS[setting.element], CONSTANTS[routine.types["T"]]
    if routine.family.precisions:
        return _HALF if (code, own) == (_HALF, _SINGLE) else own
    if any(word in routine.name for word in ("Rotm", "Rotg", "Grouped")):
        code = _REAL.get(code, code)
    if name in ("resultType", "executionType") and routine.name[6:10] in ("Nrm2", "Asum"):
        code = _REAL.get(code, code)
    return scale_type(code) if name in ("alphaType", "executionType") else code


def _values(routine, setting):
    values, choices, numbers = {}, setting.choices, setting.numbers
    for name, x in routine.family.arguments.items():
        if not isinstance(x, Value):
            continue
        if x.choices:
            conjugate = "her" in routine.name and choices[name] == "OP_T"
            values[name] = CONSTANTS["OP_C" if conjugate else choices[name]]
        elif x == DATA_TYPE:
            values[name] = _data_type(routine, name, setting)
        elif x == COMPUTE_TYPE:
            values[name] = setting.compute or compute_type(values["Ctype"])
        elif x.ctype in routine.types:
            values[name] = 0.75
        elif name in numbers:
            values[name] = abs(numbers[name]) if x.least else numbers[name]
    return {**values, "algo": -1} if "computeType" in values else values


def _does_nothing(case):
    family = case.routine.family
    conditions = [data.when for data in family.data.values() if data.when]
    return case.evaluate(family.idle or "0") or not all(map(case.evaluate, conditions))


def _contents(case, name, count):
    """Pivots and a rotation's flag are the only operands whose numbers can be wrong."""
    data = case.routine.family.data[name]
    if data.access == "reads" and data.type in ("R_32I", "R_64I"):
        return [index % case.values["n"] + 1 for index in range(count)]
    if data.access == "reads" and name == "param":
        return [-1, 0.5, 0.25, 0.75, 0.625]
    return count


def add_from_table(case, name, padding):
    data = case.routine.family.data[name]
    rows, cols = map(case.evaluate, data.stored)
    if data.ld:
        case.least[data.ld], case.values[data.ld] = rows, rows + padding
    block = (cols - 1) * case.evaluate(data.step) + case.evaluate(data.last or str(rows))
    batch = case.evaluate(data.batch)
    if data.stride in case.routine.family.arguments:
        case.values[data.stride] = (cols * case.values[data.ld] if data.ld else block) + padding
    extent = block + (batch - 1) * case.evaluate(data.stride)
    case.add(name, [block] * batch if data.table else [_contents(case, name, extent)])


def start(routine, setting):
    has_mode = any(data.side == "BY_MODE" for data in routine.family.data.values())
    return Case(routine, setting.name, setting.device_mode and has_mode, _values(routine, setting))


def plain_case(routine, setting):
    case = start(routine, setting)
    if _does_nothing(case):  # take the nearest call that does something
        larger, smaller, _ = sorted(setting.sizes, reverse=True)
        nearest = {"trans": 0, "m": larger, "n": smaller, "incx": abs(setting.increments[0])}
        case.values.update({name: nearest[name] for name in nearest.keys() & case.values.keys()})
    assert not _does_nothing(case)
    for name in routine.family.data:
        add_from_table(case, name, setting.padding)
    return case


def as_letter(described, number):
    """Upper and lower case take turns. A number with no letter gets one that means nothing."""
    letter = next((x for x in described.letters if LETTERS[x] == number), "X")
    return ord(letter.lower() if number else letter)
