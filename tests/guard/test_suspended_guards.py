"""Guards in generators and coroutines, which can be suspended while they are open."""

import asyncio
import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import cffi
import natives
import pytest
from support import refused, run, totals

import cublas_safe as cs

REFUSED, NOT_INITIALIZED = 7, 1

pytestmark = pytest.mark.filterwarnings("error::cublas_safe.CheckWarning")


def binding(route):
    """square(handle, a, c), which takes c_void_p and None."""
    path = natives.build("square")
    if route != "cffi":
        return (cs.wrap(path) if route == "wrapped" else natives.load("square")).square
    ffi = cffi.FFI()
    ffi.cdef("int square(size_t, size_t, size_t);")
    library = ffi.dlopen(path)
    return lambda *pointers: library.square(*(x.value if x else 0 for x in pointers))


@pytest.fixture(params=["ctypes", "cffi"])
def bad(request):
    function, square = binding(request.param), natives.Square()
    return lambda: function(*square.bad)


@pytest.fixture
def bad_by_ctypes():
    function, square = binding("ctypes"), natives.Square()
    return lambda: function(*square.bad)


def probe(route):
    """Says whether invalid-handle is being ignored. cuBLAS itself rejects a null handle."""
    function, square = binding(route), natives.Square()

    def is_ignored():
        with contextlib.suppress(cs.CheckError):
            return function(None, *square.good[1:]) == NOT_INITIALIZED
        return False

    return is_ignored


def counts(error):
    return sum(finding.count for finding in error.findings)


def test_a_suspended_generator_leaves_its_callers_calls_to_the_caller(bad):
    @cs.guard()
    def batches():
        yield from range(3)

    with refused("host-pointer") as caught, cs.guard() as report:
        for _ in batches():
            assert bad() == REFUSED
            assert report.errors
    assert counts(caught.value) == 3


def test_a_generator_keeps_its_own_calls_inside_a_newer_guard(bad):
    @cs.guard()
    def batches():
        yield
        yield bad()

    next(steps := batches())
    with cs.guard():
        assert next(steps) == REFUSED
    with refused("host-pointer"):
        next(steps)


def test_a_generator_may_be_resumed_on_another_thread(bad):
    @cs.guard()
    def batches():
        yield
        bad()

    with cs.guard(), ThreadPoolExecutor(1) as pool:
        next(steps := batches())
        with refused("host-pointer"):
            pool.submit(next, steps).result()


def test_a_generator_that_is_left_early_hands_its_findings_on(bad):
    @cs.guard()
    def batches():
        yield bad()

    with refused("host-pointer") as caught, cs.guard():
        for _ in batches():
            break
    assert counts(caught.value) == 1
    next(steps := batches())
    with refused("host-pointer"):
        steps.close()


def test_values_and_exceptions_reach_a_guarded_generator():
    @cs.guard()
    def echo():
        try:
            yield (yield 1)
        except KeyError:
            return 3

    steps = echo()
    assert (next(steps), steps.send(2)) == (1, 2)
    with pytest.raises(StopIteration, match="3"):
        steps.throw(KeyError())


@pytest.mark.parametrize("route", ["ctypes", "cffi", "wrapped"])
def test_a_generators_settings_hold_only_while_it_runs(route):
    is_ignored = probe(route)

    @cs.guard(ignore=["invalid-handle"])
    def lenient():
        while True:
            yield is_ignored()

    with contextlib.suppress(cs.CheckError), cs.guard(), contextlib.closing(lenient()) as steps:
        seen = [next(steps), is_ignored(), next(steps), is_ignored()]
    assert seen == [True, False, True, False]


@pytest.mark.parametrize("route", ["ctypes", "cffi", "wrapped"])
@pytest.mark.parametrize("form", ["decorator", "block"])
def test_a_task_gets_no_settings_from_its_sibling(route, form):
    is_ignored, seen = probe(route), []

    async def body():
        await asyncio.sleep(0)
        seen.append(is_ignored())

    async def in_block(**settings):
        with cs.guard(**settings):
            await body()

    def task(**settings):
        return in_block(**settings) if form == "block" else cs.guard(**settings)(body)()

    async def main():
        await asyncio.gather(task(ignore=["invalid-handle"]), task(), return_exceptions=True)

    asyncio.run(main())
    # A cffi call says nothing of its frame, so of two suspended blocks it gets the newer.
    assert seen == [(route, form) != ("cffi", "block"), False]


