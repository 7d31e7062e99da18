"""examples/binding: one binding as found, wrapped, and with declared pointers."""

import re
import shutil
import subprocess
from pathlib import Path

import natives
import pytest
from support import ROOT, run

EXAMPLE = ROOT / "examples" / "binding"
AUDIT = ("-m", "cublas_safe", "audit", "--header", EXAMPLE / "vectors.h")
RIGHT = "[0. 1. 2. 3.]\n"


@pytest.fixture
def folder(tmp_path):
    shutil.copy(natives.build(EXAMPLE / "vectors.c"), tmp_path)
    return tmp_path


def test_audit_finds_the_faults_of_the_original_and_its_correction_mends_them(folder):
    text = run(*AUDIT, EXAMPLE / "original.py", cwd=folder, status=1).stdout
    assert "vector_new: n is declared c_int, a 32-bit integer, but C takes a 64-bit integer" in text
    assert "vector_new: restype is the default c_int" in text
    assert "vector_upload: it has no argtypes" in text
    correction = text.split("declarations:\n")[1].split("\n\nfound:")[0]
    source = (EXAMPLE / "original.py").read_text()
    (folder / "mended.py").write_text(source.replace("def round", f"{correction}\ndef round"))
    assert run(*AUDIT, "mended", cwd=folder).stdout.startswith("no findings; checked 4 functions")
    assert run("-m", "cublas_safe", "run", "mended.py", cwd=folder).stdout == RIGHT


def test_wrap_refuses_the_first_address_that_would_be_cut(folder):
    text = run(EXAMPLE / "wrapped.py", cwd=folder, status=1).stderr
    assert "CheckError: [truncated-argument] vector_upload: argument 2 is 0x" in text


def test_the_wrapped_binding_differs_in_one_line_and_an_import():
    original, wrapped = (
        set((EXAMPLE / name).read_text().split('"""')[2].splitlines())
        for name in ("original.py", "wrapped.py")
    )
    assert len(original - wrapped) == 1
    assert len(wrapped - original) == 2


def test_declared_pointers_refuse_the_wrong_dtype_and_then_give_the_right_result(folder):
    text = run(EXAMPLE / "declared.py", cwd=folder).stdout
    assert "[wrong-dtype] vector_upload: host is float64, but is declared float32" in text
    assert text.endswith(RIGHT)


def test_the_declared_binding_is_clean(folder):
    text = run(*AUDIT, EXAMPLE / "declared.py", cwd=folder).stdout
    assert text == "no findings; checked 4 functions\n"


def test_the_compile_line_for_a_machine_with_no_toolkit_works(tmp_path):
    source = Path(shutil.copy(EXAMPLE / "vectors.c", tmp_path)).read_text()
    shutil.copy(EXAMPLE / "vectors.h", tmp_path)
    compiler = re.search(r"doctor --link-flags \| (.*?) \*/", source)[1].split()
    flags = run("-m", "cublas_safe", "doctor", "--link-flags").stdout
    environment = natives.compiler_environment()
    subprocess.run(compiler, input=flags, text=True, cwd=tmp_path, env=environment, check=True)
    text = run(EXAMPLE / "declared.py", cwd=tmp_path, CUBLAS_SAFE_SIMULATE="1").stdout
    assert text.endswith(RIGHT)
