/* cublasSetVector and its relatives: strided copies between the host and the device. */
#include "blas.h"

static cublasStatus_t transfer(bool to_device, int64_t rows, int64_t columns, int64_t item, const void *src,
                               int64_t src_ld, void *dst, int64_t dst_ld, CUstream stream) {
    SIM_BLAS_ARGUMENT(rows >= 0 && columns >= 0 && item > 0 && src_ld > 0 && dst_ld > 0);
    if (!rows || !columns) return CUBLAS_STATUS_SUCCESS;
    struct sim_copy_end to = {(uintptr_t)dst, CU_MEMORYTYPE_HOST, cs_multiply(dst_ld, item)};
    struct sim_copy_end from = {(uintptr_t)src, CU_MEMORYTYPE_HOST, cs_multiply(src_ld, item)};
    (to_device ? &to : &from)->side = CU_MEMORYTYPE_DEVICE;
    bool failed = sim_bind_context() || sim_copy_rows(to, from, cs_multiply(rows, item), columns, stream);
    return failed ? CUBLAS_STATUS_MAPPING_ERROR : CUBLAS_STATUS_SUCCESS;
}

/* A vector is a matrix of one row, whose leading dimension is the increment. */
#define DEFINE_TRANSFERS(verb, to_device, suffix, Int) \
    cublasStatus_t cublas##verb##MatrixAsync##suffix(Int rows, Int columns, Int item, const void *A, \
                                                     Int lda, void *B, Int ldb, CUstream stream) { \
        return transfer(to_device, rows, columns, item, A, lda, B, ldb, stream); \
    } \
    cublasStatus_t cublas##verb##VectorAsync##suffix(Int n, Int item, const void *x, Int incx, void *y, \
                                                     Int incy, CUstream stream) { \
        return transfer(to_device, 1, n, item, x, incx, y, incy, stream); \
    }

DEFINE_TRANSFERS(Set, true, , int)
DEFINE_TRANSFERS(Set, true, _64, int64_t)
DEFINE_TRANSFERS(Get, false, , int)
DEFINE_TRANSFERS(Get, false, _64, int64_t)
