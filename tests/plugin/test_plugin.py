import json
from xml.etree import ElementTree

import numpy as np
import pytest

import cublas_safe as cs
from cublas_safe._pytest.residency import Residency

on_simulator = pytest.mark.simulator


def test_residency_names_the_wrong_leaf(cuda):
    residency, host, device = Residency(), np.zeros(2), cs.empty(2, "f4")
    managed, pinned = cuda.managed(64), cuda.pinned(64)
    for check, right, wrong in [
        (residency.assert_device, [device, managed], pinned),
        (residency.assert_host, [host, pinned, managed], device),
        (residency.assert_managed, [managed], device),
        (residency.assert_pinned, [pinned], host),
    ]:
        check(right)
        state = {"right": right, "wrong": (None, wrong)}
        with pytest.raises(AssertionError, match=r"state\['wrong'\]\[1\] is"):
            check(state)


@on_simulator
def test_unasked_the_plugin_loads_nothing(suite):
    result = suite(
        """
        import sys
        def test_it():
            assert not {"cublas_safe._native", "numpy", "_cffi_backend"} & set(sys.modules)
        """,
        simulate=False,
    )
    result.assert_outcomes(passed=1)
    result.stdout.no_fnmatch_line("*= cublas-safe =*")


@on_simulator
def test_a_finding_fails_the_phase_in_which_it_happened(suite):
    result = suite(
        """
        @pytest.fixture
        def before():
            bad()
        @pytest.fixture
        def after():
            yield
            bad()
        def test_setup(before): pass
        def test_call(): bad()
        def test_teardown(after): pass
        def test_skip_hides_nothing():
            bad()
            pytest.skip()
        def test_innocent(): good()
        """
    )
    result.assert_outcomes(passed=2, failed=2, errors=2)
    result.stdout.fnmatch_lines_random(
        [
            "*ERROR at setup of test_setup*",
            "*ERROR at teardown of test_teardown*",
            "FAILED*test_call*",
            "*cublasSgemm_v2: A is host memory*",
            "cublas-safe: failed: 1 error; checked 5 calls *",
            "    seen 4 times in 4 tests*",
        ]
    )


@on_simulator
@pytest.mark.parametrize("where", ["module", "conftest"])
def test_collection_is_guarded(suite, pytester, where):
    if where == "conftest":
        pytester.makeconftest("import plugin_support; plugin_support.bad()")
    result = suite(f"{'bad()' * (where == 'module')}\ndef test_it(): pass")
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines(["*host-pointer*A is host memory*", "*failed: 1 error;*"])


@on_simulator
def test_expected_findings_are_consumed(suite):
    result = suite(
        """
        def test_expect(cublas_guard):
            bad()
            assert cublas_guard.checked == {"cublasSgemm_v2": 1}
            assert cublas_guard.expect("host-pointer").argument == "A"
        def test_raises():
            with Binding() as binding, pytest.raises(cs.CheckError):
                binding.gemm(HOST, cs.wrap(binding.blas))
            with pytest.raises(cs.CheckError):
                cs.require_device(HOST)
        def test_expecting_in_vain(cublas_guard):
            good()
            cublas_guard.expect("host-pointer")
        """
    )
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(
        ["*expected a host-pointer finding*", "*no findings; checked 3 calls*"]
    )


@on_simulator
@pytest.mark.parametrize("workers", ["0", "2"])
def test_markers_and_fixtures_work_without_the_flag(suite, monkeypatch, workers):
    monkeypatch.setenv("CUBLAS_SAFE_SIMULATE", "1")
    result = suite(
        """
        @pytest.mark.cublas_safe
        def test_marked(): bad()
        def test_fixture(cublas_guard): bad()
        def test_late(request):
            report = request.getfixturevalue("cublas_guard")
            bad()
            report.expect("host-pointer")
        def test_unguarded(residency):
            residency.assert_host(HOST)
        @pytest.mark.requires_gpu
        def test_gpu(): raise SystemError
        """,
        *("--strict-markers", "-rs", "-n", workers),
        simulate=False,
    )
    result.assert_outcomes(passed=2, failed=2, skipped=1)
    result.stdout.fnmatch_lines(["    seen 2 times in 2 tests*", "*this is the simulator*"])


