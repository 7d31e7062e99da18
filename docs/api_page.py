"""Writes api.md from the package's docstrings, so that it can be read without the site."""

import dataclasses
import enum
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cublas_safe as cs

PAGE = Path(__file__).with_name("api.md")
TITLE = """# API

<!-- `make docs` writes this page from the docstrings. Edit those instead. -->

Everything is in `cublas_safe`, which the manual imports as `cs`."""
# A heading, where to read more, and its entries. Names in one entry share the first's docstring.
SECTIONS = {
    "Checking other code": (
        "[From Python](python.md#wrap-a-library) and [the settings](reference.md#settings)",
        ["guard", "wrap", "report_of", "audit"],
    ),
    "Declared pointers": (
        "[From Python](python.md#declare-its-pointers)",
        ["DevicePtr", "HostPtr"],
    ),
    "Checked calls": (
        "[From Python](python.md#checked-products)",
        [
            "gemm sgemm dgemm cgemm zgemm hgemm",
            *("memcpy", "to_device", "to_host", "empty", "DeviceArray"),
            *("require_device", "require_host", "classify", "PointerInfo", "Kind"),
        ],
    ),
    "Results": ("[the JSON report](reference.md#the-json-report)", ["Report", "Finding"]),
    "Exceptions": (
        "[Rules](rules.md)",
        ["CheckError", "CheckWarning", "NothingCheckedError", "CudaError", "NoDeviceError"],
    ),
}
CLASSES_THAT_USERS_CALL = (cs.DevicePtr, cs.HostPtr)


def signature(function: Any) -> str:
    parameters = inspect.signature(function).parameters.values()
    plain = [x.replace(annotation=x.empty) for x in parameters if x.name != "self"]
    return str(inspect.Signature(plain))


def code(names: Any) -> str:
    return ", ".join(f"`{name}`" for name in names)


def members(kind: type) -> str:
    if issubclass(kind, BaseException):
        return f"It is a subclass of {code(base.__name__ for base in kind.__bases__)}."
    if issubclass(kind, enum.Enum):
        return f"Members: {code(kind.__members__)}."
    if dataclasses.is_dataclass(kind):
        return f"Fields: {code(field.name for field in dataclasses.fields(kind))}."
    rows = ["| member | meaning |", "|---|---|"]
    for name, member in vars(kind).items():
        if not name.startswith("_"):
            call = signature(member) if callable(member) else ""
            rows.append(f"| `{name}{call}` | {inspect.getdoc(member)} |")
    return "\n".join(rows)


def entry(name: str, *others: str) -> Iterator[str]:
    thing = getattr(cs, name)
    is_called = not inspect.isclass(thing) or thing in CLASSES_THAT_USERS_CALL
    yield f"### {name}"
    if is_called:
        yield f"```text\n{name}{signature(thing)}\n```"
    yield inspect.cleandoc(thing.__doc__)
    if not is_called:
        yield members(thing)
    if others:
        yield f"{code(others)} are the same, for one dtype each."


def page() -> str:
    paragraphs = [TITLE]
    for heading, (links, entries) in SECTIONS.items():
        paragraphs += [f"## {heading}", f"See also {links}."]
        for names in entries:
            paragraphs += entry(*names.split())
    return "\n\n".join(paragraphs) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
