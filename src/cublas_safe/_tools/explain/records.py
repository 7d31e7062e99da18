"""Reads one of a sanitizer's records: a heading, and the lines of detail below it."""

import re

from . import codes
from .events import LONGEST_QUOTE, Allocation, Event
from .frames import device_frame, host_frame

_NUMBER = r"(\d[\d,]{0,30}+)"
_HEX = r"(0x[0-9a-fA-F]{1,16}+)"
_ACCESS = re.compile(
    rf"(Invalid|Uninitialized) __(\w{{1,12}}?)__ (?:memory )?(\w{{1,12}}+)(?: of size {_NUMBER})?"
)
_API = re.compile(r"Program hit (?:([^(]{1,200}?) \()?error (\d{1,9}+)")
_CALL = re.compile(r"call to (\w{1,80}+)(\.)?")
_COPY = re.compile(rf"Host API .{{0,60}}? to {_HEX} of size {_NUMBER}")
_LEAK = re.compile(rf"Leaked {_NUMBER} bytes")
_RACE = re.compile(r"(?i:(error|warn|info)\w{0,9}+: )?.{0,50}?(?:Race reported|hazard detected)")
_RACER = re.compile(r"(Read|Write) (?:access|Thread \([\d,]{5,30}+\)) at ")
_ADDRESS = re.compile(rf"(?:Address|Access to|Access at) {_HEX}(?: is (\w)|$)")
_NEAREST = re.compile(
    rf"and is (?:{_NUMBER} bytes? )?(after|before|inside) the nearest allocation at {_HEX} "
    rf"of size {_NUMBER} "
)
_TOOL_FAILED = re.compile(
    r"Internal \w{1,12} Error|before first instrumented|not supported|[Cc]ould(?:n't| not) "
    r"|No attachable process|Unable to|Failed to init|doesn't exist"
)
_PROGRAM_FAILED = re.compile(r"didn't terminate successfully|application returned an error")
_ERRORS = ("Invalid __", "Uninitialized __", "Program hit", "Host API ", "Leaked ")
_COMPLAINTS = ("Error", "Fatal", "Internal", "Warning", "Deadlock", "Unused ")
_DEADLOCK = re.compile(r"Deadlock detected in (.{1,80}?) called by (.{1,80}?\) in block \(.*?\))")
_DRIVER_MESSAGE = "CUDA API Error: "
DETAILS = (
    *("Host Frame", "at ", "by thread", "Access ", "Address ", "and ", "Saved host", "in "),
    *("Device Frame", "Write Thread", "Read Thread", "Current Value"),
    *("Not written ", "These unused ", "Barrier is located "),
)


def number(text: str | None) -> int:
    return int(text.replace(",", "")) if text else 0


def _failed_call(heading: str, name: str | None, status: int) -> Event:
    """`name` is the code's name or its message; the oldest format has neither, and no full stop."""
    call = _CALL.search(heading)
    if name and " " not in name:  # it decides: cuda-memcheck once gave a failed launch the number 4
        code = codes.by_name(name)
    else:
        code = codes.by_number(status, old=bool(call and not name))
    if code.number is None:
        code = code._replace(number=status)
    return Event("status", code=code, routine=call[1] if call and (call[2] or not name) else None)


def _deadlock(heading: str) -> Event:
    event = Event("deadlock")
    if found := _DEADLOCK.match(heading):
        event.text, event.thread = found[1], found[2][:LONGEST_QUOTE]
        kernel, source = device_frame(heading[found.end() :].partition(" at ")[2])
        event.kernel, event.sources = kernel or None, (source,) if source else ()
    return event


