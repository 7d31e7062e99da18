/* cuBLAS handles and their settings, and the legacy API's hidden handle. */
#include <stdatomic.h>
#include <stdio.h>

#include "blas.h"

cublasStatus_t sim_check_handle(cublasHandle_t handle) {
    SIM_REQUIRE(handle, CUBLAS_STATUS_NOT_INITIALIZED);
    SIM_REQUIRE(sim_handle_live(SIM_BLAS, handle), CUBLAS_STATUS_EXECUTION_FAILED);
    return CUBLAS_STATUS_SUCCESS;
}

#define ENTER(handle) \
    SIM_LOCK; \
    SIM_TRY(sim_check_handle(handle))

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle) {
    SIM_LOCK;
    SIM_BLAS_ARGUMENT(handle);
    SIM_REQUIRE(!sim_bind_context() && !sim_current_context()->fault,
                CUBLAS_STATUS_NOT_INITIALIZED);
    SIM_REQUIRE(!sim_check_unsafe_call(), CUBLAS_STATUS_ALLOC_FAILED);
    SIM_REQUIRE(*handle = sim_handle_new(SIM_BLAS, sizeof **handle), CUBLAS_STATUS_ALLOC_FAILED);
    return CUBLAS_STATUS_SUCCESS;
}

SIM_EXPORT cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
    ENTER(handle);
    sim_handle_delete(SIM_BLAS, handle);
    return CUBLAS_STATUS_SUCCESS;
}

#define DEFINE_SETTING(getter, setter, Type, field, valid) \
    SIM_EXPORT cublasStatus_t getter(cublasHandle_t handle, Type *value) { \
        ENTER(handle); \
        SIM_BLAS_ARGUMENT(value); \
        *value = handle->field; \
        return CUBLAS_STATUS_SUCCESS; \
    } \
    SIM_EXPORT cublasStatus_t setter(cublasHandle_t handle, Type value) { \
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
               (unsigned)(value & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION) <=
                   LAST_MATH_MODE)

/* The plain GEMMs here need no scratch memory, so the workspace is only checked. */
cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void *workspace, size_t bytes) {
    (void)bytes;
    ENTER(handle);
    SIM_BLAS_ARGUMENT((uintptr_t)workspace % SIM_WORKSPACE_ALIGNMENT == 0);
    return CUBLAS_STATUS_SUCCESS;
}

SIM_EXPORT cublasStatus_t cublasGetVersion_v2(cublasHandle_t handle, int *version) {
    (void)handle; /* documented to work without one */
    SIM_BLAS_ARGUMENT(version);
    *version = SIM_CUBLAS_VERSION;
    return CUBLAS_STATUS_SUCCESS;
}

SIM_EXPORT cublasStatus_t cublasGetProperty(int property, int *value) {
    static const int parts[] = {SIM_CUBLAS_VERSION / 10000, SIM_CUBLAS_VERSION / 100 % 100,
                                SIM_CUBLAS_VERSION % 100};
    SIM_BLAS_ARGUMENT(value && (unsigned)property < SIM_COUNT(parts));
    *value = parts[property];
    return CUBLAS_STATUS_SUCCESS;
}

static cublasHandle_t legacy_handle;
static _Thread_local cublasStatus_t legacy_error;

/* Legacy routines initialise the library themselves if cublasInit was never called. */
cublasStatus_t sim_legacy_handle(cublasHandle_t *handle) {
    if (!legacy_handle) SIM_TRY(cublasCreate_v2(&legacy_handle));
    *handle = legacy_handle;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t sim_legacy_status(cublasStatus_t status) { return legacy_error = status; }

/* Callers often drop the status, and would then blame their own code for the unchanged result. */
cublasStatus_t sim_not_computed(const char *routine, _Atomic int *said) {
    if (!atomic_exchange(said, 1))
        fprintf(stderr, "cublas-safe: the simulator does not compute %s\n", routine);
    return CUBLAS_STATUS_NOT_SUPPORTED;
}

SIM_EXPORT cublasStatus_t cublasGetError(void) {
    cublasStatus_t error = legacy_error;
    legacy_error = CUBLAS_STATUS_SUCCESS;
    return error;
}

SIM_EXPORT cublasStatus_t cublasInit(void) {
    SIM_LOCK;
    cublasHandle_t handle;
    return sim_legacy_handle(&handle);
}

SIM_EXPORT cublasStatus_t cublasShutdown(void) {
    SIM_LOCK;
    cublasStatus_t status = cublasDestroy_v2(legacy_handle);
    legacy_handle = NULL;
    return status;
}

SIM_EXPORT cublasStatus_t cublasAlloc(int count, int item, void **address) {
    SIM_BLAS_ARGUMENT(count > 0 && item > 0 && address);
    SIM_REQUIRE(!sim_bind_context(), CUBLAS_STATUS_NOT_INITIALIZED);
    SIM_REQUIRE(!cuMemAlloc_v2((CUdeviceptr *)address, (size_t)count * item),
                CUBLAS_STATUS_ALLOC_FAILED);
    return CUBLAS_STATUS_SUCCESS;
}

SIM_EXPORT cublasStatus_t cublasFree(void *address) {
    return cuMemFree_v2((uintptr_t)address) ? CUBLAS_STATUS_INTERNAL_ERROR : CUBLAS_STATUS_SUCCESS;
}
