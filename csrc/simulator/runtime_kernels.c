/* What nvcc's generated code calls. A library with kernels loads, but the simulator cannot run
 * device code, so every launch fails with "not supported".
 *
 * No argument is used, and in every Linux ABI a function may ignore those that it is passed. */
#include "simulator.h"

static cudaError_t refuse_launch(void) {
    return sim_runtime_status(
        sim_unsupported("cudaLaunchKernel", "it runs no device code", CUDA_ERROR_NOT_SUPPORTED));
}

void **__cudaRegisterFatBinary(void) {
    static void *module;
    return &module;
}

void __cudaRegisterFatBinaryEnd(void) {}
void __cudaUnregisterFatBinary(void) {}
void __cudaRegisterFunction(void) {}
void __cudaRegisterHostVar(void) {}
void __cudaRegisterUnifiedTable(void) {}
void __cudaRegisterManagedVar(void) {}
char __cudaInitModule(void) { return 1; }

/* When this fails, kernel<<<...>>>() skips the launch. */
unsigned __cudaPushCallConfiguration(void) { return refuse_launch(); }
cudaError_t __cudaPopCallConfiguration(void) { return refuse_launch(); }
cudaError_t __cudaGetKernel(void) { return refuse_launch(); }
cudaError_t __cudaLaunchKernel(void) { return refuse_launch(); }
cudaError_t cudaLaunchKernel(void) { return refuse_launch(); }
