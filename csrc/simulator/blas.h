/* What the simulator's cuBLAS and cuBLASLt share. */
#ifndef SIM_BLAS_H
#define SIM_BLAS_H

#include <complex.h>

#include "simulator.h"

#define SIM_WORKSPACE_ALIGNMENT 256

struct cublasContext {
    CUstream stream;
    cublasPointerMode_t pointer_mode;
    cublasMath_t math_mode;
    int atomics_mode, processors;
};

/* Column-major as stored; a row-major matrix is described as its transpose. */
struct sim_matrix {
    const void *address;
    cudaDataType type;
    int64_t ld, stride;
    bool transposed, conjugated;
};

enum { SIM_A, SIM_B, SIM_C, SIM_D, SIM_OPERANDS };

/* D = alpha op(A) op(B) + beta C, for each member of a batch. */
struct sim_gemm {
    int64_t m, n, k, batch;
    struct sim_matrix operands[SIM_OPERANDS];
    bool tables; /* each address is that of an array of pointers */
    cublasComputeType_t compute;
    bool through_lt, device_scalars;
    const void *alpha_address, *beta_address;
    double complex alpha, beta;
    const void *workspace;
    size_t workspace_bytes;
};

/* cublas.c */
cublasStatus_t sim_check_handle(cublasHandle_t handle);
cublasStatus_t sim_submit_blas(CUstream stream, const struct sim_work *work, const void *arguments);
int sim_legacy_option(char letter, const char *allowed); /* its number, or -1 */
cublasStatus_t sim_legacy_handle(cublasHandle_t *handle);
cublasStatus_t sim_legacy_status(cublasStatus_t status); /* kept for cublasGetError */

/* gemm.c */
cublasStatus_t sim_set_operation(struct sim_matrix *matrix, cublasOperation_t operation);
cudaDataType sim_scale_type(const struct sim_gemm *gemm); /* negative if the types do not mix */
cublasStatus_t sim_check_gemm(const struct sim_gemm *gemm);
cublasStatus_t sim_launch_gemm(struct sim_gemm *gemm, CUstream stream);
cublasStatus_t sim_gemm(cublasHandle_t handle, int transa, int transb, struct sim_gemm gemm);

/* arithmetic.c */
size_t sim_type_bytes(cudaDataType type); /* zero for a type that is not simulated */
bool sim_is_complex(cudaDataType type);
double complex sim_load(const void *address, cudaDataType type);
void sim_store(void *address, cudaDataType type, double complex x);
/* One member of the batch. An operand with null data is left out of the sum. */
void sim_multiply(const struct sim_gemm *gemm, char *const data[SIM_OPERANDS]);

/* lt_descriptors.c: the value of an integer attribute of a live descriptor. */
int64_t sim_lt_attribute(const void *descriptor, int attribute);

#endif
