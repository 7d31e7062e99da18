"""Starts scripts under `cublas-safe run`."""

import json
import subprocess
import sys
import textwrap

from support import run

RUN = ("-m", "cublas_safe", "run")


REFUSAL = "error: [host-pointer] cublasSgemm_v2: A is host memory"


LOAD = (
    "import contextlib, ctypes, os, sys, cublas_safe; lib = ctypes.CDLL(os.environ['LIBRARY']); "
    "caught = contextlib.suppress(cublas_safe.CheckError)\n"
)


def write(code, name="script.py"):
    """The code begins on line 2, with `lib` loaded. It can go on from a refusal `with caught`."""
    with open(name, "w") as file:
        file.write(LOAD + textwrap.dedent(code).lstrip("\n"))
    return name


def guarded(code, *options, **more):
    return run(*RUN, *options, write(code), **more)


def start(code, *options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, *RUN, *options, write(code)], text=True, **pipes)


def report(name="report.json"):
    with open(name) as file:
        return json.load(file)
