/* nvcc -shared -Xcompiler -fPIC -cudart shared vectors.c -o libvectors.so
 * With no toolkit, for the simulator:
 * cublas-safe doctor --link-flags | xargs cc -shared -fPIC vectors.c -o libvectors.so */
#include "vectors.h"

/* Declared here, so that a plain C compiler can build this for the simulator. */
int cudaMalloc(void **address, size_t bytes);
int cudaFree(void *address);
int cudaMemcpy(void *dst, const void *src, size_t bytes, int kind);
enum { HOST_TO_DEVICE = 1, DEVICE_TO_HOST = 2 };

float *vector_new(size_t n) {
    void *vector = NULL;
    return cudaMalloc(&vector, n * sizeof(float)) ? NULL : vector;
}

void vector_free(float *vector) { cudaFree(vector); }

int vector_upload(float *vector, const float *host, size_t n) {
    return cudaMemcpy(vector, host, n * sizeof(float), HOST_TO_DEVICE);
}

int vector_download(float *host, const float *vector, size_t n) {
    return cudaMemcpy(host, vector, n * sizeof(float), DEVICE_TO_HOST);
}
