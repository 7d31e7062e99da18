"""The program runs as it does under python."""

import os

import pytest
from run_support import REFUSAL, RUN, guarded, write
from support import run

INTROSPECT = """
import sys
main = sys.modules["__main__"]
print(sys.argv, sys.path, __name__, sorted(vars(main)), __spec__ and __spec__.name, sys.flags)
print("numpy" in sys.modules, repr(sys.stdin.read()))
"""


@pytest.mark.parametrize(
    "words",
    [
        ["folder/show.py", "--json", "-m", "x", "--", "-c", "--help", "", "--version"],
        ["--", "folder/show.py", "--", "-h"],
        ["--", "-dash.py", "--deep"],
        ["-m", "folder.show", "--deep", "-m", "--", "-c", "--", "x"],
        ["-mfolder.show", "--deep", "x"],
        ["-c", INTROSPECT, "--", "--ignore", "-m"],
        ["folder", "x"],
        ["-", "-x"],
    ],
    ids=lambda words: words[0],
)
def test_the_program_sees_what_it_sees_under_python(tmp_path, words):
    (tmp_path / "folder").mkdir()
    for name in ("folder/show.py", "folder/__main__.py", "-dash.py"):
        (tmp_path / name).write_text(INTROSPECT)
    assert run(*RUN, *words, input=INTROSPECT).stdout == run(*words, input=INTROSPECT).stdout


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("lib.good()", 0),
        ("sys.exit(7)", 7),
        ("lib.bad()", 1),
        ("with caught: lib.bad()\nsys.exit(7)", 7),
    ],
)
def test_the_programs_own_failure_comes_before_ours_in_the_exit_status(code, status):
    assert "checked" in guarded(code, status=status).stderr


def test_a_traceback_is_pythons_own():
    plain = run("-c", "1 / 0", status=1).stderr
    assert run(*RUN, "-c", "1 / 0", status=1).stderr.startswith(plain)


def test_an_existing_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('customised'); MARK = 5")
    code = "import sitecustomize; print(sitecustomize.MARK); lib.bad()"
    done = guarded(code, status=1, PYTHONPATH=f"{tmp_path}:{os.environ['PYTHONPATH']}")
    assert done.stdout == "customised\ncustomised\n5\n"  # once in the supervisor
    assert REFUSAL in done.stderr


def test_the_functions_that_the_guard_watches_behave_as_before():
    code = """
        import inspect, pickle, subprocess, traceback
        class Holder: system = os.system
        print(Holder().system("exit 3"), os.system(command="echo 'unclosed 2>/dev/null"))
        print(pickle.loads(pickle.dumps(os.system)) is os.system, os.execve in os.supports_fd)
        print(os.execv, os._exit.__name__, inspect.signature(os.system))
        for call in ("os.execv('/none', ['x'])", "os.system(5)", "subprocess.run(['a\\\\0'])"):
            try: eval(call)
            except Exception: print(traceback.format_exc())
    """
    done = guarded(code)
    assert done.stdout == run("script.py").stdout
    assert done.stdout.count("Traceback") == 3


@pytest.mark.parametrize("option", ["-I", "-E", "-S", "-Ic"])
def test_an_interpreter_option_is_refused_after_run(option):
    done = run(*RUN, option, write("print('started')"), status=2)
    assert option in done.stderr
    assert not done.stdout


@pytest.mark.parametrize("option", ["-I", "-E"])
def test_an_interpreter_option_before_run_leaves_the_program_guarded(option):
    assert REFUSAL in run(option, *RUN, write("lib.bad()"), status=1).stderr