@on_simulator
def test_the_marker_turns_the_guard_off_or_sets_options(suite):
    result = suite(
        """
        @pytest.mark.cublas_safe(False)
        def test_off(): small_ld()
        @pytest.mark.cublas_safe(ignore=["bad-dimension"])
        class TestIgnoring:
            @pytest.mark.cublas_safe(deep=True)
            def test_inherits(self): small_ld()
        @pytest.mark.cublas_safe(warn_only=True)
        def test_warns(): small_ld()
        def test_on(): small_ld()
        @pytest.mark.cublas_safe(require_calls=True)
        def test_silent(): pass
        @pytest.mark.cublas_safe(depe=True)
        def test_typo(): pass
        """
    )
    result.assert_outcomes(passed=3, failed=2, errors=1, warnings=1)
    result.stdout.fnmatch_lines_random(["*unknown setting 'depe'*", "FAILED*test_silent*"])


@on_simulator
def test_flags_ini_and_pyproject_all_configure(suite, pytester):
    source = "def test_it(): bad()"
    pytester.makepyprojecttoml('[tool.cublas-safe]\nignore = ["host-pointer:cublasDgemm"]')
    pytester.makeini("[pytest]\ncublas_safe_simulate = true")
    suite(source, simulate=False).stdout.fnmatch_lines(
        ["  error host-pointer: *", "*failed: 1 error;*"]
    )
    suite(source, "-o", "cublas_safe_ignore=host-pointer").stdout.no_fnmatch_line("*host-pointer:*")
    result = suite(source, "--cublas-safe-ignore=host-pointr")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*unknown rule 'host-pointr'*"])


@on_simulator
def test_require_calls_fails_a_run_that_checked_nothing(suite):
    result = suite("def test_it(): pass", "--cublas-safe-require-calls")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["error: no data pointer was checked*", "*no call was checked*"])
    assert suite("def test_it(): good()", "--cublas-safe-require-calls").ret == 0


@on_simulator
@pytest.mark.parametrize("workers", ["0", "1"])
def test_what_a_test_leaves_behind_is_a_warning(suite, pytester, workers):
    result = suite(
        """
        @pytest.fixture(scope="module")
        def shared():
            with Binding() as binding:
                yield binding
        @pytest.fixture(scope="module")
        def forgotten():
            return Binding()
        def test_tidy(shared, forgotten):
            shared.blas.cublasSetPointerMode_v2(shared.handle, 1)
            shared.blas.cublasSetPointerMode_v2(shared.handle, 0)
        def test_mode(shared):
            shared.blas.cublasSetPointerMode_v2(shared.handle, 1)
        def test_leak():
            Binding()
        class Owner(Binding):
            __del__ = Binding.__exit__
        @pytest.fixture
        def owned():
            return Owner()
        @pytest.fixture(scope="session")
        def cache():
            yield (bindings := [])
            bindings[0].__exit__()
        def test_destroyed_later(owned, cache):
            cache.append(Binding())
        @pytest.mark.cublas_safe(ignore=["leak"])
        def test_on_purpose():
            Binding()
        """,
        *("-n", workers, "--cublas-safe-json=r.json"),
    )
    result.assert_outcomes(passed=5, warnings=3)
    result.stdout.fnmatch_lines_random(
        [
            "*left in device pointer mode",
            "*the mode was set from test_it.py:*",
            "*1 handle was created here and never destroyed",
        ]
    )
    findings = json.loads((pytester.path / "r.json").read_text())["findings"]
    assert [(f["rule"], f["test"].partition("::")[2]) for f in findings] == [
        ("pointer-mode", "test_mode"),
        ("leak", "test_tidy"),
        ("leak", "test_leak"),
    ]


@on_simulator
def test_json_and_junit_are_merged_across_workers(suite, pytester):
    result = suite(
        """
        @pytest.mark.parametrize("name", ["<a&b>", "c", "d"])
        def test_bad(name): bad()
        @pytest.mark.parametrize("case", range(5))
        def test_good(case): good()
        """,
        *("-n2", "--cublas-safe-json=r.json", "--junitxml=r.xml"),
    )
    result.assert_outcomes(passed=5, failed=3)
    report = json.loads((pytester.path / "r.json").read_text())
    assert (report["errors"], report["checked"]) == (3, {"cublasSgemm_v2": 8})
    assert "test_it.py::test_bad[<a&b>]" in {finding["test"] for finding in report["findings"]}
    junit = ElementTree.parse(pytester.path / "r.xml")
    totals = {p.get("name"): p.get("value") for p in junit.findall("testsuite/properties/property")}
    assert (totals["cublas_safe.checked"], totals["cublas_safe.host-pointer"]) == ("8", "3")
    assert len(junit.findall(".//testcase//property[@name='cublas_safe.error']")) == 3
