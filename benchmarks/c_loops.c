/* The unchecked calls, looped in C so that no interpreter is in the measurement. The functions
 * arrive as pointers: linking could bring in a second cuBLAS, and would need the toolkit. */
#include <stddef.h>

enum { NO_TRANSPOSE = 0 };

typedef int sgemm_function(void *handle, int transa, int transb, int m, int n, int k, const float *alpha,
                           const float *A, int lda, const float *B, int ldb, const float *beta, float *C,
                           int ldc);
typedef int memcpy_function(void *dst, const void *src, size_t count, int kind);

/* out = a @ b, all row-major, which cuBLAS sees as the product of the transposes in reverse. */
int loop_sgemm(sgemm_function *sgemm, void *handle, const float *a, const float *b, float *out, int m, int n,
               int k, int calls) {
    const float one = 1, zero = 0;
    int status = 0;
    for (int i = 0; i < calls && status == 0; i++)
        status = sgemm(handle, NO_TRANSPOSE, NO_TRANSPOSE, n, m, k, &one, b, n, a, k, &zero, out, n);
    return status;
}

int loop_memcpy(memcpy_function *copy, void *dst, const void *src, size_t count, int kind, int calls) {
    int status = 0;
    for (int i = 0; i < calls && status == 0; i++) status = copy(dst, src, count, kind);
    return status;
}
