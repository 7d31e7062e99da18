"""cuSPARSE, cuDNN and cublasXt: their data is not checked, and the report says so."""

from ctypes import CDLL, byref, c_float, c_int, c_size_t, c_void_p

import natives
import numpy as np
import pytest
from support import run, run_code

import cublas_safe as cs

MOST_ARGUMENTS = 33
"""cudnnNormalizationBackward has that many."""


def stand_in(folder, name, *functions):
    """Each function gives the sum of its arguments."""
    names = [f"a{n}" for n in range(MOST_ARGUMENTS)]
    body = f"({', '.join(f'long {x}' for x in names)}) {{ return {' + '.join(names)}; }}\n"
    source = folder / "stand_in.c"
    source.write_text("".join(f"int {function}{body}" for function in functions))
    return natives.build(source, name=name, cuda=False)


@pytest.mark.parametrize(
    ("name", "computes", "sets_up"),
    [
        ("libcusparse-mine.so", "cusparseSpMV", "cusparseSpMV_bufferSize"),
        ("libcusparse-mine.so", "cusparseSgtsv2", "cusparseDnVecSetValues"),
        ("libcudnn-mine.so", "cudnnBackendExecute", "cudnnBackendSetAttribute"),
        ("libcudnn-mine.so", "cudnnSetTensor", "cudnnSetTensorNdDescriptor"),
        ("libcudnn-mine.so", "cudnnNormalizationBackward", "cudnnSetStream"),
    ],
)
def test_a_call_that_computes_is_counted_and_is_no_finding(tmp_path, name, computes, sets_up):
    run_code(f"""
        import ctypes, cublas_safe as cs
        library = ctypes.CDLL({stand_in(tmp_path, name, computes, sets_up)!r})
        numbers = [ctypes.c_long(n) for n in range({MOST_ARGUMENTS})]
        with cs.guard(strict=True) as report:
            for name in ({computes!r}, {sets_up!r}):
                assert library[name](*numbers) == sum(range({MOST_ARGUMENTS}))
        assert (report.findings, report.checked) == ([], {{}})
        assert (report.unchecked, report.no_contract) == ({{{computes!r}: 1}}, [])
    """)


def test_a_strict_run_passes_and_says_what_it_did_not_check(tmp_path):
    path = stand_in(tmp_path, "libcudnn-mine.so", "cudnnConvolutionForward")
    zeros = f"*[ctypes.c_long()] * {MOST_ARGUMENTS}"
    code = f"import ctypes; ctypes.CDLL({path!r}).cudnnConvolutionForward({zeros})"
    said = run("-m", "cublas_safe", "run", "--strict", "-c", code).stderr
    assert "your calls of cudnnConvolutionForward (1), with no contract" in said


@pytest.mark.parametrize(("name", "rules"), [("cudnn", []), ("mine", ["invalid-pointer"])])
def test_only_cudnn_may_try_to_clear_memory_near_null(cuda, tmp_path, name, rules):
    source = tmp_path / "clears.c"
    source.write_text("""
        int cudaMemsetAsync(void *, int, unsigned long, void *), cudaGetLastError(void);
        int clear(void) {
            int status = cudaMemsetAsync((void *)128, 0, 4, 0);
            cudaGetLastError(); /* or torch would meet it in a later test */
            return status;
        }
    """)
    with cs.guard() as report:
        assert CDLL(natives.build(source, name=f"lib{name}_engines.so")).clear()
        assert [report.expect(x.rule).rule for x in report.findings] == rules


@pytest.mark.gpu
def test_torchs_convolutions_and_sparse_products_are_counted(torch):
    with cs.guard(strict=True) as report:
        torch.nn.Conv2d(3, 8, 3).cuda()(torch.ones(2, 3, 16, 16, device="cuda"))
        torch.eye(8, device="cuda").to_sparse_csr() @ torch.ones(8, 4, device="cuda")
    assert report.findings == []
    assert {"cudnnBackendExecute", "cusparseSpMM"} <= report.unchecked.keys()


def xt_product(handle, a, c):
    n, one = c_size_t(len(a)), byref(c_float(1))
    a, c = (c_void_p(x.ctypes.data) for x in (a, c))
    return natives.cublas().cublasXtSgemm(handle, 0, 0, n, n, n, one, a, n, a, n, one, c, n)


def test_cublas_xt_takes_host_memory_and_only_a_live_handle(cuda):
    a, c, handle = np.ones((4, 4), "f4"), np.zeros((4, 4), "f4"), c_void_p()
    with cs.guard() as report:
        library = natives.cublas()
        assert library.cublasXtCreate(byref(handle)) == 0
        assert library.cublasXtDeviceSelect(handle, 1, (c_int * 1)(0)) == 0
        assert xt_product(handle, a, c) == 0
        assert (report.findings, report.unchecked["cublasXtSgemm"]) == ([], 1)
        assert "cublasXtSgemm" not in report.checked
        assert library.cublasXtDestroy(handle) == 0
        assert xt_product(handle, a, c) == 7
        assert "cublasXtDestroy" in report.expect("invalid-handle", argument="handle").hint
        assert xt_product(None, a, c) == 7
        assert "cublasXtCreate" in report.expect("invalid-handle", argument="handle").hint


def test_audit_knows_that_cublas_xts_sizes_are_wide():
    library, pointer = natives.cublas(), c_void_p
    sizes = [c_size_t] * 3
    tail = [pointer, pointer, c_size_t, pointer, c_size_t, pointer, pointer]
    library.cublasXtSgemm.argtypes = [pointer, c_int, c_int, *sizes, *tail, c_size_t]
    assert cs.audit(library).findings == []
    library.cublasXtSgemm.argtypes = [pointer, c_int, c_int, *sizes, *tail, c_int]
    assert [finding.argument for finding in cs.audit(library).findings] == ["ldc"]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("cusparseSpMV", "cuSPARSE has no contracts, so calls of cusparseSpMV are counted"),
        ("cudnnCreate", "needs no contract"),
        ("cublasXtSgemm", "counted as unchecked"),
        ("cufftExecC2R", "updates as the plan describes it"),
        ("ncclAllGather", "writes sendcount * RANKS elements"),
        ("ncclCommCount", "needs no contract"),
    ],
)
def test_rules_says_what_is_checked(name, words):
    assert words in " ".join(run("-m", "cublas_safe", "rules", name).stdout.split())