def test_the_guilty_task_raises_and_no_other(bad):
    @cs.guard()
    async def work(call):
        await asyncio.sleep(0)
        call()
        await asyncio.sleep(0)

    async def main():
        return await asyncio.gather(work(int), work(bad), work(int), return_exceptions=True)

    assert [type(x) for x in asyncio.run(main())] == [type(None), cs.CheckError, type(None)]


@pytest.mark.parametrize("child", ["task", "thread"])
def test_a_coroutines_guard_covers_the_task_or_thread_that_it_starts(bad_by_ctypes, child):
    async def in_task():
        bad_by_ctypes()

    async def main():
        done = asyncio.Event()

        @cs.guard()
        async def parent():
            await asyncio.sleep(0)
            await asyncio.create_task(
                in_task() if child == "task" else asyncio.to_thread(bad_by_ctypes)
            )
            done.set()

        async def bystander():
            with cs.guard():
                await done.wait()

        return await asyncio.gather(parent(), bystander(), return_exceptions=True)

    assert [type(x) for x in asyncio.run(main())] == [cs.CheckError, type(None)]


def test_a_generator_keeps_its_calls_in_the_child_of_a_newer_task(bad_by_ctypes):
    @cs.guard()
    def batches():
        yield
        yield bad_by_ctypes()

    async def child():
        next(steps)

    @cs.guard()
    async def parent():
        await asyncio.create_task(child())

    next(steps := batches())
    asyncio.run(parent())
    with refused("host-pointer"):
        next(steps)


def test_a_thread_that_a_suspended_coroutine_waits_for_is_checked(bad):
    @cs.guard()
    async def parent():
        worker = threading.Thread(target=bad)
        asyncio.get_running_loop().call_soon(lambda: (worker.start(), worker.join()))
        await asyncio.sleep(0)

    with refused("host-pointer"):
        asyncio.run(parent())


@contextlib.contextmanager
def lent():
    with cs.guard():
        yield


@contextlib.contextmanager
def lent_twice():
    with contextlib.ExitStack() as stack:
        stack.enter_context(lent())
        yield


def on_a_stack():
    stack = contextlib.ExitStack()
    stack.enter_context(cs.guard())
    return stack


@pytest.mark.parametrize("manager", [lent, lent_twice, on_a_stack])
def test_a_context_manager_guards_its_user(bad, manager):
    @cs.guard()
    def bystander():
        yield

    with cs.guard(), contextlib.closing(bystander()) as suspended:
        next(suspended)
        with refused("host-pointer"), manager():
            bad()


def test_an_asynchronous_context_manager_guards_its_user(bad_by_ctypes):
    @contextlib.asynccontextmanager
    async def checked():
        with cs.guard():
            yield

    async def work(call):
        async with checked():
            await asyncio.sleep(0)
            call()
            await asyncio.sleep(0)

    async def main():
        return await asyncio.gather(work(bad_by_ctypes), work(int), return_exceptions=True)

    assert [type(x) for x in asyncio.run(main())] == [cs.CheckError, type(None)]


@pytest.mark.parametrize("options", [[], ["--cublas-safe"]])
def test_a_yield_fixture_guards_its_test(suite, options):
    source = """
        @pytest.fixture
        def report():
            with cs.guard() as report:
                yield report

        def test_it(report):
            bad()
            report.expect("host-pointer")
    """
    suite(source, *options).assert_outcomes(passed=1)


def test_a_hook_wrapper_guards_its_test(suite, pytester):
    pytester.makeconftest("""
        import pytest, cublas_safe as cs

        @pytest.hookimpl(hookwrapper=True)
        def pytest_pyfunc_call():
            with cs.guard(ignore=["bad-dimension"]):
                yield
    """)
    suite("def test_it(): small_ld()", "--cublas-safe").assert_outcomes(passed=1)


FORGOTTEN = """
import cublas_safe as cs
from plugin_support import bad
kept = []

@cs.guard()
def batches():
    yield bad()

def test_forgets():
    kept.append(batches())
    next(kept[0])

def test_next():
    pass

if __name__ == "__main__":
    test_forgets()
"""


def test_a_generator_that_is_never_resumed_fails_its_own_test(suite):
    result = suite(FORGOTTEN, "--cublas-safe")
    result.assert_outcomes(failed=1, passed=1)
    result.stdout.fnmatch_lines(["FAILED *test_forgets*"])
    assert "host-pointer" not in result.stderr.str()


def test_a_generator_that_is_never_resumed_fails_the_run(tmp_path):
    (script := tmp_path / "script.py").write_text(FORGOTTEN)
    said = run("-m", "cublas_safe", "run", "--simulate", script, status=1).stderr
    assert said.count("[host-pointer]") == 1
    assert totals(said)[:2] == (1, 0)
