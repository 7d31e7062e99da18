/* A library with the classic mistake, for `cublas-safe demo`. It knows nothing of cublas_safe.
 * examples/host_pointer/multiply.cu is the same in ordinary CUDA. */
#include <stddef.h>

int cuMemAlloc_v2(float **address, size_t bytes);
int cuMemFree_v2(float *address);
int cuMemcpyHtoD_v2(float *dst, const float *src, size_t bytes);
int cuMemcpyDtoH_v2(float *dst, const float *src, size_t bytes);
int cublasCreate_v2(void **handle);
int cublasDestroy_v2(void *handle);
int cublasSgemm_v2(void *handle, int transa, int transb, int m, int n, int k, const float *alpha,
                   const float *A, int lda, const float *B, int ldb, const float *beta, float *C, int ldc);

static inline __attribute__((always_inline)) void multiply(const float *a, const float *b, float *c, int n,
                                                           int repaired) {
    const float one = 1, zero = 0;
    size_t bytes = sizeof *a * (size_t)n * (size_t)n;
    float *d_a = NULL, *d_b = NULL, *d_c = NULL;
    void *handle;
    if (cublasCreate_v2(&handle)) return;
    cuMemAlloc_v2(&d_a, bytes);
    cuMemAlloc_v2(&d_b, bytes);
    cuMemAlloc_v2(&d_c, bytes);
    cuMemcpyHtoD_v2(d_a, a, bytes);
    cuMemcpyHtoD_v2(d_b, b, bytes);
    if (repaired) cublasSgemm_v2(handle, 0, 0, n, n, n, &one, d_a, n, d_b, n, &zero, d_c, n);
    else cublasSgemm_v2(handle, 0, 0, n, n, n, &one, a, n, b, n, &zero, c, n);
    cuMemcpyDtoH_v2(c, d_c, bytes);
    cuMemFree_v2(d_a);
    cuMemFree_v2(d_b);
    cuMemFree_v2(d_c);
    cublasDestroy_v2(handle);
}

void run(const float *a, const float *b, float *c, int n) { multiply(a, b, c, n, 0); }
void run_repaired(const float *a, const float *b, float *c, int n) { multiply(a, b, c, n, 1); }
