"""The errors of NVIDIA's libraries, as they and their bindings print them, and the advice."""

import pytest
from explain_support import explained, kinds, log, only_cause, prefixed

from cublas_safe._tools.explain.explanation import as_text


def on_entry(name, number):
    return f" ** On entry to {name:6} parameter number {number} had an illegal value\n"


@pytest.mark.parametrize(
    ("name", "number", "ending"),
    [
        ("SGEMM", 1, "1, transa"),
        ("SGEMM", 8, "8, lda"),
        ("ZGEMM", 13, "13, ldc"),
        ("SGEMV", 6, "6, lda"),
        ("DTRSM", 11, "11, ldb"),
        ("GEMM_EX", 12, "12, ldb"),
        ("SGEMM", 14, "14"),
        ("GEAM", 7, "7"),
    ],
)
def test_a_refused_parameter_is_named_even_in_a_clean_run(name, number, ending):
    for text in (on_entry(name, number), on_entry(name, number) + log("cpp-clean")):
        assert only_cause(text)["message"] == f"{name} refused its parameter {ending}"


def test_cusparse_gives_its_own_reason():
    cause = only_cause(" ** On entry to cusparseSpMV(): the sizes differ\n")
    assert (cause["routine"], cause["details"]) == ("cusparseSpMV", ["the sizes differ"])


def test_the_status_of_the_refused_call_is_no_second_cause():
    status = "RuntimeError: CUDA error: CUBLAS_STATUS_INVALID_VALUE when calling `cublas{}(h)`\n"
    assert kinds(on_entry("SGEMM", 8) + status.format("Sgemm")) == ["bad-argument"]
    assert kinds(status.format("Sgemm") + on_entry("SGEMM", 8)) == ["bad-argument"]
    assert kinds(on_entry("SGEMM", 8) + status.format("Dgemv")) == ["bad-argument", "api-error"]
    assert kinds(on_entry("SGEMM", 8) + on_entry("SGEMM", 10)) == ["bad-argument"] * 2


NVMATH, XLA = "nvmath.bindings.", "XlaRuntimeError: INTERNAL: a.cc:3: "
STATUSES = {
    NVMATH + "cublasLt.cuBLASLtError: NOT_SUPPORTED (15). You": "CUBLAS_STATUS_NOT_SUPPORTED 15",
    NVMATH + "cublas.cuBLASError: no (CUBLAS_STATUS_ALLOC_FAILED)": "CUBLAS_STATUS_ALLOC_FAILED 3",
    NVMATH + "cusolver.cuSOLVERError: INVALID_VALUE (3)": "CUSOLVER_STATUS_INVALID_VALUE 3",
    NVMATH + "cusparse.cuSPARSEError: ZERO_PIVOT (9)": "CUSPARSE_STATUS_ZERO_PIVOT 9",
    NVMATH + "cufft.cuFFTError: CUFFT_INVALID_SIZE": "CUFFT_INVALID_SIZE 8",
    NVMATH + "nccl.NCCLError: InvalidUsage (5): invalid usage": "ncclInvalidUsage 5",
    "RuntimeError: cuFFT error: CUFFT_INTERNAL_ERROR": "CUFFT_INTERNAL_ERROR 5",
    "cupy.cuda.cufft.CuFFTError: CUFFT_SETUP_FAILED": "CUFFT_SETUP_FAILED None",
    "CURANDError: CURAND_STATUS_LENGTH_NOT_MULTIPLE": "CURAND_STATUS_LENGTH_NOT_MULTIPLE 105",
    "RuntimeError: cuDNN error: CUDNN_STATUS_BAD_PARAM": "CUDNN_STATUS_BAD_PARAM None",
    "NcclError: NCCL_ERROR_UNHANDLED_CUDA_ERROR: unhandled cuda error": "ncclUnhandledCudaError 1",
    "RuntimeError: NCCL error in: /cuda/a.cpp:9, invalid argument, NCCL": "ncclInvalidArgument 4",
    "Failed, NCCL error a.cu:9 'unhandled system error'": "ncclSystemError 2",
    "RuntimeError: cusolver error: CUSOLVER_STATUS_EXECUTION_FAILED, when calling "
    "`cusolverDnSgetrf(h, m)`": "CUSOLVER_STATUS_EXECUTION_FAILED 6 cusolverDnSgetrf",
    XLA + "operation gpusolverDnCreate(&h) failed: cuSolver internal error": (
        "CUSOLVER_STATUS_INTERNAL_ERROR 7 cusolverDnCreate"
    ),
    XLA + "NCCL operation ncclGroupEnd() failed: invalid usage": "ncclInvalidUsage 5 ncclGroupEnd",
    "ncclCommInitRank failed: invalid usage": "ncclInvalidUsage 5 ncclCommInitRank",
    "cufftExecC2C failed with status 6": "CUFFT_EXEC_FAILED 6 cufftExecC2C",
    "AssertionError: ncclAllReduce returned 4": "ncclInvalidArgument 4 ncclAllReduce",
}


