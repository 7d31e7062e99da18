/* cuBLASLt's heuristic and matmul. The one algorithm is as demanding as a real one may be: it
 * relies on the alignments that the preference promised, and wants a workspace for a long k. */
#include "blas.h"

#define ALGORITHM_MARK 0x73696d616c676fu
#define WORKSPACE_BYTES 1024
#define WORKSPACE_FROM_K 256

struct algorithm {
    uint64_t mark, workspace_bytes, alignment[SIM_OPERANDS];
};

_Static_assert(sizeof(struct algorithm) <= sizeof(cublasLtMatmulAlgo_t), "must fit NVIDIA's type");

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle) {
    SIM_LOCK;
    SIM_BLAS_ARGUMENT(handle);
    SIM_REQUIRE(!sim_bind_context(), CUBLAS_STATUS_NOT_INITIALIZED);
    SIM_REQUIRE(*handle = sim_handle_new(SIM_LT, 1), CUBLAS_STATUS_ALLOC_FAILED);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
    SIM_LOCK;
    SIM_REQUIRE(sim_handle_delete(SIM_LT, handle), CUBLAS_STATUS_NOT_INITIALIZED);
    return CUBLAS_STATUS_SUCCESS;
}

#define LAYOUT(name) sim_lt_attribute(layout, CUBLASLT_MATRIX_LAYOUT_##name)
#define OPERATION(name) sim_lt_attribute(operation, CUBLASLT_MATMUL_DESC_##name)

struct extent {
    int64_t rows, columns, batch; /* of op(X) */
};

static cublasStatus_t read_layout(cublasLtMatrixLayout_t layout, cublasOperation_t op,
                                  struct sim_matrix *matrix, struct extent *extent) {
    SIM_BLAS_ARGUMENT(sim_handle_live(SIM_LT_LAYOUT, layout));
    uint64_t rows = LAYOUT(ROWS), columns = LAYOUT(COLS);
    bool row_major = LAYOUT(ORDER) == CUBLASLT_ORDER_ROW;
    SIM_REQUIRE(rows <= INT32_MAX && columns <= INT32_MAX && LAYOUT(LD) <= INT32_MAX,
                CUBLAS_STATUS_NOT_SUPPORTED);
    if ((!row_major && LAYOUT(ORDER) != CUBLASLT_ORDER_COL) || LAYOUT(PLANE_OFFSET))
        return sim_unsupported("cublasLtMatmul", "a tiled or planar layout", CUBLAS_STATUS_NOT_SUPPORTED);
    *matrix = (struct sim_matrix){.type = LAYOUT(TYPE),
                                  .ld = LAYOUT(LD),
                                  .stride = LAYOUT(STRIDED_BATCH_OFFSET),
                                  .transposed = row_major};
    *extent = op == CUBLAS_OP_N ? (struct extent){rows, columns, LAYOUT(BATCH_COUNT)}
                                : (struct extent){columns, rows, LAYOUT(BATCH_COUNT)};
    return sim_set_operation(matrix, op);
}

