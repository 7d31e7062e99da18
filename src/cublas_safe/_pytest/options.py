"""The command-line and ini forms of the settings."""

from __future__ import annotations

import contextlib
from argparse import Namespace
from collections.abc import Iterator, Mapping
from typing import Any

import pytest

from .._guard.settings import (
    LISTS,
    METAVARS,
    OPTIONS,
    PATHS,
    Option,
    combine,
    from_pyproject,
    validate,
)
from .._report.errors import CudaError, UsageError
from .._report.text import printable
from .versions import NUMBER_INI_TYPE

_SETTINGS = {name: option for name, option in OPTIONS.items() if not option.only_run}
_OPTIONS = {
    "": Option("flag", "guard every test, its fixtures and collection"),
    "isolate": Option("flag", "go on in a fresh process after a test kills its CUDA context"),
    **_SETTINGS,
}
_IN_INI = [name for name, option in _OPTIONS.items() if not option.only_flag]
_SWITCHES = ("", "isolate", "simulate")
"""In an ini file the other options only configure; these also turn the guard on."""
_UNSET = object()
"""Before pytest 8, a default of None stands for an empty string or list."""


def _key(name: str) -> str:
    return f"cublas_safe_{name}".rstrip("_")


def declare(parser: pytest.Parser) -> None:
    group = parser.getgroup("cublas-safe", "checks on cuBLAS and CUDA calls")
    for name, option in _OPTIONS.items():
        flag = "--" + _key(name).replace("_", "-")
        if option.kind == "flag":
            group.addoption(flag, action="store_true", default=None, help=option.help)
        else:
            action = "append" if option.kind in LISTS else "store"
            group.addoption(flag, action=action, metavar=METAVARS[option.kind], help=option.help)
    kinds: Any = {"flag": "bool", **dict.fromkeys(LISTS, "args"), "seconds": NUMBER_INI_TYPE}
    for name in _IN_INI:
        option = _OPTIONS[name]
        parser.addini(_key(name), option.help, type=kinds.get(option.kind), default=_UNSET)


@contextlib.contextmanager
def usage_errors() -> Iterator[None]:
    """Let pytest print our error in one line, with no traceback."""
    try:
        yield
    except (CudaError, UsageError) as error:
        raise pytest.UsageError(printable(f"cublas-safe: {error}")) from None


class Choice:
    """What the user asked for. Flags win over the ini file, and that over [tool.cublas-safe]."""

    def __init__(self, config: pytest.Config, options: Namespace) -> None:
        self.config = config
        self.flags = {name: getattr(options, _key(name), None) for name in _OPTIONS}
        try:
            ini = {name: config.getini(_key(name)) for name in _IN_INI}
        except (TypeError, ValueError) as error:
            message = printable(f"a cublas_safe ini option is wrong: {error}")
            raise pytest.UsageError(message) from None
        self.ini = {name: None if value is _UNSET else value for name, value in ini.items()}
        flagged = any(value is not None for value in self.flags.values())
        self.everywhere = flagged or any(self.ini[name] for name in _SWITCHES)
        self.isolate = bool(self.flags["isolate"] or self.ini["isolate"])
        # A debugger needs the tests in this very process, so it overrules isolation.
        debugging = any(getattr(options, name, False) for name in ("usepdb", "trace"))
        self.needs_worker = self.isolate and not debugging and not hasattr(config, "workerinput")

    def settings(self, of_run: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """What `of_run` holds comes between the table and the ini file."""
        with usage_errors():
            merged = {**from_pyproject(self.config.rootpath), **(of_run or {})}
            folders = (self.config.rootpath, self.config.invocation_params.dir)
            for source, folder in zip((self.ini, self.flags), folders, strict=True):
                given = {name: _parsed(name, source.get(name), folder) for name in _SETTINGS}
                merged = combine(merged, validate(given, at_start=True))
        return {name: value for name, value in merged.items() if name in _SETTINGS}


def has_fixture(item: pytest.Item) -> bool:
    return "cublas_guard" in getattr(item, "fixturenames", ())


def marked(item: pytest.Item, settings: dict[str, Any], enabled: bool) -> dict[str, Any] | None:
    """The test's settings after its markers, nearest last; or None if it is not guarded."""
    for marker in reversed(list(item.iter_markers("cublas_safe"))):
        options = dict(marker.kwargs)
        enabled = options.pop("enabled", marker.args[0] if marker.args else True)
        if len(marker.args) > 1 or not isinstance(enabled, bool):
            raise UsageError("the cublas_safe marker takes True or False, then settings by name")
        settings = combine(settings, validate(options))
    return settings if enabled else None


def _parsed(name: str, value: Any, folder: Any) -> Any:
    kind = OPTIONS[name].kind
    if kind in PATHS and value:
        return folder / value
    if kind == "seconds" and isinstance(value, str):
        try:
            return float(value)
        except ValueError:
            raise UsageError(f"{name} must be a number of seconds, not {value!r}") from None
    return value
