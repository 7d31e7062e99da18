/* The libraries' versions, whole and in parts. */
#include "simulator.h"

enum { CUSOLVER_INVALID_VALUE = 3, CUFFT_INVALID_VALUE = 4, CURAND_OUT_OF_RANGE = 104 };
enum { CUSOLVER_VERSION = 12004, CUFFT_VERSION = 12000, CURAND_VERSION = 10400 };

int cusolverGetVersion(int *version) { return *version = CUSOLVER_VERSION, 0; }
int cufftGetVersion(int *version) { return *version = CUFFT_VERSION, 0; }
int curandGetVersion(int *version) { return *version = CURAND_VERSION, 0; }

cublasStatus_t cublasGetVersion(int *version) {
    SIM_BLAS_ARGUMENT(version);
    *version = SIM_CUBLAS_VERSION;
    return CUBLAS_STATUS_SUCCESS;
}

/* It is documented to work without a handle. */
cublasStatus_t cublasGetVersion_v2(cublasHandle_t handle, int *version) { return cublasGetVersion(version); }

size_t cublasLtGetVersion(void) { return SIM_CUBLAS_VERSION; }
size_t cublasGetCudartVersion(void) { return SIM_CUDA_VERSION; }
size_t cublasLtGetCudartVersion(void) { return SIM_CUDA_VERSION; }

/* The major version counts in `unit`s, and the minor one in hundreds. */
#define DEFINE_PARTS(library, version, unit, invalid) \
    int library##GetProperty(int property, int *value) { \
        int parts[] = {version / unit, version % unit / 100, version % 100}; \
        SIM_REQUIRE(value && (unsigned)property < SIM_COUNT(parts), invalid); \
        *value = parts[property]; \
        return 0; \
    }

DEFINE_PARTS(cublas, SIM_CUBLAS_VERSION, 10000, CUBLAS_STATUS_INVALID_VALUE)
DEFINE_PARTS(cublasLt, SIM_CUBLAS_VERSION, 10000, CUBLAS_STATUS_INVALID_VALUE)
DEFINE_PARTS(cusolver, CUSOLVER_VERSION, 1000, CUSOLVER_INVALID_VALUE)
DEFINE_PARTS(cufft, CUFFT_VERSION, 1000, CUFFT_INVALID_VALUE)
DEFINE_PARTS(curand, CURAND_VERSION, 1000, CURAND_OUT_OF_RANGE)
