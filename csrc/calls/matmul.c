/* Chooses and launches the cuBLAS kernel for a product whose pointers were already checked. */
#include "matmul.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WORKSPACE = 32 << 20 };

/* Made on first use and kept for the life of the process. */
typedef struct {
    pthread_mutex_t lock;
    cublasLtHandle_t lt;
    cublasHandle_t classic;
    CUmemoryPool pool;
    CUdeviceptr workspace; /* for the default stream alone */
    size_t workspace_bytes;
} device_state;

static device_state devices[CS_MAX_DEVICES] = {
    [0 ... CS_MAX_DEVICES - 1] = {.lock = PTHREAD_MUTEX_INITIALIZER}};

static cublasComputeType_t compute_type(int type) {
    if (cs_is_double(type)) return CUBLAS_COMPUTE_64F;
    /* With this variable, plain 32F rounds float32 to TF32. Only the pedantic type ignores it. */
    const char *override = getenv("NVIDIA_TF32_OVERRIDE");
    bool rounds = override && strcmp(override, "0") && (type == CUDA_R_32F || type == CUDA_C_32F);
    return rounds ? CUBLAS_COMPUTE_32F_PEDANTIC : CUBLAS_COMPUTE_32F;
}

static int prepare_device(int device) {
    device_state *state = &devices[device];
    int status = 0;
    pthread_mutex_lock(&state->lock);
    if (!state->lt) {
        CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                     .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
        uint64_t keep = 2 * MAX_WORKSPACE;
        int make_streams_wait = 0;
        status = cs_cublas_status(cs_blas.cublasLtCreate(&state->lt));
        /* Without a pool, the kernels that need no workspace still run. */
        if (!status && !cs_cu.cuMemPoolCreate(&state->pool, &properties)) {
            cs_cu.cuMemPoolSetAttribute(state->pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep);
            cs_cu.cuMemPoolSetAttribute(state->pool, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES,
                                        &make_streams_wait);
        }
    }
    pthread_mutex_unlock(&state->lock);
    return status;
}

static cublasStatus_t describe(cs_matmul *matmul) {
    const cs_product *p = &matmul->product;
    cudaDataType scale = p->itemsize == 2 ? CUDA_R_32F : p->type;
    int32_t batch = (int32_t)p->batch;
    cublasStatus_t status =
        cs_blas.cublasLtMatmulDescCreate(&matmul->operation, compute_type(p->type), scale);
    for (int i = 0; i < 2 && !status; i++)
        status = cs_blas.cublasLtMatmulDescSetAttribute(matmul->operation, CUBLASLT_MATMUL_DESC_TRANSA + i,
                                                        &p->op[i], sizeof p->op[i]);
    for (int i = 0; i < 3 && !status; i++) {
        int64_t rows, cols;
        cs_stored_shape(p, i, &rows, &cols);
        status = cs_blas.cublasLtMatrixLayoutCreate(&matmul->layouts[i], p->type, (uint64_t)rows,
                                                    (uint64_t)cols, p->ld[i]);
        if (status || batch == 1) continue;
        cs_blas.cublasLtMatrixLayoutSetAttribute(matmul->layouts[i], CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
                                                 &batch, sizeof batch);
        status = cs_blas.cublasLtMatrixLayoutSetAttribute(matmul->layouts[i],
                                                          CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                                          &p->stride[i], sizeof p->stride[i]);
    }
    return status;
}

static bool choose(cs_matmul *matmul, int index, uint64_t workspace) {
    cublasLtMatmulPreference_t wish;
    if (cs_blas.cublasLtMatmulPreferenceCreate(&wish)) return false;
    /* Partial sums stay in the compute type, or half-precision results would lose accuracy. */
    uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    cs_blas.cublasLtMatmulPreferenceSetAttribute(wish, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                                                 &reductions, sizeof reductions);
    cs_blas.cublasLtMatmulPreferenceSetAttribute(wish, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace,
                                                 sizeof workspace);
    /* The heuristic assumes 256-byte alignment unless it is told otherwise. */
    for (int attribute = CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
         attribute <= CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES; attribute++)
        cs_blas.cublasLtMatmulPreferenceSetAttribute(wish, attribute, &matmul->alignment,
                                                     sizeof matmul->alignment);
    int found = 0;
    cublasLtMatrixLayout_t *layouts = matmul->layouts;
    cublasStatus_t status = cs_blas.cublasLtMatmulAlgoGetHeuristic(
        devices[matmul->device].lt, matmul->operation, layouts[0], layouts[1], layouts[2], layouts[2], wish,
        1, &matmul->choices[index], &found);
    cs_blas.cublasLtMatmulPreferenceDestroy(wish);
    return !status && found;
}

/* A workspace allows a split sum, whose second launch costs more than a small product gains. */
static bool worth_a_workspace(const cs_product *p) {
    return p->k > 512 || (double)p->m * (double)p->n * (double)p->batch > 512.0 * 512.0;
}

int cs_matmul_new(const cs_product *product, int device, uint32_t alignment, cs_matmul **made) {
    cs_matmul *matmul = malloc(sizeof *matmul);
    if (!matmul) return cs_cublas_status(CUBLAS_STATUS_ALLOC_FAILED);
    *matmul = (cs_matmul){.device = device, .alignment = alignment, .product = *product};
    CUstreamCaptureMode mode = cs_relax_capture_mode();
    int status = prepare_device(device);
    if (!status && product->batch <= INT32_MAX && !describe(matmul)) {
        matmul->chosen[0] = choose(matmul, 0, 0);
        if (worth_a_workspace(product) && devices[device].pool)
            matmul->chosen[1] = choose(matmul, 1, MAX_WORKSPACE);
    }
    cs_restore_capture_mode(mode);
    if (status) cs_matmul_free(matmul);
    else *made = matmul;
    return status;
}

