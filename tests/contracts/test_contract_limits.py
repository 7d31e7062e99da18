"""The edges of the contracts: what must be let through, and what the C checks of their own find.

cuBLAS's manual allows these calls, or they are refused, so only our verdict is tested.
"""

from ctypes import c_int32, c_int64, c_void_p

import numpy as np
import pytest
from prover.cases import encode
from prover.described import case_of, set_attribute
from prover.machine import Machine
from prover.settings import SETTINGS
from prover.supervisor import NAMES

from cublas_safe._contracts.table import ROUTINES

pytestmark = pytest.mark.simulator
PACKED, PADDED = SETTINGS[:2]


@pytest.fixture(scope="module")
def machine():
    return Machine()


class Call:
    def __init__(self, machine, name, setting=PACKED):
        self.machine, self.case = machine, case_of(machine.library, ROUTINES[name], setting)
        self.placed = machine.place_all(self.case)

    def __getitem__(self, name):
        return self.placed[name][0]

    def host(self, numbers, dtype="float32"):
        return self.machine.put(encode(numbers, dtype), False, None)

    def device(self, count):
        return self.machine.put(bytes(4 * count), True, "extra")

    def set(self, argument, attribute, value):
        kind = "MatmulDesc" if argument == "computeDesc" else "MatrixLayout"
        set_attribute(self.machine.library, kind, self.case.values[argument], attribute, value)

    def __call__(self, **overrides):
        self.outcome = self.machine.call(self.case, self.placed, **overrides)
        return [(finding.rule, finding.argument) for finding in self.outcome.findings]


def operands_that(have):
    for name in NAMES:
        yield from ((name, x, data) for x, data in ROUTINES[name].family.data.items() if have(data))


def test_an_operand_scaled_by_zero_may_be_null_and_no_other(machine):
    for name, operand, data in operands_that(lambda data: data.scaled_by):
        call = Call(machine, name)
        assert call(**{operand: 0}) == [("invalid-pointer", operand)], name
        zero = 0 if ROUTINES[name].legacy else call.host([0], "complex128")
        assert call(**{operand: 0, data.scaled_by: zero}) == [], name


@pytest.mark.parametrize(
    ("name", "operand"),
    [
        ("SgemmBatched", "Aarray"),
        ("HSHgemvStridedBatched", "x"),
        ("Zhemv_v2", "A"),
        ("Ssyrk_v2", "A"),
        ("Dtrsm_v2_64", "A"),
        ("LtMatmul", "B"),
    ],
)
def test_an_operand_that_is_read_despite_a_zero_alpha_is_checked(machine, name, operand):
    call = Call(machine, f"cublas{name}")
    zero = call.host([0], "complex128")
    assert call(alpha=zero) == []
    assert call(alpha=zero, **{operand: 0}) == [("invalid-pointer", operand)]


@pytest.mark.parametrize("name", ["SgemmEx", "GemmEx", "GemmStridedBatchedEx"])
def test_a_zero_alpha_spares_no_matrix_of_a_narrower_type_than_its_own(machine, name):
    for element, findings in (("R_32F", []), ("R_16F", [("invalid-pointer", "A")])):
        call = Call(machine, f"cublas{name}", PACKED._replace(element=element))
        assert call(A=0, alpha=call.host([0])) == findings


def test_a_null_operand_is_unchecked_when_its_scalar_is_on_the_device(machine):
    call = Call(machine, "cublasSgeam", PADDED)
    assert call(B=0, beta=call.device(1)) == []
    assert call.outcome.report.unchecked["cublasSgeam"] == 1


def test_an_optional_operand_may_be_null(machine):
    for name, operand, _ in operands_that(lambda data: data.optional):
        assert Call(machine, name)(**{operand: 0}) == [], name


def test_a_routine_may_work_in_place_but_not_one_element_off(machine):
    for name, operand, data in operands_that(lambda data: data.may_be):
        for other in data.may_be:
            call = Call(machine, name)
            room, step = call.device(400), call.case.operands[operand].itemsize
            assert call(**{operand: room, other: room}) == [], name
            assert call(**{operand: room + step, other: room}) == [("overlap", operand)], name


def test_geam_cannot_transpose_in_place(machine):
    call = Call(machine, "cublasSgeam")
    assert call(m=3, lda=3, ldc=3, transa=1, C=call["A"]) == [("overlap", "C")]


def test_a_column_may_be_copied_to_the_row_that_starts_with_it(machine):
    call = Call(machine, "cublasScopy_v2")
    square = call.device(9)
    assert call(x=square, y=square, incy=3) == []
    assert call(x=square, y=square, incy=2) == [("overlap", "y")]


@pytest.mark.parametrize("name", ["Sscal_v2", "Snrm2_v2", "Sasum_v2", "Isamax_v2", "Sasum"])
@pytest.mark.parametrize("numbers", [{"n": 0}, {"n": -1}, {"incx": 0}, {"incx": -1}], ids=str)
def test_a_routine_of_one_vector_returns_at_once(machine, name, numbers):
    assert Call(machine, f"cublas{name}")(x=0, **numbers) == []


