/* cuBLAS's GEMM entry points: every precision, batching scheme and integer width. */
#include "core/arithmetic.h"
#include "blas.h"

static cublasStatus_t gemm(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb,
                           int64_t m, int64_t n, int64_t k, const void *alpha, const void *beta,
                           struct sim_matrix A, struct sim_matrix B, struct sim_matrix C, int64_t batch,
                           bool tables, cublasComputeType_t compute) {
    SIM_LOCK;
    SIM_TRY(sim_check_handle(handle));
    SIM_TRY(sim_set_operation(&A, transa));
    SIM_TRY(sim_set_operation(&B, transb));
    SIM_BLAS_ARGUMENT(A.ld > 0 && B.ld > 0 && C.ld > 0);
    struct sim_gemm call = {.m = m,
                            .n = n,
                            .k = k,
                            .batch = batch,
                            .operands = {A, B, C, C},
                            .tables = tables,
                            .compute = compute,
                            .device_scalars = handle->pointer_mode == CUBLAS_POINTER_MODE_DEVICE,
                            .alpha_address = alpha,
                            .beta_address = beta};
    return sim_launch_gemm(&call, false, handle->stream);
}

#define HEAD(Int) \
    cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, Int m, Int n, Int k, \
        const void *alpha
#define MATRIX(address, type, ld, stride) \
    (struct sim_matrix) { address, type, ld, stride, false, false }
#define CALL(Atype, Btype, Ctype, strideA, strideB, strideC, batch, tables, compute) \
    gemm(handle, transa, transb, m, n, k, alpha, beta, MATRIX(A, Atype, lda, strideA), \
         MATRIX(B, Btype, ldb, strideB), MATRIX(C, Ctype, ldc, strideC), batch, tables, compute)

#define DEFINE_TYPED(plain, letter, type, compute, suffix, Int) \
    SIM_EXPORT cublasStatus_t plain##suffix(HEAD(Int), const void *A, Int lda, const void *B, Int ldb, \
                                            const void *beta, void *C, Int ldc) { \
        return CALL(type, type, type, 0, 0, 0, 1, false, compute); \
    } \
    SIM_EXPORT cublasStatus_t cublas##letter##gemmBatched##suffix(HEAD(Int), const void *A, Int lda, \
                                                                  const void *B, Int ldb, const void *beta, \
                                                                  void *C, Int ldc, Int batch) { \
        return CALL(type, type, type, 0, 0, 0, batch, true, compute); \
    } \
    SIM_EXPORT cublasStatus_t cublas##letter##gemmStridedBatched##suffix( \
        HEAD(Int), const void *A, Int lda, long long strideA, const void *B, Int ldb, long long strideB, \
        const void *beta, void *C, Int ldc, long long strideC, Int batch) { \
        return CALL(type, type, type, strideA, strideB, strideC, batch, false, compute); \
    }

#define EX_OPERANDS(Int) \
    const void *A, cudaDataType Atype, Int lda, const void *B, cudaDataType Btype, Int ldb, \
        const void *beta, void *C, cudaDataType Ctype, Int ldc
#define EX_TAIL cublasComputeType_t compute, cublasGemmAlgo_t algo __attribute__((unused))

#define DEFINE_ALL(suffix, Int) \
    DEFINE_TYPED(cublasSgemm_v2, S, CUDA_R_32F, CUBLAS_COMPUTE_32F, suffix, Int) \
    DEFINE_TYPED(cublasDgemm_v2, D, CUDA_R_64F, CUBLAS_COMPUTE_64F, suffix, Int) \
    DEFINE_TYPED(cublasCgemm_v2, C, CUDA_C_32F, CUBLAS_COMPUTE_32F, suffix, Int) \
    DEFINE_TYPED(cublasZgemm_v2, Z, CUDA_C_64F, CUBLAS_COMPUTE_64F, suffix, Int) \
    DEFINE_TYPED(cublasHgemm, H, CUDA_R_16F, CUBLAS_COMPUTE_16F, suffix, Int) \
    SIM_EXPORT cublasStatus_t cublasGemmEx##suffix(HEAD(Int), EX_OPERANDS(Int), EX_TAIL) { \
        return CALL(Atype, Btype, Ctype, 0, 0, 0, 1, false, compute); \
    } \
    SIM_EXPORT cublasStatus_t cublasGemmBatchedEx##suffix(HEAD(Int), EX_OPERANDS(Int), Int batch, EX_TAIL) { \
        return CALL(Atype, Btype, Ctype, 0, 0, 0, batch, true, compute); \
    } \
    SIM_EXPORT cublasStatus_t cublasGemmStridedBatchedEx##suffix( \
        HEAD(Int), const void *A, cudaDataType Atype, Int lda, long long strideA, const void *B, \
        cudaDataType Btype, Int ldb, long long strideB, const void *beta, void *C, cudaDataType Ctype, \
        Int ldc, long long strideC, Int batch, EX_TAIL) { \
        return CALL(Atype, Btype, Ctype, strideA, strideB, strideC, batch, false, compute); \
    }

DEFINE_ALL(, int)
DEFINE_ALL(_64, int64_t)

/* Each group is a batch of its own, and the tables run through all of them. */
#define DEFINE_GROUPED(name, Int, Atyped, Btyped, Ctyped, tail, Atype, Btype, Ctype, compute) \
    SIM_EXPORT cublasStatus_t name( \
        cublasHandle_t handle, const cublasOperation_t *transa, const cublasOperation_t *transb, \
        const Int *m, const Int *n, const Int *k, const char *alpha, void **A LIST Atyped, const Int *lda, \
        void **B LIST Btyped, const Int *ldb, const char *beta, void **C LIST Ctyped, const Int *ldc, \
        Int groups, const Int *sizes LIST tail) { \
        SIM_BLAS_ARGUMENT(groups >= 0); \
        size_t scale = sim_type_bytes(cs_scale_type(compute, Ctype)); \
        for (int64_t i = 0, at = 0; i < groups; at += sizes[i++]) \
            SIM_TRY(gemm(handle, transa[i], transb[i], m[i], n[i], k[i], alpha + i * scale, \
                         beta + i * scale, MATRIX(A + at, Atype, lda[i], 0), \
                         MATRIX(B + at, Btype, ldb[i], 0), MATRIX(C + at, Ctype, ldc[i], 0), sizes[i], true, \
                         compute)); \
        return CUBLAS_STATUS_SUCCESS; \
    }
#define LIST(...) __VA_ARGS__
#define DEFINE_ALL_GROUPED(suffix, Int) \
    DEFINE_GROUPED(cublasSgemmGroupedBatched##suffix, Int, (), (), (), (), CUDA_R_32F, CUDA_R_32F, \
                   CUDA_R_32F, CUBLAS_COMPUTE_32F) \
    DEFINE_GROUPED(cublasDgemmGroupedBatched##suffix, Int, (), (), (), (), CUDA_R_64F, CUDA_R_64F, \
                   CUDA_R_64F, CUBLAS_COMPUTE_64F) \
    DEFINE_GROUPED(cublasGemmGroupedBatchedEx##suffix, Int, (, cudaDataType Atype), (, cudaDataType Btype), \
                   (, cudaDataType Ctype), (, cublasComputeType_t compute), Atype, Btype, Ctype, compute)

DEFINE_ALL_GROUPED(, int)
DEFINE_ALL_GROUPED(_64, int64_t)
