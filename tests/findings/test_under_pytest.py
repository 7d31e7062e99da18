"""What pytest prints."""

import re
from pathlib import Path

import pytest
from findings_support import steady, write
from support import run

pytestmark = pytest.mark.usefixtures("project")

TWENTY = """
    import binding, pytest
    @pytest.mark.parametrize("n", range(65, 85))
    def test_fill(n):
        assert binding.fill(n) == 0
    """


def output_of(source, *options, status=1, **variables):
    plugins = ["-p", "cublas_safe._pytest.plugin", "-p", "xdist.plugin"]
    words = ["-m", "pytest", *plugins, "-q", "--cublas-safe", *options, write("test_it.py", source)]
    done = run(*words, status=status, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", COLUMNS="80", **variables)
    return steady(done.stdout + done.stderr)


@pytest.mark.parametrize("options", [[], ["-n", "1"]])
def test_the_finding_comes_first_and_once(options):
    output = output_of(TWENTY, "--junitxml=junit.xml", *options, CI="1")
    sections = re.split(r"(?m)^_+ test_fill\[\d+\] _+\n|^=+ cublas-safe =+\n", output)[1:]
    first, second, summary = (re.sub(r"(?m)^\[gw0\].*\n", "", sections[i]) for i in (0, 1, 20))
    assert first.startswith("error: [out-of-bounds] cudaMemset: devPtr needs 65 bytes")
    in_order = (
        "at fill.c:5",
        "seen 20 times in 20 tests",
        "The test then failed:",
        "E       assert",
    )
    assert re.search("(?s)" + ".*".join(in_order), first)
    assert second == (
        "error: [out-of-bounds] cudaMemset: devPtr needs 66 bytes, but its allocation has only 64 "
        "bytes available from there; see test_fill[65]\ntest_it.py:4: assert 1 == 0\n"
    )
    assert summary.startswith(
        "found:\n  error out-of-bounds: cudaMemset(devPtr) at fill.c:5, from binding.py:7\n"
        "    seen 20 times in 20 tests\n"
        "cublas-safe: failed: 1 error; checked 20 calls from libfill.so, on the simulator\n"
    )
    assert output.count("hint: ") == 1 and output.count("\n") < 150
    failures = re.findall(r"(?s)<failure[^>]*>(.*?)</failure>", Path("junit.xml").read_text())
    assert Path("junit.xml").read_text().count('<failure message="cublas_safe.CheckError: [') == 20
    assert [bool(re.search(r"(?s)hint: .*assert 1 == 0", x)) for x in failures] == [True] * 20


@pytest.mark.parametrize("style", ["long", "short", "native", "line", "no"])
def test_every_style_of_traceback_works(style):
    output = output_of(TWENTY, f"--tb={style}")
    assert "20 failed" in output and "INTERNALERROR" not in output
    assert output.count("assert 1 == 0") >= 20 or style in ("line", "no")
    assert output.count("hint: ") == (style != "no") or style == "line"


def test_a_new_cause_is_whole_beside_one_that_was_shown():
    more = """
    def test_both():
        binding.fill(65), binding.lib.fill_last(binding.ctypes.c_size_t(65))
    """
    section = output_of(TWENTY + more).partition(" test_both _")[2]
    assert re.search(r"(?s)see test_fill\[65\]\nerror: .* at fill.c:15\n", section)


def test_a_doctest_keeps_its_own_form():
    source = 'import binding\ndef f():\n    """\n    >>> binding.fill(65)\n    0\n    """'
    output = output_of(source, "--doctest-modules")
    assert re.search(r"(?s)hint: .*The test then failed:.*Expected:\n +0\nGot:", output)
    assert "pluggy" not in output


def test_a_clean_run_adds_one_line():
    lines = output_of("import binding\ndef test(): binding.fill(1)", status=0).splitlines()
    verdict = "cublas-safe: no findings; checked 1 call from libfill.so, on the simulator"
    assert lines[1:-1] == [verdict]


def test_a_warning_is_printed_once():
    source = TWENTY.replace("assert binding.fill(n) == 0", "binding.fill(n)")
    assert output_of(source, "--cublas-safe-warn-only", status=0).count("hint: ") == 1


def test_colour_follows_pytest_and_stays_out_of_its_files():
    output = output_of(TWENTY, "--color=yes", "--junitxml=junit.xml")
    assert "\x1b[1;31m^^^^" in output
    assert "1;31m^" not in Path("junit.xml").read_text()


def test_a_setting_is_spelt_as_pytests_flag():
    output = output_of("def test(): pass", "--cublas-safe-require-calls")
    assert "error: no data pointer was checked, despite --cublas-safe-require-calls\n" in output


@pytest.mark.parametrize(("name", "status"), [("test_more.py", 2), ("conftest.py", 4)])
def test_with_no_gpu_the_simulator_is_named(name, status):
    write(name, "import ctypes; ctypes.CDLL('libcublas.so.99')")
    variables = {"CUBLAS_SAFE_SIMULATE": "0", "CUDA_VISIBLE_DEVICES": ""}
    output = output_of("import test_more", status=status, **variables)
    assert "no GPU was found; --cublas-safe-simulate runs the same code" in output


@pytest.mark.parametrize("options", [[], ["-n", "2"]])
@pytest.mark.parametrize(("kind", "status"), [("c_int", 1), ("c_size_t", 0)])
def test_audit_compares_what_the_tests_have_bound(options, kind, status):
    source = f"""
        import ctypes
        def test():
            ctypes.CDLL("libcudart.so").cudaMalloc.argtypes = [ctypes.c_void_p, ctypes.{kind}]
        """
    output = output_of(source, "--cublas-safe-audit", *options, status=status)
    assert ("error wrong-prototype: cudaMalloc(size) at test_it.py:3" in output) == bool(status)
    assert "checked 1 declaration" in output
