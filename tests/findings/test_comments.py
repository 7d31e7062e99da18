"""`# cublas-safe: ignore[rule]`"""

import ctypes
from ctypes import c_size_t, c_void_p
from pathlib import Path

import natives
import numpy as np
import pytest
from findings_support import BINDING, guarded, write
from support import refused, run

import cublas_safe as cs

COMMENT = "# cublas-safe: ignore[out-of-bounds]"


def errors_of(text, name="job.py", encoding="utf-8"):
    """How many causes it has. Each call that goes ahead writes one byte too many."""
    Path(name).write_bytes(f"from binding import fill\n{text}\n".encode(encoding))
    return guarded(name, status=None).count("error out-of-bounds:")


@pytest.mark.parametrize(
    ("rest", "errors"),
    [
        (COMMENT, 0),
        ("#cublas-safe:ignore[ leak,out-of-bounds ] it's padded", 0),
        (f"# noqa: it's fine {COMMENT}", 0),
        (f"; x = '#\\'' {COMMENT}", 0),
        (COMMENT.upper(), 0),
        ("# cublas-safe: ignore[leak]", 1),
        ("# cublas-safe: ignore[out-of]", 1),
        ("# cublas-safe: ignore", 1),
        (f"; x = '{COMMENT}'", 1),
        (f"\n{COMMENT}", 1),
    ],
)
def test_it_accepts_the_rules_that_it_names_on_its_line(project, rest, errors):
    assert errors_of(f"fill(65)  {rest}") == errors


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_other_line_ends_and_a_byte_order_mark_make_no_difference(project, end):
    assert errors_of(f"{end}{end}fill(65)  {COMMENT}{end}", encoding="utf-8-sig") == 0


@pytest.mark.parametrize("name", ["é.py", "行列.py", "\U0001f600.py", "\udcff.py", 'a "b".py'])
def test_nor_does_the_files_name(project, name):
    assert errors_of(f"fill(65)  {COMMENT}", name) == 0


def test_it_does_not_accept_the_same_fault_from_another_line(project):
    assert errors_of(f"for _ in range(500): fill(65)  {COMMENT}\nfill(65)") == 1


def test_in_the_binding_it_holds_for_every_caller(project):
    write("binding.py", f"{BINDING.rstrip()}  {COMMENT}")
    assert errors_of("fill(65)\nfill(66)") == 0


def test_the_call_goes_ahead(cuda):
    host, device, runtime = np.zeros(8, "f4"), cs.to_device(np.ones(8, "f4")), natives.cudart()
    host.flags.writeable = False
    with cs.guard(strict=True) as report:
        arguments = (c_void_p(host.ctypes.data), c_void_p(device.ptr), c_size_t(32), 2)
        assert runtime.cudaMemcpy(*arguments) != 0
        report.expect("read-only")
        assert runtime.cudaMemcpy(*arguments) == 0  # cublas-safe: ignore[read-only]
    assert host.all()


def test_it_holds_for_what_python_finds_before_a_call():
    library = cs.wrap(ctypes.CDLL("libc.so.6"))
    with refused("truncated-argument"):
        library.abs(1 << 40 | 7)
    assert library.abs(1 << 40 | 7) == 7  # cublas-safe: ignore[truncated-argument]


def test_it_holds_for_a_call_that_fails(project):
    call = "import ctypes; ctypes.CDLL('libcudart.so').cudaSetDevice(99)"
    assert "[call-failed]" in guarded(write("job.py", f"{call}\nexit(1)"))
    comment = "# cublas-safe: ignore[call-failed]"
    assert "[call-failed]" not in guarded(write("job.py", f"{call}  {comment}\nexit(1)"))


@pytest.mark.parametrize(("rule", "status"), [("wrong-prototype", 0), ("leak", 1)])
def test_it_holds_for_a_declaration(project, rule, status):
    declaration = "binding.lib.fill.argtypes = [ctypes.c_int]"
    write("mine.py", f"import binding, ctypes\n{declaration}  # cublas-safe: ignore[{rule}]")
    assert "1 function" in run("-m", "cublas_safe", "audit", "mine.py", status=status).stdout


def test_an_accepted_call_is_not_taken_for_a_quick_repeat_of_one_that_is_not(project):
    script = f"""
        import cffi
        (ffi := cffi.FFI()).cdef("int fill(size_t);")
        fill, statuses = ffi.dlopen("./libfill.so").fill, set()
        for _ in range(200):
            fill(65)
            fill(65)  {COMMENT}
        """
    assert "refused 200 calls" in guarded(write("job.py", script))
