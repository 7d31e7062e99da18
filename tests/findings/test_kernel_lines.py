"""The lines of a kernel and of its launch, and its parameters' names, from nvcc's libraries."""

import ctypes
import re
from ctypes import c_void_p

import numpy as np
import nvcc_support
import pytest
from natives import SOURCES
from support import SIMULATED, refused

import cublas_safe as cs

SOURCE = SOURCES / "lines.cu"
BUILDS = ["-g", "-g -O3", "-O2 -Xcompiler -gdwarf-4", *["-g -O3 -cudart shared"] * (not SIMULATED)]


def line_of(comment):
    lines = SOURCE.read_text().splitlines()
    return next(f"lines.cu:{n}" for n, x in enumerate(lines, 1) if x.endswith(f"// {comment}"))


def launch(name, flags, threads=101, source=SOURCE):
    path = nvcc_support.library(source, f"-arch={nvcc_support.native_arch()}", *flags.split())
    x, y = (cs.to_device(np.ones(n, "f4")) for n in (2048, 100))
    with cs.guard():
        return getattr(ctypes.CDLL(path), f"launch_{name}")(
            c_void_p(x.ptr), c_void_p(y.ptr), threads
        )


@pytest.mark.parametrize("flags", BUILDS)
@pytest.mark.parametrize(
    ("name", "kernel", "parameter"),
    [
        ("twice", "mine::twice", "output"),
        ("copy", "copy", "to"),
        ("hidden", "hidden", "filled"),
        ("plain", "plain", "zeroed"),
        ("inner", "mine::inner", "result"),
        ("last", "mine::inner", "result"),
        ("in_lambda", "mine::twice", "output"),
        ("by_address", "copy", "to"),
    ],
)
def test_a_finding_has_both_lines_and_the_parameters_name(name, kernel, parameter, flags):
    argument, named = f"parameter 2 of {kernel}", f"parameter 2 ({parameter}) of {kernel} = "
    with refused("out-of-bounds", argument, named) as caught:
        launch(name, f"{flags} -lineinfo")
    finding = caught.value.finding
    assert finding.source.endswith(line_of(f"launch of {name}"))
    assert [x.rpartition("/")[2] for x in finding.lines] == [line_of(f"in {kernel.split(':')[-1]}")]


def test_both_are_shown():
    with refused("out-of-bounds") as caught:
        launch("twice", "-g -lineinfo")
    shown = [x.partition("| ")[2] for x in str(caught.value).splitlines() if "| " in x]
    assert shown[:4] == [
        "output[i] = 2 * input[i]; // in twice",
        "^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^",
        "mine::twice<<<1, n>>>(x, y, n); // launch of twice",
        "^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^",
    ]


def test_with_no_debug_information_there_are_neither():
    with refused("out-of-bounds", None, "parameter 2 of mine::twice = ") as caught:
        launch("twice", "")
    assert (caught.value.finding.source, caught.value.finding.lines) == (None, ())


@pytest.mark.parametrize("flags", BUILDS)
def test_a_rejected_launch_has_its_line(flags):
    path = nvcc_support.library(SOURCE, f"-arch={nvcc_support.native_arch()}", *flags.split())
    x, library = cs.to_device(np.ones(2048, "f4")), ctypes.CDLL(path)
    with refused("launch-config") as caught, cs.guard():
        library.launch_unchecked(c_void_p(x.ptr), c_void_p(x.ptr), 2048)
    library.launch_copy(c_void_p(x.ptr), c_void_p(x.ptr), 1)  # which takes the last error
    assert caught.value.finding.source.endswith(line_of("launch of unchecked"))


@pytest.mark.parametrize("flags", BUILDS)
def test_a_second_launch_of_one_kernel_is_another_place(flags):
    with refused("out-of-bounds") as caught:
        launch("pair", f"{flags} -lineinfo")
    assert str(caught.value).count("hint: ") == 1
    assert re.search(f"also from 1 other place: .*{line_of('second of a pair')}", str(caught.value))


def test_a_source_may_have_any_name(tmp_path):
    (folder := tmp_path / "dé 行").mkdir()
    (source := folder / "né.cu").write_text(f"{SOURCE.read_text()}// {folder}\n")
    with refused("out-of-bounds") as caught:
        launch("copy", "-g -lineinfo", source=source)
    finding = caught.value.finding
    assert [x.rpartition(":")[0] for x in (*finding.lines, finding.source)] == [str(source)] * 2
