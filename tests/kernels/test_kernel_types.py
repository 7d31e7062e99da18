"""Where a kernel's types come from, and whose kernels are left alone."""

import ctypes
import re
from ctypes import c_char, c_int, c_void_p
from fnmatch import fnmatch

import natives
import numpy as np
import pytest
from kernel_support import device
from launch_support import kernel, launch
from parameter_support import LONG_NAME, SCALE, findings, launch_named, rules, scale
from support import refused

import cublas_safe as cs
from cublas_safe._contracts.callers import CALLERS

pytestmark = pytest.mark.simulator


def judged(name, count):
    """The declarations that are named when each parameter in turn is given a host array."""
    host, declared = np.ones(100, "f4"), {}
    for at in range(count):
        for finding in findings(name, *(host.ctypes.data * (i == at) for i in range(count))):
            assert finding.argument.startswith(f"parameter {at + 1} of ")
            (declared[at],) = re.findall("it is declared (.*)", str(finding))
    return declared


@pytest.mark.parametrize(
    ("name", "count", "declared"),
    [
        ("_Z1kPKfPdl", 3, {0: "float const*", 1: "double*"}),
        ("_ZL1kPVi", 1, {0: "int volatile*"}),
        ("_ZN4demo4copyIdEEvPKT_PS1_", 2, {0: "double const*", 1: "double*"}),
        ("_ZN12_GLOBAL__N_11kEmPf", 2, {1: "float*"}),
        ("_ZN43_GLOBAL__N__f6bbdb6e_10_kernels_cu_0093f9d15totalEPf", 1, {0: "float*"}),
        ("_Z1kIrPfEvT_", 1, {0: "float*"}),
        ("_Z1kPrPf", 1, {0: "float* restrict*"}),
        ("_Z1kIJPflPKiEEvDpT_", 3, {0: "float*", 2: "int const*"}),
        ("_Z1kIJEEvPfDpT_", 1, {0: "float*"}),
        ("_Z1kIJEEvPfDpT_Pd", 2, {0: "float*", 1: "double*"}),
        ("_Z1kPFPfS_iEPd", 2, {1: "double*"}),
        ("_Z1kPA4_fPd", 2, {1: "double*"}),
        ("_Z1kM5PointfPd", 2, {1: "double*"}),
        ("_Z1k4PairIPfPdEPi", 2, {1: "int*"}),
        ("_Z1kIZ4mainEUlPfiE_EvT_Pd", 2, {1: "double*"}),
        ("_ZN5cubes1kEPf", 1, {0: "float*"}),
        ("_ZN4demo3cub1kEPf", 1, {0: "float*"}),
        ("_Z1kmld", 3, {}),
        pytest.param(
            LONG_NAME, 10, {1: "float const*", 4: "float const*", 7: "double*"}, id="long"
        ),
        pytest.param("_Z1kPf" + "S_" * 39, 40, dict.fromkeys(range(40), "float*"), id="many"),
    ],
)
def test_a_mangled_name_says_which_parameters_are_pointers(name, count, declared):
    assert judged(name, count) == declared


@pytest.mark.parametrize(
    "pointee",
    [
        "St7complexIfE",
        "7complexIfE",
        "N3c107complexIfEE",
        "N6thrust23THRUST_300001_SM_900_NS7complexIfEE",
        "N4cuda3std3__47complexIfEE",
    ],
)
def test_complex_numbers_are_known_in_any_namespace(pointee):
    single, pairs, double = device((8,), "c8"), device((16,)), device((8,), "c16")
    assert (
        rules(f"_Z1kPK{pointee}", single.address) == rules(f"_Z1kPK{pointee}", pairs.address) == []
    )
    assert rules(f"_Z1kPK{pointee}", double.address) == ["wrong-dtype"]
    assert rules(f"_Z1kPK3BoxI{pointee}E", double.address) == []


def test_a_large_structure_moves_the_parameters_after_it():
    x = device((8,), "f8")
    (finding,) = findings("_Z1k6ParamsPKf", (c_char * 1000)(), x.address)
    assert (finding.rule, finding.argument) == ("wrong-dtype", "parameter 2 of k")


