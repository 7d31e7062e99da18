"""examples/host_pointer, built by nvcc. A static cudart, nvcc's default, needs a real GPU."""

import re
import shutil
import subprocess
import sys

import pytest
from nvidia_headers import include_dirs
from support import ROOT, SIMULATED, run, run_code, totals

from cublas_safe._native import simulator

EXAMPLE = ROOT / "examples" / "host_pointer"
REFUSAL = "[host-pointer] cublasSgemm_v2: A is host memory, but the GPU reads it"
COPY_HINT = re.compile(r"hint: A was copied to 0x[0-9a-f]+ just before this call")
SURVIVED = "run_repaired returned 0\nthe product is right\n"


def tool(name):
    return shutil.which(name) or pytest.skip(f"needs {name}")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds libmultiply.so."""
    folder = tmp_path_factory.mktemp("host_pointer")
    command = [tool("nvcc"), "-shared", "-Xcompiler", "-fPIC", EXAMPLE / "multiply.cu"]
    if SIMULATED:
        command += ["-cudart", "shared", *(f"-I{path}" for path in include_dirs())]
        command += [f"-L{simulator.FOLDER}", "-Xlinker", "--no-as-needed,-l:libcublas.so.13"]
    else:
        command.append("-lcublas")
    subprocess.run([*command, "-o", folder / "libmultiply.so"], check=True)
    return folder


def assert_explained(text, script, call):
    lines = (EXAMPLE / script).read_text().splitlines()
    number = next(number for number, line in enumerate(lines, 1) if call in line)
    assert REFUSAL in text
    assert "B and C have the same fault" in text
    assert re.search(rf"called from run\(\) in libmultiply.so, from \S*{script}:{number}\n", text)
    assert COPY_HINT.search(text), text


def sanitize(script, folder, *options):
    """Returns the output, and compute-sanitizer's count of errors."""
    command = [
        tool("compute-sanitizer"),
        *options,
        "--target-processes",
        "all",
        sys.executable,
        *script,
    ]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    text = done.stdout + done.stderr
    counts = re.findall(r"ERROR SUMMARY: (\d+) error", text)
    assert counts, text
    print(f"compute-sanitizer: {counts[0]} errors, {len(text.splitlines())} lines of output")
    return text, sum(map(int, counts))


def test_wrap_refuses_the_mistake_and_the_context_survives(folder):
    text = run(EXAMPLE / "wrapped.py", cwd=folder).stdout
    print(text)
    assert_explained(text, "wrapped.py", "lib.run(")
    assert "argument 1 of run(), numpy float32 (4, 4)" in text
    assert text.endswith(SURVIVED)


def test_run_refuses_the_mistake_in_an_unedited_script(folder):
    done = run("-m", "cublas_safe", "run", EXAMPLE / "unedited.py", cwd=folder, status=1)
    print(done.stderr)
    assert_explained(done.stderr, "unedited.py", "lib.run(")
    assert totals(done.stderr)[:2] == (1, 0)
    assert "not checked:" not in done.stderr
    assert done.stdout == "" and "CheckError" in done.stderr


def test_a_library_that_used_cuda_before_the_hooks_is_refused_and_the_gap_reported(folder):
    code = """
        import ctypes, numpy as np, cublas_safe as cs
        plain = ctypes.CDLL("./libmultiply.so")
        a, b, c = np.ones((3, 16), np.float32)
        assert plain.run_repaired(a.ctypes, b.ctypes, c.ctypes, 4) == 0
        lib = cs.wrap(plain)
        try:
            lib.run(a.ctypes, b.ctypes, c.ctypes, 4)
        except cs.CheckError:
            pass
        assert lib.run_repaired(a.ctypes, b.ctypes, c.ctypes, 4) == 0 and (c == 4).all()
        print(cs.report_of(lib), dict(cs.report_of(lib).checked), sep="\\n")
    """
    text = run_code(code, cwd=folder).stdout
    print(f"{text}the copy hint {'appears' if COPY_HINT.search(text) else 'is missing'}")
    assert REFUSAL in text
    assert "gap: CUDA had started before the hooks went in" in text


@pytest.mark.gpu
def test_compute_sanitizer_finds_no_bad_access_in_the_guarded_run(folder):
    script = ["-m", "cublas_safe", "run", EXAMPLE / "unedited.py"]
    # The download after the refusal is meant to fail.
    text, errors = sanitize(script, folder, "--report-api-errors=no")
    assert REFUSAL in text
    assert "the product is" not in text
    assert errors == 0, text


@pytest.mark.gpu
def test_compute_sanitizer_finds_errors_in_the_unguarded_run(folder):
    text, errors = sanitize([EXAMPLE / "unedited.py"], folder)
    assert errors > 0, text
    assert "the product is wrong" in text
