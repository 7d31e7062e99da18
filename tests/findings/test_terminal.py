"""What `run` prints, word for word."""

import json
import os
import pty
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from findings_support import BINDING, FILL, build, guarded, write

pytestmark = pytest.mark.usefixtures("project")

FINDING = """\
cublas-safe: error: [out-of-bounds] cudaMemset: devPtr needs 65 bytes, but its allocation has only 64 bytes available from there
  devPtr = 0x   device memory on GPU 0
  with value=0, count=65
  it was allocated from libfill.so
  called from fill() in libfill.so, at fill.c:5
      5 | volatile int status = cudaMemset(block(), 0, bytes); /* one */
        |                       ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
  called from binding.py:7
      7 | return lib.fill(ctypes.c_size_t(size))
        |        ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
  reached from job.py:2
      2 | with contextlib.suppress(Exception): print(binding.fill(65))
        |                                            ^^^^^^^^^^^^^^^^
  hint: make the sizes, strides and offset agree with the memory that was allocated
"""  # noqa: E501
CALL = "with contextlib.suppress(Exception): print(binding.fill(65))\n"


def job(text):
    return write("job.py", f"import binding, contextlib, ctypes\n{text}")


def places(*words, **more):
    guarded("--json", "report.json", *words, **more)
    findings = json.loads(Path("report.json").read_text())["findings"]
    return [(x["source"], x["location"]) for x in findings]


def test_one_cause_is_printed_once_and_its_other_places_are_counted():
    assert guarded("--json", "report.json", job(CALL * 10)) == FINDING + (
        "cublas-safe: found:\n"
        "  error out-of-bounds: cudaMemset(devPtr) at fill.c:5, from binding.py:7\n"
        "    seen 10 times, also from 9 other places: job.py:3, job.py:4, job.py:5 and 6 more\n"
        "cublas-safe: refused 10 calls; --warn-only lets such calls through\n"
        "cublas-safe: failed: 1 error; checked 10 calls from libfill.so, on the simulator\n"
    )
    report = json.loads(Path("report.json").read_text())
    assert (report["errors"], report["operands"]) == (10, {"exact": 10, "inexact": 0})
    assert report["gaps"] == ["no cuBLAS call with a data pointer was seen"]


def test_a_clean_run_prints_one_line():
    verdict = "cublas-safe: no findings; checked 1 call from libfill.so, on the simulator\n"
    assert guarded(job("binding.fill(64)"), status=0) == verdict


def test_the_verdict_is_not_green_if_the_program_has_failed():
    verdict = guarded(job("binding.fill(64); exit(3)"), status=3)
    assert verdict.startswith("cublas-safe: failed: the program's status is 3; no findings; ")


@pytest.mark.parametrize(
    "call",
    [
        "binding.fill(65)",
        "import threading; threading.Thread(None, binding.fill, 't', [65]).start()",
    ],
)
def test_the_traceback_of_a_refusal_follows_the_finding_and_does_not_repeat_it(call):
    output = guarded(job(call))
    assert "CheckError: [out-of-bounds] cudaMemset: devPtr needs 65 bytes" in output
    assert output.count("hint: ") == 1
    assert output.index("hint: ") < output.index("Traceback")


def test_an_error_that_the_program_prints_is_whole():
    output = guarded(job("try: binding.fill(65)\nexcept Exception as error: exit(str(error))"))
    assert output.count("called from fill() in libfill.so, at fill.c:5") == 2


def test_two_lines_of_one_function_are_two_causes():
    output = guarded(job("binding.lib.fill_twice(ctypes.c_size_t(65))"))
    assert re.findall(r"\(devPtr\) at (\S+),", output) == ["fill.c:9", "fill.c:10"]
    assert "failed: 2 errors;" in output


@pytest.mark.parametrize(
    "flags",
    ["-g -O2", "-gdwarf-4 -O2", "-g1", "-g -gz", "-g -O2 -ffunction-sections", "-g -O2 -flto"],
)
def test_the_line_is_found_however_the_library_was_built(flags):
    build(*flags.split())
    assert places(job(CALL)) == [("fill.c:5", "binding.py:7")]


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
def test_so_is_that_of_a_call_which_the_compiler_made_a_jump(version):
    build(version, "-O2")
    assert places(job("binding.lib.fill_last(ctypes.c_size_t(65))")) == [("fill.c:15", "job.py:2")]


def test_of_two_jumps_neither_is_blamed():
    build("-g", "-O2")
    assert places(job("binding.lib.fill_or_free(ctypes.c_size_t(65))")) == [(None, "job.py:2")]