void cs_matmul_free(cs_matmul *matmul) {
    for (int i = 0; i < 3; i++)
        if (matmul->layouts[i]) cs_blas.cublasLtMatrixLayoutDestroy(matmul->layouts[i]);
    if (matmul->operation) cs_blas.cublasLtMatmulDescDestroy(matmul->operation);
    free(matmul);
}

typedef struct {
    const cs_matmul *matmul;
    void *a, *b, *c;
    const cs_scalar *alpha, *beta;
    CUstream stream;
} launch;

static int run_lt(const launch *l, int choice, CUdeviceptr workspace) {
    const cs_matmul *matmul = l->matmul;
    return cs_cublas_status(cs_blas.cublasLtMatmul(
        devices[matmul->device].lt, matmul->operation, l->alpha, l->a, matmul->layouts[0], l->b,
        matmul->layouts[1], l->beta, l->c, matmul->layouts[2], l->c, matmul->layouts[2],
        &matmul->choices[choice].algo, (void *)(uintptr_t)workspace, matmul->choices[choice].workspaceSize,
        l->stream));
}

/* The default stream keeps its workspace. The lock spans the launch, since a split sum is two
 * kernels, and another thread's must not land between them. */
static int run_with_kept_workspace(const launch *l, device_state *state, size_t bytes) {
    int status = 0;
    pthread_mutex_lock(&state->lock);
    if (state->workspace_bytes < bytes) {
        if (state->workspace) cs_cu.cuMemFreeAsync(state->workspace, l->stream);
        state->workspace = 0;
        status = cs_cu.cuMemAllocFromPoolAsync(&state->workspace, bytes, state->pool, l->stream);
        state->workspace_bytes = status ? 0 : bytes;
    }
    if (!status) status = run_lt(l, 1, state->workspace);
    pthread_mutex_unlock(&state->lock);
    return status;
}

static bool in_primary_context(int device) {
    CUcontext primary, current;
    return !cs_primary_context(device, &primary) && !cs_cu.cuCtxGetCurrent(&current) && current == primary;
}

/* Any other stream allocates one in stream order, so streams that run at once never share one. */
static int run_with_workspace(const launch *l) {
    device_state *state = &devices[l->matmul->device];
    size_t bytes = l->matmul->choices[1].workspaceSize;
    CUstreamCaptureMode mode = cs_relax_capture_mode();
    CUdeviceptr workspace;
    int status;
    if ((!l->stream || l->stream == CU_STREAM_LEGACY) && in_primary_context(l->matmul->device)) {
        status = run_with_kept_workspace(l, state, bytes);
    } else {
        status = cs_cu.cuMemAllocFromPoolAsync(&workspace, bytes, state->pool, l->stream);
        if (!status) {
            status = run_lt(l, 1, workspace);
            cs_cu.cuMemFreeAsync(workspace, l->stream);
        }
    }
    cs_restore_capture_mode(mode);
    return status;
}

/* For what cuBLASLt declines, such as a dimension or leading dimension past 2^31. */
static int run_classic(const launch *l) {
    const cs_product *p = &l->matmul->product;
    device_state *state = &devices[l->matmul->device];
    cublasStatus_t status = 0;
    pthread_mutex_lock(&state->lock);
    if (!state->classic) {
        CUstreamCaptureMode mode = cs_relax_capture_mode();
        status = cs_blas.cublasCreate_v2(&state->classic);
        cs_restore_capture_mode(mode);
        if (status) state->classic = NULL;
        else cs_blas.cublasSetMathMode(state->classic, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    }
    if (!status) status = cs_blas.cublasSetStream_v2(state->classic, l->stream);
    /* Every stream shares this handle, so it gets no workspace. Setting the stream undoes that. */
    if (!status) status = cs_blas.cublasSetWorkspace_v2(state->classic, NULL, 0);
    if (!status)
        status = cs_blas.cublasGemmStridedBatchedEx_64(
            state->classic, p->op[0], p->op[1], p->m, p->n, p->k, l->alpha, l->a, p->type, p->ld[0],
            p->stride[0], l->b, p->type, p->ld[1], p->stride[1], l->beta, l->c, p->type, p->ld[2],
            p->stride[2], p->batch, compute_type(p->type), CUBLAS_GEMM_DEFAULT);
    pthread_mutex_unlock(&state->lock);
    return cs_cublas_status(status);
}

int cs_matmul_run(const cs_matmul *matmul, const uint64_t at[3], const cs_scalar *alpha,
                  const cs_scalar *beta, CUstream stream, bool capturing) {
    launch l = {
        matmul, (void *)(uintptr_t)at[0], (void *)(uintptr_t)at[1], (void *)(uintptr_t)at[2], alpha, beta,
        stream};
    if (matmul->chosen[1]) {
        if (!matmul->choices[1].workspaceSize) return run_lt(&l, 1, 0);
        /* A graph outlives the call and may replay on any stream, so it gets no workspace. */
        int status = capturing ? CUDA_ERROR_OUT_OF_MEMORY : run_with_workspace(&l);
        if (status != CUDA_ERROR_OUT_OF_MEMORY) return status;
    }
    return matmul->chosen[0] ? run_lt(&l, 0, 0) : run_classic(&l);
}
