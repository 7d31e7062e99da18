"""A small project with mistakes, which each front end checks from outside, on the simulator."""

import json

import pytest
from support import run

HEAD = """import ctypes as C
P, I = C.c_void_p, C.c_int
lib, handle, HOST = C.CDLL("libcublas.so.13"), P(), C.create_string_buffer(128)
lib.cublasCreate_v2.argtypes = [P]
lib.cublasSscal_v2.argtypes = lib.cublasDscal_v2.argtypes = [P, I, P, P, I]
lib.cublasCreate_v2(C.byref(handle))
def work():
"""
WRITE, USE = "--write-baseline=known.json", "--baseline=known.json"
SSCAL, DSCAL = "cublasSscal_v2", "cublasDscal_v2"
PYTEST = ("-m", "pytest", "-p", "cublas_safe._pytest.plugin", "-p", "no:cacheprovider")
XDIST = (*PYTEST, "-p", "xdist.plugin", "--cublas-safe-simulate")
COMMANDS = {
    "run": ("-m", "cublas_safe", "run", "--simulate", ..., "main.py"),
    "audit": ("-m", "cublas_safe", "audit", "--simulate", ..., "mine"),
    "pytest": (*PYTEST, "--cublas-safe-simulate", ...),
    "xdist": (*XDIST, "-n2", ...),
    "isolate": (*XDIST, "--cublas-safe-isolate", ...),
    "run-pytest": ("-m", "cublas_safe", "run", "--simulate", ..., *PYTEST, "--cublas-safe"),
}


class Project:
    """The first line of `work` is line 8 of mine/blas.py."""

    def __init__(self, folder, front_end):
        self.folder, self.front_end = folder, front_end
        self.section = "audit" if front_end == "audit" else "runtime"
        self.rule = "wrong-prototype" if front_end == "audit" else "invalid-handle"
        self.write("pyproject.toml", "")
        self.write("mine/__init__.py", "")
        self.write("main.py", "from mine.blas import work\nwork()\n")
        tests = "def test_one(): work()\ntest_two = test_one\n"
        self.write("test_it.py", f"from mine.blas import work\n{tests}")

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def make_mistakes(self, precisions, above=""):
        """A line for each letter. It lacks an argument for audit, and else a handle, which does no
        harm when a baseline lets the call go ahead."""
        last = "" if self.front_end == "audit" else ", 1"
        lines = [f"    lib.cublas{x}scal_v2(None, 4, HOST, HOST{last})\n" for x in precisions]
        self.write("mine/blas.py", "".join([above, HEAD, *lines, "    pass\n"]))

    def check(self, *options, status, **variables):
        """Returns all that it printed. The options are spelt as for run."""
        command = COMMANDS[self.front_end]
        if command[1] == "pytest":
            options = [x.replace("--", "--cublas-safe-", 1) for x in options]
        at = command.index(...)
        done = run(
            *command[:at], *options, *command[at + 1 :], cwd=self.folder, status=status, **variables
        )
        assert "INTERNALERROR" not in done.stdout
        assert done.stderr.count("Traceback") == done.stderr.count("cublas_safe.CheckError: ")
        return done.stdout + done.stderr

    def read(self, name="known.json"):
        return json.loads((self.folder / name).read_text())

    def entries(self):
        return [(x["routine"], x["places"]) for x in self.read()[self.section]]


def through(*front_ends):
    return pytest.mark.parametrize("project", front_ends, indirect=True)


each_command = through("run", "audit", "pytest")
each_way = through(*COMMANDS)
