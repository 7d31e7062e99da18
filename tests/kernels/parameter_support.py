"""Kernels with C types whose PTX is not seen, and what the guard says of their launches."""

import ctypes

from launch_support import kernel, launch
from support import trace

import cublas_safe as cs

SCALE = "_Z5scalePKfPfi"
"""scale(float const*, float*, int)"""


def scale(**options):
    return kernel(SCALE, sizes=(8, 8, 4), **options)


def launch_named(name, *arguments, grid=1, block=1, **options):
    """The driver gives the kernel parameters of just the arguments' sizes."""
    sizes = [8 if x is None or isinstance(x, int) else ctypes.sizeof(x) for x in arguments]
    return launch(kernel(name, sizes=sizes), grid, block, *arguments, **options)


def findings(name, *arguments, **options):
    """Those of a launch that goes on, taken out of its report."""
    with cs.guard() as report, trace() as operations:
        assert launch_named(name, *arguments, **options) == 0
        found = [report.expect(finding.rule) for finding in list(report)]
    assert [name for name, _ in operations] == ["launch"]
    assert all(finding.severity == "error" and not finding.refused for finding in found)
    return found


def rules(name, *arguments, **options):
    return [finding.rule for finding in findings(name, *arguments, **options)]


LONG_NAME = (
    "_Z4gemmIN4cute5tupleIJiiiEEEfNS0_6LayoutINS1_IJNS1_IJNS0_1CILi128EEENS4_ILi8EEEEEENS1_IJS6_N"
    "S4_ILi4EEEEEEEEENS1_IJNS1_IJS8_S5_EEENS1_IJNS4_ILi1EEES5_EEEEEEEENS0_5TiledINS0_4AtomIJNS1_I"
    "JNS4_ILi32EEES6_EEEfEEENS3_INS1_IJSJ_S9_EEENS1_IJNS1_IJS8_SI_EEENS1_IJSC_SI_EEEEEEEENS1_IJNS"
    "3_INS1_IJNS1_IJSI_NS4_ILi2EEEEEENS1_IJSQ_S8_EEEEEESO_EENS3_INS1_IJNS1_IJS6_SI_EEESR_EEENS1_I"
    "JNS1_IJSQ_S6_EEENS1_IJSC_S6_EEEEEEEEEEEEEfNS3_INS1_IJNS1_IJNS4_ILi64EEES6_EEENS1_IJS6_SQ_EEE"
    "EEENS1_IJNS1_IJSQ_S13_EEENS1_IJSC_S13_EEEEEEEENSG_INSH_IJNS1_IJNS4_ILi16EEES6_EEEfEEENS3_INS"
    "1_IJS1C_S9_EEENS1_IJNS1_IJS8_S1B_EEENS1_IJSC_S1B_EEEEEEEENS1_IJNS3_INS1_IJNS1_IJS1B_SQ_EEESS"
    "_EEES1H_EENS3_INS1_IJNS1_IJS6_S1B_EEES1J_EEESZ_EEEEEEEdNS3_INS1_IJNS1_IJS5_S13_EEENS1_IJS13_"
    "SC_EEEEEENS1_IJSD_SD_EEEEENSG_INSH_IJNS1_IJS8_S6_EEEfEEENS3_INS1_IJS1W_S9_EEENS1_IJNS1_IJS8_"
    "S8_EEENS1_IJSC_S8_EEEEEEEENS1_IJNS3_INS1_IJNS1_IJS8_SQ_EEESS_EEES21_EENS3_INS1_IJS9_S23_EEES"
    "Z_EEEEEEEEvT_PKT0_T1_T2_PKT3_T4_T5_PT6_T7_T8_"
)
"""As GCC mangles a product with nested layouts. Of its ten parameters, the second and fifth are
float const*, and the eighth is double*."""
