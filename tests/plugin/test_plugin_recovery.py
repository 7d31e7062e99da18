"""Dead contexts and dead workers."""

import re
from xml.etree import ElementTree

import pytest
from support import ROOT, run

on_simulator = pytest.mark.simulator

SUITE = """
@pytest.fixture(autouse=True)
def uses_the_gpu(request):
    with open("ran", "a") as log:
        log.write(request.node.name + "\\n")
    good()
    yield
    good()

@pytest.mark.parametrize("n", range({total}))
def test_it(n):
    if n in {poisoning}:
        poison()
    if n in {crashing}:
        bad()
        segfault()
"""


def ran(pytester):
    return [int(n) for n in re.findall(r"\d+", (pytester.path / "ran").read_text())]


@on_simulator
def test_by_default_the_run_stops_and_only_the_guilty_test_fails(suite, pytester):
    result = suite(SUITE.format(total=9, poisoning=[2], crashing=[]))
    result.assert_outcomes(passed=2, failed=1)
    assert result.ret == 1
    result.stdout.fnmatch_lines(
        [
            "*kernel-fault*CUDA_ERROR_ILLEGAL_ADDRESS*illegal memory address*",
            "*test_it[[]2] killed the CUDA context; 6 tests did not run*--cublas-safe-isolate*",
        ]
    )
    result.stdout.no_fnmatch_line("*called from*")
    assert ran(pytester) == [0, 1, 2]


@on_simulator
@pytest.mark.parametrize(
    "options", [["--cublas-safe-isolate"], ["-n2"], ["-n3", "--dist=worksteal"]], ids=" ".join
)
def test_every_test_runs_and_is_reported_once(suite, pytester, options):
    poisoning = [0, 1, *range(5, 39, 2), 44]
    source = SUITE.format(total=45, poisoning=poisoning, crashing=[2, 40])
    result = suite(source, *options, "--junitxml=r.xml")
    result.assert_outcomes(passed=23, failed=22)
    assert sorted(ran(pytester)) == list(range(45))
    cases = ElementTree.parse(pytester.path / "r.xml").findall(".//testcase")
    failed = [int(case.get("name")[8:-1]) for case in cases if case.find("failure") is not None]
    assert (len(cases), sorted(failed)) == (45, sorted([*poisoning, 2, 40]))
    result.stdout.fnmatch_lines_random(
        ["cublas_safe: ?host-pointer? cublasSgemm_v2: A*", "    seen * times in 20 tests*"]
    )


@on_simulator
def test_a_replaced_worker_still_ends_its_fixtures(suite, pytester):
    source = """
        @pytest.fixture(scope="session")
        def resource():
            yield
            open("ended", "a").write("x")
        @pytest.mark.cublas_safe(False)
        def test_unguarded(resource): poison()
        def test_next(resource): good()
    """
    suite(source, "--cublas-safe-isolate").assert_outcomes(passed=1, failed=1)
    assert (pytester.path / "ended").read_text() == "xx"


@on_simulator
@pytest.mark.parametrize(("poisoning", "crashing"), [([1], []), ([], [1])])
def test_other_schedulers_stop_clearly(suite, pytester, poisoning, crashing):
    source = SUITE.format(total=5, poisoning=poisoning, crashing=crashing)
    result = suite(source, "-n2", "--dist=loadfile")
    assert result.ret != 0
    result.stdout.fnmatch_lines(["*test_it[[]1]*tests did not run. Use --dist load or*"])
    assert ran(pytester) == [0, 1]


@on_simulator
def test_isolate_refuses_a_scheduler_that_it_cannot_serve(suite):
    result = suite("def test_it(): pass", "--cublas-safe-isolate", "--dist=loadfile")
    result.stderr.fnmatch_lines(["*cannot work with --dist loadfile*"])


@on_simulator
@pytest.mark.parametrize(
    ("death", "words"), [("segfault", "workers keep dying"), ("poison", "died during collection")]
)
def test_a_death_in_collection_is_not_retried_for_ever(suite, death, words):
    result = suite(f"{death}()\ndef test_it(): pass", "--cublas-safe-isolate")
    assert result.ret != 0
    result.stdout.fnmatch_lines([f"*{words}*"])


@on_simulator
def test_a_death_is_reported_once_in_whichever_phase(suite):
    source = """
        import os
        from launch_support import kernel, launch, synchronize
        @pytest.fixture(scope="class")
        def faulty():
            launch(kernel(fault=700))
            synchronize()
            yield
            good()
        @pytest.fixture
        def then():
            yield (deeds := [])
            deeds[0]()
        @pytest.fixture
        def crashing(): segfault()
        def test_setup(faulty): pass
        def test_setup_crash(crashing): pass
        def test_teardown(then): then.append(poison)
        def test_teardown_crash(then):
            then.append(segfault)
            bad()
        def test_exit(): os._exit(0)
        def test_caught():
            with pytest.raises(cs.CheckError), cs.guard(deep=True):
                launch(kernel(fault=700))
        def test_innocent(): good()
    """
    result = suite(source, "--cublas-safe-isolate")
    result.assert_outcomes(passed=2, failed=3, errors=4)
    result.stdout.fnmatch_lines_random(["    seen * times in 3 tests*", "  error host-pointer: *"])


@on_simulator
def test_tests_that_share_an_id_are_told_apart(suite, pytester):
    source = SUITE.format(total=2, poisoning=[1], crashing=[])
    twice = ("--keep-duplicates", "test_it.py", "test_it.py")
    suite(source, "--cublas-safe-isolate", *twice).assert_outcomes(passed=2, failed=2)
    assert ran(pytester) == [0, 1, 0, 1]


@on_simulator
def test_a_limit_on_restarts_is_kept_and_explained(suite):
    source = "@pytest.mark.xfail\ndef test_known(): poison()\ndef test_next(): pass"
    result = suite(source, "--cublas-safe-isolate", "--max-worker-restart=0")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*--max-worker-restart is 0; 1 test did not run*"])


@on_simulator
def test_a_debugger_overrules_isolation(suite):
    source = "@pytest.mark.xfail\ndef test_known(): poison()\ndef test_next(): pass"
    result = suite(source, "--cublas-safe-isolate", "--pdb")
    result.stdout.fnmatch_lines(["*1 test did not run. Leave out the debugger*"])


@on_simulator
def test_an_interrupted_worker_is_no_internal_error(suite):
    result = suite("def test_it(): raise KeyboardInterrupt", "-n1", "--dist=loadfile")
    assert result.ret == pytest.ExitCode.INTERRUPTED


@pytest.mark.gpu
def test_the_example_suite_on_a_gpu(cupy):
    command = ("-m", "pytest", "-q", "--tb=line", "-pno:cacheprovider", "-pno:benchmark")
    folder = ROOT / "examples/poisoned_suite"
    plain = run(*command, folder, status=1).stdout
    print("without the plugin:", plain.splitlines()[-1])
    assert "test_scatter_keeps_the_shape" not in plain
    assert "test_after" in plain
    isolated = run(*command, folder, "--cublas-safe-isolate", status=1).stdout
    assert "1 failed, 49 passed" in isolated
    assert "CheckWarning" not in isolated, "the handle that CuPy caches is no leak"
    assert re.search("FAILED .*test_scatter_keeps_the_shape", isolated)
