/* The calls that guard.py times. Each routine arrives as an argument and is never stored: the
 * hooks would find its address in this library's data, and replace it with the thunk's. */
enum { NO_TRANSPOSE = 0, FLOAT32 = 0, COMPUTE_INT32 = 72, DEFAULT_ALGORITHM = -1 };

typedef int sgemm_function(void *handle, int transa, int transb, int m, int n, int k, const float *alpha,
                           const float *A, int lda, const float *B, int ldb, const float *beta, float *C,
                           int ldc);
typedef int gemm_ex_function(void *handle, int transa, int transb, int m, int n, int k, const void *alpha,
                             const void *A, int Atype, int lda, const void *B, int Btype, int ldb,
                             const void *beta, void *C, int Ctype, int ldc, int computeType, int algo);

/* Each loop returns its last call's status. */
int loop_sgemm(sgemm_function *sgemm, void *handle, const float *a, const float *b, float *c, int n,
               int calls) {
    const float one = 1, zero = 0;
    int status = 0, ld = n ? n : 1;
    for (int i = 0; i < calls; i++)
        status = sgemm(handle, NO_TRANSPOSE, NO_TRANSPOSE, n, n, n, &one, a, ld, b, ld, &zero, c, ld);
    return status;
}

/* Integer arithmetic on floats: the guard checks every operand, and then notes that cuBLAS has declined. */
int loop_unsupported(gemm_ex_function *gemm, void *handle, const float *a, const float *b, float *c, int n,
                     int calls) {
    const int one = 1, zero = 0;
    int status = 0;
    for (int i = 0; i < calls; i++)
        status = gemm(handle, NO_TRANSPOSE, NO_TRANSPOSE, n, n, n, &one, a, FLOAT32, n, b, FLOAT32, n, &zero,
                      c, FLOAT32, n, COMPUTE_INT32, DEFAULT_ALGORITHM);
    return status;
}

int add_0(void) { return 0; }
int add_4(int a, int b, int c, int d) { return a + b + c + d; }
int add_14(int a, int b, int c, int d, int e, int f, int g, int h, int i, int j, int k, int l, int m, int n) {
    return a + b + c + d + e + f + g + h + i + j + k + l + m + n;
}
int take_3(const float *a, const float *b, float *c) { return a != b && b != c; }
