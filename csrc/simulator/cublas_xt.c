/* cublasXt's handles. Its products answer "not supported". */
#include "simulator.h"

int cublasXtCreate(void **made) {
    SIM_LOCK;
    SIM_BLAS_ARGUMENT(made);
    return (*made = sim_handle_new(SIM_XT, 1)) ? 0 : CUBLAS_STATUS_ALLOC_FAILED;
}

int cublasXtDestroy(void *handle) {
    SIM_LOCK;
    return sim_handle_delete(SIM_XT, handle) ? 0 : CUBLAS_STATUS_NOT_INITIALIZED;
}

int cublasXtDeviceSelect(void *handle, int count, const int *devices) {
    SIM_LOCK;
    SIM_REQUIRE(sim_handle_live(SIM_XT, handle), CUBLAS_STATUS_NOT_INITIALIZED);
    SIM_BLAS_ARGUMENT(count > 0 && devices);
    for (int i = 0; i < count; i++) SIM_BLAS_ARGUMENT(sim_primary_context(devices[i]));
    return 0;
}