@pytest.mark.parametrize("line", STATUSES)
def test_a_librarys_status_is_read(line):
    cause = only_cause(line)
    found = f"{cause['code']['name']} {cause['code']['number']} {cause['routine'] or ''}"
    assert found.strip() == STATUSES[line]
    assert cause["next"]


@pytest.mark.parametrize(
    "line",
    [
        "plan: CUFFT_C2C, CUFFT_FORWARD, CUFFT_SUCCESS, CUSOLVER_STATUS_SUCCESS",
        "if (result == CUFFT_EXEC_FAILED || status != ncclInvalidUsage) stop();",
        "node:1:1 [0] NCCL INFO NCCL_ASYNC_ERROR_HANDLING set by environment to 1",
        "node:1:1 [0] NCCL INFO ncclCommInitRank comm 0x10 rank 0 nranks 2 - Init COMPLETE",
        "ncclCommCount returned 2",
        "cuFFT version 11, NCCL 2",
        "a.py:3: UserWarning: Plan failed with a cudnnException: CUDNN_STATUS_NOT_SUPPORTED",
    ],
)
def test_talk_of_a_library_leaves_a_clean_run_clean(line):
    assert kinds(f"{line}\n{log('cpp-clean')}") == []


def torch_nccl(words, name, reason):
    return (
        "Traceback (most recent call last):\n"
        '  File "train.py", line 7, in main\n'
        "    dist.barrier()\n"
        f"torch.distributed.DistBackendError: NCCL error in: a.hpp:2, {words}, NCCL version 2.2\n"
        f"{name}: Something failed.\nLast error:\n{reason}\n"
    )


def test_nccls_error_gives_way_to_the_cuda_error_inside_it():
    reason = "Cuda failure 2 'out of memory'"
    text = torch_nccl("unhandled cuda error", "ncclUnhandledCudaError", reason)
    cause = only_cause(prefixed(text, "[rank1]: "))
    assert cause["message"] == "a CUDA call inside NCCL failed with CUDA_ERROR_OUT_OF_MEMORY (2)"
    assert (cause["noticed_at"], cause["processes"]) == ("train.py:7 in main", ["rank1"])


@pytest.mark.parametrize("label", ["", "[rank1]: "])
def test_nccls_own_reason_is_kept(label):
    text = torch_nccl("invalid usage", "ncclInvalidUsage", "Both rank 0 and rank 1 use one GPU")
    cause = only_cause(prefixed(text, label))
    assert "NCCL says: Both rank 0 and rank 1 use one GPU" in cause["details"]
    assert (cause["count"], cause["python"]) == (1, ["train.py:7 in main"])


def test_a_collective_that_times_out_on_every_rank_is_one_cause():
    line = "[rank{}]: Watchdog caught collective operation timeout: WorkNCCL(OpType=ALLREDUCE, a)\n"
    cause = only_cause(line.format(0) + line.format(1))
    assert (cause["kind"], cause["processes"]) == ("collective-timeout", ["rank0", "rank1"])
    assert "ALLREDUCE" in cause["message"]


def test_a_librarys_failure_after_a_fault_follows_from_it():
    assert kinds(log("traceback-far") + "CuFFTError: CUFFT_EXEC_FAILED") == ["sticky-error"]
    assert len(kinds(log("traceback-far") + "CuFFTError: CUFFT_INVALID_SIZE")) == 2


@pytest.mark.parametrize("name", ["traceback-far", "traceback-cupy", "cpp-null", "cpp-api"])
def test_advice_is_silent_about_cublas_where_the_log_is(name):
    assert "cuBLAS" not in as_text(explained(log(name)))


@pytest.mark.parametrize(
    ("line", "first_step"),
    [
        (
            "RuntimeError: CUDA error: misaligned address",
            "rerun under `cublas-safe run --sanitize`",
        ),
        ("main.cu:3: CUDA error: misaligned address", "rerun under compute-sanitizer"),
        (
            "RuntimeError: CUDA error: misaligned address\nRuntimeError: cublasSgemm returned 13",
            "rerun under `cublas-safe run` to check the cuBLAS calls",
        ),
        ("cufftExecC2C failed with 6", "for a Python program, rerun under `cublas-safe run`"),
        ("RuntimeError: CUBLAS_STATUS_NOT_INITIALIZED", "check that the GPU has free memory"),
        ("ncclSystemError: A system call failed.", "rerun with NCCL_DEBUG=INFO"),
    ],
)
def test_advice_fits_the_log(line, first_step):
    assert only_cause(line)["next"][0].startswith(first_step)
