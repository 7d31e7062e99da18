"""Python processes below the program are guarded, or are a coverage gap."""

import os
import subprocess
import sys

import pytest
from run_support import REFUSAL, guarded, report, write
from support import run, totals

from cublas_safe._tools.run import descendants, memory
from cublas_safe._tools.run.environment import guarding_environment


@pytest.mark.parametrize("method", ["spawn", "fork", "forkserver"])
def test_multiprocessing_children_count_and_have_their_own_reports(method):
    code = f"""
        import multiprocessing
        def work(name): getattr(lib, name)()
        if __name__ == "__main__":
            for name in ("good", "bad"):
                child = multiprocessing.get_context({method!r}).Process(target=work, args=[name])
                child.start(), child.join(), print(child.pid)
            lib.good()
    """
    done = guarded(code, "--json", "report.json", status=1)
    good, bad = done.stdout.split()
    assert f"process {bad}: {REFUSAL}" in done.stderr
    assert (report()["errors"], report()["checked"]) == (1, {"cublasSgemm_v2": 3})
    assert set(report()["children"]) == {f"report.{good}.json", f"report.{bad}.json"}
    for pid, errors in ((good, 0), (bad, 1)):
        child = report(f"report.{pid}.json")
        assert (child["pid"], child["errors"]) == (int(pid), errors)
        assert child["checked"] == {"cublasSgemm_v2": 1}


def test_a_forked_child_does_not_repeat_its_parents_findings():
    errors = guarded("lib.bad()\nif os.fork(): os.wait()", status=1).stderr
    assert errors.count(REFUSAL) == 1
    assert totals(errors) == (1, 0, 1) and "seen 2" not in errors


def test_ranks_of_a_launcher_are_named():
    write("lib.bad() if os.environ['RANK'] == '1' else lib.good()", "rank.py")
    launcher = """
        import subprocess
        command = [sys.executable, "-u", "rank.py"]
        ranks = [
            subprocess.Popen(command, env={**os.environ, "RANK": rank}, start_new_session=True)
            for rank in "01"
        ]
        sys.exit(sum(rank.wait() for rank in ranks))
    """
    assert f"(rank 1): {REFUSAL}" in guarded(launcher, "--json", "report.json", status=1).stderr
    ranks = {child["rank"]: child["errors"] for child in map(report, report()["children"])}
    assert ranks == {"0": 0, "1": 1}


def test_a_program_that_replaces_itself_stays_guarded():
    write("lib.short_lda()", "next.py")
    code = "with caught: lib.bad()\nos.execv(sys.executable, [sys.executable, 'next.py'])"
    assert totals(guarded(code, status=1).stderr) == (2, 0, 2)


def test_a_child_that_outlives_the_run_is_a_gap_and_shows_its_own_findings():
    code = """
        import time
        reading, writing = os.pipe()
        if os.fork():
            os.read(reading, 1)
        else:
            lib.good(), os.write(writing, b".")
            while os.path.exists(os.environ["CUBLAS_SAFE_RUN"]): time.sleep(0.01)
            lib.bad()
    """
    errors = guarded(code).stderr
    assert "outlived the program" in errors
    assert REFUSAL in errors


def test_a_python_without_the_package_is_a_gap(tmp_path):
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken" / "cublas_safe.py").write_text("raise ImportError('not installed')")
    code = """
        import subprocess
        os.environ["PYTHONPATH"] = "broken:" + os.environ["PYTHONPATH"]
        subprocess.run([sys.executable, "-c", "print('ran')"])
    """
    done = guarded(code)
    assert done.stdout == "ran\n"
    assert f"gap: {sys.executable} ran unguarded: ImportError('not installed')" in done.stderr


def unguarded():
    return [gap for gap in report()["gaps"] if "unguarded" in gap]


def starting(statement):
    write("lib.good()", "child.py")
    return f"""
        import multiprocessing, subprocess
        python, own = sys.executable, {{**os.environ, "PYTHONPATH": "src"}}
        if __name__ == "__main__": {statement}
    """


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("subprocess.run([python, 'child.py'], env=own)", "PYTHONPATH was replaced"),
        ("subprocess.run([python, '-I', 'child.py'], close_fds=False)", "started with -I"),
        ("subprocess.run([python, '-c', ''], env={})", "lacks CUBLAS_SAFE_RUN"),
        ("subprocess.run(f'{python} -S child.py', shell=True)", "started with -S"),
        ("os.system(f'PYTHONPATH=src {python} child.py')", "PYTHONPATH was replaced"),
        ("os.execv(python, [python, '-E', 'child.py'])", "started with -E"),
        ("os.execvpe(python, [python, 'child.py'], own)", "PYTHONPATH was replaced"),
        ("os.waitpid(os.posix_spawnp(python, [python, 'child.py'], own), 0)", "was replaced"),
        (
            "os.environ.update(own); multiprocessing.get_context('spawn').Process().start()",
            "PYTHONPATH was replaced",
        ),
    ],
)
def test_a_python_child_that_the_guard_does_not_reach_is_a_gap(statement, reason):
    guarded(starting(statement), "--json", "report.json")
    [gap] = unguarded()
    assert reason in gap
    assert report()["checked"] == {}


