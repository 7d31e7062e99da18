"""Random programs nest guards in threads, tasks, generators, exceptions and interrupts. Each call
that is refused must be reported exactly once, by the right guard.

A program is Python source with each call on a line of its own, so a finding names its call.
"""

import asyncio
import contextlib
import ctypes
import gc
import inspect
import itertools
import random
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import cffi
import natives
import pytest

import cublas_safe as cs
from cublas_safe._report.text import PACKAGE

REFUSED, FIRST_LINE = 7, 1
STATEFUL = (
    *("/guard.py", "/scope.py", "/nesting.py", "/hooks.py"),
    *("/evidence.py", "/function.py", "/library_state.py"),
)
RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE
ANY = "any guard"
"""Nothing ties a bare thread, or a cffi call in a suspended block, to one of the open guards."""

pytestmark = pytest.mark.filterwarnings(
    "error::cublas_safe.CheckWarning", "error::pytest.PytestUnraisableExceptionWarning"
)


class Planned(Exception):
    pass


@dataclass(frozen=True)
class Place:
    guard: str
    kind: str = "function"
    depth: int = 0
    generators: tuple[tuple[str, bool], ...] = ()
    """Those that may be resumed here, and whether each may start an event loop."""
    may_loop: bool = True
    in_task_guard: bool = False
    interrupted: bool = False


class Writer:
    def __init__(self, seed):
        self.random, self.lines, self.numbers = random.Random(seed), [], itertools.count()
        self.owners = {}
        """By line, the guard that the call there belongs to."""
        self.guard(Place(ANY), top=True)

    def name(self, stem):
        return f"{stem}{next(self.numbers)}"

    def say(self, at, text):
        self.lines.append("    " * at.depth + text)

    def head(self, at, text, **changes):
        self.say(at, f"{text}:")
        return replace(at, depth=at.depth + 1, **changes)

    def block(self, at):
        choices = [self.call] * 3 + [self.pause] * 3 * (at.kind != "function")
        choices += [self.resume] * 2 * bool(at.generators)
        if at.depth < 11 and len(self.lines) < 150:
            choices += [self.guard] * 3 + [self.generator, self.failure]
            if not at.interrupted:
                choices += [self.threads, self.tasks, self.interrupt]
        for _ in range(self.random.randint(2, 4)):
            self.random.choice(choices)(at)
        if self.random.random() < 0.1:
            self.say(at, "raise Planned")

    def call(self, at):
        route, owner = self.random.choice(["plain", "plain", "wrapped", "by_cffi"]), at.guard
        if route == "wrapped":
            at = self.head(at, f"with heard({(owner := self.name('call'))!r}, {at.guard!r})")
        line = len(self.lines) + FIRST_LINE
        self.owners[line] = ANY if route == "by_cffi" else owner
        self.say(at, f"{route}(statuses, {line}, *bad)")

    def pause(self, at):
        self.say(at, "yield" if at.kind == "generator" else "await asyncio.sleep(0)")

    def resume(self, at):
        self.say(at, f"{self.random.choice(at.generators)[0]}.resume({at.guard!r})")

    def guard(self, at, top=False):
        name = self.name("guard")
        form = self.random.choice(["block", "block", "decorator", "decorator", "lent", "stack"])
        inside = {"guard": name, "in_task_guard": at.kind == "coroutine"}
        heard = f"with heard({name!r}, {at.guard!r})"
        if form == "decorator":
            self.say(at, "@cs.guard()")
            body = self.define(at, name, at.kind, **inside)
        elif form == "stack":
            body = self.head(at, f"{heard}, contextlib.ExitStack() as stack", **inside)
            self.say(body, "stack.enter_context(cs.guard())")
        else:
            body = self.head(at, f"{heard}, {'lent' if form == 'lent' else 'cs.guard'}()", **inside)
        for _ in range(1 + top):
            self.block(body)
        if form == "decorator":
            verb = {"function": "", "generator": "yield from ", "coroutine": "await "}[at.kind]
            self.say(self.head(at, heard), f"{verb}{name}()")

    def define(self, at, name, kind, **changes):
        body = self.head(
            at, f"{'async ' * (kind == 'coroutine')}def {name}()", kind=kind, **changes
        )
        if kind == "generator":
            self.say(body, "yield from ()")
        return body

    def failure(self, at):
        self.block(body := self.head(at, "with contextlib.suppress(Planned)"))
        self.say(body, "raise Planned")

    def interrupt(self, at):
        """The function keeps a `yield` or an `await` from carrying the interrupt elsewhere."""
        name = self.name("work")
        self.guard(self.define(at, name, "function", interrupted=True))
        self.say(at, f"interrupt({name}, {int(2 ** self.random.uniform(3, 9))})")

    def generator(self, at):
        name = self.name("generator")
        may_loop = at.may_loop and self.random.random() < 0.5
        usable = tuple(x for x in at.generators if may_loop or not x[1])
        changes = {"guard": name, "may_loop": may_loop, "generators": usable}
        self.guard(self.define(at, name, "generator", **changes))
        drained = self.random.random() < 0.5
        opening = f"with Resumable({name}(), {name!r}, {at.guard!r}, {drained}) as {name}_"
        body = self.head(at, opening, generators=(*at.generators, (f"{name}_", may_loop)))
        self.say(body, f"{name}_.resume({at.guard!r})")
        self.block(body)

    def threads(self, at):
        names = [self.name("thread") for _ in range(self.random.randint(1, 2))]
        inherits = at.kind == "coroutine" and at.in_task_guard
        changes = {"guard": at.guard if inherits else ANY, "generators": (), "may_loop": True}
        for name in names:
            body = self.define(at, name, "function", in_task_guard=False, **changes)
            self.random.choice([self.guard, self.guard, self.call])(body)
        if at.kind == "coroutine":
            self.say(at, f"await together({', '.join(f'asyncio.to_thread({x})' for x in names)})")
        else:
            self.say(at, f"on_threads({', '.join(names)})")

    def tasks(self, at):
        if at.kind != "coroutine" and not at.may_loop:
            return self.call(at)
        names = [self.name("task") for _ in range(self.random.randint(1, 3))]
        usable = tuple(x for x in at.generators if not x[1])
        for name in names:
            self.block(self.define(at, name, "coroutine", may_loop=False, generators=usable))
        started = f"together({', '.join(f'{name}()' for name in names)})"
        self.say(at, f"await {started}" if at.kind == "coroutine" else f"asyncio.run({started})")