static cublasStatus_t read_problem(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                   const cublasLtMatrixLayout_t layouts[SIM_OPERANDS],
                                   struct sim_gemm *gemm) {
    /* A cuBLAS handle is documented to serve as a cuBLASLt handle too. */
    SIM_REQUIRE(sim_handle_live(SIM_LT, handle) || sim_handle_live(SIM_BLAS, handle),
                CUBLAS_STATUS_NOT_INITIALIZED);
    SIM_BLAS_ARGUMENT(sim_handle_live(SIM_LT_OPERATION, operation));
    *gemm = (struct sim_gemm){.compute = OPERATION(COMPUTE_TYPE),
                              .through_lt = true,
                              .device_scalars = OPERATION(POINTER_MODE) == CUBLAS_POINTER_MODE_DEVICE};
    cublasOperation_t ops[] = {OPERATION(TRANSA), OPERATION(TRANSB), CUBLAS_OP_N, CUBLAS_OP_N};
    struct extent extents[SIM_OPERANDS];
    for (int i = 0; i < SIM_OPERANDS; i++)
        SIM_TRY(read_layout(layouts[i], ops[i], &gemm->operands[i], &extents[i]));
    gemm->m = extents[SIM_D].rows;
    gemm->n = extents[SIM_D].columns;
    gemm->k = extents[SIM_A].columns;
    gemm->batch = extents[SIM_D].batch;
    for (int i = 0; i < SIM_OPERANDS; i++)
        SIM_BLAS_ARGUMENT(extents[i].rows == (i == SIM_B ? gemm->k : gemm->m) &&
                          extents[i].columns == (i == SIM_A ? gemm->k : gemm->n) &&
                          extents[i].batch == gemm->batch);
    SIM_TRY(sim_check_gemm(gemm));
    SIM_REQUIRE(OPERATION(SCALE_TYPE) == sim_scale_type(gemm) && OPERATION(TRANSC) == CUBLAS_OP_N,
                CUBLAS_STATUS_NOT_SUPPORTED);
    bool simulated = OPERATION(EPILOGUE) == CUBLASLT_EPILOGUE_DEFAULT &&
                     (gemm->device_scalars || OPERATION(POINTER_MODE) == CUBLAS_POINTER_MODE_HOST);
    if (simulated) return CUBLAS_STATUS_SUCCESS;
    return sim_unsupported("cublasLtMatmul", "an epilogue, or scales in a vector",
                           CUBLAS_STATUS_NOT_SUPPORTED);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t A, cublasLtMatrixLayout_t B,
                                              cublasLtMatrixLayout_t C, cublasLtMatrixLayout_t D,
                                              cublasLtMatmulPreference_t preference, int requested,
                                              cublasLtMatmulHeuristicResult_t *results, int *returned) {
    SIM_LOCK;
    SIM_BLAS_ARGUMENT(sim_handle_live(SIM_LT_PREFERENCE, preference));
    SIM_BLAS_ARGUMENT(requested > 0 && results && returned);
    sim_trace("heuristic", 0);
    *returned = 0;
    struct sim_gemm gemm;
    SIM_TRY(read_problem(handle, operation, (cublasLtMatrixLayout_t[]){A, B, C, D}, &gemm));
    struct algorithm algorithm = {.mark = ALGORITHM_MARK};
    for (int i = 0; i < SIM_OPERANDS; i++) {
        int attribute = CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i;
        algorithm.alignment[i] = (uint32_t)sim_lt_attribute(preference, attribute);
        SIM_BLAS_ARGUMENT(algorithm.alignment[i]);
    }
    uint64_t allowed = sim_lt_attribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
    if (gemm.k >= WORKSPACE_FROM_K && allowed >= WORKSPACE_BYTES) algorithm.workspace_bytes = WORKSPACE_BYTES;
    *results = (cublasLtMatmulHeuristicResult_t){.workspaceSize = algorithm.workspace_bytes, .wavesCount = 1};
    memcpy(&results->algo, &algorithm, sizeof algorithm);
    *returned = 1;
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t apply_algorithm(const cublasLtMatmulAlgo_t *algo, struct sim_gemm *gemm,
                                      void *workspace, size_t workspace_bytes) {
    struct algorithm algorithm;
    memcpy(&algorithm, algo, sizeof algorithm);
    SIM_BLAS_ARGUMENT(algorithm.mark == ALGORITHM_MARK);
    for (int i = 0; i < SIM_OPERANDS; i++)
        SIM_REQUIRE((uintptr_t)gemm->operands[i].address % algorithm.alignment[i] == 0,
                    CUBLAS_STATUS_NOT_SUPPORTED);
    if (!algorithm.workspace_bytes) return CUBLAS_STATUS_SUCCESS;
    uintptr_t address = (uintptr_t)workspace;
    SIM_BLAS_ARGUMENT(workspace_bytes >= algorithm.workspace_bytes &&
                      address % SIM_WORKSPACE_ALIGNMENT == 0 &&
                      sim_copy_span(address, algorithm.workspace_bytes, CU_MEMORYTYPE_DEVICE, SIM_WRITE));
    gemm->workspace = workspace;
    gemm->workspace_bytes = algorithm.workspace_bytes;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, const void *alpha,
                              const void *A, cublasLtMatrixLayout_t Adesc, const void *B,
                              cublasLtMatrixLayout_t Bdesc, const void *beta, const void *C,
                              cublasLtMatrixLayout_t Cdesc, void *D, cublasLtMatrixLayout_t Ddesc,
                              const cublasLtMatmulAlgo_t *algo, void *workspace, size_t workspace_bytes,
                              CUstream stream) {
    SIM_LOCK;
    struct sim_gemm gemm;
    const cublasLtMatrixLayout_t layouts[] = {Adesc, Bdesc, Cdesc, Ddesc};
    SIM_TRY(read_problem(handle, operation, layouts, &gemm));
    const void *addresses[] = {A, B, C, D};
    for (int i = 0; i < SIM_OPERANDS; i++) gemm.operands[i].address = addresses[i];
    gemm.alpha_address = alpha;
    gemm.beta_address = beta;
    if (algo) SIM_TRY(apply_algorithm(algo, &gemm, workspace, workspace_bytes));
    return sim_launch_gemm(&gemm, stream);
}
