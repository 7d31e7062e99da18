"""The pointers inside a cuBLASLt descriptor, and cuBLASLt's functions that need no contract."""

import _ctypes
from ctypes import byref, c_float, c_int32, c_int64, c_size_t, c_void_p

import natives
import numpy as np
import pytest
from prover.described import set_attribute
from support import driver

import cublas_safe as cs
from cublas_safe._contracts.lt import DESCRIPTOR_POINTERS

pytestmark = pytest.mark.simulator
FLOAT32, FLOAT8, COMPUTE_32F, EPILOGUE, DEFAULT, RELU_AUX_BIAS = 0, 28, 68, 7, 1, 134
FLOAT16, BIAS, RELU_AUX, BGRADA, BGRADB = 2, 4, 130, 256, 512
BATCH_COUNT, BATCH_STRIDE, BIAS_STRIDE, BIAS_TYPE, A_SCALE_MODE = 5, 6, 10, 26, 31
NUMBERS = {
    "BIAS_POINTER": 8,
    "EPILOGUE_AUX_POINTER": 11,
    "A_SCALE_POINTER": 17,
    "B_SCALE_POINTER": 18,
    "D_SCALE_POINTER": 20,
    "AMAX_D_POINTER": 21,
}
"""From cublasLt.h."""


def product_with(attributes, inputs, shape=(4, 4), batch=1):
    """The findings and the report of a product whose descriptor has these attributes.

    D has this shape. The simulator need not support the product.
    """
    blas = natives.cublas()

    def made(kind, *arguments):
        new = c_void_p()
        assert getattr(blas, f"cublasLt{kind}Create")(byref(new), *arguments) == 0
        return new

    def matrix(kind, rows, columns):
        layout = made("MatrixLayout", kind, *map(c_int64, (rows, columns, rows)))
        set_attribute(blas, "MatrixLayout", layout.value, BATCH_COUNT, c_int32(batch))
        set_attribute(blas, "MatrixLayout", layout.value, BATCH_STRIDE, c_int64(rows * columns))
        return c_void_p(driver().alloc(4 * rows * columns * batch)), layout

    operation, one = made("MatmulDesc", COMPUTE_32F, FLOAT32), byref(c_float(1))
    for attribute, value in attributes.items():
        set_attribute(blas, "MatmulDesc", operation.value, attribute, value)
    a, b, d = matrix(inputs, shape[0], 4), matrix(inputs, 4, shape[1]), matrix(FLOAT32, *shape)
    with cs.guard() as report:
        rest = (None, None, c_size_t(), None)
        blas.cublasLtMatmul(made(""), operation, one, *a, *b, one, *d, *d, *rest)
        found = [report.expect(finding.rule) for finding in report.findings]
    assert report.checked["cublasLtMatmul"] == 1
    return [(finding.rule, finding.argument) for finding in found], report


def findings_with(attribute, array, inputs=FLOAT8, epilogue=RELU_AUX_BIAS):
    return product_with({EPILOGUE: c_int32(epilogue), attribute: natives.pointer(array)}, inputs)[0]


def memory(nbytes):
    return c_void_p(driver().alloc(nbytes))


@pytest.mark.parametrize(
    ("epilogue", "inputs", "more", "nbytes"),
    [
        (BIAS, FLOAT32, {}, 3 * 4),
        (BGRADA, FLOAT32, {}, 3 * 4),
        (BGRADB, FLOAT32, {}, 5 * 4),
        (BIAS, FLOAT8, {BIAS_TYPE: c_int32(FLOAT16)}, 3 * 2),
        (BIAS, FLOAT32, {BIAS_STRIDE: c_int64(8)}, (8 + 3) * 4),
    ],
)
def test_a_bias_is_held_to_its_length(epilogue, inputs, more, nbytes):
    def product(room):
        attributes = {EPILOGUE: c_int32(epilogue), NUMBERS["BIAS_POINTER"]: memory(room), **more}
        return product_with(attributes, inputs, (3, 5), batch=2)

    found, report = product(nbytes)
    assert (found, report.unchecked) == ([], {})
    assert product(nbytes - 2)[0] == [("out-of-bounds", "computeDesc.BIAS_POINTER")]


@pytest.mark.parametrize(
    ("dtype", "more", "is_wrong"),
    [("f4", {}, False), ("f2", {BIAS_TYPE: c_int32(FLOAT16)}, False), ("f8", {}, True)],
)
def test_a_bias_is_held_to_its_type(dtype, more, is_wrong):
    with cs.guard():
        bias = cs.to_device(np.ones(4, dtype))
        attributes = {EPILOGUE: c_int32(BIAS), NUMBERS["BIAS_POINTER"]: c_void_p(bias.ptr), **more}
        found, _ = product_with(attributes, FLOAT32)
    assert found == [("wrong-dtype", "computeDesc.BIAS_POINTER")] * is_wrong


def test_a_single_scale_is_checked_whole():
    found, report = product_with({NUMBERS["A_SCALE_POINTER"]: memory(4)}, FLOAT8)
    assert (found, report.unchecked) == ([], {})
    found, _ = product_with({NUMBERS["A_SCALE_POINTER"]: memory(2)}, FLOAT8)
    assert found == [("out-of-bounds", "computeDesc.A_SCALE_POINTER")]


@pytest.mark.parametrize(
    ("name", "attributes", "words"),
    [
        ("BIAS_POINTER", {EPILOGUE: c_int32(BIAS)}, "a bias that has no stated type"),
        ("A_SCALE_POINTER", {A_SCALE_MODE: c_int32(2)}, "a vector of scalars or scales"),
        ("EPILOGUE_AUX_POINTER", {EPILOGUE: c_int32(RELU_AUX)}, "an auxiliary buffer"),
    ],
)
def test_what_has_no_known_extent_is_unchecked_and_the_report_says_why(name, attributes, words):
    found, report = product_with({NUMBERS[name]: memory(1), **attributes}, FLOAT8)
    assert (found, report.unchecked) == ([], {"cublasLtMatmul": 1})
    assert words in " ".join(str(report).split())


@pytest.mark.parametrize("name", sorted({*NUMBERS, *DESCRIPTOR_POINTERS.values()}))
def test_each_pointer_is_checked_and_named_where_the_product_uses_it(name):
    host = np.ones(16, "f4")
    assert findings_with(NUMBERS[name], host) == [("host-pointer", f"computeDesc.{name}")]
    assert findings_with(NUMBERS[name], cs.to_device(host)) == []
    assert findings_with(NUMBERS[name], host, FLOAT32, DEFAULT) == []


def test_choosing_an_algorithm_for_a_stream_needs_no_contract_but_a_new_product_does(tmp_path):
    exempt = [
        f"cublasLt{types}MatmulAlgo{action}ForStream"
        for types in ("", "SSS", "HSH")
        for action in ("Check", "GetHeuristic")
    ]
    names, source = [*exempt, "cublasLtMatmulForStream"], tmp_path / "later.c"
    source.write_text("".join(f"int {name}(void) {{ return 5; }}\n" for name in names))
    with cs.guard() as report:
        library = natives.load(source, name="libcublasLt.so.99", cuda=False)
        assert [getattr(library, name)() for name in names] == [5] * len(names)
    _ctypes.dlclose(library._handle)
    assert report.no_contract == ["cublasLtMatmulForStream"]
