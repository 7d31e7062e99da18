"""Under a full disk or a tight limit, a run works or names the cause."""

import os
import subprocess
import sys

import pytest
from run_support import REFUSAL, RUN, guarded, write
from support import totals

from cublas_safe._native import lib
from cublas_safe._tools.run import memory


def limited(setup, code, *before):
    """Run the code under `cublas-safe run`, after a line of shell."""
    command = [*before, "sh", "-c", f'{setup} && exec "$@"', "sh", sys.executable, *RUN]
    return subprocess.run([*command, write(code)], capture_output=True, text=True, timeout=300)


def test_a_full_temporary_folder_changes_nothing():
    os.mkdir("tiny")
    mount, unshare = "mount -t tmpfs -o size=64k none tiny", ("unshare", "-rm")
    if subprocess.run(" ".join([*unshare, mount]), shell=True, capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    code = """
        import subprocess, threading, cublas_safe as cs
        try:
            with open("tiny/checkpoint", "wb", buffering=0) as file:
                while True: file.write(bytes(4096))
        except OSError: pass
        print(subprocess.run([sys.executable, "child.py"]).returncode)
        threading.Thread(target=cs.wrap(lib).short_lda).start()
    """
    write("with caught: lib.bad()", "child.py")
    done = limited(f'{mount} && export TMPDIR="$PWD/tiny"', code, *unshare)
    assert (done.returncode, done.stdout) == (1, "0\n")
    assert totals(done.stderr) == (2, 0, 2)


def test_there_may_be_more_processes_than_descriptors():
    code = """
        reading, writing = os.pipe()
        for _ in range(60):
            if not os.fork():
                os.close(writing), lib.good(), os.read(reading, 1), os._exit(0)
        os.close(writing)
        for _ in range(60): os.wait()
    """
    done = limited("ulimit -n 24", code)
    assert done.returncode == 0
    assert done.stderr.startswith("cublas-safe: no findings; checked 60 calls")


@pytest.mark.parametrize("limit", range(5, 10))
def test_too_few_descriptors_are_named(limit):
    done = limited(f"ulimit -n {limit}", "with caught: lib.bad()")
    assert done.returncode > 0
    assert REFUSAL in done.stderr or "Too many open files" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("blocks", [0, 1000])
def test_a_limit_on_file_size_that_is_too_low_is_named_before_the_program_starts(blocks):
    done = limited(f"ulimit -f {blocks}", "print('started')")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("cublas-safe: run failed: the limit on file size (ulimit -f) is")


ROOM_FOR_ONE = f"ulimit -f {(memory._TABLE_BYTES + memory._slot_bytes(lib.CS_USUAL_ROOM)) // 512}"


@pytest.mark.parametrize(("call", "status"), [("good", 0), ("bad", 1)])
def test_a_child_with_no_room_is_a_gap_and_its_errors_still_fail_the_run(call, status):
    done = limited(
        ROOM_FOR_ONE,
        f"if os.fork(): os.wait()\nelse:\n    with caught: lib.{call}()\n    os._exit(0)",
    )
    assert done.returncode == status
    assert "could not pass on its findings and counts: the limit on file size" in done.stderr
    assert (REFUSAL in done.stderr) == bool(status)


def test_a_program_that_has_used_up_its_own_limits_is_still_heard():
    code = """
        import resource, threading, cublas_safe as cs
        bad = cs.wrap(lib).bad
        try: bad()
        except cs.CheckError: pass
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        resource.setrlimit(resource.RLIMIT_NOFILE, (0, 0))
        threading.Thread(target=bad).start()
    """
    assert totals(guarded(code, status=1).stderr) == (1, 0, 2)


def test_an_error_that_finds_the_log_full_is_printed_and_fails_the_run():
    code = """
        import cublas_safe as cs
        from cublas_safe._tools.run.process import add_to_run
        add_to_run([cs.Finding("leak", "f", None, "x" * (4 << 20), severity="warning")])
        lib.bad()
    """
    errors = guarded(code, status=1).stderr
    assert "could not pass on its findings and counts: its log is full" in errors
    assert REFUSAL in errors