def _event(heading: str) -> Event:
    if found := _ACCESS.match(heading):
        kind = "access" if found[1] == "Invalid" else "uninitialised"
        return Event(kind, space=found[2], access=found[3], size=number(found[4]))
    if found := _API.match(heading):
        return _failed_call(heading, found[1], int(found[2]))
    if found := _COPY.match(heading):
        return Event("copy", address=int(found[1], 16), size=number(found[2]))
    if heading.startswith("Use-after-free"):
        return Event("use-after-free")
    if found := _LEAK.match(heading):
        return Event("leak", size=number(found[1]))
    if found := _RACE.match(heading):
        return Event("race", warning=(found[1] or "error").lower() != "error")
    text = heading[:LONGEST_QUOTE]
    if heading.startswith("Deadlock detected"):
        return _deadlock(heading)
    if heading.startswith(_DRIVER_MESSAGE):
        return Event("driver-message", text=text.removeprefix(_DRIVER_MESSAGE))
    if heading.startswith("Barrier error"):
        return Event("barrier", text=text.partition(". ")[2].rstrip("."))
    if "unsupported CUDA memory pools" in heading:
        return Event("unsupported-pools")
    if _PROGRAM_FAILED.search(heading):
        return Event("program-failed", text=text)
    warning = "warning" in text[:30].lower()
    failed = not warning and _TOOL_FAILED.search(text)
    return Event("tool-failed" if failed else "other", text=text, warning=warning)


class Record:
    def __init__(self, heading: str, process: str) -> None:
        self._event = _event(heading)
        self._event.process = process
        self._frame = ""  # CUDA 11 and 12 name a frame's library on the next line
        self._fallbacks: dict[str, str] = {}
        self._begins_like_an_error = heading.startswith(_ERRORS)
        self._has_evidence = heading.startswith(_COMPLAINTS)
        if self._event.kind == "race":
            self._has_evidence = True
            self._racer(heading)

    def add(self, line: str) -> None:
        event = self._event
        if line.startswith("Host Frame:"):
            if self._frame:
                self._host_frame(self._frame)
            self._frame = line[11:]
        elif line.startswith("in "):
            self._host_frame(f"{self._frame} {line}")
            self._frame = ""
        elif line.startswith("Saved host"):
            self._has_evidence = True
        elif line.startswith(("at ", "Device Frame:")):
            # The frames run outwards, so the last one is the kernel.
            function, source = device_frame(line.removeprefix("at ").removeprefix("Device Frame:"))
            event.kernel = function or event.kernel
            event.sources = event.sources or ((source,) if source else ())
        elif line.startswith("by thread"):
            event.thread = line[3:80]
        elif (found := _ADDRESS.match(line)) and (found[2] or event.kind != "access"):
            event.address, event.misaligned = int(found[1], 16), found[2] == "m"
        elif found := _NEAREST.match(line):
            event.nearest = Allocation(
                found[2], number(found[1]), int(found[3], 16), number(found[4])
            )
        elif event.kind == "race":
            self._racer(line)
        elif event.kind == "copy":
            event.text = line[:LONGEST_QUOTE].rstrip(".")
            if line.startswith("Uninitialized"):
                event.kind = "uninitialised-copy"

    def _racer(self, line: str) -> None:
        if (found := _RACER.search(line)) and len(self._event.sources) < 2:
            function, source = device_frame(line[found.end() :])
            self._event.kernel = self._event.kernel or function
            self._event.sources += (f"{source} ({found[1].lower()})",) if source else ()

    def _host_frame(self, text: str) -> None:
        event = self._event
        owner, words, function = host_frame(text)
        if owner == "system":
            return
        if owner == "cublas":  # the outermost name is the routine that the user called
            event.cublas = words or event.cublas or ""
        elif owner == "python":
            event.python = event.python or words
        elif owner != "user":
            self._fallbacks[owner] = words
        elif function != event.kernel:  # nvcc gives a launch stub its kernel's name
            event.caller = event.caller or words

    def finish(self, *, cut: bool = False) -> Event | None:
        """None for the heading of a known error that was cut short."""
        event = self._event
        if self._frame:
            self._host_frame(self._frame)
        event.caller = event.caller or self._fallbacks.get("nameless")
        event.python = event.python or self._fallbacks.get("framework")
        if event.kind in ("access", "uninitialised"):
            event.partial = event.kernel is None or event.address is None
        elif event.kind in ("barrier", "race", "deadlock"):
            # A cut can fall before the device frame that names the kernel.
            event.partial = event.kernel is None or cut or not self._has_evidence
        elif event.kind == "status":
            event.partial = event.routine is None
        elif event.kind == "copy":
            event.partial = " on access by " not in event.text
        elif event.kind == "other" and not event.kernel:
            event.partial = cut
            if not self._has_evidence and event.address is None:
                event.kind = "unrecognised"
                return None if cut and self._begins_like_an_error else event
        return event
