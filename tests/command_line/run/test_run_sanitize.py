"""`run --sanitize`, with a stand-in for compute-sanitizer that replays recorded logs."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import natives
import pytest
from run_support import RUN, report
from support import TESTS, run, totals

import cublas_safe as cs

SANITIZE = ("--sanitize", "--json", "report.json")
BANNER = "========= COMPUTE-SANITIZER\n"
NOT_ATTACHED = f"""{BANNER}\
========= Error: Target application terminated before first instrumented API call
"""
CHECKED = ", under compute-sanitizer"
# The flag refuses the simulator, so a program that needs it loads it by itself.
SIMULATOR = "from cublas_safe._native import simulator; simulator.load(); import launch_support\n"
FAULT = SIMULATOR + "launch_support.launch(launch_support.kernel(fault={})); "
FAULT += "launch_support.synchronize()"


def recorded(name):
    return (TESTS / "explain" / "logs" / f"{name}.log").read_text()


def log_of(*lines, errors=0):
    lines = (*lines, "", f"ERROR SUMMARY: {errors} errors")
    return BANNER + "".join(f"========= {line}\n" for line in lines)


@pytest.fixture(autouse=True)
def stand_in(project, tmp_path, monkeypatch):
    (tool := tmp_path / "toolkit" / "bin" / "compute-sanitizer").parent.mkdir(parents=True)
    code = Path(__file__).with_name("sanitizer_stand_in.py").read_text()
    tool.write_text(f"#!{sys.executable} -IS\n{code}")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tool.parent), prepend=os.pathsep)
    monkeypatch.setenv("CUBLAS_SAFE_SIMULATE", "0")
    monkeypatch.setenv("LOG", recorded("cpp-clean"))


def sanitized(code, *options, **more):
    with open("script.py", "w") as file:
        file.write(code)
    return run(*RUN, *SANITIZE, *options, "script.py", **more)


def started(code, **more):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, *RUN, *SANITIZE, "-c", f"import os, signal, sys, time\n{code}"]
    return subprocess.Popen(command, text=True, **pipes, **more)


def rules():
    return [(finding["rule"], finding["severity"]) for finding in report()["findings"]]


@pytest.mark.parametrize(
    ("log", "rule", "routine", "detail"),
    [
        ("cpp-overrun", "out-of-bounds", "demo::fill", "faults.cu:8"),
        ("cpp-shared", "out-of-bounds", "overrun_shared", "faults.cu:23"),
        ("cpp-misaligned", "misaligned", "misaligned", "faults.cu:11"),
        ("cpp-null", "invalid-pointer", "total", "faults.cu:10"),
        ("cpp-cublas", "host-pointer", "cublasSgemm_v2", "in kernel gemmSN_NN_kernel"),
    ],
)
def test_a_cause_in_the_log_is_one_finding(log, rule, routine, detail):
    done = sanitized("", status=1, LOG=recorded(log))
    (finding,) = report()["findings"]
    where = (finding["lines"] or finding["details"])[0]
    assert (finding["rule"], finding["routine"], where) == (rule, routine, detail)
    assert finding["caller"] == "main() in faults"
    assert not re.search("-lineinfo|rerun", finding["hint"])
    assert done.stderr.count(f"error: [{rule}] {routine}: ") == 1
    assert totals(done.stderr)[:2] == (1, 0)


def test_the_python_line_is_the_users_own():
    frames = (
        "launch_it in /venv/site-packages/cublas_safe/_guard/wrap/function.py:9\n"
        f"=========         Host Frame: launch in {os.getcwd()}/kernels.py:29"
    )
    log = recorded("numba-overrun").replace("launch in kernels.py:29", frames)
    sanitized("", status=1, LOG=log)
    (finding,) = report()["findings"]
    assert (finding["routine"], finding["location"]) == ("shift", "kernels.py:29")


def test_without_a_line_the_hint_says_how_to_get_one():
    sanitized("", status=1, LOG=recorded("cpp-overrun").replace(" in faults.cu:8", ""))
    assert "compile with -lineinfo" in report()["findings"][0]["hint"]


@pytest.mark.parametrize(
    ("heading", "rule", "words"),
    [
        ("Use-after-free on allocation of size 64 bytes at 0x7f00", "use-after-free", "freed"),
        ("Illegal instruction", "kernel-fault", "Illegal instruction"),
    ],
)
def test_other_reports_about_a_kernel(heading, rule, words):
    sanitized("", status=1, LOG=log_of(heading, "    at add(int *)+0x70 in add.cu:3", errors=1))
    (finding,) = report()["findings"]
    assert (finding["rule"], finding["routine"]) == (rule, "add")
    assert finding["lines"] == ["add.cu:3"]
    assert words in finding["message"]


@pytest.mark.parametrize("log", ["cpp-clean", "numba-clean", "cpp-api"])
def test_a_log_with_no_fault_in_a_kernel_is_clean(log):
    done = sanitized("import time; time.sleep(0.8)", LOG=recorded(log))
    assert CHECKED in done.stderr
    assert (rules(), report()["sanitized"], report()["children"]) == ([], True, [])
    assert report()["gaps"] == ["no cuBLAS call with a data pointer was seen"]


@pytest.mark.parametrize(
    "notice",
    [
        "Warning: CUDA Dynamic Parallelism is not supported by the selected tool",
        "CUDA_COREDUMP_PIPE is not supported by compute-sanitizer, clearing it before launch.",
    ],
)
def test_a_notice_of_the_sanitizers_fails_nothing(notice):
    assert CHECKED in sanitized("", LOG=log_of(notice)).stderr
    assert any(notice in gap for gap in report()["gaps"]) == notice.startswith("Warning")


def test_a_line_that_is_not_understood_fails_the_run_if_the_sanitizer_counts_an_error():
    said = "compute-sanitizer says: Something new"
    assert f"gap: {said}" in sanitized("", LOG=log_of("Something new")).stderr
    assert f"error: {said}" in sanitized("", status=1, LOG=log_of("Something new", errors=1)).stderr


@pytest.mark.parametrize(
    ("options", "found"),
    [
        (["--warn-only"], ["warning"]),
        (["--ignore", "out-of-bounds"], []),
        (["--ignore", "out-of-bounds:demo::fill"], []),
        (["--ignore", "out-of-bounds:faults"], []),
        (["--ignore", "out-of-bounds:cublasSgemm", "--ignore", "misaligned"], ["error"]),
    ],
)
def test_ignore_and_warn_only_apply(options, found):
    done = sanitized("", *options, status=int("error" in found), LOG=recorded("cpp-overrun"))
    assert rules() == [("out-of-bounds", severity) for severity in found]
    assert "matches no routine" not in done.stderr


@pytest.mark.parametrize(
    ("log", "error", "wanted"),
    [
        ("cpp-overrun", 700, ["out-of-bounds"]),
        ("cpp-clean", 700, ["kernel-fault"]),
        ("cpp-overrun", 710, ["kernel-fault", "out-of-bounds"]),
    ],
)
def test_the_guards_finding_of_a_fault_gives_way_to_its_cause(log, error, wanted):
    done = sanitized(FAULT.format(error), status=1, LOG=recorded(log))
    assert [rule for rule, _ in rules()] == wanted
    assert sorted(re.findall(r"error: \[(.*?)\]", done.stderr)) == wanted


def test_a_childs_fault_is_not_doubled_in_its_own_report():
    code = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {FAULT.format(700)!r}])"
    sanitized(code, status=1, LOG=recorded("cpp-overrun"))
    assert rules() == [("out-of-bounds", "error")]
    assert [report(name)["findings"] for name in report()["children"]] == [[]]


def test_a_call_that_the_guard_warned_of_is_not_reported_again():
    code = SIMULATOR + "import ctypes, os; ctypes.CDLL(os.environ['LIBRARY']).bad()"
    sanitized(code, "--warn-only", LOG=recorded("cpp-cublas"))
    (finding,) = report()["findings"]
    assert (finding["rule"], finding["argument"]) == ("host-pointer", "A")


@pytest.mark.parametrize(
    ("variables", "complaint"),
    [
        ({"LOG": ""}, "wrote no report"),
        ({"LOG": BANNER}, "did not finish"),
        ({"LOG": log_of(errors=3)}, "does not describe"),
        ({"LOG": log_of("Error: Device not supported.")}, "could not check the program"),
        ({"LOG": NOT_ATTACHED}, "could not check the program"),
        ({"STAND_IN": "does not start"}, "without starting the program, with status 255"),
    ],
)
def test_a_sanitizer_that_did_not_check_fails_the_run(variables, complaint):
    done = sanitized("", "--warn-only", status=1, **variables)
    assert re.search(f"error: compute-sanitizer .*{complaint}", done.stderr)
    assert CHECKED not in done.stderr
    assert "guard did not start" not in done.stderr
    assert not report()["sanitized"]
    assert any(complaint in gap for gap in report()["gaps"])


def test_ignored_errors_that_use_up_the_limit_fail_the_run():
    log = recorded("cpp-overrun").replace("SUMMARY: 5 errors", "SUMMARY: 905 errors")
    gap = "compute-sanitizer did not describe 900 errors"
    assert f"gap: {gap}" in sanitized("", "--warn-only", LOG=log).stderr
    assert f"error: {gap}" in sanitized("", "--ignore=out-of-bounds", status=1, LOG=log).stderr


def test_a_sanitizer_that_dies_fails_the_run_and_leaves_no_program_behind(monkeypatch):
    monkeypatch.setenv("STAND_IN", "dies")
    with started("print(flush=True); time.sleep(600)") as process:
        process.stdout.readline()
        assert "ended before the program did" in process.communicate("", timeout=120)[1]
    assert process.returncode == 1


@pytest.mark.parametrize(
    ("ending", "status"), [("sys.exit(7)", 7), ("os.kill(os.getpid(), 9)", -signal.SIGKILL)]
)
def test_input_arguments_and_status_pass_through(ending, status):
    code = f"import os, sys; print(input(), sys.argv[1:], flush=True); {ending}"
    done = run(*RUN, *SANITIZE, "-c", code, "", "--tool", "%p", input="hello\n", status=status)
    assert done.stdout == "hello ['', '--tool', '%p']\n"
    assert CHECKED in done.stderr


def test_the_program_blocks_no_signal():
    code = "import signal; print(signal.pthread_sigmask(signal.SIG_BLOCK, ()))"
    assert sanitized(code).stdout == "set()\n"


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_program_and_the_log_is_still_read(send, number, monkeypatch):
    monkeypatch.setenv("LOG", recorded("cpp-overrun"))
    code = "signal.signal(2, signal.SIG_DFL); print(flush=True); time.sleep(600)"
    with started(code, start_new_session=True) as process:
        process.stdout.readline()
        send(process.pid, number)
        process.communicate(timeout=120)
    assert (process.returncode, rules()) == (-number, [("out-of-bounds", "error")])


def test_killing_the_supervisor_ends_the_program():
    with started("print('up', flush=True); time.sleep(600)") as process:
        process.stdout.readline()
        process.kill()
        assert process.communicate(timeout=120)[0] == ""  # nobody holds the pipe any more


def test_a_signal_ends_the_wait_for_a_process_that_was_left_behind():
    with started("if not os.fork(): sys.stdin.read()") as process:
        assert "waiting for compute-sanitizer" in process.stderr.readline()
        process.terminate()
        assert process.wait(120) == 1
        assert "wrote no report" in process.communicate("")[1]


@pytest.mark.parametrize(
    ("options", "wanted"),
    [([], "1 platform None"), (["--exact"], "None platform stream-ordered")],
)
def test_the_pools_are_switched_off_in_children_too(options, wanted):
    Path("cupy.py").write_text(
        "class cuda:\n"
        "    allocator, malloc_async = 'pool', 'stream-ordered'\n"
        "    def set_allocator(allocator): cuda.allocator = allocator\n"
    )
    names = ("PYTORCH_NO_CUDA_MEMORY_CACHING", "XLA_PYTHON_CLIENT_ALLOCATOR")
    child = f"import cupy, os; print(*map(os.getenv, {names}), cupy.cuda.allocator)"
    code = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    assert sanitized(code, *options).stdout == wanted + "\n"


@pytest.mark.parametrize(("name", "kept"), [("libc10_cuda.so", True), ("libmine.so", False)])
def test_a_frameworks_allocation_inside_a_capture_works_and_outlives_its_array(name, kept):
    Path("pool.c").write_text("""
        int cudaMalloc(void *, long), cudaFree(void *);
        void *take(void) { void *block = 0; cudaMalloc(&block, 64); return block; }
        int give(void *block) { volatile int status = cudaFree(block); return status; }
    """)
    code = f"""{SIMULATOR}