def test_with_no_line_tables_the_function_is_the_cause():
    build()
    output = guarded(job(CALL * 2))
    assert "  called from fill() in libfill.so, from binding.py:7\n      7 | return" in output
    assert "(devPtr) from fill() in libfill.so, from binding.py:7\n    seen 2 times" in output


def test_a_library_that_was_rebuilt_after_loading_gives_no_line_rather_than_a_wrong_one():
    os.rename("libfill.so", "old.so")
    write("fill.c", "\n" * 3 + "/**/\n\n\n" + FILL)
    build("-g")
    os.rename("libfill.so", "new.so")
    os.rename("old.so", "libfill.so")
    assert places(job(f"import os; os.rename('new.so', 'libfill.so')\n{CALL}"))[0][0] is None


def test_the_line_is_found_after_a_change_of_folder():
    assert places(job(f"import os; os.chdir('/')\n{CALL}")) == [("fill.c:5", "binding.py:7")]


def test_damaged_line_tables_cost_only_the_line():
    from elftools.elf.elffile import ELFFile

    with open("libfill.so", "r+b") as file:
        section = ELFFile(file).get_section_by_name(".debug_line")
        file.seek(section["sh_offset"])
        file.write(b"\xfe" * section["sh_size"])
    assert places(job(CALL)) == [(None, "binding.py:7")]


def test_a_source_that_has_gone_is_still_named():
    os.remove("fill.c")
    assert "in libfill.so, at fill.c:5\n  called from binding.py:7\n" in guarded(job(CALL))


@pytest.mark.parametrize("encode", [str.encode, lambda x: b"\xef\xbb\xbf" + x.encode()])
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_sources_as_people_save_them_give_the_same_finding(end, encode):
    for name, text in (("fill.c", FILL), ("binding.py", BINDING)):
        Path(name).write_bytes(encode(text.replace("\n", end)))
    build("-g")
    assert guarded(job(CALL)).startswith(FINDING)


@pytest.mark.parametrize("folder", ["deep", "env/site-packages/deep"])
def test_the_users_line_is_shown_beneath_forty_layers_of_a_binding(folder):
    write(f"{folder}/__init__.py", "from .layer39 import fill")
    write(f"{folder}/layer0.py", BINDING)
    for n in range(1, 40):
        write(
            f"{folder}/layer{n}.py", f"from . import layer{n - 1} as x\nfill = lambda n: x.fill(n)"
        )
    script = "import sys; sys.path.append('env/site-packages'); import deep\ndeep.fill(65)"
    assert "from job.py:2\n      2 | deep.fill(65)\n" in guarded(write("job.py", script))


def test_an_installed_bindings_own_line_is_the_cause():
    write(
        "env/site-packages/direct.py",
        """
        from ctypes import *
        runtime, block = CDLL("libcudart.so"), c_void_p()
        runtime.cudaMalloc(byref(block), c_size_t(64))
        def clear(): return runtime.cudaMemset(block, 0, c_size_t(65))
        """,
    )
    start = "import sys; sys.path.append('env/site-packages'); import direct\n"
    output = guarded(job(start + CALL.replace("binding.fill(65)", "direct.clear()") * 2))
    assert "(devPtr) at env/site-packages/direct.py:4, from job.py:3\n    seen 2 times" in output
    assert output.count("hint: ") == 1


def on_a_terminal(**variables):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "cublas_safe", "run", job(CALL)]
    subprocess.run(command, stderr=theirs, env={**os.environ, "TERM": "xterm", **variables})
    output = os.read(ours, 1 << 16).decode()
    os.close(ours), os.close(theirs)
    return output


def test_a_terminal_gets_colour():
    assert "\x1b[1;31merror:\x1b[0m \x1b[1m[out-of-bounds]" in on_a_terminal()


@pytest.mark.parametrize(
    "variables", [{"NO_COLOR": "1"}, {"TERM": "dumb"}, {"NO_COLOR": "1", "FORCE_COLOR": "1"}]
)
def test_unless_it_is_asked_not_to(variables):
    output = on_a_terminal(**variables)
    assert "error: [out-of-bounds]" in output and "\x1b" not in output


def test_colour_can_be_forced_and_changes_no_word_and_no_file():
    output = guarded("--json", "report.json", job(CALL), FORCE_COLOR="1")
    assert "\x1b[1;31m^^^^" in output
    assert re.sub(r"\x1b\[[\d;]+m", "", output) == guarded("job.py")
    assert "u001b" not in Path("report.json").read_text()


