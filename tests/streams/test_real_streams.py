"""A library built by nvcc, beside the streams of torch, CuPy and JAX."""

import functools
import json
import shutil
import subprocess

import natives
import pytest
import real_streams
from real_streams import GROUPS
from support import run

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("streams") / "libstreams.so"
    flags = ["-arch=native", "-lineinfo", "-shared", "-Xcompiler", "-fPIC"]
    subprocess.run(["nvcc", *flags, natives.SOURCES / "streams.cu", "-o", path], check=True)
    return path


@pytest.mark.parametrize("group", GROUPS)
def test_each_wrong_form_breaks_its_rule_and_each_right_one_is_silent(library, group):
    pytest.importorskip(group if group in ("cupy", "jax") else "torch")
    lines = run(real_streams.__file__, library, group).stdout.splitlines()
    found = functools.reduce(dict.__or__, (json.loads(x) for x in lines if x.startswith('{"')))
    wanted = {f"{program.__name__} False": [] for program in GROUPS[group]}
    wanted |= {
        f"{program.__name__} True": [rule] for program, rule in GROUPS[group].items() if rule
    }
    assert {name: x["rules"] for name, x in found.items()} == wanted, found
    probable = [x for x in found.values() if x["rules"] != ["capture-escape"]]
    assert [x["text"] for x in probable if not x["went on"]] == []
