"""Compare a ctypes or cffi binding with the real prototypes."""

import argparse
import importlib
import importlib.util
import os
import sys
import traceback
from pathlib import Path
from types import ModuleType

from ..._guard.baseline import Baseline
from ..._guard.settings import combine, validate
from ..._native import simulator
from ..._report.annotations import annotation_lines
from ..._report.colour import paint_for
from ..._report.errors import UsageError
from ..._report.report import write_json
from ..._report.text import STANDARD_LIBRARY, is_ours, place
from ..audit.attempts import Attempts
from .options import configured, declare

_SHARED = ("ignore", "baseline", "write_baseline", "output_format")
"""The settings that mean the same as for run. Only these are taken from pyproject.toml."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("module", metavar="MODULE", help="a dotted name, a .py file or a package")
    for flag, name, metavar, text in (
        ("--header", "headers", "FILE", "a C header with the library's prototypes"),
        ("-I", "include_dirs", "DIR", "a folder in which to look for includes"),
        ("-D", "defines", "NAME[=VALUE]", "a macro that the library was built with"),
    ):
        text += "; may be repeated"
        parser.add_argument(flag, dest=name, action="append", metavar=metavar, help=text)
    parser.add_argument("--json", metavar="FILE", help="write the report to this file")
    parser.add_argument("--simulate", action="store_true", help="import it on the simulator")
    parser.add_argument("--require-calls", action="store_true", help="fail if nothing was compared")
    declare(parser, _SHARED)


def execute(arguments: argparse.Namespace) -> int:
    attempts = Attempts()
    return attempts.run(lambda: _audit(arguments, attempts))


def _audit(arguments: argparse.Namespace, attempts: Attempts) -> int:
    from ..audit.audit import audit_namespace
    from ..audit.header import Prototypes
    from ..audit.lookups import Lookups

    # The module may change the working directory.
    headers = arguments.headers or []
    prototypes = Prototypes(arguments.headers, arguments.include_dirs, arguments.defines)
    given = {name: getattr(arguments, name) for name in _SHARED} | {"json": arguments.json or None}
    settings = combine(configured(arguments.module, _SHARED), validate(given, at_start=True))
    json, baseline = settings.get("json"), Baseline(settings, "audit")
    if json and os.path.exists(json) and any(os.path.samefile(json, x) for x in headers):
        raise UsageError(f"json would overwrite the header {json}; name the report's file")
    if arguments.simulate:
        simulator.load()
    lookups = Lookups()
    namespace = vars(_imported(arguments.module, attempts))
    report = audit_namespace(
        namespace, prototypes, settings["ignore"], baseline, lookups, attempts.load
    )
    failures = list(report.outcome.failures)
    failures += [f"cannot import {name}: {how}" for name, how in attempts.endings.items()]
    if arguments.require_calls and not report.checked:
        failures.append("no function was compared, despite --require-calls")
    words = report.in_words(paint_for(sys.stdout), failures)
    print(words, *annotation_lines(settings, report, failures), sep="\n")
    if json:
        try:
            write_json(json, report.to_json())
        except OSError as error:
            raise UsageError(f"cannot write {arguments.json!r}: {error.strerror}") from None
    if not report.checked and not report.unchecked:
        raise UsageError(
            f"{arguments.module} holds no ctypes function once imported; "
            "if it loads its library later, use `cublas-safe run --audit` on a program that "
            "uses it, or call cublas_safe.audit(lib) there"
        )
    return 1 if report.errors or failures else 0


def _imported(target: str, attempts: Attempts) -> ModuleType:
    is_path = target.endswith(".py") or os.sep in target or target in (os.curdir, os.pardir)
    is_path |= ".so" in target and os.path.isfile(target)
    if is_path and not os.path.exists(target):
        raise UsageError(f"there is no file {target!r}")
    if is_path and not target.endswith(".py") and not Path(target, "__init__.py").is_file():
        raise UsageError(f"audit takes the Python module that binds a library, not {target!r}")
    sys.path.insert(0, os.getcwd())
    sys.argv = [target]
    try:
        return attempts.load(target, _from_path if is_path else importlib.import_module)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # such as sys.exit, or pytest.importorskip
        frames = traceback.extract_tb(error.__traceback__)
        frames_of_user = [
            frame
            for frame in frames
            if not is_ours(frame.filename)
            and ("-packages" in frame.filename or not frame.filename.startswith(STANDARD_LIBRARY))
        ]
        where = "".join(f" at {place(f.filename, f.lineno or 0)}" for f in frames_of_user[-1:])
        no_cuda = isinstance(error, OSError) and "libcu" in str(error) and not simulator.active()
        advice = "; without CUDA, try --simulate" * no_cuda
        cause = f"{type(error).__name__}{where}: {error}{advice}"
        raise UsageError(f"cannot import {target}: {cause}") from None


def _from_path(target: str) -> ModuleType:
    """A file inside a package is imported as part of it, so that its relative imports work."""
    path = Path(os.path.abspath(target))
    root, parts = path.parent, [path.stem]
    while (root / "__init__.py").is_file() and root != root.parent:
        root, parts = root.parent, [root.name, *parts]
    sys.path.insert(0, str(root))
    if parts[1:] or path.is_dir():
        return importlib.import_module(".".join(parts).removesuffix(".__init__"))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec and spec.loader  # the name ends in .py
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(path.stem, module)
    spec.loader.exec_module(module)
    return module