@pytest.mark.parametrize("sizes", [(8, 8), (8, 8, 4, 4), (8, 4, 4)])
def test_types_that_disagree_with_the_driver_are_not_used(sizes):
    host = np.ones(100, "f4")
    with cs.guard(strict=True) as report:
        assert launch(kernel(SCALE, sizes=sizes), 1, 1, *[host.ctypes.data] * len(sizes)) == 0
    assert report.launches == {"total": 1, "foreign": 1, "typed": 0}


@pytest.mark.parametrize(
    "name", ["_ZN3cub17CUB_300001_SM_9001kEPf", "_ZN6thrust1kEPf", "_ZN2at6native1kEPf"]
)
def test_a_template_librarys_kernels_are_not_the_users(name):
    host = np.ones(100, "f4")
    with cs.guard(strict=True) as report:
        assert launch_named(name, host.ctypes.data) == 0
    assert report.launches == {"total": 1, "foreign": 0, "typed": 0}


def through(library, function, array):
    return library.launch(function, c_void_p(array.ctypes.data), None, c_int(100))


@pytest.mark.parametrize("file", ["libcufft.so.99", "libcusolver.so.99", "libtorch_other.so"])
def test_nor_is_what_nvidia_or_a_framework_launches(file):
    library, host = natives.load("launcher", name=file), np.ones(100, "f4")
    with cs.guard(strict=True) as report:
        assert through(library, scale(), host) == 0
    assert report.launches == {"total": 1, "foreign": 0, "typed": 0}


def test_an_extern_c_kernel_has_the_types_of_its_stub():
    library, host = natives.load("launcher", "-DSTUBS"), np.ones(100, "f4")
    for name, declared in (("scale", "float const*"), ("scale_all", "double const*")):
        with refused("host-pointer", f"parameter 1 of {name}", declared), cs.guard(strict=True):
            assert through(library, kernel(name, sizes=(8, 8, 4)), host) != 0


@pytest.mark.parametrize(
    ("name", "flags"),
    [("scale", ["-s"]), ("scal", []), ("shift", [])],
    ids=["stripped", "no stub", "overloaded"],
)
def test_without_one_sure_stub_its_words_are_not_judged(name, flags):
    library, host = natives.load("launcher", "-DSTUBS", *flags), np.ones(100, "f4")
    with cs.guard(strict=True) as report:
        assert through(library, kernel(name, sizes=(8, 8, 4)), host) == 0
    assert report.launches == {"total": 1, "foreign": 1, "typed": 0}


def test_a_wrapped_library_raises_at_the_call():
    library = cs.wrap(ctypes.CDLL(natives.build("launcher", "-DSTUBS")), strict=True)
    function, right, wrong = kernel("scale", sizes=(8, 8, 4)), device((8,)), device((8,), "f8")
    with refused("wrong-dtype", "parameter 2 of scale"):
        library.launch(function, right, wrong, 8)
    assert library.launch(function, right, right, 8) == 0


def test_after_an_unload_the_same_handle_and_name_may_have_other_parameters(cuda):
    with cs.guard():
        for _ in range(50):  # until malloc gives the handle out again
            function = kernel("reloaded", sizes=(8, 4, 4))
            assert launch(function, 1, 1, None, c_int(1), c_int(2)) == 0
            cuda.cuModuleUnload(c_void_p(cuda.made("cuFuncGetModule", function)))
            if kernel("reloaded", sizes=(8, 4)).value == function.value:
                assert launch(function, 1, 1, None, c_int(1)) == 0
                return
    pytest.skip("this malloc gives no block out again so soon")


def test_a_shared_runtime_that_torch_has_loaded_is_not_taken_for_torch():
    path = "/site-packages/torch/lib/../../nvidia/cu13/lib/libcudart.so.13"
    kinds = [x.kind for x in CALLERS if any(fnmatch(path, y) for y in x.patterns.split())]
    assert kinds[0] == "runtime"
