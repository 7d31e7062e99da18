"""Writes random kernels, as text that is both CUDA and C. dialect.h defines their macros."""

import random

TYPES = ["int"] * 5 + ["unsigned"] * 2 + ["long", "long", "ulong", "short", "ushort"]
POSITIONS = [f"{name}.{axis}" for name in ("threadIdx", "blockIdx") for axis in "xxyz"]
DIMENSIONS = ["blockDim.x", "blockDim.y", "gridDim.x"]
CONSTANTS = [1, 1, 2, 2, 3, 4, 5, 7, 8, 12, 16, 31, 32, 33, 100, 256, 1000]
MASKS = [1, 3, 7, 15, 31, 255, 6, 0x18, 0x55, -2, -4, -32]
DEEPEST = 3


class Function:
    """The parameters m and wide are positive, so they can divide. The array `in` is never written,
    so only its data steer the threads. The host notices a signed overflow, and drops the launch."""

    def __init__(self, choices, helpers):
        self.random, self.helpers = choices, helpers
        self.variables = [("int", "i"), ("int", "j")]
        self.assignable = []
        self.names = 0
        self.uses_data = choices.random() < 0.25

    def pick(self, *options):
        return self.random.choice(options)

    def name(self):
        self.names += 1
        return f"v{self.names}"

    def leaf(self):
        chance = self.random.random()
        if chance < 0.55:
            return self.pick(*self.variables, *self.variables[-2:])[1]
        if chance < 0.65:
            return self.pick(*POSITIONS)
        if chance < 0.72 and self.uses_data:
            return f"READ(in + {self.pick(*self.variables)[1]})"
        return self.pick(self.uniform(), self.uniform(), "k")

    def uniform(self):
        return self.pick(
            "m", "m", "wide", self.pick(*DIMENSIONS), *self.random.sample(CONSTANTS, 4)
        )

    def number(self, type, depth):
        if not depth:
            return f"({type})({self.leaf()})"
        if type.endswith("short") or self.random.random() < 0.1:
            return f"({type})({self.number(self.pick(*TYPES[:-2]), depth - 1)})"
        a, b = self.number(type, depth - 1), self.number(type, self.random.randrange(depth))
        uniform, shift = f"({type})({self.uniform()})", self.random.randrange(1, 7)

        def exact(a, sign, b):
            return f"({a} {sign} {b})" if type[0] == "u" else f"EXACT({type}, {a}, {sign}, {b})"

        return self.pick(
            *[exact(a, "+", b)] * 4,
            *[exact(exact(a, "*", uniform), "+", b)] * 3,
            exact(a, "-", b),
            exact(a, "*", self.pick(b, uniform, uniform)),
            f"({a} / {uniform})",
            f"({a} % {uniform})",
            f"({a} >> {self.pick(shift, shift, '(m & 7)')})",
            f"({type})((ulong){a} << {self.pick(shift, shift, '(j & 3)')})",
            f"({a} & ({type}){self.pick(*MASKS)})",
            f"({a} {self.pick('|', '^', '&')} {self.pick(b, uniform)})",
            f"{self.pick('least', 'most')}_{type}({a}, {b})",
            f"most_{type}({a}, {exact(f'({type})0', '-', a)})",
            f"({self.condition(0)} ? {a} : {b})",
            f"({type})({self.condition(0)})",
        )

    def condition(self, depth=1):
        if self.random.random() < 0.05:
            return f"((ulong){self.pick('in', 'out', 'cursor')} & {self.pick(7, 15, 63)}) == 0"
        type, sign = self.pick(*TYPES), self.pick("<", "<", "<", "<=", ">", ">=", "==", "!=")
        other = self.pick(f"({type})n", self.number(type, 0))
        test = f"{self.number(type, self.random.randint(0, depth))} {sign} {other}"
        if depth and self.random.random() < 0.25:
            return f"({test} {self.pick('&&', '||')} {self.condition(0)})"
        return test

    def index(self):
        return f"NEAR({self.number(self.pick(*TYPES), self.pick(0, 1, 1, 2, 2, 3))})"

    def access(self):
        index = self.index()
        return self.pick(
            *[f"WRITE(out + {index});"] * 3,
            *[f"READ(in + {index});"] * 2,
            f"WRITE(bytes + {index});",
            f"WRITE(cursor + {self.pick(0, 1, index)});",
            f"READ_PAIR(in + {index});",
            f"WRITE_FOUR(out + 4 * {index});",
            f"UPDATE(out + {index});",
            f"WRITE(dynamic + ({index} & 1023));",
            f"WRITE((int *)(((ulong)out + 15) & ~15ul) + {index});",
            f"for (int *p = out + i; p < out + n; p += {self.uniform()}) WRITE(p);",
        )

    def loop(self, depth):
        type, v = self.pick("int", "int", "unsigned", "long"), self.name()
        small = f"({type})least_long(most_long({self.number(type, 1)}, 0), 40)"
        bound = self.pick("m", "m", "wide", small, self.pick(3, 8, 20))
        stride = f"({type})(blockDim.x * gridDim.x)"
        head = self.pick(
            *[f"{v} = 0; {v} < ({type}){bound}; {v}++"] * 3,
            *[f"{v} = i; {v} < ({type})n; {v} += {stride}"] * 2,
            f"{v} = threadIdx.x; {v} < ({type}){bound}; {v} += blockDim.x",
            f"{v} = {small}; {v} <= ({type})m; {v} += {self.pick(1, 2, 3)}",
            f"{v} = {bound}; {v} > 0; {v}{self.pick('--', '--', ' >>= 1')}",
            f"{v} = 1; {v} < ({type})n; {v} *= 2",
            f"{v} = 0; {v} != ({type})m; {v}++",
        )
        self.variables.append((type, v))
        body = self.block(depth + 1, in_loop=True)
        self.variables.pop()
        pragma = self.pick("", "ROLLED ")
        return f"{pragma}for ({type} {head}) {{\nTICK();\n{body}}}"

    def statement(self, depth, in_loop):
        kinds = ["access"] * 4 + ["declare", "declare", "assign", "assign", "advance", "leave"]
        kinds += ["if", "if", "loop", "loop", "loop", "switch"] * (depth < DEEPEST - 1)
        kinds += ["if", "loop"] * (depth == DEEPEST - 1) + ["call"] * bool(self.helpers)
        kind = self.pick(*kinds)
        if kind == "declare":
            type = self.pick(*TYPES)
            value, variable = self.number(type, self.pick(1, 2)), (type, self.name())
            self.variables.append(variable)
            self.assignable.append(variable)
            return f"{type} {variable[1]} = {value};"
        if kind == "assign" and self.assignable:
            type, v = self.pick(*self.assignable)
            step = f"({type})((ulong){v} + {self.pick(self.uniform(), self.leaf())})"
            return f"{v} = {self.pick(step, step, self.number(type, 1))};"
        if kind == "advance":
            return f"cursor += {self.pick(self.uniform(), self.index())}; WRITE(cursor);"
        if kind == "leave":
            ways = ["return"] + ["break", "continue"] * 2 * in_loop
            return f"if ({self.condition()}) {self.pick(*ways)};"
        if kind == "if":
            rest = f" else {{\n{self.block(depth + 1, in_loop)}}}" * self.pick(0, 1)
            return f"if ({self.condition()}) {{\n{self.block(depth + 1, in_loop)}}}{rest}"
        if kind == "switch":
            cases = (f"case {c}: {self.access()} {self.pick('break;', '')}\n" for c in range(5))
            return f"switch ({self.number('int', 1)}) {{\n{''.join(cases)}}}"
        if kind == "call":
            numbers = f"{self.number('int', 1)}, {self.number('int', 0)}"
            return f"{self.pick(*self.helpers)}(in, out, bytes, n, m, k, wide, {numbers});"
        return self.loop(depth) if kind == "loop" else self.access()

    def block(self, depth, in_loop=False):
        variables, assignable = len(self.variables), len(self.assignable)
        count = self.random.randint(0, 2) if depth else self.random.randint(1, 4)
        lines = [self.statement(depth, in_loop) for _ in range(count)] + [self.access()]
        del self.variables[variables:], self.assignable[assignable:]
        return "".join(f"{line}\n" for line in lines)


def source(seed, count):
    choices = random.Random(seed)
    parts, helpers = ['#include "dialect.h"'], [f"helper{i}" for i in range(count // 8)]
    for name in helpers:
        body = Function(choices, []).block(DEEPEST - 1)
        parts.append(f"HELPER {name}(PARAMETERS, int i, int j) {{\nint *cursor = out;\n{body}}}")
    for i in range(count):
        guard = choices.choice(["", "if (i >= n) return;\n"])
        body = Function(choices, helpers).block(0)
        parts.append(f"KERNEL k{i}(PARAMETERS) {{\nBEGIN();\n{guard}{body}}}")
    names = ", ".join(f"k{i}" for i in range(count))
    parts.append(f"#ifndef __CUDACC__\nkernel *const kernels[] = {{{names}}};\n#endif\n")
    return "\n".join(parts)
