/* cuBLAS handles and their settings, and the legacy API's hidden handle. */
#include "blas.h"

CS_CUBLAS_FUNCTIONS(SIM_DECLARE)

cublasStatus_t sim_check_handle(cublasHandle_t handle) {
    SIM_REQUIRE(handle, CUBLAS_STATUS_NOT_INITIALIZED);
    SIM_REQUIRE(sim_handle_live(SIM_BLAS, handle), CUBLAS_STATUS_EXECUTION_FAILED);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t sim_submit_blas(CUstream handle, const struct sim_work *work, const void *arguments) {
    SIM_LOCK;
    CUstream stream;
    bool failed = sim_bind_context() || sim_find_stream(handle, &stream) ||
                  stream->context != sim_current_context() || sim_submit(handle, work, arguments);
    return failed ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}

#define ENTER(handle) \
    SIM_LOCK; \
    SIM_TRY(sim_check_handle(handle))

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle) {
    SIM_LOCK;
    SIM_BLAS_ARGUMENT(handle);
    SIM_REQUIRE(!sim_bind_context() && !sim_current_context()->fault, CUBLAS_STATUS_NOT_INITIALIZED);
    SIM_REQUIRE(!sim_check_unsafe_call(), CUBLAS_STATUS_ALLOC_FAILED);
    SIM_REQUIRE(*handle = sim_handle_new(SIM_BLAS, sizeof **handle), CUBLAS_STATUS_ALLOC_FAILED);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
    ENTER(handle);
    sim_handle_delete(SIM_BLAS, handle);
    return CUBLAS_STATUS_SUCCESS;
}

#define DEFINE_SETTING(getter, setter, Type, field, valid) \
    cublasStatus_t getter(cublasHandle_t handle, Type *value) { \
        ENTER(handle); \
        SIM_BLAS_ARGUMENT(value); \
        *value = handle->field; \
        return CUBLAS_STATUS_SUCCESS; \
    } \
    cublasStatus_t setter(cublasHandle_t handle, Type value) { \
        ENTER(handle); \
        SIM_BLAS_ARGUMENT(valid); \
        handle->field = value; \
        return CUBLAS_STATUS_SUCCESS; \
    }

#define LAST_MATH_MODE 4

DEFINE_SETTING(cublasGetStream_v2, cublasSetStream_v2, CUstream, stream, true)
DEFINE_SETTING(cublasGetPointerMode_v2, cublasSetPointerMode_v2, cublasPointerMode_t, pointer_mode,
               value == CUBLAS_POINTER_MODE_HOST || value == CUBLAS_POINTER_MODE_DEVICE)
DEFINE_SETTING(cublasGetMathMode, cublasSetMathMode, cublasMath_t, math_mode,
               (unsigned)(value & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION) <= LAST_MATH_MODE)
DEFINE_SETTING(cublasGetAtomicsMode, cublasSetAtomicsMode, int, atomics_mode, value == 0 || value == 1)
DEFINE_SETTING(cublasGetSmCountTarget, cublasSetSmCountTarget, int, processors, value >= 0)

/* The plain GEMMs here need no scratch memory, so the workspace is only checked. */
cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void *workspace, size_t bytes) {
    ENTER(handle);
    SIM_BLAS_ARGUMENT((uintptr_t)workspace % SIM_WORKSPACE_ALIGNMENT == 0);
    return CUBLAS_STATUS_SUCCESS;
}

static cublasHandle_t legacy_handle;
static _Thread_local cublasStatus_t legacy_error;

/* Legacy routines initialise the library themselves if cublasInit was never called. */
cublasStatus_t sim_legacy_handle(cublasHandle_t *handle) {
    SIM_LOCK;
    if (!legacy_handle) SIM_TRY(cublasCreate_v2(&legacy_handle));
    *handle = legacy_handle;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t sim_legacy_status(cublasStatus_t status) { return legacy_error = status; }

int sim_legacy_option(char letter, const char *allowed) {
    return letter && strchr(allowed, cs_upper(letter)) ? cs_letter(letter) : -1;
}

cublasStatus_t cublasGetError(void) {
    cublasStatus_t error = legacy_error;
    legacy_error = CUBLAS_STATUS_SUCCESS;
    return error;
}

cublasStatus_t cublasInit(void) {
    cublasHandle_t handle;
    return sim_legacy_handle(&handle);
}

cublasStatus_t cublasSetKernelStream(CUstream stream) {
    cublasHandle_t handle;
    SIM_TRY(sim_legacy_handle(&handle));
    return cublasSetStream_v2(handle, stream);
}

cublasStatus_t cublasShutdown(void) {
    SIM_LOCK;
    cublasStatus_t status = cublasDestroy_v2(legacy_handle);
    legacy_handle = NULL;
    return status;
}

cublasStatus_t cublasAlloc(int count, int item, void **address) {
    SIM_BLAS_ARGUMENT(count > 0 && item > 0 && address);
    SIM_REQUIRE(!sim_bind_context(), CUBLAS_STATUS_NOT_INITIALIZED);
    SIM_REQUIRE(!cuMemAlloc_v2((CUdeviceptr *)address, (size_t)count * item), CUBLAS_STATUS_ALLOC_FAILED);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasFree(void *address) {
    return cuMemFree_v2((uintptr_t)address) ? CUBLAS_STATUS_INTERNAL_ERROR : CUBLAS_STATUS_SUCCESS;
}