@contextlib.contextmanager
def lent():
    with cs.guard():
        yield


async def together(*bodies):
    for outcome in await asyncio.gather(*bodies, return_exceptions=True):
        if outcome is not None and not isinstance(outcome, Planned):
            raise outcome


def on_threads(*functions):
    with ThreadPoolExecutor(len(functions)) as pool:
        for future in [pool.submit(function) for function in functions]:
            with contextlib.suppress(Planned):
                future.result()


def interrupt(function, step):
    """Ctrl-C at that step of the package's code. Says whether the function lasted so long.

    The steps are those at which CPython looks for signals: where a Python function begins, and
    where a built-in one has returned. A function that keeps no state is a single step.
    """
    steps = itertools.count()

    def watch(frame, event, function):
        if event == "c_return" and function.__name__ == "__enter__":
            return  # `with` does not look for signals there, though the profiler hears of it
        begins = event == "call" and not frame.f_code.co_flags & RESUMABLE
        frames = (frame, frame.f_back) if begins else (frame,)
        ours = frame.f_code.co_filename.startswith(PACKAGE)
        ours = ours and any(x.f_code.co_filename.endswith(STATEFUL) for x in frames)
        if ours and (begins or event == "c_return") and next(steps) == step:
            raise KeyboardInterrupt

    earlier = sys.getprofile()
    try:
        sys.setprofile(watch)
        function()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(earlier)
    return False


class Trial:
    """Runs a program, and keeps what each guard reported."""

    def __init__(self, library, source, owners):
        self.source, self.owners = source, owners
        self.reported, self.heirs, self.resumers, self.errors = [], {}, {}, []
        self.open = set()
        self.statuses = (ctypes.c_int * (source.count("\n") + 2))()
        trial = self

        class Resumable:
            def __init__(self, body, name, guard, drained):
                self.body, self.name, self.guard, self.drained = body, name, guard, drained

            def resume(self, guard):
                trial.resumers[self.name] = guard
                with contextlib.suppress(Planned):
                    return next(self.body, True)

            def __enter__(self):
                return self

            def __exit__(self, *_):
                try:
                    while self.drained and not self.resume(self.guard):
                        pass
                finally:
                    trial.resumers[self.name] = self.guard
                    self.body.close()

        given = {"heard": self.heard, "statuses": self.statuses, "Resumable": Resumable}
        with self.heard("outermost", None), cs.guard():
            with contextlib.suppress(Planned):
                exec(compile(source, "program.py", "exec"), {**globals(), **library, **given})
            if self.open != {"outermost"}:  # an interrupt's traceback holds a generator
                gc.collect()

    def heard(self, name, enclosing):
        return Heard(self, name, enclosing)

    def verify(self):
        refused = [line for line in self.owners if self.statuses[line] == REFUSED]
        listing = "\n".join(f"{n:3} {x}" for n, x in enumerate(self.source.split("\n"), FIRST_LINE))
        assert not self.open, listing
        assert sorted(line for line, _ in self.reported) == refused, listing
        for line, name in self.reported:
            owner = self.owners[line]
            while owner != name and owner in self.heirs:
                owner = self.heirs[owner]
            assert owner in (name, ANY), f"line {line}\n{listing}"
        return len(refused)


