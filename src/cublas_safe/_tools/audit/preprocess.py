"""Runs the C preprocessor on a header, with empty stand-ins for the includes that are missing."""

import os
import re
import resource
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..._report.encoding import decode
from ..._report.errors import UsageError
from .includes import may_be_absent, own_text, tested_names

SECONDS = 30.0
MOST_BYTES = 16 << 20
_LIMITS = {resource.RLIMIT_AS: 1 << 30, resource.RLIMIT_FSIZE: MOST_BYTES, resource.RLIMIT_CORE: 0}
_MOST_MISSING = 200
_MISSING = re.compile(r"fatal error: (?:(.+): No such file or directory|'(.+)' file not found)")
_ENDLESS = re.compile(r"#include nested|out of memory|memory exhausted")
_TOO_LARGE = f"is larger than {MOST_BYTES >> 20} MiB, the most that audit reads"
_GAVE_UP = re.compile(r"fatal error|compilation terminated|internal compiler error")
_UNDEFINED = re.compile(r"""^(.*?):\d+:\d+: warning: ["'](\w+)["'] is not defined""", re.MULTILINE)
_DEFINITION = re.compile(r"^#define (\w+)", re.MULTILINE)
_OWN_INCLUDE = re.compile(r'^# 1 "([^<].*)" 1$', re.MULTILINE)


class Preprocessed(NamedTuple):
    text: str
    doubts: list[str]
    """A sentence for each thing that may have made the text differ from the build's."""
    tested: set[str]
    """The macros that a condition names, and that nothing defines."""
    taken_for_zero: set[str]
    """Those of them whose value was used."""


def preprocess(header: str, include_dirs: Sequence[str], defines: Sequence[str]) -> Preprocessed:
    # A copy on standard input takes any file name and any encoding.
    header_text = _decoded(header)
    source = header_text.encode(errors="replace") + b"\n"
    folder = os.path.dirname(os.path.abspath(header))
    command = [*_compiler(), "-E", "-dD", "-Wundef", "-fmax-errors=50", "-x", "c"]
    command += [f"-I{os.path.abspath(path)}" for path in (*include_dirs, folder)]
    command += [f"-D{define}" for define in defines]
    missing: list[str] = []
    with tempfile.TemporaryDirectory(prefix="cublas-safe-") as scratch:
        stand_ins = Path(scratch, *"stand-ins")  # deep, so that "../x.h" stays inside
        command += ["-idirafter", str(stand_ins), "-"]
        stand_ins.mkdir(parents=True)
        while True:
            status, text, errors = _run(command, source, folder, header)
            if not (found := _MISSING.search(errors)):
                break
            name = found[1] or found[2]
            stand_in = Path(os.path.normpath(stand_ins / name))
            if name in missing or missing[_MOST_MISSING:] or not stand_in.is_relative_to(scratch):
                raise UsageError(f"{header} includes {name}, which cannot be found")
            for step in (stand_ins / name).parents[::-1]:
                step.mkdir(exist_ok=True)
            stand_in.touch()
            missing.append(name)
    if "File size limit" in errors or status == -signal.SIGXFSZ:
        raise UsageError(f"{header}, with its includes and macros expanded, {_TOO_LARGE}")
    if _ENDLESS.search(errors):
        raise UsageError(f"{header} has an include or a macro that never ends; is a guard missing?")
    complaints = [
        line.replace("<stdin>", header) for line in errors.splitlines() if "error:" in line
    ]
    if status and (not text or not complaints or _GAVE_UP.search(errors)):
        cause = complaints[0] if complaints else errors.strip() or f"exit status {status}"
        raise UsageError(f"the C preprocessor failed on {header}: {cause}")
    doubts = [f"the preprocessor went on after {complaints[0]}"] if complaints else []
    included = {x: own_text(Path(folder, x)) for x in set(_OWN_INCLUDE.findall(text))}
    texts = [header_text, *included.values()]
    if unexpected := [name for name in missing if not may_be_absent(name, texts)]:
        doubts.append(f"{header} was read without {', '.join(unexpected)}; add its folder with -I")
    zero = {name for file, name in _UNDEFINED.findall(errors) if included.get(file) != ""}
    tested = {name for x in texts for name in tested_names(x)} - set(_DEFINITION.findall(text))
    return Preprocessed(text, doubts, tested | zero, zero)


def _decoded(header: str) -> str:
    if os.path.isdir(header):
        raise UsageError(f"the header {header!r} is a folder")
    try:
        with open(header, "rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read the header {header!r}: {error.strerror}") from None
    if len(data) > MOST_BYTES:
        raise UsageError(f"{header} {_TOO_LARGE}")
    # Pasted code brings no-break spaces, joined files a second mark, and DOS a closing Ctrl-Z.
    text = re.sub("[\xa0\ufeff\x1a]", " ", decode(data, "replace"))
    if "\0" in text.rstrip("\0"):
        raise UsageError(f"{header} is not a text file, so it is not a C header")
    return text


def _compiler() -> list[str]:
    named = shlex.split(os.environ.get("CC", ""))
    for words in [named] if named else [["cc"], ["gcc"], ["clang"], ["cpp"]]:
        if program := shutil.which(words[0]):
            return [os.path.abspath(program), *words[1:]]
    cause = f"CC names {named[0]}, which was not found" if named else "install gcc or clang"
    raise UsageError(f"reading a header needs a C preprocessor: {cause}")


def _limit() -> None:
    for kind, most in _LIMITS.items():
        soft, hard = resource.getrlimit(kind)
        resource.setrlimit(kind, (most if soft < 0 else min(most, soft), hard))


def _run(command: list[str], source: bytes, folder: str, header: str) -> tuple[int, str, str]:
    # We read its messages, and a preloaded sanitizer could not start within the limits.
    environment = {**os.environ, "LC_ALL": "C", "LD_PRELOAD": ""}
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.PIPE,
            cwd=folder,
            env=environment,
            process_group=0,
            preexec_fn=_limit,
        ) as process,
    ):
        try:
            errors = process.communicate(source, timeout=SECONDS)[1]
        except subprocess.TimeoutExpired:
            message = f"{header} has an include that never ends: gave up after {SECONDS:g} s"
            raise UsageError(message) from None
        finally:
            if process.returncode is None:  # the compiler's driver has a child of its own
                os.killpg(process.pid, signal.SIGKILL)
        output.seek(0)
        return process.returncode, output.read().decode(errors="replace"), os.fsdecode(errors)
