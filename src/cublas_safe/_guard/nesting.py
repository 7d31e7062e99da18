"""Which guard the running code is inside.

The shim keeps each thread's guards in a stack. That is the whole truth until one is opened in a
generator or a coroutine, which can be suspended while its guard is open. While there is such a
guard, the choice is made here, from the calling frames and the asyncio task's context.
"""

import contextlib
import contextvars
import inspect
import sys
import threading
from collections import OrderedDict
from dataclasses import dataclass
from types import CodeType, FrameType

from .._native import boundary, lib

_GENERATOR = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
_FIXTURE_RUNNERS = ("_pytest.fixtures", "pytest_asyncio", "anyio.pytest_plugin", "pluggy")


@dataclass(eq=False, frozen=True)
class _Block:
    id: int
    frame: tuple[int, CodeType] | None
    """The frame that runs it. A reference would keep the frame's variables alive."""
    outer: "_Block | None"
    within: frozenset[int]
    """The guards that it was opened inside."""
    thread: int
    in_generator: bool


_blocks: dict[int, _Block] = {}
_by_frame: dict[int, tuple[_Block, ...]] = {}
_pausable: set[int] = set()
_NONE: frozenset[int] = frozenset()
_pausable_by_thread: dict[int, set[int]] = {}
_with_blocks: OrderedDict[int, None] = OrderedDict()
"""The guards that can pause, but not a decorated function's, which does not cover its caller."""
_in_context: contextvars.ContextVar[_Block | None] = contextvars.ContextVar("guard", default=None)


def _module(frame: FrameType | None) -> str:
    return str(frame.f_globals.get("__name__", "")) if frame else ""


def frame_of_block(frame: FrameType | None) -> FrameType | None:
    """The frame that a guard belongs to: for a context manager, that of the code which uses it."""
    while frame:
        is_generator = frame.f_code.co_flags & _GENERATOR
        if is_generator and _module(frame.f_back).startswith(_FIXTURE_RUNNERS):
            return None
        is_manager = is_generator and _module(frame.f_back) == "contextlib"
        enters = frame.f_code.co_name in ("__enter__", "__aenter__")
        if not (is_manager or enters or _module(frame) == "contextlib"):
            break
        frame = frame.f_back
    return frame


def can_pause(frame: FrameType | None) -> bool:
    return bool(frame and frame.f_code.co_flags & (_GENERATOR | inspect.CO_COROUTINE))


def _innermost_in_context(generators_too: bool) -> _Block | None:
    block = _in_context.get()
    while block and (block.id not in _blocks or (block.in_generator and not generators_too)):
        block = block.outer
    return block


def _update_boundary() -> None:
    # The comparison makes no call, so no other thread can run between it and the assignment.
    boundary.let_python_choose(_pausable != _NONE)


def begin_block(scope: int, enclosing: int, frame: FrameType | None, is_function: bool) -> None:
    flags, around = frame.f_code.co_flags if frame else 0, _blocks.get(enclosing)
    block = _blocks[scope] = _Block(
        scope,
        frame and (id(frame), frame.f_code),
        _innermost_in_context(generators_too=True),
        around.within | {enclosing} if around else frozenset(),
        threading.get_native_id(),
        in_generator=bool(flags & _GENERATOR),
    )
    _in_context.set(block)
    if frame:
        _by_frame[id(frame)] = (block, *_by_frame.get(id(frame), ()))
    if can_pause(frame):
        _pausable_by_thread.setdefault(block.thread, set()).add(scope)
        if not is_function:
            _with_blocks[scope] = None
        _pausable.add(scope)
        _update_boundary()


def end_block(scope: int) -> None:
    """It may be called again, if it was interrupted."""
    if block := _blocks.get(scope):
        key = block.frame[0] if block.frame else 0
        _by_frame[key] = tuple(x for x in _by_frame.get(key, ()) if x is not block)
        if not _by_frame[key]:
            del _by_frame[key]
        _pausable_by_thread.get(block.thread, set()).discard(scope)
    _with_blocks.pop(scope, None)
    _pausable.discard(scope)
    _blocks.pop(scope, None)
    _update_boundary()


def paused_since(scope: int) -> list[int]:
    """The guards that were opened after this one, in generators and coroutines."""
    return [later for later in sorted(_pausable) if later > scope]


def _began_inside(block: _Block, on_stack: list[_Block]) -> bool:
    """A generator's guard can be the older one, and still have been resumed inside the other."""
    if on_stack and on_stack[0].in_generator:
        return on_stack[0].id in block.within
    return not on_stack or block.id > on_stack[0].id


def current_guard(or_suspended: bool = True) -> int:
    """Its scope's number, or 0. A suspended guard may take a call, but passes on no settings."""
    if not _pausable:
        return int(lib.cs_current_guard() if or_suspended else lib.cs_steady_guard(False))
    on_stack, frame = [], sys._getframe()
    while frame:
        candidates = _by_frame.get(id(frame), ())
        on_stack += [x for x in candidates if x.frame and x.frame[1] is frame.f_code]
        frame = frame.f_back  # type: ignore[assignment]
    # A task's stack shows nothing of the task that started it, but its context does.
    inherited = _innermost_in_context(generators_too=False)
    if inherited and inherited not in on_stack and _began_inside(inherited, on_stack):
        return inherited.id
    if on_stack:
        return on_stack[0].id
    elsewhere = len(_pausable) > len(_pausable_by_thread.get(threading.get_native_id(), ()))
    if (running := int(lib.cs_steady_guard(elsewhere))) or not or_suspended:
        return running
    # A `with` block covers the whole process, so even a suspended one is better than none.
    with contextlib.suppress(RuntimeError):  # another thread has just opened or closed one
        return next(reversed(_with_blocks), 0)
    return current_guard()
