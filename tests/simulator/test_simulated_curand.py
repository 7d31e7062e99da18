"""What unguarded cuRAND does, on a GPU and on the simulator alike."""

import math
import signal
from ctypes import c_uint64

import numpy as np
import pytest
from curand_support import (
    FORMS,
    LENGTH_NOT_MULTIPLE,
    MRG32K3A,
    SOBOL32,
    TYPE_ERROR,
    TYPES,
    XORWOW,
    curand,
    generate,
    new_generator,
)
from support import run_code

import cublas_safe as cs

MOMENTS = {
    "": (2**31, 2**32 / math.sqrt(12)),
    "LongLong": (2**63, 2**64 / math.sqrt(12)),
    "Uniform": (0.5, 1 / math.sqrt(12)),
    "Normal": (1, 0.5),
    "LogNormal": (math.exp(1.125), math.exp(1.125) * math.sqrt(math.expm1(0.25))),
    "Poisson": (5, math.sqrt(5)),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_has_its_distribution_on_either_side(cuda, name):
    form = FORMS[name]
    host = np.zeros(1 << 16, form.dtype)
    device = cs.to_device(host.view("u1"))
    assert generate(name, new_generator(form.types[0], True), host.ctypes.data, host.size) == 0
    assert generate(name, new_generator(form.types[0]), device.ptr, host.size) == 0
    cuda.cuCtxSynchronize()
    expected = MOMENTS[name.removeprefix("curandGenerate").removesuffix("Double")]
    for numbers in (host, cs.to_host(device).view(form.dtype)):
        assert (numbers.mean(), numbers.std()) == pytest.approx(expected, rel=0.03)


def test_a_seed_repeats_its_numbers_and_a_generator_moves_on():
    def draw_twice(seed):
        generator, numbers = new_generator(on_host=True), np.zeros((2, 8), "u4")
        assert curand().curandSetPseudoRandomGeneratorSeed(generator, c_uint64(seed)) == 0
        for row in numbers:
            assert generate("curandGenerate", generator, row.ctypes.data, 8) == 0
        return numbers.tolist()

    first, second = draw_twice(1)
    assert draw_twice(1) == [first, second]
    assert second != first != draw_twice(2)[0]


@pytest.mark.parametrize("kind", TYPES)
def test_only_two_types_need_an_even_count_of_normal_numbers(cuda, kind):
    status = generate("curandGenerateNormal", new_generator(kind), cuda.alloc(32), 7)
    assert status == (LENGTH_NOT_MULTIPLE if kind in (XORWOW, MRG32K3A) else 0)


def test_a_generator_refuses_what_its_type_lacks(cuda):
    pseudo, quasi, library, output = (
        new_generator(),
        new_generator(SOBOL32),
        curand(),
        cuda.alloc(64),
    )
    assert generate("curandGenerateLongLong", pseudo, output, 4) == TYPE_ERROR
    assert library.curandSetPseudoRandomGeneratorSeed(quasi, c_uint64(1)) == TYPE_ERROR
    assert library.curandSetQuasiRandomGeneratorDimensions(pseudo, 3) == TYPE_ERROR
    assert library.curandSetQuasiRandomGeneratorDimensions(quasi, 3) == 0
    assert generate("curandGenerateUniform", quasi, output, 4) == LENGTH_NOT_MULTIPLE


@pytest.mark.parametrize(
    ("name", "address", "error"),
    [
        ("curandGenerateUniform", "host.ctypes.data", 700),
        ("curandGenerateUniform", "cuda.pinned(32)", 0),
        ("curandGenerateUniform", "cuda.alloc(64) + 4", 0),
        ("curandGenerateNormal", "cuda.alloc(64) + 4", 716),
        ("curandGenerateNormal", "cuda.alloc(64) + 8", 0),
    ],
)
def test_a_device_generator_reports_success_whether_or_not_it_faults(name, address, error):
    done = run_code(f"""
        import numpy, support
        from curand_support import *

        cuda, host = support.driver(), numpy.zeros(8, "f4")
        print(generate("{name}", new_generator(), {address}, 8), cuda.lib.cuCtxSynchronize())
    """)
    assert done.stdout.split() == ["0", str(error)]


@pytest.mark.no_sanitizer
def test_a_host_generator_crashes_on_device_memory():
    code = """
        import support
        from curand_support import *

        generate("curandGenerate", new_generator(on_host=True), support.driver().alloc(32), 8)
    """
    assert run_code(code, status=None).returncode == -signal.SIGSEGV