@pytest.mark.parametrize(
    "statement",
    [
        "subprocess.run([python, '-u', 'child.py', '-I'], env=dict(os.environ, A='1'))",
        "os.system(f'PYTHONPATH=src:$PYTHONPATH {python} child.py')",
        "subprocess.run(['echo', python, '-I'], env={}); os.execv(python, [python, 'child.py'])",
    ],
)
def test_one_that_it_reaches_is_none_and_neither_is_another_program(statement):
    guarded(starting(statement), "--json", "report.json")
    assert (report()["gaps"], report()["checked"]) == ([], {"cublasSgemm_v2": 1})


def test_an_unguarded_child_gets_the_arguments_and_environment_that_it_was_given():
    show = "import os, sys; print(sys.orig_argv[1:3], dict(os.environ))"
    code = f"import subprocess; subprocess.run([sys.executable, '-I', '-c', {show!r}], env={{}})"
    assert guarded(code).stdout == run("script.py").stdout != ""


@pytest.mark.parametrize(("path", "gaps"), [("src", 1), ("src:$PYTHONPATH", 0)])
def test_a_python_behind_a_shell_script_is_found_while_it_runs(tmp_path, monkeypatch, path, gaps):
    monkeypatch.setattr(descendants, "_INTERVAL_SECONDS", 0)
    (tmp_path / "train.sh").write_text(f"export PYTHONPATH={path}\n{sys.executable} child.py\n:")
    write("print(flush=True); input()", "child.py")
    found, pipes = descendants.Descendants(), dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen(["sh", "train.sh"], env=guarding_environment("none"), **pipes) as shell:
        shell.stdout.readline()
        found.poll([]), found.poll([])
        shell.communicate(b"\n")
    assert [gap.partition(":")[0] for gap in found.gaps] == [
        "a Python child (child.py) ran unguarded"
    ] * gaps


def test_a_process_starts_clean_in_the_memory_that_an_earlier_one_had():
    code = """
        import time
        from cublas_safe._tools.run import process
        for name in ("bad", "good"):
            if not os.fork(): getattr(lib, name)(), os._exit(0)
            os.wait()
            while process._scope._table.pids[1]: time.sleep(0.01)
        print(process._scope._table.used)
    """
    done = guarded(code, status=1)
    assert done.stdout == "2\n"
    assert totals(done.stderr) == (1, 0, 2) and "seen 2" not in done.stderr


def test_a_python_that_starts_after_the_run_leaves_other_files_alone(tmp_path):
    (tmp_path / "data").write_text("mine")
    with open("data") as file:
        stale = guarding_environment(f"/proc/{os.getpid()}/fd/{file.fileno()}")
        assert run("-c", "pass", **stale).stderr == ""
    assert (tmp_path / "data").read_text() == "mine"


def test_a_python_that_may_not_open_the_runs_memory_says_so_and_runs():
    if subprocess.run("unshare -r true", shell=True, capture_output=True).returncode:
        pytest.skip("needs a user namespace")
    done = guarded("""os.system(f'unshare -r {sys.executable} -c "print(5)"')""")
    assert done.stdout == "5\n"
    assert "runs unguarded: [Errno 13] Permission denied" in done.stderr


def test_a_resource_tracker_that_starts_as_the_run_ends_is_silent():
    code = """
        from multiprocessing.shared_memory import SharedMemory
        SharedMemory(create=True, size=4096).unlink()
    """
    assert "unguarded" not in guarded(code).stderr


@pytest.mark.parametrize(
    ("command", "told"),
    [
        ("from multiprocessing.resource_tracker import main;pass", False),
        ("from multiprocessing.forkserver import main;pass", True),
        ("import multiprocessing.resource_tracker", True),
    ],
)
def test_a_users_child_that_is_starting_as_the_run_ends_says_so(tmp_path, command, told):
    # In place of the package, this ends the run at the moment when the child imports the guard.
    (tmp_path / "cublas_safe.py").write_text("import os; os.close(int(os.environ['RUN_FILE']))")
    with memory.new_file(memory.FILE_NAME) as file:
        number = file.fileno()
        environment = guarding_environment(f"/proc/self/fd/{number}") | {"RUN_FILE": str(number)}
        environment["PYTHONPATH"] = os.pathsep.join([str(tmp_path), environment["PYTHONPATH"]])
        done = subprocess.run(
            [sys.executable, "-c", command], env=environment, pass_fds=[number], capture_output=True
        )
    said = done.stderr.decode().partition(" runs ")[2]
    assert (done.returncode, said) == (0, "unguarded: the run ended while it was starting\n" * told)