def test_a_zero_increment_needs_one_element(machine):
    call = Call(machine, "cublasSdot_v2")
    assert call(x=call.device(1), incx=0) == []


@pytest.mark.parametrize(("m", "n", "kl", "ku"), [(5, 3, 2, 1), (2, 7, 0, 1), (4, 4, 1, 2)])
def test_a_band_ends_with_its_last_element(machine, m, n, kl, ku):
    lda = kl + ku + 2
    places = [j * lda + ku + i - j for i, j in np.ndindex(m, n) if -ku <= i - j <= kl]
    call = Call(machine, "cublasSgbmv_v2")
    numbers = {"m": m, "n": n, "kl": kl, "ku": ku, "lda": lda, "x": call.device(n)}
    assert call(A=call.device(max(places) + 1), **numbers) == []
    assert call(A=call.device(max(places)), **numbers) == [("out-of-bounds", "A")]


def test_an_absurd_size_does_not_wrap_around(machine):
    (call := Call(machine, "cublasSspr_v2_64"))(n=1 << 62)
    (finding,) = call.outcome.findings
    assert (finding.rule, finding.argument, *finding.also) == ("out-of-bounds", "x", "AP")


def test_a_matrix_of_an_unknown_type_is_checked_only_for_its_side(machine):
    call = Call(machine, "cublasGemmEx")
    assert call(A=call.device(1), Atype=33) == []
    assert call(A=call.host([1]), Atype=33) == [("host-pointer", "A")]


def test_a_bad_number_in_a_group_is_named(machine):
    call = Call(machine, "cublasSgemmGroupedBatched")
    assert call(m_array=call.host([5, -4], "int32")) == [("bad-dimension", "m_array[1]")]
    assert "is -4" in call.outcome.findings[0].message
    assert call(transb_array=call.host([7, 0], "int32")) == [("bad-dimension", "transb_array[0]")]
    assert call(ldc_array=call.host([5, 3], "int32")) == [("bad-dimension", "ldc_array[1]")]
    assert "Carray has 4 rows" in call.outcome.findings[0].message


def test_groups_need_their_input_tables_whatever_alpha_is(machine):
    call = Call(machine, "cublasSgemmGroupedBatched")
    for alphas in ([0, 0], [0, 1]):
        assert call(alpha_array=call.host(alphas)) == []
        assert call(Aarray=0, alpha_array=call.host(alphas)) == [("invalid-pointer", "Aarray")]


def test_lt_reads_c_only_if_beta_is_not_zero_and_c_may_be_d(machine):
    call = Call(machine, "cublasLtMatmul")
    assert call(C=call["D"]) == []
    assert call(C=0, beta=call.host([0])) == []
    assert call(C=0) == [("invalid-pointer", "C")]


def test_lt_broadcasts_a_c_whose_leading_dimension_is_zero(machine):
    call = Call(machine, "cublasLtMatmul")
    call.set("Cdesc", 4, c_int64(0))
    assert call(C=call.device(5)) == []
    assert call(C=call.device(4)) == [("out-of-bounds", "C")]


def test_lt_may_take_alpha_from_the_device_and_beta_from_the_host(machine):
    call = Call(machine, "cublasLtMatmul")
    call.set("computeDesc", 2, c_int32(4))
    assert call(alpha=call.device(5)) == []
    assert call() == [("pointer-mode", "alpha")]
    assert "CUBLASLT_MATMUL_DESC_POINTER_MODE" in call.outcome.findings[0].hint


def test_lt_checks_the_side_of_a_bias_that_its_epilogue_uses(machine):
    call = Call(machine, "cublasLtMatmul")
    call.set("computeDesc", 8, c_void_p(call.host([1] * 5)))
    assert call() == []
    call.set("computeDesc", 7, c_int32(4))
    assert call() == [("host-pointer", "computeDesc.BIAS_POINTER")]
    call.set("computeDesc", 8, c_void_p(call.device(5)))
    assert call() == []
    assert not call.outcome.report.unchecked


def test_lt_refuses_a_truncated_descriptor(machine):
    assert Call(machine, "cublasLtMatmul")(Bdesc=-4096) == [("invalid-handle", "Bdesc")]


@pytest.mark.parametrize(("offset", "found"), [(256, []), (16, [("misaligned", "workspace")])])
def test_lts_workspace_is_aligned_as_this_release_demands(machine, offset, found):
    call = Call(machine, "cublasLtMatmul")
    assert call(workspace=call.device(1024) + offset, workspaceSizeInBytes=1024) == found


@pytest.mark.parametrize(
    ("name", "rejects"), [("Sger", True), ("Strsv", True), ("Sgemv", False), ("Saxpy", False)]
)
def test_an_increment_of_zero_is_refused_only_where_cublas_rejects_it(machine, name, rejects):
    assert Call(machine, f"cublas{name}_v2")(incx=0) == [("bad-dimension", "incx")] * rejects