def test_a_message_spells_a_setting_as_a_flag():
    script = job(
        "import numpy as np\n"
        "block, runtime = ctypes.c_void_p(), ctypes.CDLL('libcudart.so')\n"
        "runtime.cudaMalloc(ctypes.byref(block), ctypes.c_size_t(64))\n"
        "gone = ctypes.c_void_p(np.ones(16, 'f4').ctypes.data)\n"
        "runtime.cudaMemcpy(block, gone, ctypes.c_size_t(64), 1)\n"
    )
    output = guarded("--require-calls-from", "libfill", script)
    assert "\n  --deep shows where it was allocated and freed\n" in output
    assert "no call from libfill was checked, despite --require-calls-from" in output


def test_what_was_not_checked_is_listed_with_what_to_do():
    script = job(
        "blas, handle = ctypes.CDLL('libcublas.so'), ctypes.c_void_p()\n"
        "blas.cublasCreate_v2(ctypes.byref(handle))\n"
        "import cublas_safe as cs, numpy as np\n"
        "a, c = (cs.to_device(np.ones(4, 'f4')) for _ in 'ac')\n"
        "tables = [cs.to_device(np.array([x.ptr], 'u8')) for x in (a, c)]\n"
        "one, A, C = ctypes.byref(ctypes.c_float(1)), *(ctypes.c_void_p(x.ptr) for x in tables)\n"
        "assert not blas.cublasSgemmBatched(handle, 0, 0, 2, 2, 2, one, A, 2, A, 2, one, C, 2, 1)\n"
    )
    assert guarded(script, status=0).splitlines()[:-1] == [
        "cublas-safe: not checked:",
        "  parts of your calls of cublasSgemmBatched (1); --deep also reads their pointer tables",
    ]
    assert len(guarded("--deep", script, status=0).splitlines()) == 1


def test_with_no_gpu_a_failed_run_names_the_simulator():
    variables = {"CUBLAS_SAFE_SIMULATE": "0", "CUDA_VISIBLE_DEVICES": ""}
    advice = "cublas-safe: no GPU was found; --simulate runs the same code on a simulator\n"
    assert advice in guarded(job("exit(binding.fill(64) and 1)"), **variables)
    assert advice not in guarded("-c", "pass", status=0, **variables)
    assert advice not in guarded("-c", "exit(1)")


def test_a_traceback_waits_for_the_supervisor_only_if_there_is_a_new_finding():
    script = job(
        f"{CALL}import cublas_safe._tools.run.process as process\n"
        "sleeps, sleep = [], process.sleep\n"
        "process.sleep = lambda seconds: sleeps.append(sleep(seconds))\n"
        "class Broken: __del__ = lambda self: 1 / 0\n"
        "Broken(); first = len(sleeps)\n"
        "for _ in range(5): Broken()\n"
        "exit(f'waited {first > 0}, then {len(sleeps) - first}')"
    )
    assert "\nwaited True, then 0\n" in guarded(script)


@pytest.mark.parametrize(("name", "is_listed"), [("libmine.so", True), ("libtorch_mine.so", False)])
def test_only_the_users_own_calls_are_listed_as_not_checked(name, is_listed):
    source = """
        #include <stddef.h>
        int cudaMemset(void *, int, size_t), cudaMalloc(void **, size_t), cublasCreate_v2(void **);
        int cublasSgemmBatched(void *, int, int, int, int, int, float *, void *, int, void *, int,
                               float *, void *, int, int), cudaMemcpy(void *, void *, size_t, int);
        void *slab(void) { void *made; cudaMalloc(&made, 4096); return made; }
        int work(char *slab) {
            void *handle, *entries[] = {slab + 256, slab + 512};
            float one = 1;
            return cublasCreate_v2(&handle) || cudaMemcpy(slab, entries, sizeof entries, 1) ||
                   cublasSgemmBatched(handle, 0, 0, 2, 2, 2, &one, slab, 2, slab, 2, &one,
                                      slab + 8, 2, 1);
        }
        """
    build(source=write("work.c", source))
    for copy in (name, "libtorch_pool.so"):
        shutil.copy("libfill.so", copy)
    script = job(
        "import sys; sys.modules['jax'] = type(sys)('jax')\n"
        "slab = ctypes.CDLL('./libtorch_pool.so').slab; slab.restype = ctypes.c_void_p\n"
        f"assert not ctypes.CDLL('./{name}').work(ctypes.c_void_p(slab()))"
    )
    output = guarded(script, status=0)
    listed = [x in output for x in ("your calls of cublasSgemmBatched", "gap: JAX may keep")]
    assert listed == [is_listed] * 2, output
