"""`%load_ext cublas_safe`, in a real Jupyter kernel and in IPython."""

import re
import sys

import pytest
from findings_support import steady, write
from support import SIMULATED, run

nbclient, nbformat = map(pytest.importorskip, ("nbclient", "nbformat"))
pytestmark = pytest.mark.no_sanitizer

CELLS = {
    "earlier": "def clear(n):\n    return runtime.cudaMemset(c_void_p(x.ptr), 0, c_size_t(n))",
    "load": "%load_ext cublas_safe",
    "set-up": (
        "import numpy as np, cublas_safe as cs\nfrom ctypes import *\n"
        "x = cs.to_device(np.ones(16, 'f4'))\n"
        + (
            ""
            if SIMULATED
            else "import cuda.pathfinder as p; p.load_nvidia_dynamic_lib('cudart')\n"
        )
        + "runtime = CDLL('libcudart.so.13')\n"
        "def upload(): runtime.cudaMemcpy(c_void_p(x.ptr), "
        "c_void_p(np.ones(16, 'f4').ctypes.data), c_size_t(64), 1)"
    ),
    "refused": "size = 65\nstatus = clear(size)\nprint('went on')",
    "mended": "print(clear(64), cs.to_host(x).any())\nx",
    "probable": "upload()\nprint('went on')",
    "effect": "upload()\nassert False, 'the effect'",
    "caught": "try: runtime.cudaMemset(c_void_p(x.ptr), 0, c_size_t(65))\nexcept: pass",
    "comment": "upload()  # cublas-safe: ignore[use-after-free]",
    "own call": "cs.sgemm(np.eye(2, dtype='f4'), np.eye(2, dtype='f4'))",
    "misuse": "cs.guard(depe=True)",
    "inner guard": "with cs.guard():\n    upload()\n    1 / 0",
    "warning": "with cs.guard(warn_only=True): upload()",
    "magic": "%time clear(65)",
    "await": "import asyncio\nawait asyncio.sleep(0)\nupload()",
    "captured": "%%capture\nupload()",
    "captured refusal": "%%capture\nclear(65)",
    "script": "open('bad.py', 'w').write('clear(65)')\n%run -i bad.py",
    "chained": "try: clear(65)\nexcept Exception as error: raise KeyError from error",
    "frozen": (
        "import dataclasses\n@dataclasses.dataclass(frozen=True)\n"
        "class Frozen(Exception): pass\nraise Frozen"
    ),
    "syntax": "def (",
    "unload": "%unload_ext cublas_safe",
    "unguarded": "upload()",
}


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    """For each cell, the status with which the kernel answered, and all that it showed."""
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS.values())))
    statuses, folder = [], tmp_path_factory.mktemp("notebook")
    client = nbclient.NotebookClient(notebook, allow_errors=True, timeout=120)
    client.on_cell_executed = lambda execute_reply, **_: statuses.append(
        execute_reply["content"]["status"]
    )
    client.km = client.create_kernel_manager()
    client.km.transport, client.km.ip = "ipc", str(folder / "socket")
    client.km.kernel_spec.argv[0] = sys.executable
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(folder))
        client.execute(cwd=str(folder), cleanup_kc=True)
    texts = (
        "\n".join(x.get("text") or "\n".join(x.get("traceback", ())) for x in cell.outputs)
        for cell in notebook.cells
    )
    plain = (steady(re.sub(r"\x1b\[[\d;]+m", "", text)) for text in texts)
    return dict(zip(CELLS, zip(statuses, plain, strict=True), strict=True))


def test_cells(cells):
    """As one test, so that no second xdist worker starts a kernel."""
    failed = {"refused", "probable", "effect", "caught", "own call", "misuse", "inner guard"}
    failed |= {
        "magic",
        "await",
        "captured",
        "captured refusal",
        "script",
        "chained",
        "frozen",
        "syntax",
    }
    assert {name for name, (status, _) in cells.items() if status != "ok"} == failed
    shown = {name: text for name, (_, text) in cells.items()}
    assert shown["load"] == f"cublas-safe: checking each cell{', on the simulator' * SIMULATED}\n"
    assert shown["refused"] == (
        "error: [out-of-bounds] cudaMemset: devPtr needs 65 bytes, but its allocation has only 64 "
        "bytes available from there\n"
        "  devPtr = 0x   device memory on GPU 0: x, cublas_safe float32 (16,)\n"
        "  with value=0, count=65\n"
        "  called from Cell In[1]:2\n"
        "      2 | return runtime.cudaMemset(c_void_p(x.ptr), 0, c_size_t(n))\n"
        "        |        ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n"
        "  reached from Cell In[4]:2\n"
        "      2 | status = clear(size)\n"
        "        |          ^^^^^^^^^^^\n"
        "  hint: make the sizes, strides and offset agree with the memory that was allocated"
    )
    assert shown["mended"].startswith("0 False\n")
    assert "device memory on GPU 0: x, cublas_safe" in shown["caught"]
    assert shown["probable"].startswith("went on\n\nerror: [use-after-free] cudaMemcpy: src")
    assert "`deep = true` in [tool.cublas-safe] shows where" in shown["probable"]
    assert re.search(r"(?s)^cublas-safe: error: \[use-after-free.*the effect", shown["effect"])
    assert shown["own call"].startswith("error: [host-pointer] sgemm: a is host memory")
    assert "called from Cell In[10]:1\n      1 | cs.sgemm(" in shown["own call"]
    assert "did you mean 'deep'?" in shown["misuse"]
    assert re.search(r"(?s)^error: \[use-after-free.*ZeroDivisionError", shown["inner guard"])
    assert shown["warning"].startswith("cublas-safe: warning: [use-after-free]")
    assert "FrozenInstanceError" not in shown["frozen"]
    assert "SyntaxError" in shown["syntax"]
    assert [shown[x] for x in ("set-up", "comment", "unload", "unguarded")] == [""] * 4
    assert [name for name, text in shown.items() if text.count("hint: ") > 1] == []
    assert [name for name, text in shown.items() if "cublas_safe/" in text] == []


def ipython(*words, **options):
    quiet = ["--no-banner", "--HistoryManager.enabled=False"]
    done = run(*words, "-m", "IPython", *quiet, "cells.ipy", IPYTHONDIR=".", **options)
    return done.stdout + done.stderr


def test_the_table_of_settings_is_read(project):
    write("pyproject.toml", "[tool.cublas-safe]\nsimulate = true\nwarn-only = true\njson = 'x'")
    write("cells.ipy", "%load_ext cublas_safe\nimport binding; binding.fill(65)")
    assert "warning: [out-of-bounds]" in ipython(CUBLAS_SAFE_SIMULATE="")


def test_a_finding_fails_a_script_and_a_run_around_it(project):
    cell = "import binding\ntry: binding.fill(65)\nexcept Exception: pass"
    write("cells.ipy", f"%load_ext cublas_safe\n{cell}")
    assert ipython(status=1).count("at fill.c:5\n") == 1
    assert "cublas-safe: failed: 1 error;" in ipython("-m", "cublas_safe", "run", status=1)
