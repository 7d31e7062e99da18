"""Writes every export as a weak function, for the simulator's own definitions to override.

It answers "not supported", unless it is only another form of some function.
"""

import re
from collections.abc import Iterator

import simulated_blas
from exports import every_export
from simulated_forms import forms

_NOT_SUPPORTED = {
    "cublas": 15,
    "(__)?cufft": 16,
    "curand": 204,  # it has no such status, and this one says that the GPU lacks a feature
    "cusolver|pegasus": 9,
    "p?nccl": 5,
    "cu|__cuda": 801,
}
"""By the start of a name. The first that matches counts, and with none it is not simulated."""
_PRELUDE = """int sim_unsupported(const char *what, const char *reason, int status);
int sim_runtime_status(int status), sim_bind_context(void);
"""


def _refusals() -> Iterator[tuple[str, str]]:
    for name in sorted({*every_export()} - simulated_blas.names()):
        if statuses := [code for start, code in _NOT_SUPPORTED.items() if re.match(start, name)]:
            answer = f'sim_unsupported("{name}", 0, {statuses[0]})'
            yield name, f"sim_runtime_status({answer})" if re.match("(__)?cuda", name) else answer


def source() -> Iterator[str]:
    functions = {name: ("long unused", status) for name, status in _refusals()}
    for name, parameters, status in forms():
        functions[name] = ", ".join(f"long {x}" for x in parameters), status
    yield _PRELUDE
    for name, (declared, _) in functions.items():
        yield f"__attribute__((weak)) int {name}({declared});\n"
    for name, (declared, status) in functions.items():
        yield f"int {name}({declared}) {{ return {status}; }}\n"
    yield "const struct { const char *name; void *address; } sim_driver_functions[] = {\n"
    yield from (f'    {{"{x}", (void *){x}}},\n' for x in functions if re.match("cu[A-Z]", x))
    yield "    {0}};\n"