class Heard:
    """Stands round a guard or a wrapped call, and takes what that raises."""

    def __init__(self, trial, name, enclosing):
        self.trial, self.name, self.enclosing = trial, name, enclosing

    def __enter__(self):
        self.trial.open.add(self.name)

    def __exit__(self, kind, error, _):
        trial = self.trial
        trial.open.remove(self.name)
        # An interrupt that comes once the refusal is raised carries it, as with any exception.
        refusal = error.__context__ if kind is KeyboardInterrupt else error
        if isinstance(refusal, cs.CheckError) and refusal not in trial.errors:
            trial.errors.append(refusal)
            for finding in refusal.findings:
                assert finding.rule == "host-pointer"
                trial.reported += [(int(finding.location.split(":")[1]), self.name)] * finding.count
        elif kind in (KeyboardInterrupt, GeneratorExit):
            trial.heirs[self.name] = trial.resumers.get(self.enclosing, self.enclosing)
        if kind is cs.CheckError and error.__cause__:
            raise error.__cause__ from None
        return kind is cs.CheckError


@pytest.fixture(scope="module")
def library():
    path, square, ffi = natives.build("recorded"), natives.Square(), cffi.FFI()
    ffi.cdef("void square_into(size_t, int, size_t, size_t, size_t);")
    opened = ffi.dlopen(path)

    def by_cffi(statuses, line, *pointers):
        opened.square_into(ctypes.addressof(statuses), line, *(x.value for x in pointers))

    # As an installed binding's, its frame is left out, and a finding names the caller's line.
    by_cffi.__code__ = by_cffi.__code__.replace(co_filename="/site-packages/binding.py")
    plain, wrapped = ctypes.CDLL(path).square_into, cs.wrap(path).square_into
    return {"plain": plain, "wrapped": wrapped, "by_cffi": by_cffi, "bad": square.bad}


@pytest.mark.parametrize("first_seed", range(0, 100, 25))
def test_each_refusal_is_reported_once_among_threads_tasks_and_generators(library, first_seed):
    refusals = 0
    for seed in range(first_seed, first_seed + 25):
        writer = Writer(seed)
        refusals += Trial(library, "\n".join(writer.lines), writer.owners).verify()
    assert refusals > 250


SWEPT = {
    "block": """
    with heard("inner", "outermost"), cs.guard():
        plain(statuses, 3, *bad)""",
    "report that is read": """
    with heard("inner", "outermost"), cs.guard() as report:
        plain(statuses, 3, *bad); report.findings""",
    "wrapped call": """
    with heard("inner", "outermost"):
        wrapped(statuses, 3, *bad)""",
    "generator": """
    def body():
        plain(statuses, 3, *bad); yield
    with heard("inner", "outermost"):
        list(cs.guard()(body)())""",
    "generator that is closed": """
    def body():
        plain(statuses, 3, *bad); yield
    def user():
        with heard("inner", "outermost"):
            yield from cs.guard()(body)()
    next(steps := user()); steps.close()""",
}


@pytest.mark.parametrize("shape", SWEPT)
def test_an_interrupt_at_each_step_loses_nothing_and_leaves_no_guard_open(library, shape):
    """The last line's call shows which guard is the innermost afterwards."""
    source = f"def work():{SWEPT[shape]}\ninterrupt(work, step)\n"
    last = source.count("\n") + 1
    source += f"plain(statuses, {last}, *bad)"
    for step in itertools.count():
        came = []

        def counted(work, step, came=came):
            came.append(interrupt(work, step))

        given = {**library, "step": step, "interrupt": counted}
        Trial(given, source, {3: "inner", last: "outermost"}).verify()
        if came == [False]:
            break
    assert step > 20


@pytest.mark.parametrize("route", ["block", "wrapped"])
def test_real_interrupts_lose_nothing(library, route, monkeypatch):
    # Python itself drops an interrupt that lands in a finalizer or in a callback of the collector.
    tell = sys.unraisablehook
    monkeypatch.setattr(sys, "unraisablehook", lambda x: x.exc_type is KeyboardInterrupt or tell(x))
    statuses, calls = (ctypes.c_int * 201)(), itertools.count(1)

    def work():
        with cs.guard() if route == "block" else contextlib.nullcontext():
            library["plain" if route == "block" else route](statuses, next(calls), *library["bad"])

    def ring(*_):
        rung.append(True)
        raise KeyboardInterrupt

    errors, rung, delays = [], [], random.Random(0)
    earlier = signal.signal(signal.SIGALRM, ring)
    try:
        with pytest.raises(cs.CheckError) as caught, cs.guard():
            library["plain"](statuses, 0, *library["bad"])
            for _ in range(200):
                rung.clear()
                try:
                    signal.setitimer(signal.ITIMER_REAL, delays.uniform(1e-5, 1e-3))
                    try:
                        work()
                    except cs.CheckError as error:
                        errors += [error]
                    while not rung:
                        pass
                except KeyboardInterrupt as error:
                    errors += [error.__context__]
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)
    refusals = {error for error in (*errors, caught.value) if isinstance(error, cs.CheckError)}
    told = sum(finding.count for error in refusals for finding in error.findings)
    assert told == list(statuses).count(REFUSED)
