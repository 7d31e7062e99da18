/* A library with the classic mistake. It declares what it calls, so that it builds with no toolkit. */
#include <stddef.h>

int cuMemAlloc_v2(float **address, size_t bytes);
int cuMemFree_v2(float *address);
int cuMemcpyHtoD_v2(float *dst, const float *src, size_t bytes);
int cuMemcpyDtoH_v2(float *dst, const float *src, size_t bytes);
int cublasCreate_v2(void **handle);
int cublasDestroy_v2(void *handle);
int cublasSgemm_v2(void *handle, int transa, int transb, int m, int n, int k, const float *alpha,
                   const float *A, int lda, const float *B, int ldb, const float *beta, float *C, int ldc);

void square(const float *a, float *c, int n) {
    const float one = 1, zero = 0;
    size_t bytes = sizeof *a * (size_t)n * (size_t)n;
    float *d_a = NULL, *d_c = NULL;
    void *handle;
    if (cublasCreate_v2(&handle)) return;
    cuMemAlloc_v2(&d_a, bytes);
    cuMemAlloc_v2(&d_c, bytes);
    cuMemcpyHtoD_v2(d_a, a, bytes);
    cublasSgemm_v2(handle, 0, 0, n, n, n, &one, a, n, a, n, &zero, d_c, n);
    cuMemcpyDtoH_v2(c, d_c, bytes);
    cuMemFree_v2(d_a);
    cuMemFree_v2(d_c);
    cublasDestroy_v2(handle);
}