import ctypes, stream_support as s, cublas_safe as cs
pool = ctypes.CDLL({natives.build(Path("pool.c"), name=name)!r})
pool.take.restype, pool.give.argtypes, on = ctypes.c_void_p, [ctypes.c_void_p], s.stream()
pool.give(plain := pool.take())
assert cs.classify(plain).kind != "device"
with s.capture(on) as graph:
    if block := pool.take():
        s.write(block, on, 64)
print(bool(graph) and pool.give(block) == s.call("cuGraphLaunch", graph, on) == 0)
"""
    assert sanitized(code, status=None).stdout == f"{kept}\n"


def test_the_tool_is_looked_for_in_the_toolkit_and_missed_before_anything_runs(tmp_path):
    assert CHECKED in sanitized("", PATH="", CUDA_HOME=str(tmp_path / "toolkit")).stderr
    done = sanitized("print('ran')", status=2, PATH="", CUDA_HOME=str(tmp_path))
    assert "conda install -c conda-forge cuda-sanitizer-api" in done.stderr
    assert not done.stdout


@pytest.mark.parametrize(("options", "variable"), [(["--simulate"], "0"), ([], "1")])
def test_the_simulator_is_refused(options, variable):
    done = sanitized("print('ran')", *options, status=2, CUBLAS_SAFE_SIMULATE=variable)
    assert "sanitize needs a GPU" in done.stderr
    assert not done.stdout


def test_the_settings_table_turns_it_on_for_run_alone():
    Path("pyproject.toml").write_text("[tool.cublas-safe]\nsanitize = true\n")
    assert CHECKED in run(*RUN, "-c", "").stderr
    assert CHECKED not in run(*RUN, "--no-sanitize", "-c", "").stderr
    Path("test_it.py").write_text("def test_it(): pass")
    plugin = ("-p", "cublas_safe._pytest.plugin", "--cublas-safe-simulate")
    assert "1 passed" in run("-m", "pytest", *plugin, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1").stdout


def test_guard_and_wrap_name_the_command_that_takes_it():
    for take in (cs.guard, lambda **settings: cs.wrap("libc.so.6", **settings)):
        with pytest.raises(ValueError, match="use `cublas-safe run --sanitize`, with a script"):
            take(sanitize=True)
