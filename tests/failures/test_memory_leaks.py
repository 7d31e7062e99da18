"""A place whose live device memory grows from test to test leaks. A bounded cache does not."""

import natives
import pytest
from failure_support import HERE


@pytest.fixture
def tests(suite):
    def run(body, *options, count=3):
        source = f"""
            import functools, threading
            from ctypes import *
            runtime, lib = CDLL("libcudart.so.13"), CDLL({natives.build(HERE / "holders.c")!r})

            def malloc(size=1 << 20):
                block = c_void_p()
                assert runtime.cudaMalloc(byref(block), c_size_t(size)) == 0
                return block

            class Owner:
                def __init__(self): self.block = malloc(64)
                def __del__(self, free=runtime.cudaFree): free(self.block)
            cached = functools.lru_cache(4)(lambda key: Owner())

            def on_a_thread(work):
                (thread := threading.Thread(target=work)).start(), thread.join()

            @pytest.fixture(scope="session")
            def pool():
                yield (blocks := [])
                for block in blocks: runtime.cudaFree(block)

            @pytest.mark.parametrize("turn", range({count}))
            def test_it(turn, pool):
                {body}
        """
        return suite(source, "--cublas-safe", *options)

    return run


@pytest.mark.parametrize(
    ("body", "size", "place"),
    [
        ("lib.forget()", "3,145,728", "forget() in libholders.so"),
        ("on_a_thread(lib.forget)", "3,145,728", "forget() in libholders.so"),
        ("malloc(64)", "192", "test_it.py:"),
        ("[runtime.cudaFree(malloc()) for _ in range(100)]; malloc(8)", "24", "test_it.py:"),
    ],
)
def test_memory_that_keeps_growing_is_one_warning(tests, body, size, place):
    result = tests(body)
    result.assert_outcomes(passed=3, warnings=1)
    message = f"is allocated here grew in 3 tests, to {size} bytes in 3 blocks"
    assert f"[leak] cudaMalloc: the device memory that {message}" in str(result.stdout)
    assert f"called from {place}" in str(result.stdout)


def test_memory_that_is_freed_or_bounded_is_no_leak(tests):
    right = [
        "lib.tidy()",
        "runtime.cudaFree(malloc())",
        "lib.cache_once()",
        "lib.grow_workspace(c_size_t(1024 << turn))",
        "lib.cache_the_latest()",
        "pool.append(malloc())",
        "turn < 2 and [lib.forget() for _ in range(10)]",
    ]
    tests("; ".join(right), count=8).assert_outcomes(passed=8, warnings=0)


def test_a_failed_test_is_excused_and_the_rule_can_be_ignored(tests):
    tests("malloc(); assert 0").assert_outcomes(failed=3, warnings=0)
    tests("malloc()", "--cublas-safe-ignore=leak").assert_outcomes(passed=3, warnings=0)


def test_a_full_cache_is_no_leak_though_its_oldest_block_stays(tests):
    tests("cached('hot'), cached(turn)", count=8).assert_outcomes(passed=8, warnings=0)


def test_a_place_with_many_blocks_is_still_seen_to_grow(tests):
    tests("[malloc(8) for _ in range(200)]", count=7).assert_outcomes(passed=7, warnings=1)
